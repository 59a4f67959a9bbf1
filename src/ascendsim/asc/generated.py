"""The instruction table's functions, structs and enumerations, under pyasc's names. `generated.pyi` lists them."""

from ascendsim.asc.calls import create_instruction_function
from ascendsim.asc.signatures import ENUMS, FUNCTIONS, STRUCTS
from ascendsim.asc.structs import get_struct_class

_DEFINITIONS = {
    **{enum.__name__: enum for enum in ENUMS.values()},
    **{name: get_struct_class(name) for name in STRUCTS},
    **{name: create_instruction_function(name, overloads) for name, overloads in FUNCTIONS.items()},
}
globals().update(_DEFINITIONS)
__all__ = list(_DEFINITIONS)
