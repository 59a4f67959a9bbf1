#pragma once
#include <cstdint>
#include <vector>

// The operator's own tiling data, for a float vector and one attribute.
std::vector<char> ComputeTilingData(const char* op, int64_t count, float attribute);
