"""Runs single Ascend C calls on an image of UB, and models in NumPy which elements a mask and strides select.

The image has four equal regions for the operands: dst, a, b and c. In a call's C++ source, `D(T)`, `A(T)`, `B(T)` and
`C(T)` are tensors in them, `G(T)` is a global tensor, `S(T)` is the scalar, and `p` holds the run-time arguments.
"""

import functools
import zlib
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from support import build_kernels, collect_findings

IMAGE_BYTES = 128 * 1024
DST, A, B, C = (quarter * IMAGE_BYTES // 4 for quarter in range(4))
TYPES = {
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
    "int4b_t": np.int8,
    **{f"{sign}int{bits}_t": getattr(np, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
FLOATS = ("half", "float")
TYPES_16_AND_32_BIT = ("int16_t", "uint16_t", "half", "bfloat16_t", "int32_t", "uint32_t", "float")
FORMS = ("count", "lanes", "bits", "register", "counter", "counter register")

# The fields of `p`. `u` to `z` and `list` are general-purpose arguments, whose meaning depends on the call.
_DEFAULTS = {"dst": DST, "a": A, "b": B, "c": C, "loaded": IMAGE_BYTES, "mask": 0, "high": 0, "repeats": 1}
_DEFAULTS |= dict.fromkeys(("dstBlk", "aBlk", "bBlk"), 1) | dict.fromkeys(("dstRep", "aRep", "bRep"), 8)
_DEFAULTS |= dict.fromkeys("form counter preset scalar mode clamps wraps u v w x y z".split(), 0)
_ARGUMENTS = np.dtype([*((name, np.int64) for name in _DEFAULTS), ("list", np.int64, 48), ("out", np.int64, 4)])
_SOURCE = """
struct Arguments { int64_t FIELDS, list[48], out[4]; };
template <class T, class From> T as(From from)
{
    T to{};
    __builtin_memcpy(&to, &from, min(sizeof to, sizeof from));
    return to;
}
template <class T> LocalTensor<T> tensor(int64_t offset)
{
    return LocalTensor<uint8_t>(TPosition::VECCALC, 0, UB_BYTES)[offset].template ReinterpretCast<T>();
}
template <class T> GlobalTensor<T> global(GM_ADDR address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((T*)address);
    return tensor;
}
#define D(T) tensor<T>(p.dst)
#define A(T) tensor<T>(p.a)
#define B(T) tensor<T>(p.b)
#define C(T) tensor<T>(p.c)
#define S(T) as<T>(p.scalar)
#define G(T) global<T>(gm + p.c)
#define UNARY UnaryRepeatParams(p.dstBlk, p.aBlk, p.dstRep, p.aRep)
#define BINARY BinaryRepeatParams(p.dstBlk, p.aBlk, p.bBlk, p.dstRep, p.aRep, p.bRep)
CALLS
KERNEL run(GM_ADDR image, GM_ADDR gm, GM_ADDR arguments, int callIndex)
{
    Arguments& p = *(Arguments*)arguments;
    uint64_t bits[2] = {uint64_t(p.mask), uint64_t(p.high)};
    DataCopy(tensor<uint8_t>(0), global<uint8_t>(image), p.loaded);
    PipeBarrier<PIPE_ALL>();
    if (p.clamps) SetSaturationFlag<SaturationMode::FLOAT>(true);
    if (p.wraps) SetSaturationFlag<SaturationMode::CAST>(false);
    if (p.counter) SetMaskCount();
    if (p.preset && p.counter) SetVectorMask<half, MaskMode::COUNTER>(p.mask);
    if (p.preset && !p.counter) SetVectorMask<half>(p.high, p.mask);
    calls[callIndex](p, bits, gm);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<uint8_t>(image), tensor<uint8_t>(0), p.loaded);
}
""".replace("FIELDS", ", ".join(_DEFAULTS)).replace("UB_BYTES", str(IMAGE_BYTES))


class InstructionHarness:
    """One C++ build of many calls. `calls` maps a key to the C++ statements of each."""

    def __init__(self, calls):
        self.calls = calls

    @functools.cached_property
    def _launch(self):
        bodies = (f"[](Arguments& p, uint64_t* bits, GM_ADDR gm) {{ {call}; }},\n" for call in self.calls.values())
        table = f"static void (*const calls[])(Arguments&, uint64_t*, GM_ADDR) = {{\n{''.join(bodies)}}};"
        return build_kernels(_SOURCE.replace("CALLS", table)).run[1]

    def collect_findings(self, key, image, gm=None, list=(), **overrides):
        """Run the call `key`, which modifies `image` and `gm`, and return its findings. `self.out` receives `p.out`."""
        arguments = np.zeros(1, _ARGUMENTS)
        for name, value in (_DEFAULTS | overrides).items():
            arguments[name] = (int(value) + 2**63) % 2**64 - 2**63
        arguments["list"][0, : len(list)] = list
        findings = collect_findings(self._launch, image, gm, arguments.view(np.uint8), [*self.calls].index(key))
        self.out = arguments["out"][0]
        return findings

    def run_call(self, key, image, gm=None, **overrides):
        """Run the call `key` on a copy of `image`, assert that it has no findings, and return the copy."""
        after = image.copy()
        findings = self.collect_findings(key, after, gm, **overrides)
        assert not findings, (overrides, findings[0].message)
        return after


def render_call_forms(name, types, operands, trailing_arguments, count_suffix=""):
    """Return C++ that calls the overload that `p.form` selects. `count_suffix` is None if none takes a count."""
    return f"""
        if (p.form == 0) {{ {f"{name}({operands}, p.mask{count_suffix});" if count_suffix is not None else ""} }}
        else if (p.preset) {name}<{types}, false>({operands}, MASK_PLACEHOLDER, {trailing_arguments});
        else if (p.form == 2) {name}({operands}, bits, {trailing_arguments});
        else {name}({operands}, p.mask, {trailing_arguments})"""


def create_rng(*key):
    """Return a random generator whose seed depends only on `key`."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def get_bit_width(dtype):
    return 4 if dtype == "int4b_t" else 8 * np.dtype(TYPES[dtype]).itemsize


def is_float(dtype):
    return dtype in (*FLOATS, "bfloat16_t")


def view_as_unsigned(values):
    return values.view(f"u{values.dtype.itemsize}")


def get_bit_pattern(value):
    return int(view_as_unsigned(np.atleast_1d(value))[0])


def get_boundary_values(dtype):
    """Return the boundary values of `dtype`, in ascending order for an integer type."""
    if not is_float(dtype):
        low, high = (-8, 7) if dtype == "int4b_t" else (np.iinfo(TYPES[dtype]).min, np.iinfo(TYPES[dtype]).max)
        return np.array([low, low + 1, 0, 1, 2, high - 1, high], TYPES[dtype])
    info = ml_dtypes.finfo(TYPES[dtype])
    sizes = np.array([0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 1.5, 2.5, info.max, np.inf, np.nan])
    return np.concatenate([sizes, -sizes]).astype(TYPES[dtype])


def generate_normal_values(rng, dtype, count):
    """Return `count` normally distributed values with a standard deviation of 10."""
    return (rng.standard_normal(count) * 10).astype(np.float32).astype(TYPES[dtype] if is_float(dtype) else int)


def generate_edge_cases(rng, dtype, count):
    """Return `count` values: one third each of boundary values, random bit patterns and normally distributed values."""
    if dtype == "int4b_t":
        return rng.integers(-8, 8, count, np.int8)
    arbitrary = np.frombuffer(rng.bytes(count * get_bit_width(dtype) // 8), TYPES[dtype])
    choices = [
        rng.choice(get_boundary_values(dtype), count),
        arbitrary,
        generate_normal_values(rng, dtype, count).astype(TYPES[dtype]),
    ]
    return np.choose(rng.integers(0, 3, count), [view_as_unsigned(choice) for choice in choices]).view(TYPES[dtype])


def generate_random_bytes(rng, size=IMAGE_BYTES):
    return np.frombuffer(rng.bytes(size), np.uint8).copy()


def create_image(rng, generate=generate_edge_cases, **dtypes):
    """Return an image of random bytes, in which `generate` fills each named operand with values of its type."""
    image = generate_random_bytes(rng)
    for operand, dtype in dtypes.items():
        count = 2 * IMAGE_BYTES // get_bit_width(dtype)
        write_elements(
            image, dtype, _DEFAULTS[operand] * 8 // get_bit_width(dtype) + np.arange(count), generate(rng, dtype, count)
        )
    return image


def read_elements(image, dtype, index):
    if dtype == "int4b_t":
        return (image[index // 2] >> 4 * (index % 2) << 4).astype(np.int8) >> 4
    return image.view(TYPES[dtype])[index]


def write_elements(image, dtype, index, values):
    if dtype == "int4b_t":
        nibbles = np.stack([image & 15, image >> 4], 1).reshape(-1)
        nibbles[index] = values & 15
        image[:] = nibbles[::2] | nibbles[1::2] << 4
    else:
        image.view(TYPES[dtype])[index] = values


def view_elements(image, dtype, start, count):
    """Return a view of `count` elements from byte offset `start`."""
    return image[start:].view(TYPES[dtype])[:count]


def assert_image(actual, before, dtype, index, values, ulps=0, context=None):
    """Assert that the elements at `index` equal `values`, and that no other byte has changed. All NaNs are equal."""
    expected = before.copy()
    elements = read_elements(actual, dtype, index)
    values = np.broadcast_to(values, index.shape).astype(TYPES[dtype])
    matches = np.abs(view_as_unsigned(elements).astype(np.int64) - view_as_unsigned(values).astype(np.int64)) <= ulps
    if is_float(dtype):
        matches = np.where(np.isnan(values), np.isnan(elements), matches & ~np.isnan(elements))
    if not matches.all():
        raise AssertionError(context, np.argwhere(~matches)[:4].tolist(), elements[~matches][:4], values[~matches][:4])
    write_elements(expected, dtype, index, elements)
    if not np.array_equal(actual, expected):
        raise AssertionError(context, "stray writes at", np.flatnonzero(actual != expected)[:8])


@dataclass
class Lanes:
    """A mask and strides. `active[repeat, lane]` is true for the lanes that the mask selects."""

    active: np.ndarray
    arguments: dict

    def get_indexes(self, operand, bits):
        """Return the element index in the image of every repeat and lane of `operand`."""
        p = _DEFAULTS | self.arguments
        repeat, lane = np.indices(self.active.shape)
        block = p[operand] // 32 + repeat * p[operand + "Rep"] + lane * bits // 256 * p[operand + "Blk"]
        return block * (256 // bits) + lane % (256 // bits)

    def get_active_indexes(self, operand, bits):
        """Return the element indexes in the image of the active lanes of `operand`."""
        return self.get_indexes(operand, bits)[self.active]


def _generate_mask(rng, lanes, form, step):
    if form == "lanes" or rng.random() < 0.2:
        return np.arange(lanes) < rng.choice([lanes, rng.integers(1, lanes + 1)]) // step * step
    run = int(rng.choice([size for size in (1, 2, 8, 32) if size >= step]))
    return np.repeat(rng.random(lanes // run) < rng.choice([0.1, 0.5, 0.9]), run)


def _generate_strides(rng, blocks, is_written, repeats):
    """Return a random block stride and repeat stride. If `is_written`, no two blocks coincide."""
    style = rng.integers(5)
    if style < 2:
        return 1, blocks + style * int(rng.integers(4))
    if style == 2:
        return repeats, 1
    block = int(rng.integers(1 if is_written else 0, 4))
    return block, int(rng.integers(blocks * block, 30) if is_written else rng.integers(12))


def generate_lanes(rng, form, step=1, **widths):
    """Return a random mask and strides. `widths` gives each operand's element bits, and `step` the mask granularity."""
    lane_count = 2048 // max(widths.values())
    if form == "count" or form.startswith("counter"):
        count = (
            int(rng.choice([rng.integers(lane_count), rng.integers(9 * lane_count), lane_count * rng.integers(9)]))
            // step
            * step
        )
        active = np.arange(-(-count // lane_count) * lane_count).reshape(-1, lane_count) < count
        arguments = {"mask": count, "counter": form != "count", "repeats": 3}
    else:
        active = np.tile(_generate_mask(rng, lane_count, form, step), (rng.choice([0, 1, 1, 2, 3, 5, 9, 20]), 1))
        word = sum(1 << int(lane) for lane in np.flatnonzero(active[:1]))
        arguments = {"mask": active[:1].sum() if form == "lanes" else word, "high": word >> 64, "repeats": len(active)}
    arguments |= {"form": FORMS.index(form), "preset": "register" in form}
    dense = form == "count" or rng.random() < 0.25
    for operand, bits in widths.items():
        blocks = lane_count * bits // 256
        strides = (1, blocks) if dense else _generate_strides(rng, blocks, operand == "dst", max(len(active), 1))
        arguments |= {operand: _DEFAULTS[operand] + 32 * int(rng.integers(8)), operand + "Blk": strides[0]}
        arguments[operand + "Rep"] = strides[1]
    return Lanes(active, arguments)
