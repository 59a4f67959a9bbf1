// The descriptors of a hand-written op_api. Each pointer is a handle to an object in the op_api package.
#pragma once
#include <algorithm>
#include <complex>
#include <string>
#include <vector>

#include "ascendsim/numbers.h"
#include "exe_graph/runtime/tensor.h"
#include "opdev/op_log.h"
#include "tiling/platform/platform_ascendc.h"

using std::string, std::vector;

namespace op {

using ascendsim::call_host;
using ge::DataType, ge::Format, gert::Shape, gert::TensorPlacement;
using fp16_t = ascendsim::Float16<10>;
using bfloat16 = ascendsim::Float16<7>;
template <class T> using Items = std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;  // vector<bool> has no data()
template <class T, size_t = 8>
struct FVector : Items<T> {
    using Base = Items<T>;
    using Base::Base;
    FVector() = default;
    FVector(const Items<T>& items) : Items<T>(items) {}
    T* data() const { return (T*)Items<T>::data(); }
};
using ShapeVector = FVector<int64_t>;
using Strides = ShapeVector;
constexpr uint64_t MAX_DIM_NUM = Shape::kMaxDimNum;

template <class T>
constexpr DataType type_of = std::is_same_v<T, bool> ? ge::DT_BOOL : std::is_same_v<T, fp16_t> ? ge::DT_FLOAT16
    : std::is_same_v<T, bfloat16> ? ge::DT_BF16 : std::is_same_v<T, float> ? ge::DT_FLOAT : std::is_same_v<T, double> ? ge::DT_DOUBLE
    : std::is_same_v<T, std::complex<float>> ? ge::DT_COMPLEX64 : std::is_same_v<T, std::complex<double>> ? ge::DT_COMPLEX128
    : !std::is_integral_v<T> ? ge::DT_UNDEFINED
    : std::is_signed_v<T> ? (sizeof(T) == 1 ? ge::DT_INT8 : sizeof(T) == 2 ? ge::DT_INT16 : sizeof(T) == 4 ? ge::DT_INT32 : ge::DT_INT64)
    : (sizeof(T) == 1 ? ge::DT_UINT8 : sizeof(T) == 2 ? ge::DT_UINT16 : sizeof(T) == 4 ? ge::DT_UINT32 : ge::DT_UINT64);

inline ShapeVector ToShapeVector(const Shape& shape) { return ShapeVector(&shape[0], &shape[shape.GetDimNum()]); }
inline void ToShape(const int64_t* sizes, uint64_t count, Shape& shape)
{
    for (shape.SetScalar(); count--;) shape.AppendDim(*sizes++);
}
inline void ToShape(const ShapeVector& sizes, Shape& shape) { ToShape(sizes.data(), sizes.size(), shape); }
inline void ToContiguousStrides(const Shape& shape, Strides& strides) { strides = ToShapeVector(*(Shape*)call_host("DenseStrides", &shape)); }
inline bool BroadcastInferShape(const Shape& first, const Shape& second, Shape& result)
{
    const auto* shape = (const Shape*)call_host("BroadcastShapes", &first, &second);
    if (!shape) return false;
    result = *shape;
    return true;
}
inline bool CheckBroadcastShape(const Shape& first, const Shape& second) { return call_host("BroadcastShapes", &first, &second); }

inline DataType ToOpDataType(aclDataType type) { return DataType(type); }
inline aclDataType ToAclDataType(DataType type) { return aclDataType(type); }
inline Format ToOpFormat(aclFormat format) { return Format(format); }
inline aclFormat ToAclFormat(Format format) { return aclFormat(format); }
inline bool CheckType(DataType type, const std::initializer_list<DataType>& list) { return std::count(list.begin(), list.end(), type); }
inline bool IsComplexType(DataType type) { return CheckType(type, {ge::DT_COMPLEX32, ge::DT_COMPLEX64, ge::DT_COMPLEX128}); }
inline bool IsFloatingType(DataType type) { return CheckType(type, {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT, ge::DT_DOUBLE}); }
inline bool IsIntegralType(DataType type, bool with_bool = false)
{
    return type == ge::DT_BOOL ? with_bool : CheckType(type, {ge::DT_INT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64, ge::DT_UINT8, ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64});
}
inline size_t TypeSize(DataType type) { return ge::GetSizeByDataType(type); }
inline DataType PromoteType(DataType first, DataType second) { return DataType(call_host("PromoteType", first, second)); }
inline bool CanCast(DataType source, DataType target) { return call_host("CanCast", source, target); }
inline bool IsPrivateFormat(Format format) { return call_host("IsPrivateFormat", format); }
inline Format GetPrimaryFormat(Format format) { return Format(ge::GetPrimaryFormat(format)); }
inline bool IsContiguous(const aclTensor* tensor) { return call_host("IsContiguous", tensor); }
inline bool Validate(const aclTensor* tensor) { return call_host("FitsStorage", tensor); }

inline ge::AscendString ToString(DataType type) { return ascendsim::name_of(type); }
inline ge::AscendString ToString(Format format) { return ge::GetFormatName(format); }
inline ge::AscendString ToString(const std::string& text) { return text.c_str(); }
inline ge::AscendString ToString(int64_t number) { return ToString(std::to_string(number)); }
template <class List>
ge::AscendString FormatList(const List& items)
{
    std::string text;
    for (auto item : items) text.append(text.empty() ? "" : ", ").append(ToString(item).GetString());
    return ToString("[" + text + "]");
}
inline ge::AscendString ToString(const std::initializer_list<DataType>& types) { return FormatList(types); }
inline ge::AscendString ToString(const Strides& strides) { return FormatList(strides); }
inline ge::AscendString ToString(const Shape& shape) { return FormatList(ToShapeVector(shape)); }

enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND910_93, ASCEND950, ASCEND910_95 = ASCEND950, ASCEND910E, ASCEND310, ASCEND310P,
    ASCEND310B, ASCEND310C, ASCEND610LITE, KIRINX90, KIRIN9030, RESERVED_VERSION = 99999,
};
inline ge::AscendString ToString(SocVersion series) { return series == SocVersion::ASCEND910_93 ? "Ascend910_93" : "Ascend910B"; }

struct PlatformInfo : private platform_ascendc::PlatformAscendC {
    PlatformInfo() : PlatformAscendC(nullptr) {}
    using PlatformAscendC::GetCurNpuArch;
    SocVersion GetSocVersion() const { return call_host("IsSeries", "ascend910_93") ? SocVersion::ASCEND910_93 : SocVersion::ASCEND910B; }
    uint32_t GetCubeCoreNum() const { return GetCoreNumAic(); }
    uint32_t GetVectorCoreNum() const { return GetCoreNumAiv(); }
    int32_t GetDeviceId() const { return 0; }
};
inline const PlatformInfo& GetCurrentPlatformInfo()
{
    static const PlatformInfo platform;
    return platform;
}

struct Object {
    Object() = delete;
    Object(const Object&) = delete;
    ge::AscendString ToString() const { return (const char*)call_host("DescriptorText", this); }
};

template <class T>
struct Array : Object {
    uint64_t Size() const { return call_host("ArrayLength", this); }
    const T* GetData() const { return (const T*)call_host("ArrayItems", this); }
    const T& operator[](uint64_t index) const { return GetData()[index]; }
};

}  // namespace op

struct aclIntArray : op::Array<int64_t> {};
struct aclFloatArray : op::Array<float> {};
struct aclBoolArray : op::Array<bool> {};
struct aclTensorList : op::Array<aclTensor*> {};
struct aclScalarList : op::Array<aclScalar*> {};

struct aclScalar : op::Object {
    op::DataType GetDataType() const { return op::DataType(op::call_host("ScalarType", this)); }
    const void* GetData() const { return (void*)op::call_host("ScalarAs", this, GetDataType()); }
    uint64_t Size() const { return op::TypeSize(GetDataType()); }
    template <class T> bool CheckOverflows() const { return op::call_host("ScalarOverflows", this, op::type_of<T>); }
#define ASCENDSIM_AS(name, ...) __VA_ARGS__ To##name() const { return *(__VA_ARGS__*)op::call_host("ScalarAs", this, op::type_of<__VA_ARGS__>); }
    ASCENDSIM_AS(Bool, bool) ASCENDSIM_AS(Fp16, op::fp16_t) ASCENDSIM_AS(Bf16, op::bfloat16)
    ASCENDSIM_AS(Float, float) ASCENDSIM_AS(Double, double)
    ASCENDSIM_AS(Complex64, std::complex<float>) ASCENDSIM_AS(Complex128, std::complex<double>)
    ASCENDSIM_AS(Int8, int8_t) ASCENDSIM_AS(Int16, int16_t) ASCENDSIM_AS(Int32, int32_t) ASCENDSIM_AS(Int64, int64_t)
    ASCENDSIM_AS(Uint8, uint8_t) ASCENDSIM_AS(Uint16, uint16_t) ASCENDSIM_AS(Uint32, uint32_t) ASCENDSIM_AS(Uint64, uint64_t)
};

struct aclTensor : op::Object {
#define ASCENDSIM_FIELD(name, type, field) \
    type Get##name() const { return (type)op::call_host("TensorGet", this, #field); } \
    void Set##name(type value) const { op::call_host("TensorSet", this, #field, value); }
#define ASCENDSIM_SHAPE(name, field) \
    const op::Shape& Get##name() const { return *(op::Shape*)op::call_host("TensorGet", this, #field); } \
    void Set##name(const op::Shape& shape) const { op::call_host("TensorSet", this, #field, &shape); }
    ASCENDSIM_FIELD(DataType, op::DataType, dtype) ASCENDSIM_FIELD(ViewOffset, int64_t, offset)
    ASCENDSIM_FIELD(StorageFormat, op::Format, format) ASCENDSIM_FIELD(ViewFormat, op::Format, view_format)
    ASCENDSIM_FIELD(OriginalFormat, op::Format, original_format)
    ASCENDSIM_SHAPE(ViewShape, shape) ASCENDSIM_SHAPE(StorageShape, storage) ASCENDSIM_SHAPE(OriginalShape, original_shape)
    op::Strides GetViewStrides() const { return op::ToShapeVector(*(op::Shape*)op::call_host("TensorGet", this, "strides")); }
    void SetViewStrides(const op::Strides& strides) const
    {
        op::Shape sizes;
        op::ToShape(strides, sizes);
        op::call_host("TensorSet", this, "strides", &sizes);
    }
    void* GetStorageAddr() const { return (void*)op::call_host("TensorGet", this, "data"); }
    void* GetData() const { return (char*)GetStorageAddr() + ge::GetSizeInBytes(GetViewOffset(), GetDataType()); }
    int64_t GetStorageOffset() const { return 0; }
    int64_t Numel() const { return GetViewShape().GetShapeSize(); }
    int64_t Size() const { return Numel(); }
    bool IsEmpty() const { return Numel() == 0; }
};
