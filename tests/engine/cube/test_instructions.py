"""Compares each cube instruction with a NumPy reference.

A load is tested by the contents of L0A or L0B. Mmad and Fixpipe are tested on operands that NumPy lays out.
"""

import ml_dtypes
import numpy as np
import pytest
from finding_support import assert_finding
from support import build_kernels, collect_findings

BF16 = np.dtype(ml_dtypes.bfloat16)
INT4 = np.dtype(ml_dtypes.int4)
TYPES = {"half": np.float16, "bfloat16_t": BF16, "float": np.float32, "int8_t": np.int8, "int4b_t": INT4}
QUANTIZATION_MODES = "NoQuant F322F16 F322BF16 DEQF16 VDEQF16 QF322B8_PRE VQF322B8_PRE REQ8 VREQ8".split()
FIXPIPE_TYPES = {
    "float_float": np.float32,
    "half_float": np.float16,
    "bfloat16_t_float": BF16,
    "int8_t_float": np.int8,
    "half_int32_t": np.float16,
    "uint8_t_int32_t": np.uint8,
}
SOURCE = r"""
#define BARRIER PipeBarrier<PIPE_ALL>()
#define CUBE extern "C" __global__ __cube__ void
template <class T> GlobalTensor<T> Global(GM_ADDR p) { GlobalTensor<T> t; t.SetGlobalBuffer((T*)p); return t; }
template <class T> LocalTensor<T> Local(TPosition position, int bytes = 65536, int start = 0)
{
    return LocalTensor<uint8_t>(position, start, bytes).ReinterpretCast<T>();
}
// Raw pointers let a test write and read any memory.
template <class T> void WriteRaw(T dst, GM_ADDR src, int size) { memcpy((void*)dst.GetPhyAddr(), src, size); }
template <class T> void ReadRaw(GM_ADDR dst, T src, int size) { memcpy(dst, (void*)src.GetPhyAddr(), size); }

template <class T> void RunLoad(GM_ADDR x, GM_ADDR y, int* p)
{
    auto l1 = Local<T>(TPosition::A1);
    auto l0 = Local<T>(p[1] ? TPosition::B2 : TPosition::A2);
    DataCopy(Local<uint8_t>(TPosition::A1), Global<uint8_t>(x), 65536);
    BARRIER;
    if (p[0] == 0) LoadData(l0, l1, LoadData2DParams(p[2], p[3], p[4], 0, p[5], p[6], p[7]));
    if (p[0] == 1) LoadData(l0, Global<T>(x), LoadData2DParams(p[2], p[3], p[4], 0, p[5], p[6], p[7]));
    if (p[0] == 2) LoadDataWithTranspose(l0, l1, LoadData2dTransposeParams(p[2], p[3], p[4], p[5], p[6]));
    const uint8_t pads[] = {uint8_t(p[16]), uint8_t(p[17]), uint8_t(p[18]), uint8_t(p[19])};
    if constexpr (!std::is_same_v<T, int4b_t>)
        if (p[0] == 3) LoadData(l0, l1, LoadData3DParamsV2<T>(pads, p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9],
            p[10], p[11], p[12], p[13], p[14], p[15], false, T(3)));
    ReadRaw(y, l0, 65536);
}
template <class T, class Acc> void RunMmad(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c, int* p)
{
    auto l0a = Local<T>(TPosition::A2);
    auto l0b = Local<T>(TPosition::B2);
    auto l0c = Local<Acc>(TPosition::CO1);
    auto table = Local<Acc>(TPosition::C2, 1024);
    LoadData(Local<uint8_t>(TPosition::A2), Global<uint8_t>(a), LoadData2DParams(0, 128, 1, 0, 0, false, 0));
    LoadData(Local<uint8_t>(TPosition::B2), Global<uint8_t>(b), LoadData2DParams(0, 128, 1, 0, 0, false, 0));
    DataCopy(Local<Acc>(TPosition::C1), Global<Acc>(bias), 256);
    BARRIER;
    if (p[3] == 1) DataCopy(table, Local<Acc>(TPosition::C1), DataCopyParams(1, 16, 0, 0));
    if (p[3] == 2) DataCopy(Local<float>(TPosition::C2, 1024), Local<half>(TPosition::C1), DataCopyParams(1, 8, 0, 0));
    BARRIER;
    SetHF32Mode(p[4] ? HF32Mode::ENABLE : HF32Mode::DISABLE);
    MmadParams shape(p[0], p[1], p[2], 0, false, !p[3]);
    if (p[3]) {
        Mmad(l0c, l0a, l0b, table, shape);
        BARRIER;
        shape.cmatrixInitVal = false;
    }
    Mmad(l0c, l0a, l0b, shape);
    BARRIER;
    Fixpipe(Global<Acc>(c), l0c, FixpipeParamsV220(p[1], p[0], AlignUp(p[0], 16), p[1], false));
}
template <class T, class Acc> void RunFixpipe(GM_ADDR x, GM_ADDR words, GM_ADDR y, int* p)
{
    auto l0c = Local<Acc>(TPosition::CO1);
    auto scales = Local<uint64_t>(TPosition::C1, 2048, 65536);
    auto table = Local<uint64_t>(TPosition::C2PIPE2GM, 2048);
    WriteRaw(l0c, x, 65536);
    DataCopy(scales, Global<uint64_t>(words), 256);
    BARRIER;
    FixpipeParamsV220 fix(p[1], p[2], 48, p[3], p[4], QuantMode_t(p[5]), *(uint64_t*)words, p[6], 12, 4000, 0, p[7]);
    if (p[8]) SetAtomicAdd<float>();
    if (p[0] == 0) Fixpipe(Global<T>(y), l0c, scales, fix);
    if (p[0] == 1) Fixpipe<T, Acc, CFG_NZ>(Global<T>(y), l0c, scales, fix);
    if (p[0] == 2) Fixpipe<T, Acc, CFG_NZ>(Local<T>(TPosition::A1), l0c, scales, fix);
    if (p[0] == 2) ReadRaw(y, Local<T>(TPosition::A1), 32768);
    FixpipeParams<Acc> bursts((p[1] + 15) / 16, 2 * p[2], 0, p[3]);
    bursts.quantParams = {fix.quantPre};
    bursts.nz2ndParams = {p[0] == 4, 1, 0, 0, p[1]};
    if (p[0] == 4 || p[0] == 5) Fixpipe(Global<T>(y), l0c, bursts);
    if (p[0] == 3 || p[0] == 6) {
        DataCopy(table, scales, DataCopyParams(1, 16, 0, 0));
        BARRIER;
        SetFixPipeConfig(table);
        SetFixpipePreQuantFlag(*(uint64_t*)words);
        SetFixpipeNz2ndFlag(p[6], 12, 4000);
        if (p[0] == 6) return Fixpipe(Global<T>(y), l0c, fix);
        DataCopy(Global<T>(y), l0c, DataCopyCO12DstParams(p[1], p[2], p[3], 48, QuantMode_t(p[5]), p[4], false, true));
    }
}
CUBE sparse(GM_ADDR a, GM_ADDR b, GM_ADDR indexes, GM_ADDR c)
{
    auto l0a = Local<int8_t>(TPosition::A2);
    auto l0b = Local<int8_t>(TPosition::B2);
    auto l0c = Local<int32_t>(TPosition::CO1);
    auto l1Values = Local<int8_t>(TPosition::B1);
    auto l1Indexes = Local<uint8_t>(TPosition::B1, 1024, 65536);
    LoadData(l0a, Global<int8_t>(a), LoadData2DParams(0, 8, 1, 0, 0, false, 0));
    DataCopy(l1Values, Global<int8_t>(b), 3072);
    DataCopy(l1Indexes, Global<uint8_t>(indexes), 768);
    BARRIER;
    LoadDataWithSparse(l0b, l1Values, l1Indexes, LoadData2DParams(0, 6, 0, 0, 0, false, 0));
    BARRIER;
    MmadWithSparse(l0c, l0a, l0b, MmadParams(32, 48, 128, 0, false, true));
    BARRIER;
    Fixpipe(Global<int32_t>(c), l0c, FixpipeParamsV220(48, 32, 32, 48, false));
}
CUBE fill(GM_ADDR y)
{
    Fill(Local<half>(TPosition::A1), InitConstValueParams<half>(1, 12, 0, 1));
    BARRIER;
    Fill(Local<half>(TPosition::A1), InitConstValueParams<half>(3, 1, 3, 7));
    BARRIER;
    DataCopy(Global<half>(y), Local<half>(TPosition::A1), 192);
}
"""
for _name in TYPES:
    _accumulator = "int32_t" if "int" in _name else "float"
    SOURCE += f"CUBE load_{_name}(GM_ADDR x, GM_ADDR y, int* p) {{ RunLoad<{_name}>(x, y, p); }}\n"
    SOURCE += f"CUBE mmad_{_name}(GM_ADDR a, GM_ADDR b, GM_ADDR d, GM_ADDR c, int* p)"
    SOURCE += f"{{ RunMmad<{_name}, {_accumulator}>(a, b, d, c, p); }}\n"
for _name in FIXPIPE_TYPES:
    _types = _name.replace("_float", ", float").replace("_int32", ", int32")
    SOURCE += f"CUBE fix_{_name}(GM_ADDR x, GM_ADDR w, GM_ADDR y, int* p) {{ RunFixpipe<{_types}>(x, w, y, p); }}\n"
# The values of p[0], which select the overload in RunLoad and in RunFixpipe.
PLAIN, FROM_GM, SQUARES, WINDOWS = range(4)
ND, NZ, TO_L1, BY_REGISTERS, BURSTS, NZ_BURSTS, CONFIGURED = range(7)


@pytest.fixture(scope="module")
def library():
    return build_kernels(SOURCE)


def generate_values(name, *shape, seed=0):
    limit = 8 if name == "int4b_t" else 128
    return np.random.default_rng([seed, *shape]).integers(-limit, limit, shape).astype(TYPES[name])


def get_elements_per_block(dtype):
    return 64 if dtype == INT4 else 32 // np.dtype(dtype).itemsize


def pack_bytes(values, size=65536):
    flat = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    flat = flat[::2] & 15 | flat[1::2] << 4 if values.dtype == INT4 else flat
    return np.pad(flat, (0, size - flat.size))


def split_into_fractals(matrix, width=None):
    """Return `matrix`, padded with zeros and indexed by fractal row, fractal column, row and column."""
    width = width or get_elements_per_block(matrix.dtype)
    padded = np.pad(matrix.astype(np.float64), [(0, -matrix.shape[0] % 16), (0, -matrix.shape[1] % width)])
    return padded.reshape(len(padded) // 16, 16, -1, width).swapaxes(1, 2).astype(matrix.dtype)


def pack_parameters(*values):
    return np.array([*values, *[0] * (20 - len(values))], np.int32)


def run_load(library, name, source, *parameters):
    result = np.zeros(65536, np.uint8)
    assert getattr(library, f"load_{name}")[1](pack_bytes(source), result, pack_parameters(*parameters)).findings == []
    return result.reshape(-1, 512)


@pytest.mark.parametrize(("overload", "transposes"), [(PLAIN, False), (PLAIN, True), (FROM_GM, False)])
@pytest.mark.parametrize("descends", [False, True])
def test_load2d_copies_fractals(library, overload, transposes, descends):
    source = generate_values("half", 40, 16, 16)
    actual = run_load(library, "half", source, overload, 0, 20, 5, 3, 1, transposes, descends)
    selected = source[20::-3] if descends else source[20::3]
    np.testing.assert_array_equal(
        actual[:10:2].ravel(), pack_bytes(selected[:5].swapaxes(1, 2) if transposes else selected[:5], 2560)
    )


@pytest.mark.parametrize("name", TYPES)
def test_load_data_with_transpose_transposes_square_matrices(library, name):
    side = max(get_elements_per_block(TYPES[name]), 16)
    squares = generate_values(name, 7, side, side)
    fractal_count = split_into_fractals(squares[0]).size // (16 * get_elements_per_block(squares.dtype))
    actual = run_load(
        library, name, np.stack([split_into_fractals(square) for square in squares]), SQUARES, 1, 1, 3, 2, 0, 2
    )
    for step, square in enumerate(squares[1::2]):
        np.testing.assert_array_equal(
            actual[step : 3 * fractal_count : 3].ravel(), pack_bytes(split_into_fractals(square.T), 512 * fractal_count)
        )


def compute_im2col(image, pads, strides, taps, dilations):
    """Return the im2col matrix: a row for each window, with columns ordered by plane, filter tap and channel."""
    padded = np.pad(image, [(0, 0), pads[2:], pads[:2], (0, 0)], constant_values=3)
    extents = [(tap - 1) * dilation + 1 for tap, dilation in zip(taps[::-1], dilations[::-1], strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(padded, extents, (1, 2))
    views = views[:, :: strides[1], :: strides[0], :, :: dilations[1], :: dilations[0]].transpose(1, 2, 0, 4, 5, 3)
    return views.reshape(views.shape[0] * views.shape[1], -1)


@pytest.mark.parametrize(
    ("name", "target"),
    [("int8_t", "A"), *((name, target) for name in ("half", "float") for target in ("A", "A.T", "B"))],
)
@pytest.mark.parametrize("window", [((0, 0, 0, 0), (1, 1), (1, 1), (1, 1)), ((1, 2, 2, 0), (1, 2), (3, 2), (2, 1))])
def test_load3d_matches_im2col(library, name, target, window):
    pads, strides, taps, dilations = window
    block_elements = get_elements_per_block(TYPES[name])
    image = generate_values(name, 6, 12, 10, block_elements)
    matrix = compute_im2col(image, *window)[16:48, block_elements : 5 * block_elements]
    shape = (
        12,
        10,
        6 * block_elements,
        4 * block_elements,
        32,
        block_elements,
        16,
        *strides,
        *taps,
        *dilations,
        target == "A.T",
        *pads,
    )
    actual = run_load(library, name, image, WINDOWS, target == "B", *shape)
    expected = {
        "A": split_into_fractals(matrix),
        "A.T": split_into_fractals(matrix.T),
        "B": split_into_fractals(matrix.T).swapaxes(0, 1),
    }[target]
    np.testing.assert_array_equal(actual[:8].ravel(), pack_bytes(expected, 4096))


def run_mmad(library, name, a, b, bias=None, hf32=False):
    """Return `a @ b`. With a bias the kernel multiplies twice, to test accumulation, and returns `2 * a @ b + bias`."""
    result = np.zeros((len(a), b.shape[1]), np.int32 if "int" in name else np.float32)
    left = split_into_fractals(a)[0, :, 0] if len(a) == 1 else split_into_fractals(a)
    bias_mode = 0 if bias is None else 2 if bias.dtype == np.float16 else 1
    arguments = (
        pack_bytes(left),
        pack_bytes(split_into_fractals(b.T).swapaxes(0, 1)),
        pack_bytes(result[0] if bias is None else bias),
        result,
    )
    assert (
        getattr(library, f"mmad_{name}")[1](
            *arguments, pack_parameters(*result.shape, len(b), bias_mode, hf32)
        ).findings
        == []
    )
    return result


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(16, 16, 64), (30, 40, 70), (1, 50, 130), (67, 3, 2)])
def test_mmad_matches_matmul(library, name, m, n, k):
    a = generate_values(name, m, k)
    b = generate_values(name, k, n)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_array_equal(run_mmad(library, name, a, b), exact)
    bias = np.arange(n, dtype=np.int32 if "int" in name else np.float16 if name == "half" else np.float32)
    np.testing.assert_array_equal(run_mmad(library, name, a, b, bias), 2 * exact + bias)


def test_integer_accumulators_are_exact_and_saturate(library):
    a = np.full((16, 4095), 127, np.int8)
    b = np.full((4095, 16), 127, np.int8)
    assert (run_mmad(library, "int8_t", a, b) == 127 * 127 * 4095).all()
    assert (run_mmad(library, "int8_t", a, b, np.full(16, 2**31 - 9, np.int32)) == 2**31 - 1).all()


def test_hf32_rounds_operands_to_eleven_bits(library):
    a = (1 + np.arange(256).reshape(16, 16) / 2**14).astype(np.float32)
    identity = np.eye(16, dtype=np.float32)
    np.testing.assert_array_equal(run_mmad(library, "float", a, identity), a)
    np.testing.assert_array_equal(run_mmad(library, "float", a, identity, hf32=True), np.rint(a * 2**11) / 2**11)


def test_sparse_mmad_matches_dense_matmul(library):
    a = generate_values("int8_t", 32, 128)
    nonzeros = generate_values("int8_t", 48, 32, 2)
    positions = np.sort(np.random.default_rng(0).random((48, 32, 4)).argsort()[..., :2])
    dense = np.zeros((48, 32, 4), np.int64)
    np.put_along_axis(dense, positions, nonzeros, 2)
    codes = split_into_fractals((positions - [0, 1]).reshape(48, 64).astype(np.int8)).swapaxes(0, 1).reshape(-1, 4)
    indexes = (codes @ [1, 4, 16, 64]).astype(np.uint8)
    result = np.zeros((32, 48), np.int32)
    library.sparse[1](
        pack_bytes(split_into_fractals(a)),
        pack_bytes(split_into_fractals(nonzeros.reshape(48, 64)).swapaxes(0, 1)),
        indexes,
        result,
    )
    np.testing.assert_array_equal(result, a @ dense.reshape(48, 128).T)


def test_fill_skips_gaps(library):
    result = np.zeros((12, 16), np.float16)
    library.fill[1](result)
    assert (result == np.array([7, 1, 1, 1] * 3)[:, None]).all()


def convert_accumulators(accumulators, mode, dtype, scales, offsets, relu):
    """Return the reference for Fixpipe's ReLU, cast and quantization."""
    accumulators = np.maximum(accumulators, 0) if relu else accumulators
    if QUANTIZATION_MODES.index(mode) < QUANTIZATION_MODES.index("DEQF16"):
        return accumulators.astype(dtype)
    columns = slice(accumulators.shape[-1] if mode.startswith("V") else 1)
    scaled = accumulators.astype(np.float32) * scales[columns]
    if dtype is np.float16:
        return scaled.astype(dtype)
    return np.clip(np.rint(np.clip(scaled, -256, 255)) + offsets[columns], *np.array([0, 255]) + np.iinfo(dtype).min)


def run_fixpipe(library, name, mode, overload, n, m, stride, relu=False, matrices=1, splits=False, atomic=False):
    """Run Fixpipe. Return the destination, which is initially all ones, and the expected matrices."""
    rng = np.random.default_rng(n)
    dtype = FIXPIPE_TYPES[name]
    accumulators = (rng.standard_normal((2, 48, 64)) * 300).astype(np.int32 if "int32" in name else np.float32)
    accumulators[accumulators == -1] = (
        0  # written through a raw pointer, -1 is indistinguishable from uninitialized memory
    )
    scales = (rng.integers(1, 1024, 256) / 2048).astype(np.float32)
    offsets = rng.integers(-50, 50, 256)
    ignored = 0x1FFF if "F16" in mode else 0
    sign_bit = 1 << 46 if dtype is np.int8 else 0
    table = scales.view(np.uint32).astype(np.int64) | ignored | (offsets & 511) << 37 | sign_bit
    result = np.ones(32768, dtype)
    panels = accumulators.reshape(2, 48, 4, 16).swapaxes(1, 2)
    parameters = pack_parameters(overload, n, m, stride, relu, QUANTIZATION_MODES.index(mode), matrices, splits, atomic)
    assert getattr(library, f"fix_{name}")[1](pack_bytes(panels), table, result, parameters).findings == []
    return result, convert_accumulators(accumulators[:matrices, :m, :n], mode, dtype, scales, offsets, relu).astype(
        dtype
    )


MODES = list(
    zip(
        [
            *list(FIXPIPE_TYPES)[:3],
            *(name for name in ("half_int32_t", "int8_t_float", "uint8_t_int32_t") for _ in "SV"),
        ],
        QUANTIZATION_MODES,
        strict=True,
    )
)


@pytest.mark.parametrize(("name", "mode"), MODES)
@pytest.mark.parametrize(("overload", "relu"), [(ND, False), (ND, True), (BY_REGISTERS, True), (CONFIGURED, False)])
def test_fixpipe_writes_nd_layout(library, name, mode, overload, relu):
    actual, matrices = run_fixpipe(library, name, mode, overload, 41, 35, 50, relu, matrices=2)
    expected = np.ones_like(actual)
    expected[:8000].reshape(2, 80, 50)[:, :35, :41] = matrices
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "mode", "overload", "group"),
    [
        *((*MODES[0], NZ, group) for group in (16, 8)),
        *((*MODES[1], overload, 16) for overload in (NZ, TO_L1)),
        *((*MODES[6], overload, 32) for overload in (NZ, TO_L1)),
    ],
)
def test_fixpipe_writes_nz_layout(library, name, mode, overload, group):
    actual, (matrix,) = run_fixpipe(library, name, mode, overload, 48, 35, 80, splits=group == 8)
    for index, first in enumerate(range(0, 48, group)):
        columns = matrix[:, first : first + group].ravel()
        np.testing.assert_array_equal(actual[index * 80 * 32 // actual.itemsize :][: columns.size], columns)


def test_fixpipe_accepts_burst_parameters(library):
    actual, (matrix,) = run_fixpipe(library, *MODES[1], BURSTS, 41, 35, 50)
    np.testing.assert_array_equal(actual[:1750].reshape(35, 50)[:, :41], matrix)
    actual, (matrix,) = run_fixpipe(library, *MODES[1], NZ_BURSTS, 32, 35, 5)
    np.testing.assert_array_equal(np.hstack(actual[:1280].reshape(2, 40, 16)[:, :35]), matrix)


def test_fixpipe_adds_atomically(library):
    actual, (matrix,) = run_fixpipe(library, *MODES[0], ND, 32, 20, 32, atomic=True)
    np.testing.assert_array_equal(actual[:640], matrix.ravel() + 1)


@pytest.mark.parametrize(
    ("name", "parameters", "kind", "identifier", "fields"),
    [
        ("load_float", (PLAIN, 0, 0, 1, 1, 0, 1), "bad-parameter", "invalid-load2d-transpose", {}),
        (
            "load_half",
            (PLAIN, 0, 0, 256),
            "bad-parameter",
            "parameter-out-of-range",
            {"instruction": "LoadData", "parameter": "repeatTimes", "value": 256},
        ),
        ("load_half", (PLAIN, 1, 0, 129), "out-of-bounds", "local-memory-overrun", {"memory": "L0B"}),
        (
            "load_int4b_t",
            (SQUARES, 0, 0, 1),
            "bad-parameter",
            "invalid-operand-memory",
            {"memory": "L0A", "expected_memory": "L0B"},
        ),
        (
            "load_half",
            (WINDOWS, 0, 4, 4, 8, 16, 16, 0, 0, 1, 1, 1, 1, 1, 1),
            "unsupported",
            "unsupported-channel-size",
            {"channel_size": 8},
        ),
        ("fix_half_float", (ND, 16, 16, 16, 0, 0, 1), "bad-parameter", "invalid-mode", {"mode": "NoQuant"}),
        ("fix_half_float", (ND, 16, 16, 16, 0, 9, 1), "bad-parameter", "invalid-mode", {"mode": "QF322F16_PRE"}),
        ("fix_float_float", (NZ, 20, 16, 32, 0, 0, 1), "bad-parameter", "invalid-n-size", {"value": 20}),
        (
            "fix_float_float",
            (TO_L1, 16, 16, 32, 0, 0, 1),
            "bad-parameter",
            "invalid-operand-memory",
            {"memory": "L1", "expected_memory": "GM"},
        ),
    ],
)
def test_invalid_arguments_are_reported(library, name, parameters, kind, identifier, fields):
    arrays = np.zeros((3 if name.startswith("fix") else 2, 65536), np.uint8)
    (finding,) = collect_findings(getattr(library, name)[1], *arrays, pack_parameters(*parameters))
    assert finding.kind == kind
    assert_finding(finding, identifier, **fields)
