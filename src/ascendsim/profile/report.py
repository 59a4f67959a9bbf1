"""Renders the self-contained HTML report. The scripts in `page/` draw it from the embedded JSON summary."""

import base64
import html
import json
import zlib
from pathlib import Path

import numpy as np

from ascendsim.profile import core_load, summary
from ascendsim.profile.model import PIPES, Kernel, KernelCollection
from ascendsim.profile.sources import attach_sources
from ascendsim.profile.summary import Json

MAX_EVENT_COUNT = 4_000_000  # for all kernels of one report
_MAX_SOURCE_LINE_LENGTH = 300
_PAGE_DIRECTORY = Path(__file__).parent / "page"
_SCRIPT_NAMES = ("components", "cores", "charts", "timeline", "main")  # concatenated into one module, in this order


def _encode_timeline(kernel: Kernel, max_event_count: int) -> Json | None:
    """Encode the earliest events for `decodeTimeline` in timeline.js.

    The events are sorted by lane (core and pipe) and then by start. `data` holds three deflated columns: the starts,
    the durations and the line indices.
    """
    if not (kernel.timeline and len(kernel.timeline.events)):
        return None
    events = kernel.timeline.events
    if len(events) > max_event_count:
        events = events[np.argpartition(events["start"], max_event_count)[:max_event_count]]
    lanes = events["core"].astype(np.uint32) * len(PIPES) + events["pipe"]
    order = np.lexsort((events["start"], lanes))
    starts = events["start"][order]
    columns = starts, (events["end"][order] - starts).astype("<f4"), events["line"][order]
    # Byte shuffling stores byte i of all values contiguously, which compresses several times better.
    shuffled = b"".join(column.view(np.uint8).reshape(len(column), -1).T.tobytes() for column in columns)
    get_label = core_load.create_core_labeler(kernel)
    lane_sizes = np.bincount(lanes)
    return {
        "count": len(events),
        "truncated": kernel.timeline.truncated or len(events) < len(kernel.timeline.events),
        "cores": ["core {} {}".format(*get_label(core)) for core in kernel.cores],
        "lanes": [
            [lane // len(PIPES), PIPES[lane % len(PIPES)], int(lane_sizes[lane])]
            for lane in lane_sizes.nonzero()[0].tolist()
        ],
        "lines": [[line.instruction, line.location, line.waits] for line in kernel.lines],
        "data": base64.b64encode(zlib.compress(shuffled, 1)).decode(),
    }


def _encode_details(kernel: Kernel, max_event_count: int) -> Json:
    """Return the data that the report needs in addition to the summary: the timeline and the source lines."""
    lines_by_file = {name: text.split("\n") for name, text in attach_sources(kernel).sources.items()}
    code = {
        line.location: lines_by_file[line.file][line.line - 1].strip()[:_MAX_SOURCE_LINE_LENGTH]
        for line in kernel.lines
        if 0 < line.line <= len(lines_by_file.get(line.file, ()))
    }
    return {"timeline": _encode_timeline(kernel, max_event_count), "code": code}


def _read_page_file(name: str) -> str:
    return (_PAGE_DIRECTORY / name).read_text(encoding="utf-8")


def render_report(
    profile: KernelCollection, baseline: KernelCollection | None = None, analysis: Json | None = None
) -> str:
    """Return the HTML report. `analysis` is the result of `summarize_profile`, if the caller already has it."""
    analysis = analysis or summary.summarize_profile(profile, baseline)
    baselines = summary.match_baselines(profile.kernels, baseline)
    sizes = [len(kernel.timeline.events) for kernel in (*profile.kernels, *baselines) if kernel and kernel.timeline]
    max_event_count = MAX_EVENT_COUNT if sum(sizes) <= MAX_EVENT_COUNT else max(MAX_EVENT_COUNT // len(sizes), 1)
    entries = []
    for kernel_summary, kernel, baseline_kernel in zip(analysis["kernels"], profile.kernels, baselines, strict=True):
        entry = kernel_summary | _encode_details(kernel, max_event_count)
        if baseline_kernel:
            entry["baseline"] = entry["baseline"] | _encode_details(baseline_kernel, max_event_count)
        entries.append(entry)
    # Escaping "<" prevents text in a profile from closing the script element.
    data = json.dumps(entries, separators=(",", ":")).replace("<", "\\u003c")
    script = "\n".join(_read_page_file(f"{name}.js") for name in _SCRIPT_NAMES)
    return _read_page_file("page.html").format(style=_read_page_file("style.css"), data=data, script=script)


def render_iframe(profile: KernelCollection) -> str:
    """Return the report in a sandboxed iframe, which isolates its styles and scripts from a notebook's."""
    page = html.escape(render_report(profile))
    return f'<iframe sandbox="allow-scripts" style="width:100%;height:800px;border:0" srcdoc="{page}"></iframe>'
