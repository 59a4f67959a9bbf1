"""The definitions of the high-level vector API. Their bodies, in `asc.adv`, issue base instructions."""

from ascendsim.isa.definitions import define_instruction
from ascendsim.isa.high_level import (
    layout_transforms,
    math_functions,
    normalization,
    quantization,
    reduction,
    selection,
    softmax,
    sorting,
)
from ascendsim.isa.records import Record

APIS = [
    *math_functions.INSTRUCTIONS,
    *softmax.INSTRUCTIONS,
    *normalization.INSTRUCTIONS,
    *reduction.INSTRUCTIONS,
    *sorting.INSTRUCTIONS,
    *quantization.INSTRUCTIONS,
    *selection.INSTRUCTIONS,
    *layout_transforms.INSTRUCTIONS,
]
INSTRUCTIONS = [
    *APIS,
    define_instruction("FreeUb", "trace.replay.get_free_ub", Record, pipe=None, return_type="tensor", is_method=True),
]
