"""The host handlers of printf, DumpTensor, assertions and Trap."""

import ctypes

import numpy as np

from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.records import Record
from ascendsim.isa.scalars import PrintRecord
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.diagnostics.messages import host_calls as messages
from ascendsim.runtime.host_calls import register_handler
from ascendsim.runtime.kernel_output import decode_element, format_printf, format_tensor, read_c_string


def _format_record(record: PrintRecord) -> str:
    """Format the text of `record`. Each argument is two words: its `DType` (NONE for a string) and its value."""
    words = (ctypes.c_int64 * (2 * record.count)).from_address(record.arguments)
    dtypes = [DType(word) for word in words[::2]]
    values = [
        decode_element(dtype, word) if dtype else read_c_string(word)
        for dtype, word in zip(dtypes, words[1::2], strict=True)
    ]
    return format_printf(read_c_string(record.text), values, [dtype.bits for dtype in dtypes])


@register_handler
def print_formatted(context: CoreContext, record: PrintRecord) -> None:
    """Execute printf."""
    context.write_output(_format_record(record))


@register_handler
def report_failed_assertion(context: CoreContext, record: PrintRecord) -> None:
    """Report an assertion whose condition the kernel has evaluated to false."""
    detail = _format_record(record).strip()
    context.report_error(messages.describe_failed_assertion(read_c_string(record.label), detail))


@register_handler
def report_trap(context: CoreContext, record: Record) -> None:
    """Execute Trap."""
    context.report_error(messages.describe_trap())


@register_handler
def dump_tensor(context: CoreContext, record: PrintRecord) -> None:
    """Execute DumpTensor. The checker does not record its read."""
    tensor = record.dst
    dtype = DType(tensor.dtype)
    host_address, available_bytes = context.translate_address(tensor.position, tensor.address)
    printed_address = tensor.address - tensor.low if tensor.position == TPosition.GM else tensor.address
    size_bytes = record.count * dtype.bits // 8
    if size_bytes > available_bytes or printed_address < 0:
        context.report_error(messages.describe_dump_out_of_bounds(size_bytes, max(available_bytes, 0)))
        return
    values = np.frombuffer(ctypes.string_at(host_address, size_bytes), np.uint8 if dtype.bits < 8 else dtype.numpy)
    shape = (ctypes.c_uint32 * record.dimensions).from_address(record.shape)[:] if record.dimensions else []
    memory = context.core_description.memories[tensor.position]
    context.write_output(
        f"DumpTensor: desc={record.label}, addr={printed_address:x}, data_type={dtype.name.lower()}, "
        f"position={Hardware(memory.hardware).name}, dump_size={record.count}\n{format_tensor(values, shape)}\n"
    )
