#include "lib/hccl/hccl.h"
