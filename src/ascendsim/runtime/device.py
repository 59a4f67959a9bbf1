"""`Device`: the chip and the simulation settings with which kernels run."""

import os
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from ascendsim import chips
from ascendsim.support.errors import InputError

_MAX_FREQUENCY_MHZ = 100_000
_DEVICE_STACK: ContextVar[tuple[Device, ...]] = ContextVar("devices", default=())


@dataclass(frozen=True)
class Device:
    """A chip and the settings for its simulation. Kernels launched inside `with Device(...)` use it."""

    soc: str = chips.DEFAULT_SOC
    auto_sync: bool = True
    check: bool = True
    profile: bool = False  # requires `check`, because the timing model uses the checker's vector clocks
    threads: int | None = None  # host threads; by default ASCENDSIM_THREADS, or one for each CPU
    frequency_mhz: float | None = None  # for predicted times; by default the chip's
    l2: str = "cold"  # or "warm": each launch starts with as much of its memory in L2 as fits
    chip: chips.Chip = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "chip", chips.get(self.soc))
        if self.profile and not self.check:
            raise InputError("profile=True requires check=True")
        if self.l2 not in ("cold", "warm"):
            raise InputError(f"l2 must be 'cold' or 'warm', got {self.l2!r}")
        if self.frequency_mhz is not None and not 1 <= self.frequency_mhz <= _MAX_FREQUENCY_MHZ:
            raise InputError(f"frequency_mhz must be from 1 to {_MAX_FREQUENCY_MHZ} MHz, got {self.frequency_mhz!r}")

    def __enter__(self) -> Self:
        _DEVICE_STACK.set((*_DEVICE_STACK.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _DEVICE_STACK.set(_DEVICE_STACK.get()[:-1])

    def get_host_thread_count(self) -> int:
        """Return `threads`, or else ASCENDSIM_THREADS, or else the number of CPUs available to this process."""
        requested = str(self.threads) if self.threads is not None else os.environ.get("ASCENDSIM_THREADS")
        if not requested:
            return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if not requested.isdecimal() or int(requested) < 1:
            setting = "ASCENDSIM_THREADS" if self.threads is None else "threads"
            raise InputError(f"{setting} must be an integer of at least 1, got {requested!r}")
        return int(requested)


_DEFAULT_DEVICE = Device()


def get_current_device() -> Device:
    """Return the device of the innermost `with Device(...)` block, or the default device."""
    stack = _DEVICE_STACK.get()
    return stack[-1] if stack else _DEFAULT_DEVICE
