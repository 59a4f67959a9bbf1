// The builder with which a repository's faker describes a tiling context. tiling_context_stub.py stores the values and
// runs the tiling function.
#pragma once
#include "register/op_def_registry.h"

namespace gert {

template <class Context>
struct ContextHolder {
    Context* GetContext() const { return (Context*)this; }
};

class OpTilingContextBuilder {
    using Self = OpTilingContextBuilder&;

    template <class T>
    Self Record(const char* key, const T& value)
    {
        ascendsim::call_host("FakerRecordValue", key, ascendsim::to_json(value).c_str());
        return *this;
    }

public:
    OpTilingContextBuilder() { ascendsim::call_host("FakerReset"); }
    Self OpType(const ge::AscendString& type) { return Record("operator", type.GetString()); }
    Self OpName(const ge::AscendString&) { return *this; }
    Self IONum(size_t input_count, size_t output_count)
    {
        return IOInstanceNum(std::vector<uint32_t>(input_count, 1), std::vector<uint32_t>(output_count, 1));
    }
    Self IOInstanceNum(const std::vector<uint32_t>& input_counts, const std::vector<uint32_t>& output_counts)
    {
        return Record("input_counts", input_counts).Record("output_counts", output_counts);
    }
    Self InputTensors(const std::vector<Tensor*>& tensors) { return Record("inputs", tensors); }
    Self OutputTensors(const std::vector<Tensor*>& tensors) { return Record("outputs", tensors); }
    template <class T> Self AppendAttr(const T& value) { return Record("attribute", value); }
    Self AppendAttr(const ge::AscendString& value) { return AppendAttr(value.GetString()); }
    Self AppendAttr(const std::vector<ge::AscendString>&)
    {
        return Record("unsupported", "a list of strings as an attribute");
    }
    Self CompileInfo(const void* info) { return Record("compile_info", int64_t(info)); }
    Self Deterministic(int32_t is_enabled) { return is_enabled ? Record("unsupported", "deterministic mode") : *this; }
    Self PlatformInfo(const void*) { return *this; }
    Self TilingData(const gert::TilingData*) { return *this; }
    Self Workspace(const ContinuousVector*) { return *this; }
    ContextHolder<TilingContext> Build() { return {}; }
};

}  // namespace gert
