"""Renders trace.json for Perfetto and Insight, with a process per core and a thread per pipe."""

import json

import numpy as np

from ascendsim.profile.model import PIPES, PREDICTED_LABEL, Core, Kernel, Line
from ascendsim.profile.readers.simulator import TRACE_PIPE_NAMES

MAX_EVENT_COUNT = 100_000  # the earliest are kept; visualize_data.bin stores the complete timeline in a binary block


def _format_lane_fields(core: Core, pipe: str) -> str:
    process = f"core{core.block}.{'cube' if core.kind == 'cube' else 'vec'}core{core.sub_block}"
    return f'"pid":"{process}","tid":"{TRACE_PIPE_NAMES.get(pipe, pipe)}"'


def _format_event_prefix(line: Line, predicted: bool) -> str:
    """Return the JSON that all events of `line` share, without the closing brace."""
    arguments: dict[str, str | bool] = {"code": line.location, "detail": "predicted" if predicted else ""}
    if line.waits:
        arguments["waits"] = True
    return json.dumps({"ph": "X", "name": line.instruction, "args": arguments}, separators=(",", ":"))[:-1]


def render_trace(kernel: Kernel) -> bytes:
    """Return the contents of trace.json, or empty bytes if `kernel` has no timeline or no frequency."""
    if not (kernel.timeline and len(kernel.timeline.events) and kernel.frequency_mhz):
        return b""
    events = kernel.timeline.events
    truncated = kernel.timeline.truncated or len(events) > MAX_EVENT_COUNT
    if len(events) > MAX_EVENT_COUNT:
        events = events[np.argpartition(events["start"], MAX_EVENT_COUNT)[:MAX_EVENT_COUNT]]
    lanes = events["core"].astype(np.int64) * len(PIPES) + events["pipe"]
    order = np.lexsort((events["end"], events["start"], lanes))
    events = events[order]
    lanes = lanes[order]
    # Perfetto has a resolution of one nanosecond, and drops a slice that overlaps the next one on its thread.
    starts_ns = np.rint(events["start"] * 1000 / kernel.frequency_mhz)
    ends_ns = np.rint(events["end"] * 1000 / kernel.frequency_mhz)
    ends_ns[:-1] = np.where(lanes[:-1] == lanes[1:], np.minimum(ends_ns[:-1], starts_ns[1:]), ends_ns[:-1])
    prefixes = [_format_event_prefix(line, kernel.predicted) for line in kernel.lines]
    lane_fields = [_format_lane_fields(core, pipe) for core in kernel.cores for pipe in PIPES]
    columns = events["line"], lanes, starts_ns / 1000, (ends_ns - starts_ns) / 1000
    slices = ",\n".join(
        [
            f'{prefixes[line]},{lane_fields[lane]},"ts":{start_us:.3f},"dur":{duration_us:.3f}}}'
            for line, lane, start_us, duration_us in zip(*(column.tolist() for column in columns), strict=True)
        ]
    )
    metadata = {
        "kernel": kernel.name,
        "soc": kernel.soc,
        "frequency_mhz": kernel.frequency_mhz,
        "truncated": truncated,
        "origin": PREDICTED_LABEL if kernel.predicted else "measured",
    }
    # Insight recognizes a trace only if profilingType precedes the first array.
    header = json.dumps({"displayTimeUnit": "ns", "profilingType": "op", "schemaVersion": 1, "otherData": metadata})
    return f'{header[:-1]},"traceEvents":[\n{slices}\n]}}\n'.encode()
