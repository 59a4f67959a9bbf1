// An operator's definition. The builders log each call as a line of JSON, which the projects package parses.
#pragma once
#include <string>
#include <vector>

#include "graph/operator_reg.h"
#include "register/op_impl_registry.h"

#define FUNC_CHECK_SUPPORTED "check_supported"

namespace optiling {

using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator& op, ge::AscendString& result);

// Registers a check with the graph compiler, which a run does not use.
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const ge::AscendString&, const ge::AscendString&, OP_CHECK_FUNC) {}
};

}  // namespace optiling

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType : uint32_t { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope : uint32_t { ALL, TILING };
enum class FormatCheckOption : uint32_t { DEFAULT, STRICT };
enum class CommentSection : uint32_t { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };
enum class HcclServerType : uint32_t { AICPU, AICORE, CCU };
enum class ScalarType : uint32_t { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    ScalarType scalar_type;
    std::string text;
    template <class T> ScalarVar(ScalarType type, T number);
};

}  // namespace ops

namespace ascendsim {

template <class T>
std::string to_json(const T& value)
{
    if constexpr (std::is_convertible_v<T, const char*>) return (const char*)call_host("quoted", (const char*)value);
    else if constexpr (std::is_floating_point_v<T>) return (const char*)call_host("real", &(const double&)double(value));
    else if constexpr (std::is_same_v<T, ops::ScalarVar>) return value.text;
    else if constexpr (std::is_scalar_v<T>) return std::to_string(int64_t(value));
    else {
        std::string text = "[";
        for (size_t i = 0; i < value.size(); ++i) text += (i ? "," : "") + to_json(typename T::value_type(value[i]));
        return text + "]";
    }
}

struct CallLogger {
    std::string* call_log;
    std::string subject;

    template <class... Values>
    void LogCall(const char* call, const Values&... values)
    {
        call_log->append("[").append(subject).append(",\"").append(call).append("\"");
        (call_log->append(",").append(to_json(values)), ...);
        call_log->append("]\n");
    }
};

// Users keep references to builders, so these are never freed.
template <class Builder>
Builder& create_builder(std::string& call_log, const char* kind, const char* name = "")
{
    Builder* result = new Builder();
    result->call_log = &call_log;
    result->subject = to_json(kind) + "," + to_json(name);
    result->LogCall("New");
    return *result;
}

}  // namespace ascendsim

#define ASCENDSIM_LOGGED(call, parameters, ...) auto& call parameters { LogCall(#call, ##__VA_ARGS__); return *this; }
#define ASCENDSIM_IGNORED(call) template <class... Values> auto& call(const Values&...) { return *this; }

namespace ops {

template <class T>
ScalarVar::ScalarVar(ScalarType type, T number) : scalar_type(type), text("[" + ascendsim::to_json(type) + "," + ascendsim::to_json(number) + "]") {}

struct OpParamDef : ascendsim::CallLogger {
    ASCENDSIM_LOGGED(ParamType, (Option option), option)
    ASCENDSIM_LOGGED(DataType, (const std::vector<ge::DataType>& types), types)
    ASCENDSIM_LOGGED(DataTypeList, (const std::vector<ge::DataType>& types), types)
    ASCENDSIM_LOGGED(DataTypeForBinQuery, (const std::vector<ge::DataType>& types), types)
    ASCENDSIM_LOGGED(Format, (const std::vector<ge::Format>& formats), formats)
    ASCENDSIM_LOGGED(FormatList, (const std::vector<ge::Format>& formats), formats)
    ASCENDSIM_LOGGED(FormatForBinQuery, (const std::vector<ge::Format>& formats), formats)
    ASCENDSIM_LOGGED(UnknownShapeFormat, (const std::vector<ge::Format>& formats), formats)
    ASCENDSIM_LOGGED(ValueDepend, (Option option, DependScope = DependScope::ALL), option)
    ASCENDSIM_LOGGED(AutoContiguous, ())
    ASCENDSIM_LOGGED(IgnoreContiguous, ())
    ASCENDSIM_LOGGED(Scalar, ())
    ASCENDSIM_LOGGED(ScalarList, ())
    ASCENDSIM_LOGGED(To, (ge::DataType type), type)
    ASCENDSIM_LOGGED(To, (const char* name), name)
    ASCENDSIM_LOGGED(Follow, (const char* name, FollowType follow_type = FollowType::ALL), name, follow_type)
    ASCENDSIM_LOGGED(OutputShapeDependOnCompute, ())
    ASCENDSIM_LOGGED(InitValue, (uint64_t value), std::vector<ScalarVar>{{ScalarType::UINT8, value}})
    ASCENDSIM_LOGGED(InitValue, (const ScalarVar& value), std::vector<ScalarVar>{value})
    ASCENDSIM_LOGGED(InitValue, (const std::vector<ScalarVar>& values), values)
    ASCENDSIM_IGNORED(Version)
    ASCENDSIM_IGNORED(Comment)
};

#define ASCENDSIM_ATTRIBUTE(call, ...) ASCENDSIM_LOGGED(call, ()) ASCENDSIM_LOGGED(call, (__VA_ARGS__ value), value)
struct OpAttrDef : ascendsim::CallLogger {
    ASCENDSIM_LOGGED(AttrType, (Option option), option)
    ASCENDSIM_ATTRIBUTE(Bool, bool)
    ASCENDSIM_ATTRIBUTE(Int, int64_t)
    ASCENDSIM_ATTRIBUTE(Float, float)
    ASCENDSIM_ATTRIBUTE(String, const char*)
    ASCENDSIM_ATTRIBUTE(ListBool, std::vector<bool>)
    ASCENDSIM_ATTRIBUTE(ListInt, std::vector<int64_t>)
    ASCENDSIM_ATTRIBUTE(ListFloat, std::vector<float>)
    ASCENDSIM_ATTRIBUTE(ListListInt, std::vector<std::vector<int64_t>>)
    ASCENDSIM_IGNORED(Version)
    ASCENDSIM_IGNORED(Comment)
};

struct OpAICoreConfig {
    std::string call_log;

    OpAICoreConfig(const char* = nullptr) {}
    OpParamDef& Input(const char* name) { return ascendsim::create_builder<OpParamDef>(call_log, "input", name); }
    OpParamDef& Output(const char* name) { return ascendsim::create_builder<OpParamDef>(call_log, "output", name); }
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value)
    {
        ascendsim::create_builder<ascendsim::CallLogger>(call_log, "setting", key).LogCall("Is", value);
        return *this;
    }
    // These affect only the graph compiler.
    ASCENDSIM_IGNORED(DynamicCompileStaticFlag)
    ASCENDSIM_IGNORED(DynamicFormatFlag)
    ASCENDSIM_IGNORED(DynamicRankSupportFlag)
    ASCENDSIM_IGNORED(DynamicShapeSupportFlag)
    ASCENDSIM_IGNORED(NeedCheckSupportFlag)
    ASCENDSIM_IGNORED(PrecisionReduceFlag)
};

struct OpAICoreDef : ascendsim::CallLogger {
    const char* op;
    optiling::OP_CHECK_FUNC* check_support;

    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function)
    {
        gert::OpImplRegisterV2(op).Tiling(function);
        return *this;
    }
    ASCENDSIM_LOGGED(AddConfig, (const char* soc, const OpAICoreConfig& config = {}), soc, config.call_log.c_str())
    ASCENDSIM_LOGGED(LaunchWithZeroEleOutputTensors, (bool launch), launch)
    ASCENDSIM_IGNORED(SetTilingParse)
    OpAICoreDef& SetCheckSupport(optiling::OP_CHECK_FUNC function)
    {
        *check_support = function;
        return *this;
    }
    optiling::OP_CHECK_FUNC& GetCheckSupport() { return *check_support; }
    ASCENDSIM_IGNORED(SetOpSelectFormat)
    ASCENDSIM_IGNORED(SetOpSupportInfo)
    ASCENDSIM_IGNORED(SetOpSpecInfo)
    ASCENDSIM_IGNORED(SetParamGeneralize)
};

// An operator that runs only on these engines, or that uses MC2, is rejected, so their settings are ignored.
struct OpAICPUDef : ascendsim::CallLogger {
    ASCENDSIM_IGNORED(Engine)
    ASCENDSIM_IGNORED(FlagPartial)
    ASCENDSIM_IGNORED(ComputeCost)
    ASCENDSIM_IGNORED(FlagAsync)
    ASCENDSIM_IGNORED(OpKernelLib)
    ASCENDSIM_IGNORED(KernelSo)
    ASCENDSIM_IGNORED(FunctionName)
    ASCENDSIM_IGNORED(UserDefined)
    ASCENDSIM_IGNORED(ExtendCfgInfo)
};
using OpHostCPUDef = OpAICPUDef;
struct OpMC2Def : ascendsim::CallLogger {
    OpMC2Def& HcclGroup(const char*) { return *this; }
    OpMC2Def& HcclGroup(std::initializer_list<const char*>) { return *this; }
    ASCENDSIM_IGNORED(HcclServerType)
};

class OpDef {
    using Functions = gert::OpImplRegisterV2;
    const char* op;
    optiling::OP_CHECK_FUNC check_support = nullptr;

public:
    std::string call_log;

    explicit OpDef(const char* type) : op(type) {}
    OpParamDef& Input(const char* name) { return ascendsim::create_builder<OpParamDef>(call_log, "input", name); }
    OpParamDef& Output(const char* name) { return ascendsim::create_builder<OpParamDef>(call_log, "output", name); }
    OpAttrDef& Attr(const char* name) { return ascendsim::create_builder<OpAttrDef>(call_log, "attribute", name); }
    OpAICoreDef& AICore()
    {
        OpAICoreDef& core = ascendsim::create_builder<OpAICoreDef>(call_log, "engine", "AICore");
        core.op = op;
        core.check_support = &check_support;
        return core;
    }
    OpAICPUDef& AICPU() { return ascendsim::create_builder<OpAICPUDef>(call_log, "engine", "AICPU"); }
    OpHostCPUDef& HostCPU() { return ascendsim::create_builder<OpHostCPUDef>(call_log, "engine", "HostCPU"); }
    OpMC2Def& MC2() { return ascendsim::create_builder<OpMC2Def>(call_log, "engine", "MC2"); }
    OpDef& SetInferShape(Functions::InferShapeKernelFunc function)
    {
        Functions(op).InferShape(function);
        return *this;
    }
    OpDef& SetInferShapeRange(Functions::InferShapeRangeKernelFunc function)
    {
        Functions(op).InferShapeRange(function);
        return *this;
    }
    OpDef& SetInferDataType(Functions::InferDataTypeKernelFunc function)
    {
        Functions(op).InferDataType(function);
        return *this;
    }
    ASCENDSIM_IGNORED(Comment)
    ASCENDSIM_IGNORED(EnableFallBack)
    ASCENDSIM_IGNORED(FormatMatchMode)
};

}  // namespace ops

#undef ASCENDSIM_LOGGED
#undef ASCENDSIM_IGNORED
#undef ASCENDSIM_ATTRIBUTE

// The definition is constructed after the library has loaded, because it may use any of the library's globals.
#define OP_ADD(op, ...)                                                                              \
    static const int64_t ASCENDSIM_UNIQUE(ascendsim_defined_, __COUNTER__) = ::ascendsim::call_host(      \
        "function", #op, "Define", +[] { ::ascendsim::call_host("define", #op, op(#op).call_log.c_str()); return 0; })
#define REGISTER_OP_AICORE_CONFIG(op, soc, ...)                                                      \
    static const int64_t ASCENDSIM_UNIQUE(ascendsim_configured_, __COUNTER__) =                      \
        ::ascendsim::call_host("configure", #op, #soc, (__VA_ARGS__)().call_log.c_str());
