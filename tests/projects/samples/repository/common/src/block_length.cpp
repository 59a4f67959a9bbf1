#include "op_common/op_host/util/math_util.h"
#include "op_host/block_length.h"

int64_t ComputeBlockLength(int64_t total, int64_t cores) { return Ops::Base::CeilAlign<int64_t>(Ops::Base::CeilDiv(total, cores), 128); }
