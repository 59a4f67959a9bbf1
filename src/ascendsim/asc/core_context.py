"""The core on which the running Python code issues instructions."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from ascendsim.asc import sites
from ascendsim.asc.datatypes import DataType, void
from ascendsim.engine import dispatch
from ascendsim.engine.sync import event_flags
from ascendsim.findings import Severity
from ascendsim.findings.message import Message
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.records import RECORD_WORDS
from ascendsim.isa.topology import get_topology
from ascendsim.jit import loader
from ascendsim.runtime.core_context import CoreContext
from ascendsim.support.errors import InputError
from ascendsim.support.struct_layout import WORD_BYTES


class CoreStopped(BaseException):
    """Unwinds a kernel whose core has stopped. The cause is already among the launch's findings."""


def _get_executor() -> Callable[[int], int]:
    """Return the engine's entry point, which takes a core's address and returns nonzero if the core has stopped."""
    return loader.get_builtin_function(dispatch.execute_for_python)


@dataclass(slots=True)
class BlockState:
    """The state that the kernel language keeps while one block of a kernel runs."""

    insert_sync: bool | None = None  # the jit option; None until the first LocalTensorAuto enables it
    matmul_cube_only: bool = False  # the jit option
    pipe: Any = None  # the live TPipe
    is_pipe_implicit: bool = False  # LocalTensorAuto created `pipe`, and the kernel's own TPipe will reuse it
    unrolled_indexes: list[int] = field(default_factory=list)  # of the enclosing `static_range` loops
    # The size in bytes and the engine's description of each LocalTensorAuto buffer, by call path.
    auto_buffers: dict[tuple[Any, ...], tuple[int, tuple[int, int, int, int]]] = field(default_factory=dict)
    last_addressed_dtype: DataType = void  # of the local tensor on which `get_phy_addr` was last called
    tracer: Any = None  # the `adv.tracer.Tracer` that is recording instructions
    active_trace: object = None  # keeps the trace that is being replayed alive


class Issuer:
    """A context manager that directs instruction calls to the core of `context`.

    On exit it suppresses `CoreStopped`; `core.stopped` shows that the core stopped. A nonzero `site` replaces the
    site of every call. If `typed` is true, instruction results are run-time numbers, as in pyasc.
    """

    __slots__ = ("_token", "address", "context", "core", "execute", "live_arrays", "record", "site", "state", "typed")

    def __init__(self, context: CoreContext, site: int = 0, typed: bool = False) -> None:
        self.context = context
        self.core = context.core
        self.address = context.address
        self.site = site
        self.typed = typed
        # The instruction record is the first member of the core.
        self.record = memoryview((ctypes.c_char * (RECORD_WORDS * WORD_BYTES)).from_address(self.address)).cast("B")
        self.execute: Callable[[int], int] = _get_executor()
        if context.scheduler.instruction_observers:
            self.execute = self._execute_and_notify
        self.live_arrays: list[Any] = []  # keeps alive the arrays whose addresses are in the record
        self.state = BlockState()

    def __enter__(self) -> Self:
        self._token = CURRENT_ISSUER.set(self)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> bool:
        CURRENT_ISSUER.reset(self._token)
        return exception_type is CoreStopped

    @property
    def memory_by_position(self) -> Mapping[TPosition, Hardware]:
        """The physical memory of each logical position, on the architecture that is running the kernel."""
        return get_topology(self.context.scheduler.architecture).memory_by_position

    def _execute_and_notify(self, core_address: int) -> int:
        stopped = _get_executor()(core_address)
        self.context.notify_instruction(self.context.record.site)
        return stopped

    def serialize_instructions(self) -> None:
        """Make every later instruction wait for all earlier instructions of this core."""
        execute = self.execute
        drain_pipes = loader.get_native_function(event_flags.drain_all_pipes)

        def drain_and_execute(core_address: int) -> int:
            drain_pipes(core_address)
            return execute(core_address)

        self.execute = drain_and_execute

    def report_finding(self, message: Message) -> None:
        """Report a finding at the user's line. An error also stops the core and raises `CoreStopped`."""
        scheduler = self.context.scheduler
        site = self.site or sites.get_user_site(sys._getframe())
        labeled_sites = [(site, "")]
        for pending in scheduler.pending_findings:
            is_same_type = pending.message.kind is message.kind and pending.message.severity is message.severity
            if is_same_type and pending.sites == labeled_sites:
                pending.core_indexes.add(self.core.index)
                break
        else:
            scheduler.add_finding(message, labeled_sites, {self.core.index})
        self.context.notify_instruction(site)
        if message.severity is Severity.ERROR:
            self.core.stopped = 1
            raise CoreStopped


# Each greenlet has its own context, so the value is still correct after other cores have run.
CURRENT_ISSUER: ContextVar[Issuer | None] = ContextVar("issuer", default=None)


def get_issuer(caller_name: str = "an instruction") -> Issuer:
    """Return the issuer of the running core. Outside a kernel, raise `InputError` that names `caller_name`."""
    if issuer := CURRENT_ISSUER.get():
        return issuer
    raise InputError(f"{caller_name} is called outside a kernel; launch a kernel with kernel[blocks](...)")


@contextmanager
def enter_library_call() -> Iterator[Issuer]:
    """Attribute all findings in the context to the user's calling line, and make results plain Python numbers."""
    issuer = get_issuer()
    previous_site = issuer.site
    previous_typed = issuer.typed
    issuer.site = previous_site or sites.get_user_site(sys._getframe(2))  # skips this frame and contextlib's
    issuer.typed = False
    try:
        yield issuer
    finally:
        issuer.site = previous_site
        issuer.typed = previous_typed


@contextmanager
def capture_records() -> Iterator[list[bytes]]:
    """Yield a list that receives a copy of each record issued in the context, taken before its execution."""
    issuer = get_issuer()
    execute = issuer.execute
    records: list[bytes] = []

    def copy_and_execute(core_address: int) -> int:
        records.append(bytes(issuer.record))
        return execute(core_address)

    issuer.execute = copy_and_execute
    try:
        yield records
    finally:
        issuer.execute = execute
