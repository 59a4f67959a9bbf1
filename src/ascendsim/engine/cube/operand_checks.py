"""Checks of the memory that an operand is in, and of the modes that cube instructions do not support."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal, report_fault
from ascendsim.engine.state import INVALID_ADDRESS, Core
from ascendsim.isa.enums import Hardware, Register, Saturation, TPosition
from ascendsim.isa.records import Operand
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import address_of

IN_GM = 1 << Hardware.GM
IN_UB = 1 << Hardware.UB
IN_L1 = 1 << Hardware.L1
IN_L0A = 1 << Hardware.L0A
IN_L0B = 1 << Hardware.L0B
IN_L0C = 1 << Hardware.L0C
IN_BIAS = 1 << Hardware.BIAS
IN_FIXBUF = 1 << Hardware.FIXBUF


@always_inline
def get_operand_memory(core: Core, tensor: Operand) -> int:
    """Return the Hardware value of the memory that holds `tensor`."""
    return core.description.memories[tensor.position].hardware


@exported
def require_memory(core: Core, tensor: Operand, memory_mask: int) -> None:
    """Report `tensor` unless it is in one of the memories in `memory_mask`, a union of the `IN_` constants."""
    operand_offset = address_of(tensor) - address_of(core)
    if tensor.position == TPosition.MAX:
        report_fatal(core, Fault.TENSOR_NOT_ALLOCATED, INVALID_ADDRESS, operand_offset, 0, 0)
    elif memory_mask >> get_operand_memory(core, tensor) & 1 == 0:
        report_fatal(
            core,
            Fault.INVALID_OPERAND_MEMORY,
            INVALID_ADDRESS,
            operand_offset,
            get_operand_memory(core, tensor),
            memory_mask,
        )


@always_inline
def require_accumulator(core: Core, tensor: Operand) -> None:
    """Require `tensor` to be in L0C. An unallocated tensor is reported, but execution continues.

    Released kernels declare their L0C tensor without allocating it, and the vendor's compiler then uses address 0.
    """
    if tensor.position == TPosition.MAX:
        report_fault(
            core, Fault.ACCUMULATOR_NOT_ALLOCATED, INVALID_ADDRESS, address_of(tensor) - address_of(core), 0, 0
        )
        tensor.position = TPosition.CO1
    require_memory(core, tensor, IN_L0C)


@always_inline
def reject_saturation(core: Core) -> None:
    """Report float saturation, which is not simulated for cube instructions."""
    if core.state.registers[Register.SATURATION] & Saturation.CLAMP_FLOATS:
        report_fatal(core, Fault.UNSUPPORTED_ARGUMENTS, INVALID_ADDRESS, Rule.UNSUPPORTED_CUBE_SATURATION, 0, 0)
