"""Reads the compiler options of an operator's kernel from its build files.

Each option is applied, is known to have no effect on results, or is rejected with an error that names it.
"""

import copy
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ascendsim.projects.cmake import operator_cmake
from ascendsim.projects.cmake.evaluator import Call, flatten_arguments
from ascendsim.projects.cmake.variables import is_unknown, split_condition
from ascendsim.projects.kernel_code.compiler_flags import find_reason_to_ignore
from ascendsim.projects.layout import Project, is_same_name
from ascendsim.support import build_events
from ascendsim.support.auto_sync import DEFAULT_SOURCE, AutoSyncSetting
from ascendsim.support.build_events import pause_timeout
from ascendsim.support.errors import InputError

_CONFIG_PATH = "scripts/kernel/binary_config/ascendc_config.json"
_ARCHITECTURE = "2201"
_KERNEL_COMMANDS = ("add_ops_compile_options", "add_kernel_sources", "npu_op_kernel_options", "npu_op_kernel_sources")
_AUTO_SYNC_FLAG = re.compile(r"--cce-auto-sync(?:=(on|true|(?P<off>off|false)))?")
_FLAG_WITH_VALUE = re.compile(r"(-[DUI]|-isystem|-iquote|-include)(.*)")
_SOURCE = "KERNEL_SRC="  # the prefix of a setting that names the kernel's source file
_HOW_TO_DECIDE = f"set its variables with {operator_cmake.CMAKE_ARGS_VARIABLE}='-DNAME=VALUE'"


@dataclass
class KernelOptions:
    """How one operator's kernel is built for one series of chips."""

    auto_sync: bool = True
    defines: dict[str, str | None] = field(default_factory=dict)
    include_dirs: list[Path] = field(default_factory=list)
    source: str = ""
    forced_includes: list[str] = field(default_factory=list)  # the values of -include
    auto_sync_origin: str = field(default="", compare=False)  # FILE:LINE or a JSON file; empty for the default

    def get_auto_sync(self) -> AutoSyncSetting:
        """Return the auto-sync setting with its source."""
        return AutoSyncSetting(self.auto_sync, self.auto_sync_origin or DEFAULT_SOURCE)


class _Setting(NamedTuple):
    """A compiler option, and where it was declared."""

    flag: str
    location: str
    directory: Path  # that a relative path in it refers to
    undecided_condition: str = ""


def _apply_setting(options: KernelOptions, setting: _Setting) -> None:
    flag = setting.flag
    match = _FLAG_WITH_VALUE.fullmatch(flag)
    if match and match[1] in ("-I", "-isystem", "-iquote"):
        # A missing directory is skipped, as by any compiler. The toolkit's directories are replaced by our headers.
        directory = Path(os.path.normpath(setting.directory / match[2]))
        if not is_unknown(flag) and directory.is_dir() and directory not in options.include_dirs:
            options.include_dirs.append(directory)
    elif is_unknown(flag) or "$<" in flag:
        raise InputError(f"{setting.location}: cannot determine the kernel compiler option {flag}; {_HOW_TO_DECIDE}")
    elif flag.startswith(_SOURCE):
        options.source = flag.removeprefix(_SOURCE)
    elif match and match[1] == "-D":
        name, equals, value = match[2].partition("=")
        options.defines[name] = value if equals else None
    elif match and match[1] == "-include":
        if match[2] not in options.forced_includes:
            options.forced_includes.append(match[2])
    elif match:
        options.defines.pop(match[2], None)
    elif auto_sync := _AUTO_SYNC_FLAG.fullmatch(flag):
        options.auto_sync = not auto_sync["off"]
        options.auto_sync_origin = setting.location
    elif not find_reason_to_ignore(flag):
        raise InputError(f"{setting.location}: the kernel compiler option {flag} is not supported by the simulator")


def _split_flags(arguments: list[str], template: _Setting) -> Iterator[_Setting]:
    """Yield a copy of `template` for each option in `arguments`. An option is joined to a separate value."""
    pending_flag = ""
    for argument in arguments:
        condition, text = split_condition(argument)
        for token in text.split():
            flag = pending_flag + token
            pending_flag = flag if (match := _FLAG_WITH_VALUE.fullmatch(flag)) and not match[2] else ""
            if not pending_flag:
                yield template._replace(flag=flag, undecided_condition=condition or template.undecided_condition)


def _read_config_settings(root: Path, operator: str, soc: str) -> Iterator[_Setting]:
    path = root / _CONFIG_PATH
    template = _Setting("", str(path), root)
    try:
        for entry in json.loads(path.read_bytes()) if path.is_file() else []:
            if entry.get("name") != operator or soc not in entry.get("compute_units", [soc]):
                continue
            auto_sync = entry.get("auto_sync")
            auto_sync = auto_sync.get(soc) if isinstance(auto_sync, dict) else auto_sync
            if auto_sync is not None:
                yield template._replace(flag=f"--cce-auto-sync={str(auto_sync).lower()}")
            yield from _split_flags(entry.get("compile_options", {}).get(soc, []), template)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    except (AttributeError, TypeError) as error:
        raise InputError(f"{path} must be a list of objects with name and compile_options: {error}") from None


def _read_command_settings(call: Call, operator: str, soc: str) -> Iterator[_Setting]:
    """Yield the settings of a call of one of the toolkit's commands, if it applies to `operator` and `soc`."""
    # The first argument of an npu_op command is a target, which may be empty.
    arguments = call.arguments[1:] if call.name.startswith("npu_") else call.arguments
    groups = operator_cmake.group_arguments(flatten_arguments(arguments))
    name = (groups.get("OP_NAME") or groups.get("OP_TYPE") or groups[""] or ["ALL"])[0]
    units = [unit.lower() for unit in groups.get("COMPUTE_UNIT") or groups.get("COMPUTE_UNITS") or [soc]]
    is_for_operator = name == "ALL" or is_same_name(name, operator)
    is_for_soc = any(unit.startswith(soc) or unit.replace("-", "_") == f"dav_{_ARCHITECTURE}" for unit in units)
    if not (is_for_operator or is_unknown(name)) or not (is_for_soc or is_unknown(*units)):
        return
    condition = call.undecided_condition if is_for_operator and is_for_soc else call.location
    template = _Setting("", call.location, call.directory, condition)
    yield from _split_flags([*groups[""][1:], *groups.get("OPTIONS", [])], template)
    for value in groups.get("AUTO_SYNC", []):
        if value.lower() != "true":  # the build records only `false`, so `true` overrides nothing
            yield template._replace(flag=f"--cce-auto-sync={value if is_unknown(value) else value.lower()}")
    if files := groups.get("KERNEL_SRC") or groups.get("KERNEL_FILE"):
        yield template._replace(flag=_SOURCE + os.path.join(*groups.get("KERNEL_DIR", []), files[0]))


def _read_registration_settings(calls: list[Call], operator: str) -> Iterator[_Setting]:
    """Yield the settings of sgl_register_operator. A field of the architecture's variant replaces the common one."""
    registrations = [
        (call, operator_cmake.group_arguments(flatten_arguments(call.arguments)))
        for call in calls
        if call.name in ("sgl_register_operator", "sgl_register_operator_variant")
    ]
    identifiers = [
        groups.get("ID")
        for _, groups in registrations
        if any(is_same_name(name, operator) for name in (*groups.get("ID", []), *groups.get("CANN_OP_TYPE", [])))
    ]
    fields = {
        keyword: (call, values)
        for call, groups in registrations
        if groups.get("ID") in identifiers and groups.get("ARCH", [_ARCHITECTURE]) == [_ARCHITECTURE]
        for keyword, values in groups.items()
    }
    for keyword, (call, values) in fields.items():
        template = _Setting("", call.location, call.directory, call.undecided_condition)
        if keyword == "KERNEL_COMPILE_OPTIONS":
            yield from _split_flags(values, template)
        elif keyword == "KERNEL_COMPILE_DEFINITIONS":
            yield from _split_flags([f"-D{value.removeprefix('-D')}" for value in values], template)
        elif keyword == "KERNEL_INCLUDE_DIRECTORIES":
            yield from (template._replace(flag=f"-I{value}") for value in values)
        elif keyword == "KERNEL_SOURCES" and values:
            yield template._replace(flag=f"{_SOURCE}{call.directory / values[0]}")


def _combine_settings(settings: list[_Setting]) -> KernelOptions:
    """Apply `settings` in order. One under an undecidable condition is an error if it would change the result."""
    options = KernelOptions()
    for setting in settings:
        if not setting.undecided_condition:
            _apply_setting(options, setting)
    for setting in settings:
        if setting.undecided_condition:
            _apply_setting(alternative := copy.deepcopy(options), setting)
            if alternative != options:
                raise InputError(
                    f"{setting.location}: the kernel compiler option {setting.flag} depends on a value at "
                    f"{setting.undecided_condition} that cannot be determined without running CMake; {_HOW_TO_DECIDE}"
                )
    return options


@pause_timeout()
def read_kernel_options(project: Project, operator: str, soc: str) -> KernelOptions:
    """Return the options of the kernel of `operator` in a build for the series `soc`, such as "ascend910b"."""
    calls = operator_cmake.list_calls(project.directory, project.root, soc, project.third_party_checkouts)
    settings = list(_read_config_settings(project.root, operator, soc))
    for call in calls:
        if call.name in _KERNEL_COMMANDS:
            settings += _read_command_settings(call, operator, soc)
    options = _combine_settings([*settings, *_read_registration_settings(calls, operator)])
    build_events.notify_auto_sync(operator, options.get_auto_sync())
    return options
