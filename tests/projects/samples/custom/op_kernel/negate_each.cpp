#include "common.h"

KERNEL negate_each(GM_ADDR xs, GM_ADDR ys, GM_ADDR workspace, GM_ADDR tiling)
{
    ListTensorDesc sources(xs), targets(ys);
    for (uint32_t k = 0; k < sources.GetSize(); ++k) {
        uint64_t sizes[8], count = 1;
        TensorDesc<float> descriptor;
        descriptor.SetShapeAddr(sizes);
        sources.GetDesc(descriptor, k);
        for (uint32_t axis = 0; axis < descriptor.GetDim(); ++axis) count *= descriptor.GetShape(axis);
        for (uint64_t i = 0; i < count; ++i) {
            BindTensor(targets.GetDataPtr<float>(k)).SetValue(i, -BindTensor(sources.GetDataPtr<float>(k)).GetValue(i));
        }
    }
}
