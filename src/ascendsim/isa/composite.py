"""The constructors for high-level APIs, whose `body` is a Python function that issues base instructions.

In these definitions, the `field` of a parameter is written as the keyword under which the body receives it.
`make_overload` then assigns the record fields. The legal `types` apply to the tensors with the keywords `dst` and
`src`. Keywords such as `shape.0` and `shape.1` form a tuple.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Annotated

from ascendsim.isa.definitions import Instruction, LegalTypes, Overload, Param, ParamKind
from ascendsim.isa.records import Operand, Record
from ascendsim.support.struct_layout import Array, define_layout

REPLAY_HANDLER = "trace.replay.execute_traced_call"
INTERPRETER_HANDLER = "host.body"
UNSUPPORTED_KEYWORD = "unmodeled"  # the keyword of a parameter that is rejected unless it is 0
EXTRA_TENSOR_COUNT = 6
NUMBER_COUNT = 22


@define_layout
class HighLevelRecord(Record):
    """A call of a high-level API. Each overload assigns its own meaning to the fields."""

    tensors: Annotated[Array[Operand], EXTRA_TENSOR_COUNT]
    numbers: Annotated[Array[int], NUMBER_COUNT]


_TENSOR_KINDS = (ParamKind.LOCAL, ParamKind.GLOBAL, ParamKind.STACK)
_TYPED_FIELDS = {"dst": "dst", "src": "src0"}
_TENSOR_FIELDS = ("src1", "src2", *(f"tensors.{index}" for index in range(EXTRA_TENSOR_COUNT)))
_NUMBER_FIELDS = tuple(f"numbers.{index}" for index in range(NUMBER_COUNT))


def with_size(tensor: Param) -> Param:
    """Return `tensor` with its element count passed too, for a body that reads it."""
    return replace(tensor, size_field="size")


def bind_late(value: Param) -> Param:
    """Return the scalar `value` excluded from the trace's key. The body must only pass it to instructions."""
    return replace(value, is_late_bound=True)


def derived_param(expression: str, keyword: str, scalar_type: str = "") -> Param:
    """Return a value that the C++ `expression` computes from the arguments.

    It is an integer, or the bits of a scalar if `scalar_type` is set.
    """
    return Param(ParamKind.DERIVED, expression, keyword, scalar_type)


def external_struct_param(name: str, type: str, *members: Param, default: str | None = None) -> Param:
    """Return a parameter of a struct that a handwritten header declares. The body receives only `members`."""
    return Param(ParamKind.STRUCT, name, "", type, default, members=members, is_external=True)


SCRATCH = with_size(Param(ParamKind.LOCAL, "sharedTmpBuffer", "temp_buffer", "uint8_t"))
STACK = replace(SCRATCH, kind=ParamKind.STACK)


def _assign_fields(param: Param, tensor_fields: Iterator[str], number_fields: Iterator[str]) -> Param:
    """Return `param` with its `field` moved to `keyword`, and with the next free record field in `field`."""
    if param.members:
        members = tuple(_assign_fields(member, tensor_fields, number_fields) for member in param.members)
        return replace(param, members=members)
    if not param.field:
        return param
    if param.kind in _TENSOR_KINDS:
        field = _TYPED_FIELDS.get(param.field) or next(tensor_fields)
    else:
        field = next(number_fields)
    size_field = next(number_fields) if param.size_field else ""
    assigned = object.__new__(Param)  # every import does this thousands of times, and `replace` is slow
    vars(assigned).update(vars(param), field=field, keyword=param.field, size_field=size_field)
    return assigned


def make_overload(template: Iterable[Param], *params: Param, return_type: str = "void") -> Overload:
    """Return an overload with its record fields assigned. Its result is that of the body's last instruction."""
    tensor_fields = iter(_TENSOR_FIELDS)
    number_fields = iter(_NUMBER_FIELDS)
    template = tuple(_assign_fields(param, tensor_fields, number_fields) for param in template)
    params = tuple(_assign_fields(param, tensor_fields, number_fields) for param in params)
    return Overload(template, params, return_type=return_type)


def make_scratch_overloads(
    template: Iterable[Param], *params: Param, return_type: str = "void"
) -> tuple[Overload, Overload]:
    """Return two overloads: one with the `SCRATCH` in `params`, and one that uses the unallocated UB instead."""
    stack_params = (STACK if param is SCRATCH else param for param in params)
    with_scratch = make_overload(template, *params, return_type=return_type)
    without_scratch = make_overload(template, *stack_params, return_type=return_type)
    return with_scratch, without_scratch


def define_api(
    name: str,
    body: str,
    types: LegalTypes | None,
    *overloads: Overload | Iterable[Overload],
    aliases: tuple[str, ...] = (),
    is_method: bool = False,
    handler: str = REPLAY_HANDLER,
) -> Instruction:
    """Return the definition of a high-level API.

    With `REPLAY_HANDLER`, `body` is traced once for each set of arguments, ignoring addresses.
    With `INTERPRETER_HANDLER`, it runs on every call.
    """
    flat = tuple(chain.from_iterable([item] if isinstance(item, Overload) else item for item in overloads))
    return Instruction(
        name, handler, None, HighLevelRecord, flat, types, is_method=is_method, aliases=aliases, body=body
    )
