"""High-level calls from C++ kernels: decodes the call's record, and traces or runs the API's Python body."""

import importlib
import struct
from typing import Any

from ascendsim.asc.adv.api_support import create_unsupported_error
from ascendsim.asc.adv.tracer import (
    DeferredScalar,
    create_scratch_overlap_error,
    report_api_errors,
    tag_tensor,
    trace_instructions,
)
from ascendsim.asc.core_context import Issuer
from ascendsim.asc.datatypes import DTYPE_BY_CXX_NAME, DataType
from ascendsim.asc.tensors import create_tensor_from_operand
from ascendsim.engine.trace.trace_cache import TraceCache
from ascendsim.isa.composite import REPLAY_HANDLER, SCRATCH, UNSUPPORTED_KEYWORD
from ascendsim.isa.definitions import Param, ParamKind
from ascendsim.isa.records import RECORD_WORDS, TENSOR_WORDS, Operand, Record
from ascendsim.isa.table import Op
from ascendsim.runtime.core_context import CoreContext
from ascendsim.support.struct_layout import get_word_index

_TENSOR_KINDS = (ParamKind.LOCAL, ParamKind.GLOBAL, ParamKind.STACK)


def _get_scalar_dtype(op: Op, param: Param, words: list[int]) -> DataType:
    """Return the type of the scalar `param`. A template type comes from a tensor of that type or its own field."""
    if param.type in DTYPE_BY_CXX_NAME:
        return DTYPE_BY_CXX_NAME[param.type]
    fields = [
        f"{other.field}.dtype"
        for other in op.overload.list_record_params()
        if other.kind in _TENSOR_KINDS and other.type == param.type
    ]
    fields += [other.field for other in op.overload.template if other.name == param.type and other.field]
    return DataType(words[get_word_index(op.instruction.record, fields[0])])


def _decode_argument(op: Op, param: Param, words: list[int], is_traced: bool) -> Any:
    """Return the value of `param` in the record `words`. If `is_traced`, tensors are tagged."""
    record = op.instruction.record
    index = get_word_index(record, param.field)
    if param.kind in _TENSOR_KINDS:
        tensor = create_tensor_from_operand(Operand(*words[index : index + TENSOR_WORDS]))
        size_bytes = 0
        if param.size_field:
            tensor.set_size(words[get_word_index(record, param.size_field)])
            size_bytes = tensor.end - tensor.address
        return tag_tensor(tensor, index, size_bytes) if is_traced else tensor
    if param.kind is ParamKind.SCALAR or (param.kind is ParamKind.DERIVED and param.type):
        if param.is_late_bound and is_traced:
            return DeferredScalar(index)
        return _get_scalar_dtype(op, param, words).decode(struct.pack("<q", words[index]))
    if param.kind is ParamKind.TYPE:
        return DataType(words[index]).isa_dtype
    return bool(words[index]) if param.type == "bool" else words[index]


def _decode_arguments(op: Op, words: list[int], is_traced: bool) -> dict[str, Any]:
    """Return the body's keyword arguments. Keywords such as `shape.0` and `shape.1` form one tuple."""
    arguments: dict[str, Any] = {}
    for param in op.overload.list_record_params():
        name, _, tuple_index = param.keyword.partition(".")
        value = _decode_argument(op, param, words, is_traced)
        if name != UNSUPPORTED_KEYWORD:
            arguments[name] = (*arguments.get(name, ()), value) if tuple_index else value
        elif value:
            raise create_unsupported_error(f"with `{param.name}`")
    return arguments


def handle_high_level_call(context: CoreContext, record: Record) -> None:
    """Handle an instruction that has a Python body, and either set `record.value` or report a finding.

    An interpreted body runs now, and `record.value` receives its result. For a replayed body, `record.value` holds the
    address of the trace cache and receives the new trace. A negative `record.mode` means that the engine found the
    scratch space overlapping the tensor at word `-record.mode`.
    """
    op = context.op
    words = [context.core.record[index] for index in range(RECORD_WORDS)]
    module_name, _, function_name = op.instruction.body.rpartition(".")
    body = getattr(importlib.import_module(f"{__package__}.{module_name}"), function_name)
    is_traced = op.instruction.handler == REPLAY_HANDLER
    with Issuer(context, record.site) as issuer, report_api_errors(issuer, op.name):
        arguments = _decode_arguments(op, words, is_traced)
        if not is_traced:
            record.value = body(**arguments) or 0
            return
        params_by_word = {
            get_word_index(op.instruction.record, param.field): param for param in op.overload.list_record_params()
        }
        if record.mode < 0:
            raise create_scratch_overlap_error(params_by_word[-record.mode].name)
        with trace_instructions(issuer) as tracer:
            body(**arguments)
        scratch_word_index = next(
            (index for index, param in params_by_word.items() if param.keyword == SCRATCH.field), 0
        )
        trace = tracer.build_trace(scratch_word_index)
        record.value = context.scheduler.dispatch_table.trace_store.add_trace(
            context.address, TraceCache.from_address(record.value), record.mode, words, trace
        )
