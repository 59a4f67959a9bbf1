// y = x - mean(x), with static tensors and flags instead of queues. Each core sums `tiles` tiles. After SyncAll,
// each core reads all partial sums. `partials` has 8 floats for each core. From Python:
//
//     ascendsim.load("examples/subtract_mean.cpp").subtract_mean[cores](x, y, partials, tiles)
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE = 1024, SLOT = 8, MAX_CORE_COUNT = 48;

template <HardEvent event>
__aicore__ inline void Order()
{
    SetFlag<event>(EVENT_ID0);
    WaitFlag<event>(EVENT_ID0);
}

extern "C" __global__ __vector__ void subtract_mean(__gm__ float* x, __gm__ float* y, __gm__ float* partials, uint32_t tiles)
{
    const uint64_t core = GetBlockIdx(), cores = GetBlockNum(), elementsPerCore = tiles * TILE;
    GlobalTensor<float> xGm, yGm, partialsGm;
    xGm.SetGlobalBuffer(x + core * elementsPerCore);
    yGm.SetGlobalBuffer(y + core * elementsPerCore);
    partialsGm.SetGlobalBuffer(partials);

    LocalMemAllocator<Hardware::UB> ub;
    LocalTensor<float> tile = ub.Alloc<float, TILE>();
    LocalTensor<float> sums = ub.Alloc<float, TILE>();
    LocalTensor<float> slots = ub.Alloc<float, SLOT * MAX_CORE_COUNT>();
    LocalTensor<float> total = ub.Alloc<float, SLOT>();

    Duplicate(sums, 0.0f, TILE);
    Duplicate(total, 0.0f, SLOT);
    for (uint32_t offset = 0; offset < elementsPerCore; offset += TILE) {
        DataCopy(tile, xGm[offset], TILE);
        Order<HardEvent::MTE2_V>();
        PipeBarrier<PIPE_V>();
        Add(sums, sums, tile, TILE);
        Order<HardEvent::V_MTE2>();
    }
    PipeBarrier<PIPE_V>();
    ReduceSum(total, sums, slots, TILE);
    Order<HardEvent::V_MTE3>();
    DataCopy(partialsGm[core * SLOT], total, SLOT);

    SyncAll();

    DataCopy(slots, partialsGm, cores * SLOT);
    Order<HardEvent::MTE2_V>();
    ReduceSum(total, slots, sums, cores * SLOT);
    Order<HardEvent::V_S>();
    const float mean = total.GetValue(0) / (cores * elementsPerCore);

    for (uint32_t offset = 0; offset < elementsPerCore; offset += TILE) {
        DataCopy(tile, xGm[offset], TILE);
        Order<HardEvent::MTE2_V>();
        Adds(tile, tile, -mean, TILE);
        Order<HardEvent::V_MTE3>();
        DataCopy(yGm[offset], tile, TILE);
        Order<HardEvent::MTE3_MTE2>();
    }
}
