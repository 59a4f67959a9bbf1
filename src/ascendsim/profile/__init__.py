"""Reads, analyzes, reports and writes profiles, both measured by msprof and predicted by the timing model."""

from ascendsim.profile.advice import Advice, advise
from ascendsim.profile.model import Kernel
from ascendsim.profile.readers import read
from ascendsim.profile.run_profile import Profile
from ascendsim.profile.writers import write

__all__ = ["Advice", "Kernel", "Profile", "advise", "read", "write"]
