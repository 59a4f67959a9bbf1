"""The methods of TPipe, queues, buffer pools and static tensors. Front ends hold only handles to their state."""

from enum import IntEnum

from ascendsim.isa.definitions import (
    UINT32_RANGE,
    Instruction,
    OpClass,
    Overload,
    Param,
    T,
    enum_param,
    int_param,
    local_param,
    set_op_class,
)
from ascendsim.isa.enums import TPosition
from ascendsim.isa.records import Record
from ascendsim.support.struct_layout import define_layout

NO_HANDLE = -1
PIPE_POOL = 0  # the handle of the TPipe's own memory
MAX_BUFFERS_PER_QUEUE = 64


class QueueQuery(IntEnum):
    """The property of a queue that a query returns."""

    TENSOR_COUNT = 0
    HAS_IDLE_BUFFER = 1
    HAS_VACANCY = 2


@define_layout
class BufferRecord(Record):
    """A buffer management call. `source` and `target` are positions, and `queue` and `pool` are handles."""

    queue: int
    pool: int
    shared_pool: int  # the pool whose memory a new pool reuses
    source: int
    target: int
    depth: int
    count: int
    start: int
    size: int


def _define_method(
    name: str, handler: str, *params: Param, return_type: str = "void", **fixed_fields: int
) -> Instruction:
    template = (T,) if any(param.type == "T" for param in params) else ()
    overload = Overload(template, params, fixed_fields, return_type)
    return Instruction(name, handler, None, BufferRecord, (overload,), is_method=True)


_QUEUE = int_param("queue", "queue")
_POOL = int_param("pool", "pool")
_SIZE = int_param("len", "size", UINT32_RANGE)
_START = int_param("addr", "start", UINT32_RANGE)
_POSITION = enum_param("pos", TPosition, "source")
_ROUTE = (enum_param("src", TPosition, "source"), enum_param("dst", TPosition, "target"))
_TENSOR = local_param("tensor", "dst")
_DEPTH = int_param("depth", "depth", (0, MAX_BUFFERS_PER_QUEUE))

INSTRUCTIONS = [
    _define_method("TPipe", "memory.buffer_allocator.open_pipe"),
    _define_method("Destroy", "memory.buffer_allocator.close_pipe", int_param("barrier", "value")),
    _define_method("Reset", "memory.buffer_allocator.reset_pool", _POOL),
    _define_method(
        "InitBufPool",
        "memory.buffer_allocator.init_pool",
        _POOL,
        _POSITION,
        _SIZE,
        int_param("shareBuf", "shared_pool"),
        return_type="int64_t",
    ),
    _define_method(
        "LocalMemAllocator", "memory.buffer_allocator.init_whole_memory_pool", _POSITION, return_type="int64_t"
    ),
    _define_method("GetCurAddr", "memory.buffer_allocator.get_next_address", _POOL, return_type="uint32_t"),
    _define_method(
        "InitBuffer",
        "memory.buffer_allocator.init_queue",
        _POOL,
        *_ROUTE,
        _DEPTH,
        int_param("num", "count", (0, MAX_BUFFERS_PER_QUEUE)),
        _SIZE,
        return_type="int64_t",
    ),
    _define_method("InitBuffer", "memory.buffer_allocator.init_buffer", _POOL, _POSITION, _SIZE, return_type="tensor"),
    _define_method("InitBufHandle", "memory.buffer_allocator.add_queue_buffer", _QUEUE, _START, _SIZE),
    _define_method(
        "Alloc", "memory.buffer_allocator.allocate_static_buffer", _POOL, _POSITION, _SIZE, return_type="tensor"
    ),
    _define_method(
        "LocalTensor", "memory.buffer_allocator.create_static_buffer", _POSITION, _START, _SIZE, return_type="tensor"
    ),
    _define_method("PopStackBuffer", "memory.buffer_allocator.pop_stack_buffer", _POSITION, return_type="tensor"),
    _define_method(
        "SetUserTag", "memory.buffer_allocator.access_user_tag", _TENSOR, int_param("tag", "value"), count=1
    ),
    _define_method("GetUserTag", "memory.buffer_allocator.access_user_tag", _TENSOR, return_type="int32_t", count=0),
    *set_op_class(
        OpClass.QUEUE,
        _define_method("AllocTensor", "sync.queues.allocate_tensor", _QUEUE, return_type="tensor"),
        _define_method("EnQue", "sync.queues.enqueue_tensor", _QUEUE, _TENSOR, source=NO_HANDLE),
        _define_method("EnQue", "sync.queues.enqueue_tensor", _QUEUE, _TENSOR, *_ROUTE),
        _define_method("DeQue", "sync.queues.dequeue_tensor", _QUEUE, return_type="tensor", count=0),
        _define_method("DeQue", "sync.queues.dequeue_tensor", _QUEUE, _TENSOR, return_type="tensor", count=1),
        _define_method("FreeTensor", "sync.queues.free_tensor", _QUEUE, _TENSOR),
        _define_method("FreeAllEvent", "sync.queues.free_all_events", _QUEUE),
        _define_method(
            "GetTensorCountInQue",
            "sync.queues.query_queue",
            _QUEUE,
            return_type="int32_t",
            count=QueueQuery.TENSOR_COUNT,
        ),
        _define_method(
            "HasIdleBuffer", "sync.queues.query_queue", _QUEUE, return_type="bool", count=QueueQuery.HAS_IDLE_BUFFER
        ),
        _define_method(
            "VacantInQue", "sync.queues.query_queue", _QUEUE, return_type="bool", count=QueueQuery.HAS_VACANCY
        ),
    ),
]
