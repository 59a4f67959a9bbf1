#ifndef GATED_SWISH_TILING_DATA_H
#define GATED_SWISH_TILING_DATA_H

#include <cstdint>

constexpr uint32_t BUFFERS = 2;

// Sizes are in elements.
struct GatedSwishTilingData {
    uint64_t total;
    uint64_t perCore; // the last core may have fewer
    uint32_t tile;
    float beta;
};

#endif
