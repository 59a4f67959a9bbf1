// The graph engine's element types and formats.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "ascendsim/graph_enums.h"

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
using float64_t = double;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331652;
constexpr graphStatus GRAPH_NULL_PTR = GRAPH_FAILED;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
static const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};
constexpr int32_t kDataTypeSizeBitOffset = 1000;

// A type that is narrower than a byte gives its bits, plus kDataTypeSizeBitOffset.
inline int GetSizeByDataType(DataType type)
{
    const int bits = ::ascendsim::bits_of(type);
    return bits == 0 ? -1 : bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}
inline int64_t GetSizeInBytes(int64_t count, DataType type)
{
    return count < 0 || !::ascendsim::bits_of(type) ? -1 : (count * ::ascendsim::bits_of(type) + 7) / 8;
}
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format) > 0; }
inline const char* GetFormatName(Format format) { return ::ascendsim::name_of(Format(GetPrimaryFormat(format))) + sizeof "FORMAT"; }

class AscendString {
    std::string text;

public:
    AscendString(const char* name = "") : text(name ? name : "") {}
    AscendString(const char* name, size_t length) : text(name, length) {}
    size_t Hash() const { return std::hash<std::string>()(text); }
    size_t Find(const AscendString& other) const { return text.find(other.text); }
    const char* GetString() const { return text.c_str(); }
    size_t GetLength() const { return text.size(); }
    bool operator==(const AscendString& other) const { return text == other.text; }
    bool operator!=(const AscendString& other) const { return text != other.text; }
    bool operator<(const AscendString& other) const { return text < other.text; }
    bool operator>(const AscendString& other) const { return text > other.text; }
    bool operator<=(const AscendString& other) const { return text <= other.text; }
    bool operator>=(const AscendString& other) const { return text >= other.text; }
};

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type) { return ::ascendsim::name_of(type); }
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static AscendString DataTypeToAscendString(DataType type) { return ::ascendsim::name_of(type); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        if (GetSizeByDataType(type) > 0) length = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
};

}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
    size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};
