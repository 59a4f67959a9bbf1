"""Generates the kernel's declarations of the structs that host code defines with BEGIN_TILING_DATA_DEF."""

import re
from collections import defaultdict
from typing import NamedTuple

from ascendsim.isa import tilings
from ascendsim.projects.host_code.host_calls import HostCallHandler, host_call
from ascendsim.runtime.kernel_output import read_c_string


class _Field(NamedTuple):
    type_name: str
    length: int  # -1 unless it is an array
    is_struct: bool

    def render_declaration(self, name: str) -> str:
        alignment = "alignas(8) " if self.is_struct else ""
        extent = f"[{self.length}]" if self.length >= 0 else ""
        return f"    {alignment}{self.type_name} {name}{extent} = {{}};\n"


class TilingStructs(HostCallHandler):
    """The tiling structs that one host library registers."""

    def __init__(self) -> None:
        self._fields_by_struct: dict[str, dict[str, _Field]] = defaultdict(dict)
        self._struct_by_operator: dict[str, str] = {}  # by OPERATOR, or by OPERATOR_KEY for one tiling key

    @host_call("field")
    def register_field(self, struct: int, field_type: int, name: int, length: int, is_struct: int) -> None:
        type_name = read_c_string(field_type).rpartition("::")[2] if is_struct else read_c_string(field_type)
        self._fields_by_struct[read_c_string(struct)][read_c_string(name)] = _Field(type_name, length, bool(is_struct))

    @host_call("tiling_class")
    def register_struct(self, operator: int, struct: int) -> None:
        self._struct_by_operator[read_c_string(operator)] = read_c_string(struct)

    def get_default_struct(self, operator: str, key: int | None = None) -> str | None:
        """Return the name of the struct that GET_TILING_DATA declares for the tiling key `key`."""
        return self._struct_by_operator.get(f"{operator}_{key}", self._struct_by_operator.get(operator))

    def render_declarations(self, operator: str) -> str:
        """Render the structs of `operator`, each after the structs that it contains."""
        declarations: dict[str, str] = {}

        def declare_struct(struct: str) -> None:
            is_builtin = struct in tilings.STRUCTS and struct not in self._fields_by_struct
            if is_builtin or struct in declarations:
                return
            members = ""
            for name, field in self._fields_by_struct[struct].items():
                if field.is_struct:
                    declare_struct(field.type_name)
                members += field.render_declaration(name)
            declarations[struct] = f"struct {struct} {{\n{members}}};\n"

        for name, struct in self._struct_by_operator.items():
            if re.fullmatch(rf"{operator}(_\d+)?", name):
                declare_struct(struct)
        return "".join(declarations.values())

    def render_header(self, operator: str, key: int | None = None) -> str:
        """Render the equivalent of the header that CANN generates and includes before the kernel."""
        header = '#include "ascendsim/tiling_data.h"\n#include "kernel_tiling/kernel_tiling.h"\n'
        header += self.render_declarations(operator)
        if default_struct := self.get_default_struct(operator, key):
            header += f"#define ASCENDSIM_TILING_STRUCT {default_struct}\n"
        return header
