"""The validation and nesting of `Device`."""

import pytest

from ascendsim import Device, InputError
from ascendsim.runtime.device import get_current_device


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"profile": True, "check": False}, "profile=True requires check=True"),
        ({"l2": "hot"}, "l2 must be 'cold' or 'warm', got 'hot'"),
        ({"frequency_mhz": 0}, "frequency_mhz must be from 1 to 100000 MHz, got 0"),
        ({"threads": 0}, "threads must be an integer of at least 1, got '0'"),
    ],
)
def test_invalid_setting_is_named_with_its_value(settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Device(**settings).get_host_thread_count()


def test_innermost_device_is_current():
    with Device("Ascend910B3") as outer:
        with Device("Ascend910B4") as inner:
            assert get_current_device() is inner
        assert get_current_device() is outer
