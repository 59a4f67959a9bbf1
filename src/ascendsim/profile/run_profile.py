"""`Profile`: the launches of a run."""

from dataclasses import dataclass

from ascendsim.profile.model import Kernel
lazy from ascendsim.profile import report


@dataclass
class Profile:
    """The launches of one or more runs, in launch order. A notebook displays it as the HTML report."""

    kernels: list[Kernel]

    @property
    def duration_us(self) -> float | None:
        """The total time of the launches whose duration is known."""
        times = [kernel.duration_us for kernel in self.kernels if kernel.duration_us is not None]
        return sum(times) if times else None

    def __repr__(self) -> str:
        return f"<Profile of {len(self.kernels)} kernel(s), {self.duration_us} us>"

    def _repr_html_(self) -> str:
        return report.render_iframe(self)
