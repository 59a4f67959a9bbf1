"""Records the instructions of a function written in `asc`, as a trace that the engine can replay at any addresses.

During tracing, tensors have tagged addresses. The tag holds the index of a word in the call's record. After any
address arithmetic, the tracer can therefore still relate an address to the argument that it came from.

A tagged address has three bit fields: a magic number from bit 48, the word index from bit 41, and a biased byte offset.
"""

import ctypes
import functools
import numbers
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ascendsim.asc.core_context import Issuer, get_issuer
from ascendsim.asc.datatypes import DataType
from ascendsim.asc.signatures import OPS
from ascendsim.asc.tensors import GlobalTensor, LocalTensor
from ascendsim.engine.trace import trace_cache
from ascendsim.engine.trace.trace_cache import InstructionTrace, TraceStep
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message
from ascendsim.isa.definitions import OpClass
from ascendsim.isa.records import DATA_BLOCK_BYTES, MaskForm, Operand, Record, VectorRecord
from ascendsim.isa.table import Op
from ascendsim.support.struct_layout import WORD_BYTES, get_word_index

ADDRESS_WORD_COUNT = 3  # the first words of a tensor in a record: its address and its two bounds

_TAG = 0x5AC3
_TAG_SHIFT = 48
_WORD_INDEX_SHIFT = 41
_OFFSET_BIAS = 1 << (_WORD_INDEX_SHIFT - 1)  # offsets may be negative
_VALUE_WORD = get_word_index(Record, "value")
_OPERAND_WORDS = [get_word_index(Record, name) for name in ("dst", "src0", "src1", "src2")]
_ELEMENTWISE_OP_CLASSES = (OpClass.VECTOR_ARITHMETIC, OpClass.VECTOR_MOVE)


def _encode_tagged_address(word_index: int) -> int:
    return (_TAG << _TAG_SHIFT) | (word_index << _WORD_INDEX_SHIFT) | _OFFSET_BIAS


def _is_tagged(word: int) -> bool:
    return word >> _TAG_SHIFT == _TAG


def _decode_tagged_address(address: int) -> tuple[int, int]:
    """Return the word index in `address`, and the byte offset that has been added since it was tagged."""
    word_index, biased_offset = divmod(address - (_TAG << _TAG_SHIFT), 1 << _WORD_INDEX_SHIFT)
    return word_index, biased_offset - _OFFSET_BIAS


def tag_tensor(tensor: LocalTensor | GlobalTensor, word_index: int, size_bytes: int) -> LocalTensor | GlobalTensor:
    """Return a copy of `tensor` whose address and bounds refer to the call's words from `word_index` on."""
    tagged = tensor[0]
    tagged.address = _encode_tagged_address(word_index)
    tagged.low = _encode_tagged_address(word_index + 1)
    tagged.high = _encode_tagged_address(word_index + 2)
    tagged.end = tagged.address + size_bytes
    return tagged


class ApiError(Exception):
    """Ends a high-level call with a finding at the user's line.

    The arguments are those of `Message`. The field `instruction`, the name of the API, is added when it is reported.
    """

    def __init__(self, identifier: str, text: str, hint: str = "", **fields: FieldValue) -> None:
        self._create_message = functools.partial(Message, identifier, text, hint, "", "", **fields)

    def create_message(self, api_name: str) -> Message:
        """Return the message for a call of `api_name`."""
        return self._create_message(instruction=api_name)


def create_scratch_overlap_error(operand_name: str) -> ApiError:
    """Create the error for scratch space that overlaps the operand `operand_name`."""
    text = "the scratch space of {instruction} overlaps `{operand}`"
    hint = (
        "pass a sharedTmpBuffer that does not overlap the operands. "
        "Without one, the call uses the UB that is not allocated to a TPipe buffer."
    )
    return ApiError("temporary-buffer-overlap", text, hint, operand=operand_name)


@contextmanager
def report_api_errors(issuer: Issuer, api_name: str) -> Iterator[None]:
    """Convert an `ApiError` that is raised in the context to a finding, which stops the core."""
    try:
        yield
    except ApiError as error:
        issuer.report_finding(error.create_message(api_name))


@numbers.Real.register
class DeferredScalar:
    """A scalar that is read from the call's word `word_index` at replay, so that all its values share one trace.

    It can only be passed unchanged to an instruction of its own type.
    """

    def __init__(self, word_index: int) -> None:
        self.word_index = word_index

    def __int__(self) -> int:
        tracer = get_tracer()
        assert tracer
        tracer.deferred_word_index = self.word_index
        return 0

    def __float__(self) -> float:
        return float(int(self))


class Tracer:
    """Receives instructions instead of the engine, and records them."""

    def __init__(self, issuer: Issuer) -> None:
        self._record = issuer.record
        self._steps: list[TraceStep] = []
        self._accessed_bytes = Counter[int]()  # a lower bound for each tensor, by the word index of its address
        self.deferred_word_index = 0  # set while an instruction with a DeferredScalar is being encoded
        self.after_each_instruction: Callable[[Op], None] | None = None

    def record_instruction(self, core_address: int) -> int:
        """Append the instruction in the core's record to the trace. This replaces `Issuer.execute`."""
        op = OPS[self._record.cast("q")[0]]
        size_bytes = ctypes.sizeof(op.instruction.record)
        words = self._record[:size_bytes].cast("q").tolist()
        # At replay, a relocation (i, j) adds the call's word j to the instruction's word i.
        relocations = [(_VALUE_WORD, self.deferred_word_index)] if self.deferred_word_index else []
        for index, word in enumerate(words):
            if _is_tagged(word):
                source_index, words[index] = _decode_tagged_address(word)
                relocations.append((index, source_index))
        self._steps.append(TraceStep(words, relocations))
        for index, source_index in relocations:
            if index in _OPERAND_WORDS:
                end_offset = words[index] + _get_min_span_bytes(op, words, index)
                self._accessed_bytes[source_index] = max(self._accessed_bytes[source_index], end_offset)
        self._record[:size_bytes] = bytes(size_bytes)
        self.deferred_word_index = 0
        if self.after_each_instruction:
            self.after_each_instruction(op)
        return 0

    def build_trace(self, scratch_word_index: int) -> InstructionTrace:
        """Return the trace. If it uses the scratch space, it lists each tensor's accessed size, the scratch's first."""
        extents = sorted(self._accessed_bytes.items(), key=lambda extent: extent[0] != scratch_word_index)
        return trace_cache.create_trace(self._steps, extents if scratch_word_index in self._accessed_bytes else ())


def _get_min_span_bytes(op: Op, words: list[int], operand_index: int) -> int:
    """Return a lower bound on the bytes that an instruction spans from the address in `words[operand_index]`."""
    if op.instruction.op_class not in _ELEMENTWISE_OP_CLASSES:
        return 1
    operand = Operand(*words[operand_index : operand_index + ctypes.sizeof(Operand) // WORD_BYTES])
    if words[get_word_index(VectorRecord, "form")] == MaskForm.COUNT:
        return words[get_word_index(VectorRecord, "mask")] * DataType(operand.dtype).bits // 8
    return (words[get_word_index(VectorRecord, "repeats")] - 1) * operand.repeat_stride * DATA_BLOCK_BYTES + 1


def get_tracer() -> Tracer | None:
    """Return the tracer that is recording on the running core, if there is one."""
    tracer: Tracer | None = get_issuer().state.tracer
    return tracer


@contextmanager
def trace_instructions(issuer: Issuer) -> Iterator[Tracer]:
    """Record the instructions that are issued in the context instead of executing them, then restore the record."""
    saved_record = bytes(issuer.record)
    saved_execute = issuer.execute
    tracer = Tracer(issuer)
    issuer.state.tracer = tracer
    issuer.record[:] = bytes(len(saved_record))
    issuer.execute = tracer.record_instruction
    try:
        yield tracer
    finally:
        issuer.record[:] = saved_record
        issuer.execute = saved_execute
        issuer.state.tracer = None
