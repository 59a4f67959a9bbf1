"""The common parts of the high-level vector APIs: argument checks, scratch space, barriers and the vector mask."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ascendsim import asc
from ascendsim.asc import DataType, LocalTensor
from ascendsim.asc.adv.python_calls import trace_and_replay
from ascendsim.asc.adv.tracer import ApiError, get_tracer
from ascendsim.asc.calls import op
from ascendsim.asc.core_context import enter_library_call
from ascendsim.asc.tensors import create_local_tensor
from ascendsim.isa import high_level
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.isa.table import Op
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import round_up

# An API's `temp_buffer` (sharedTmpBuffer in C++). `vector_api` replaces None by the unallocated part of UB.
type TempBuffer = LocalTensor | None

# If several instructions share a body, the last one accepts the most types.
_LEGAL_TYPES_BY_BODY = {api.body: api.types for api in high_level.APIS}


def round_down(value: int, multiple: int) -> int:
    """Return the largest multiple of `multiple` that does not exceed `value`."""
    return value - value % multiple


def get_elements_per_block(dtype: DataType) -> int:
    """Return the number of elements of `dtype` in a 32-byte data block."""
    return 8 * DATA_BLOCK_BYTES // dtype.bits


def check_argument(condition: bool, message: str, hint: str = "") -> None:
    """Raise a `bad-parameter` error unless `condition` holds. The finding starts with the API's name."""
    if not condition:
        raise ApiError("invalid-high-level-argument", "{instruction}: {detail}", hint, detail=message)


def check_block_aligned(element_count: int, dtype: DataType, description: str = "row") -> None:
    """Raise a `bad-parameter` error unless `element_count` elements of `dtype` are a whole number of data blocks."""
    size_bytes = element_count * dtype.bits // 8
    message = f"the {description} size must be a multiple of {DATA_BLOCK_BYTES} B, got {size_bytes} B"
    check_argument(
        size_bytes % DATA_BLOCK_BYTES == 0, message, f"pad each {description} to a multiple of {DATA_BLOCK_BYTES} B."
    )


def check_nonempty_shape(rows: int, columns: int) -> None:
    """Raise a `bad-parameter` error unless `rows` and `columns` are positive."""
    check_argument(rows > 0 and columns > 0, f"both dimensions of the shape must be positive, got [{rows}, {columns}]")


def create_unsupported_error(feature: str) -> ApiError:
    """Create an `unsupported` error. `feature` follows the API's name, as in "with NZ data"."""
    return ApiError("unsupported-high-level-option", "{instruction} {feature} is not modeled", feature=feature)


class ScratchAllocator:
    """A bump allocator for the scratch space of one call.

    An allocator that is created from another starts at that one's position and does not advance it, so it acts as a
    nested scope.
    """

    def __init__(self, source: TempBuffer | ScratchAllocator) -> None:
        assert source is not None
        if isinstance(source, ScratchAllocator):
            self._next: LocalTensor = source._next
            self._total_bytes: int = source._total_bytes
            self.free_bytes: int = source.free_bytes
        else:
            self._next = source.reinterpret_cast(asc.uint8)
            self._total_bytes = int(source.get_length())
            self.free_bytes = round_down(self._total_bytes, DATA_BLOCK_BYTES)

    def require_bytes(self, size_bytes: int) -> None:
        """Raise a `capacity` error unless `size_bytes` are free."""
        if size_bytes > self.free_bytes:
            raise ApiError(
                "temporary-buffer-too-small",
                "{instruction} requires {required_bytes} B of scratch space for this call, got {available_bytes} B",
                "size sharedTmpBuffer with the API's TmpSize function or, without one, leave that much of UB free.",
                required_bytes=int(self._total_bytes - self.free_bytes + size_bytes),
                available_bytes=self._total_bytes,
            )

    def allocate_tensor(self, element_count: int, dtype: DataType) -> LocalTensor:
        """Allocate `element_count` elements, rounded up to whole data blocks."""
        size_bytes = round_up(element_count * dtype.bits, 8 * DATA_BLOCK_BYTES) // 8
        self.require_bytes(size_bytes)
        tensor = self._next.reinterpret_cast(dtype)
        self._next = self._next[size_bytes]
        self.free_bytes -= size_bytes
        return tensor


def _insert_vector_barrier(issued: Op) -> None:
    if issued.instruction.pipe is Pipe.V:
        asc.pipe_barrier(asc.PipeID.PIPE_V)


def _check_dtypes(body: str, arguments: dict[str, Any]) -> None:
    """Check the types of `dst` and of the first source. For calls from C++, the engine has already done this."""
    legal_pairs = _LEGAL_TYPES_BY_BODY.get(body)
    if not legal_pairs:
        return
    dst: LocalTensor = arguments["dst"]
    sources = (arguments.get(name) for name in ("src", "src0"))
    src = next((source for source in sources if isinstance(source, LocalTensor)), dst)
    if (dst.dtype.isa_dtype, src.dtype.isa_dtype) not in legal_pairs:
        raise ApiError(
            "invalid-data-type",
            "{instruction}: `src` of {src_type} with `dst` of {dst_type} is not supported",
            "the supported source types are {supported_types}.",
            src_type=src.dtype.name,
            dst_type=dst.dtype.name,
            supported_types=", ".join(dict.fromkeys(DataType(source_type).name for _, source_type in legal_pairs)),
        )


def _to_plain_value(value: Any) -> Any:
    """Convert run-time numbers, which wrap and truncate as in C, to Python numbers, and lists to hashable tuples."""
    if isinstance(value, list | tuple):
        return tuple(map(_to_plain_value, value))
    if isinstance(value, int) and not isinstance(value, bool):
        return int.__int__(value)
    return float(value) if isinstance(value, float) else value


def vector_api[**P](function: Callable[P, None]) -> Callable[P, None]:
    """Make `function` a high-level vector API, which is traced once for each set of arguments and then replayed.

    A barrier follows each vector instruction. As in CANN, the call resets the vector mask.
    """
    signature = inspect.signature(function)
    body = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    @functools.wraps(function)
    def run_with_barriers(**arguments: Any) -> None:
        tracer = get_tracer()
        assert tracer
        if tracer.after_each_instruction:  # called by another API, which inserts the barriers
            return function(**arguments)  # type: ignore[call-arg]
        _check_dtypes(body, arguments)
        tracer.after_each_instruction = _insert_vector_barrier
        asc.set_mask_norm()
        function(**arguments)  # type: ignore[call-arg]
        asc.reset_mask()
        tracer.after_each_instruction = None

    replay_call = trace_and_replay(run_with_barriers, uses_tensor_sizes=True)

    @functools.wraps(function)
    def call_api(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            bound = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise ArgumentError(f"{function.__name__}: {error}") from None
        with enter_library_call():
            arguments = {name: _to_plain_value(value) for name, value in bound.items()}
            if "temp_buffer" in signature.parameters and arguments.get("temp_buffer") is None and not get_tracer():
                arguments["temp_buffer"] = create_local_tensor(op.FreeUb(), asc.uint8)
            replay_call(**arguments)

    return call_api
