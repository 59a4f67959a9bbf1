// Integer arithmetic that reports overflow.
#pragma once
#include "util/math_util.h"

namespace ge {

template <class L, class R, class Result> bool AddOverflow(L lhs, R rhs, Result& ret) { return __builtin_add_overflow(lhs, rhs, &ret); }
template <class L, class R, class Result> bool MulOverflow(L lhs, R rhs, Result& ret) { return __builtin_mul_overflow(lhs, rhs, &ret); }

template <class T>
struct IntegerChecker {
    template <class Value> static bool Compat(Value value) { return !__builtin_add_overflow(value, 0, &(T&)(const T&)T()); }
};

}  // namespace ge
