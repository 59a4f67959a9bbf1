"""Reads a kernel's entry, tiling struct and kernel type from preprocessor output in which their macros are markers."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from ascendsim.host_api.datatypes import DataType
from ascendsim.projects import tiling_keys
from ascendsim.projects.kernel_code import kernel_targets
from ascendsim.projects.layout import is_same_name
from ascendsim.runtime.kernel import KERNEL_TYPES
from ascendsim.support.errors import InputError

_MARKER = re.compile(r"__ascendsim_declares__\s*\(")
_ENTRY_HEAD = re.compile(r"__ascendsim_declares__\s*\(entry\)[^;{]*?\bvoid\s+(?:\w+\s+)*(\w+)\s*\(")
_KERNEL_TYPE_BY_CODE = {
    0: "AIV_ONLY",
    1: "AIC_ONLY",
    4: "MIX_AIV_1_0",
    5: "MIX_AIC_1_0",
    6: "MIX_AIC_1_1",
    7: "MIX_AIC_1_2",
}


@dataclass
class KernelMetadata:
    """The declarations of a kernel, for one tiling key."""

    entry: str
    parameters: list[str]
    template_arguments: list[str] = field(default_factory=list)
    struct: str = ""  # the tiling struct, if the kernel registers one
    kernel_type: str = ""  # KERNEL_TYPE_*, if the kernel declares one
    deterministic: bool = False

    @property
    def instantiated_entry(self) -> str:
        """The name of the entry, with its template arguments."""
        return f"{self.entry}<{', '.join(self.template_arguments)}>" if self.template_arguments else self.entry


def _find_entry(text: str, source: Path, names: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return the name and parameters of the kernel that matches the earliest of `names`, or else of the only one."""
    entries = {head[1]: tiling_keys.split_arguments(text, head.end()) for head in _ENTRY_HEAD.finditer(text)}
    matches = [entry for name in names for entry in entries if is_same_name(entry, name)]
    if not matches and len(entries) != 1:
        message = f"{source} defines no __global__ function named {next(filter(None, names))} for this chip"
        explanation = kernel_targets.explain_missing_entry(source)
        raise InputError(f"{message}: {explanation}" if explanation else message)
    entry = (matches or list(entries))[0]
    return entry, entries[entry]


def _apply_markers(metadata: KernelMetadata, text: str, key: int) -> None:
    """Set the tiling struct and the kernel type. A declaration for the tiling key `key` overrides a default."""
    markers = [tiling_keys.split_arguments(text, marker.end()) for marker in _MARKER.finditer(text)]
    for marker in sorted(markers, key=lambda arguments: arguments[0].endswith("_if")):
        match marker:
            case ["struct", *struct]:
                metadata.struct = ", ".join(struct)
            case ["cores", kernel_type]:
                metadata.kernel_type = kernel_type
            case ["struct_if", condition, *struct]:
                if tiling_keys.evaluate_integer(condition.strip('"').replace("TILING_KEY_VAR", str(key))):
                    metadata.struct = ", ".join(struct)
            case ["cores_if", key_expression, kernel_type]:
                with contextlib.suppress(InputError):
                    if tiling_keys.evaluate_integer(key_expression) == key:
                        metadata.kernel_type = kernel_type


def _find_string_constant(text: str, name: str) -> str | None:
    """Return the last string literal that `text` assigns to the variable `name`."""
    literals = re.findall(rf'\b{name}\s*=\s*"((?:\\.|[^"\\])*)"', text)
    return literals[-1] if literals else None


def _apply_template_declarations(metadata: KernelMetadata, text: str, key: int) -> None:
    """Decode `key` into template arguments, and apply the settings of their ASCENDC_TPL_ARGS_SEL."""
    if (declarations := _find_string_constant(text, "ascendsim_tpl_declared")) is None:
        return
    parameters = tiling_keys.parse_declarations(declarations)
    values = tiling_keys.decode_key(parameters, key)
    selections = _find_string_constant(text, "ascendsim_tpl_selected")
    settings = tiling_keys.find_selection(selections, parameters, values) if selections else {}
    for parameter, value in zip(parameters, values, strict=True):
        metadata.template_arguments.append(DataType(value).cxx if parameter.category == "DATATYPE" else str(value))
        if parameter.category == "KERNEL_TYPE":
            settings["KERNEL_TYPE"] = str(value)
    if "KERNEL_TYPE" in settings:
        code = tiling_keys.evaluate_integer(settings["KERNEL_TYPE"])
        metadata.kernel_type = f"KERNEL_TYPE_{_KERNEL_TYPE_BY_CODE.get(code, code)}"
    metadata.struct = settings.get("TILING_STRUCT", metadata.struct)
    metadata.deterministic = bool(tiling_keys.evaluate_integer(settings.get("DETERMINISTIC", "0")))


def _check_key_has_branch(text: str, key: int, entry: str) -> None:
    """Reject `key` if no TILING_KEY_IS names it, since CANN builds a kernel only for the keys that are named."""
    branch_keys = set()
    for comparison in re.finditer(rf"\b{key}UL == \(", text):
        try:
            branch_keys.add(
                tiling_keys.evaluate_integer(", ".join(tiling_keys.split_arguments(text, comparison.end())))
            )
        except InputError:  # that branch may be for any key
            return
    if branch_keys and key not in branch_keys:
        listing = ", ".join(map(str, sorted(branch_keys)))
        raise InputError(
            f"the tiling function chose the key {key}, and for these types {entry} has branches only for {listing}"
        )


def read_kernel_metadata(text: str, key: int, source: Path, *entry_names: str) -> KernelMetadata:
    """Read the declarations for the tiling key `key` from `text`, the project's part of the preprocessed `source`."""
    metadata = KernelMetadata(*_find_entry(text, source, entry_names))
    _apply_markers(metadata, text, key)
    _apply_template_declarations(metadata, text, key)
    if not metadata.template_arguments:
        _check_key_has_branch(text, key, metadata.entry)
    metadata.kernel_type = metadata.kernel_type.rpartition("::")[2]
    if metadata.kernel_type and metadata.kernel_type not in KERNEL_TYPES:
        message = f"{metadata.entry} is of type {metadata.kernel_type}, which this chip does not have"
        chip_name = kernel_targets.CHIP_BY_KERNEL_TYPE.get(metadata.kernel_type)
        raise InputError(f"{message}; it is for the {chip_name}" if chip_name else message)
    return metadata
