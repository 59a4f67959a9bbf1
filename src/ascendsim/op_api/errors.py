"""The exception for a launch that a hand-written op_api requests, but that cannot run."""

from ascendsim.support.errors import InputError


class UnsupportedLaunchError(InputError):
    """The message is `reason` followed by `advice`. A caller in Python shows only `reason`."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}; {advice}" if advice else reason)
        self.reason = reason
