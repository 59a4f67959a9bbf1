"""The instruction definitions. The engine's loops, the C++ declarations and the coverage page are generated from them.

`definitions` and `composite` have the types and constructors, and `table` collects the modules of each family.
"""

from ascendsim.support import cache

# Computed at import, so that generated headers are never cached under the key of sources that changed afterward.
SOURCE_DIGEST = cache.compute_source_digest("support/struct_layout.py", "chips/dtypes.py", "isa/**/*.py")
