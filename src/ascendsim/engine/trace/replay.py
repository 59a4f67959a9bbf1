"""Replays the trace of a high-level call. Each step is executed and checked as an instruction at the call's site."""

from ascendsim.engine.dispatch import execute_instruction
from ascendsim.engine.state import Core
from ascendsim.engine.trace.trace_cache import BUCKET_COUNT, InstructionTrace, TraceCache
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.records import RECORD_WORDS, Record
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    address_of,
    call_indirect,
    free,
    load64,
    memmove,
    realloc,
    shift_right_logical,
    struct_at,
)
from ascendsim.support.struct_layout import WORD_BYTES

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_HASH_SHIFT = 40  # the high bits of a multiplicative hash are the best mixed
_RECORD_BYTES = RECORD_WORDS * WORD_BYTES
_STEP_HEADER_BYTES = 2 * WORD_BYTES
_PATCH_BYTES = 2 * WORD_BYTES


def _get_bucket_index(core: Core, cache: TraceCache) -> int:
    key_hash = 0
    for index in range(cache.key_count):
        key_hash = (key_hash + core.record[cache.key_words[index]]) * _HASH_MULTIPLIER
    return shift_right_logical(key_hash, _HASH_SHIFT) & (BUCKET_COUNT - 1)


def _matches_key(core: Core, cache: TraceCache, trace: InstructionTrace) -> bool:
    for index in range(cache.key_count):
        if trace.key[index] != core.record[cache.key_words[index]]:
            return False
    return True


@always_inline
def _copy_record(core: Core) -> int:
    """Return the address of a copy of the core's record, which the caller frees."""
    copy_address = realloc(0, _RECORD_BYTES)
    memmove(copy_address, address_of(core), _RECORD_BYTES)
    return copy_address


@exported
def find_scratch_overlap(core: Core, trace: InstructionTrace) -> int:
    """Return the word index of a tensor argument that overlaps the scratch space, or 0. Unchecked launches get 0."""
    if not core.is_checked:
        return 0
    for index in range(1, trace.extent_count):
        scratch_extent = trace.extents[0]
        extent = trace.extents[index]
        distance = core.record[extent.word_index] - core.record[scratch_extent.word_index]
        if -extent.size < distance < scratch_extent.size:
            return extent.word_index
    return 0


@exported
def replay_trace(core: Core, trace: InstructionTrace) -> int:
    """Execute `trace` with the arguments in the core's record. Return 0 if the kernel may continue."""
    record = struct_at(Record, address_of(core))
    site = record.site
    arguments = _copy_record(core)
    step = trace.steps
    while step < trace.end:
        record_bytes = load64(step, 0) * WORD_BYTES
        patch_count = load64(step, 1)
        patches = step + _STEP_HEADER_BYTES + record_bytes
        memmove(address_of(core), step + _STEP_HEADER_BYTES, record_bytes)
        for index in range(patch_count):
            word_index = load64(patches, 2 * index)
            argument_index = load64(patches, 2 * index + 1)
            core.record[word_index] += load64(arguments, argument_index)
        record.site = site
        if execute_instruction(core):
            break
        step = patches + patch_count * _PATCH_BYTES
    free(arguments)
    return core.stopped | core.launch.stopped


@exported
def replay_trace_loop(core: Core, trace: InstructionTrace, increments: int, iteration_count: int) -> int:
    """Replay `trace` `iteration_count` times. Return 0 if the kernel may continue.

    `increments` is the address of a record whose words are added to the arguments after each iteration.
    """
    arguments = _copy_record(core)
    for iteration in range(iteration_count):
        for word_index in range(RECORD_WORDS):
            core.record[word_index] = load64(arguments, word_index) + iteration * load64(increments, word_index)
        if replay_trace(core, trace):
            break
    free(arguments)
    return core.stopped | core.launch.stopped


@exported
def execute_traced_call(core: Core, record: Record) -> None:
    """Execute a high-level call by replaying its trace. The runtime creates the trace on a cache miss."""
    cache = struct_at(TraceCache, core.variant.trace_cache)
    bucket_index = _get_bucket_index(core, cache)
    trace_address = cache.buckets[bucket_index]
    while trace_address != 0 and not _matches_key(core, cache, struct_at(InstructionTrace, trace_address)):
        trace_address = struct_at(InstructionTrace, trace_address).next
    if trace_address == 0:
        record.mode = bucket_index
        record.value = address_of(cache)
        call_indirect(core.launch.host_callback, address_of(core), address_of(core))
        trace_address = record.value
    if core.stopped:
        return
    trace = struct_at(InstructionTrace, trace_address)
    overlapped_word_index = find_scratch_overlap(core, trace)
    if overlapped_word_index != 0:
        record.mode = -overlapped_word_index  # a negative mode makes the runtime report the overlap
        call_indirect(core.launch.host_callback, address_of(core), address_of(core))
    if core.stopped == 0:
        replay_trace(core, trace)


@exported
def get_free_ub(core: Core, record: Record) -> None:
    """Return a tensor over the UB that the TPipe has not allocated, as scratch space for a high-level call.

    Unlike PopStackBuffer, this creates no buffer, because the contents do not outlive the call.
    """
    ub_size = core.description.memories[TPosition.VECCALC].size
    tensor = record.dst
    tensor.address = min(core.state.pipe_pools[Hardware.UB].next_offset, ub_size)
    tensor.low = tensor.address
    tensor.high = ub_size
    tensor.position = TPosition.VECCALC
