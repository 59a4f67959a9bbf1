"""Plans one matmul, or a batch of matmuls, on all the cores of an Ascend chip."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendsim import chips
from ascendsim.chips.dtypes import BY_NAME
from ascendsim.plan.dimensions import require_integer
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling.candidates import TilingRequest
from ascendsim.tiling.cost_model import estimate_cube_cycles
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Target, Wishes
from ascendsim.tiling.search import TimedTiling, rank_tilings

_CUBE_TYPES = [BY_NAME[name] for name in ("float32", "float16", "bfloat16", "int8", "int4")]
BITS = {dtype.planner_name: dtype.bits for dtype in _CUBE_TYPES if dtype.planner_name}
DTYPE_ALIASES = {
    alias: dtype.planner_name
    for dtype in _CUBE_TYPES
    for alias in (dtype.name, dtype.cxx_name)
    if dtype.planner_name and not alias.endswith("_t")  # of the C++ names, only `float` and `half`
}
MAX_RUNNERS_UP = 4


class Split(NamedTuple):
    """The number of parts into which each axis of a matmul is partitioned."""

    m: int
    n: int
    k: int


@dataclass(frozen=True)
class GemmPlan:
    """A tiling and its predicted performance. The field names are the JSON keys."""

    predicted_us: float  # including the launches
    tiling: CubeTiling  # for one matmul of the batch
    utilisation: float  # the fraction of the peak rate of all the cube cores
    bound: str  # the key of the largest value in `busy_us`
    split: Split
    cores: int  # the tasks of the whole batch are assigned to them round-robin
    busy_us: dict[str, float]  # cube, mte1, mte2 and fixpipe of one core; l2 and hbm; launch and reduction
    runners_up: tuple[GemmPlan, ...] = ()  # the best plans with other partitions

    def as_json(self) -> dict[str, Any]:
        """Return the plan as JSON-serializable data."""
        return vars(self) | {
            "tiling": dict(vars(self.tiling)),
            "split": self.split._asdict(),
            "busy_us": dict(self.busy_us),
            "runners_up": [runner_up.as_json() for runner_up in self.runners_up],
        }


def normalize_dtype_name(dtype: object) -> str:
    """Return the key of `BITS` for `dtype`, which may also be a type or its name in NumPy, PyTorch or C++."""
    name = str(getattr(dtype, "__name__", dtype)).lower().removeprefix("torch.")
    name = DTYPE_ALIASES.get(name, name)
    if name not in BITS:
        raise ArgumentError(f"the dtype of a matmul must be one of {', '.join(BITS)}, got {name!r}")
    return name


def normalize_operand_dtypes(dtype: str, weight_dtype: str | None) -> tuple[str, str]:
    """Return the keys of `BITS` for `dtype` and `weight_dtype`, which defaults to `dtype` and must not be wider."""
    name = normalize_dtype_name(dtype)
    weight_name = normalize_dtype_name(weight_dtype or dtype)
    if BITS[weight_name] > BITS[name]:
        raise ArgumentError(f"weight_dtype must not be wider than dtype ({dtype}), got {weight_dtype}")
    return name, weight_name


def find_fastest_tilings(problem: Gemm, target: Target, exhaustive: bool = False) -> tuple[TimedTiling, ...]:
    """Return the best tiling of `problem` for the library's matmul kernel, followed by its runners-up."""
    constraints = Wishes(target.chip.cube_cores, allow_split_k=True, n_first=None, unknown_kernel=False)
    request = TilingRequest(problem, Space.of(target.chip), constraints, target, exhaustive)
    return rank_tilings(request, 1 + MAX_RUNNERS_UP)


def _get_peak_macs_per_us(problem: Gemm, chip: chips.Chip) -> float:
    """Return the multiply-accumulate rate of all the cube cores for the types of `problem`."""
    size = 256  # a whole number of fractals for every type
    return chip.cube_cores * chip.frequency_mhz * size**3 / float(estimate_cube_cycles(problem, size, size, size))


def _make_plan(timed: TimedTiling, problem: Gemm, chip: chips.Chip) -> GemmPlan:
    tiling, (total_us, busy_us) = timed
    single_core = (tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)
    return GemmPlan(
        predicted_us=total_us,
        tiling=replace(tiling),  # a copy, because the search caches its results
        utilisation=problem.batch * math.prod(problem.shape) / _get_peak_macs_per_us(problem, chip) / total_us,
        bound=max(busy_us, key=busy_us.__getitem__),
        split=Split(*map(ceil_div, problem.shape, single_core, strict=True)),
        cores=min(problem.batch * tiling.used_core_num, chip.cube_cores),
        busy_us=dict(busy_us),
    )


def gemm(
    m: int, k: int, n: int, dtype: str = "bf16", transpose_b: bool = False, soc: str = chips.DEFAULT_SOC,
    l2: str = "cold", batch: int = 1, weight_dtype: str | None = None, exhaustive: bool = False,
) -> GemmPlan:  # fmt: skip
    """Find the fastest tiling for `batch` matmuls A[m, k] B[k, n], each with its own A and B.

    C has the type `dtype`, or int32 if that is an integer type. `weight_dtype` is the type in which B is stored, if it
    is narrower than `dtype`. `l2` is "warm" if the matrices are initially in L2. Unless `exhaustive` is true, the
    search stops after a fixed amount of work, and may miss the best tiling of a large matmul.
    """
    bits, weight_bits = (BITS[name] for name in normalize_operand_dtypes(dtype, weight_dtype))
    if l2 not in ("cold", "warm"):
        raise ArgumentError(f"l2 must be 'cold' or 'warm', got {l2!r}")
    shape = Axes(require_integer(m, "M"), require_integer(n, "N"), require_integer(k, "K"))
    # Transposing a vector does not change its layout.
    is_b_k_major = shape.n == 1 or (bool(transpose_b) and shape.k > 1)
    problem = Gemm(
        shape,
        a=Operand(bits, k_major=True),
        b=Operand(bits, is_b_k_major),
        c_bits=16 if bits == 16 else 32,
        batch=require_integer(batch, "batch"),
        stored_b_bits=weight_bits if weight_bits < bits else 0,
    )
    target = Target(chips.get(soc).name, warm_l2=l2 == "warm")
    tilings = find_fastest_tilings(problem, target, exhaustive)
    best, *runners_up = (_make_plan(timed, problem, target.chip) for timed in tilings)
    return replace(best, runners_up=tuple(runners_up))
