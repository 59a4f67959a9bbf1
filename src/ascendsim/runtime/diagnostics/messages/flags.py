"""Messages about event flags, event IDs, pipe barriers and the unit flags of L0C."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings.message import Message
from ascendsim.isa.enums import EVENT_ID_COUNT, HardEvent
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()


def _decode_flag(flag: int) -> tuple[str, int]:
    """Return the HardEvent name and the event ID of the engine's flag number."""
    event, event_id = divmod(flag, EVENT_ID_COUNT)
    return HardEvent(event).name, event_id


@FAULTS.register(Fault.FLAG_NEVER_SET)
def describe_flag_never_set(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-never-set",
        "{instruction} waits for flag {event} with eventID {event_id}, which is never set",
        "each WaitFlag requires an earlier SetFlag with the same event and eventID on every code path. If the first"
        " iteration of a loop waits, set the flag before the loop.",
        note="the {blocked_pipe} pipe blocks here",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
        blocked_pipe=event.partition("_")[2],
    )


@FAULTS.register(Fault.FLAG_CIRCULAR_WAIT)
def describe_flag_circular_wait(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-circular-wait",
        "{instruction} waits for flag {event} with eventID {event_id}, but the matching SetFlag depends on "
        "instructions that this wait blocks",
        "set the flag once before the loop, or skip the wait in the iteration that has no earlier SetFlag.",
        note="the {blocked_pipe} pipe blocks here",
        related_note="executes only after the wait",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
        blocked_pipe=event.partition("_")[2],
    )


@FAULTS.register(Fault.FLAG_SET_AFTER_WAIT)
def describe_flag_set_after_wait(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-set-after-wait",
        "instructions are issued between the wait for flag {event} with eventID {event_id} and its later SetFlag; "
        "the hardware would execute them out of program order, which the simulator does not support",
        "issue the SetFlag before the WaitFlag.",
        note="waits for the flag",
        related_note="sets the flag",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
    )


@FAULTS.register(Fault.FLAG_SET_TWICE)
def describe_flag_set_twice(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-set-twice",
        "{instruction} sets flag {event} with eventID {event_id}, which {previous_instruction} already set and no "
        "WaitFlag has cleared",
        "a flag is one bit: call WaitFlag between the two calls, or get a separate eventID from AllocEventID; "
        "queues do not use allocated IDs.",
        note="second set",
        related_note="first set",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
        previous_instruction=report.previous_instruction,
    )


@FAULTS.register(Fault.FLAG_REUSED_EARLY)
def describe_flag_reused_early(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-reused-early",
        "{instruction} sets flag {event} with eventID {event_id} again before the first WaitFlag; this is correct "
        "only if that WaitFlag finishes before the instructions between the two sets",
        "a flag is one bit, and FetchEventID returns the same eventID each time: get a separate eventID from "
        "AllocEventID.",
        note="second set",
        related_note="first set",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
    )


@FAULTS.register(Fault.FLAG_SET_AT_EXIT)
def describe_flag_set_at_exit(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "flag-set-at-exit",
        "flag {event} with eventID {event_id} is still set when the kernel ends",
        "call WaitFlag before the kernel ends; otherwise a WaitFlag in the next kernel returns early.",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
    )


@FAULTS.register(Fault.INVALID_EVENT)
def describe_invalid_event(report: DecodedReport, event_value: int) -> Message:
    return Message(
        "invalid-event",
        "`event` of {instruction} must be a HardEvent that exists on this chip, got the value {event_value}",
        instruction=report.instruction,
        event_value=event_value,
    )


@FAULTS.register(Fault.EVENT_IDS_EXHAUSTED)
def describe_event_ids_exhausted(report: DecodedReport, event: int) -> Message:
    return Message(
        "event-ids-exhausted",
        "{instruction} requires a free eventID for {event}, but all {max_count} are allocated",
        "each enqueued buffer, freed buffer and AllocEventID call uses one eventID: use at most {max_count} buffers"
        " for each TPosition, and call ReleaseEventID or FreeAllEvent.",
        instruction=report.instruction,
        event=HardEvent(event).name,
        max_count=EVENT_ID_COUNT,
    )


@FAULTS.register(Fault.EVENT_ID_NOT_ALLOCATED)
def describe_event_id_not_allocated(report: DecodedReport, flag: int) -> Message:
    event, event_id = _decode_flag(flag)
    return Message(
        "event-id-not-allocated",
        "ReleaseEventID releases flag {event} with eventID {event_id}, which is not allocated",
        "release each eventID from AllocEventID exactly once; FetchEventID does not allocate an eventID.",
        instruction=report.instruction,
        event=event,
        event_id=event_id,
    )


@FAULTS.register(Fault.SCALAR_PIPE_BARRIER)
def describe_scalar_pipe_barrier(report: DecodedReport) -> Message:
    return Message(
        "scalar-pipe-barrier",
        "`pipe` of PipeBarrier must not be PIPE_S",
        "remove the call: the hardware executes scalar instructions in order.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.UNIT_FLAG_NEVER_CLEARED)
def describe_unit_flag_never_cleared(report: DecodedReport) -> Message:
    return Message(
        "unit-flag-never-cleared",
        "Mmad waits for the unit flag at byte {offset} of {buffer}, which no Fixpipe has cleared",
        "set `unitFlag` to 3 only in the last Mmad of an accumulation, and then read the whole result with "
        "`unitFlag` 3.",
        instruction=report.instruction,
        offset=report.offset,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.UNIT_FLAG_NEVER_SET)
def describe_unit_flag_never_set(report: DecodedReport) -> Message:
    return Message(
        "unit-flag-never-set",
        "{instruction} waits for the unit flag at byte {offset} of {buffer}, which no Mmad has set",
        "set `unitFlag` to 3 in the last Mmad of the accumulation, and to 2 in every read of the result except the "
        "last.",
        instruction=report.instruction,
        offset=report.offset,
        buffer=report.buffer,
    )
