"""Decorators that trace a function on its first call from a Python kernel, and replay the trace on later calls."""

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from ascendsim.asc.adv.tracer import (
    ADDRESS_WORD_COUNT,
    create_scratch_overlap_error,
    get_tracer,
    report_api_errors,
    tag_tensor,
    trace_instructions,
)
from ascendsim.asc.core_context import CoreStopped, Issuer, enter_library_call
from ascendsim.asc.datatypes import DataType
from ascendsim.asc.operands import Tensor
from ascendsim.asc.tensors import LocalTensor
from ascendsim.engine.trace import replay
from ascendsim.engine.trace.trace_cache import InstructionTrace
from ascendsim.isa.composite import SCRATCH
from ascendsim.isa.records import RECORD_WORDS, Record
from ascendsim.jit.loader import get_native_function
from ascendsim.support.struct_layout import WORD_BYTES, get_word_index

# Takes the tensors, the number of bytes by which each advances in an iteration, and the iteration count.
type ReplayLoop = Callable[[list[Any], list[int], int], None]

_MAX_TRACES_PER_FUNCTION = 4096
_SITE_WORD = get_word_index(Record, "site")
_FIRST_ARGUMENT_WORD = get_word_index(Record, "dst")

_get_native_function = functools.cache(get_native_function)


class _TensorKey(NamedTuple):
    """The properties of a tensor argument on which a trace depends."""

    dtype: DataType
    position: int
    word_index: int  # of its address in the call's record
    size_bytes: int


def _split_arguments(values: list[Any], uses_tensor_sizes: bool) -> tuple[list[Any], list[int]]:
    """Return a cache key for each of `values`, and the record words, which hold the tensors' addresses and bounds."""
    keys: list[Any] = []
    words = [0] * _FIRST_ARGUMENT_WORD
    for value in values:
        if isinstance(value, Tensor):
            size_bytes = value.end - value.address if uses_tensor_sizes and isinstance(value, LocalTensor) else 0
            keys.append(_TensorKey(value.dtype, value.position, len(words), size_bytes))
            words += value.address, value.low, value.high
        else:
            keys.append((value, repr(value)) if isinstance(value, float) else value)  # distinguishes 0.0 from -0.0
    return keys, words


def _get_keyword_word_indexes(keys: list[Any], keywords: tuple[str, ...]) -> dict[str, int]:
    """Return the word index of each tensor that is passed by keyword. Keyword arguments are last in `keys`."""
    pairs = zip(reversed(keywords), reversed(keys), strict=False)
    return {keyword: key.word_index for keyword, key in pairs if isinstance(key, _TensorKey)}


class _FunctionTraces:
    """The traces of one function: one for each combination of tensor types and other (hashable) arguments."""

    def __init__(self, function: Callable[..., None], uses_tensor_sizes: bool) -> None:
        self._function = function
        self._uses_tensor_sizes = uses_tensor_sizes
        self._traces: dict[tuple[Any, ...], InstructionTrace] = {}

    def _trace_function(
        self, issuer: Issuer, values: list[Any], keys: list[Any], keywords: tuple[str, ...]
    ) -> InstructionTrace:
        arguments = [
            tag_tensor(value, key.word_index, key.size_bytes) if isinstance(key, _TensorKey) else value
            for value, key in zip(values, keys, strict=True)
        ]
        positional_count = len(arguments) - len(keywords)
        keyword_arguments = dict(zip(keywords, arguments[positional_count:], strict=True))
        with report_api_errors(issuer, self._function.__name__), trace_instructions(issuer) as tracer:
            self._function(*arguments[:positional_count], **keyword_arguments)
        return tracer.build_trace(_get_keyword_word_indexes(keys, keywords).get(SCRATCH.field, 0))

    def prepare_call(self, issuer: Issuer, values: list[Any], keywords: tuple[str, ...] = ()) -> int:
        """Write a call's arguments to the core's record, and return the address of its trace.

        `keywords` names the last of `values`. Scratch space that overlaps an operand is reported.
        """
        keys, words = _split_arguments(values, self._uses_tensor_sizes)
        cache_key = (*keys, *keywords)
        trace = self._traces.get(cache_key)
        if trace is None:
            if len(self._traces) >= _MAX_TRACES_PER_FUNCTION:
                self._traces.clear()
            trace = self._trace_function(issuer, values, keys, keywords)
            self._traces[cache_key] = trace
        words[_SITE_WORD] = issuer.site
        issuer.record[: len(words) * WORD_BYTES] = struct.pack(f"<{len(words)}q", *words)
        issuer.state.active_trace = trace  # another core may clear the cache while this one waits
        trace_address = ctypes.addressof(trace)
        if trace.extent_count and (
            overlapped_word := _get_native_function(replay.find_scratch_overlap)(issuer.address, trace_address)
        ):
            names = {index: keyword for keyword, index in _get_keyword_word_indexes(keys, keywords).items()}
            with report_api_errors(issuer, self._function.__name__):
                raise create_scratch_overlap_error(names.get(overlapped_word, "an operand"))
        return trace_address


def trace_and_replay[**P](function: Callable[P, None], uses_tensor_sizes: bool = False) -> Callable[P, None]:
    """Trace `function` once for each combination of tensor types and other arguments, and replay it in the engine.

    `function` must not use instruction results. If it reads the sizes of local tensors, set `uses_tensor_sizes`.
    """
    traces = _FunctionTraces(function, uses_tensor_sizes)

    @functools.wraps(function)
    def replay_call(*args: P.args, **kwargs: P.kwargs) -> None:
        if get_tracer():  # becomes part of the caller's trace
            return function(*args, **kwargs)
        with enter_library_call() as issuer:
            trace_address = traces.prepare_call(issuer, [*args, *kwargs.values()], tuple(kwargs))
            if _get_native_function(replay.replay_trace)(issuer.address, trace_address):
                raise CoreStopped

    return replay_call


def trace_and_replay_loop(function: Callable[..., None]) -> ReplayLoop:
    """Trace `function`, whose arguments are all tensors, as the body of a loop that runs entirely in the engine."""
    traces = _FunctionTraces(function, uses_tensor_sizes=False)

    def replay_loop(tensors: list[Any], strides_bytes: list[int], iteration_count: int) -> None:
        increments = (ctypes.c_int64 * RECORD_WORDS)()  # for each word of the record; the bounds do not move
        end_word = _FIRST_ARGUMENT_WORD + ADDRESS_WORD_COUNT * len(strides_bytes)
        increments[_FIRST_ARGUMENT_WORD:end_word:ADDRESS_WORD_COUNT] = [*strides_bytes]
        with enter_library_call() as issuer:
            trace_address = traces.prepare_call(issuer, tensors)
            if _get_native_function(replay.replay_trace_loop)(
                issuer.address, trace_address, increments, iteration_count
            ):
                raise CoreStopped

    return replay_loop
