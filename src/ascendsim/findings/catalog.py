"""The stable identifier of each type of finding, with its kind, default severity and description.

Users search for identifiers and match them in scripts, so an identifier is never renamed or reused.
`python -m ascendsim.findings.catalog` prints the reference table in Markdown.
"""

from typing import NamedTuple

from ascendsim.findings import FindingKind, Severity


class FindingType(NamedTuple):
    identifier: str
    kind: FindingKind
    severity: Severity  # the default; classification rules and suppressions can lower an error to a warning
    description: str


_ERRORS = {
    FindingKind.RACE: {
        "data-race": "Two unordered instructions of one core access the same bytes, and at least one writes.",
        "host-stream-race": "The host accesses memory that an unfinished task of a stream accesses.",
    },
    FindingKind.CROSS_CORE_RACE: {
        "cross-core-data-race": "Two unordered cores access the same bytes, and at least one writes.",
    },
    FindingKind.CACHE_LINE: {
        "false-sharing": "Two cores write one cache line, and at least one uses a scalar store.",
        "unflushed-store": "Another core accesses a scalar store that is still in the data cache.",
        "stale-read-across-cores": "A scalar read returns cached data that another core has overwritten.",
        "stale-read-after-copy": "A scalar read returns cached data that a copy has overwritten.",
        "copy-reads-unflushed-store": "A copy reads bytes whose new value is still in the data cache.",
        "writeback-overwrites-copy": "The writeback of a dirty cache line overwrites the result of a copy.",
    },
    FindingKind.DEADLOCK: {
        "flag-never-set": "WaitFlag waits for a flag that is never set.",
        "flag-circular-wait": "The SetFlag for a WaitFlag depends on instructions that the wait blocks.",
        "unit-flag-never-cleared": "Mmad waits for a unit flag that no Fixpipe clears.",
        "unit-flag-never-set": "A read of L0C waits for a unit flag that no Mmad sets.",
        "queue-exhausted": "AllocTensor is called when all buffers of the queue are in use.",
        "cross-core-deadlock": "All running cores wait for other cores.",
        "sync-all-requires-mix-kernel": "SyncAll<false> is called in a kernel with only one core type.",
    },
    FindingKind.OUT_OF_BOUNDS: {
        "local-memory-overrun": "An access is outside a local memory.",
        "buffer-overrun": "An access is outside its local buffer.",
        "allocation-overrun": "An access is outside its global memory allocation.",
        "invalid-global-address": "A GlobalTensor points outside every device allocation.",
        "dump-out-of-bounds": "DumpTensor reads outside the memory of its tensor.",
        "sync-workspace-too-small": "The workspace of SyncAll or IBSet is too small.",
        "copy-exceeds-destination": "The count of an ACL copy or fill exceeds the size of its destination.",
        "tensor-view-overrun": "The shape and strides of an aclTensor extend past its allocation.",
        "workspace-too-small": "The workspace of an aclnn call is smaller than the size that phase 1 returned.",
    },
    FindingKind.MISALIGNED: {
        "misaligned-address": "The address of an operand is not aligned.",
        "misaligned-offset": "An offset operand is not a multiple of the required size.",
    },
    FindingKind.CAPACITY: {
        "out-of-local-memory": "Buffers exceed the capacity of a local memory or a TBufPool.",
        "too-many-buffers": "A kernel creates more than the maximum number of buffers.",
        "reserved-ub-in-use": "An instruction needs the last 8 KiB of UB, which contain data.",
        "out-of-device-memory": "GmAlloc requests more memory than the chip has.",
        "temporary-buffer-too-small": "sharedTmpBuffer, or the unallocated UB, is too small for a high-level API.",
        "system-workspace-too-small": "The system workspace is too small for a Matmul operand in UB.",
    },
    FindingKind.OVERLAP: {
        "partial-overlap": "A destination partially overlaps a source within one repeat.",
        "read-after-write-overlap": "An instruction reads source bytes that it has already overwritten.",
        "forbidden-overlap": "The operands of an instruction that cannot run in place overlap.",
        "temporary-buffer-overlap": "The scratch space of a high-level API overlaps an operand.",
    },
    FindingKind.UNINITIALIZED: {
        "uninitialized-output": "Uninitialized data is copied to global memory.",
        "uninitialized-scalar": "Uninitialized data is read as a scalar value.",
        "uninitialized-address": "Uninitialized data is used as an address or a control value.",
        "uninitialized-atomic-destination": "An atomic operation reads uninitialized global memory.",
        "sync-workspace-not-zeroed": "The workspace of SyncAll or IBSet is not initialized to 0.",
    },
    FindingKind.BAD_PARAMETER: {
        "invalid-event": "A HardEvent does not exist on any core.",
        "inaccessible-memory": "An operand is in a memory that the core or pipe cannot access.",
        "invalid-operand-memory": "An operand is not in the memory that the instruction requires.",
        "parameter-out-of-range": "A parameter is outside its valid range.",
        "zero-block-stride": "The block stride of a destination is 0.",
        "odd-int4-count": "A count or mask selects half of a byte of int4 elements.",
        "invalid-select-mode": "The second source of Select does not match its mode.",
        "invalid-valid-bit": "validBit of MrgSort is not 3, 7 or 15.",
        "invalid-slice": "The slices of a DataCopy are invalid or do not match.",
        "invalid-padding": "The padding of DataCopyPad is too large, or is not 0 for a 64-bit type.",
        "invalid-d-value": "dValue of a format conversion is not a multiple of 16.",
        "invalid-plane-size": "hSize * wSize of Transpose is too large or not aligned.",
        "invalid-transpose-type": "transposeType is not available for the element type.",
        "sign-mode-mismatch": "The destination type does not match signMode of SetDeqScale.",
        "shift-too-large": "A shift exceeds the width of the element.",
        "invalid-load2d-transpose": "A 2D LoadData transposes an unsupported type or source.",
        "invalid-load3d-transpose": "A 3D LoadData transposes int8 or int4.",
        "invalid-k-start": "kStartPt of a 3D LoadData is not aligned.",
        "invalid-unit-flag": "unitFlag is not 0, 2 or 3.",
        "invalid-channel-split": "Channel splitting is used with a type or format that does not support it.",
        "invalid-n-size": "nSize of Fixpipe is not aligned for the NZ format.",
        "fixpipe-exceeds-l0c": "Fixpipe copies more elements than L0C contains.",
        "missing-quantization-scales": "Per-channel quantization has no scale tensor.",
        "missing-nz2nd-config": "nz2ndEn is set before SetFixpipeNz2ndFlag is called.",
        "requires-newer-chip": "An overload exists only on newer chips.",
        "requires-vector-core": "An instruction that uses UB is called on a cube core.",
        "invalid-data-type": "An instruction does not support the element type.",
        "invalid-mode": "An instruction does not support the mode for these element types.",
        "unknown-type-or-mode": "The element type or the mode of an instruction is not a value of its enumeration.",
        "cross-core-flag-invalid-pipe": "CrossCoreSetFlag specifies PIPE_S or PIPE_ALL.",
        "cross-core-flag-invalid-mode": "The mode of CrossCoreSetFlag does not match the cores of the kernel.",
        "invalid-block-count": "The block count of a launch is outside its valid range.",
        "invalid-tiling-argument": "An argument of a tiling API on the host is invalid.",
        "invalid-high-level-argument": "An argument of a high-level vector API is invalid.",
        "matmul-type-mismatch": "The element types of a Matmul are unsupported, or differ from its MatmulTypes.",
        "matmul-invalid-tiling": "The TCubeTiling of a Matmul violates a constraint.",
        "matmul-invalid-argument": "A shape, stride, batch count or mode of a Matmul is invalid.",
    },
    FindingKind.API_MISUSE: {
        "flag-set-twice": "A flag is set again before a WaitFlag clears it.",
        "flag-set-at-exit": "A flag is still set when the kernel ends.",
        "event-ids-exhausted": "All event IDs of a HardEvent are allocated.",
        "scalar-pipe-barrier": "PipeBarrier<PIPE_S> is called.",
        "queue-overflow": "EnQue exceeds the depth of the queue.",
        "queue-underflow": "DeQue is called on an empty queue.",
        "queue-not-initialized": "A queue is used before InitBuffer.",
        "tensor-not-from-queue": "A queue receives a tensor that no queue allocated.",
        "buffer-already-freed": "A free buffer is enqueued or freed.",
        "double-enqueue": "EnQue receives a buffer that is already in a queue.",
        "pool-not-initialized": "A TBufPool is used before InitBufPool.",
        "tensor-not-allocated": "A tensor operand has no memory.",
        "tensor-size-not-set": "GetSize is called on a GlobalTensor that has no size.",
        "read-only-write": "An instruction writes a read-only array.",
        "cross-core-flag-overflow": "The counter of a cross-core flag can overflow.",
        "call-outside-kernel": "Host code calls a function that is available only in a kernel.",
        "not-a-kernel": "ICPU_RUN_KF receives a function that is not a kernel.",
        "invalid-handle": "An ACL function receives a destroyed or unknown handle.",
        "no-current-context": "An ACL function is called in a thread that has no context.",
        "invalid-free": "The address to free is not an allocation, or is already freed.",
        "use-after-free": "An ACL function accesses freed memory.",
        "not-device-memory": "A tensor or the workspace of an aclnn call is not in device memory.",
        "non-contiguous-tensor": "A tensor for a project's kernel is not contiguous, and has no AutoContiguous().",
        "executor-already-freed": "An aclOpExecutor that is not repeatable is used after its first run.",
        "matmul-not-configured": "A Matmul runs before a required setter is called.",
        "matmul-no-result": "GetTensorC is called when there is no result.",
        "matmul-result-overwritten": "GetTensorC reads a result in L0C that another matmul has overwritten.",
        "matmul-quantization-set-late": "SetQuantVector is called after Iterate.",
        "matmul-requires-cube-core": "Matmul is used in a kernel that has no cube core.",
    },
    FindingKind.UNSUPPORTED: {
        "flag-set-after-wait": "Instructions are issued between a WaitFlag and its later SetFlag.",
        "unsupported-queue-position": "The simulator has no queue for these TPosition values.",
        "unsupported-copy-path": "The simulator has no copy between these memories on this core.",
        "profile-too-long": "A launch executes more instructions than a profile can record.",
        "unsupported-partial-repeat": "A strided reduction has a count that ends inside a data block or repeat.",
        "unsupported-repeat-count": "An instruction has more repeats than the simulator's scratch space holds.",
        "unsupported-channel-size": "A 3D LoadData uses enSmallK or an unaligned channelSize.",
        "unsupported-load-repeat": "SetLoadDataRepeat specifies a repeatTime other than 1.",
        "unsupported-cube-saturation": "A cube instruction runs with floating-point saturation enabled.",
        "sync-core-limit": "More cores synchronize than the simulator supports.",
        "unsupported-during-capture": "The simulator cannot record this call on a capturing stream.",
        "unsupported-high-level-option": "The simulator does not model this option of a high-level vector API.",
        "unsupported-matmul-option": "The simulator does not model this option of Matmul.",
    },
    FindingKind.CRASH: {
        "assertion-failed": "An assertion in the kernel failed.",
        "trap": "The kernel called Trap.",
        "kernel-exception": "A Python kernel raised an exception.",
        "fatal-signal": "A signal terminated the process.",
    },
    FindingKind.TIMEOUT: {
        "timeout": "A kernel or a program exceeds its time limit.",
    },
}

_WARNINGS = {
    FindingKind.RACE: {
        "distant-data-race": "A data race within one pipe, between instructions more than 16 apart.",
        "write-after-read": "A write is not ordered after a scalar read or a read on the same pipe.",
        "scalar-store-race": "A scalar store is unordered, but a later vector instruction has finished.",
        "cross-stream-race": "Unordered tasks of two streams access the same memory, and at least one writes.",
    },
    FindingKind.OUT_OF_BOUNDS: {
        "repeat-overread": "A vector instruction reads less than one repeat past the end of its buffer.",
        "allocation-padding-access": "An access is in the padding after a global memory allocation.",
        "gather-mask-overrun": "GatherMask writes past the end of its destination.",
        "brcb-overread": "Brcb reads past the end of its source.",
    },
    FindingKind.MISALIGNED: {
        "size-rounded-down": "A count is rounded down to whole data blocks or repeats.",
    },
    FindingKind.OVERLAP: {
        "accumulation-in-src0": "An instruction accumulates across repeats in src0 instead of src1.",
    },
    FindingKind.UNINITIALIZED: {
        "uninitialized-workspace-data": "Uninitialized data is copied to the workspace.",
        "uninitialized-block-tail": "The uninitialized end of a data block is copied to global memory.",
        "uninitialized-fractal-padding": "The uninitialized padding of a fractal is copied to global memory.",
        "uninitialized-host-copy": "Uninitialized device memory is copied to the host.",
        "output-not-written": "A kernel leaves part of a new output uninitialized.",
    },
    FindingKind.BAD_PARAMETER: {
        "mask-too-long": "A mask exceeds the number of elements in one repeat.",
        "invalid-scalar-operation": "Integer arithmetic in a Python kernel overflows or discards a fraction.",
        "matmul-invalid-buffer-count": "dbL0A, dbL0B or dbL0C is not 1 or 2.",
        "matmul-transpose-ignored": "A Matmul operand is transposed, although ISTRANS is false in its MatmulType.",
    },
    FindingKind.API_MISUSE: {
        "flag-reused-early": "A flag is set twice before its first wait, with other work between the sets.",
        "event-id-not-allocated": "ReleaseEventID releases an event ID that is not allocated.",
        "double-dequeue": "DeQue on an empty queue of depth 1 returns the previous buffer.",
        "buffer-never-dequeued": "A buffer is enqueued and never dequeued.",
        "accumulator-not-allocated": "An L0C operand has no memory, and address 0 is assumed.",
        "matmul-bias-ignored": "SetBias is called, although the tiling or the MatmulConfig disables the bias.",
    },
}

_FINDING_TYPES = {
    identifier: FindingType(identifier, kind, severity, description)
    for kind in FindingKind
    for severity, table in ((Severity.ERROR, _ERRORS), (Severity.WARNING, _WARNINGS))
    for identifier, description in table.get(kind, {}).items()
}


def get_finding_type(identifier: str) -> FindingType:
    """Return the entry for `identifier`. Raise KeyError if there is none."""
    return _FINDING_TYPES[identifier]


def list_finding_types() -> list[FindingType]:
    """Return all entries, grouped by kind."""
    return list(_FINDING_TYPES.values())


def format_reference_table() -> str:
    """Return all entries as a Markdown table."""
    rows = ["| identifier | kind | default severity | description |", "|---|---|---|---|"]
    for identifier, kind, severity, description in list_finding_types():
        escaped_description = description.replace("<", r"\<")
        rows.append(f"| `{identifier}` | `{kind}` | {severity} | {escaped_description} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(format_reference_table())
