"""The inputs of the tiling search: the matmul, the buffer capacities, the target chip and the user's constraints."""

from typing import NamedTuple, Self

from ascendsim import chips
from ascendsim.chips import Chip, costs
from ascendsim.chips.costs import Costs
from ascendsim.support.rounding import round_up
from ascendsim.tiling.vectorized import Numbers

FRACTAL_ROWS = 16  # each row of a fractal has 32 bytes
ACCUMULATOR_BYTES = 4  # L0C and the bias table hold float32 or int32
SCALE_BYTES = 8  # one quantization parameter


class Axes(NamedTuple):
    """A size along each axis of a matmul."""

    m: int = 0
    n: int = 0
    k: int = 0


class Operand(NamedTuple):
    """The element width and layout of A or B. Its outer axis is M for A, and N for B."""

    bits: int
    k_major: bool  # K is the contiguous axis, as in A and in a transposed B
    in_l1: bool = False  # the kernel itself loads it into L1, so the tiling reserves no memory for it

    @property
    def c0(self) -> int:
        """The number of elements in one row of a fractal."""
        return 256 // self.bits

    @property
    def outer_alignment(self) -> int:
        """The multiple to which the outer axis is padded. Only complete squares can be transposed."""
        return FRACTAL_ROWS if self.k_major else max(FRACTAL_ROWS, self.c0)

    @property
    def k_alignment(self) -> int:
        """The multiple to which K is padded."""
        return self.c0 if self.k_major else max(FRACTAL_ROWS, self.c0)

    def get_block_bytes(self, outer: int, k: int) -> int:
        """Return the padded size of a block of `outer` x `k` elements."""
        return round_up(outer, self.outer_alignment) * round_up(k, self.k_alignment) * self.bits // 8


class Gemm(NamedTuple):
    """The matmul C[m, n] = A[m, k] B[k, n] + bias[n]."""

    shape: Axes
    a: Operand = Operand(16, k_major=True)
    b: Operand = Operand(16, k_major=False)
    c_bits: int = 32
    bias_bits: int = 0  # 0 if there is no bias
    has_column_scales: bool = False  # each column of C has its own quantization parameter
    c_in_ub: bool = False
    sparse: bool = False  # B stores two of every four values along K
    batch: int = 1  # the number of independent matmuls, each with its own A and B
    stored_b_bits: int = 0  # nonzero if B is stored in a narrower type, which the vector cores widen

    @property
    def sparsity_factor(self) -> int:
        """The number of elements of A along K for each stored element of B."""
        return 2 if self.sparse else 1

    @property
    def alignment(self) -> Axes:
        """The multiples that the sizes of a base block must be, for it to have no padding."""
        k_alignment = max(self.a.k_alignment, self.b.k_alignment * self.sparsity_factor)
        return Axes(self.a.outer_alignment, self.b.outer_alignment, k_alignment)

    def get_accumulator_bytes(self, m: int, n: int) -> int:
        """Return the size in L0C of a base block of `m` x `n` elements."""
        return round_up(m, FRACTAL_ROWS) * round_up(n, self.b.outer_alignment) * ACCUMULATOR_BYTES

    def get_bias_and_scale_bytes(self, n: int) -> int:
        """Return the size in L1 of the bias and quantization parameters of `n` columns."""
        scale_bytes = SCALE_BYTES if self.has_column_scales else 0
        return round_up(n, 2 * FRACTAL_ROWS) * (self.bias_bits // 8 + scale_bytes)


class Space(NamedTuple):
    """A size in bytes for each local memory: the capacity available to a tiling, or the amount that it uses."""

    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias: int
    ub: int

    @classmethod
    def of(cls, chip: Chip) -> Self:
        """Return the capacities of one core of `chip`."""
        return cls(chip.l1_bytes, chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes, chip.bias_bytes, chip.ub_bytes)


class Target(NamedTuple):
    """The chip and the initial cache state for which times are predicted."""

    soc: str = chips.DEFAULT_SOC
    warm_l2: bool = False  # L2 initially holds the matrices, if they fit

    @property
    def chip(self) -> Chip:
        return chips.get(self.soc)

    @property
    def costs(self) -> Costs:
        return costs.get_costs(self.soc)

    def convert_to_cycles(self, nanoseconds: float) -> float:
        """Return `nanoseconds` in core cycles."""
        return nanoseconds * self.chip.frequency_mhz / 1000

    def get_cycles_per_byte(self, tb_s: Numbers) -> Numbers:
        """Return the core cycles that one byte takes at a bandwidth of `tb_s` TB/s."""
        return self.chip.frequency_mhz / tb_s / 1e6


class Wishes(NamedTuple):
    """The user's constraints on a tiling. A size of 0 is unconstrained."""

    cores: int = 1
    allow_split_k: bool = False
    n_first: bool | None = False  # iterate along N first; None lets the search choose
    unknown_kernel: bool = True  # the kernel may launch all the cores, and assume that their shapes are equal
    single_core: Axes = Axes()
    single_core_alignment: Axes = Axes()
    min_single_core: Axes = Axes()
    max_single_core: Axes = Axes()
    base: Axes = Axes()
    min_base: Axes = Axes()
    max_base: Axes = Axes()
