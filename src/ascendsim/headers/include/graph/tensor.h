// A shape, as the tiling functions take it.
#pragma once
#include <vector>

#include "graph/types.h"

namespace ge {

class Shape {
    static constexpr size_t most = 25;
    size_t count = 0;
    int64_t dims[most] = {};

public:
    Shape() {}
    explicit Shape(const std::vector<int64_t>& sizes) : count(sizes.size())
    {
        if (count > most) __builtin_trap();
        for (size_t i = 0; i < count; ++i) dims[i] = sizes[i];
    }
    size_t GetDimNum() const { return count; }
    int64_t GetDim(size_t index) const { return index < count ? dims[index] : 0; }
    graphStatus SetDim(size_t index, int64_t value) { return index < count ? dims[index] = value, GRAPH_SUCCESS : GRAPH_FAILED; }
    std::vector<int64_t> GetDims() const { return {dims, dims + count}; }
    int64_t GetShapeSize() const
    {
        int64_t size = count > 0;
        for (size_t i = 0; i < count; ++i) size *= dims[i];
        return size;
    }
};

}  // namespace ge
