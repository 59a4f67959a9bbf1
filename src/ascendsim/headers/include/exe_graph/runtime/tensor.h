// Shapes, tensors and attributes for host code. The contexts in the projects package have the same layouts.
#pragma once
#include <cstring>
#include <initializer_list>
#include <limits>
#include <memory>
#include <vector>

#include "ascendsim/host_calls.h"
#include "graph/tensor.h"

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& sizes) { for (int64_t size : sizes) AppendDim(size); }
    size_t GetDimNum() const { return count; }
    void SetDimNum(size_t number) { count = number; }
    int64_t GetDim(size_t index) const { return index < kMaxDimNum ? dims[index] : kInvalidDimValue; }
    void SetDim(size_t index, int64_t size)
    {
        if (index >= kMaxDimNum) return;
        dims[index] = size;
        if (index >= count) count = index + 1;
    }
    Shape& AppendDim(int64_t size)
    {
        SetDim(count, size);
        return *this;
    }
    bool IsScalar() const { return count == 0; }
    void SetScalar() { count = 0; }
    const int64_t& operator[](size_t index) const { return dims[index]; }
    int64_t& operator[](size_t index) { return dims[index]; }
    bool operator==(const Shape& other) const { return count == other.count && !memcmp(dims, other.dims, 8 * count); }
    bool operator!=(const Shape& other) const { return !(*this == other); }
    int64_t GetShapeSize() const
    {
        int64_t size = 1;
        for (size_t i = 0; i < count; ++i) {
            if (__builtin_mul_overflow(size, dims[i], &size)) return kInvalidDimValue;
        }
        return size;
    }

private:
    size_t count = 0;
    int64_t dims[kMaxDimNum] = {};
};

struct Stride : Shape {
    using Shape::Shape;
    int64_t GetStride(size_t index) const { return GetDim(index); }
    void SetStride(size_t index, int64_t stride) { SetDim(index, stride); }
    Stride& AppendStride(int64_t stride)
    {
        AppendDim(stride);
        return *this;
    }
};

class StorageShape {
    Shape origin, storage;

public:
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin(origin), storage(storage) {}
    const Shape& GetOriginShape() const { return origin; }
    const Shape& GetShape() const { return origin; }
    const Shape& GetStorageShape() const { return storage; }
    Shape& MutableOriginShape() { return origin; }
    Shape& MutableShape() { return origin; }
    Shape& MutableStorageShape() { return storage; }
    bool operator==(const StorageShape& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }
};

struct ExpandDimsType {};

class StorageFormat {
    ge::Format origin, storage;

public:
    StorageFormat() = default;
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType&) : origin(origin), storage(storage) {}
    ge::Format GetOriginFormat() const { return origin; }
    ge::Format GetStorageFormat() const { return storage; }
    void SetOriginFormat(ge::Format value) { origin = value; }
    void SetStorageFormat(ge::Format value) { storage = value; }
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };
struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement placement) { return placement == kOnHost || placement == kFollowing; }
    static bool IsOnDevice(TensorPlacement placement) { return !IsOnHost(placement); }
};

class CompileTimeTensorDesc {
protected:
    StorageShape shape;
    StorageFormat format;
    ge::DataType type;
    TensorPlacement placement;
    void* data;
    Stride strides;
    int64_t offset;

public:
    ge::DataType GetDataType() const { return type; }
    const StorageFormat& GetFormat() const { return format; }
    ge::Format GetOriginFormat() const { return format.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format.GetStorageFormat(); }
};

struct Tensor : CompileTimeTensorDesc {
    Tensor() = default;
    Tensor(const StorageShape& storage_shape, const StorageFormat& storage_format, TensorPlacement tensor_placement,
           ge::DataType data_type, void* address)
    {
        shape = storage_shape;
        format = storage_format;
        placement = tensor_placement;
        type = data_type;
        data = address;
        offset = 0;
    }
    const StorageShape& GetShape() const { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape.MutableStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type); }
    void SetDataType(ge::DataType value) { type = value; }
    void SetOriginFormat(ge::Format value) { format.SetOriginFormat(value); }
    void SetStorageFormat(ge::Format value) { format.SetStorageFormat(value); }
    TensorPlacement GetPlacement() const { return placement; }
    const Stride& GetStride() const { return strides; }
    int64_t GetOffset() const { return offset; }
    const Tensor& GetTensorData() const { return *this; }
    void* GetAddr() const { return data; }
    template <class T> T* GetData() const { return static_cast<T*>(data); }
};

template <class T>
class Range {
    T *low = nullptr, *high = nullptr;

public:
    Range() = default;
    Range(T* min, T* max) : low(min), high(max) {}
    explicit Range(T* both) : low(both), high(both) {}
    T* GetMin() const { return low; }
    T* GetMax() const { return high; }
    void SetMin(T* min) { low = min; }
    void SetMax(T* max) { high = max; }
};
using ShapeRange = Range<Shape>;
using TensorRange = Range<Tensor>;

class ContinuousVector {
    size_t size;
    void* data;

public:
    // For the context faker of a unit test. The simulator owns the storage, so the result only needs to be non-null.
    template <class T> static std::unique_ptr<uint8_t[]> Create(size_t) { return std::make_unique<uint8_t[]>(sizeof(ContinuousVector)); }
    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return size; }
    const void* GetData() const { return data; }
    void* MutableData() { return data; }
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

struct ContinuousVectorVector : private TypedContinuousVector<ContinuousVector> {
    using TypedContinuousVector::GetSize;
    const ContinuousVector* Get(size_t index) const { return index < GetSize() ? GetData() + index : nullptr; }
};

struct RuntimeAttrs {
    size_t GetAttrNum() const { return ascendsim::call_host("attribute_count"); }
    template <class T> const T* GetAttrPointer(size_t index) const { return (const T*)ascendsim::call_host("attribute", index); }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
    auto GetListListFloat(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
};

}  // namespace gert
