"""examples/gated_swish through `torch.ops` with all checks enabled and one thread, and the pytest plugin's overhead."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

lazy import torch

import ascendsim
from ascendsim import pytorch
from benchmarks.harness import Measurement, time_best_run

PROJECT = Path(__file__).parent.parent / "examples" / "gated_swish"


def _time_pytest_startup() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "test_nothing.py").write_text("def test_nothing(): pass\n")

        def time_pytest(*options: str) -> float:
            command = [sys.executable, "-m", "pytest", *options]
            return time_best_run(partial(subprocess.run, command, cwd=directory, check=True, capture_output=True))

        no_plugin_seconds = time_pytest("-p", "no:ascendsim")
        yield Measurement("pytest on one empty test", time_pytest(), "with no plugin", no_plugin_seconds)
        yield Measurement("the same with --ascendsim", time_pytest("--ascendsim"), "with no plugin", no_plugin_seconds)


def _time_operator_calls() -> Iterator[Measurement]:
    def compute_reference(x, gate):
        return torch.nn.functional.silu(x) * gate

    torch.set_num_threads(1)
    sizes = {"256 floats": torch.randn(2, 256).unbind(), "4 M floats": torch.randn(2, 1 << 22).unbind()}
    pytorch.install()
    operator = pytorch.bind("benchmark::gated_swish", ascendsim.load_operator(PROJECT))
    for name, inputs in sizes.items():
        npu_inputs = [tensor.npu() for tensor in inputs]
        call_operator = partial(torch.ops.benchmark.gated_swish, *npu_inputs)
        torch.testing.assert_close(call_operator().cpu(), compute_reference(*inputs))
        seconds = time_best_run(call_operator, 20)
        direct_seconds = time_best_run(partial(operator, *(tensor.numpy() for tensor in inputs)), 20)
        with torch._C.DisableTorchFunction():  # bypasses the npu device shim
            cpu_seconds = time_best_run(partial(compute_reference, *inputs), 50)
        yield Measurement(f"torch.ops, {name}", seconds, "load_operator on arrays", direct_seconds)
        yield Measurement(f"torch.ops, {name}", seconds, "PyTorch on the CPU", cpu_seconds)
        yield Measurement(
            f"PyTorch's own on npu, {name}",
            time_best_run(partial(compute_reference, *npu_inputs), 50),
            "on the CPU",
            cpu_seconds,
        )


def run_benchmarks() -> Iterator[Measurement]:
    yield from _time_pytest_startup()
    with ascendsim.Device(threads=1):
        yield from _time_operator_calls()
