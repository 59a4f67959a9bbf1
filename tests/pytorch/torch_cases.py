"""test_plugin.py runs these under `pytest --ascendsim`, because the shim changes PyTorch for the whole process."""

import pytest
import torch
import torch_npu
from kernels import fill
from torch.nn.functional import silu
from torch.testing import assert_close

import ascendsim
from ascendsim.pytorch import bind

NPU = torch.device("npu", 0)
mine = torch.ops.mine
bind("mine::fill(Tensor(a!) y, bool is_ordered=True, int start=0) -> ()", fill[1])
bind("mine::renamed(Tensor a, Tensor b, *, float beta=2.0) -> Tensor", "examples/gated_swish")


def test_race_in_operator_fails():
    mine.fill(torch.zeros(8, device="npu"), False)


def test_kernel_writes_only_npu_copy():
    host = torch.zeros(8)
    mine.fill(on_npu := host.npu())
    assert (host.sum(), on_npu.cpu().sum()) == (0, 8)


def test_bound_function_returns_npu_tensors():
    x = torch.randn(8, 32, 64, device="npu")
    assert_close(mine.column_softmax(x), x.softmax(-2))
    x = x.bfloat16()
    assert_close(mine.swiglu(x), (silu(x[..., :32].float()) * x[..., 32:]).bfloat16())


def test_attributes_come_from_call_or_schema():
    a, b = torch.randn(2, 100, dtype=torch.bfloat16, device="npu")
    expected = (silu(2 * a.float()) / 2 * b).bfloat16()
    assert_close(mine.renamed(a, b), expected)
    assert_close(mine.gated_swish(a, b, beta=2.0), expected)


def test_result_device_follows_operands_or_argument():
    host = torch.ones(2, 3)
    x = host.npu()
    results = x.T + 1, x.max(0).values, torch.zeros_like(x), host.to(x), host.to(0), host.type_as(x), x.to(torch.half)
    assert {tensor.device for tensor in (*results, torch.nn.Linear(3, 2).to("npu").weight)} == {NPU}
    assert not any(t.is_npu for t in (host, x.cpu(), torch.ones_like(x, device="cpu"), host.pin_memory()))
    assert x.npu() is x and x.cpu().data_ptr() != x.data_ptr()


def test_npu_tensor_supports_compile_and_autograd():
    x = torch.ones(2, device="npu", requires_grad=True)
    torch.compile(lambda a: (3 * a).sum(), backend="eager")(x).backward()
    assert x.grad.tolist() == [3, 3]


def test_saved_tensor_loads_onto_npu(tmp_path):
    torch.save(torch.ones(2), tmp_path / "x.pt")
    assert_close(torch.load(tmp_path / "x.pt", map_location="npu"), torch.ones(2).npu())


def test_default_device_can_be_npu():
    torch.set_default_device("npu")
    try:
        assert (torch.ones(1).is_npu, torch.ones(1, device="cpu").is_npu) == (True, False)
    finally:
        torch.set_default_device(None)


def test_device_properties_describe_simulated_chip():
    with ascendsim.Device("Ascend910B4"):
        assert (torch.npu.get_device_name(0), torch.npu.get_device_properties().cube_core_num) == ("Ascend910B4", 20)
    with pytest.raises(RuntimeError, match="one NPU"):
        torch.npu.set_device(1)
    with pytest.raises(AttributeError, match="not simulated"):
        torch_npu.npu_rms_norm  # noqa: B018


def test_format_cast_is_passed_to_operator():
    nd_tensor = torch.ones(16, 16).npu()
    nz_tensor = torch_npu.npu_format_cast(nd_tensor, 29)
    assert (torch_npu.get_npu_format(nd_tensor), torch_npu.get_npu_format(nz_tensor)) == (2, 29)
    with pytest.raises(ascendsim.InputError, match="FRACTAL_NZ"):
        mine.gated_swish(nz_tensor, nz_tensor)


def test_graph_takes_effect_only_at_replay():
    x = torch.zeros(64, dtype=torch.bfloat16).npu()
    steps = torch.zeros(1).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        steps += 1
        y = mine.gated_swish(x + 1, x)[:8]
    assert steps == 0
    x.fill_(2)
    graph.replay()
    assert steps == 1
    assert_close(y.cpu(), torch.full([8], silu(torch.tensor(3.0)) * 2, dtype=torch.bfloat16))


@pytest.mark.parametrize("action", [lambda y: y[0].item(), lambda y: fill[1](y, True, 0)])
def test_graph_rejects_calls_that_cannot_be_replayed(action):
    y = torch.zeros(8).npu()
    with pytest.raises(RuntimeError, match="graph"), torch.npu.graph(torch.npu.NPUGraph()):
        action(y)


@pytest.mark.parametrize(
    ("schema", "target", "expected_message"),
    [
        ("mine::a", "absent", "no such operator directory"),
        ("mine::b", print, "requires a signature"),
        ("c(Tensor x) -> ()", print, "NAMESPACE::NAME"),
        ("mine::d(Tensr x) -> ()", print, "cannot define"),
        ("mine::swiglu(Tensor x) -> Tensor", print, "cannot define"),
    ],
)
def test_invalid_binding_is_rejected(schema, target, expected_message):
    with pytest.raises(ascendsim.InputError, match=expected_message):
        bind(schema, target)
