"""The interface between a front end and the runtime: the `Kernel` to launch, and the `LaunchResult`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ascendsim.findings import Finding, Location
from ascendsim.findings.suppressions import Suppression, apply_suppressions

# A C++ build imports this module, and starts before NumPy and the simulator are imported. `lazy` is not sufficient,
# because `dataclass` evaluates annotations.
if TYPE_CHECKING:
    from ascendsim.isa.records import Record
    from ascendsim.profile.run_profile import Profile
    from ascendsim.runtime.core_context import CoreContext

type Frame = tuple[str, int]  # a file name and a line number


class CoreRatio(NamedTuple):
    """The number of cores of each type that run one block."""

    cube_count: int
    vector_count: int

    @property
    def is_mixed(self) -> bool:
        """Whether a block runs on both core types."""
        return self.cube_count > 0 and self.vector_count > 0

    @property
    def core_count(self) -> int:
        """The number of cores of one block."""
        return self.cube_count + self.vector_count


VECTOR_ONLY = CoreRatio(0, 1)
CUBE_ONLY = CoreRatio(1, 0)
MIX_1_1 = CoreRatio(1, 1)
MIX_1_2 = CoreRatio(1, 2)
KERNEL_TYPES = {
    "KERNEL_TYPE_AIV_ONLY": VECTOR_ONLY,
    "KERNEL_TYPE_AIC_ONLY": CUBE_ONLY,
    "KERNEL_TYPE_MIX_AIV_1_0": VECTOR_ONLY,
    "KERNEL_TYPE_MIX_AIC_1_0": CUBE_ONLY,
    "KERNEL_TYPE_MIX_AIC_1_1": MIX_1_1,
    "KERNEL_TYPE_MIX_AIC_1_2": MIX_1_2,
}


@dataclass(frozen=True)
class Kernel:
    """A kernel with its arguments bound. It has either compiled code (`body`) or `run_python_block`."""

    name: str
    # Maps each call site to its stack of the user's source lines, innermost first.
    resolve_sites: Callable[[Iterable[int]], dict[int, list[Frame]]]
    body: int = 0  # the address of a C function that takes the core and `closure`
    closure: int = 0  # the address of the captured arguments
    block_local: tuple[int, int] = (0, 0)  # the address and size of the globals of which each core has a copy
    # Returns the handler of the calls that are written in the kernel language, which is a layer above the runtime.
    # It is called on first use, so that only compiled kernels with such calls import the implementation.
    get_high_level_handler: Callable[[], Callable[[CoreContext, Record], None]] | None = None
    run_python_block: Callable[[CoreContext], None] | None = None
    uses_calling_thread: bool = False  # all blocks run on the thread that launches the kernel
    core_ratio: CoreRatio = VECTOR_ONLY
    # Cube cores run a separate build.
    cube_body: int = 0
    cube_block_local: tuple[int, int] = (0, 0)
    constants: tuple[tuple[int, int], ...] = ()  # the address and size of each build's read-only data


@dataclass
class LaunchResult:
    """The findings and the profile of one launch."""

    kernel: str
    blocks: int
    findings: list[Finding] = field(default_factory=list)
    aborted: bool = False  # a core stopped at a fault
    # For each accessed region, the range of byte offsets that was read and the range that was written.
    footprints: list[tuple[object, range, range]] = field(default_factory=list, repr=False)
    profile: Profile | None = None  # with Device(profile=True), unless the launch was aborted
    origin: str = ""  # for an aclnn function, the source of the kernel: the library or a project's directory

    @property
    def failed(self) -> bool:
        """Whether any finding is an error."""
        return any(finding.is_error for finding in self.findings)

    def apply_suppressions(self, suppressions: Sequence[Suppression]) -> None:
        """Lower the matching errors to warnings, unless the launch was aborted and its outputs are incomplete."""
        if not self.aborted:
            self.findings[:] = apply_suppressions(self.findings, suppressions)


def create_locations(frames: list[Frame], note: str = "") -> list[Location]:
    """Convert a stack, innermost first, to locations. The first has `note`, and the others are its callers."""
    return [Location(*frame, "" if depth else note, is_caller=depth > 0) for depth, frame in enumerate(frames)]
