"""`torch.npu.graph` and `torch.npu.NPUGraph`: records operator calls, and replays them on the same memory."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ascendsim.runtime.kernel import Kernel, LaunchResult
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.simulator import get_simulator
from ascendsim.torch_shim.npu_device import is_on_npu


def _list_tensors(value: Any) -> list[Any]:
    return [item for item in tree_leaves(value) if isinstance(item, torch.Tensor)]


class _CapturedCall(NamedTuple):
    operator: Any
    args: Any
    kwargs: Any
    results: Any


class NPUGraph:
    """A sequence of captured operator calls. The methods are those of torch_npu."""

    def __init__(self) -> None:
        self.calls: list[_CapturedCall] = []

    def reset(self) -> None:
        """Discard the captured calls."""
        self.calls.clear()

    def replay(self) -> None:
        """Run the calls again, and store their results in the tensors of the capture. CPU-only calls are skipped."""
        with torch.inference_mode():
            for operator, args, kwargs, results in self.calls:
                if not any(map(is_on_npu, _list_tensors((args, kwargs, results)))):
                    continue
                new_results = operator(*args, **kwargs)
                for captured, computed in zip(_list_tensors(results), _list_tensors(new_results), strict=True):
                    if captured.data_ptr() != computed.data_ptr():
                        captured.copy_(computed)


class _CaptureMode(TorchDispatchMode, LaunchObserver):
    """Records calls in `graph`.

    A chip runs nothing during a capture. Here the operators run to create their results, and their writes are undone.
    """

    def __init__(self, graph: NPUGraph) -> None:
        super().__init__()
        self._graph = graph
        self._is_in_operator = False
        self._snapshots: dict[int, tuple[Any, Any]] = {}  # each NPU storage with its original contents, by its id

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        npu_operands = list(filter(is_on_npu, _list_tensors((args, kwargs))))
        if npu_operands and torch.Tag.data_dependent_output in operator.tags:
            raise RuntimeError("a tensor's values cannot be read while a graph is captured")
        for storage in (operand.untyped_storage() for operand in npu_operands):
            if id(storage) not in self._snapshots:
                self._snapshots[id(storage)] = storage, storage.clone()
        self._is_in_operator = True
        try:
            results = operator(*args, **kwargs)
        finally:
            self._is_in_operator = False
        if torch.Tag.inplace_view not in operator.tags:
            # Record aliases, because a later call can reshape these tensors in place.
            aliases = tree_map_only(torch.Tensor, torch.detach, (args, kwargs, results))
            self._graph.calls.append(_CapturedCall(operator, *aliases))
        return results

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Reject a launch outside an operator, which the graph could not replay."""
        if not self._is_in_operator:
            raise RuntimeError(f"a graph captures only torch.ops; bind {kernel.name} with ascendsim.pytorch.bind")
        return run_launch()

    @contextlib.contextmanager
    def capture_calls(self) -> Iterator[None]:
        """Record the calls inside the `with` block, and then restore the contents of their operands."""
        try:
            with get_simulator().observe(self), self:
                yield
        finally:
            for storage, original in self._snapshots.values():
                storage.copy_(original)


def capture_graph(npu_graph: NPUGraph, *_: Any, **__: Any) -> contextlib.AbstractContextManager[None]:
    """Implement `torch.npu.graph`. Its other arguments select a memory pool and a stream, and are ignored."""
    npu_graph.reset()
    return _CaptureMode(npu_graph).capture_calls()
