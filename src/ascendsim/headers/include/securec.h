// The bounds-checked memory and string functions that host code gets along with the tiling headers.
#pragma once
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

using errno_t = int;
#define EOK 0
#define SECUREC_MEM_MAX_LEN 0x7fffffffUL
#define SECUREC_STRING_MAX_LEN 0x7fffffffUL

inline errno_t memcpy_s(void* dest, size_t destMax, const void* src, size_t count)
{
    if (!dest || !src) return EINVAL;
    return count > destMax ? ERANGE : (memmove(dest, src, count), EOK);
}

inline errno_t memset_s(void* dest, size_t destMax, int byte, size_t count)
{
    if (!dest) return EINVAL;
    return count > destMax ? ERANGE : (memset(dest, byte, count), EOK);
}

inline errno_t memmove_s(void* dest, size_t destMax, const void* src, size_t count) { return memcpy_s(dest, destMax, src, count); }

inline errno_t strncpy_s(char* dest, size_t destMax, const char* src, size_t count)
{
    if (!dest || !src) return EINVAL;
    const size_t length = strnlen(src, count);
    if (length >= destMax) return ERANGE;
    memmove(dest, src, length);
    dest[length] = 0;
    return EOK;
}
inline errno_t strcpy_s(char* dest, size_t destMax, const char* src) { return strncpy_s(dest, destMax, src, destMax); }

inline errno_t strncat_s(char* dest, size_t destMax, const char* src, size_t count)
{
    const size_t length = dest ? strnlen(dest, destMax) : 0;
    return strncpy_s(dest + length, destMax - length, src, count);
}
inline errno_t strcat_s(char* dest, size_t destMax, const char* src) { return strncat_s(dest, destMax, src, destMax); }

// These return the length of the text, or -1 if it has more than `count` characters or does not fit.
inline int vsnprintf_s(char* dest, size_t destMax, size_t count, const char* format, va_list values)
{
    if (!dest || !format) return -1;
    const size_t capacity = count < destMax ? count + 1 : destMax;
    const int length = vsnprintf(dest, capacity, format, values);
    return size_t(length) < capacity ? length : -1;
}
inline int vsprintf_s(char* dest, size_t destMax, const char* format, va_list values) { return vsnprintf_s(dest, destMax, destMax, format, values); }
inline int snprintf_s(char* dest, size_t destMax, size_t count, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    const int length = vsnprintf_s(dest, destMax, count, format, values);
    va_end(values);
    return length;
}
template <class... Values>
int sprintf_s(char* dest, size_t destMax, const char* format, Values... values) { return snprintf_s(dest, destMax, destMax, format, values...); }
