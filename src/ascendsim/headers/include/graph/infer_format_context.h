// Format inference is a pass of the graph compiler. A run takes its formats from the definition.
#pragma once
#include "ascendsim/unmodeled.h"
#include "exe_graph/runtime/tiling_context.h"

namespace gert {

struct InferFormatContext : InferShapeContext {
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetInputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetRequiredInputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetOptionalInputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetDynamicInputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetOutputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetRequiredOutputFormat, StorageFormat*)
    ASCENDSIM_UNMODELED(gert::InferFormatContext, GetDynamicOutputFormat, StorageFormat*)
};

}  // namespace gert
