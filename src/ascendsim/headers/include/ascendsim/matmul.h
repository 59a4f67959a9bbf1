// The high-level Matmul. Each method packs its arguments and names the Python method in asc/adv/matmul that it calls.
#pragma once
#include "ascendsim/matmul_config.h"
#include "ascendsim/pipes.h"

namespace ascendsim {

template <class... Tensor>
ASCENDSIM_INLINE int64_t matmul_call(int64_t object, const char* method, std::initializer_list<int64_t> words, const Tensor&... tensor)
{
    return op::Matmul(object, method, words.begin(), words.size(), tensor...);
}

constexpr MatmulApiStaticTiling to_static_tiling(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling to_static_tiling(const MatmulConfig& config) { return {{}, config}; }

template <class Type>
constexpr int64_t matmul_type[] = {
    int64_t(Type::pos), int64_t(Type::format), dtype<typename Type::T>, Type::isTrans, int64_t(Type::layout), Type::ibShare, Type::isSparse,
};

template <int64_t value>
struct MatmulPolicy {
    static constexpr int64_t policy = value;
};

struct BlockCopy {
    BlockState* core;
    Tensor block;
    int64_t source, row, column, height, width, info, data;
};

// Called from Python. If the core stops in the user's callback, the jump must end here, so that it skips no Python frame.
template <auto function>
void copy_block(const BlockCopy* copy)
{
    BlockState inner = *copy->core;
    current_block = &inner;
    if (!__builtin_setjmp(inner.exit))
        function(AscendC::LocalTensor<int8_t>(copy->block), reinterpret_cast<void*>(copy->source), copy->row, copy->column,
                 copy->height, copy->width, copy->info, copy->data);
    current_block = copy->core;
}

template <auto function>
int64_t get_copy_callback()
{
    if constexpr (std::is_null_pointer_v<decltype(function)>) return 0;
    else return int64_t(&copy_block<function>);
}

// The object that REGIST_MATMUL_OBJ declares. On a vector core, its destructor releases the cube core.
template <bool cubeOnly>
struct MatmulRegistration {
    // Returns true on a cube core that has finished serving its vector cores, where the kernel must then return.
    template <class... Rest>
    ASCENDSIM_INLINE bool Open(const void* workspace, Rest&&... objects)
    {
        if (!cubeOnly && matmul_call(0, "connect", {int64_t(workspace)})) return true;
        Init(objects...);
        return false;
    }
    ASCENDSIM_INLINE ~MatmulRegistration() { if (!cubeOnly) matmul_call(0, "disconnect", {}); }

    ASCENDSIM_INLINE static void Init() {}
    template <class Object>
    ASCENDSIM_INLINE static void Init(Object&) {}
    template <class Object, class... Rest>
    ASCENDSIM_INLINE static void Init(Object& object, const TCubeTiling* tiling, Rest&... rest)
    {
        object.Init(tiling);
        Init(rest...);
    }
    template <class Object, class... Rest>
    ASCENDSIM_INLINE static void Init(Object& object, void*& tiling, Rest&... rest) { Init(object, (const TCubeTiling*)tiling, rest...); }
};

}  // namespace ascendsim

// ASCENDC_CUBE_ONLY may be defined after this header, so REGIST_MATMUL_OBJ selects the mode by its expansion. The
// resulting marker also tells the compiler package which core types the kernel needs.
constexpr bool __ascendsim_matmul_cube__ = true, __ascendsim_matmul_mix__ = false;
#define ASCENDSIM_MODE_ __ascendsim_matmul_cube__
#define ASCENDSIM_MODE_1 __ascendsim_matmul_cube__
#define ASCENDSIM_MODE_ASCENDC_CUBE_ONLY __ascendsim_matmul_mix__
#define ASCENDSIM_MODE_OF(expansion) ASCENDSIM_MODE_##expansion
#define ASCENDSIM_MODE(word) ASCENDSIM_MODE_OF(word)
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                            \
    ::ascendsim::MatmulRegistration<ASCENDSIM_MODE(ASCENDC_CUBE_ONLY)> matmul_registration; \
    if (matmul_registration.Open(workspace, __VA_ARGS__)) return
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ

namespace AscendC {

template <auto CopyOut = nullptr, auto CopyA1 = nullptr, auto CopyB1 = nullptr>
struct MatmulCallBackFunc {
    static_assert(std::is_null_pointer_v<decltype(CopyOut)>, "ascendsim: Matmul's DataCopyOut callback is not modeled");
    static int64_t A() { return ascendsim::get_copy_callback<CopyA1>(); }
    static int64_t B() { return ascendsim::get_copy_callback<CopyB1>(); }
};

namespace Impl::Detail {
template <const auto&, class...> struct MatmulPolicy : ascendsim::MatmulPolicy<0> {};
template <const auto&, class...> struct TrianUpperMatmulPolicy : ascendsim::MatmulPolicy<1> {};
template <const auto&, class...> struct TrianLowerMatmulPolicy : ascendsim::MatmulPolicy<2> {};
template <const auto&, class...> struct NBuffer33MatmulPolicy : ascendsim::MatmulPolicy<3> {};
}  // namespace Impl::Detail

template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE = C_TYPE, const auto& MM_CFG = CFG_NORM,
          class MM_CB = MatmulCallBackFunc<>, template <const auto&, class...> class POLICY = Impl::Detail::MatmulPolicy>
class MatmulImpl {
    using Words = std::initializer_list<int64_t>;
    using Result = typename C_TYPE::T;
    static constexpr MatmulApiStaticTiling staticTiling = ascendsim::to_static_tiling(MM_CFG);
    int64_t handle = 0;

    ASCENDSIM_INLINE int64_t Create()
    {
        using ascendsim::matmul_type;
        constexpr MatmulConfig c = staticTiling.cfg;
        return ascendsim::matmul_call(0, "create", {
            int64_t(matmul_type<A_TYPE>), int64_t(matmul_type<B_TYPE>), int64_t(matmul_type<C_TYPE>), int64_t(matmul_type<BIAS_TYPE>),
            int64_t(&staticTiling), POLICY<MM_CFG>::policy, int64_t(ascendsim::current_block), MM_CB::A(), MM_CB::B(),
            c.enUnitFlag, c.doMultiDataLoad, c.intrinsicsCheck, c.enableSetBias, c.isBiasBatch, c.isPartialOutput, c.isEnableChannelSplit, c.intraBlockPartSum,
            c.enableMixDualMaster, c.enableStaticPadZeros, c.enableRelu, int64_t(c.scheduleType)});
    }
    template <class... Tensor>
    ASCENDSIM_INLINE int64_t Call(const char* method, Words words = {}, const Tensor&... tensor)
    {
        if (!handle) handle = Create();
        return ascendsim::matmul_call(handle, method, words, tensor...);
    }
    ASCENDSIM_INLINE static GlobalTensor<Result> WrapAddress(int64_t address)
    {
        GlobalTensor<Result> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<Result*>(address));
        return tensor;
    }
    template <class T> using IfTensor = decltype(std::declval<T>().Packed(), void());

public:
    using AType = A_TYPE;
    using BType = B_TYPE;
    using CType = C_TYPE;
    using BiasType = BIAS_TYPE;

    ASCENDSIM_INLINE void Init(const TCubeTiling* tiling, TPipe* = nullptr) { Call("init", {int64_t(tiling)}); }
    ASCENDSIM_INLINE void End() { Call("end"); }

    ASCENDSIM_INLINE void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    ASCENDSIM_INLINE void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) { Call("set_org_shape", {m, n, ka, kb, kc}); }
    ASCENDSIM_INLINE void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    ASCENDSIM_INLINE void SetTail(int m = -1, int n = -1, int k = -1) { Call("set_tail", {m, n, k}); }
    ASCENDSIM_INLINE void SetBatchNum(int32_t batchA, int32_t batchB) { Call("set_batch_num", {batchA, batchB}); }
    ASCENDSIM_INLINE void SetHF32(bool enable = false, int32_t transMode = 0) { Call("set_hf32", {enable, transMode}); }
    ASCENDSIM_INLINE void SetQuantScalar(uint64_t scale) { Call("set_quant_scalar", {int64_t(scale)}); }
    ASCENDSIM_INLINE void SetUserDefInfo(uint64_t info) { Call("set_user_def_info", {int64_t(info)}); }
    ASCENDSIM_INLINE void SetSelfDefineData(uint64_t data) { Call("set_self_define_data", {int64_t(data)}); }
    ASCENDSIM_INLINE void DisableBias() { Call("disable_bias"); }
    ASCENDSIM_INLINE void ClearBias() { DisableBias(); }
    ASCENDSIM_INLINE void SetSubBlockIdx(uint8_t) {}
    ASCENDSIM_INLINE void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}  // used only where cube and vector share a core

    template <class T> ASCENDSIM_INLINE IfTensor<T> SetTensorA(const T& a, bool transposed = false) { Call("set_tensor_a", {transposed}, a); }
    template <class T> ASCENDSIM_INLINE IfTensor<T> SetTensorB(const T& b, bool transposed = false) { Call("set_tensor_b", {transposed}, b); }
    template <class T> ASCENDSIM_INLINE IfTensor<T> SetBias(const T& bias) { Call("set_bias", {}, bias); }
    ASCENDSIM_INLINE void SetQuantVector(const GlobalTensor<uint64_t>& scales) { Call("set_quant_vector", {}, scales); }
    ASCENDSIM_INLINE void SetSparseIndex(const GlobalTensor<uint8_t>& index) { Call("set_sparse_index", {}, index); }
    template <class T> ASCENDSIM_INLINE void SetWorkspace(const GlobalTensor<T>& workspace) { Call("set_workspace", {}, workspace); }
    template <class T> ASCENDSIM_INLINE void SetWorkspace(const T* address, int) { SetWorkspace(WrapAddress(int64_t(address))); }

    template <bool sync = true>
    ASCENDSIM_INLINE bool Iterate(bool enPartialSum = false) { return Call("advance", {enPartialSum, sync}); }
    template <bool sync = true, class T>
    ASCENDSIM_INLINE bool Iterate(bool enPartialSum, const LocalTensor<T>& c) { return Call("advance_into", {enPartialSum}, c); }

    template <bool sync = true, class T>
    ASCENDSIM_INLINE IfTensor<T> GetTensorC(const T& c, uint8_t enAtomic = 0, bool enSequentialWrite = false)
    {
        Call("get_tensor_c", {enAtomic, enSequentialWrite, sync}, c);
    }
    template <bool sync = true>
    ASCENDSIM_INLINE GlobalTensor<Result> GetTensorC(uint8_t = 0, bool = false) { return WrapAddress(Call("get_tensor_c")); }
    ASCENDSIM_INLINE void AsyncGetTensorC(const LocalTensor<Result>& c) { Call("async_get_tensor_c", {}, c); }
    ASCENDSIM_INLINE void WaitGetTensorC() { Call("wait_get_tensor_c"); }

    template <bool sync = true, class T>
    ASCENDSIM_INLINE IfTensor<T> IterateAll(
        const T& c, uint8_t enAtomic = 0, bool enSequentialWrite = false, bool waitIterateAll = false, bool fakeMsg = false)
    {
        Call("iterate_all", {enAtomic, sync, enSequentialWrite, waitIterateAll, fakeMsg}, c);
    }
    ASCENDSIM_INLINE void WaitIterateAll() { Call("wait_iterate_all"); }

    // In cube-only mode, the positions of batchA and batchB hold enPartialSum and enAtomic.
    template <bool sync = true, bool wait = false, class T>
    ASCENDSIM_INLINE IfTensor<T> IterateBatch(
        const T& c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite, uint32_t strideA = 0, uint32_t strideB = 0,
        uint32_t strideC = 0, bool enPartialSum = false, uint8_t enAtomic = 0)
    {
        Call("iterate_batch", {batchA, batchB, enSequentialWrite, strideA, strideB, strideC, enPartialSum, enAtomic, sync}, c);
    }
    template <bool sync = true, bool wait = false>
    ASCENDSIM_INLINE void IterateNBatch(
        uint32_t batchLoop, uint32_t batchA, uint32_t batchB, bool enSequentialWrite, uint32_t strideA = 0,
        uint32_t strideB = 0, uint32_t strideC = 0)
    {
        Call("iterate_n_batch", {batchLoop, batchA, batchB, enSequentialWrite, strideA, strideB, strideC, sync});
    }
    ASCENDSIM_INLINE void WaitIterateBatch() { Call("wait_iterate_batch"); }
    template <bool sync = true>
    ASCENDSIM_INLINE GlobalTensor<Result> GetBatchTensorC(uint32_t, uint32_t, bool = false) { return WrapAddress(Call("get_batch_tensor_c")); }
    template <bool sync = true>
    ASCENDSIM_INLINE void GetBatchTensorC(const LocalTensor<Result>& c, uint32_t, uint32_t, bool = false) { Call("get_batch_tensor_c", {}, c); }
    template <bool sync = true, class... Arguments>
    ASCENDSIM_INLINE auto GetBatchC(const Arguments&... arguments) { return GetBatchTensorC<sync>(arguments...); }
};

template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE = C_TYPE, const auto& MM_CFG = CFG_NORM,
          class MM_CB = MatmulCallBackFunc<>, template <const auto&, class...> class POLICY = Impl::Detail::MatmulPolicy>
using Matmul = MatmulImpl<A_TYPE, B_TYPE, C_TYPE, BIAS_TYPE, MM_CFG, MM_CB, POLICY>;

}  // namespace AscendC

namespace matmul = AscendC;
