"""Messages of the instructions that the runtime executes in Python, and of type validation."""

from collections.abc import Iterable

from ascendsim.findings.message import Message
from ascendsim.isa.dtypes import DType


def _format_types(destination: DType, source: DType) -> str:
    return source.cxx if destination in (source, DType.NONE) else f"{source.cxx} to {destination.cxx}"


def describe_invalid_mode(
    instruction: str, destination: DType, source: DType, mode: str, supported_modes: Iterable[str]
) -> Message:
    supported = tuple(supported_modes)
    return Message(
        "invalid-mode",
        "{instruction} does not support mode {mode} for {types}",
        f"the supported modes for these types are {', '.join(supported)}.",
        instruction=instruction,
        types=_format_types(destination, source),
        mode=mode,
        supported_modes=supported,
    )


def describe_invalid_type(
    instruction: str, destination: DType, source: DType, supported_pairs: Iterable[tuple[DType, DType]]
) -> Message:
    """Describe illegal element types. Each item of `supported_pairs` is a (destination, source) pair."""
    supported = tuple(dict.fromkeys(_format_types(*pair) for pair in supported_pairs))
    return Message(
        "invalid-data-type",
        "{instruction} does not support {types} on this chip",
        f"the supported types are {', '.join(supported)}.",
        instruction=instruction,
        types=_format_types(destination, source),
        supported_types=supported,
    )


def describe_unknown_variant(instruction: str) -> Message:
    return Message(
        "unknown-type-or-mode",
        "the element type or the mode of {instruction} is not a value of its enumeration",
        "check that the tensors and parameters of the call are initialized.",
        instruction=instruction,
    )


def describe_failed_assertion(condition: str, detail: str) -> Message:
    text = "the assertion `{condition}` failed" + (": {detail}" if detail else "")
    return Message("assertion-failed", text, condition=condition, detail=detail)


def describe_trap() -> Message:
    return Message("trap", "the kernel called Trap")


def describe_dump_out_of_bounds(size_bytes: int, available_bytes: int) -> Message:
    return Message(
        "dump-out-of-bounds",
        "DumpTensor reads {size_bytes} B, but only {available_bytes} B of memory follow the start of the tensor",
        "reduce `dumpSize`, or check the index of the tensor.",
        size_bytes=size_bytes,
        available_bytes=available_bytes,
    )
