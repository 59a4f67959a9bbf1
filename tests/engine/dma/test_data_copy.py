"""Compares copies between global memory and UB, atomics and single-element accesses with NumPy indexing."""

import numpy as np
import pytest
from instruction_harness import (
    IMAGE_BYTES,
    TYPES,
    A,
    InstructionHarness,
    assert_image,
    create_image,
    create_rng,
    generate_edge_cases,
    generate_normal_values,
    generate_random_bytes,
    get_bit_pattern,
    get_bit_width,
    read_elements,
    view_elements,
)

COPY_TYPES = ("int8_t", "half", "float", "int64_t")
ATOMIC_TYPES = ("int8_t", "int16_t", "half", "bfloat16_t", "int32_t", "float")
ATOMIC_OPERATIONS = {"Add": np.add, "Max": np.maximum, "Min": np.minimum}
DIRECTIONS = ("in", "out", "within")
GAPS = "p.u, p.v, p.w, p.x"
LIST = ", ".join(f"p.list[{n}]" for n in range(8))
SLICES = """SliceInfo s[2][3];
    for (int i = 0; i < 6; ++i) {
        auto* n = p.list + 5 * i;
        s[i / 3][i % 3] = SliceInfo(n[0], n[1], n[2], n[3], n[4]);
    }"""


def generate_calls(dtype):
    """Yield the key and the C++ source of each call for `dtype`."""
    operands = {"in": f"D({dtype}), G({dtype})", "out": f"G({dtype}), A({dtype})", "within": f"D({dtype}), A({dtype})"}
    for direction, tensors in operands.items():
        yield ("count", direction), f"DataCopy({tensors}, p.mask)"
        yield ("blocks", direction), f"DataCopy({tensors}, DataCopyParams({GAPS}))"
        if direction != "within":
            yield ("slices", direction), f"{SLICES} DataCopy({tensors}, s[0], s[1], p.u)"
    pad = f"if (p.mode == 2) SetPadValue(S({dtype})); DataCopyPad({operands['in']}"
    sides = "p.mode == 1, p.y, p.z"
    yield "pad in", f"{pad}, DataCopyParams({GAPS}), DataCopyPadParams({sides}, p.scalar))"
    yield "ext in", f"{pad}, DataCopyExtParams({GAPS}, 0), DataCopyPadExtParams<{dtype}>({sides}, S({dtype})))"
    yield "pad out", f"DataCopyPad({operands['out']}, DataCopyParams({GAPS}))"
    yield "ext out", f"DataCopyPad({operands['out']}, DataCopyExtParams({GAPS}, 0))"
    yield "to nz", f"DataCopy({operands['in']}, Nd2NzParams({LIST}))"
    yield "to nd", f"DataCopy({operands['out']}, Nz2NdParamsFull({LIST.rpartition(',')[0]}))"
    hint = "to.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)"
    yield "fill", f"auto to = G({dtype}); {hint}; InitOutput<{dtype}>(to, p.mask, S({dtype}))"
    for name in ATOMIC_OPERATIONS if dtype in ATOMIC_TYPES else ():
        copy = f"DataCopyPad({operands['out']}, DataCopyExtParams({GAPS}, 0)); DisableDmaAtomic()"
        yield name, f"SetAtomic{name}<{dtype}>(); {copy}; DataCopy(global<{dtype}>(gm), A({dtype}), 32)"


HARNESS = InstructionHarness(
    {(name, dtype): call for dtype in (*ATOMIC_TYPES, "int64_t") for name, call in generate_calls(dtype)}
    | {
        ("elements", dtype): f"for (int i = 0; i < 99; ++i) D({dtype}).SetValue(3 * i, A({dtype}).GetValue(i))"
        for dtype in TYPES
    }
    | {
        "spill": """
            TPipe pipe;
            pipe.InitSpmBuffer(G(float), 1024);
            pipe.WriteSpmBuffer(A(float), 64, 96);
            pipe.ReadSpmBuffer(D(float), {2, 3, 1, 0}, 128)"""
    }
)


def get_row_indexes(count, size, stride):
    """Return the indexes of `count` rows of `size` elements, `stride` elements apart."""
    return (np.arange(count)[:, None] * stride + np.arange(size)).ravel()


def check_copy(key, direction, dst_indexes, src_indexes, rng, **arguments):
    """Assert that the call copies the elements at `src_indexes` to `dst_indexes`, and changes nothing else."""
    dtype = key[1]
    image = generate_random_bytes(rng)
    gm = generate_random_bytes(rng)
    offset = int(rng.integers(9))
    element_bytes = get_bit_width(dtype) // 8
    gm_after = gm.copy()
    after = HARNESS.run_call(key, image, gm_after, c=offset * element_bytes, **arguments)
    values = (
        read_elements(gm, dtype, offset + src_indexes)
        if direction == "in"
        else read_elements(image, dtype, A // element_bytes + src_indexes)
    )
    if direction == "out":
        assert_image(gm_after, gm, dtype, dst_indexes + offset, values, context=arguments)
        assert np.array_equal(after, image)
    else:
        assert_image(after, image, dtype, dst_indexes, values, context=arguments)
        assert np.array_equal(gm_after, gm)


@pytest.mark.parametrize("dtype", COPY_TYPES)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_data_copy_copies_counts_and_strided_blocks(direction, dtype):
    rng = create_rng(direction, dtype)
    block = 256 // get_bit_width(dtype)
    for _ in range(12):
        count = np.arange(block * rng.integers(70))
        check_copy((("count", direction), dtype), direction, count, count, rng, mask=len(count))
        rows, length, src_gap, dst_gap = rng.integers(0, (12, 9, 4, 4))
        dst_indexes, src_indexes = (
            get_row_indexes(rows, length * block, (length + gap) * block) for gap in (dst_gap, src_gap)
        )
        check_copy(
            (("blocks", direction), dtype),
            direction,
            dst_indexes,
            src_indexes,
            rng,
            u=rows,
            v=length,
            w=src_gap,
            x=dst_gap,
        )


def test_count_is_rounded_down_to_blocks():
    image = generate_random_bytes(create_rng(1))
    gm = generate_random_bytes(create_rng(2))
    actual = image.copy()
    assert [
        finding.kind for finding in HARNESS.collect_findings((("count", "in"), "float"), actual, gm, c=0, mask=21)
    ] == ["misaligned"]
    assert_image(actual, image, "float", np.arange(16), view_elements(gm, "float", 0, 16))


@pytest.mark.parametrize("dtype", COPY_TYPES)
@pytest.mark.parametrize("name", ["pad out", "ext out"])
def test_data_copy_pad_stores_rows_without_padding(name, dtype):
    rng = create_rng(name, dtype)
    element_bytes = get_bit_width(dtype) // 8
    for _ in range(20):
        rows, length, src_gap, dst_gap = rng.integers(0, (9, 70, 3, 9))
        src_indexes = get_row_indexes(rows, length, (-(-length * element_bytes // 32) + src_gap) * 32 // element_bytes)
        gaps = {"u": rows, "v": length * element_bytes, "w": src_gap, "x": dst_gap * element_bytes}
        check_copy((name, dtype), "out", get_row_indexes(rows, length, length + dst_gap), src_indexes, rng, **gaps)


@pytest.mark.parametrize("dtype", COPY_TYPES)
@pytest.mark.parametrize("name", ["pad in", "ext in"])
def test_data_copy_pad_pads_loaded_rows(name, dtype):
    rng = create_rng(name, dtype)
    element_bytes = get_bit_width(dtype) // 8
    image = generate_random_bytes(rng)
    gm = generate_random_bytes(rng)
    for padding_mode in [0, 1, 2] * 10:  # no padding value, the argument, or SetPadValue
        rows, length, src_gap, dst_gap = rng.integers(1, (9, 70, 9, 4)) - [0, 0, 1, 1]
        left, right = rng.integers(32 // element_bytes + 1, size=2) * rng.integers(2, size=2)
        if padding_mode == 0:
            left = 0
            right = 0
        value = generate_edge_cases(rng, dtype, 1)[0] if element_bytes < 8 else np.int64(0)
        data = read_elements(gm, dtype, 1 + get_row_indexes(rows, length, length + src_gap)).reshape(rows, length)
        size = -(-(left + length + right) * element_bytes // 32) * 32 // element_bytes
        expected = np.full((rows, size), value if left + right else data[:, :1])
        expected[:, left : left + length] = data
        arguments = {
            "u": rows,
            "v": length * element_bytes,
            "w": src_gap * element_bytes,
            "x": dst_gap,
            "y": left,
            "z": right,
        }
        actual = HARNESS.run_call(
            (name, dtype), image, gm, c=element_bytes, mode=padding_mode, scalar=get_bit_pattern(value), **arguments
        )
        assert_image(
            actual,
            image,
            dtype,
            get_row_indexes(rows, size, size + dst_gap * 32 // element_bytes),
            expected.ravel(),
            context=arguments,
        )


@pytest.mark.parametrize("dtype", COPY_TYPES[:3])
def test_nd_to_nz_pads_fractals_with_zeros(dtype):
    rng = create_rng(dtype)
    block = 256 // get_bit_width(dtype)
    image = generate_random_bytes(rng)
    gm = generate_random_bytes(rng)
    for _ in range(15):
        count, rows, columns, row_step, gap = rng.integers(1, (3, 12, 60, 3, 4))
        row_stride = columns + gap
        column_step = rows * row_step + gap
        matrix, row, column = np.indices((count, rows, -(-columns // block) * block))
        values = np.where(
            column < columns, read_elements(gm, dtype, matrix * 1000 + row * row_stride + column), TYPES[dtype](0)
        )
        indexes = matrix * 2048 + (column // block * column_step + row * row_step) * block + column % block
        fields = [count, rows, columns, 1000, row_stride, column_step, row_step, 2048]
        assert_image(
            HARNESS.run_call(("to nz", dtype), image, gm, c=0, list=fields),
            image,
            dtype,
            indexes,
            values,
            context=fields,
        )


@pytest.mark.parametrize("dtype", COPY_TYPES[1:3])
def test_nz_to_nd_writes_rows(dtype):
    rng = create_rng(dtype)
    for _ in range(15):
        count, rows, fractal_columns, gap = rng.integers(1, (3, 12, 4, 4))
        matrix, row, column = np.indices((count, rows, 16 * fractal_columns))
        src_indexes = matrix * 4 * 256 + (column // 16 * (rows + gap) + row) * 16 + column % 16
        dst_indexes = matrix * 1600 + row * 16 * (fractal_columns + gap) + column
        fields = [count, rows, 16 * fractal_columns, 4, rows + gap, 16 * (fractal_columns + gap), 1600]
        check_copy(("to nd", dtype), "out", dst_indexes, src_indexes, rng, list=fields)


def generate_slice(rng, burst_counts, burst, block):
    """Return the SliceInfo fields of each dimension, innermost first, and the element indexes that they select."""
    infos = []
    indexes = np.zeros(1, int)
    stride = 1
    for count, (length, unit) in zip(burst_counts, [(burst * block, block), (1, 1), (1, 1)], strict=False):
        start, gap, rest = rng.integers(3, size=3) * unit
        positions = start + get_row_indexes(count, length, length + gap)
        infos += [start, positions[-1], gap, length // unit, positions[-1] + 1 + rest]
        indexes = (positions[:, None] * stride + indexes).ravel()
        stride *= infos[-1]
    return infos + [0] * (15 - len(infos)), indexes


@pytest.mark.parametrize("dtype", COPY_TYPES[:3])
@pytest.mark.parametrize("direction", DIRECTIONS[:2])
def test_slice_copy_copies_selected_elements(direction, dtype):
    rng = create_rng(direction, dtype)
    for dimensions in [1, 2, 3] * 5:
        burst_counts = rng.integers(1, (4, 4, 3))[:dimensions]
        burst = int(rng.integers(1, 3))
        (dst, dst_indexes), (src, src_indexes) = (
            generate_slice(rng, burst_counts, burst, 256 // get_bit_width(dtype)) for _ in range(2)
        )
        check_copy(
            (("slices", direction), dtype), direction, dst_indexes, src_indexes, rng, list=dst + src, u=dimensions
        )


@pytest.mark.parametrize("dtype", ATOMIC_TYPES)
@pytest.mark.parametrize("name", ATOMIC_OPERATIONS)
def test_atomic_operation_applies_until_disabled(name, dtype):
    rng = create_rng(name, dtype)
    element_bytes = get_bit_width(dtype) // 8
    image = create_image(rng, generate_normal_values, a=dtype)
    gm = create_image(rng, generate_normal_values, dst=dtype)
    actual = gm.copy()
    indexes = 257 + get_row_indexes(3, 50, 53)
    HARNESS.run_call(
        (name, dtype), image, actual, c=257 * element_bytes, u=3, v=50 * element_bytes, x=3 * element_bytes
    )
    operands = read_elements(
        image, dtype, A // element_bytes + get_row_indexes(3, 50, -(-50 * element_bytes // 32) * 32 // element_bytes)
    )
    expected = np.concatenate(
        [view_elements(image, dtype, A, 32), ATOMIC_OPERATIONS[name](read_elements(gm, dtype, indexes), operands)]
    )
    assert_image(actual, gm, dtype, np.concatenate([np.arange(32), indexes]), expected)


@pytest.mark.parametrize("dtype", COPY_TYPES[1:3])
@pytest.mark.parametrize("count", [0, 1, 100, IMAGE_BYTES // 5])
def test_init_output_fills_global_memory(count, dtype):
    gm = generate_random_bytes(create_rng())
    value = TYPES[dtype](1.25)
    actual = gm.copy()
    HARNESS.run_call(("fill", dtype), gm, actual, c=3 * value.itemsize, mask=count, scalar=get_bit_pattern(value))
    assert_image(actual, gm, dtype, 3 + np.arange(count), value)


@pytest.mark.parametrize("dtype", TYPES)
def test_set_value_and_get_value_copy_single_elements(dtype):
    image = generate_random_bytes(create_rng())
    index = np.arange(99)
    expected = read_elements(image, dtype, A * 8 // get_bit_width(dtype) + index)
    assert_image(HARNESS.run_call(("elements", dtype), image), image, dtype, 3 * index, expected)


def test_spm_buffer_is_addressed_in_bytes():
    image = generate_random_bytes(create_rng())
    gm = np.zeros(1024, np.uint8)
    actual = HARNESS.run_call("spill", image, gm, c=0)
    spilled = view_elements(image, "float", A, 64)
    assert_image(gm, np.zeros_like(gm), "float", 24 + np.arange(64), spilled)
    assert_image(actual, image, "float", np.arange(48), spilled[8 + get_row_indexes(2, 24, 32)])
