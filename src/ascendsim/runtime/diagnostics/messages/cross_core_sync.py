"""Messages about barriers, cross-core flags and deadlocks between cores."""

from collections.abc import Sequence
from typing import NamedTuple

from ascendsim.findings.message import Message
from ascendsim.isa.enums import Pipe

SYNC_ALL = "this SyncAll"
NOTIFY_NEXT_BLOCK = "NotifyNextBlock"
GROUP_BARRIER = "the GroupBarrier"


class WaitTarget(NamedTuple):
    """The event for which a blocked core waits."""

    description: str  # completes the phrase "waiting for ..."
    awaited_cores: str = ""  # the cores that have not sent their signal, if they are known


POLLED_VALUE = WaitTarget("a value in global memory to change")


def format_ib_set(block_index: int, event_id: int) -> str:
    return f"IBSet with blockIdx {block_index} and eventID {event_id}"


def describe_wait_for_signals(call: str, received_count: int, expected_count: int) -> WaitTarget:
    return WaitTarget(f"{call}, which has received {received_count} of {expected_count} signals")


def describe_wait_for_cores(call: str, awaited_cores: str) -> WaitTarget:
    return WaitTarget(f"{awaited_cores or 'another core'} to reach {call}", awaited_cores)


def describe_wait_for_flag(flag_id: int, awaited_cores: str) -> WaitTarget:
    return describe_wait_for_cores(f"CrossCoreSetFlag({flag_id})", awaited_cores)


def format_wait_note(waiting_cores: str, target: WaitTarget) -> str:
    return f"{waiting_cores} waiting for {target.description}"


def describe_deadlock(
    waits: Sequence[tuple[str, WaitTarget]], finished_cores: str, unstarted_block_count: int, max_block_count: int
) -> Message:
    """Describe a launch in which no core can continue. `waits` pairs each group of waiting cores with its target."""
    text = "all running cores are waiting"
    hint = "every participating core must execute the matching call the same number of times, on every code path."
    if finished_cores:
        text += ", and {finished_cores} already finished"
    if unstarted_block_count:
        text += ", and {unstarted_block_count} more blocks cannot start until a running block finishes"
        hint = "cores can synchronize only if all blocks run concurrently: launch at most {max_block_count} blocks."
    return Message(
        "cross-core-deadlock",
        text,
        hint,
        waiting_cores=tuple(cores for cores, _ in waits),
        awaited_cores=tuple(target.awaited_cores for _, target in waits),
        finished_cores=finished_cores,
        unstarted_block_count=unstarted_block_count,
        max_block_count=max_block_count,
    )


def describe_too_many_cores(max_core_count: int) -> Message:
    return Message(
        "sync-core-limit",
        "cross-core synchronization is simulated only for the first {max_core_count} cores",
        "reduce the number of blocks to at most the number of cores of the chip.",
        max_core_count=max_core_count,
    )


def describe_small_workspace(instruction: str, bytes_per_block: int) -> Message:
    return Message(
        "sync-workspace-too-small",
        "`gmWorkspace` of {instruction} is too small: it must have {bytes_per_block} B for each block",
        "allocate a larger workspace.",
        instruction=instruction,
        bytes_per_block=bytes_per_block,
    )


def describe_nonzero_workspace(instruction: str) -> Message:
    return Message(
        "sync-workspace-not-zeroed",
        "`gmWorkspace` of {instruction} must be initialized to 0, but contains other values",
        "fill the workspace with zeros on the host; otherwise {instruction} can return early or never return.",
        instruction=instruction,
    )


def describe_missing_core_type(missing_core_type: str) -> Message:
    return Message(
        "sync-all-requires-mix-kernel",
        "SyncAll<false> also waits for the {missing_core_type} cores, but this kernel has no {missing_core_type} cores",
        "use SyncAll<false> only in a __mix__ kernel; SyncAll() synchronizes the vector cores.",
        missing_core_type=missing_core_type,
    )


def describe_invalid_flag_pipe(pipe: Pipe) -> Message:
    return Message(
        "cross-core-flag-invalid-pipe",
        "`pipe` of CrossCoreSetFlag must not be PIPE_S or PIPE_ALL, got PIPE_{pipe}",
        "specify the pipe whose instructions must finish before the other cores continue.",
        pipe=pipe.name,
    )


def describe_invalid_flag_mode(mode: int, is_vector_only_mode: bool) -> Message:
    cores = "the vector cores of one block" if is_vector_only_mode else "a cube core and its vector cores"
    return Message(
        "cross-core-flag-invalid-mode",
        "CrossCoreSetFlag with `modeId` {mode} synchronizes " + cores + ", and is valid only on those cores of a "
        "__mix__ kernel",
        "declare the kernel __mix__(1, 2), or use `modeId` 0.",
        mode=mode,
    )


def describe_flag_overflow(flag_id: int, max_count: int) -> Message:
    return Message(
        "cross-core-flag-overflow",
        "cross-core flag {flag_id} can be set {set_count} times before a CrossCoreWaitFlag, but the maximum value of "
        "its counter is {max_count}",
        "make the setting core wait for the receiving core at least once in every {max_count} iterations.",
        flag_id=flag_id,
        set_count=max_count + 1,
        max_count=max_count,
    )
