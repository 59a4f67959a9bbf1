"""The instruction table of an architecture, and the numbering of its overloads."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ascendsim.chips.architecture import Architecture
from ascendsim.isa import (
    buffers,
    cube,
    data_copy,
    elementwise,
    high_level,
    matmul,
    permute,
    pointers,
    reduction,
    scalars,
    selection,
    sync,
)
from ascendsim.isa.definitions import Instruction, Overload


class Family(NamedTuple):
    """A group of related instruction definitions."""

    title: str
    instructions: list[Instruction]
    on_any_core: bool = False  # executed even if the operands are in a memory of the other core type


_FAMILIES = (
    Family("Elementwise", elementwise.INSTRUCTIONS),
    Family("Compare and select", selection.INSTRUCTIONS),
    Family("Reductions", reduction.INSTRUCTIONS),
    Family("Gathers, transposes and sorts", permute.INSTRUCTIONS),
    Family("Copies and atomics", data_copy.INSTRUCTIONS),
    Family("Scalars, registers and debugging", scalars.INSTRUCTIONS),
    Family("Synchronization", sync.INSTRUCTIONS, on_any_core=True),
    Family("Pipes, queues and buffers", buffers.INSTRUCTIONS, on_any_core=True),
    Family("Arrays and pointers", pointers.INSTRUCTIONS),
    Family("Cube", cube.INSTRUCTIONS),
    Family("High-level vector API", high_level.INSTRUCTIONS),
    Family("Matmul", matmul.INSTRUCTIONS, on_any_core=True),
)


class Op(NamedTuple):
    """One overload, with its instruction."""

    instruction: Instruction
    overload: Overload

    @property
    def name(self) -> str:
        return self.instruction.name


def _select_instructions(instructions: Sequence[Instruction], version: int) -> Iterator[Instruction]:
    """Yield the `instructions` that architecture `version` has, each with its legal types there."""
    for instruction in instructions:
        if instruction.architectures and version not in instruction.architectures:
            continue
        types = (instruction.types_by_architecture or {}).get(version)
        yield instruction if types is None else replace(instruction, types=types)


class InstructionTable:
    """The instructions of one architecture. A record's `op` is an index into `ops`."""

    def __init__(self, architecture: Architecture, families: Sequence[Family]) -> None:
        self.architecture = architecture
        self.families = [
            family._replace(instructions=list(_select_instructions(family.instructions, architecture.version)))
            for family in families
        ]
        self.ops = [
            Op(instruction, overload)
            for family in self.families
            for instruction in family.instructions
            for overload in instruction.overloads
        ]


@functools.cache
def get_instruction_table(architecture: Architecture) -> InstructionTable:
    """Return the instruction table of `architecture`."""
    return InstructionTable(architecture, _FAMILIES)
