"""The Python interface of operators: argument checks, executors, and arguments that share memory."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from operator_support import assert_close, generate_array, run_two_phases

import ascendsim
from ascendsim import aclnn, ops
from ascendsim.ops.core import assembler, python_api
from ascendsim.ops.core.definitions import NEW, Operator, Output
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.values import load

NULL = 161001
INVALID = 161002
TILING = 561002


def create_ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


def make_read_only(array):
    array.flags.writeable = False
    return array


def create_strided_view(array, shape, strides):
    return np.lib.stride_tricks.as_strided(array, shape, strides)


@pytest.mark.parametrize(
    ("name", "arguments", "status", "parameter_name"),
    [
        ("logical_xor", (None, create_ones(2), create_ones(2)), NULL, "self"),
        ("logical_xor", (create_ones(2, dtype="u8"), None, create_ones(2)), NULL, "other"),
        ("logical_xor", (create_ones(2), create_ones(2), None), NULL, "out"),
        ("logical_xor", (create_ones(2), create_ones(2, dtype="u2"), create_ones(2)), INVALID, "other"),
        ("logical_xor", (create_ones(2), create_ones(2), create_ones(2, dtype="u2")), INVALID, "out"),
        ("logical_xor", (create_ones(2), create_ones(3), create_ones(3)), INVALID, "other"),
        ("logical_xor", (create_ones(2), create_ones(2), create_ones(1, 2)), INVALID, "out"),
        ("logical_xor", (create_ones(*[1] * 9), create_ones(1), create_ones(*[1] * 9)), INVALID, "self"),
        ("logical_xor", (create_ones(1), create_ones(*[1] * 8, dtype="c8"), create_ones(*[1] * 8)), INVALID, "other"),
        ("logical_xor", ([1, 2], create_ones(2), create_ones(2)), INVALID, "self"),
        ("logical_xor", (create_ones(2, dtype=">f4"), create_ones(2), create_ones(2)), INVALID, "self"),
        ("logical_xor", (create_ones(2, dtype=object), create_ones(2), create_ones(2)), INVALID, "self"),
        ("logical_xor", (create_ones(2), create_ones(2), make_read_only(create_ones(2))), INVALID, "out"),
        (
            "logical_xor",
            (create_ones(2), create_ones(2), create_strided_view(create_ones(2), (2,), (0,))),
            INVALID,
            "out",
        ),
        (
            "logical_xor",
            (create_strided_view(create_ones(4), (4, 64), (256, 4)), create_ones(1), create_ones(4, 64)),
            INVALID,
            "self",
        ),
        ("add", (create_ones(2), create_ones(2), 1, create_ones(2, dtype="i4")), INVALID, "out"),
        ("add", (create_ones(2), create_ones(2), "one", create_ones(2)), INVALID, "alpha"),
        ("add", (create_ones(2), create_ones(2), None, create_ones(2)), NULL, "alpha"),
        ("lt_tensor", (create_ones(2, dtype="u4"), create_ones(2, dtype="i4"), create_ones(2)), INVALID, "other"),
        ("inplace_add", (create_ones(1), create_ones(2), 1), INVALID, "self_ref"),
        ("inplace_copy", (create_ones(1), create_ones(2)), INVALID, "self_ref"),
        ("exp", (create_ones(2, dtype="i4"), create_ones(2)), INVALID, "self"),
        ("cast", (create_ones(2), "no type", create_ones(2)), INVALID, "dtype"),
        ("gelu_v2", (create_ones(2), 2, create_ones(2)), INVALID, "approximate"),
        ("swi_glu", (create_ones(3), 0, create_ones(1)), INVALID, "x"),
        ("softmax", (create_ones(2), 1, create_ones(2)), INVALID, "dim"),
        ("column_softmax", (create_ones(2), create_ones(2)), INVALID, "x"),
        ("column_softmax", (create_ones(2, 2, dtype="i4"), create_ones(2, 2)), INVALID, "x"),
        ("reduce_sum", (create_ones(2, 2), [0, -2], False, "f4", create_ones(2)), INVALID, "dims"),
        ("reduce_sum", (create_ones(2, 2), [0], True, "f4", create_ones(2)), INVALID, "out"),
        ("rms_norm", (create_ones(2, 4), create_ones(2), 1e-6, create_ones(2, 4), create_ones(2, 1)), TILING, "gamma"),
        (
            "rms_norm",
            (create_ones(2, 4), create_ones(4), 1e-6, create_ones(2, 4), create_ones(2, 4)),
            TILING,
            "rstd_out",
        ),
        ("layer_norm", (create_ones(2, 4), [4], create_ones(2), None, 1e-5, create_ones(2, 4)), INVALID, "weight"),
    ],
)
def test_invalid_argument_error_has_status_and_parameter_name(name, arguments, status, parameter_name):
    with pytest.raises(aclnn.Error, match=f"`{parameter_name}`") as caught:
        getattr(aclnn, f"{name}_get_workspace_size")(*arguments)
    assert caught.value.status == status


def test_first_phase_computes_nothing_and_executor_runs_once():
    a = np.array([0, 1], "f4")
    out = np.full(2, 7, "i1")
    size, executor = aclnn.logical_xor_get_workspace_size(a, a[:1], out)
    a[0] = 5
    assert out.tolist() == [7, 7]
    aclnn.logical_xor(None, size, executor, stream=None)
    assert out.tolist() == [0, 0]
    with pytest.raises(aclnn.Error, match="already run"):
        aclnn.logical_xor(None, size, executor)


def test_repeatable_executor_reads_current_array_contents():
    total = create_ones(3)
    size, executor = aclnn.inplace_add_get_workspace_size(total, total)
    aclnn.set_repeatable(executor)
    for _ in range(3):
        aclnn.inplace_add(None, size, executor)
    assert total.tolist() == [8] * 3


@pytest.mark.parametrize(
    ("run_second_phase", "status"),
    [
        (lambda size, executor: aclnn.softmax(None, size, executor), NULL),
        (lambda size, executor: aclnn.softmax(None, 0, executor), INVALID),
        (lambda size, executor: aclnn.softmax(np.empty(size, "u1"), size - 1, executor), INVALID),
        (lambda size, executor: aclnn.softmax(np.empty(size - 1, "u1"), size, executor), INVALID),
        (lambda size, executor: aclnn.softmax(np.empty(size, "u1"), size, None), NULL),
        (lambda size, executor: aclnn.log_softmax(np.empty(size, "u1"), size, executor), INVALID),
    ],
)
def test_invalid_second_phase_leaves_output_unchanged(run_second_phase, status):
    out = np.full(50_000, 7, "f4")
    with pytest.raises(aclnn.Error, match=r"`workspace`|`executor`") as caught:
        run_second_phase(*aclnn.softmax_get_workspace_size(create_ones(50_000), 0, out))
    assert caught.value.status == status
    assert (out == 7).all()


@pytest.mark.parametrize(
    "create_views",
    [
        lambda x: (x, x),
        lambda x: (x.T, x),
        lambda x: (x[:-1], x[1:]),
        lambda x: (x[:, ::2], x[:, 1::2]),
        lambda x: (x[::-1], x),
        lambda x: (np.broadcast_to(x[7], x.shape), x),
        lambda x: (x[:, :5].T, x[:, :5].T),
    ],
)
def test_output_may_alias_input(create_views):
    source, out = create_views(generate_array(np.random.default_rng(1), (400, 400), "f4", edge_values=False))
    expected = source * source
    run_two_phases("mul", source, source, out)
    assert_close(out, expected)


def test_provided_output_is_returned_and_new_output_has_input_layout():
    a = create_ones(3, 4)
    out = np.empty((3, 4), bool)
    assert ops.logical_xor(a, a, out=out) is out
    assert ops.logical_xor(a, a).flags.c_contiguous
    assert ops.logical_xor(a.T, a.T).flags.f_contiguous
    assert list(inspect.signature(ops.add).parameters) == ["self", "other", "alpha", "out"]


def test_pytorch_tensors_are_used_in_place():
    torch = pytest.importorskip("torch")
    x = torch.arange(12.0).reshape(3, 4).to(torch.bfloat16).T
    expected = x.float().softmax(0)
    assert ops.column_softmax(x, out=x) is x
    torch.testing.assert_close(x.float(), expected, rtol=2**-7, atol=0)


def test_block_count_scales_with_input_size_up_to_core_count():
    def get_block_counts(count):
        size, executor = aclnn.inplace_neg_get_workspace_size(create_ones(count))
        return [launch.blocks for launch in aclnn.inplace_neg(None, size, executor)]

    assert (get_block_counts(8), get_block_counts(1 << 21)) == ([1], [48])
    with ascendsim.Device("Ascend910B4"):
        assert get_block_counts(1 << 21) == [40]


def test_recording_collects_launches_and_profiles():
    with ascendsim.Device(profile=True), ops.recording() as launches:
        ops.neg(create_ones(8))
        ops.neg(create_ones(1 << 20))
        ops.neg(create_ones(8, dtype="f8"))
    ops.neg(create_ones(8))
    small, large, host = launches
    assert 0 < small.profile.duration_us < large.profile.duration_us
    assert (host.kernel, host.profile) == ("Neg (AI CPU)", None)


def test_library_kernel_without_barriers_reports_race(monkeypatch):
    """The checker must report the race although the device has auto-sync enabled."""
    monkeypatch.setattr(assembler, "insert_barriers", list)

    def body(plan, x: Tensor, out: Output = NEW):
        plan.assign(plan.output(out, x.shape, x.dtype), abs(-load(x)))

    with pytest.raises(ascendsim.KernelError, match="race"):
        python_api.create_single_call(Operator("Unordered", "", body))(create_ones(8))


def test_runtime_does_not_import_operator_library():
    code = "import sys, ascendsim.supervisor.native_program; sys.exit('ascendsim.ops' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
