"""Generator of `generated.pyi`, which type checkers and editors read. Run `python -m ascendsim.asc.stubs`."""

from collections.abc import Iterator
from pathlib import Path

from ascendsim.asc.datatypes import DTYPE_BY_CXX_NAME
from ascendsim.asc.signatures import ENUMS, FUNCTIONS, REQUIRED, STRUCTS, Signature, get_members, get_signature
from ascendsim.isa import enums

STUB_PATH = Path(__file__).with_name("generated.pyi")
_HEADER = """\
# Written by `python -m ascendsim.asc.stubs`.
# ruff: noqa
# fmt: off
# mypy: disable-error-code="overload-overlap, overload-cannot-match, misc, valid-type"
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, overload

from ascendsim.asc.datatypes import DataType
from ascendsim.asc.operands import GlobalAddress, Params
from ascendsim.asc.tensors import GlobalTensor, LocalTensor"""


def _render_enums() -> Iterator[str]:
    """Yield a re-export of each enumeration that `enums` defines statically, and a definition of each other one."""
    for enum in dict.fromkeys(ENUMS.values()):
        name = enum.__name__
        if getattr(enums, name, None) is enum and enum.__module__ == enums.__name__ and enum is not enums.HardEvent:
            yield f"from {enums.__name__} import {name} as {name}"
        else:
            yield f"class {name}(IntEnum):"
            yield from (f"    {key} = {int(value)}" for key, value in enum.__members__.items())


def _render_structs() -> Iterator[str]:
    for name, struct in STRUCTS.items():
        fields = [f"{member.name}: {member.annotation}" for member in get_members(struct)]
        parameters = ", ".join(f"{field} = ..." for field in fields)
        yield f"class {name}(Params):"
        yield from (f"    {field}" for field in fields)
        if "<" in struct.type:  # a template may take its type first
            for leading in ("self", "self, dtype: DataType"):
                yield "    @overload"
                yield f"    def __init__({leading}, {parameters}) -> None: ..."
        else:
            yield f"    def __init__(self, {parameters}) -> None: ..."


def _get_result_annotation(cxx_type: str) -> str:
    if "*" in cxx_type:
        return "GlobalAddress"
    return "int" if cxx_type in DTYPE_BY_CXX_NAME and not DTYPE_BY_CXX_NAME[cxx_type].is_float() else "Any"


def _render_declaration(name: str, signature: Signature) -> str:
    """Declare one overload. A required argument that follows an optional one becomes keyword-only."""
    parameters: list[str] = []
    follows_optional = False
    for argument in signature.arguments:
        if argument.default is not REQUIRED:
            follows_optional = True
        elif follows_optional and "*" not in parameters:
            parameters.append("*")
        parameters.append(str(argument))
    results = [_get_result_annotation(cxx_type) for _, cxx_type in signature.results]
    return_type = f"tuple[{', '.join(results)}]" if len(results) > 1 else next(iter(results), "None")
    return f"def {name}({', '.join(parameters)}) -> {return_type}: ..."


def _render_functions() -> Iterator[str]:
    for name, overloads in FUNCTIONS.items():
        declarations = dict.fromkeys(_render_declaration(name, get_signature(index)) for index in overloads)
        for declaration in declarations:
            yield f"@overload\n{declaration}" if len(declarations) > 1 else declaration


def render_stub() -> str:
    """Return the contents of `generated.pyi`."""
    return "\n".join([_HEADER, *_render_enums(), *_render_structs(), *_render_functions(), ""])


if __name__ == "__main__":
    STUB_PATH.write_text(render_stub())
