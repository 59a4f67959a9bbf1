#pragma once
#include <cstdint>

int64_t ComputeBlockLength(int64_t total, int64_t cores);
