"""The types and constructors with which instructions are defined.

A parameter constructor takes the parameter's name in Ascend C and the record `field` that receives its value.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto

from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import MaskForm, Record

type Limit = tuple[int, int]  # the minimum and the maximum, inclusive

UINT8_RANGE = (0, 255)
UINT16_RANGE = (0, 65535)
UINT32_RANGE = (0, 2**32 - 1)
COUNT_RANGE = (0, 2**31 - 1)


class ParamKind(Enum):
    """How a parameter is declared in the front ends and stored in the record."""

    TYPE = auto()  # a template's element type
    LOCAL = auto()  # a LocalTensor
    GLOBAL = auto()  # a GlobalTensor
    INTEGER = auto()  # as wide as the caller's value, so that the engine detects a value that is out of range
    SCALAR = auto()  # one element, passed as its bits
    ENUM = auto()  # an enumeration or a bool
    BIT_MASK = auto()  # a mask of two words
    STRUCT = auto()
    ARRAY = auto()  # passed by address
    OUTPUT = auto()  # a reference that the call writes
    DERIVED = auto()  # not an argument: its name is a C++ expression that computes an integer from the arguments
    STACK = auto()  # not an argument: the part of UB that is not allocated to any buffer


class OpClass(Enum):
    """The class of operation that selects an instruction's costs in the timing model."""

    DEFAULT = auto()  # the costs follow from the pipe and the operands
    QUEUE = auto()  # a method of TQue
    ELEMENT_ACCESS = auto()  # a scalar load or store
    CACHE_HINT = auto()
    SCALAR_DELAY = auto()  # takes a given number of scalar cycles
    FORMAT_COPY = auto()  # a copy between the ND and NZ formats
    VECTOR_ARITHMETIC = auto()  # the sources and the result have block and repeat strides
    VECTOR_MOVE = auto()  # has the same strides, and does no arithmetic
    VECTOR_PACKED_RESULT = auto()  # a comparison or a reduction: only the sources have block strides
    VECTOR_PERMUTE = auto()  # does no arithmetic, and its bank conflicts are not modeled


@dataclass(frozen=True)
class Param:
    """A function parameter, template parameter or struct member, and the record field that receives it."""

    kind: ParamKind
    name: str  # in Ascend C
    field: str = ""  # a path in the record; empty for an argument that the hardware ignores
    type: str = ""  # in C++
    default: str | None = None  # in C++
    limit: Limit | None = None
    members: tuple[Param, ...] = ()
    alias: str = ""  # a second name for a struct's member
    length: int = 0  # of a member that is an array
    constructors: tuple[tuple[str, ...], ...] = ()  # of a struct, by member names; the default takes all members
    keyword: str = ""  # the keyword argument under which a high-level API's `body` receives it
    size_field: str = ""  # the record field that receives a tensor's element count
    is_late_bound: bool = False  # a scalar that `body` only passes to instructions, so one trace serves every value
    is_external: bool = False  # a struct that a handwritten header declares; `members` lists only those that are read


def type_param(name: str = "T", field: str = "", default: str | None = None) -> Param:
    return Param(ParamKind.TYPE, name, field, default=default)


def local_param(name: str, field: str = "", type: str = "T") -> Param:
    """Return a LocalTensor parameter with element type `type`. `field` defaults to `name`."""
    return Param(ParamKind.LOCAL, name, field or name, type)


def global_param(name: str, field: str = "", type: str = "T") -> Param:
    """Return a GlobalTensor parameter with element type `type`. `field` defaults to `name`."""
    return Param(ParamKind.GLOBAL, name, field or name, type)


def int_param(name: str, field: str, limit: Limit | None = None, default: int | None = None, alias: str = "") -> Param:
    default_text = None if default is None else str(default)
    return Param(ParamKind.INTEGER, name, field, "int64_t", default_text, limit, alias=alias)


def scalar_param(name: str, type: str = "T", field: str = "value", default: str | None = None) -> Param:
    return Param(ParamKind.SCALAR, name, field, type, default)


def bool_param(name: str, field: str, default: bool | None = None) -> Param:
    return Param(ParamKind.ENUM, name, field, "bool", None if default is None else str(default).lower())


def enum_param(name: str, enum: type[IntEnum], field: str = "mode", default: IntEnum | None = None) -> Param:
    """Return a parameter of the C++ enumeration that corresponds to `enum`."""
    if enum is Pipe:
        cxx_type = "pipe_t"
        prefix = "PIPE_"
    else:
        cxx_type = enum.__name__
        prefix = f"{cxx_type}::"
    default_text = None if default is None else prefix + default.name
    return Param(ParamKind.ENUM, name, field, cxx_type, default_text, (0, max(enum)))


def array_param(name: str, field: str, type: str) -> Param:
    return Param(ParamKind.ARRAY, name, field, type)


def output_param(name: str, field: str, type: str) -> Param:
    """Return a reference parameter, which the call sets from `field`."""
    return Param(ParamKind.OUTPUT, name, field, type)


def struct_param(name: str, type: str, *members: Param) -> Param:
    """Return a struct parameter. Its constructor takes `members` in this order."""
    return Param(ParamKind.STRUCT, name, "", type, members=members)


@dataclass(frozen=True)
class Overload:
    """One C++ signature of an instruction."""

    template: tuple[Param, ...]
    params: tuple[Param, ...]
    fixed_fields: Mapping[str, int] = field(default_factory=dict)  # record fields that are constant in this overload
    return_type: str = "void"  # a type whose bits are returned in `value`, or "tensor", which is returned in `dst`

    def list_record_params(self) -> list[Param]:
        """Return every parameter that is written to the record, with each struct replaced by its members."""
        flat = [member for param in (*self.template, *self.params) for member in param.members or (param,)]
        return [param for param in flat if param.field and param.kind is not ParamKind.OUTPUT]


# For each legal pair of destination and source types, its legal modes. An empty tuple allows any mode.
type LegalTypes = Mapping[tuple[DType, DType], tuple[int, ...]]
# An expression, or a function that returns one for a destination type, source type and mode.
type Semantics = str | Callable[[DType, DType, int], str]


@dataclass(frozen=True)
class Instruction:
    """The definition of an instruction.

    `handler` is `module.function` in `engine`, or `host.name` for a Python function of the runtime.
    A high-level API also has a `body`, which is `module.function` in `asc.adv`.

    `semantics` is a Python expression for one element, which can call the functions of `engine.codegen.element_math`.
    `a` and `b` are the sources, `d` is the destination's previous value, `s` is the scalar, `i` is the element's index,
    and `k` is the dequantization register.
    """

    name: str
    handler: str
    pipe: Pipe | None  # None if it depends on the operands or arguments
    record: type[Record]
    overloads: tuple[Overload, ...]
    types: LegalTypes | None = None
    semantics: Semantics = ""
    # The element loop: "lanes" (elementwise), "raw" (on the bits), "truth" (a predicate) or "pairs" (a reduction).
    loop_kind: str = "lanes"
    is_bitwise: bool = False  # each result bit depends only on the same bit of the sources
    accumulates: bool = False  # dst may be src1 from one repeat to the next
    is_method: bool = False  # called by a class or wrapper of the front end, and not declared as a public function
    aliases: tuple[str, ...] = ()
    body: str = ""
    op_class: OpClass = OpClass.DEFAULT
    architectures: tuple[int, ...] = ()  # the versions that have the instruction; empty means all
    types_by_architecture: Mapping[int, LegalTypes] | None = None  # replaces `types` for those versions


def set_op_class(op_class: OpClass, *instructions: Instruction) -> list[Instruction]:
    """Return copies of `instructions` with their `op_class` set."""
    return [replace(instruction, op_class=op_class) for instruction in instructions]


def same_types(*dtypes: DType) -> LegalTypes:
    """Return legal types in which the destination and the source have the same one of `dtypes`."""
    return {(dtype, dtype): () for dtype in dtypes}


def type_pairs(*dst_and_src: tuple[DType, DType]) -> LegalTypes:
    """Return the legal types for pairs of a destination type and a source type."""
    return dict.fromkeys(dst_and_src, ())


def define_instruction(
    name: str,
    handler: str,
    record: type[Record],
    *params: Param,
    template: Iterable[Param] = (),
    pipe: Pipe | None = Pipe.S,
    return_type: str = "void",
    types: LegalTypes | None = None,
    is_method: bool = False,
    aliases: tuple[str, ...] = (),
    **fixed_fields: int,
) -> Instruction:
    """Return an instruction with one overload and no element loop. Further keywords set record fields to constants."""
    overload = Overload(tuple(template), params, fixed_fields, return_type)
    return Instruction(name, handler, pipe, record, (overload,), types, is_method=is_method, aliases=aliases)


T = type_param("T")
U = type_param("U")
SETS_MASK = bool_param("isSetMask", "sets_mask", True)
COUNT = int_param("count", "mask", COUNT_RANGE)
REPEATS = int_param("repeatTime", "repeats", UINT8_RANGE)
MASK_PARAMS = {MaskForm.LANES: int_param("mask", "mask"), MaskForm.BITS: Param(ParamKind.BIT_MASK, "mask", "mask")}


def _make_stride_params(*operands: tuple[str, str]) -> list[Param]:
    blocks = [int_param(f"{name}BlkStride", f"{field}.block_stride", UINT16_RANGE, 1) for name, field in operands]
    repeats = [int_param(f"{name}RepStride", f"{field}.repeat_stride", UINT8_RANGE, 8) for name, field in operands]
    return blocks + repeats


def _make_repeat_params(type: str, *operands: tuple[str, str]) -> Param:
    """Return the stride struct for `operands`, each given as its name prefix and its record field."""
    strides = _make_stride_params(*operands)
    # Only earlier chips read these members.
    ignored = (
        int_param("blockNumber", "", default=8),
        bool_param("repeatStrideMode", "", False),
        bool_param("strideSizeMode", "", False),
    )
    params = struct_param("repeatParams", type, *strides, *ignored)
    return replace(params, constructors=(tuple(stride.name for stride in strides),))


UNARY_STRIDES = _make_repeat_params("UnaryRepeatParams", ("dst", "dst"), ("src", "src0"))
BINARY_STRIDES = _make_repeat_params("BinaryRepeatParams", ("dst", "dst"), ("src0", "src0"), ("src1", "src1"))


def make_mask_overloads(
    template: Iterable[Param], before: Iterable[Param], after: Iterable[Param], **fixed_fields: int
) -> tuple[Overload, ...]:
    """Return the two overloads with a mask between `before` and `after`: as a lane count, and as a bit mask."""
    fields = fixed_fields if SETS_MASK in template else fixed_fields | {"sets_mask": 1}
    return tuple(
        Overload(tuple(template), (*before, mask, *after), fields | {"form": form})
        for form, mask in MASK_PARAMS.items()
    )


def make_count_overload(
    template: Iterable[Param], before: Iterable[Param], after: Iterable[Param] = (), **fixed_fields: int
) -> Overload:
    """Return the overload that operates on the first `count` elements, with `count` between `before` and `after`."""
    fields = fixed_fields if SETS_MASK in template else fixed_fields | {"sets_mask": 1}
    return Overload(tuple(template), (*before, COUNT, *after), fields | {"form": MaskForm.COUNT})


def make_vector_overloads(
    types: Iterable[Param], operands: Iterable[Param], *strides: Param, **fixed_fields: int
) -> tuple[Overload, ...]:
    """Return the three standard overloads of a vector instruction: the count overload, then the two mask overloads."""
    template = (*types, SETS_MASK)
    count_overload = make_count_overload(template, operands, (), **fixed_fields)
    mask_overloads = make_mask_overloads(template, operands, (REPEATS, *strides), **fixed_fields)
    return count_overload, *mask_overloads
