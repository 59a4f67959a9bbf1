"""The high-level Matmul in Python kernels, against NumPy. Inputs are small integers, so every sum is exact."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from finding_support import Contains, assert_finding
from support import collect_findings

from ascendsim import Device, asc
from ascendsim.asc import CubeFormat, GlobalTensor, LayoutMode, TPosition
from ascendsim.asc.adv.matmul import Matmul, MatmulConfig, MatmulPolicy, MatmulType, TCubeTiling, register_matmul
from ascendsim.asc.lib import host
from ascendsim.asc.runtime.config import KernelType

GM = TPosition.GM
UB = TPosition.VECIN
ND = CubeFormat.ND
NZ = CubeFormat.NZ
WORKSPACE = np.zeros(16 << 20, np.uint8)
HOST_DTYPES = {"float16": host.DataType.DT_FLOAT16, "float32": host.DataType.DT_FLOAT, "int8": host.DataType.DT_INT8}


def make_integers(*shape, dtype="float16"):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def compute_reference(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def to_nz(matrix, width):
    rows, columns = matrix.shape
    return np.ascontiguousarray(matrix.reshape(rows, columns // width, width).swapaxes(0, 1))


def make_tiling(m, n, k, dtype="float16", base=(32, 32, 32), transposed="", **overrides):
    """Plan a single-core tiling, then apply `overrides`. `transposed` names the transposed operands, as in "ab"."""
    request = host.MatmulApiTiling(host.get_ascendc_platform())
    request.set_a_type(GM, ND, HOST_DTYPES[dtype], "a" in transposed)
    request.set_b_type(GM, ND, HOST_DTYPES[dtype], "b" in transposed)
    request.set_shape(m, n, k)
    request.set_fix_split(*base)
    request.enable_bias(True)
    tiling = TCubeTiling()
    assert request.get_tiling(tiling) == 0
    return replace(tiling, **overrides)


class Scenario:
    """A Matmul's declaration, and the `action(matmul, c, extra)` that the kernel runs after it sets A and B.

    `a`, `b` and `c` override fields of the operands' `MatmulType`s, and `options` go to `Matmul`.
    """

    def __init__(self, action, a=(), b=(), c=(), transposed="", **options):
        self.action = action
        self.type_overrides = a, b, c
        self.transposed = transposed
        self.options = options


@asc.jit
def matmul_kernel(a, b, c, extra, tiling, workspace, scenario: asc.ConstExpr):
    pipe = asc.TPipe()
    matmul_types = (
        MatmulType(GM, ND, operand.dtype, True)._replace(**dict(overrides))
        for operand, overrides in zip((a, b, c), scenario.type_overrides, strict=True)
    )
    matmul = Matmul(*matmul_types, **scenario.options)
    register_matmul(pipe, workspace, matmul, tiling)
    matmul.set_tensor_a(GlobalTensor(a), "a" in scenario.transposed)
    matmul.set_tensor_b(GlobalTensor(b), "b" in scenario.transposed)
    scenario.action(matmul, GlobalTensor(c), GlobalTensor(extra))
    matmul.end()


def run_matmul(action, a, b, c, tiling, extra=None, mixed=False, types=None, **declaration):
    """Launch one block, on a cube core or with `mixed` also on its vector cores, and return the findings."""
    extra = np.zeros(8, np.float32) if extra is None else extra
    arguments = a, b, c, extra, tiling, WORKSPACE, Scenario(action, **(types or {}), **declaration)
    return collect_findings(lambda: matmul_kernel[1](*arguments, matmul_cube_only=not mixed))


def compute_all(matmul, c, _):
    matmul.iterate_all(c)


def compute_all_with_bias(matmul, c, bias):
    matmul.set_bias(bias)
    matmul.iterate_all(c)


def compute_blocks_with_bias(matmul, c, bias):
    matmul.set_bias(bias)
    for _ in matmul.iterate():
        matmul.get_tensor_c(c)


def compute_sequential_blocks(matmul, c, _):
    for index in matmul.iterate():
        matmul.get_tensor_c(c[index * 1024 :], en_sequential_write=True)


def restrict_to_first_sub_block(action):
    return lambda *arguments: asc.get_sub_block_idx() == 0 and action(*arguments)


def allocate_in_ub(dtype, count):
    buffer = asc.TBuf(UB)
    asc.get_tpipe_ptr().init_buffer(buffer, count * dtype.sizeof())
    return buffer.get(dtype)


def copy_with_barriers(dst, src, count):
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(dst, src, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@pytest.mark.parametrize("dtype", HOST_DTYPES)
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_tails_transposes_and_bias_match_numpy(dtype, transposed):
    accumulator_dtype = np.int32 if dtype == "int8" else np.float32
    a = make_integers(67, 75, dtype=dtype)
    b = make_integers(75, 41, dtype=dtype)
    bias = make_integers(41, dtype=accumulator_dtype)
    c = np.zeros((67, 41), accumulator_dtype)
    x = a.T.copy() if "a" in transposed else a
    y = b.T.copy() if "b" in transposed else b
    findings = run_matmul(
        compute_all_with_bias,
        x,
        y,
        c,
        make_tiling(67, 41, 75, dtype, transposed=transposed),
        bias,
        transposed=transposed,
    )
    assert findings == []
    np.testing.assert_array_equal(c, compute_reference(a, b) + bias)


@pytest.mark.parametrize("seed", range(24))
def test_result_is_independent_of_buffering(seed):
    rng = np.random.default_rng(seed)
    m, n, k = map(int, rng.integers(1, 130, 3))
    step_m, step_n, step_a, step_b, *buffers, order = map(int, rng.integers(1, [4] * 4 + [3] * 6))
    tiling = make_tiling(
        m, n, k, step_m=step_m, step_n=step_n, step_k_a=step_a, step_k_b=step_b, iterate_order=order - 1,
        depth_a1=step_m * step_a * buffers[0], depth_b1=step_n * step_b * buffers[1],
        db_l0a=buffers[2], db_l0b=buffers[3], db_l0c=buffers[4],
    )  # fmt: skip
    a = make_integers(m, k)
    b = make_integers(k, n)
    bias = make_integers(n)
    c = np.zeros((m, n), np.float32)
    action = restrict_to_first_sub_block(compute_blocks_with_bias if seed % 2 else compute_all_with_bias)
    assert run_matmul(action, a, b, c, tiling, bias, mixed=seed % 3 == 0) == []
    np.testing.assert_array_equal(c, compute_reference(a, b) + bias)


@pytest.mark.parametrize(("dtype", "result"), [("float16", "float16"), ("float32", "float32"), ("int8", "int32")])
def test_nz_inputs_and_output_match_numpy(dtype, result):
    a = make_integers(48, 96, dtype=dtype)
    b = make_integers(96, 64, dtype=dtype)
    c = np.zeros((4, 48, 16), result)
    types = {name: {"format": NZ} for name in "abc"}
    width = 32 // a.itemsize
    findings = run_matmul(compute_all, to_nz(a, width), to_nz(b, width), c, make_tiling(48, 64, 96, dtype), types=types)
    assert findings == []
    np.testing.assert_array_equal(c, to_nz(compute_reference(a, b), 16))


@pytest.mark.parametrize(("order", "block_order"), [(0, [0, 2, 1, 3]), (1, [0, 1, 2, 3])])
def test_iterate_yields_blocks_in_tiling_order(order, block_order):
    a = make_integers(64, 32)
    b = make_integers(32, 64)
    c = np.zeros((4, 32, 32), np.float32)
    assert run_matmul(compute_sequential_blocks, a, b, c, make_tiling(64, 64, 32, iterate_order=order)) == []
    np.testing.assert_array_equal(
        c, compute_reference(a, b).reshape(2, 32, 2, 32).swapaxes(1, 2).reshape(4, 32, 32)[block_order]
    )


def compute_with_irregular_fetches(matmul, c, bias):
    """Skip the second block, fetch the others twice, and then compute all of C."""
    matmul.set_bias(bias)
    for index in matmul.iterate():
        for _ in range(0 if index == 1 else 2):
            matmul.get_tensor_c(c)
            asc.pipe_barrier(asc.PipeID.PIPE_FIX)
    matmul.iterate_all(c)


@pytest.mark.parametrize("action", [compute_all_with_bias, compute_blocks_with_bias, compute_with_irregular_fetches])
@pytest.mark.parametrize(("dtype", "result"), [("float16", "float32"), ("int8", "int32")])
def test_unit_flags_do_not_change_result(action, dtype, result):
    a = make_integers(65, 70, dtype=dtype)
    b = make_integers(70, 75, dtype=dtype)
    bias = make_integers(75, dtype=result)
    c = np.zeros((65, 75), result)
    config = MatmulConfig(do_multi_data_load=True, en_unit_flag=True)
    assert run_matmul(action, a, b, c, make_tiling(65, 75, 70, dtype, db_l0c=1), bias, matmul_config=config) == []
    np.testing.assert_array_equal(c, compute_reference(a, b) + bias)


def test_kernel_exit_during_iterate_reports_no_finding():
    def compute_first_block(matmul, c, _):
        matmul.advance()
        matmul.get_tensor_c(c, en_sequential_write=True)
        raise asc.KernelExit

    a = make_integers(64, 32)
    b = make_integers(32, 64)
    c = np.zeros((32, 32), np.float32)
    assert run_matmul(compute_first_block, a, b, c, make_tiling(64, 64, 32)) == []
    np.testing.assert_array_equal(c, compute_reference(a, b)[:32, :32])


def test_partial_sums_and_atomics_accumulate():
    def action(matmul, c, second_a):
        matmul.advance()
        matmul.set_tensor_a(second_a)
        matmul.advance(en_partial_sum=True)
        matmul.get_tensor_c(c, en_atomic=1)

    a, second_a = make_integers(2, 20, 40)
    b = make_integers(40, 30)
    c = np.ones((20, 30), np.float32)
    assert run_matmul(action, a, b, c, make_tiling(20, 30, 40), second_a, mixed=True) == []
    np.testing.assert_array_equal(c, 1 + 2 * compute_reference(a + second_a, b))


@pytest.mark.parametrize("by_column", [False, True])
def test_dequantization_applies_scalar_or_vector_scale(by_column):
    scales = np.float32(2.0 ** -(np.arange(41) % 4 if by_column else np.full(41, 2)))
    scale_words = scales.view(np.uint32).astype(np.uint64)

    def action(matmul, c, vector):
        if by_column:
            matmul.set_quant_vector(vector)
        else:
            matmul.set_quant_scalar(int(scale_words[0]))
        matmul.iterate_all(c)

    a = make_integers(40, 64, dtype="int8")
    b = make_integers(64, 41, dtype="int8")
    c = np.zeros((40, 41), np.float16)
    assert run_matmul(action, a, b, c, make_tiling(40, 41, 64, "int8"), scale_words) == []
    np.testing.assert_array_equal(c, compute_reference(a, b) * scales)


def test_handwritten_tiling_may_omit_optional_fields():
    sizes = {"m": 40, "n": 24, "k_a": 50, "k_b": 50, "single_core_m": 40, "single_core_n": 24, "single_core_k": 50}
    tiling = TCubeTiling(**sizes, base_m=16, base_n=16, base_k=16, depth_a1=2, depth_b1=1, step_m=1, step_n=1)
    a = make_integers(40, 50)
    b = make_integers(50, 24)
    c = np.zeros((40, 24), np.float32)
    assert run_matmul(compute_all, a, b, c, tiling) == []
    np.testing.assert_array_equal(c, compute_reference(a, b))


@pytest.mark.parametrize("transposed", ["", "b"])
def test_int4_inputs_match_numpy(transposed):
    def pack_int4(x):
        return (x[:, ::2] & 15 | x[:, 1::2] << 4).copy()

    @asc.jit(matmul_cube_only=True)
    def int4_kernel(a, b, c, tiling):
        int4_type = MatmulType(GM, ND, asc.int4, True)
        matmul = Matmul(int4_type, int4_type, MatmulType(GM, ND, asc.int32))
        register_matmul(asc.TPipe(), c, matmul, tiling)
        matmul.set_tensor_a(GlobalTensor(a).reinterpret_cast(asc.int4))
        matmul.set_tensor_b(GlobalTensor(b).reinterpret_cast(asc.int4), bool(transposed))
        matmul.iterate_all(GlobalTensor(c))

    a = make_integers(20, 150, dtype="int8")
    b = make_integers(150, 70, dtype="int8")
    c = np.zeros((20, 70), np.int32)
    tiling = make_tiling(20, 70, 150, "int8", (16, 64, 64))
    assert int4_kernel[1](pack_int4(a), pack_int4(b.T if transposed else b), c, tiling).findings == []
    np.testing.assert_array_equal(c, compute_reference(a, b))


def test_channel_split_halves_output_fractals():
    a = make_integers(48, 32)
    b = make_integers(32, 40)
    c = np.zeros((5, 48, 8), np.float32)
    config = MatmulConfig(is_enable_channel_split=True)
    types = {"c": {"format": NZ}}
    assert run_matmul(compute_all, a, b, c, make_tiling(48, 40, 32), matmul_config=config, types=types) == []
    np.testing.assert_array_equal(c, to_nz(compute_reference(a, b), 8))


def test_partial_output_yields_each_k_step():
    a = make_integers(32, 96)
    b = make_integers(96, 32)
    c = np.zeros((3, 32, 32), np.float32)
    findings = run_matmul(
        compute_sequential_blocks, a, b, c, make_tiling(32, 32, 96), matmul_config=MatmulConfig(is_partial_output=True)
    )
    assert findings == []
    np.testing.assert_array_equal(c, compute_reference(a.reshape(32, 3, 32).swapaxes(0, 1), b.reshape(3, 32, 32)))


def test_sparse_b_matches_dense_matmul():
    def action(matmul, c, indexes):
        matmul.set_sparse_index(indexes)
        matmul.iterate_all(c)

    a = make_integers(20, 192, dtype="int8")
    values = make_integers(48, 48, 2, dtype="int8")
    c = np.zeros((20, 48), np.int32)
    positions = np.sort(np.random.default_rng(0).random((48, 48, 4)).argsort()[..., :2])  # two of each four
    dense = np.zeros((48, 48, 4))
    np.put_along_axis(dense, positions, values, -1)
    indexes = ((positions - [0, 1]).reshape(48, 24, 4) << [0, 2, 4, 6]).sum(-1).astype(np.uint8)
    tiling = make_tiling(20, 48, 192, "int8", (32, 32, 64), "b", step_k_b=2, depth_b1=4)
    findings = run_matmul(
        action, a, values, c, tiling, to_nz(indexes, 8), transposed="b", types={"b": {"is_sparse": True}}
    )
    assert findings == []
    np.testing.assert_array_equal(c, compute_reference(a, dense.reshape(48, 192).T))


def test_triangular_policy_skips_other_blocks():
    a = make_integers(96, 16)
    b = make_integers(16, 96)
    c = np.full((96, 96), 99, np.float32)
    findings = run_matmul(
        compute_all, a, b, c, make_tiling(96, 96, 16), matmul_policy=MatmulPolicy.TRIAN_LOWER_MATMUL_POLICY
    )
    assert findings == []
    np.testing.assert_array_equal(c, np.where(np.kron(np.tri(3), np.ones((32, 32))), compute_reference(a, b), 99))


@pytest.mark.parametrize("layout", ["NORMAL", "BSNGD", "SBNGD"])
def test_batch_matmul_broadcasts_b(layout):
    def action(matmul, c, bias):
        matmul.set_bias(bias)
        matmul.set_workspace(c)
        matmul.iterate_n_batch(2, 4, 2)

    def to_layout(x):
        axes = {"NORMAL": (0, 1, 2, 3), "BSNGD": (0, 2, 1, 3), "SBNGD": (2, 0, 1, 3)}[layout]
        return np.ascontiguousarray(x.transpose(axes))

    a = make_integers(2, 4, 20, 24)
    b = make_integers(2, 2, 40, 24)
    bias = make_integers(2, 4, 1, 40, dtype="float32")
    expected = to_layout(compute_reference(a, b.repeat(2, 1).swapaxes(2, 3)) + bias)
    tiling = make_tiling(20, 40, 24, transposed="b")
    names = [name for name in vars(tiling) if "layout_info" in name]
    tiling = replace(tiling, **dict(zip(names, (2, 20, 1, 4, 24, 2, 40, 1, 2, 24, 2, 20, 1, 4, 40), strict=True)))
    c = np.zeros(expected.shape, np.float32)
    types = {name: {"layout": LayoutMode[layout]} for name in "abc"}
    findings = run_matmul(
        restrict_to_first_sub_block(action),
        to_layout(a),
        to_layout(b),
        c,
        tiling,
        bias,
        True,
        transposed="b",
        types=types,
    )
    assert findings == []
    np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize(("uses_iterate_all", "k"), [(False, 32), (True, 32), (True, 27)])
def test_ub_input_and_output_match_numpy_on_each_vector_core(uses_iterate_all, k):
    """In UB, each row of A starts a data block, even if K is not a multiple of one."""

    def action(matmul, c, rows):
        own_rows = allocate_in_ub(asc.half, 48 * 32)
        result = allocate_in_ub(asc.float32, 48 * 56)
        copy_with_barriers(own_rows, rows[asc.get_block_idx() * 48 * 32 :], 48 * 32)
        matmul.set_tensor_a(own_rows)
        if uses_iterate_all:
            matmul.iterate_all(result)
        else:
            for _ in matmul.iterate():
                matmul.get_tensor_c(result)
        copy_with_barriers(c[asc.get_block_idx() * 48 * 56 :], result, 48 * 56)

    a = make_integers(96, 32)
    b = make_integers(k, 56)
    c = np.zeros((96, 56), np.float32)
    assert run_matmul(action, a, b, c, make_tiling(48, 56, k), a, mixed=True) == []
    np.testing.assert_array_equal(c, compute_reference(a[:, :k], b))


def test_vector_cores_have_separate_tscm_buffers():
    def action(matmul, c, rows):
        queue = asc.TQueBind(GM, TPosition.TSCM, 1)
        offset = asc.get_block_idx() * 1024
        asc.get_tpipe_ptr().init_buffer(queue, 1, 2048)
        tile = queue.alloc_tensor(asc.half)
        asc.data_copy(tile, rows[offset:], asc.Nd2NzParams(1, 32, 32, 0, 32, 32, 1, 0))
        queue.enque(tile)
        matmul.set_tensor_a(queue.deque(asc.half))
        matmul.iterate_all(c[offset:])
        queue.free_tensor(tile)

    a = make_integers(64, 32)
    b = make_integers(32, 32)
    c = np.zeros((64, 32), np.float32)
    assert run_matmul(action, a, b, c, make_tiling(32, 32, 32, base=(16, 16, 16)), a, mixed=True) == []
    np.testing.assert_array_equal(c, compute_reference(a, b))


def test_asynchronous_iterate_returns_blocks_through_workspace():
    def action(matmul, c, workspace):
        block = allocate_in_ub(asc.float32, 1024)
        matmul.set_workspace(workspace)
        for index in matmul.iterate(sync=False):
            matmul.get_tensor_c(block, sync=False)
            copy_with_barriers(c[index * 1024 :], block, 1024)

    a = make_integers(96, 32)
    b = make_integers(32, 32)
    c, workspace = np.zeros((2, 96, 32), np.float32)
    findings = run_matmul(restrict_to_first_sub_block(action), a, b, c, make_tiling(96, 32, 32), workspace, mixed=True)
    assert findings == []
    np.testing.assert_array_equal(c, compute_reference(a, b))


@pytest.mark.parametrize("waits", [False, True])
def test_asynchronous_result_races_without_wait(waits):
    def action(matmul, c, _):
        matmul.iterate_all(c, sync=False, wait_iterate_all=True)
        if waits:
            matmul.wait_iterate_all()
        copy_with_barriers(allocate_in_ub(asc.float32, 1024), c, 1024)

    a = make_integers(32, 32)
    c = np.zeros((32, 32), np.float32)
    findings = run_matmul(restrict_to_first_sub_block(action), a, a, c, make_tiling(32, 32, 32), mixed=True)
    assert [finding.kind for finding in findings] == ([] if waits else ["cross-core-race"])


def test_ib_share_computes_once_for_both_vector_cores():
    a = make_integers(32, 32)
    c = np.zeros((32, 32), np.float32)
    types = {name: {"ib_share": True} for name in "ab"}
    findings = run_matmul(
        lambda mm, c, _: mm.iterate_all(c, 1), a, a, c, make_tiling(32, 32, 32), mixed=True, types=types
    )
    assert findings == []
    np.testing.assert_array_equal(c, compute_reference(a, a))


def test_vector_only_kernel_reports_missing_cube_core():
    a = make_integers(32, 32)
    c = np.zeros((32, 32), np.float32)
    arguments = a, a, c, c, make_tiling(32, 32, 32), WORKSPACE, Scenario(compute_all)
    (finding,) = collect_findings(lambda: matmul_kernel[1](*arguments, kernel_type=KernelType.AIV_ONLY))
    assert_finding(finding, "matmul-requires-cube-core")


def fetch_overwritten_result(matmul, c, _):
    matmul.advance()
    matmul.iterate_all(c)
    matmul.get_tensor_c(c)


@pytest.mark.parametrize(
    ("action", "tiling_overrides", "declaration", "identifier", "fields"),
    [
        (compute_all, {"base_m": 256, "base_n": 256}, {}, "matmul-invalid-tiling", {"violation": Contains("262144 B")}),
        (compute_all, {"single_core_m": 4000}, {}, "allocation-overrun", {}),
        (
            compute_all,
            {},
            {"transposed": "a", "types": {"a": {"is_trans": False}}},
            "matmul-transpose-ignored",
            {"operand": "A"},
        ),
        (
            compute_all,
            {},
            {"matmul_config": MatmulConfig(intra_block_part_sum=True)},
            "unsupported-matmul-option",
            {"feature": Contains("intraBlock")},
        ),
        (
            compute_all,
            {},
            {"types": {"b": {"format": CubeFormat.SCALAR}}},
            "unsupported-matmul-option",
            {"feature": "with B in the format SCALAR"},
        ),
        (compute_all, {"db_l0c": -1}, {}, "matmul-invalid-buffer-count", {}),
        (compute_all_with_bias, {"is_bias": 0}, {}, "matmul-bias-ignored", {}),
        (lambda matmul, c, _: matmul.get_tensor_c(c), {}, {}, "matmul-no-result", {}),
        (fetch_overwritten_result, {}, {}, "matmul-result-overwritten", {}),
    ],
)
def test_misuse_reports_finding_at_kernel_line(action, tiling_overrides, declaration, identifier, fields):
    a = make_integers(32, 32)
    c = np.zeros((32, 32), np.float32)
    finding = run_matmul(action, a, a, c, make_tiling(32, 32, 32, **tiling_overrides), **declaration)[0]
    assert Path(finding.locations[0].file).name == Path(__file__).name
    assert_finding(finding, identifier, **fields)


@pytest.mark.parametrize(("is_multi_data_load", "measured_cycles"), [(False, 450), (True, 350)])
def test_small_base_blocks_take_measured_scalar_cycles(is_multi_data_load, measured_cycles):
    def measure_cycles(k):
        a = make_integers(16, k)
        b = make_integers(k, 16)
        c = np.zeros((16, 16), np.float32)
        scenario = Scenario(compute_all, matmul_config=MatmulConfig(do_multi_data_load=is_multi_data_load))
        with Device(profile=True):
            launch = matmul_kernel[1](
                a, b, c, c, make_tiling(16, 16, k, base=(16, 16, 16)), WORKSPACE, scenario, matmul_cube_only=True
            )
        return launch.profile.duration_us * 1850

    assert (measure_cycles(3200) - measure_cycles(1600)) / 100 == pytest.approx(measured_cycles, rel=0.1)
