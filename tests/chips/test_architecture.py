"""The architecture object, and what is derived from it. A modified copy of A2 stands for a second architecture."""

import dataclasses
from pathlib import Path

import pytest

from ascendsim import chips
from ascendsim.chips import architecture as architecture_module
from ascendsim.chips.architecture import compute_shared_arena_layout, get_architecture, parse_architecture
from ascendsim.chips.arena import SCRATCH_BYTES, compute_arena_layout
from ascendsim.engine.core_descriptions import describe_core
from ascendsim.engine.dispatch_table import DispatchTable
from ascendsim.isa.definitions import define_instruction, same_types
from ascendsim.isa.dtypes import BF16, F16
from ascendsim.isa.enums import Pipe, TPosition
from ascendsim.isa.records import Record
from ascendsim.isa.table import Family, InstructionTable
from ascendsim.isa.topology import get_topology
from ascendsim.loader import build_version
from ascendsim.support.errors import InputError

A2_TEXT = (Path(architecture_module.__file__).parent / "families" / "2201.toml").read_text()


@pytest.fixture
def second_architecture():
    text = A2_TEXT.replace("version = 2201", "version = 9999").replace("l0c_bytes = 131_072", "l0c_bytes = 262_144")
    return parse_architecture(text)


@pytest.mark.parametrize("name", chips.list_part_names())
def test_every_part_has_a_series_and_fits_the_arena(name):
    chip = chips.get(name)
    assert chips.get(chip.series.default_part).series is chip.series
    assert (chip.series.name == "ascend910_93") == name.startswith("Ascend910_93")
    assert describe_core(chip, chip.architecture.cube_core).memories[TPosition.CO1].size == chip.l0c_bytes
    assert describe_core(chip, chip.architecture.vector_core).memories[TPosition.VECIN].size == chip.ub_bytes


@pytest.mark.parametrize("version", architecture_module.list_versions())
def test_every_position_has_a_memory(version):
    assert set(get_topology(get_architecture(version)).memory_by_position) == set(TPosition)


def test_unknown_version_is_rejected():
    with pytest.raises(InputError, match="got 1234"):
        get_architecture(1234)


def test_misspelled_key_is_rejected():
    with pytest.raises(ValueError, match=r"missing keys \['group_count'\] and unknown keys \['groups'\]"):
        parse_architecture(A2_TEXT.replace("group_count", "groups"))


@pytest.mark.parametrize("local_bytes", [1, 896 << 10, (896 << 10) + 1, 1 << 20, 5 << 20])
@pytest.mark.parametrize("l0b_bytes", [64 << 10, 1 << 20])
def test_arena_regions_do_not_overlap(local_bytes, l0b_bytes):
    arena = compute_arena_layout(local_bytes, l0b_bytes)
    assert local_bytes <= arena.sparse_indexes
    assert arena.sparse_indexes + l0b_bytes // 4 <= arena.scratch
    assert arena.scratch + SCRATCH_BYTES <= arena.shadow
    assert 2 * arena.shadow <= arena.shadow_states
    assert arena.shadow_states + arena.shadow // 32 <= arena.size_bytes


def test_shared_arena_fits_the_largest_architecture(second_architecture):
    assert second_architecture.local_bytes > compute_shared_arena_layout([get_architecture()]).local_capacity_bytes
    arena = compute_shared_arena_layout([get_architecture(), second_architecture])
    assert second_architecture.local_bytes <= arena.local_capacity_bytes


def test_part_with_memories_larger_than_the_arena_is_rejected():
    chip = dataclasses.replace(chips.get(), l1_bytes=64 << 20)
    with pytest.raises(InputError, match="must total at most"):
        describe_core(chip, chip.architecture.cube_core)


def test_auto_sync_pairs_are_symmetric_and_only_on_vector_cores():
    chip = chips.get()
    vector_masks = describe_core(chip, chip.architecture.vector_core).auto_sync_pipes
    assert vector_masks[Pipe.S] == 1 << Pipe.V | 1 << Pipe.MTE2 | 1 << Pipe.MTE3
    assert vector_masks[Pipe.V] == 1 << Pipe.S | 1 << Pipe.V
    assert vector_masks[Pipe.MTE2] == 1 << Pipe.S
    assert not any(describe_core(chip, chip.architecture.cube_core).auto_sync_pipes)


def test_table_selects_instructions_and_types_by_architecture(second_architecture):
    common = define_instruction("Common", "registers.nothing", Record, types=same_types(F16))
    extension = define_instruction("Extension", "registers.nothing", Record)
    instructions = [
        dataclasses.replace(extension, architectures=(9999,)),
        dataclasses.replace(common, types_by_architecture={9999: same_types(F16, BF16)}),
    ]
    first = InstructionTable(get_architecture(), [Family("Test", instructions)])
    second = InstructionTable(second_architecture, [Family("Test", instructions)])
    assert [(op.name, op.instruction.types) for op in first.ops] == [("Common", same_types(F16))]
    assert [(op.name, op.instruction.types) for op in second.ops] == [
        ("Extension", None),
        ("Common", same_types(F16, BF16)),
    ]


def test_build_cache_key_depends_on_the_architecture(second_architecture):
    assert build_version.get_build_version(second_architecture) != build_version.get_build_version()


def test_dispatch_tables_share_no_entries():
    first = DispatchTable(get_architecture())
    second = DispatchTable(get_architecture())
    first.open_entry(0)
    assert first.entries[0].variants != 0
    assert second.entries[0].variants == 0
