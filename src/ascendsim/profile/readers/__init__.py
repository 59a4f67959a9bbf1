"""Detects the format of a file or directory, and reads it into a Profile."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct

from ascendsim.profile import container, native
from ascendsim.profile.container import BlockType
from ascendsim.profile.input_files import decode_json, prefix_errors_with_path, read_bytes
from ascendsim.profile.model import Kernel
from ascendsim.profile.readers import hardware_blocks, occupancy, operator_csv, simulator, whole_model
from ascendsim.profile.readers.csv_table import CsvTable
from ascendsim.profile.readers.merge import merge_kernels
from ascendsim.profile.run_profile import Profile
from ascendsim.support.errors import InputError

_WHOLE_MODEL_FILE_PATTERN = re.compile(r"(kernel_details|op_summary).*\.csv", re.IGNORECASE)
_SUPPORTED_FORMATS = "visualize_data.bin, msprof's CSV files, inter-core JSON or a trace.json"

type _LaunchKey = tuple[str, int]  # the name of the run's OPPROF directory, and the launch index


class _FormatKeys(Struct):
    """The top-level keys that identify the format of a JSON file."""

    traceEvents: Raw = Raw()
    op_detail: Raw = Raw()
    input: Raw = Raw()  # inter-core load that is saved together with Insight's response


def read(path: str | os.PathLike[str]) -> Profile:
    """Read a profile file, or all profiles in a directory tree. Raise InputError for missing or invalid input."""
    path = Path(path)
    with prefix_errors_with_path(path):
        if path.is_dir():
            kernels = [kernel for _, kernel in sorted(_search_directory(path), key=lambda item: item[0])]
        else:
            kernels = _read_file(path)
        if not kernels:
            raise InputError(f"no profile found; expected {_SUPPORTED_FORMATS}")
    for kernel in kernels:
        kernel.local = False
    return Profile(kernels)


def _get_natural_sort_key(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _raise_listing_error(error: OSError) -> None:
    raise InputError(f"cannot list {error.filename}: {error.strerror}")


def _search_directory(root: Path) -> Iterator[tuple[_LaunchKey, Kernel]]:
    """Yield each kernel in the tree `root`, with a key that sorts by run and then by launch."""
    for directory_name, child_names, file_names in os.walk(root, onerror=_raise_listing_error):
        directory = Path(directory_name)
        visible = sorted((name for name in child_names if not name.startswith((".", "__"))), key=_get_natural_sort_key)
        files = [directory / name for name in sorted(file_names, key=_get_natural_sort_key) if not name.startswith(".")]
        core_directories = [directory / name for name in visible if simulator.CORE_NAME_PATTERN.fullmatch(name)]
        child_names[:] = [name for name in visible if directory / name not in core_directories]
        run_name = next((part for part in directory.relative_to(root).parts if part.startswith("OPPROF_")), "")
        if launch := _read_launch(directory, files, core_directories):
            launch_index, kernel = launch
            yield (run_name, launch_index), kernel
        for file in files:
            if _WHOLE_MODEL_FILE_PATTERN.fullmatch(file.name):
                yield from (((run_name, 0), kernel) for kernel in _read_file(file))


def _read_launch(directory: Path, files: list[Path], core_directories: list[Path]) -> tuple[int, Kernel] | None:
    """Merge the files of one launch, and return its index and kernel. Return None if `directory` has no launch."""
    parts = []
    for file in files:
        if file.match("visualize_data*.bin"):
            with prefix_errors_with_path(file):
                reader = container.BlockReader(file)
                if BlockType.NATIVE_KERNEL in reader:
                    return native.unpack_kernel(reader)
                parts.append(_read_blocks(reader))
    if tables := [CsvTable(file) for file in files if operator_csv.FILE_NAME_PATTERN.fullmatch(file.name)]:
        parts.append(operator_csv.read_kernel(tables))
    if not parts and directory / "trace.json" in files:
        parts += _read_file(directory / "trace.json")
    if not parts and (core_directories or simulator.CORE_NAME_PATTERN.fullmatch(directory.name)):
        parts.append(simulator.read_core_directories(core_directories or [directory]))
    return (0, _set_default_name(merge_kernels(parts), directory)) if parts else None


def _set_default_name(kernel: Kernel, path: Path) -> Kernel:
    """Name an unnamed kernel after the last component of `path` that is neither a number nor "simulator"."""
    candidates = (part for part in reversed(path.resolve().parts) if part != "simulator" and not part.isdigit())
    kernel.name = kernel.name or os.fsencode(next(candidates)).decode(errors="replace")
    return kernel


def _read_blocks(reader: container.BlockReader) -> Kernel:
    if BlockType.NATIVE_KERNEL in reader:
        return native.unpack_kernel(reader)[1]
    kernel = simulator.add_simulator_blocks(hardware_blocks.read_kernel(reader), reader)
    if not (kernel.name or kernel.cores or kernel.lines):
        raise InputError("no block describes a kernel, its cores or its instructions")
    return kernel


def _read_file(path: Path) -> list[Kernel]:
    """Read one file. Its suffix selects the format, and for a CSV file also its columns."""
    suffix = path.suffix.lower()
    with prefix_errors_with_path(path):
        if suffix == ".bin":
            return [_set_default_name(_read_blocks(container.BlockReader(path)), path)]
        if suffix == ".json":
            return [_set_default_name(_read_json(path), path)]
        if suffix not in (".csv", ".tsv", ".txt"):
            path.stat()  # report a missing file before an unsupported suffix
            raise InputError(f"not a .bin, .csv or .json file; expected {_SUPPORTED_FORMATS}")
        table = CsvTable(path)
        if table.has_column("instr"):
            return [_set_default_name(simulator.read_instructions(table), path)]
        if table.has_column("block_id") or not table.has_column("Accelerator Core", "Task Type"):
            return [_set_default_name(operator_csv.read_kernel([table]), path)]
        return whole_model.read_kernels(table)


def _read_json(path: Path) -> Kernel:
    data = read_bytes(path)
    keys = decode_json(data, _FormatKeys | list[Raw])
    if isinstance(keys, list) or keys.traceEvents:
        return simulator.read_trace(data, path.absolute().parent.name)
    if not (keys.op_detail or keys.input):
        raise InputError("the JSON has neither `op_detail` (inter-core load) nor `traceEvents` (a trace)")
    return occupancy.read_kernel(data if keys.op_detail else bytes(keys.input))
