// The toolkit's tuning-bank registries. The repositories declare them, and expect the toolkit's library to define them.
#include "register/tuning_bank_key_registry.h"
#include "register/tuning_tiling_registry.h"

namespace tuningtiling {

// There are two versions of the key registry, whose names differ by the suffix V.
#define ASCENDSIM_KEY_FUNCTION(V, Role, Type, field)                                               \
    void OpBankKeyFuncInfo##V::SetOp##Role##Func##V(const Type##V& function) { field##V##_ = function; } \
    const Type##V& OpBankKeyFuncInfo##V::GetBankKey##Role##Func##V() const { return field##V##_; }

#define ASCENDSIM_KEY_REGISTRY(V)                                                                                      \
    OpBankKeyFuncInfo##V::OpBankKeyFuncInfo##V(const ge::AscendString& op) : optype##V##_(op) {}                       \
    ASCENDSIM_KEY_FUNCTION(V, Convert, OpBankKeyConvertFun, convert_func)                                              \
    ASCENDSIM_KEY_FUNCTION(V, Parse, OpBankParseFun, parse_func)                                                       \
    ASCENDSIM_KEY_FUNCTION(V, Load, OpBankLoadFun, load_func)                                                          \
    std::unordered_map<ge::AscendString, OpBankKeyFuncInfo##V>& OpBankKeyFuncRegistry##V::RegisteredOpFuncInfo##V()    \
    {                                                                                                                  \
        static std::unordered_map<ge::AscendString, OpBankKeyFuncInfo##V> entries;                                     \
        return entries;                                                                                                \
    }                                                                                                                  \
    OpBankKeyFuncRegistry##V::OpBankKeyFuncRegistry##V(const ge::AscendString& op, const OpBankKeyConvertFun##V& convert) \
    {                                                                                                                  \
        RegisteredOpFuncInfo##V().try_emplace(op, op).first->second.SetOpConvertFunc##V(convert);                      \
    }                                                                                                                  \
    OpBankKeyFuncRegistry##V::OpBankKeyFuncRegistry##V(const ge::AscendString& op, const OpBankParseFun##V& parse,     \
                                                       const OpBankLoadFun##V& load)                                   \
    {                                                                                                                  \
        auto& entry = RegisteredOpFuncInfo##V().try_emplace(op, op).first->second;                                     \
        entry.SetOpParseFunc##V(parse);                                                                                \
        entry.SetOpLoadFunc##V(load);                                                                                  \
    }

ASCENDSIM_KEY_REGISTRY()
ASCENDSIM_KEY_REGISTRY(V2)

ge::AscendString TuningTilingDef::GetClassName() const { return class_name_; }

std::map<ge::AscendString, TuningTilingDefConstructor>& TuningTilingClassFactory::RegisterInfo()
{
    static std::map<ge::AscendString, TuningTilingDefConstructor> constructors;
    return constructors;
}

void TuningTilingClassFactory::RegisterTilingData(const ge::AscendString& op, TuningTilingDefConstructor constructor)
{
    RegisterInfo().emplace(op, constructor);
}

std::shared_ptr<TuningTilingDef> TuningTilingClassFactory::CreateTilingDataInstance(const ge::AscendString& op)
{
    return RegisterInfo().count(op) ? RegisterInfo().at(op)() : nullptr;
}

}  // namespace tuningtiling
