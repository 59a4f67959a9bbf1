"""Reads the inter-core load (occupancy) JSON, which is a block of visualize_data.bin or a separate file.

The field names of the structs are msprof's JSON keys.
"""

import re

from msgspec import Struct, field

from ascendsim.profile.input_files import decode_json, prefix_errors
from ascendsim.profile.metrics import RawMetric, parse_count, parse_identifier, parse_number
from ascendsim.profile.model import PREDICTED_LABEL, Core, Kernel


class _SimtCounters(Struct):
    instructions: RawMetric = None
    instruction_per_cycle: RawMetric = None


class _SubCore(Struct):
    subcore_type: str
    subcore_id: RawMetric = 0
    cycles: RawMetric = None
    throughput: RawMetric = None  # a byte count, not a rate
    L2cache_hit_rate: RawMetric = None
    simt_vf_instructions: _SimtCounters | None = None


class _CoreEntry(Struct):
    core_id: RawMetric
    core_detail: list[_SubCore] | dict[str, object] | RawMetric = field(default_factory=list)


class _Occupancy(Struct):
    op_detail: list[_CoreEntry]
    soc: str | None = None
    op_type: str | None = None
    advice: str | None = None


def _parse_clamped(value: RawMetric, name: str) -> float | None:
    """Parse the metric `name`, and replace a negative value with 0."""
    result = parse_number(value, name, signed=True)
    return None if result is None else max(result, 0)


def _convert_sub_core(block: int, detail: _SubCore) -> Core:
    simt = detail.simt_vf_instructions or _SimtCounters()
    return Core(
        block,
        detail.subcore_type.strip().lower(),
        parse_identifier(detail.subcore_id, "subcore_id"),
        _parse_clamped(detail.cycles, "cycles"),
        bytes=_parse_clamped(detail.throughput, "throughput"),
        l2_hit_rate=_parse_clamped(detail.L2cache_hit_rate, "L2cache_hit_rate"),
        simt_instructions=parse_count(simt.instructions, "instructions"),
        simt_per_cycle=parse_number(simt.instruction_per_cycle, "instruction_per_cycle"),
    )


def read_kernel(data: bytes) -> Kernel:
    """Return an unnamed kernel with the cores and notes in `data`."""
    document: _Occupancy = decode_json(data, _Occupancy)
    cores = []
    for index, entry in enumerate(document.op_detail):
        with prefix_errors(f"op_detail[{index}]"):
            block = parse_identifier(entry.core_id, "core_id")
            if isinstance(entry.core_detail, list):  # Insight treats any other value as a core without metrics
                cores += [_convert_sub_core(block, detail) for detail in entry.core_detail]
    items = (re.sub(r"^\s*\d+\) ", "", item).strip(" \t.") for item in (document.advice or "").splitlines())
    notes = [item for item in items if item]
    return Kernel(
        name="",
        soc=document.soc or None,
        op_type=document.op_type or None,
        cores=cores,
        notes=notes,
        predicted=PREDICTED_LABEL in notes,
    )
