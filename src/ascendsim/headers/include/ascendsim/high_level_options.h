// Enumerations and options of the high-level API that both host code and kernels use.
#pragma once
#include "ascendsim/enums.h"

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA, R };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class SortType { RADIX_SORT, MERGE_SORT };
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class CosAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };

struct SortConfig { SortType type = SortType::RADIX_SORT; bool isDescend = false; };
struct SinConfig { SinAlgo algo = SinAlgo::POLYNOMIAL_APPROXIMATION; };
struct CosConfig { CosAlgo algo = CosAlgo::POLYNOMIAL_APPROXIMATION; };
struct TransDataConfig { DataFormat srcFormat, dstFormat; };

}  // namespace AscendC
