"""The fragments of C++ parameter lists that the scratch size and tiling functions share."""

PLATFORM = "const platform_ascendc::PlatformAscendC& platform"
SHAPE = "const ge::Shape& shape"
TWO_SHAPES = f"{SHAPE}, const ge::Shape& original"  # with and without padding
SHAPE_AND_SIZE = f"{SHAPE}, uint32_t size"  # `size` is that of an element, in bytes
SHAPE_AND_TWO_SIZES = f"{SHAPE_AND_SIZE}, uint32_t otherSize"
TOP_K_SHAPE = f"{PLATFORM}, int32_t inner, int32_t outer"
REUSE_SOURCE = "bool isReuseSource"
BASIC_BLOCK = "bool isBasicBlock = false"
