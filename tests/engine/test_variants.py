"""The variant index: a type or mode that is illegal or out of range never selects the code of a legal one."""

import itertools

import numpy as np
import pytest
from support import build_kernels, collect_findings

import ascendsim
from ascendsim import chips
from ascendsim.engine.dispatch_table import DispatchTable
from ascendsim.engine.state import DispatchEntry
from ascendsim.engine.variants import (
    DTYPE_COUNT,
    INVALID_VARIANT,
    SATURATION_MASK,
    get_variant_index,
    set_variant_radixes,
)
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import QuantMode_t
from ascendsim.isa.records import Operand, Record

MODE_COUNT = 40
SOURCE = r"""
template <QuantMode_t mode> __aicore__ inline void Store(GM_ADDR y) {
    LocalTensor<float> accumulator(TPosition::CO1, 0, 1024);
    GlobalTensor<uint8_t> output;
    output.SetGlobalBuffer(y);
    FixpipeParamsV220 params(32, 16, 16, 32, false);
    params.quantPre = mode;
    params.deqScalar = 0x3f800000;
    Fixpipe(output, accumulator, params);
}
extern "C" __global__ __cube__ void legal(GM_ADDR y) { Store<QuantMode_t::QF322B8_PRE>(y); }
extern "C" __global__ __cube__ void illegal(GM_ADDR y) { Store<QuantMode_t::QF322HIF8_PRE_HYBRID>(y); }
"""


def make_record(dst=0, src=0, mode=0):
    return Record(mode=mode, dst=Operand(dtype=dst), src0=Operand(dtype=src))


@pytest.mark.parametrize(
    ("has_dst", "has_src", "has_mode", "has_saturation"), list(itertools.product([False, True], repeat=4))
)
def test_variant_indexes_are_distinct_and_dense(has_dst, has_src, has_mode, has_saturation):
    entry = DispatchEntry()
    count = set_variant_radixes(entry, has_dst, has_src, MODE_COUNT if has_mode else 0, has_saturation)
    unused = [-12345]  # front ends leave an unused field uninitialized
    combinations = itertools.product(
        range(DTYPE_COUNT) if has_dst else unused,
        range(DTYPE_COUNT) if has_src else unused,
        range(MODE_COUNT) if has_mode else unused,
        range(SATURATION_MASK + 1) if has_saturation else unused,
    )
    indexes = [get_variant_index(entry, make_record(dst, src, mode), flags) for dst, src, mode, flags in combinations]
    assert sorted([INVALID_VARIANT, *indexes]) == list(range(count))


@pytest.mark.parametrize(("field", "count"), [("dst", DTYPE_COUNT), ("src", DTYPE_COUNT), ("mode", MODE_COUNT)])
def test_out_of_range_field_selects_invalid_variant(field, count):
    entry = DispatchEntry()
    set_variant_radixes(entry, True, True, MODE_COUNT, True)
    for value in (-1, -16, count, count + 1, 64, 256, 1 << 32, -(1 << 63)):
        assert get_variant_index(entry, make_record(**{field: value}), 0) == INVALID_VARIANT


def test_every_legal_combination_has_a_valid_variant():
    table = DispatchTable(chips.get().architecture)
    for op_index, op in enumerate(table.instructions.ops):
        table.open_entry(op_index)
        for (dst, src), modes in (op.instruction.types or {}).items():
            for mode in modes or [op.overload.fixed_fields.get("mode", 0)]:
                record = make_record(dst, src, mode)
                record.op = op_index
                assert table.get_variant_key(record, 0) is not None, (op.name, dst, src, mode)


def test_out_of_range_type_has_no_variant_key():
    table = DispatchTable(chips.get().architecture)
    record = make_record(DType.FLOAT16 + 16, DType.FLOAT16)
    record.op = next(index for index, op in enumerate(table.instructions.ops) if op.name == "Add")
    table.open_entry(record.op)
    assert table.get_variant_key(record, 0) is None


def test_illegal_mode_is_rejected_after_mode_with_same_low_bits():
    assert QuantMode_t.QF322HIF8_PRE_HYBRID == QuantMode_t.QF322B8_PRE + 16
    library = build_kernels(SOURCE)
    output = np.zeros(1024, np.uint8)
    with ascendsim.Device(check=False):
        assert collect_findings(library.legal[1], output) == []
        (finding,) = collect_findings(library.illegal[1], output)
    assert finding.identifier == "invalid-mode"
    assert finding.fields["mode"] == "QF322HIF8_PRE_HYBRID"
