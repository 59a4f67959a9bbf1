"""Evaluates expressions whose dtypes the vector unit lacks. A chip uses its AI CPU; here NumPy runs on the host."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendsim.ops.core import types, values
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.values import Value
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.memory import Region

LAUNCH_LABEL = "AI CPU"


def _map_array(tensor: Tensor, address: int) -> np.ndarray[Any, Any]:
    """Return a NumPy view of `tensor`, whose name is bound to `address`."""
    byte_range = tensor.byte_range
    buffer = (ctypes.c_char * len(byte_range)).from_address(address + byte_range.start)
    strides = [stride * tensor.dtype.itemsize for stride in tensor.strides]
    return np.ndarray(tensor.shape, tensor.dtype, memoryview(buffer), tensor.offset - byte_range.start, strides)


def _mark_initialized(region: Region, array: np.ndarray[Any, Any]) -> None:
    """Record that the host wrote the elements of `array` in `region`, one contiguous chunk at a time."""
    if region.allocation.initialized_end >= region.allocation.size:
        return
    by_stride: Any = array.transpose(np.argsort(np.abs(array.strides))[::-1])
    outer_rank = next(axis for axis in range(array.ndim + 1) if by_stride[(*(0,) * axis, ...)].flags.c_contiguous)
    for index in np.ndindex(by_stride.shape[:outer_rank]):
        chunk = by_stride[(*index, ...)]
        region.mark_initialized(chunk.ctypes.data, chunk.nbytes)


@dataclass(frozen=True)
class HostTask:
    """A task that evaluates `results` with NumPy, and reports the byte ranges that it reads and writes."""

    name: str
    results: dict[Tensor, Value]
    shape: Shape
    reduced_axes: Shape

    def _evaluate_node(self, node: Value, sources: list[Any], addresses: dict[str, int]) -> Any:
        if node.tensor:
            return _map_array(node.tensor, addresses[node.tensor.name])
        if node.operation == "constant":
            return np.array(node.number, node.dtype)
        if node.operation == "cast":
            return types.convert_values(sources[0], node.dtype)
        if node.operation in values.REDUCTIONS:
            ufunc = getattr(np, values.REDUCTIONS[node.operation])
            return ufunc.reduce(np.broadcast_to(sources[0], self.shape), self.reduced_axes, node.dtype, keepdims=True)
        return getattr(np, node.operation)(*sources)

    def run(self, addresses: dict[str, int], regions: list[Region]) -> LaunchResult:
        arrays: dict[Value, Any] = {}
        with np.errstate(all="ignore"):
            for node in values.collect_nodes(self.results.values()):
                arrays[node] = self._evaluate_node(node, [arrays[source] for source in node.sources], addresses)
        launch = LaunchResult(f"{self.name} ({LAUNCH_LABEL})", 1)
        for tensor in (*values.collect_loaded_tensors(self.results.values()), *self.results):
            address = addresses[tensor.name]
            byte_range = tensor.byte_range
            region = next(region for region in regions if region.contains_address(address + byte_range.start))
            accessed = range(address + byte_range.start - region.start, address + byte_range.stop - region.start)
            if tensor in self.results:
                _map_array(tensor, address)[...] = arrays[self.results[tensor]]
                _mark_initialized(region, _map_array(tensor, address))
                launch.footprints.append((region, range(0), accessed))
            else:
                launch.footprints.append((region, accessed, range(0)))
        return launch
