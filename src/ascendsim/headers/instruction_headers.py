"""Generates the C++ declarations of the instruction table.

Each generated function only writes its arguments into the core's record, as 64-bit words, and calls the engine.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ascendsim.chips.architecture import Architecture
from ascendsim.headers.template_renderer import render_template
from ascendsim.isa import buffers, data_copy, enums
from ascendsim.isa.definitions import UINT8_RANGE, Param, ParamKind
from ascendsim.isa.dtypes import DType
from ascendsim.isa.table import Op, get_instruction_table
from ascendsim.isa.topology import get_topology
from ascendsim.support.struct_layout import get_word_index

# The C++ type of a parameter, as a format string of its declared type.
_TYPE_FORMATS = {
    ParamKind.TYPE: "class",
    ParamKind.LOCAL: "const AscendC::LocalTensor<{}>&",
    ParamKind.GLOBAL: "const AscendC::GlobalTensor<{}>&",
    ParamKind.SCALAR: "const ::ascendsim::NonDeduced<{}>&",
    ParamKind.BIT_MASK: "::ascendsim::MaskWords",
    ParamKind.STRUCT: "const {}&",
    ParamKind.ARRAY: "const {}*",
    ParamKind.OUTPUT: "{}&",
}
# The conversion of an argument to a word, as a format string of its expression.
_WORD_FORMATS = {ParamKind.TYPE: "::ascendsim::dtype<{}>", ParamKind.SCALAR: "::ascendsim::to_bits({})"}
_TENSOR_KINDS = (ParamKind.LOCAL, ParamKind.GLOBAL)
_TENSOR_TYPE = "::ascendsim::Tensor"


class _FieldStore(NamedTuple):
    """The assignment of a C++ `expression` to the record's field at the dotted `path`."""

    path: str
    expression: str
    cxx_type: str = "int64_t"


@dataclass
class InstructionFunction:
    """The text of one function, as the template instructions.h.j2 needs it."""

    template_header: str
    return_type: str
    name: str
    parameter_list: str
    word_indexes: str  # of each stored field in the record
    word_types: str
    arguments: str  # the overload's index, and then the value of each stored field
    statements_before: list[str]
    statements_after: list[str]


@dataclass
class ParameterStruct:
    """The text of a struct of parameters, such as DataCopyParams."""

    name: str
    is_template: bool
    members: list[str] = field(default_factory=list)
    constructors: list[str] = field(default_factory=list)


def _declare_parameter(param: Param) -> str:
    declaration = f"{_TYPE_FORMATS.get(param.kind, '{}').format(param.type)} {param.name}"
    return f"{declaration} = {param.default}" if param.default else declaration


def _list_stores(param: Param, argument: str) -> Iterator[_FieldStore]:
    """Yield a store for each field of the record that `param` fills. `argument` is its C++ expression."""
    if param.kind is ParamKind.STRUCT:
        for member in param.members:
            yield from _list_stores(member, f"{argument}.{member.name}")
    elif not param.field or param.kind is ParamKind.OUTPUT:
        return
    elif param.size_field:
        yield _FieldStore(param.field, f"{argument}.Packed()", _TENSOR_TYPE)
        yield _FieldStore(param.size_field, f"int64_t({argument}.GetSize())")
    elif param.length:
        for index in range(param.length):
            yield _FieldStore(f"{param.field}.{index}", f"{argument}[{index}]")
    elif param.kind is ParamKind.BIT_MASK:
        yield _FieldStore("mask", f"{argument}.words[0]")
        yield _FieldStore("mask_high", f"{argument}.words[1]")
    elif param.kind in _TENSOR_KINDS:
        yield _FieldStore(param.field, f"{argument}.Packed()", _TENSOR_TYPE)
    else:
        yield _FieldStore(param.field, _WORD_FORMATS.get(param.kind, "int64_t({})").format(argument))


def _list_template_stores(param: Param) -> Iterator[_FieldStore]:
    """Yield the stores for the template parameter `param`.

    A config struct is read at compile time, because clang cannot emit a reference to one that is local to a template.
    """
    for store in _list_stores(param, param.name):
        if param.kind is ParamKind.STRUCT:
            yield _FieldStore(store.path, f"std::integral_constant<int64_t, {store.expression}>::value")
        else:
            yield store


def _list_result_statements(op: Op) -> list[str]:
    """Return the statements that read the output parameters and the return value of `op` from the record."""
    record_type = op.instruction.record
    return_type = op.overload.return_type
    if return_type == "tensor":
        return [f"return ::ascendsim::load_tensor(record + {get_word_index(record_type, 'dst')})"]

    def read_field(cxx_type: str, path: str) -> str:
        return f"::ascendsim::from_bits<{cxx_type}>(record[{get_word_index(record_type, path)}])"

    outputs = [param for param in op.overload.params if param.kind is ParamKind.OUTPUT]
    statements = [f"{param.name} = {read_field(param.type, param.field)}" for param in outputs]
    if return_type != "void":
        statements.append(f"return {read_field(return_type, 'value')}")
    return statements


def _format_parameter_list(op: Op) -> str:
    params = op.overload.params
    text = ", ".join(
        _declare_parameter(param) for param in params if param.kind not in (ParamKind.STACK, ParamKind.DERIVED)
    )
    # A scalar takes its type from the tensors. Without a tensor, the type must be deduced from the scalar.
    if any(param.kind in _TENSOR_KINDS and param.type == "T" for param in params):
        return text
    return re.sub(r"::ascendsim::NonDeduced<(\w+)>", r"\1", text)


def _build_function(op_index: int, op: Op, name: str) -> InstructionFunction:
    """Return the function for the overload `op`, under `name`, which is its own name or an alias."""
    overload = op.overload
    stores = [store for param in overload.template for store in _list_template_stores(param)]
    stores += [store for param in overload.params for store in _list_stores(param, param.name)]
    stores += [_FieldStore(path, str(int(value))) for path, value in overload.fixed_fields.items()]
    template_parameters = ", ".join(map(_declare_parameter, overload.template))
    stack_params = [param for param in overload.params if param.kind is ParamKind.STACK]
    return InstructionFunction(
        template_header=f"template <{template_parameters}>\n" if template_parameters else "",
        return_type=_TENSOR_TYPE if overload.return_type == "tensor" else overload.return_type,
        name=name,
        parameter_list=_format_parameter_list(op),
        word_indexes=", ".join(str(get_word_index(op.instruction.record, store.path)) for store in stores),
        word_types=", ".join(store.cxx_type for store in stores),
        arguments=", ".join([str(op_index), *(store.expression for store in stores)]),
        statements_before=[f"const auto {param.name} = ::ascendsim::stack()" for param in stack_params],
        statements_after=_list_result_statements(op),
    )


def _build_struct(param: Param) -> ParameterStruct:
    """Return the struct type of `param`.

    Its integer members are 64 bits wide, so that the engine sees a value that does not fit the hardware's field.
    """
    struct = ParameterStruct(param.type.removesuffix("<T>"), param.type.endswith("<T>"))
    parameters = {}
    initializers = {}
    for member in param.members:
        name = member.name
        cxx_type = f"LocalTensor<{member.type}>" if member.kind is ParamKind.LOCAL else member.type
        if member.length:
            items = ", ".join(f"{name}_[{index}]" for index in range(member.length))
            struct.members.append(f"{cxx_type} {name}[{member.length}] = {{}}")
            parameters[name] = f"const uint{8 if member.limit == UINT8_RANGE else 16}_t* {name}_"
            initializers[name] = f"{name}{{{items}}}"
            continue
        declaration = f"{cxx_type} {name} = {member.default}" if member.default else f"{cxx_type} {name}"
        struct.members.append(f"union {{ {declaration}; {cxx_type} {member.alias}; }}" if member.alias else declaration)
        parameters[name] = f"const {cxx_type}& {name}_"
        initializers[name] = f"{name}({name}_)"
    default_constructors = [tuple(parameters)]
    if param is data_copy.SLICE_INFO:  # its last member is optional
        default_constructors.append(tuple(parameters)[:-1])
    for names in param.constructors or default_constructors:
        parameter_list = ", ".join(parameters[name] for name in names)
        initializer_list = ", ".join(initializers[name] for name in names)
        struct.constructors.append(f"({parameter_list}) : {initializer_list} {{}}")
    return struct


def _render_enums(architecture: Architecture) -> str:
    positions = {memory: position for position, memory in get_topology(architecture).memory_by_position.items()}
    return render_template(
        "enums",
        enums=enums.EXPORTED_ENUMS,
        Pipe=enums.Pipe,
        pipe_count=enums.PIPE_COUNT,
        dtypes=[dtype for dtype in DType if dtype is not DType.NONE],
        no_handle=buffers.NO_HANDLE,
        pipe_pool=buffers.PIPE_POOL,
        first_positions=[positions[memory] for memory in enums.Hardware],
    )


def render_instruction_headers(architecture: Architecture) -> dict[str, str]:
    """Return the headers for the instruction table of `architecture`, by include path."""
    ops = get_instruction_table(architecture).ops
    functions: defaultdict[tuple[bool, bool], list[InstructionFunction]] = defaultdict(list)
    for op_index, op in enumerate(ops):
        instruction = op.instruction
        for name in (op.name, *instruction.aliases):
            functions[bool(instruction.body), instruction.is_method].append(_build_function(op_index, op, name))
    struct_params = [param for op in ops for param in op.overload.params if param.members and not param.is_external]
    params_by_type = {param.type: param for param in (data_copy.SLICE_INFO, *struct_params)}
    structs = [_build_struct(param) for param in params_by_type.values()]

    def render_group(required_header: str, *, is_high_level: bool, is_method: bool, **variables: object) -> str:
        return render_template(
            "instructions",
            required_header=f"ascendsim/{required_header}",
            namespace="ascendsim::op" if is_method else "AscendC",
            functions=functions[is_high_level, is_method],
            **{"preamble": "", "structs": [], **variables},
        )

    method_preamble = "using AscendC::HardEvent, AscendC::TPosition;"
    return {
        "ascendsim/enums.h": _render_enums(architecture),
        "ascendsim/methods.h": render_group("record.h", is_high_level=False, is_method=True, preamble=method_preamble),
        "ascendsim/instructions.h": render_group("tensors.h", is_high_level=False, is_method=False, structs=structs),
        "ascendsim/high_level_calls.h": render_group("high_level_types.h", is_high_level=True, is_method=False),
        "ascendsim/high_level_methods.h": render_group("high_level_types.h", is_high_level=True, is_method=True),
    }
