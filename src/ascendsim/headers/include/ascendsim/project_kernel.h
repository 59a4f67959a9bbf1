// The prelude of an operator project's kernel. The entry becomes a plain function, which a generated kernel calls.
#pragma once
#include "kernel_operator.h"

#include "ascendsim/kernel_enums.h"
#include "ascendsim/tiling_data.h"
#include "kernel_tiling/kernel_tiling.h"

// Headers that host code shares, such as CATLASS's, declare their device parts only if this is defined.
#define __CCE__ 1

// The kernel's workspace argument is already the user part, and CANN's function ignores its argument.
inline uint8_t* AscendC::GetUserWorkspace(uint8_t*) { return GetSysWorkSpacePtr() + RESERVED_WORKSPACE; }
// SetSysWorkspace has no effect once a workspace is set, and the generated kernel has set one.
#define SetSysWorkspace GetUserWorkspace

#undef __global__
#undef __kfc_workspace__
#undef KERNEL_TASK_TYPE_DEFAULT
#define __global__ ASCENDSIM_DECLARES(entry)
#define __kfc_workspace__
#define KERNEL_TASK_TYPE_DEFAULT(type) ASCENDSIM_DECLARES(cores, type)
