// The scalar types of Ascend C. They are structs, because not every compiler has 16-bit floats.
#pragma once
#include <cstdint>

#include "ascendsim/launch.h"

namespace ascendsim {

template <int FractionBits>
struct Float16 {
    static constexpr int bias = (1 << (14 - FractionBits)) - 1;
    static constexpr uint64_t infinity = 0x7FFF >> FractionBits << FractionBits;
    uint16_t bits;

    Float16() = default;
    template <class T, std::enable_if_t<std::is_convertible_v<T, double>, int> = 0>
    constexpr Float16(T&& value) : bits(round_to_nearest_even(static_cast<T&&>(value))) {}

    constexpr operator float() const
    {
        const uint32_t sign = uint32_t(bits & 0x8000) << 16;
        const uint32_t magnitude = uint32_t(bits & 0x7FFF) << (23 - FractionBits);
        if ((bits & 0x7FFF) >= infinity) return __builtin_bit_cast(float, sign | magnitude | 0x7F800000);
        return __builtin_bit_cast(float, sign | magnitude) * __builtin_bit_cast(float, uint32_t(254 - bias) << 23);
    }
    constexpr float ToFloat() const { return *this; }
    constexpr Float16 operator-() const { return -float(*this); }
    constexpr Float16& operator+=(float other) { return *this = float(*this) + other; }
    constexpr Float16& operator-=(float other) { return *this = float(*this) - other; }
    constexpr Float16& operator*=(float other) { return *this = float(*this) * other; }
    constexpr Float16& operator/=(float other) { return *this = float(*this) / other; }

private:
    static constexpr uint16_t round_to_nearest_even(double value)
    {
        const uint64_t value_bits = __builtin_bit_cast(uint64_t, value);
        const uint64_t sign = value_bits >> 48 & 0x8000;
        if (value != value) return sign | infinity | 1 << (FractionBits - 1);
        const int exponent = int(value_bits >> 52 & 0x7FF) - 1023 + bias;
        const int shift = 52 - FractionBits + (exponent < 1 ? 1 - exponent : 0);
        if (shift > 53) return sign;
        const uint64_t significand = (value_bits & ((1ull << 52) - 1)) | 1ull << 52;
        const uint64_t rounded = (significand + (1ull << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
        const uint64_t magnitude = (uint64_t(exponent < 1 ? 0 : exponent - 1) << FractionBits) + rounded;
        return sign | (magnitude < infinity ? magnitude : infinity);
    }
};

template <int Digits> constexpr Float16<Digits> operator+(Float16<Digits> a, Float16<Digits> b) { return float(a) + float(b); }
template <int Digits> constexpr Float16<Digits> operator-(Float16<Digits> a, Float16<Digits> b) { return float(a) - float(b); }
template <int Digits> constexpr Float16<Digits> operator*(Float16<Digits> a, Float16<Digits> b) { return float(a) * float(b); }
template <int Digits> constexpr Float16<Digits> operator/(Float16<Digits> a, Float16<Digits> b) { return float(a) / float(b); }

struct Int4 {
    int8_t bits;
    Int4() = default;
    constexpr Int4(int value) : bits(value & 15) {}
    constexpr operator int8_t() const { return int8_t(bits << 4) >> 4; }
};

}  // namespace ascendsim
