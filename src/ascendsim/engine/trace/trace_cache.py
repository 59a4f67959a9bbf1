"""Stores instruction traces: the instructions of a high-level call, which the engine replays at other addresses."""

import ctypes
import itertools
import threading
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from ascendsim.isa.definitions import ParamKind
from ascendsim.isa.records import RECORD_WORDS
from ascendsim.isa.table import Op
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout, get_word_index, set_pointer

BUCKET_COUNT = 1024
MAX_STORED_BYTES = 256 << 20  # in one TraceStore; above this, new calls are traced each time


@define_layout
class TensorExtent(Struct):
    """The number of bytes that a trace is known to access in one of the call's tensors."""

    word_index: int  # of the tensor's address in the call's record
    size: int


@define_layout
class InstructionTrace(Struct):
    """The encoded steps of a call, at the host addresses [steps, end).

    Each step is its word count, its patch count, its record words, and then two words for each patch.
    """

    next: int  # the address of the next trace in the bucket, or 0
    key: Ref[Array[int]]
    steps: int
    end: int
    extents: Ref[Array[TensorExtent]]  # the first is that of the scratch space; empty if the trace uses none
    extent_count: int


@define_layout
class TraceCache(Struct):
    """A hash table of the traces of one variant."""

    key_count: int
    key_words: Annotated[Array[int], RECORD_WORDS]  # the indexes of the record words that determine the instructions
    buckets: Annotated[Array[int], BUCKET_COUNT]


class TraceStep(NamedTuple):
    """One instruction. Each patch is the index of a word in `words`, and that of the call's word to add to it."""

    words: list[int]
    patches: list[tuple[int, int]]


def _list_key_fields(op: Op) -> list[str]:
    """Return the record fields of `op` that its trace depends on: all except addresses and deferred scalars."""
    fields = []
    for param in op.overload.list_record_params():
        if param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL, ParamKind.STACK):
            fields += [f"{param.field}.dtype", f"{param.field}.position"]
            if param.size_field:
                fields.append(param.size_field)
        elif not param.is_late_bound:
            fields.append(param.field)
    return fields


def _make_word_array(words: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(words))(*words)


def _keep_alive(trace: InstructionTrace, *arrays: object) -> None:
    """Keep `arrays`, which `trace` refers to only by address, for as long as `trace` exists."""
    vars(trace).setdefault("arrays", []).extend(arrays)


def create_trace(steps: Sequence[TraceStep], extents: Sequence[tuple[int, int]]) -> InstructionTrace:
    """Encode `steps` as a trace. Each of `extents` holds the fields of a TensorExtent."""
    words: list[int] = []
    for step in steps:
        words += (len(step.words), len(step.patches), *step.words, *itertools.chain.from_iterable(step.patches))
    step_array = _make_word_array(words)
    extent_array = (TensorExtent * len(extents))(*itertools.starmap(TensorExtent, extents))
    start = ctypes.addressof(step_array)
    trace = InstructionTrace(steps=start, end=start + ctypes.sizeof(step_array), extent_count=len(extents))
    set_pointer(trace, "extents", extent_array)
    _keep_alive(trace, step_array, extent_array)
    return trace


class TraceStore:
    """Owns the trace caches of one dispatch table, and their traces. Compiled code reads them without a lock."""

    def __init__(self) -> None:
        self._caches: list[TraceCache] = []
        self._cached_traces: list[InstructionTrace] = []
        self._uncached_trace_by_core: dict[int, InstructionTrace] = {}
        self._stored_bytes = 0
        self._lock = threading.Lock()

    def create_cache(self, op: Op) -> int:
        """Create an empty cache for a variant of `op`, and return its address."""
        key_fields = _list_key_fields(op)
        cache = TraceCache(key_count=len(key_fields))
        for index, field in enumerate(key_fields):
            cache.key_words[index] = get_word_index(op.instruction.record, field)
        self._caches.append(cache)
        return ctypes.addressof(cache)

    def add_trace(
        self, core_address: int, cache: TraceCache, bucket_index: int, words: Sequence[int], trace: InstructionTrace
    ) -> int:
        """Add `trace` to `cache` as the trace of the record `words`, and return its address.

        If the store is full, the trace is not cached, and stays valid until the next call with `core_address`.
        """
        key = _make_word_array([words[cache.key_words[index]] for index in range(cache.key_count)])
        set_pointer(trace, "key", key)
        _keep_alive(trace, key)
        with self._lock:
            if self._stored_bytes > MAX_STORED_BYTES:
                self._uncached_trace_by_core[core_address] = trace
            else:
                self._stored_bytes += trace.end - trace.steps
                self._cached_traces.append(trace)
                trace.next = cache.buckets[bucket_index]
                cache.buckets[bucket_index] = ctypes.addressof(trace)  # last: other threads may be reading the bucket
        return ctypes.addressof(trace)
