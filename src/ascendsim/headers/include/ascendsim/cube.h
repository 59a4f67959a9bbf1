// Aliases for the parameter types of cube instructions, and the system workspace of a kernel.
#pragma once
#include "ascendsim/instructions.h"
#include "ascendsim/pipes.h"
#include "ascendsim/utilities.h"

using AscendC::pad_t, AscendC::QuantMode_t;

namespace AscendC {

using LoadData2dParams = LoadData2DParams;
template <TPosition pos, int32_t depth = 1, auto mask = 0> using TSCM = TQueBind<pos, TPosition::TSCM, depth, mask>;

}  // namespace AscendC

namespace ascendsim {

// Splits a __kfc_workspace__ parameter: its start becomes the system workspace, and `workspace` points to the rest.
template <class T>
ASCENDSIM_INLINE void reserve_workspace(T*& workspace)
{
    AscendC::SetSysWorkspace((uint8_t*)workspace);
    workspace = (T*)((uint8_t*)workspace + AscendC::RESERVED_WORKSPACE);
}

}  // namespace ascendsim
