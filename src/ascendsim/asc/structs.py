"""Dataclasses generated from the parameter structs of the instruction table."""

import dataclasses
import functools
from typing import Any

from ascendsim.asc.datatypes import DataType
from ascendsim.asc.operands import Params
from ascendsim.asc.signatures import (
    REQUIRED,
    STRUCTS,
    SYNONYMS,
    Argument,
    get_members,
    get_struct_name,
    to_python_name,
)
from ascendsim.isa.definitions import ParamKind
from ascendsim.isa.enums import CO2Layout

_CLASS_METHODS: dict[str, dict[str, Any]] = {
    "FixpipeConfig": {
        "cfg_nz": classmethod(lambda cls: cls(CO2Layout.NZ)),
        "cfg_row_major": classmethod(lambda cls: cls(CO2Layout.ROW_MAJOR)),
    }
}


def _get_field_default(member: Argument) -> Any:
    param = member.param
    if param.members:
        return dataclasses.field(default_factory=get_struct_class(get_struct_name(param)))
    if param.length:
        return dataclasses.field(default_factory=lambda: [0] * param.length)
    if param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL):
        return None
    return 0 if member.default is REQUIRED else member.default


def _collect_aliases(members: list[Argument]) -> dict[str, str]:
    """Map each alternative name of one of `members` to that member's name."""
    names = [member.name for member in members]
    aliases: dict[str, str] = {}
    for group in SYNONYMS:
        for name in names:
            if name in group:
                aliases |= {synonym: name for synonym in group if synonym not in names}
    return aliases | {to_python_name(member.param.alias): member.name for member in members if member.param.alias}


def _create_alias_property(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


@functools.cache
def get_struct_class(name: str) -> Any:
    """Return the dataclass for the struct `name`. Its constructor and attributes also accept the members' aliases."""
    members = get_members(STRUCTS[name])
    aliases = _collect_aliases(members)
    alias_properties = {alias: _create_alias_property(member_name) for alias, member_name in aliases.items()}
    struct_class = dataclasses.make_dataclass(
        name,
        [(member.name, member.annotation, _get_field_default(member)) for member in members],
        bases=(Params,),
        namespace=alias_properties | _CLASS_METHODS.get(name, {}),
        slots=True,
    )
    generated_init = struct_class.__init__  # type: ignore[misc]

    @functools.wraps(generated_init)
    def init_with_aliases(self: Any, *args: Any, dtype: DataType | None = None, **kwargs: Any) -> None:
        # In pyasc, some template structs take their type first. Here the call's tensors determine it.
        if args and isinstance(args[0], DataType):
            args = args[1:]
        generated_init(self, *args, **{aliases.get(key, key): value for key, value in kwargs.items()})

    is_template = "<" in STRUCTS[name].type
    if aliases or is_template:
        struct_class.__init__ = init_with_aliases  # type: ignore[misc]
    return struct_class
