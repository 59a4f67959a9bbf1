// TPipe, its pools, queues and buffers. Each object is a handle to state in the engine.
#pragma once
#include <tuple>

#include "ascendsim/instructions.h"

namespace AscendC {

using TEventID = int8_t;
using QuePosition = TPosition;
constexpr TEventID INVALID_TEVENTID = -1;

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
    ASCENDSIM_INLINE static LocalTensor<uint8_t> GetBytes(TBufHandle buf) { return LocalTensor<uint8_t>(ascendsim::unpack_buffer_handle(buf)); }

public:
    int64_t handle = ascendsim::no_handle;

    ASCENDSIM_INLINE void CreateQueue(int64_t pool, int64_t num, int64_t len)
    {
        handle = ascendsim::op::InitBuffer(pool, src, dst, depth, num, len);
    }
    ASCENDSIM_INLINE void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <class Pool>
    ASCENDSIM_INLINE void InitBufHandle(Pool* pool, uint32_t index, TBufHandle, uint32_t addr, uint32_t len)
    {
        if (index == 0) CreateQueue(pool->handle, 0, 0);
        ascendsim::op::InitBufHandle(handle, addr, len);
    }

    template <class T> ASCENDSIM_INLINE LocalTensor<T> AllocTensor() { return LocalTensor<T>(ascendsim::op::AllocTensor(handle)); }
    template <class T> ASCENDSIM_INLINE void AllocTensor(LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }
    template <class T>
    ASCENDSIM_INLINE bool EnQue(const LocalTensor<T>& tensor)
    {
        ascendsim::op::EnQue(handle, tensor);
        return true;
    }
    template <TPosition from, TPosition to, class T>
    ASCENDSIM_INLINE bool EnQue(const LocalTensor<T>& tensor)
    {
        ascendsim::op::EnQue(handle, tensor, from, to);
        return true;
    }
    template <class T> ASCENDSIM_INLINE LocalTensor<T> DeQue() { return LocalTensor<T>(ascendsim::op::DeQue(handle)); }
    template <TPosition from, TPosition to, class T> ASCENDSIM_INLINE LocalTensor<T> DeQue() { return DeQue<T>(); }
    template <class T> ASCENDSIM_INLINE void DeQue(LocalTensor<T>& tensor) { tensor = LocalTensor<T>(ascendsim::op::DeQue(handle, tensor)); }
    template <class T> ASCENDSIM_INLINE void FreeTensor(const LocalTensor<T>& tensor) { ascendsim::op::FreeTensor(handle, tensor); }
    ASCENDSIM_INLINE bool EnQue(TBufHandle buf) { return EnQue(GetBytes(buf)); }
    ASCENDSIM_INLINE TBufHandle DeQue() { return DeQue<uint8_t>().GetBufferHandle(); }
    ASCENDSIM_INLINE void FreeBuffer(TBufHandle buf) { FreeTensor(GetBytes(buf)); }
    ASCENDSIM_INLINE TBuffAddr GetBufferAddr(TBufHandle buf) const { return GetBytes(buf).address_; }
    ASCENDSIM_INLINE void FreeAllEvent() { ascendsim::op::FreeAllEvent(handle); }
    ASCENDSIM_INLINE int32_t GetTensorCountInQue() { return ascendsim::op::GetTensorCountInQue(handle); }
    ASCENDSIM_INLINE bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    ASCENDSIM_INLINE bool HasIdleBuffer() { return ascendsim::op::HasIdleBuffer(handle); }
    ASCENDSIM_INLINE bool VacantInQue() { return ascendsim::op::VacantInQue(handle); }
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos, pos, depth, mask> {};

template <TPosition pos = TPosition::LCM>
class TBuf {
public:
    ascendsim::Tensor buffer_{0, 0, 0, 0, int64_t(TPosition::MAX)};

    ASCENDSIM_INLINE void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <class Pool>
    ASCENDSIM_INLINE void InitBufHandle(Pool*, uint32_t, TBufHandle, uint32_t addr, uint32_t len)
    {
        buffer_ = ascendsim::op::LocalTensor(pos, addr, len);
    }
    template <class T> ASCENDSIM_INLINE LocalTensor<T> Get() const { return LocalTensor<T>(buffer_); }
    template <class T> ASCENDSIM_INLINE LocalTensor<T> Get(uint32_t len) const { return GetWithOffset<T>(len, 0); }
    template <class T>
    ASCENDSIM_INLINE LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset) const
    {
        LocalTensor<T> tensor(buffer_);
        tensor.address_.bufferAddr.bytes += bufOffset;
        tensor.SetSize(size);
        return tensor;
    }
    // A TBuf also has the methods of a queue. They do not synchronize.
    template <class T> ASCENDSIM_INLINE LocalTensor<T> AllocTensor() const { return Get<T>(); }
    template <class T> ASCENDSIM_INLINE LocalTensor<T> DeQue() const { return Get<T>(); }
    template <class T> ASCENDSIM_INLINE void EnQue(const LocalTensor<T>&) const {}
    template <class T> ASCENDSIM_INLINE void FreeTensor(const LocalTensor<T>&) const {}
    ASCENDSIM_INLINE bool EnQue(TBufHandle) const { return true; }
    ASCENDSIM_INLINE TBufHandle DeQue() const { return ascendsim::pack_buffer_handle(buffer_); }
    ASCENDSIM_INLINE void FreeBuffer(TBufHandle) const {}
    ASCENDSIM_INLINE TBuffAddr GetBufferAddr(TBufHandle buf) const { return LocalTensor<uint8_t>(ascendsim::unpack_buffer_handle(buf)).address_; }
};

}  // namespace AscendC

namespace ascendsim {

// The common base of TPipe and TBufPool.
class Pool {
public:
    int64_t handle = no_handle;

    template <class Queue>
    ASCENDSIM_INLINE bool InitBuffer(Queue& que, int64_t num, int64_t len)
    {
        que.CreateQueue(handle, num, len);
        return true;
    }
    template <class Queue, class U, class V, class... Buffers>
    ASCENDSIM_INLINE bool InitBuffer(Queue& que, const std::tuple<U, V>& first, const Buffers&... rest)
    {
        que.InitBufHandle(this, 0, nullptr, std::get<0>(first), std::get<1>(first));
        (que.InitBufHandle(this, 1, nullptr, std::get<0>(rest), std::get<1>(rest)), ...);
        return true;
    }
    template <AscendC::TPosition pos>
    ASCENDSIM_INLINE bool InitBuffer(AscendC::TBuf<pos>& buf, int64_t len)
    {
        buf.buffer_ = op::InitBuffer(handle, pos, len);
        return true;
    }
    template <class SubPool>
    ASCENDSIM_INLINE bool InitBufPool(SubPool& bufPool, int64_t len)
    {
        bufPool.SetPoolHandle(op::InitBufPool(handle, SubPool::poolPos, len, pipe_pool));
        return true;
    }
    template <class SubPool, class SharedPool>
    ASCENDSIM_INLINE bool InitBufPool(SubPool& bufPool, int64_t len, SharedPool& shareBuf)
    {
        bufPool.SetPoolHandle(op::InitBufPool(handle, SubPool::poolPos, len, shareBuf.handle));
        return true;
    }
    ASCENDSIM_INLINE void Reset() { op::Reset(handle); }
};

}  // namespace ascendsim

namespace AscendC {

template <TPosition pos, uint32_t bufIDSize = 4>
class TBufPool : public ascendsim::Pool {
public:
    static constexpr TPosition poolPos = pos;
    void SetPoolHandle(int64_t pool) { handle = pool; }
};

#define EXTERN_IMPL_BUFPOOL(EXT_BUFPOOL, POSITION, BUFID_SIZE)                                    \
public:                                                                                           \
    static constexpr AscendC::TPosition poolPos = POSITION;                                       \
    int64_t handle = ascendsim::no_handle;                                                        \
    uint32_t curAddr_ = 0;                                                                        \
    uint8_t curBufSize_ = 0;                                                                      \
    void Init() { curBufSize_ = 0; }                                                              \
    void SetPoolHandle(int64_t pool) { handle = pool; curAddr_ = ascendsim::op::GetCurAddr(pool); }       \
    void Reset() { ascendsim::op::Reset(handle); Init(); SetPoolHandle(handle); }                         \
    AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }                                 \
    uint32_t GetCurAddr() { return curAddr_; }                                                    \
    void SetCurAddr(uint32_t curAddr) { curAddr_ = curAddr; }                                     \
    uint8_t GetCurBufSize() { return curBufSize_; }                                               \
    void SetCurBufSize(uint8_t curBufSize) { curBufSize_ = curBufSize; }

class TPipe : public ascendsim::Pool {
    bool isOpen = false;
    GlobalTensor<uint8_t> spm;

    template <class T> ASCENDSIM_INLINE GlobalTensor<T> GetSpmTensor(int32_t offset) const { return spm[offset].template ReinterpretCast<T>(); }

public:
    ASCENDSIM_INLINE TPipe() { Init(); }
    ASCENDSIM_INLINE ~TPipe() { if (isOpen) Destroy(); }
    ASCENDSIM_INLINE void Init()
    {
        ascendsim::op::TPipe();
        handle = ascendsim::pipe_pool;
        isOpen = true;
        ascendsim::current_block->pipe = this;
    }
    ASCENDSIM_INLINE void Destroy()
    {
        isOpen = false;
        ascendsim::op::Destroy(true);
    }
    ASCENDSIM_INLINE void DestroyWithoutPipeAll()
    {
        isOpen = false;
        ascendsim::op::Destroy(false);
    }

    // The spill buffer in global memory. `offset` is in bytes, and `amount` is an element count or DataCopyParams.
    template <class T>
    ASCENDSIM_INLINE void InitSpmBuffer(const GlobalTensor<T>& workspace, int32_t bufferSize)
    {
        spm.SetGlobalBuffer((uint8_t*)workspace.GetPhyAddr(), bufferSize);
    }
    template <class T, class Amount = DataCopyParams>
    ASCENDSIM_INLINE void WriteSpmBuffer(const LocalTensor<T>& from, const Amount& amount, int32_t offset = 0)
    {
        PipeBarrier<PIPE_ALL>();
        DataCopy(GetSpmTensor<T>(offset), from, amount);
        PipeBarrier<PIPE_ALL>();
    }
    template <class T, class Amount = DataCopyParams>
    ASCENDSIM_INLINE void ReadSpmBuffer(const LocalTensor<T>& to, const Amount& amount, int32_t offset = 0)
    {
        PipeBarrier<PIPE_ALL>();
        DataCopy(to, GetSpmTensor<T>(offset), amount);
        PipeBarrier<PIPE_ALL>();
    }

    // Event IDs belong to the core, so these also work through a null GetTPipePtr().
    template <HardEvent evt> ASCENDSIM_INLINE static TEventID AllocEventID() { return ascendsim::op::AllocEventID(evt); }
    template <HardEvent evt> ASCENDSIM_INLINE static TEventID FetchEventID() { return FetchEventID(evt); }
    ASCENDSIM_INLINE static TEventID FetchEventID(HardEvent evt) { return ascendsim::op::FetchEventID(evt); }
    template <HardEvent evt> ASCENDSIM_INLINE static void ReleaseEventID(int64_t id) { ascendsim::op::ReleaseEventID(evt, id); }
};

template <class T, TPosition pos>
ASCENDSIM_INLINE bool PopStackBuffer(LocalTensor<T>& popLocal)
{
    popLocal = LocalTensor<T>(ascendsim::op::PopStackBuffer(pos));
    return true;
}

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
    static constexpr TPosition defaultPosition = ascendsim::first_position[int(hard)];
    int64_t handle;

public:
    ASCENDSIM_INLINE LocalMemAllocator() : handle(ascendsim::op::LocalMemAllocator(defaultPosition)) {}
    ASCENDSIM_INLINE uint32_t GetCurAddr() const { return ascendsim::op::GetCurAddr(handle); }
    template <TPosition pos, class T>
    ASCENDSIM_INLINE LocalTensor<T> Alloc(uint32_t tileSize)
    {
        LocalTensor<T> tensor(ascendsim::op::Alloc(handle, pos, LocalTensor<T>::Bytes(tileSize)));
        tensor.SetSize(tileSize);
        return tensor;
    }
    template <class T> ASCENDSIM_INLINE LocalTensor<T> Alloc(uint32_t tileSize) { return Alloc<defaultPosition, T>(tileSize); }
    template <class T, uint32_t tileSize> ASCENDSIM_INLINE LocalTensor<T> Alloc() { return Alloc<defaultPosition, T>(tileSize); }
    template <TPosition pos, class T, uint32_t tileSize> ASCENDSIM_INLINE LocalTensor<T> Alloc() { return Alloc<pos, T>(tileSize); }
};

template <pipe_t src, pipe_t dst>
class TQueSync {
public:
    ASCENDSIM_INLINE void SetFlag(int64_t id) { ascendsim::op::SetFlag(ascendsim::event(src, dst), id); }
    ASCENDSIM_INLINE void WaitFlag(int64_t id) { ascendsim::op::WaitFlag(ascendsim::event(src, dst), id); }
};

template <PipeMode pipeMode>
class GroupBarrier {
    const uint8_t* workspace;
    uint32_t arriveCount, waitCount;

public:
    GroupBarrier(const uint8_t* groupWorkspace, uint32_t arriveSizeIn, uint32_t waitSizeIn)
        : workspace(groupWorkspace), arriveCount(arriveSizeIn), waitCount(waitSizeIn) {}
    ASCENDSIM_INLINE void Arrive(uint32_t arriveIndex) { ascendsim::op::Arrive(workspace, arriveCount, waitCount, arriveIndex); }
    ASCENDSIM_INLINE void Wait(uint32_t waitIndex) { ascendsim::op::Wait(workspace, arriveCount, waitCount, waitIndex); }
    uint64_t GetWorkspaceLen() const { return uint64_t(arriveCount > waitCount ? arriveCount : waitCount) * 512; }
};

}  // namespace AscendC

ASCENDSIM_INLINE AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascendsim::current_block->pipe); }
namespace AscendC { using ::GetTPipePtr; }
