"""The arithmetic of Mmad. Operands are widened into panels: for each k, the 16 rows of a fractal as float32.

Every sum is computed in the order of k, so results are the same in every run and with any number of threads.
"""

from collections.abc import Callable

from ascendsim.engine.codegen.element_math import decode_bfloat16, decode_half
from ascendsim.engine.cube.fractal_transpose import transpose_b16
from ascendsim.isa.cube import ACCUMULATOR_ROW_BYTES, FRACTAL_ROWS
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import HF32TransMode
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, exported, from_llvm_ir
from ascendsim.jit.primitives import bits_of_float, float_from_int32, load8, make_load_function, make_store_function
from ascendsim.jit.units import get_target_cpu

PANEL_STEP_BYTES = 4 * FRACTAL_ROWS  # bytes of a panel for each k
MAX_EXACT_STEPS = 1024  # float32 represents any sum of this many int8 products exactly
HF32_DROPPED_BITS = 12  # low bits of a float32 mantissa
FLOAT_EXPONENT_MASK = 0x7F800000
# The 16 rows of a fractal are computed in tiles that fit in the host's vector registers. The last may be shorter.
_HAS_AVX512 = "+avx512f" in get_target_cpu()[1]
TILE_ROWS = 8 if _HAS_AVX512 else 6
LAST_TILE_ROWS = 8 if _HAS_AVX512 else 4

_load_int8 = make_load_function(8, True, True)
_load16 = make_load_function(16, is_lane_access=True)
_load32 = make_load_function(32, is_lane_access=True)
_store32 = make_store_function(32, is_lane_access=True)
# The LLVM types of one row of accumulators.
_FLOATS = "<16 x float>"
_INTS = "<16 x i32>"


def _create_microkernel(height: int, is_integer: bool) -> Callable[[int, int, int, int], None]:
    """Create the microkernel that adds `height` lanes of panel `a` times panel `b` to `height` accumulator rows."""
    lines = [f"%{name}.p = inttoptr i64 %{name} to ptr" for name in ("accumulators", "a", "b")]
    lines += ["br label %start", "start:", "br label %loop", "loop:", "%k = phi i64 [0, %start], [%next, %loop]"]
    lines += [f"%s{row} = phi {_FLOATS} [zeroinitializer, %start], [%t{row}, %loop]" for row in range(height)]
    lines += [f"%{name}.k = getelementptr {_FLOATS}, ptr %{name}.p, i64 %k" for name in "ab"]
    lines += [f"%right = load {_FLOATS}, ptr %b.k, align 4"]
    for row in range(height):
        lines += [
            f"%p{row} = getelementptr float, ptr %a.k, i64 {row}",
            f"%x{row} = load float, ptr %p{row}",
            f"%v{row} = insertelement {_FLOATS} poison, float %x{row}, i64 0",
            f"%left{row} = shufflevector {_FLOATS} %v{row}, {_FLOATS} poison, {_INTS} zeroinitializer",
            f"%m{row} = fmul contract {_FLOATS} %left{row}, %right",
            f"%t{row} = fadd contract {_FLOATS} %m{row}, %s{row}",
        ]
    lines += [
        "%next = add i64 %k, 1",
        "%more = icmp slt i64 %next, %step_count",
        "br i1 %more, label %loop, label %end",
    ]
    lines += ["end:"]
    vector_type = _INTS if is_integer else _FLOATS
    for row in range(height):
        lines += [
            f"%q{row} = getelementptr {vector_type}, ptr %accumulators.p, i64 {row}",
            f"%o{row} = load {vector_type}, ptr %q{row}, align 4",
        ]
        lines += _generate_saturating_add(row) if is_integer else [f"%n{row} = fadd {vector_type} %o{row}, %t{row}"]
        lines += [f"store {vector_type} %n{row}, ptr %q{row}, align 4"]

    @from_llvm_ir(";".join([*lines, "ret void"]))
    def accumulate(accumulators: int, a: int, b: int, step_count: int) -> None: ...

    accumulate.__qualname__ = f"accumulate.{height}.{is_integer}"
    return accumulate


def _generate_saturating_add(row: int) -> list[str]:
    return [
        f"%i{row} = fptosi {_FLOATS} %t{row} to {_INTS}",
        f"%n{row} = call {_INTS} @llvm.sadd.sat.v16i32({_INTS} %o{row}, {_INTS} %i{row})",
    ]


_MICROKERNELS = {
    (height, is_integer): _create_microkernel(height, is_integer)
    for height in {TILE_ROWS, LAST_TILE_ROWS, 1}
    for is_integer in (False, True)
}
_add_float_tile, _add_last_float_tile, _add_float_row = (
    _MICROKERNELS[height, False] for height in (TILE_ROWS, LAST_TILE_ROWS, 1)
)
_add_int_tile, _add_last_int_tile, _add_int_row = (
    _MICROKERNELS[height, True] for height in (TILE_ROWS, LAST_TILE_ROWS, 1)
)
LAST_TILE_START = FRACTAL_ROWS - LAST_TILE_ROWS


@exported
def accumulate_floats(accumulators: int, a: int, b: int, step_count: int, one_row: int) -> None:
    """Add the product of panels `a` and `b` to a fractal of float accumulators, or only to its first row."""
    if one_row:
        _add_float_row(accumulators, a, b, step_count)
        return
    for row in range(0, LAST_TILE_START, TILE_ROWS):
        _add_float_tile(accumulators + row * ACCUMULATOR_ROW_BYTES, a + 4 * row, b, step_count)
    _add_last_float_tile(accumulators + LAST_TILE_START * ACCUMULATOR_ROW_BYTES, a + 4 * LAST_TILE_START, b, step_count)


@exported
def accumulate_integers(accumulators: int, a: int, b: int, step_count: int, one_row: int) -> None:
    """Add the product of panels `a` and `b` to int32 accumulators, with saturation, in chunks that are exact."""
    for first_step in range(0, step_count, MAX_EXACT_STEPS):
        a_chunk = a + first_step * PANEL_STEP_BYTES
        b_chunk = b + first_step * PANEL_STEP_BYTES
        count = min(step_count - first_step, MAX_EXACT_STEPS)
        if one_row:
            _add_int_row(accumulators, a_chunk, b_chunk, count)
            continue
        for row in range(0, LAST_TILE_START, TILE_ROWS):
            _add_int_tile(accumulators + row * ACCUMULATOR_ROW_BYTES, a_chunk + 4 * row, b_chunk, count)
        _add_last_int_tile(
            accumulators + LAST_TILE_START * ACCUMULATOR_ROW_BYTES, a_chunk + 4 * LAST_TILE_START, b_chunk, count
        )


@always_inline
def _store_as_float(panel: int, index: int, value: int) -> None:
    _store32(panel, index, bits_of_float(float_from_int32(value)))


@always_inline
def _get_signed_field(word: int, index: int, bits: int) -> int:
    """Return field `index` of a word that consists of `bits`-bit fields, sign-extended."""
    return word << 64 - bits * (index + 1) >> 64 - bits


@exported
def widen_fractal(panel: int, fractal: int, dtype: int, temporary: int) -> None:
    """Write the steps of `panel` that `fractal` holds, as float32. `temporary` must have capacity for one fractal."""
    if dtype == DType.FLOAT16:
        transpose_b16(temporary, fractal)
        for index in range(FRACTAL_ROWS * FRACTAL_ROWS):
            _store32(panel, index, bits_of_float(decode_half(_load16(temporary, index))))
    elif dtype == DType.BFLOAT16:
        transpose_b16(temporary, fractal)
        for index in range(FRACTAL_ROWS * FRACTAL_ROWS):
            _store32(panel, index, bits_of_float(decode_bfloat16(_load16(temporary, index))))
    elif dtype == DType.FLOAT32:
        for step in range(DATA_BLOCK_BYTES // 4):
            for row in range(FRACTAL_ROWS):
                _store32(panel, step * FRACTAL_ROWS + row, _load32(fractal, row * 8 + step))
    else:
        transpose_b16(temporary, fractal)  # transposes pairs of bytes
        for pair in range(FRACTAL_ROWS):
            for row in range(FRACTAL_ROWS):
                packed = _load16(temporary, pair * FRACTAL_ROWS + row)
                if dtype == DType.INT8:
                    for field_index in range(2):
                        _store_as_float(
                            panel,
                            (2 * pair + field_index) * FRACTAL_ROWS + row,
                            _get_signed_field(packed, field_index, 8),
                        )
                else:
                    for field_index in range(4):
                        _store_as_float(
                            panel,
                            (4 * pair + field_index) * FRACTAL_ROWS + row,
                            _get_signed_field(packed, field_index, 4),
                        )


@exported
def widen_sparse_fractal(panel: int, fractal: int, indexes: int) -> None:
    """Write the 64 steps of `panel` that a sparse `fractal` represents. It stores two of every four values."""
    for index in range(2 * DATA_BLOCK_BYTES * FRACTAL_ROWS):
        _store32(panel, index, 0)
    for row in range(FRACTAL_ROWS):
        for group in range(DATA_BLOCK_BYTES // 2):
            code = load8(indexes, row * 8 + (group >> 1)) >> 4 * (group & 1)
            pair = fractal + row * DATA_BLOCK_BYTES + 2 * group
            first = min(code & 3, 2)
            second = 1 + min(code >> 2 & 3, 2)
            _store_as_float(panel, (4 * group + second) * FRACTAL_ROWS + row, _load_int8(pair, 1))
            coincident = _load_int8(pair, 1) if first == second else 0
            _store_as_float(panel, (4 * group + first) * FRACTAL_ROWS + row, _load_int8(pair, 0) + coincident)


@exported
def round_to_hf32(panel: int, step_count: int, rounding: int) -> None:
    """Round the finite values of `panel` to HF32, with the HF32TransMode `rounding`."""
    for index in range(step_count * FRACTAL_ROWS):
        bits = _load32(panel, index)
        tie = bits >> HF32_DROPPED_BITS & 1 if rounding == HF32TransMode.NEAREST_EVEN else 0
        if bits & FLOAT_EXPONENT_MASK != FLOAT_EXPONENT_MASK:
            _store32(
                panel, index, (bits + (1 << HF32_DROPPED_BITS - 1) - 1 + tie) >> HF32_DROPPED_BITS << HF32_DROPPED_BITS
            )
