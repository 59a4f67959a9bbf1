"""Starts gdb on a built program."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ascendsim.engine import state
from ascendsim.isa.enums import Register, TPosition
from ascendsim.loader.symbolizer import SYSTEM_DIRECTORIES
from ascendsim.runtime.device import Device
from ascendsim.support import cache
from ascendsim.support.errors import InputError
from ascendsim.toolchain.options import split_arguments

_SCRIPT_PATH = Path(__file__).with_name("in_gdb.py")


def get_gdb_command() -> list[str]:
    """Return the debugger and its options, from the variable GDB. Raise `InputError` if it is not installed."""
    configured = os.environ.get("GDB", "").strip() or "gdb"
    command = (
        [configured] if shutil.which(configured) else split_arguments(configured, "GDB")
    )  # a path can contain spaces
    if not shutil.which(command[0]):
        raise InputError(f"the debugger {command[0]} was not found; install gdb, or set GDB")
    return command


def _collect_settings(program: Path, device: Device) -> dict[str, Any]:
    """Return the settings for `inferior` and for `in_gdb`, which cannot import the engine's struct layouts."""
    structs = (
        state.ArchitecturalState,
        state.CheckerState,
        state.Core,
        state.Launch,
        state.CoreDescription,
        state.LocalMemory,
        state.Allocation,
    )
    return {
        "program": str(program),
        "device": {"soc": device.soc, "auto_sync": device.auto_sync, "check": device.check, "threads": 1},
        "hidden": [f"{cache.get_directory('headers')}/", *SYSTEM_DIRECTORIES],
        "sizes": {struct.__name__: ctypes.sizeof(struct) for struct in structs},
        "offsets": {
            f"{struct.__name__}.{name}": member.offset for struct in structs for name, member in struct.members.items()
        },
        "registers": {register.name: register.value for register in Register},
        "positions": [position.name for position in sorted(TPosition) if position < TPosition.MAX],
        "poison": state.POISON_BYTE,
    }


def debug_program(program: Path, arguments: Sequence[str], device: Device) -> NoReturn:
    """Replace this process by gdb, which runs `program` on `device` with `arguments` as its `argv`."""
    debugger, *user_options = get_gdb_command()
    inferior = [sys.executable, "-P", "-m", "ascendsim.debugger.inferior", str(program), *arguments]
    # Skip the gdb script of the Python interpreter, but not that of the C++ library, which is loaded later.
    auto_load_options = ["-iex", "set auto-load python-scripts off", "-ex", "set auto-load python-scripts on"]
    options = ["-q", "-return-child-result", *auto_load_options, "-x", str(_SCRIPT_PATH), *user_options]
    environment = os.environ | {"ASCENDSIM_DEBUG": json.dumps(_collect_settings(program, device))}
    os.execvpe(debugger, [debugger, *options, "--args", *inferior], environment)
