#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

struct ScaleTiling { int64_t total, block_length; float factor; };

ASCENDC_TPL_ARGS_DECL(Scale,
    ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16),
    ASCENDC_TPL_BOOL_DECL(absolute, 0, 1),
    ASCENDC_TPL_UINT_DECL(kibibytes, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 1, 3, 20));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(
    ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_FLOAT16),
    ASCENDC_TPL_BOOL_SEL(absolute, 0, 1),
    ASCENDC_TPL_UINT_SEL(kibibytes, ASCENDC_TPL_UI_LIST, 20)));
