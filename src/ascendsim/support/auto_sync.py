"""Records whether a kernel ran with the compiler's automatic synchronization, and why."""

from dataclasses import dataclass

DEFAULT_SOURCE = "default"
DEVICE_SOURCE = "Device(auto_sync=False)"
COMMAND_LINE_SOURCE = "--no-auto-sync"


@dataclass(frozen=True)
class AutoSyncSetting:
    """`source` is FILE:LINE of a CMake command, a JSON file, a command-line option, the Device, or "default"."""

    enabled: bool = True
    source: str = DEFAULT_SOURCE

    def apply_device(self, device_auto_sync: bool) -> AutoSyncSetting:
        """Return the setting in effect on a Device whose `auto_sync` is `device_auto_sync`. Off takes precedence."""
        return AutoSyncSetting(False, DEVICE_SOURCE) if self.enabled and not device_auto_sync else self

    def __str__(self) -> str:
        origin = "by default" if self.source == DEFAULT_SOURCE else f"from {self.source}"
        return f"auto-sync is {'on' if self.enabled else 'off'}, {origin}"
