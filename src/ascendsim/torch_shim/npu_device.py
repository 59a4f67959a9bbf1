"""The device "npu". Its tensors are CPU tensors whose storage is tagged. As on a chip, moving a tensor copies it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _device as default_device

NPU = "npu"
CPU = torch.device("cpu")

_NPU_ATTRIBUTE = "_is_on_npu"  # of a storage
# The results of the queries that differ for a tensor on the NPU.
_DEVICE_QUERIES: dict[Any, Callable[[], object]] = {
    torch.Tensor.device.__get__: lambda: torch.device(NPU, 0),
    torch.Tensor.is_cpu.__get__: lambda: False,
    torch.Tensor.get_device: lambda: 0,
}
_is_placement_enabled = False


def is_on_npu(tensor: Any) -> bool:
    """Return whether the storage of `tensor` is tagged as NPU memory."""
    with torch._C.DisableTorchFunction():
        return torch._C._has_storage(tensor) and hasattr(tensor.untyped_storage(), _NPU_ATTRIBUTE)


def _tag_storage(storage: Any) -> None:
    setattr(storage, _NPU_ATTRIBUTE, True)


def _iterate_tensors(value: Any) -> Iterator[Any]:
    """Yield the tensors in `value` and its nested sequences. Sequences of numbers can be long, and are skipped."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list) and value and not isinstance(value[0], int | float):
        for item in value:
            yield from _iterate_tensors(item)


def _is_npu_device(device: Any) -> bool:
    """Return whether `device`, a name, an index or a `torch.device`, is the NPU. Raise for an index other than 0."""
    device = f"{NPU}:{device}" if type(device) is int else device
    if not isinstance(device, str | torch.device) or str(device).partition(":")[0] != NPU:
        return False
    if torch.device(device).index:
        raise RuntimeError(f"the device must be npu:0 because ascendsim simulates one NPU, got {device}")
    return True


def restore_storage(storage: Any, location: str) -> Any:
    """The deserializer for `torch.load`: return `storage` on the NPU, or None if `location` is another device."""
    if not _is_npu_device(location):
        return None
    _tag_storage(storage)
    return storage


def _move_result(result: Any, to_npu: bool, operands: list[Any]) -> Any:
    """Return `result` on the requested device. It is copied if its memory belongs to an object on the other device."""
    if not torch._C._has_storage(result) or not result.is_cpu or is_on_npu(result) == to_npu:
        return result
    storage = result.untyped_storage()
    if (
        not to_npu
        or not storage.resizable()  # it belongs to another object, such as a NumPy array
        or any(torch._C._has_storage(operand) and operand.untyped_storage() is storage for operand in operands)
    ):
        result = result.clone()
    if to_npu:
        _tag_storage(result.untyped_storage())
    return result


def _has_target_device(function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Return whether the call specifies the device of its result."""
    if function in (torch.Tensor.to, torch.Tensor.type_as) and len(args) > 1 and not isinstance(args[1], torch.dtype):
        return True
    return function is torch.Tensor.cpu or (kwargs.get("device") is not None and function is not torch.device)


def _call_with_target_device(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Run the call on the CPU, and move its result to the device that the call specifies."""
    target = kwargs.get("device")
    if target is None:
        target = CPU if function is torch.Tensor.cpu else args[1]
    to_npu = is_on_npu(target) if isinstance(target, torch.Tensor) else _is_npu_device(target)
    if _is_npu_device(kwargs.get("device")):
        kwargs = kwargs | {"device": CPU}
    elif _is_npu_device(target):
        args = (args[0], CPU, *args[2:])
    result = function(*args, **kwargs)
    if not isinstance(result, torch.Tensor) or result is kwargs.get("out"):
        return result
    return _move_result(result, to_npu, list(_iterate_tensors(args)))


def _propagate_device(results: list[Any], operands: list[Any]) -> None:
    """If any of `operands` is on the NPU, tag the new storages in `results`."""
    if any(map(is_on_npu, operands)):
        operand_storages = {id(operand.untyped_storage()) for operand in operands if torch._C._has_storage(operand)}
        for result in filter(torch._C._has_storage, results):
            if id(result.untyped_storage()) not in operand_storages:
                _tag_storage(result.untyped_storage())


class PlacementMode(torch.overrides.TorchFunctionMode):
    """Places a result on the device that the call specifies, or otherwise on the NPU if any operand is there."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _DEVICE_QUERIES and is_on_npu(args[0]):
            return _DEVICE_QUERIES[function]()
        if function is torch.Tensor.pin_memory:  # the simulator can access all host memory
            return args[0].clone()
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        # The mode of torch.set_default_device runs after this one, which is too late.
        default = default_device.CURRENT_DEVICE
        if default and kwargs.get("device") is None and function in default_device._device_constructors():
            kwargs = kwargs | {"device": default}
        if function is torch._C._nn._parse_to:  # Module.to parses its arguments with this, and then moves each tensor
            return function(*args, **kwargs)
        if _has_target_device(function, args, kwargs):
            return _call_with_target_device(function, args, kwargs)
        result = function(*args, **kwargs)
        if results := list(_iterate_tensors(result)):
            operands = [tensor for value in (*args, *kwargs.values()) for tensor in _iterate_tensors(value)]
            _propagate_device(results, operands)
        return result


def enable_placement() -> None:
    """Enter `PlacementMode` permanently, on the calling thread."""
    global _is_placement_enabled
    _is_placement_enabled = True
    PlacementMode().__enter__()


def resume_placement() -> Any:
    """Return a context manager for the body of an operator, in which PyTorch has suspended `PlacementMode`."""
    return PlacementMode() if _is_placement_enabled else contextlib.nullcontext()
