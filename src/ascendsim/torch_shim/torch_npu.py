"""The parts of `torch_npu` and `torch.npu` that operator tests use. The public names are torch_npu's."""

import contextlib
import functools
import sys
import time
import unittest
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.utils import backend_registration

from ascendsim.runtime.device import get_current_device
from ascendsim.torch_shim import graphs, npu_device
from ascendsim.torch_shim.formats import FRACTAL_NZ, ND, get_npu_format, set_npu_format

# A launch ends before it returns, and PyTorch's CPU allocator has no cache.
_NO_OP_FUNCTIONS = (
    "empty_cache",
    "init",
    "reset_max_memory_allocated",
    "reset_peak_memory_stats",
    "set_compile_mode",
    "set_op_timeout_ms",
    "synchronize",
)


def _do_nothing(*_: Any, **__: Any) -> None:
    pass


class Stream:
    """A stream that is always idle."""

    npu_stream = 0
    __init__ = _do_nothing
    synchronize = _do_nothing
    wait_stream = _do_nothing
    wait_event = _do_nothing

    def query(self) -> bool:
        """Return True: all tasks have finished."""
        return True


class Event:
    """An event that is always complete. It measures the time of the simulation, not that of the chip."""

    __init__ = _do_nothing
    synchronize = _do_nothing
    wait = _do_nothing

    def record(self, stream: Stream | None = None) -> None:
        """Record the current time."""
        self._time_seconds = time.perf_counter()

    def query(self) -> bool:
        """Return True: the event has occurred."""
        return True

    def elapsed_time(self, end: Event) -> float:
        """Return the milliseconds from this event to `end`."""
        return (end._time_seconds - self._time_seconds) * 1e3


class TestCase(unittest.TestCase):
    """The base class `torch_npu.testing.testcase.TestCase`."""

    def assertRtolEqual(self, x: Any, y: Any, prec: float = 1e-4, prec16: float = 1e-3) -> None:
        """Assert that every element is within the tolerance, which is stricter than torch_npu. Integers must match."""
        pairs = zip(x, y, strict=True) if isinstance(x, list | tuple) else [(x, y)]
        for pair in pairs:
            actual, expected = (torch.as_tensor(value).cpu() for value in pair)
            tolerance = 0.0
            if actual.is_floating_point():
                tolerance = prec16 if actual.element_size() == 2 else prec
            torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def _normalize_device(device: Any = None) -> Any:
    return torch.device(npu_device.NPU, device or 0) if isinstance(device, int | None) else device


def _set_device(device: Any) -> None:
    torch.empty(0, device=_normalize_device(device))  # raises for an index other than 0


def _enter_device(device: Any) -> contextlib.nullcontext[None]:
    _set_device(device)
    return contextlib.nullcontext()


def _get_device_properties(device: Any = None) -> SimpleNamespace:
    chip = get_current_device().chip
    return SimpleNamespace(
        name=chip.name,
        total_memory=chip.hbm_bytes,
        cube_core_num=chip.cube_cores,
        vector_core_num=chip.vector_cores,
        L2_cache_size=chip.l2_bytes,
    )


def _get_memory_info(device: Any = None) -> tuple[int, int]:
    """Return the free and total bytes of HBM. They are equal, because tensors are in host memory."""
    hbm_bytes = get_current_device().chip.hbm_bytes
    return hbm_bytes, hbm_bytes


def _set_seed(seed: int) -> None:
    """Seed the CPU's generator, which also generates the random tensors on the NPU."""
    torch.default_generator.manual_seed(seed)


def _move_to_npu(value: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return value.to(_normalize_device(device))


def npu_format_cast(tensor: Any, acl_format: int) -> Any:
    """Return `tensor` in `acl_format`, with the same values and shape. A bound operator converts the layout."""
    if int(acl_format) not in (ND, FRACTAL_NZ):
        raise NotImplementedError(
            f"acl_format must be ND ({ND}) or FRACTAL_NZ ({FRACTAL_NZ}) in ascendsim, got {acl_format}"
        )
    if get_npu_format(tensor) == int(acl_format):
        return tensor
    result = tensor.clone(memory_format=torch.contiguous_format)
    set_npu_format(result, int(acl_format))
    return result


def _define_members(module: ModuleType, /, **members: Any) -> ModuleType:
    """Add `members` to `module`, and make an access to any other name raise an explanatory error."""

    def raise_missing_member(member: str) -> Any:
        raise AttributeError(
            f"ascendsim does not implement {module.__name__}.{member}; torch_npu's operators are not simulated"
        )

    vars(module).update(members, __getattr__=raise_missing_member)
    return module


_NPU_MODULE = _define_members(
    ModuleType("torch.npu"),
    **dict.fromkeys(_NO_OP_FUNCTIONS, _do_nothing),
    **dict.fromkeys(["is_available", "is_initialized", "is_bf16_supported"], lambda: True),
    **dict.fromkeys(["current_stream", "default_stream"], Stream),
    **dict.fromkeys(["manual_seed", "manual_seed_all"], _set_seed),
    get_rng_state=lambda device=None: torch.get_rng_state(),
    set_rng_state=lambda new_state, device=None: torch.set_rng_state(new_state),
    mem_get_info=_get_memory_info,
    graph=graphs.capture_graph,
    NPUGraph=graphs.NPUGraph,
    _is_in_bad_fork=lambda: False,
    config=SimpleNamespace(allow_internal_format=False),
    current_device=lambda: 0,
    device_count=lambda: 1,
    device=_enter_device,
    set_device=_set_device,
    get_device_name=lambda device=None: _get_device_properties().name,
    get_device_properties=_get_device_properties,
    stream=lambda stream: contextlib.nullcontext(),
    Stream=Stream,
    Event=Event,
)


def populate_module(module: ModuleType) -> None:
    """Define the members of `module`, the empty `torch_npu`, and register its submodules."""
    testcase = _define_members(ModuleType("torch_npu.testing.testcase"), TestCase=TestCase, run_tests=unittest.main)
    testing = _define_members(ModuleType("torch_npu.testing"), testcase=testcase, __path__=[])
    sys.modules.update({"torch_npu.npu": _NPU_MODULE, testing.__name__: testing, testcase.__name__: testcase})
    _define_members(
        module,
        npu=_NPU_MODULE,
        testing=testing,
        Format=SimpleNamespace(ND=ND, FRACTAL_NZ=FRACTAL_NZ),
        npu_format_cast=npu_format_cast,
        get_npu_format=get_npu_format,
    )


@functools.cache
def register_npu_device() -> None:
    """Add the device "npu" and `torch.npu` to PyTorch. Later calls have no effect."""
    torch.utils.rename_privateuse1_backend(npu_device.NPU)
    torch._register_device_module(npu_device.NPU, _NPU_MODULE)
    if hasattr(torch._C, "_acc"):  # in newer releases, torch.compile queries the device of every accelerator
        torch._C._acc.register_python_privateuseone_hook(backend_registration._DummyPrivateUse1Hook())
        torch._C._acc.register_python_privateuseone_device_guard(backend_registration._DummyDeviceGuard())
    torch.serialization.register_package(0, lambda storage: None, npu_device.restore_storage)
    torch.Tensor.npu = _move_to_npu
    torch.nn.Module.npu = _move_to_npu
    torch.Tensor.is_npu = property(npu_device.is_on_npu)
    npu_device.enable_placement()
