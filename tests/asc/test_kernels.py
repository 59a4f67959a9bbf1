"""Launching Python kernels: values, arguments, options, findings and errors."""

import inspect
import traceback
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, collect_findings

import ascendsim
from ascendsim import asc
from ascendsim.asc.core_context import get_issuer
from ascendsim.asc.runtime import config
from ascendsim.findings.message import Message

UB = asc.TPosition.VECCALC


def find_marked_line(kernel, marker):
    """Return the number of the line of `kernel` that ends with the comment `marker`."""
    lines, first_line = inspect.getsourcelines(kernel.function)
    return next(number for number, line in enumerate(lines, first_line) if line.rstrip().endswith(f"# {marker}"))


@asc.jit
def add_kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, tiles: int, tile: asc.ConstExpr[int] = 64
):
    pipe = asc.TPipe()
    inputs = asc.TQue(asc.TPosition.VECIN, 2)
    outputs = asc.TQue(asc.TPosition.VECOUT, 2)
    pipe.init_buffer(inputs, 2, 2 * tile * x.dtype.sizeof())
    pipe.init_buffer(que=outputs, num=2, len=tile * z.dtype.sizeof())
    for index in range(tiles):
        start = (asc.get_block_idx() * tiles + index) * tile
        operands = inputs.alloc_tensor(x.dtype)
        asc.data_copy(operands, asc.GlobalTensor(x)[start:], tile)
        asc.data_copy(operands[tile:], asc.GlobalTensor(y + start), count=tile)
        inputs.enque(operands)
        operands = inputs.deque(x.dtype)
        total = outputs.alloc_tensor(z.dtype)
        asc.add(total, operands, operands[tile:], tile)
        outputs.enque(total)
        inputs.free_tensor(operands)
        total = outputs.deque(z.dtype)
        asc.data_copy(asc.GlobalTensor(z + start), total, tile)
        outputs.free_tensor(total)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize("blocks", [1, 100])
def test_add_kernel_matches_numpy(dtype, blocks):
    x, y, z = np.random.default_rng(0).uniform(-99, 99, (3, blocks * 3 * 64)).astype(dtype)
    with ascendsim.Device(auto_sync=False):
        launch = add_kernel[blocks, None](x, y, z, tiles=3)
    assert (launch.kernel, launch.blocks, launch.findings) == ("add_kernel", blocks, [])
    np.testing.assert_array_equal(z, x + y)


def test_torch_tensors_are_used_in_place():
    torch = pytest.importorskip("torch")
    x = torch.arange(64.0)
    y = torch.ones(64)
    z = torch.zeros(64)
    add_kernel[1](x, y, z, 1)
    assert torch.equal(z, x + 1)


X = np.zeros(64, np.float32)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((X, X, X), "missing a required argument: 'tiles'"),
        ((X, X, [0.0], 1), "`z` must be an array"),
        ((X, X[::2], X, 1), "`y` is not contiguous"),
        ((X, X, X, 2**31), "`tiles` must fit in int32, got 2147483648.*numpy.int64"),
        ((X.astype(np.complex64), X, X, 1), "no element type complex64"),
        ((X, X.astype(np.int32), X, 1), "`dst` is float32, `src` is int32"),
    ],
)
def test_invalid_argument_raises_input_error(arguments, expected_message):
    with pytest.raises(ascendsim.InputError, match=expected_message):
        add_kernel[1](*arguments)


def test_jit_rejects_generator():
    with pytest.raises(ascendsim.InputError, match="no yield"):
        asc.jit(lambda: (yield))


def test_launch_requires_valid_block_count():
    with pytest.raises(ascendsim.InputError, match="outside a kernel"):
        add_kernel(X, X, X, 1)
    with pytest.raises(ascendsim.InputError, match="from 1 to"):
        add_kernel[0]


@asc.jit
def add_one(tensor):
    asc.adds(tensor, tensor, 1.0, 64)  # use


@asc.jit
def racy_kernel(x):
    local = asc.LocalTensor(x.dtype, UB, 0, 64)
    asc.data_copy(local, asc.GlobalTensor(x), 64)  # load
    add_one(local)  # call


def test_finding_points_to_python_lines():
    (finding,) = collect_findings(racy_kernel[2], X)
    assert (finding.kind, finding.kernel, finding.cores) == ("race", "racy_kernel", 2)
    assert [(location.file, location.line, location.is_caller) for location in finding.locations] == [
        (__file__, find_marked_line(racy_kernel, "load"), False),
        (__file__, find_marked_line(add_one, "use"), False),
        (__file__, find_marked_line(racy_kernel, "call"), True),
    ]


def test_insert_sync_removes_race():
    assert racy_kernel[2](X, insert_sync=True).findings == []


def test_disabled_auto_sync_reports_race():
    def fill_and_add():
        local = asc.LocalTensor(asc.float32, UB, 0, 64)
        asc.duplicate(local, 1.0, 64)
        add_one(local)

    assert asc.jit(always_compile=True)(fill_and_add)[1]().findings == []
    assert [finding.kind for finding in collect_findings(asc.jit(auto_sync=False)(fill_and_add)[1])] == ["race"]


@pytest.mark.parametrize("options", [{"bisheng_options": ("-O0",)}, {"kernel_type": 3}, {"fast": True}])
def test_invalid_option_error_names_option(options):
    with pytest.raises(ascendsim.InputError, match=next(iter(options))):
        asc.jit(**options)


@pytest.mark.parametrize(
    ("kernel_type", "cubes", "vectors"),
    [("AIV_ONLY", 0, 3), ("AIC_ONLY", 3, 0), ("MIX_AIC_1_1", 3, 3), ("MIX_AIC_1_2", 3, 6)],
)
def test_kernel_type_selects_core_counts(kernel_type, cubes, vectors):
    observed = []
    asc.jit(kernel_type=config.KernelType[kernel_type])(lambda: observed.append(asc.ascend_is_aic()))[3]()
    assert (observed.count(True), observed.count(False)) == (cubes, vectors)


def test_exception_keeps_traceback_and_next_launch_works():
    @asc.jit
    def failing_kernel():
        asc.sync_all()
        if asc.get_block_idx() == 1:
            raise LookupError  # here
        asc.sync_all()

    with pytest.raises(LookupError) as exception_info:
        failing_kernel[4]()
    assert traceback.extract_tb(exception_info.tb)[-1].lineno == find_marked_line(failing_kernel, "here")
    test_add_kernel_matches_numpy(np.float32, 1)


def test_breakpoint_stops_in_kernel_frame(monkeypatch):
    observed = []
    monkeypatch.setattr("sys.breakpointhook", lambda: observed.append(inspect.currentframe().f_back.f_locals["count"]))
    asc.jit(lambda count: breakpoint())[2](7)
    assert observed == [7, 7]


def test_core_context_is_restored_after_barrier():
    @asc.jit(insert_sync=True)
    def rotate_kernel(x, y):
        block_index = asc.get_block_idx()
        local = asc.LocalTensor(x.dtype, UB, 0, 8)
        asc.duplicate(local, block_index, 8)
        asc.data_copy(asc.GlobalTensor(x + block_index * 8), local, 8)
        asc.sync_all()
        asc.data_copy(local, asc.GlobalTensor(x + (block_index + 1) % 4 * 8), 8)
        asc.data_copy(asc.GlobalTensor(y + asc.get_block_idx() * 8), local, 8)

    y = np.zeros(32, np.float32)
    assert rotate_kernel[4](y.copy(), y).findings == []
    np.testing.assert_array_equal(y, np.repeat([1, 2, 3, 0], 8))


def test_except_clause_does_not_catch_core_stop():
    @asc.jit
    def catching_kernel(x):
        try:
            asc.data_copy(asc.LocalTensor(x.dtype, UB, 0, 512), asc.GlobalTensor(x), 512)
        except Exception:
            pytest.fail("the kernel continued after the error")

    assert [finding.kind for finding in collect_findings(catching_kernel[1], X)] == ["out-of-bounds"]


def test_auto_tensor_has_one_buffer_per_call_path():
    @asc.jit
    def scale(x, y):
        for iteration in range(20):
            halves = [asc.LocalTensorAuto(x.dtype, (2, 8000)) for _ in asc.static_range(2)]
            for index in asc.static_range(2):
                asc.data_copy(halves[index], asc.GlobalTensor(x + iteration * 16 + index * 8), 8)
            asc.mul(halves[0], halves[0], halves[1], 8)
            asc.data_copy(asc.GlobalTensor(y + iteration * 8), halves[0], 8)

    x = np.arange(320, dtype=np.float32)
    y = np.zeros(160, np.float32)
    assert scale[1](x, y).findings == []
    np.testing.assert_array_equal(y, x.reshape(20, 2, 8).prod(1).ravel())


class Inner(asc.Struct):
    length = asc.Field(asc.int16, default=5)


class Outer(asc.Struct):
    inner = asc.StructField(Inner)
    scale = asc.Field(asc.float16)


@dataclass
class DataclassTiling:
    length: int


def test_struct_argument_is_copied_for_each_core():
    @asc.jit
    def increment_fields(outer, dataclass_tiling):
        outer.inner.length += 1
        dataclass_tiling.length += 1
        observed.append((outer.inner.length / 4, outer.scale, dataclass_tiling.length.ceildiv(2)))

    observed = []
    outer = Outer(scale=0.1)
    dataclass_tiling = DataclassTiling(6)
    increment_fields[2](outer, dataclass_tiling)
    assert observed == [(1, float(np.float16(0.1)), 4)] * 2
    assert (outer.inner.length, dataclass_tiling.length) == (5, 6)


def test_with_iterate_runs_as_loop():
    class Steps:
        def iterate(self):
            return iter("abc")

    @asc.jit
    def looping_kernel():
        with Steps().iterate() as step:
            observed.append(step)

    observed = []
    looping_kernel[1]()
    assert observed == list("abc")


@pytest.mark.parametrize(
    ("dtype", "value"), [(np.float16, 1e6), (ml_dtypes.bfloat16, 1.1), (np.int8, -3), (np.uint64, 2**63 + 1)]
)
def test_scalar_access_round_trips(dtype, value):
    @asc.jit
    def copy_element(x, value: asc.ConstExpr):
        local = asc.LocalTensor(x.dtype, UB, 0, 32)
        local.set_value(3, value)
        asc.GlobalTensor(x).set_value(offset=1, value=local(3))

    x = np.zeros(32, dtype)
    assert copy_element[1](x, value).findings == []
    with np.errstate(over="ignore"):
        assert x[1] == dtype(value)


def test_printf_and_dump_tensor_write_to_stdout(capfd):
    @asc.jit(insert_sync=True)
    def printing_kernel(x):
        asc.printf("%d of %s: %.2f\n", asc.get_block_idx(), "two", 0.5)
        asc.dump_tensor(asc.GlobalTensor(x), 7, 4, asc.ShapeInfo(asc.array(asc.uint32, [2, 2])))

    printing_kernel[1](np.arange(8, dtype=np.int32))
    output = capfd.readouterr().out
    assert output.startswith("0 of two: 0.50\nDumpTensor: desc=7")
    assert output.endswith("[[0, 1],\n[2, 3]]\n")


def test_cube_kernel_matches_numpy():
    @asc.jit(kernel_type=config.KernelType.AIC_ONLY, insert_sync=True)
    def matmul_kernel(a, b, c):
        l0_tensors = []
        operands = (a, asc.TPosition.A1, asc.TPosition.A2, 0), (b, asc.TPosition.B1, asc.TPosition.B2, 512)
        for pointer, l1_position, l0_position, l1_address in operands:
            l1_tensor = asc.LocalTensor(asc.half, l1_position, l1_address, 256)
            l0_tensor = asc.LocalTensor(asc.half, l0_position, 0, 256)
            asc.data_copy(l1_tensor, asc.GlobalTensor(pointer), asc.Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0))
            asc.load_data(l0_tensor, l1_tensor, asc.LoadData2DParams(if_transpose=pointer is b))
            l0_tensors.append(l0_tensor)
        accumulator = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0, 256)
        asc.mmad(accumulator, *l0_tensors, asc.MmadParams(m=16, n=16, k=16))
        asc.fixpipe(asc.GlobalTensor(c), accumulator, asc.FixpipeParamsV220(16, 16, 16, 16, asc.QuantModes.NoQuant))

    a, b = np.random.default_rng(1).integers(-9, 9, (2, 16, 16)).astype(np.float16)
    c = np.zeros((16, 16), np.float32)
    assert matmul_kernel[1](a, b, c).findings == []
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b)


def test_manual_example_runs():
    source = (ROOT / "docs/guides/python-kernels.md").read_text().split("```")[1].removeprefix("python")
    namespace = {}
    exec(source, namespace)
    assert namespace["x"].sum() == 2 * 8 * 256


def test_group_barrier_orders_uncached_stores():
    @asc.jit
    def exchange_kernel(x, workspace):
        barrier = asc.GroupBarrier(workspace, 1, 1)
        asc.GlobalTensor(x).set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
        if asc.get_block_idx() == 1:
            asc.write_gm_by_pass_dcache(x, 41)
            barrier.arrive(0)
        else:
            barrier.wait(0)
            asc.write_gm_by_pass_dcache(x + 16, asc.read_gm_by_pass_dcache(x) + 1)

    x = np.zeros(32, np.int32)
    assert exchange_kernel[2](x, np.zeros(1024, np.uint8)).findings == []
    assert x[16] == 42


def test_error_is_reported_after_a_warning_of_the_same_kind_on_the_same_line():
    identifiers = ["matmul-transpose-ignored", "matmul-invalid-argument"]

    def report_both():
        for identifier in identifiers:
            get_issuer().report_finding(Message(identifier, identifier))

    result = asc.launch(report_both, 2, (), [])
    assert [finding.identifier for finding in result.findings] == identifiers[::-1]
    assert result.failed
