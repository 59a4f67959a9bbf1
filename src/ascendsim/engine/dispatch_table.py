"""Fills the dispatch table on demand: an overload's limits at its first use, and the code of each variant."""

import ctypes
import functools
import importlib
import mmap
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ascendsim.chips.architecture import Architecture
from ascendsim.engine.state import DispatchEntry, ParameterLimit, Variant
from ascendsim.engine.trace.trace_cache import TraceStore
from ascendsim.engine.variants import INVALID_VARIANT, get_variant_index, set_variant_radixes
from ascendsim.engine.vector import elementwise
from ascendsim.isa.composite import REPLAY_HANDLER
from ascendsim.isa.definitions import Instruction, Overload, Param, ParamKind
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import ReduceType, RoundMode
from ascendsim.isa.records import Record
from ascendsim.isa.table import Op, get_instruction_table
from ascendsim.jit import loader, units
from ascendsim.jit.units import Unit
from ascendsim.support.struct_layout import get_word_index, set_pointer

_OPERAND_FIELDS = ("dst", "src0", "src1", "src2")
_ELEMENT_LOOPS_MODULE = "ascendsim.engine.codegen.element_loops"
_LANE_LOOP_FACTORY = f"{_ELEMENT_LOOPS_MODULE}:create_lane_loop"
_PAIR_LOOP_FACTORY = f"{_ELEMENT_LOOPS_MODULE}:create_pair_loop"
_ATOMIC_SEMANTICS = ("a + b", "maximum(a, b)", "minimum(a, b)")  # indexed by ReduceType


class VariantKey(NamedTuple):
    """The values that select a variant. If the overload has one type, `src` equals `dst`."""

    dst: DType
    src: DType
    mode: int
    saturation: int


def list_limited_parameters(op: Op) -> list[tuple[int, Param]]:
    """Return the index and the parameter of each record word that has a limit."""
    return [
        (get_word_index(op.instruction.record, param.field) + element_index, param)
        for param in op.overload.list_record_params()
        if param.limit
        for element_index in range(param.length or 1)
    ]


def _get_selector_fields(op: Op) -> set[str]:
    """Return the record fields that the overload sets and that can select a variant. An operand stands for its type."""
    params = [param for param in op.overload.list_record_params() if param.kind is not ParamKind.INTEGER]
    return {param.field.removesuffix(".dtype") for param in params} | set(op.overload.fixed_fields)


def _count_modes(op: Op) -> int:
    """Return one more than the highest mode that the overload accepts, or 0 if it has no mode."""
    if "mode" in op.overload.fixed_fields:
        return op.overload.fixed_fields["mode"] + 1
    for param in op.overload.list_record_params():
        if param.field == "mode" and param.kind is ParamKind.ENUM:
            return param.limit[1] + 1 if param.limit else 2  # a bool has no limit
    return 0


def _get_local_operand_mask(overload: Overload) -> int:
    """Return a bit for each operand of `overload` that is in a local memory."""
    fields = {param.field for param in overload.list_record_params() if param.kind is ParamKind.LOCAL}
    return sum(1 << index for index, field in enumerate(_OPERAND_FIELDS) if field in fields)


def is_legal_variant(instruction: Instruction, dst: DType, src: DType, mode: int) -> bool:
    """Return whether the hardware executes `instruction` with the element types `dst` and `src`, and `mode`."""
    if instruction.types is None:
        return True
    modes = instruction.types.get((dst, src))
    return modes is not None and (not modes or mode in modes)


def _list_variables(expression: str) -> tuple[str, ...]:
    return compile(expression or "0", "", "eval").co_names


def _derive_shadow_semantics(instruction: Instruction, expression: str) -> str:
    """Return the expression that computes a result's shadow bits, for an `instruction` that evaluates `expression`."""
    if instruction.loop_kind == "raw":  # it only moves bits
        return expression
    input_shadow = " | ".join(name for name in "abd" if name in _list_variables(expression)) or "0"
    if instruction.loop_kind == "truth":
        return f"({input_shadow}) != 0"
    return input_shadow if instruction.is_bitwise else f"-1 if {input_shadow} else 0"


def _describe_element_loops(
    instruction: Instruction, dst: DType, src: DType, mode: int, saturation: int
) -> tuple[str, list[Unit]]:
    """Return the semantics of a variant, and the units of its value loop and shadow loop, if it has them."""
    expression = (
        instruction.semantics if isinstance(instruction.semantics, str) else instruction.semantics(dst, src, mode)
    )
    if not expression:
        return expression, []
    factory = _PAIR_LOOP_FACTORY if instruction.loop_kind == "pairs" else _LANE_LOOP_FACTORY
    round_mode = mode if instruction.name == "Cast" else 0
    raw_dst = DType.BOOL if instruction.loop_kind == "truth" else dst.as_integer
    raw_src = src.as_integer
    if instruction.loop_kind == "raw" or instruction.is_bitwise:
        dst = raw_dst
        src = raw_src
    elif instruction.loop_kind == "truth":
        dst = raw_dst
    value_loop = Unit(factory, (expression, int(dst), int(src), round_mode, saturation))
    shadow_loop = Unit(factory, (_derive_shadow_semantics(instruction, expression), int(raw_dst), int(raw_src), 0, 0))
    return expression, [value_loop, shadow_loop]


def resolve_handler(instruction: Instruction) -> Callable[..., Any] | None:
    """Return the engine function that executes `instruction`, or None if the runtime executes it in Python."""
    module_name, function_name = instruction.handler.rsplit(".", 1)
    if module_name == "host":
        return None
    handler: Callable[..., Any] = getattr(importlib.import_module(f"ascendsim.engine.{module_name}"), function_name)
    return handler


def _link_variant(variant: Variant, op: Op, key: VariantKey, host_handler: int, trace_store: TraceStore) -> None:
    """Load the code of `op` for `key`, and fill in `variant`."""
    instruction = op.instruction
    dst, src, mode, saturation = key
    if instruction.is_bitwise and instruction.loop_kind != "raw":
        dst = DType.INT16
        src = DType.INT16
    expression, loops = _describe_element_loops(instruction, dst, src, mode, saturation)
    handler = resolve_handler(instruction)
    loader.load_units([*loops, *([units.get_unit(handler)] if handler else [])])
    variables = _list_variables(expression)
    if loops:
        variant.element_loop, variant.shadow_loop = map(loader.get_code_address, loops)
        if expression == "a & b":
            variant.shadow_loop = loader.get_code_address(elementwise.propagate_and_shadow)
    elif instruction.handler == REPLAY_HANDLER:
        variant.trace_cache = trace_store.create_cache(op)
    variant.dst_bits = dst.bits
    variant.src_bits = src.bits
    variant.source_count = len({"a", "b"}.intersection(variables))
    variant.reads_dst = "d" in variables
    variant.accumulates = instruction.accumulates
    # Set last: other threads use a variant as soon as it has a handler.
    variant.handler = loader.get_code_address(handler) if handler else host_handler


class DispatchTable:
    """The entries through which cores execute one architecture's instructions. It must outlive their launches."""

    def __init__(self, architecture: Architecture) -> None:
        self.instructions = get_instruction_table(architecture)
        self.entries = (DispatchEntry * len(self.instructions.ops))()
        self.trace_store = TraceStore()
        self._variants: dict[int, ctypes.Array[Variant]] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def local_operands(self) -> ctypes.Array[ctypes.c_int64]:
        """For each overload that only one core type executes, a bit for each of its operands in a local memory."""
        masks = [
            0 if family.on_any_core else _get_local_operand_mask(overload)
            for family in self.instructions.families
            for instruction in family.instructions
            for overload in instruction.overloads
        ]
        return (ctypes.c_int64 * len(masks))(*masks)

    def open_entry(self, op_index: int) -> None:
        """Set the limits of overload `op_index` and allocate its variants, unless that has been done."""
        with self._lock:
            if op_index in self._variants:
                return
            op = self.instructions.ops[op_index]
            entry = self.entries[op_index]
            limited_parameters = list_limited_parameters(op)
            for index, (word_index, param) in enumerate(limited_parameters):
                assert param.limit
                minimum, maximum = param.limit
                entry.limits[index] = ParameterLimit(word_index=word_index, minimum=minimum, maximum=maximum)
            entry.limit_count = len(limited_parameters)
            fields = _get_selector_fields(op)
            has_saturation = bool(op.instruction.semantics)
            count = set_variant_radixes(entry, "dst" in fields, "src0" in fields, _count_modes(op), has_saturation)
            # Most variants are never linked, and an untouched page of a mapping uses no memory.
            pages = mmap.mmap(-1, count * ctypes.sizeof(Variant), mmap.MAP_PRIVATE)
            self._variants[op_index] = (Variant * count).from_buffer(pages)
            # Set last: other threads use an entry as soon as it has variants.
            set_pointer(entry, "variants", self._variants[op_index])

    def get_variant_key(self, record: Record, saturation: int) -> VariantKey | None:
        """Return what selects the variant of `record`, whose entry is open, or None if a field is out of range."""
        entry = self.entries[record.op]
        if get_variant_index(entry, record, saturation) == INVALID_VARIANT:
            return None
        dst = DType(record.dst.dtype & entry.dst_mask)
        src = DType(record.src0.dtype) if entry.src_mask else dst
        return VariantKey(dst, src, record.mode & entry.mode_mask, saturation & entry.saturation_mask)

    def link_variant(self, record: Record, key: VariantKey, host_handler: int) -> None:
        """Load the code for `record`, whose `key` is legal. `host_handler` executes instructions that are in Python."""
        index = get_variant_index(self.entries[record.op], record, key.saturation)
        variant = self._variants[record.op][index]
        _link_variant(variant, self.instructions.ops[record.op], key, host_handler, self.trace_store)


def load_atomic_loop(reduce_type: ReduceType, dtype: DType) -> int:
    """Return the address of the element loop that applies an atomic operation to elements of `dtype`."""
    arguments = (_ATOMIC_SEMANTICS[reduce_type], int(dtype), int(dtype), RoundMode.CAST_NONE.value, 0)
    return loader.get_code_address(Unit(_LANE_LOOP_FACTORY, arguments))


def preload_units(module_names: Iterable[str]) -> None:
    """Load the compiled code of the modules `module_names`. Those that are not cached are compiled in parallel."""
    loader.load_units([Unit(name) for name in module_names])
