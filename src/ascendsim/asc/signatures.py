"""Python signatures of the instruction table's overloads: pyasc's names, argument order and accepted types."""

import functools
import keyword
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascendsim.asc.datatypes import DTYPE_BY_CXX_NAME, DataType
from ascendsim.asc.operands import GlobalAddress, Params, Tensor
from ascendsim.chips.architecture import get_architecture
from ascendsim.isa import data_copy, enums
from ascendsim.isa.definitions import Param, ParamKind
from ascendsim.isa.table import get_instruction_table

PipeID: Any = IntEnum("PipeID", {f"PIPE_{pipe.name}": pipe.value for pipe in enums.Pipe})  # type: ignore[misc]
# Python enumerations by C++ type name.
ENUMS: dict[str, Any] = {scope + enum.__name__: enum for scope in ("", "AscendC::") for enum in enums.EXPORTED_ENUMS}
ENUMS["pipe_t"] = PipeID
REQUIRED: Any = object()  # the default of an argument that has none

# The pyasc names that are not the C++ name in snake case.
_IRREGULAR_NAMES = {
    "And": "bitwise_and",
    "Or": "bitwise_or",
    "Not": "bitwise_not",
    "ICachePreLoad": "icache_preload",
    "GetICachePreloadStatus": "get_icache_preload_status",
    "TransDataTo5HD": "trans_data_to_5hd",
    "GetSysWorkSpacePtr": "get_sys_workspace",
    "scalarValue": "scalar",
    "repeatTime": "repeat_times",
}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# pyasc names some arguments differently in different functions, so every name in a group is accepted.
SYNONYMS = [
    ("repeat_times", "repeat_time", "repeat"),
    ("scalar", "scalar_value"),
    ("src", "src0", "sort_list"),
    ("src_base_addr", "src_base"),
    ("len", "length"),
    ("mode", "gather_mask_mode"),
    ("dst_slice_info", "slice_list1"),
    ("src_slice_info", "slice_list2"),
    ("hf32_trans_mode", "trans_mode"),
    ("boundary_value", "boundary"),
    ("format", "layout"),
    ("repeat_params", "param"),
]

# The differences between pyasc and C++ in argument order and defaults.
_TRAILING_ARGUMENTS = ("round_en",)
_TEMPLATE_FIRST_INSTRUCTIONS = ("SetFlag", "WaitFlag", "DataCacheCleanAndInvalid")
_LEADING_MEMBERS = {
    "FixpipeParamsV220": "n_size m_size src_stride dst_stride quant_pre deq_scalar nd_num src_nd_stride dst_nd_stride",
    "MmadParams": """m n k is_bias fm_offset en_ssparse en_winograd_a en_winograd_b unit_flag cmatrix_source
        cmatrix_init_val""",
    "LoadDataRepeatParam": "repeat_times",
    "LoadData3DParamsV2": """pad_list l1_h l1_w channel_size k_extension m_extension k_start_pt m_start_pt stride_w
        stride_h filter_w filter_h dilation_filter_w dilation_filter_h en_transpose pad_value filter_size_w
        filter_size_h f_matrix_ctrl""",
}
_PYASC_DEFAULTS: dict[str, dict[str, int]] = {
    "SetFlag": {"event_id": 0},
    "WaitFlag": {"event_id": 0},
    "CopyRepeatParams": dict.fromkeys(("dst_stride", "src_stride", "dst_repeat_size", "src_repeat_size"), 0),
    "GatherMaskParams": {"repeat_times": 1, "src0_repeat_stride": 0, "src1_repeat_stride": 0},
    "LoadData2DParams": {"repeat_times": 1},
    "LoadData2dTransposeParams": {"repeat_times": 1},
}

_IMPLICIT_KINDS = (ParamKind.OUTPUT, ParamKind.STACK)  # parameters that a Python caller does not pass
_SIMPLE_ANNOTATIONS = {
    ParamKind.LOCAL: "LocalTensor",
    ParamKind.GLOBAL: "GlobalTensor",
    ParamKind.SCALAR: "float",
    ParamKind.TYPE: "DataType",
}


def to_python_name(name: str) -> str:
    """Convert a C++ function, parameter or member name to pyasc's name."""
    python_name = _IRREGULAR_NAMES.get(name) or _WORD_BOUNDARY.sub("_", name).lower()
    return f"{python_name}_" if keyword.iskeyword(python_name) else python_name


def get_struct_name(param: Param) -> str:
    """Return the name of `param`'s struct type, without template arguments."""
    return param.type.partition("<")[0]


def _iterate_structs(params: Sequence[Param]) -> Iterator[Param]:
    """Yield the struct parameters among `params`, each after the structs that it contains."""
    for param in params:
        if param.members:
            yield from _iterate_structs(param.members)
            yield param


# The kernel language is generated from the table of the default architecture.
OPS = get_instruction_table(get_architecture()).ops
_ALL_PARAMS = [
    data_copy.SLICE_INFO,
    *(param for op in OPS if not op.instruction.body for param in (*op.overload.template, *op.overload.params)),
]
STRUCTS = {get_struct_name(param): param for param in _iterate_structs(_ALL_PARAMS)}


def _parse_default(param: Param) -> Any:
    """Return the Python value of `param`'s C++ default, `REQUIRED` if there is none, or None for a default struct."""
    text = param.default
    if text is None:
        return REQUIRED
    if param.members:
        return None
    if param.type in ENUMS:
        return ENUMS[param.type][text.rpartition("::")[2]]
    if text in ("true", "false"):
        return text == "true"
    with suppress(ValueError):
        return int(text, base=0)
    with suppress(ValueError):
        return float(text.removesuffix("f"))
    return 0 if text.endswith(("{}", "()")) or text == "nullptr" else REQUIRED


def _is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral | np.bool_) and not isinstance(value, IntEnum)


class Mismatch(NamedTuple):
    """A reason why an overload rejects a value."""

    message: str
    is_argument_type: bool  # the argument itself has the wrong type; false for a struct member or a missing allocation


@dataclass(frozen=True)
class Argument:
    """A parameter of a Python function or struct constructor, with the table's parameter that it represents."""

    name: str
    param: Param
    default: Any = REQUIRED

    @property
    def annotation(self) -> str:
        """The type as source text, for the stub file and for error messages."""
        param = self.param
        if param.kind is ParamKind.ARRAY:
            return "str" if param.type == "char" else "Sequence[Any] | GlobalAddress"
        if param.kind is ParamKind.STRUCT:
            return f"{get_struct_name(param)} | None" if self.default is None else get_struct_name(param)
        if param.kind is ParamKind.ENUM:
            return str(ENUMS[param.type].__name__) if param.type in ENUMS else "bool"
        if param.length or param.kind is ParamKind.BIT_MASK:
            return "Sequence[int]"
        return _SIMPLE_ANNOTATIONS.get(param.kind, "int")

    def _accepts_type(self, value: Any) -> bool:
        param = self.param
        if param.length or param.kind in (ParamKind.BIT_MASK, ParamKind.ARRAY):
            return isinstance(value, Sequence | np.ndarray | GlobalAddress) or (value is self.default)
        if param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL):
            return isinstance(value, Tensor) and value.parameter_kind is param.kind
        if param.kind is ParamKind.STRUCT:
            return isinstance(value, Params) and type(value).__name__ == get_struct_name(param)
        if param.kind is ParamKind.TYPE:
            return isinstance(value, DataType)
        if param.kind is ParamKind.SCALAR:
            return isinstance(value, numbers.Real | np.generic)
        if param.type in ENUMS:
            return isinstance(value, ENUMS[param.type]) or (param.type == "pipe_t" and isinstance(value, enums.Pipe))
        return _is_integer(value) or (isinstance(value, IntEnum) and param.limit is None)

    def find_mismatches(self, value: Any, struct_argument: str = "") -> Iterator[Mismatch]:
        """Yield the reasons why `value` is not valid. For a member, `struct_argument` names the enclosing struct."""
        name = f"{struct_argument}.{self.name}" if struct_argument else self.name
        if not self._accepts_type(value):
            message = f"`{name}` must be {self.annotation}, got {type(value).__name__}"
            yield Mismatch(message, is_argument_type=not struct_argument)
            return
        if isinstance(value, Tensor) and value.dtype is None:
            yield Mismatch(f"`{name}` is not allocated", is_argument_type=False)
        if self.param.members:
            for member in get_members(self.param):
                if (member_value := getattr(value, member.name)) is not None:
                    yield from member.find_mismatches(member_value, self.name)

    def __str__(self) -> str:
        return f"{self.name}: {self.annotation}" + ("" if self.default is REQUIRED else " = ...")


def get_members(struct: Param) -> list[Argument]:
    """Return the members of `struct` in the order of pyasc's constructor arguments."""
    struct_name = get_struct_name(struct)
    leading_names = _LEADING_MEMBERS.get(struct_name, "").split()
    defaults = _PYASC_DEFAULTS.get(struct_name, {})
    params = {to_python_name(member.name): member for member in struct.members}
    return [
        Argument(name, params[name], defaults.get(name, _parse_default(params[name])))
        for name in dict.fromkeys([*leading_names, *params])
    ]


@dataclass(frozen=True, eq=False)
class Signature:
    """The Python signature of one overload."""

    index: int  # in the instruction table
    arguments: tuple[Argument, ...]

    def bind_arguments(self, positional_count: int, keywords: Sequence[str]) -> dict[str, str]:
        """Map the name of each argument that a call provides to its keyword, or to `_N` for positional argument N.

        Raise `TypeError` if the call has too many, too few or unknown arguments.
        """
        if positional_count > len(self.arguments):
            raise TypeError(f"takes at most {len(self.arguments)} arguments, got {positional_count}")
        variables = {argument.name: f"_{index}" for index, argument in enumerate(self.arguments[:positional_count])}
        names = [argument.name for argument in self.arguments]
        for name in keywords:
            is_exact = name in names
            unbound = [argument for argument in self.arguments if argument.name not in variables]
            accepted_names = [name] if is_exact else next((group for group in SYNONYMS if name in group), ())
            matches = [argument for argument in unbound if argument.name in accepted_names]
            if not is_exact and not matches and name.endswith(("params", "config")):  # any struct argument
                matches = [argument for argument in unbound if argument.param.members and argument.name not in keywords]
            if not matches:
                raise TypeError(f"got multiple values for `{name}`" if is_exact else f"has no argument `{name}`")
            variables[matches[0].name] = name
        for argument in self.arguments:
            if argument.default is REQUIRED and argument.name not in variables:
                raise TypeError(f"requires `{argument.name}`")
        return variables

    def find_mismatches(self, variables: Mapping[str, str], values: Mapping[str, Any]) -> list[Mismatch]:
        """Check a call's `values`, whose keys are the values of `variables`, the result of `bind_arguments`."""
        return [
            mismatch
            for argument in self.arguments
            if argument.name in variables
            for mismatch in argument.find_mismatches(values[variables[argument.name]])
        ]

    @property
    def results(self) -> list[tuple[str, str]]:
        """The record field and the C++ type of the return value and of each output parameter."""
        overload = OPS[self.index].overload
        returned = [] if overload.return_type == "void" else [("value", overload.return_type)]
        return returned + [(param.field, param.type) for param in overload.params if param.kind is ParamKind.OUTPUT]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.arguments))})"


def _iterate_deduced_types(params: Sequence[Param]) -> Iterator[str]:
    """Yield the C++ types that can be deduced from the tensors and scalars among `params`."""
    for param in params:
        if param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL, ParamKind.SCALAR):
            yield param.type
        yield from _iterate_deduced_types(param.members)


@functools.cache
def get_signature(index: int) -> Signature:
    """Return the signature of the table's overload `index`.

    Template arguments normally come last. A template type that cannot be deduced becomes the argument `dtype`.
    """
    instruction = OPS[index].instruction
    overload = OPS[index].overload
    deduced_types = set(_iterate_deduced_types(overload.params))
    result_types = {overload.return_type, *(param.type for param in overload.params if param.kind is ParamKind.OUTPUT)}
    template: list[Argument] = []
    for param in overload.template:
        if param.kind is not ParamKind.TYPE:
            template.append(Argument(to_python_name(param.name), param, _parse_default(param)))
        elif param.name not in deduced_types and (param.field or param.name in result_types):
            name = f"{param.name.lower()}_dtype" if any(other.name == "dtype" for other in template) else "dtype"
            template.append(Argument(name, param, DTYPE_BY_CXX_NAME.get(param.default or "", REQUIRED)))
    defaults = _PYASC_DEFAULTS.get(instruction.name, {})
    regular: list[Argument] = []
    for param in overload.params:
        if param.kind not in _IMPLICIT_KINDS:
            name = to_python_name(param.name)
            regular.append(Argument(name, param, defaults.get(name, _parse_default(param))))
    ordered = template + regular if instruction.name in _TEMPLATE_FIRST_INSTRUCTIONS else regular + template
    return Signature(index, tuple(sorted(ordered, key=lambda argument: argument.name in _TRAILING_ARGUMENTS)))


def _group_overloads(methods: bool) -> dict[str, list[int]]:
    """Group the table indexes of base instructions: methods by their C++ names, functions by their Python names."""
    overloads: dict[str, list[int]] = {}
    for index, op in enumerate(OPS):
        instruction = op.instruction
        if instruction.is_method == methods and not instruction.body:
            for name in (instruction.name, *instruction.aliases):
                overloads.setdefault(name if methods else to_python_name(name), []).append(index)
    return overloads


FUNCTIONS = _group_overloads(methods=False)
METHODS = _group_overloads(methods=True)
