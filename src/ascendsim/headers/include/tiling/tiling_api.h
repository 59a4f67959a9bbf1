// Tilings and scratch sizes of the high-level API, for host code.
#pragma once
#include "ascendsim/constants.h"
#include "ascendsim/host_tilings.h"
#include "ascendsim/high_level_options.h"
#include "graph/tensor.h"
#include "tiling/platform/platform_ascendc.h"

#include "ascendsim/tiling_shapes.h"
#include "ascendsim/tiling_vector.h"
#include "ascendsim/matmul_tiling.h"
