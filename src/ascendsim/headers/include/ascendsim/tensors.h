// LocalTensor and GlobalTensor: an address with its bounds.
#pragma once
#include "ascendsim/methods.h"

namespace AscendC {

constexpr int K_MAX_DIM = 8;
using TTagType = int32_t;
template <class T> using PrimT = T;

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() {}
    ShapeInfo(uint8_t dim, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dim, sizes, dim, sizes, format) {}
    ShapeInfo(uint8_t dim, const uint32_t sizes[], uint8_t originalDim, const uint32_t originalSizes[], DataFormat format)
        : shapeDim(dim), originalShapeDim(originalDim), dataFormat(format)
    {
        for (int i = 0; i < dim && i < K_MAX_DIM; ++i) shape[i] = sizes[i];
        for (int i = 0; i < originalDim && i < K_MAX_DIM; ++i) originalShape[i] = originalSizes[i];
    }
};

inline int GetShapeSize(const ShapeInfo& info)
{
    int size = 1;
    for (int i = 0; i < info.shapeDim; ++i) size *= info.shape[i];
    return size;
}

}  // namespace AscendC

namespace ascendsim {

// The result of `tensor(i)`. It is usable only as a temporary, because a stored one would read the element too late.
template <class Owner, class T>
struct Element {
    const Owner& tensor;
    int64_t index;
    ASCENDSIM_INLINE operator T() const&& { return tensor.GetValue(index); }
    ASCENDSIM_INLINE void operator=(T value) && { tensor.SetValue(index, value); }
    ASCENDSIM_INLINE void operator=(Element&& other) && { tensor.SetValue(index, other.tensor.GetValue(other.index)); }
    ASCENDSIM_INLINE void operator+=(T value) && { tensor.SetValue(index, T(tensor.GetValue(index) + value)); }
    ASCENDSIM_INLINE void operator-=(T value) && { tensor.SetValue(index, T(tensor.GetValue(index) - value)); }
    ASCENDSIM_INLINE void operator*=(T value) && { tensor.SetValue(index, T(tensor.GetValue(index) * value)); }
};

// An offset in a local memory. A pointer into UB, which is a host address in a simulation, can be assigned to it.
struct Offset {
    int64_t bytes = 0;
    ASCENDSIM_INLINE void operator=(uint64_t address) { bytes = op::PointedAt(address).address; }
    ASCENDSIM_INLINE operator uint32_t() const { return bytes; }
};

// A TBufHandle is opaque to kernels. Its bits hold the buffer's position and bounds, so it needs no storage.
struct BufferHandleFields {
    uint64_t low : 24, high : 24, position : 16;
};

// Returns null for a tensor that belongs to no buffer.
ASCENDSIM_INLINE uint8_t* pack_buffer_handle(const Tensor& tensor)
{
    if (tensor.high == INT32_MAX) return nullptr;
    const BufferHandleFields fields{uint64_t(tensor.low), uint64_t(tensor.high), uint64_t(tensor.position)};
    return from_bits<uint8_t*>(to_bits(fields));
}

ASCENDSIM_INLINE Tensor unpack_buffer_handle(uint8_t* handle)
{
    if (!handle) return {0, 0, 0, dtype<uint8_t>, int64_t(AscendC::TPosition::MAX)};
    const auto fields = from_bits<BufferHandleFields>(to_bits(handle));
    return {int64_t(fields.low), int64_t(fields.low), int64_t(fields.high), dtype<uint8_t>, int64_t(fields.position)};
}

template <class Operation, class T>
struct Expression {
    const AscendC::LocalTensor<T>&left, &right;
};

}  // namespace ascendsim

namespace AscendC {

using TBufHandle = uint8_t*;

struct TBuffAddr {
    int64_t dataLen = 0;
    ascendsim::Offset bufferAddr;
    uint8_t logicPos = uint8_t(TPosition::MAX);
};

template <class T>
class LocalTensor {
public:
    using PrimType = T;
    TBuffAddr address_;
    // The bounds of its buffer. A tensor whose address the user sets is bounded only by its memory.
    int64_t low = 0, high = INT32_MAX;
    ShapeInfo shapeInfo;

    ASCENDSIM_INLINE LocalTensor() {}
    ASCENDSIM_INLINE explicit LocalTensor(const ascendsim::Tensor& tensor)
        : address_{tensor.high - tensor.address, {tensor.address}, uint8_t(tensor.position)}, low(tensor.low), high(tensor.high) {}
    ASCENDSIM_INLINE LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize)
        : LocalTensor(ascendsim::op::LocalTensor(pos, addr, Bytes(tileSize)))
    {
        SetSize(tileSize);
    }
    template <class Operation, class U>
    ASCENDSIM_INLINE void operator=(const ascendsim::Expression<Operation, U>& expression) const
    {
        Operation::apply(*this, expression.left, expression.right);
    }

    ASCENDSIM_INLINE ascendsim::Tensor Packed() const { return {address_.bufferAddr.bytes, low, high, ascendsim::dtype<T>, address_.logicPos}; }
    ASCENDSIM_INLINE static constexpr int64_t Bytes(int64_t count) { return count * ascendsim::bit_width<T> >> 3; }

    ASCENDSIM_INLINE LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor view = *this;
        view.address_.bufferAddr.bytes += Bytes(int32_t(offset));
        view.address_.dataLen -= Bytes(int32_t(offset));
        return view;
    }
    template <class U>
    ASCENDSIM_INLINE LocalTensor<U> ReinterpretCast() const
    {
        LocalTensor<U> cast(Packed());
        cast.address_.dataLen = address_.dataLen;
        return cast;
    }
    template <class U>
    ASCENDSIM_INLINE void SetAddrWithOffset(const LocalTensor<U>& src, uint32_t offset)
    {
        *this = src[offset].template ReinterpretCast<T>();
    }

    ASCENDSIM_INLINE T GetValue(uint32_t index) const { return ascendsim::op::GetValue(*this, int32_t(index)); }
    template <class U>
    ASCENDSIM_INLINE void SetValue(uint32_t index, U&& value) const
    {
        ascendsim::op::SetValue(*this, int32_t(index), static_cast<T>(static_cast<U&&>(value)));
    }
    ASCENDSIM_INLINE ascendsim::Element<LocalTensor, T> operator()(uint32_t index) const { return {*this, index}; }

    ASCENDSIM_INLINE uint64_t GetPhyAddr(uint32_t offset = 0) const { return ascendsim::op::GetPhyAddr((*this)[offset]); }
    ASCENDSIM_INLINE TBufHandle GetBufferHandle() const { return ascendsim::pack_buffer_handle(Packed()); }
    ASCENDSIM_INLINE int32_t GetPosition() const { return address_.logicPos; }
    ASCENDSIM_INLINE uint32_t GetLength() const { return address_.dataLen; }
    ASCENDSIM_INLINE uint32_t GetSize() const { return address_.dataLen * 8 / ascendsim::bit_width<T>; }
    ASCENDSIM_INLINE void SetBufferLen(uint32_t dataLen) { address_.dataLen = dataLen; }
    ASCENDSIM_INLINE void SetSize(uint32_t size) { address_.dataLen = Bytes(size); }
    ASCENDSIM_INLINE void SetAddr(const TBuffAddr& address)
    {
        address_ = address;
        low = 0;
        high = INT32_MAX;
    }
    ASCENDSIM_INLINE void InitBuffer(uint32_t offset, uint32_t size) { SetAddr({Bytes(size), {offset}, address_.logicPos}); }
    ASCENDSIM_INLINE void SetUserTag(TTagType tag) const { ascendsim::op::SetUserTag(*this, tag); }
    ASCENDSIM_INLINE TTagType GetUserTag() const { return ascendsim::op::GetUserTag(*this); }
    ASCENDSIM_INLINE void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    ASCENDSIM_INLINE ShapeInfo GetShapeInfo() const { return shapeInfo; }
};

template <class T>
class GlobalTensor {
public:
    using PrimType = T;
    int64_t address = 0, low = 0, high = 0;
    ShapeInfo shapeInfo;

    ASCENDSIM_INLINE GlobalTensor() {}
    ASCENDSIM_INLINE ascendsim::Tensor Packed() const { return {address, low, high, ascendsim::dtype<T>, int64_t(TPosition::GM)}; }

    ASCENDSIM_INLINE void SetGlobalBuffer(const T* buffer)
    {
        address = low = int64_t(buffer);
        high = 0;
    }
    ASCENDSIM_INLINE void SetGlobalBuffer(const T* buffer, uint64_t bufferSize)
    {
        address = low = int64_t(buffer);
        high = address + LocalTensor<T>::Bytes(bufferSize);
    }
    ASCENDSIM_INLINE GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor view = *this;
        view.address += LocalTensor<T>::Bytes(offset);
        return view;
    }
    template <class U>
    ASCENDSIM_INLINE GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> cast;
        cast.address = address;
        cast.low = low;
        cast.high = high;
        return cast;
    }

    ASCENDSIM_INLINE T GetValue(uint64_t offset) const { return ascendsim::op::GetValue(*this, offset); }
    ASCENDSIM_INLINE void SetValue(uint64_t offset, T value) const { ascendsim::op::SetValue(*this, offset, value); }
    ASCENDSIM_INLINE ascendsim::Element<GlobalTensor, T> operator()(uint64_t offset) const { return {*this, int64_t(offset)}; }

    ASCENDSIM_INLINE const T* GetPhyAddr() const { return reinterpret_cast<T*>(address); }
    ASCENDSIM_INLINE T* GetPhyAddr(uint64_t offset) const { return reinterpret_cast<T*>((*this)[offset].address); }
    ASCENDSIM_INLINE uint64_t GetSize() const { return ascendsim::op::GetSize(*this); }
    ASCENDSIM_INLINE void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    ASCENDSIM_INLINE ShapeInfo GetShapeInfo() const { return shapeInfo; }
    template <CacheRwMode rwMode = CacheRwMode::RW>
    ASCENDSIM_INLINE void SetL2CacheHint(CacheMode mode) const { ascendsim::op::SetL2CacheHint(*this, mode); }
};

// A list of tensors in global memory: the offset of its pointers, then each tensor's rank, index and shape.
template <class T>
class TensorDesc {
public:
    T* data = nullptr;
    uint64_t* shape = nullptr;
    uint32_t dim = 0, index = 0;

    void SetShapeAddr(uint64_t* shapePtr) { shape = shapePtr; }
    uint64_t GetDim() const { return dim; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t offset) const { return shape[offset]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t size = 1;
        for (uint32_t i = 0; i < dim; ++i) size *= shape[i];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, size);
        return tensor;
    }
};

class ListTensorDesc {
    const uint64_t* words = nullptr;
    uint32_t GetRank() const { return uint32_t(words[1]); }
    uint32_t GetWordsPerTensor() const { return GetRank() == 0 ? 2 : 1 + GetRank(); }

public:
    ListTensorDesc() {}
    ListTensorDesc(const void* data, uint32_t = 0xffffffff, uint32_t = 0xffffffff) { Init(data); }
    void Init(const void* data, uint32_t = 0xffffffff, uint32_t = 0xffffffff) { words = static_cast<const uint64_t*>(data); }
    uint32_t GetSize() const { return words[1] >> 32 ? words[1] >> 32 : (words[0] / 8 - 1) / GetWordsPerTensor(); }
    template <class T>
    T* GetDataPtr(uint32_t index) const { return reinterpret_cast<T*>(words[words[0] / 8 + index]); }
    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const
    {
        const uint64_t* entry = words + 1 + index * GetWordsPerTensor();
        desc.data = GetDataPtr<T>(index);
        desc.dim = uint32_t(entry[0]);
        desc.index = entry[0] >> 32;
        for (uint32_t i = 0; desc.shape && i < desc.dim; ++i) desc.shape[i] = entry[1 + i];
    }
};

}  // namespace AscendC
