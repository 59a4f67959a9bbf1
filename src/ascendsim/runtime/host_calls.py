"""The callback through which compiled code calls Python: to link an instruction, to pause, or to run a host handler."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ascendsim.engine import dispatch_table as engine_dispatch_table
from ascendsim.engine.state import HostRequest
from ascendsim.findings.message import Message
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import EXPORTED_ENUMS, ReduceType, Register
from ascendsim.isa.records import Record
from ascendsim.isa.table import Op
from ascendsim.runtime.core_context import POLL, SERIAL_PHASE, CoreContext
from ascendsim.runtime.diagnostics.messages import host_calls as messages
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.support.struct_layout import c_callback

type HostHandler = Callable[[CoreContext, Any], None]  # the second argument is the instruction's record

HANDLERS: dict[str, HostHandler] = {}


def register_handler(function: HostHandler) -> HostHandler:
    """Make `function` execute the instructions whose handler is `host.` followed by its name."""
    HANDLERS[f"host.{function.__name__}"] = function
    return function


class HostCallback:
    """The C function that compiled code calls with the address of a core and a request."""

    def __init__(self) -> None:
        self._contexts: dict[int, CoreContext] = {}  # by the address of the core
        self._function = c_callback(None, ctypes.c_int64, ctypes.c_int64)(self._handle_request)
        self._address = ctypes.cast(self._function, ctypes.c_void_p).value or 0

    def get_core_context(self, core_address: int) -> CoreContext:
        """Return the context of the core at `core_address`, in a launch that is being served."""
        return self._contexts[core_address]

    @contextmanager
    def serve_launch(self, scheduler: Scheduler) -> Iterator[None]:
        """Handle the requests of the cores of `scheduler` inside the `with` block."""
        contexts = {context.address: context for context in scheduler.core_contexts}
        scheduler.launch.host_callback = self._address
        self._contexts.update(contexts)
        try:
            yield
        finally:
            # If contexts remain, an interrupt could not stop the launch, and its cores can still make requests.
            if not scheduler.core_contexts:
                for address in contexts:
                    del self._contexts[address]

    def _handle_request(self, core_address: int, request: int) -> None:
        """Handle `request`. It equals `core_address` if the engine calls this function as an instruction's handler."""
        context = self._contexts[core_address]
        try:
            if request == HostRequest.OPEN_ENTRY:
                context.scheduler.dispatch_table.open_entry(context.record.op)
            elif request == HostRequest.LINK_VARIANT:
                _link_variant(context, context.record)
            elif request == HostRequest.FORWARD_COPY:
                if context.forward_tscm_copy:
                    context.forward_tscm_copy(context)
            elif request != core_address:
                context.pause_block(SERIAL_PHASE if request == HostRequest.ENTER_SERIAL_PHASE else POLL)
            else:
                _execute_instruction(context, context.record)
        except BaseException as error:  # ctypes would only print it
            context.core.stopped = 1
            context.scheduler.abort_launch(error)


def _execute_instruction(context: CoreContext, record: Record) -> None:
    instruction = context.op.instruction
    if instruction.body:
        get_handler = context.scheduler.kernel.get_high_level_handler
        assert get_handler  # a Python kernel calls the body directly
        get_handler()(context, record)
    else:
        HANDLERS[instruction.handler](context, record)


def _describe_illegal_variant(op: Op, dst: DType, src: DType, mode: int) -> Message:
    """Name the mode if `op` supports the types `dst` and `src` in another mode, and otherwise name the types."""
    instruction = op.instruction
    assert instruction.types is not None
    if legal_modes := instruction.types.get((dst, src)):
        (enum_name,) = (param.type for param in op.overload.list_record_params() if param.field == "mode")
        mode_enum = next(enum for enum in EXPORTED_ENUMS if enum.__name__ == enum_name)
        legal_names = (mode_enum(legal_mode).name for legal_mode in legal_modes)
        return messages.describe_invalid_mode(instruction.name, dst, src, mode_enum(mode).name, legal_names)
    legal_pairs = [pair for pair in instruction.types if pair[1] == src] or list(instruction.types)
    return messages.describe_invalid_type(instruction.name, dst, src, legal_pairs)


def _link_variant(context: CoreContext, record: Record) -> None:
    """Link the code for the types and mode in `record`, or report that the instruction does not support them."""
    dispatch_table = context.scheduler.dispatch_table
    op = context.op
    key = dispatch_table.get_variant_key(record, context.core.state.registers[Register.SATURATION])
    if key is None:
        context.report_error(messages.describe_unknown_variant(op.instruction.name))
    elif engine_dispatch_table.is_legal_variant(op.instruction, key.dst, key.src, key.mode):
        dispatch_table.link_variant(record, key, context.scheduler.launch.host_callback)
    else:
        context.report_error(_describe_illegal_variant(op, key.dst, key.src, key.mode))


@register_handler
def set_atomic(context: CoreContext, record: Record) -> None:
    """Execute SetAtomicAdd and its siblings, which run on the host because they can compile an element loop.

    `record.value` and the ATOMIC register hold a `ReduceType` plus 1. SetAtomicType passes 0, to keep the operation.
    """
    state = context.core.state
    dtype = DType(record.dst.dtype)
    if record.value:
        state.registers[Register.ATOMIC] = record.value
    operation = ReduceType(max(state.registers[Register.ATOMIC], 1) - 1)
    state.atomic_loop = engine_dispatch_table.load_atomic_loop(operation, dtype)
    state.atomic_bits = dtype.bits
