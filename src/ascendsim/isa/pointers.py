"""Support for the pointer-based C API: arrays in UB, and the lookup of the tensor that contains a pointer."""

from ascendsim.isa.buffers import BufferRecord
from ascendsim.isa.definitions import UINT32_RANGE, define_instruction, int_param

INSTRUCTIONS = [
    define_instruction(
        "LocalArray",
        "memory.pointers.declare_local_array",
        BufferRecord,
        int_param("declaration", "queue"),
        int_param("len", "size", UINT32_RANGE),
        pipe=None,
        return_type="int64_t",
        is_method=True,
    ),
    define_instruction(
        "PointedAt",
        "memory.pointers.convert_pointer_to_tensor",
        BufferRecord,
        int_param("pointer", "start"),
        return_type="tensor",
        is_method=True,
    ),
]
