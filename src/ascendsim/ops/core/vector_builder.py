"""Builds arithmetic, comparisons and conversions on registers from the vector instructions of an A2."""

import struct
from collections.abc import Callable
from typing import Any

from ascendsim import asc
from ascendsim.isa.records import REPEAT_BYTES
from ascendsim.ops.core import types
from ascendsim.ops.core.assembler import Register, VectorCall, create_mask, create_register
from ascendsim.ops.core.types import BF16, BOOL, C64, C128, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, Number, Type
from ascendsim.support.rounding import round_up

_EXACT = asc.RoundMode.CAST_NONE
_NEAREST = asc.RoundMode.CAST_RINT
_TRUNCATE = asc.RoundMode.CAST_TRUNC
# The built-in patterns of GatherMask.
_EVEN_LANES = 1
_ODD_LANES = 2
_SIGNED_DTYPES = {U16: I16, U32: I32, types.U64: I64}
# The rounding mode of each (source, destination) pair that takes a single Cast.
_CAST_MODES = {
    **dict.fromkeys([(I8, F16), (U8, F16), (F16, I8), (F16, U8), (I16, F16), (I16, F32), (F16, F32)], _EXACT),
    **dict.fromkeys([(BF16, F32), (I32, I16), (I32, I64)], _EXACT),
    **dict.fromkeys([(F32, F16), (F32, BF16), (I32, F32), (I64, F32)], _NEAREST),
    **dict.fromkeys([(F16, I16), (F16, I32), (F32, I32), (F32, I64)], _TRUNCATE),
}
# The bit patterns of 1.0, as integers. A float32 represents both exactly, so a Cast to int64 can produce them.
_FLOAT_ONE_BITS = struct.unpack("<i", struct.pack("<f", 1))[0]
_DOUBLE_ONE_BITS = struct.unpack("<q", struct.pack("<d", 1))[0]


class UnsupportedTypeError(Exception):
    """The vector unit has no instruction for a dtype."""


class VectorBuilder:
    """Collects vector calls. Each operation appends to `calls`, and returns the register that will hold its result."""

    def __init__(self) -> None:
        self.calls: list[VectorCall] = []

    def emit_call(self, function: Callable[..., Any], *arguments: Any, in_place: bool = False) -> None:
        self.calls.append(VectorCall(function, arguments, in_place))

    def apply_elementwise(self, function: Callable[..., Any], source: Register, *others: Register | Number) -> Register:
        """Call `function`, an instruction whose result has the dtype and lane count of `source`."""
        result = create_register(source.dtype, source.lane_count)
        self.emit_call(function, result, source, *others, source.lane_count, in_place=True)
        return result

    def fill_register(self, number: Number, dtype: Type, lane_count: int) -> Register:
        result = create_register(dtype, lane_count)
        self.emit_call(asc.duplicate, result, number, lane_count)
        return result

    def compare_lanes(self, mode: asc.CMPMODE, left: Register, right: Register | Number) -> Register:
        """Compare lane by lane, and return a mask. The operands are extended to whole repeats."""
        function: Callable[..., Any] = asc.compare if isinstance(right, Register) else asc.compare_scalar
        result = create_mask(left.lane_count)
        lane_count = round_up(left.lane_count, REPEAT_BYTES // left.dtype.itemsize)
        operands = (side.slice_lanes(0, lane_count) if isinstance(side, Register) else side for side in (left, right))
        self.emit_call(function, result, *operands, mode, lane_count)
        return result

    def combine_masks(self, function: Callable[..., Any], *masks: Register) -> Register:
        """Apply the bitwise instruction `function` to one or two masks."""
        result = create_mask(masks[0].lane_count)
        operands = (mask.mask_words for mask in (result, *masks))
        self.emit_call(function, *operands, result.mask_words.lane_count, in_place=True)
        return result

    def select_by_mask(self, mask: Register, if_true: Register, if_false: Register | Number) -> Register:
        """Select lane by lane. Select accepts only floats, but it copies bits, so integers are viewed as floats."""
        result = create_register(if_true.dtype, if_true.lane_count)
        dtype = F16 if if_true.dtype == F16 else F32
        mode = asc.SELMODE.VSEL_TENSOR_SCALAR_MODE
        if isinstance(if_false, Register):
            if_false = if_false.view(dtype)
            mode = asc.SELMODE.VSEL_TENSOR_TENSOR_MODE
        operands = (result.view(dtype), mask, if_true.view(dtype), if_false)
        self.emit_call(asc.select, *operands, mode, mask.lane_count, in_place=True)
        return result

    def gather_lanes(self, source: Register, table: Register, lane_count: int) -> Register:
        """Gather by the byte offsets in `table`.

        Gather copies 16 or 32 bits, so 8-bit lanes are converted to float16, and wider lanes are several words.
        """
        if source.dtype.itemsize == 1:
            halves = self.gather_lanes(self._emit_cast(source.view(U8), F16), table, lane_count)
            return self._emit_cast(halves, U8).view(source.dtype)
        result = create_register(source.dtype, lane_count)
        word_dtype = U16 if source.dtype.itemsize == 2 else U32
        self.emit_call(asc.gather, result.view(word_dtype), source.view(word_dtype), table, 0, table.lane_count)
        return result

    def _extract_words(self, words: Register, pattern: int) -> Register:
        """Extract the even or the odd 32-bit lanes of `words`."""
        result = create_register(I32, words.lane_count // 2)
        params = asc.GatherMaskParams(1, 1, 0, 0)
        self.emit_call(asc.gather_mask, result, words, pattern, True, words.lane_count, params)
        return result

    def _or_words(self, left: Register, right: Register) -> Register:
        return self.apply_elementwise(asc.bitwise_or, left.view(U16), right.view(U16)).view(I32)

    def _collapse_to_words(self, source: Register) -> Register:
        """OR the words of each 64-bit or 128-bit element into one word. The sign bits of floats are shifted out."""
        words = source.view(I32)
        if source.dtype == C64:
            words = self.apply_elementwise(asc.shift_left, words, 1)
        low = self._extract_words(words, _EVEN_LANES)
        high = self._extract_words(words, _ODD_LANES)
        if source.dtype in (F64, C128):
            high = self.apply_elementwise(asc.shift_left, high, 1)
        words = self._or_words(low, high)
        if source.dtype == C128:
            return self._or_words(self._extract_words(words, _EVEN_LANES), self._extract_words(words, _ODD_LANES))
        return words

    def convert_to_mask(self, source: Register) -> Register:
        """Return a mask of the nonzero lanes of `source`."""
        if source.is_mask:
            return source
        if source.dtype.itemsize > 4:
            source = self._collapse_to_words(source)
        source = source.view(_SIGNED_DTYPES.get(source.dtype, source.dtype))
        if source.dtype == I32:  # Compare tests integers only for equality
            return self.combine_masks(asc.bitwise_not, self.compare_lanes(asc.CMPMODE.EQ, source, 0))
        floats = self.convert_dtype(source, F32 if source.dtype in (BF16, F32) else F16)
        return self.compare_lanes(asc.CMPMODE.NE, floats, 0.0)

    def _select_or_zero(self, mask: Register, number: float, dtype: Type) -> Register:
        return self.select_by_mask(mask, self.fill_register(number, dtype, mask.lane_count), 0.0)

    def expand_mask(self, mask: Register, dtype: Type) -> Register:
        """Convert the bits of `mask` to the numbers 1 and 0 of any `dtype`."""
        if dtype in (C64, F64, C128):
            one_bits = _DOUBLE_ONE_BITS if dtype == F64 else _FLOAT_ONE_BITS
            bits = self._emit_cast(self._select_or_zero(mask, float(one_bits), F32), I64)
            if dtype == C128:  # convert both float32 components of the complex64 to float64
                bits = self._emit_cast(self.apply_elementwise(asc.muls, bits.view(F32), float(_DOUBLE_ONE_BITS)), I64)
            return bits.view(dtype)
        target = U8 if dtype == BOOL else _SIGNED_DTYPES.get(dtype, dtype)
        floats = self._select_or_zero(mask, 1.0, F16 if target in (I8, U8, I16, F16) else F32)
        return self._emit_cast(floats, target).view(dtype)

    def _emit_cast(self, source: Register, dtype: Type) -> Register:
        if source.dtype == dtype:
            return source
        result = create_register(dtype, source.lane_count)
        self.emit_call(asc.cast, result, source, _CAST_MODES[source.dtype, dtype], source.lane_count)
        return result

    def _narrow_integers(self, words: Register, dtype: Type) -> Register:
        """Convert int32 to a narrower `dtype` with wraparound. Cast saturates, so the high bits are removed first."""
        shift = 32 - 8 * dtype.itemsize
        shifted = self.apply_elementwise(asc.shift_left, words, shift)
        shorts = self._emit_cast(self.apply_elementwise(asc.shift_right, shifted, shift), I16)
        return shorts if dtype == I16 else self._emit_cast(self._emit_cast(shorts, F16), I8).view(dtype)

    def convert_dtype(self, source: Register, dtype: Type) -> Register:
        """Convert `source` to `dtype`, through intermediate dtypes if necessary. A Boolean result is a mask."""
        if dtype == BOOL:
            return self.convert_to_mask(source)
        if source.is_mask or (source.dtype == BOOL and dtype in (F64, *types.COMPLEX, *_SIGNED_DTYPES)):
            return self.expand_mask(self.convert_to_mask(source), dtype)
        source = source.view(U8) if source.dtype == BOOL else source
        if source.dtype == dtype:
            return source
        if not {source.dtype, dtype} <= {*types.FLOATS, *types.INTEGERS}:
            raise UnsupportedTypeError
        if dtype in (I8, U8, I16):
            return self._narrow_integers(self.convert_dtype(source, I32), dtype)
        if source.dtype == I64 and dtype == I32:
            return self._extract_words(source.view(I32), _EVEN_LANES)
        if (source.dtype, dtype) in _CAST_MODES:
            return self._emit_cast(source, dtype)
        return self.convert_dtype(self._emit_cast(source, F16 if source.dtype.itemsize == 1 else F32), dtype)

    def reduce_columns(self, function: Callable[..., Any], source: Register, pitch: int) -> Register:
        """Combine the rows of `source`, each of `pitch` lanes, into one row with `function`.

        Each step halves the row count, which takes few instructions and has the rounding error of a pairwise sum.
        """
        while (row_count := source.lane_count // pitch) > 1:
            half = row_count // 2 * pitch
            result = self.apply_elementwise(function, source.slice_lanes(0, half), source.slice_lanes(half, half))
            if row_count % 2:
                first_row = result.slice_lanes(0, pitch)
                self.emit_call(function, first_row, first_row, source.slice_lanes(2 * half, pitch), pitch)
            source = result
        return source

    def repeat_row(self, row: Register, lane_count: int) -> Register:
        """Repeat `row` until it has `lane_count` lanes. Each copy doubles the filled part."""
        if row.lane_count == lane_count:
            return row
        if row.is_mask:
            return self.convert_to_mask(self.repeat_row(self.expand_mask(row, F32), lane_count))
        if row.dtype.itemsize != 4:
            raise TypeError(f"the result of a reduction must have a 32-bit dtype to be broadcast, got {row.dtype}")
        result = create_register(row.dtype, lane_count)
        filled = row.lane_count
        self.emit_call(asc.data_copy, result.slice_lanes(0, filled), row, filled)
        while filled < lane_count:
            count = min(filled, lane_count - filled)
            self.emit_call(asc.data_copy, result.slice_lanes(filled, count), result.slice_lanes(0, count), count)
            filled += count
        return result
