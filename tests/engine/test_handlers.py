"""Every name that refers to code by a string resolves. The type checker cannot see these references."""

import importlib

import pytest

from ascendsim.chips import costs
from ascendsim.chips.architecture import get_architecture, list_versions
from ascendsim.engine import dispatch_table
from ascendsim.isa.composite import INTERPRETER_HANDLER
from ascendsim.isa.definitions import OpClass
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Pipe
from ascendsim.isa.table import get_instruction_table
from ascendsim.jit import units
from ascendsim.jit.attributes import get_attribute
from ascendsim.runtime import host_calls, launch
from ascendsim.timing import PROFILING_UNITS


@pytest.fixture(params=list_versions())
def table(request):
    return get_instruction_table(get_architecture(request.param))


def list_instructions(table):
    return [instruction for family in table.families for instruction in family.instructions]


def test_every_handler_resolves(table):
    importlib.import_module("ascendsim.runtime.simulator")  # registers the host's handlers
    for instruction in list_instructions(table):
        if handler := dispatch_table.resolve_handler(instruction):
            assert get_attribute(handler, "exported"), instruction.handler
            assert handler in units.get_exported_functions(units.get_unit(handler)), instruction.handler
        elif instruction.handler == INTERPRETER_HANDLER:
            assert instruction.body, instruction.name
        else:
            assert instruction.handler in host_calls.HANDLERS


def test_every_body_resolves(table):
    for body in {instruction.body for instruction in list_instructions(table)} - {""}:
        module_name, _, function_name = body.rpartition(".")
        assert callable(getattr(importlib.import_module(f"ascendsim.asc.adv.{module_name}"), function_name)), body


def test_every_element_loop_factory_resolves(table):
    for instruction in list_instructions(table):
        if instruction.semantics:
            (dst, src), modes = next(iter((instruction.types or {(DType.INT16, DType.INT16): ()}).items()))
            _, loops = dispatch_table._describe_element_loops(instruction, dst, src, modes[0] if modes else 0, 0)
            assert all(units.get_exported_functions(unit) for unit in loops), instruction.name


@pytest.mark.parametrize("name", [*launch.COMMON_UNITS, *PROFILING_UNITS])
def test_preloaded_unit_resolves(name):
    assert units.get_exported_functions(units.Unit(name))


def test_vector_op_classes_are_on_the_vector_pipe(table):
    classes = {OpClass.VECTOR_ARITHMETIC, OpClass.VECTOR_MOVE, OpClass.VECTOR_PACKED_RESULT, OpClass.VECTOR_PERMUTE}
    assert {op.instruction.pipe for op in table.ops if op.instruction.op_class in classes} == {Pipe.V}


def test_every_repeat_cost_names_an_instruction(table):
    for series in table.architecture.series.values():
        assert costs.get_costs(series.default_part).repeat_cycles.keys() <= {op.name for op in table.ops}
