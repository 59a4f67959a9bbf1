// Ascend C for ascendsim. These headers only declare functions and pack arguments; the engine has the semantics.
#pragma once
#include "ascendsim/kernel_printf.h"
#include "ascendsim/intrinsics.h"
#include "ascendsim/pipes.h"
#include "ascendsim/aliases.h"
#include "ascendsim/utilities.h"

#include "ascendsim/cube.h"
#include "ascendsim/undocumented.h"
#include "ascendsim/high_level.h"
#include "ascendsim/matmul.h"

#ifdef ASCENDSIM_KERNEL_ENUMS
#include "ascendsim/kernel_enums.h"
#endif
