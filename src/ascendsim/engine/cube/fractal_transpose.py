"""Transposes of fractals, for each element width."""

from ascendsim.isa.cube import FRACTAL_BYTES, FRACTAL_ROWS
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, exported, from_llvm_ir
from ascendsim.jit.primitives import load8, load32, store8, store32


def _generate_transpose_ir() -> str:
    """Return LLVM IR that transposes 16 x 16 halves in registers. Each stage swaps off-diagonal blocks of one size."""
    row_type = "<16 x i16>"
    lines = ["%from = inttoptr i64 %source to ptr", "%into = inttoptr i64 %destination to ptr"]
    for row in range(FRACTAL_ROWS):
        lines += [
            f"%p{row} = getelementptr {row_type}, ptr %from, i64 {row}",
            f"%r1.{row} = load {row_type}, ptr %p{row}, align 1",
        ]
    for size in (1, 2, 4, 8):
        for row in range(FRACTAL_ROWS):
            lanes = ((lane & ~size | row & size) + (FRACTAL_ROWS if lane & size else 0) for lane in range(FRACTAL_ROWS))
            pair = f"{row_type} %r{size}.{row & ~size}, {row_type} %r{size}.{row | size}"
            lines += [f"%r{2 * size}.{row} = shufflevector {pair}, <16 x i32> <{', '.join(f'i32 {i}' for i in lanes)}>"]
    for row in range(FRACTAL_ROWS):
        lines += [
            f"%q{row} = getelementptr {row_type}, ptr %into, i64 {row}",
            f"store {row_type} %r16.{row}, ptr %q{row}, align 1",
        ]
    return ";".join([*lines, "ret void"])


@from_llvm_ir(_generate_transpose_ir())
def _transpose_in_registers(destination: int, source: int) -> None: ...


@exported
def transpose_b16(destination: int, source: int) -> None:
    """Transpose a fractal of 16 x 16 16-bit elements."""
    _transpose_in_registers(destination, source)


@exported
def transpose_b32(destination: int, source: int, stride: int) -> None:
    """Transpose a fractal of 16 x 8 32-bit elements into 8 rows of each of two fractals, `stride` bytes apart."""
    for half in range(2):
        for column in range(8):
            for row in range(8):
                store32(destination + half * stride, column * 8 + row, load32(source, (half * 8 + row) * 8 + column))


def _transpose_b8(destination: int, source: int, stride: int) -> None:
    for column in range(DATA_BLOCK_BYTES):
        target = destination + (column >> 4) * stride + (column & 15) * DATA_BLOCK_BYTES
        for row in range(DATA_BLOCK_BYTES):
            store8(target, row, load8(source, row * DATA_BLOCK_BYTES + column))


def _transpose_b4(destination: int, source: int, stride: int) -> None:
    for column in range(2 * DATA_BLOCK_BYTES):
        target = destination + (column >> 4) * stride + (column & 15) * DATA_BLOCK_BYTES
        shift = 4 * (column & 1)
        for pair in range(DATA_BLOCK_BYTES):
            upper_byte = source + 2 * pair * DATA_BLOCK_BYTES + (column >> 1)
            store8(target, pair, load8(upper_byte, 0) >> shift & 15 | load8(upper_byte, DATA_BLOCK_BYTES) >> shift << 4)


@always_inline
def count_fractals_per_square(bits: int) -> int:
    """Return how many fractals form a square matrix of `bits`-bit elements."""
    return 1 if bits == 16 else 4 if bits == 4 else 2


@exported
def transpose_square(destination: int, source: int, stride: int, bits: int) -> None:
    """Transpose the square matrix in consecutive fractals at `source` into fractals that are `stride` bytes apart."""
    if bits == 16:
        transpose_b16(destination, source)
    elif bits == 32:
        transpose_b32(destination, source, stride)
        transpose_b32(destination + FRACTAL_BYTES // 2, source + FRACTAL_BYTES, stride)
    elif bits == 8:
        _transpose_b8(destination, source, stride)
    else:
        _transpose_b4(destination, source, stride)
