"""The 64-bit word that holds the quantization parameters of CastDequant and Fixpipe.

bits 13-31  the scale: a float32 whose low 13 bits are ignored
bits 32-35  the right shift of an integer input, minus one (Fixpipe only)
bit  36     whether that shift is enabled
bits 37-45  the offset, a signed 9-bit integer
bit  46     whether an 8-bit result is signed
"""

from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import float_from_bits

SCALE_MASK = 0xFFFFE000
SHIFT_BIT = 32
SHIFT_ENABLE_BIT = 36
OFFSET_BIT = 37
SIGN_BIT = 46


@always_inline
def pack_quantization_word(scale_bits: int, offset: int, signed: int) -> int:
    """Return the word for a float32 scale, given as its bits, with the shift disabled."""
    return scale_bits & SCALE_MASK | (offset & 0x1FF) << OFFSET_BIT | (1 << SIGN_BIT if signed else 0)


@always_inline
def get_scale(word: int) -> float:
    """Return the scale, which has 10 mantissa bits."""
    return float_from_bits(word & SCALE_MASK)


@always_inline
def has_shift(word: int) -> bool:
    """Return whether an integer input is shifted before it is scaled."""
    return word >> SHIFT_ENABLE_BIT & 1 != 0


@always_inline
def get_shift(word: int) -> int:
    """Return the right shift, from 1 to 16 bits."""
    return (word >> SHIFT_BIT & 15) + 1


@always_inline
def get_offset(word: int) -> int:
    """Return the sign-extended offset, from -256 to 255."""
    return word << 64 - SIGN_BIT >> 64 - 9


@always_inline
def is_signed(word: int) -> bool:
    """Return whether an 8-bit result is int8 rather than uint8."""
    return word >> SIGN_BIT & 1 != 0


@always_inline
def saturate_to_byte(value: int, word: int) -> int:
    """Clamp `value` to the range of int8 or uint8, as `word` specifies."""
    return max(-128, min(value, 127)) if is_signed(word) else max(0, min(value, 255))
