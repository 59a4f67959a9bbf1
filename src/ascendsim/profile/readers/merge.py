"""Merges the partial descriptions of one kernel that come from several files or blocks."""

from collections.abc import Sequence

from ascendsim.profile.model import Core, Kernel
from ascendsim.support.errors import InputError


def get_core_key(core: Core) -> tuple[int, str]:
    """Return the key that identifies `core` within a kernel."""
    return core.block, core.name


def create_core(block: int, name: str) -> Core:
    """Create a core without metrics from a `name` such as "vector1" or "cube"."""
    name = name.strip().lower()
    core_type = name.rstrip("0123456789")
    if core_type not in ("cube", "vector") or len(name) > len(core_type) + 3:
        raise InputError(f"expected a core name such as cube0 or vector1, got {name[:40]!r}")
    return Core(block, core_type, int(name[len(core_type) :] or 0))


def fill_missing[Record: (Core, Kernel)](first: Record, second: Record) -> Record:
    """Return a copy of `first` whose missing fields are taken from `second`."""
    # None, empty strings and empty collections are missing. Zero is a value.
    fields = vars(second) | {name: value for name, value in vars(first).items() if value or value == 0}
    if isinstance(first, Core) and isinstance(second, Core):
        fields["busy"] = second.busy | first.busy
    return type(first)(**fields)


def merge_cores(parts: Sequence[Sequence[Core]]) -> list[Core]:
    """Merge the cores that have the same key. Earlier `parts` take precedence."""
    merged: dict[tuple[int, str], Core] = {}
    for part in parts:
        for core in part:
            merged[get_core_key(core)] = fill_missing(merged.get(get_core_key(core), core), core)
    return list(merged.values())


def add_core_details(cores: list[Core], details: list[Core]) -> list[Core]:
    """Fill the missing metrics of `cores` from `details`, or return `details` if `cores` is empty.

    A core whose cycles differ from those in `details` is the sum of several blocks, so it remains unchanged.
    """
    details_by_key = {get_core_key(core): core for core in details}

    def add_details(core: Core) -> Core:
        other = details_by_key.get(get_core_key(core), core)
        cycles_match = core.cycles is None or other.cycles is None or abs(core.cycles - other.cycles) <= 1
        return fill_missing(core, other) if cycles_match else core

    return [add_details(core) for core in cores] or details


def merge_kernels(parts: Sequence[Kernel]) -> Kernel:
    """Merge descriptions of the same launch. Earlier `parts` take precedence."""
    kernel = parts[0]
    for part in parts[1:]:
        kernel.cores = add_core_details(kernel.cores, part.cores)
        kernel = fill_missing(kernel, part)
        kernel.predicted |= part.predicted
    return kernel
