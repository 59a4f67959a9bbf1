"""The high-level Matmul, for both Python and C++ kernels.

`api` and `settings` form the Matmul object, which turns its settings into the immutable descriptions in `tasks`.
`remote` delivers a task from a vector core to its cube core, where `cube` executes it with the instruction sequences
in `steps`. `bridge` receives the calls of C++ kernels.
"""

from ascendsim.asc.adv.matmul.api import Matmul, register_matmul
from ascendsim.asc.adv.matmul.configs import (
    MatmulApiStaticTiling,
    MatmulConfig,
    MatmulPolicy,
    MatmulType,
    TCubeTiling,
    get_basic_config,
    get_ib_share_norm_config,
    get_matmul_api_tiling,
    get_mdl_config,
    get_normal_config,
    get_special_mdl_config,
)

__all__ = [
    "Matmul",
    "MatmulApiStaticTiling",
    "MatmulConfig",
    "MatmulPolicy",
    "MatmulType",
    "TCubeTiling",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_matmul_api_tiling",
    "get_mdl_config",
    "get_normal_config",
    "get_special_mdl_config",
    "register_matmul",
]
