"""pyasc's device and stream API. Launches are synchronous, so streams have no effect."""

from enum import Enum

from ascendsim.asc.runtime import config
from ascendsim.support.errors import InputError


class Stream:
    """A stream handle. Launches ignore it."""


_DEFAULT_STREAM = Stream()


def current_stream(device_id: int | None = None) -> Stream:
    """Return the default stream."""
    return _DEFAULT_STREAM


def create_stream(priority: int = 0) -> Stream:
    """Return a new stream."""
    return Stream()


def synchronize(stream_handle: Stream | None = None, timeout: int = 0) -> None:
    """Do nothing, because all launches have already completed."""


destroy_stream = synchronize
synchronize_device = synchronize


def is_available() -> bool:
    """Return True, because the simulator is always available."""
    return True


is_model = is_available
is_initialized = is_available


def device_count() -> int:
    """Return the number of simulated devices."""
    return 1


def current_device() -> int:
    """Return the index of the current device."""
    return 0


def set_device(device_id: int) -> None:
    """Select the device `device_id`."""
    if device_id != current_device():
        raise InputError(f"`device_id` must be 0, the simulator's only device, got {device_id}")


def get_soc_version() -> Enum:
    """Return the current chip as a `config.Platform`."""
    return config.Platform(current_platform())


def current_platform() -> str:
    """Return the name of the current chip."""
    return config.current_device().soc
