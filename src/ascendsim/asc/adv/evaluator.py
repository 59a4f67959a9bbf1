"""Evaluation of formulas: allocates scratch slots for intermediate values, and issues the instructions tile by tile."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ascendsim import asc
from ascendsim.asc import LocalTensor
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import ScratchAllocator, TempBuffer, get_elements_per_block
from ascendsim.asc.adv.formulas import Expression, Extent, Tile
from ascendsim.asc.adv.views import BLOCKS_PER_REPEAT, View
from ascendsim.isa.enums import ReduceType
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import round_up

_TILE_ROW_MULTIPLE = 16  # with such tiles, each tile of a packed per-row tensor starts on a data block
_SLOT_ELEMENT_BYTES = 4


class FormulaOutput(NamedTuple):
    """An expression and its destination."""

    expression: Expression
    view: View
    is_packed: bool = False  # a per-row value with one element for each row
    nz_rows: int = 0  # the row count of the whole destination if it is in NZ format


def store_matrix(tensor: LocalTensor, expression: Expression, stride: int = 0) -> FormulaOutput:
    """Describe a store to `tensor`, whose rows start `stride` elements apart."""
    return FormulaOutput(expression.cast_to(tensor.dtype), View(tensor, stride))


def store_per_row(tensor: LocalTensor, expression: Expression, packed: bool = False) -> FormulaOutput:
    """Describe a store of a per-row value: one element for each row if `packed`, otherwise one data block."""
    stride = 1 if packed else get_elements_per_block(tensor.dtype)
    return FormulaOutput(expression.cast_to(tensor.dtype), View(tensor, stride), packed)


def store_nz(tensor: LocalTensor, expression: Expression, rows: int) -> FormulaOutput:
    """Describe a store to an NZ matrix that has `rows` rows."""
    return FormulaOutput(expression, View(tensor, views.NZ_STRIP_COLUMNS), nz_rows=rows)


def _sort_topologically(roots: Iterable[Expression], visited: dict[Expression, None]) -> dict[Expression, None]:
    """Add `roots` to the ordered set `visited`, each after its inputs, and return `visited`."""
    for expression in roots:
        if expression not in visited:
            _sort_topologically(expression.inputs, visited)
            visited[expression] = None
    return visited


class _Slot(NamedTuple):
    """Scratch space for one intermediate value. Per-row slots and full slots are numbered separately."""

    is_per_row: bool
    number: int


class _Schedule:
    """The order of the expressions and the slot of each.

    Outputs are written only after all inputs are read, so they may share memory with the inputs.
    """

    def __init__(self, outputs: tuple[FormulaOutput, ...], use_output_as_scratch: bool = False) -> None:
        roots = [output.expression for output in outputs]
        self._outputs = outputs
        self.expressions = list(_sort_topologically(roots, {}))
        self._direct_root = roots[-1] if self._can_write_directly(roots) else None
        self._slots: dict[Expression, _Slot] = {}
        self._slot_counts = Counter[bool]()  # by `is_per_row`
        self._assign_slots(roots)
        self._uses_output_as_scratch = (
            use_output_as_scratch and self._direct_root is not None and self._slot_counts.total() == 1
        )
        if self._uses_output_as_scratch:
            self._slot_counts.clear()

    def _can_write_directly(self, roots: list[Expression]) -> bool:
        """Return whether the last instruction can write the last output, with no slot and no copy."""
        last = roots[-1]
        return (
            last is self.expressions[-1]
            and (last.can_run_in_place or last.can_write_output)
            and last.extent is Extent.FULL
            and not self._outputs[-1].nz_rows
            and not any(root.get_view for root in roots)
            and roots.count(last) == 1
        )

    def _assign_slots(self, roots: list[Expression]) -> None:
        """Assign slots by linear scan: a slot becomes free after the last use of its value."""
        remaining_uses = Counter(roots)
        remaining_uses.update(source for expression in self.expressions for source in expression.inputs)
        free_slots: dict[bool, list[_Slot]] = {False: [], True: []}
        for expression in self.expressions:
            remaining_uses.subtract(expression.inputs)
            inputs = dict.fromkeys(expression.inputs)
            dead = [source for source in inputs if not remaining_uses[source] and source in self._slots]
            if not expression.get_view and expression is not self._direct_root:
                layout = expression.extent, expression.dtype.bits
                reusable = [source for source in dead if (source.extent, source.dtype.bits) == layout]
                is_per_row = expression.extent is Extent.PER_ROW
                if expression.can_run_in_place and reusable:
                    self._slots[expression] = self._slots[reusable[0]]
                    dead.remove(reusable[0])
                elif free_slots[is_per_row]:
                    self._slots[expression] = free_slots[is_per_row].pop()
                else:
                    self._slots[expression] = _Slot(is_per_row, self._slot_counts[is_per_row])
                    self._slot_counts[is_per_row] += 1
            for source in dead:
                slot = self._slots[source]
                free_slots[slot.is_per_row].append(slot)

    def compute_scratch_bytes(self, rows: int, columns: int) -> int:
        """Return the scratch space that a tile of `rows` by `columns` requires."""
        slot_bytes = sum(
            count * _get_slot_bytes(is_per_row, rows, columns) for is_per_row, count in self._slot_counts.items()
        )
        return slot_bytes + max(expression.get_scratch_bytes(rows) for expression in self.expressions)

    def issue_tile(self, row: int, rows: int, column: int, columns: int, scratch: ScratchAllocator) -> None:
        """Issue the instructions for the tile of `rows` by `columns` that starts at (`row`, `column`)."""
        scratch = ScratchAllocator(scratch)
        slot_tensors = {
            _Slot(is_per_row, number): scratch.allocate_tensor(_get_slot_bytes(is_per_row, rows, columns), asc.uint8)
            for is_per_row, count in self._slot_counts.items()
            for number in range(count)
        }
        tile = Tile(row, rows, column, columns, scratch)
        results: dict[Expression, View] = {}
        for expression in self.expressions:
            if expression.get_view:
                results[expression] = expression.get_view(tile)
                continue
            assert expression.issue
            if expression is self._direct_root or self._uses_output_as_scratch:
                results[expression] = self._outputs[-1].view.offset_by(row, column)
            else:
                results[expression] = _view_slot(expression, slot_tensors[self._slots[expression]], columns)
            expression.issue(tile, results[expression], *(results[source] for source in expression.inputs))
        for output in self._outputs:
            if output.expression is not self._direct_root:
                _write_output(output, results[output.expression], tile)


def _get_slot_bytes(is_per_row: bool, rows: int, columns: int) -> int:
    if is_per_row:  # see `views.broadcast_to_blocks`
        return DATA_BLOCK_BYTES * (rows if rows < BLOCKS_PER_REPEAT else round_up(rows, BLOCKS_PER_REPEAT))
    return rows * round_up(columns * _SLOT_ELEMENT_BYTES, DATA_BLOCK_BYTES)


def _view_slot(expression: Expression, slot_tensor: LocalTensor, columns: int) -> View:
    tensor = slot_tensor.reinterpret_cast(expression.dtype)
    if expression.extent is Extent.PER_ROW:
        return views.view_block_rows(tensor)
    if expression.extent is Extent.PER_COLUMN:
        return View(tensor)
    return View(tensor, round_up(columns, get_elements_per_block(expression.dtype)))


def _write_output(output: FormulaOutput, result: View, tile: Tile) -> None:
    """Copy one tile of `result` to its destination."""
    if output.is_packed:  # the maximum of one column copies that column
        views.reduce_rows(ReduceType.MAX, output.view.offset_by(tile.row), result, tile.rows, 1, tile.scratch)
    elif output.nz_rows:
        first_row = output.view.offset_by(tile.row).tensor
        views.copy_nz_strips(result, first_row, output.nz_rows, tile.rows, tile.columns, to_nz=True)
    elif output.expression.extent is Extent.PER_ROW:
        views.copy_matrix(output.view.offset_by(tile.row), result, tile.rows, output.view.stride)
    else:
        views.copy_matrix(output.view.offset_by(tile.row, tile.column), result, tile.rows, tile.columns)


def _find_max_count(limit: int, multiple: int, fits: Callable[[int], bool]) -> int:
    """Return `limit` if it `fits`, otherwise the largest smaller multiple of `multiple` that fits, or 0."""
    if fits(limit):
        return limit
    return multiple * bisect.bisect_left(range(multiple, limit, multiple), True, key=lambda count: not fits(count))


def _choose_tile_shape(schedule: _Schedule, rows: int, columns: int, scratch: ScratchAllocator) -> tuple[int, int]:
    """Return the rows and columns of the largest tile that fits in `scratch`. A row is split only if it must be."""

    def fits_rows(row_count: int) -> bool:
        return schedule.compute_scratch_bytes(row_count, columns) <= scratch.free_bytes

    def fits_columns(column_count: int) -> bool:
        return schedule.compute_scratch_bytes(1, column_count) <= scratch.free_bytes

    tile_rows = _find_max_count(rows, _TILE_ROW_MULTIPLE, fits_rows)
    tile_rows = tile_rows or _find_max_count(min(rows, _TILE_ROW_MULTIPLE), 1, fits_rows)
    if tile_rows:
        return tile_rows, columns
    column_multiple = max(get_elements_per_block(expression.dtype) for expression in schedule.expressions)
    needs_whole_rows = any(expression.needs_whole_rows for expression in schedule.expressions)
    min_columns = columns if needs_whole_rows else min(column_multiple, columns)
    scratch.require_bytes(schedule.compute_scratch_bytes(1, min_columns))
    return 1, _find_max_count(columns, column_multiple, fits_columns)


def evaluate_formulas(
    temp_buffer: TempBuffer | ScratchAllocator,
    rows: int,
    columns: int,
    *outputs: FormulaOutput,
    use_output_as_scratch: bool = False,
) -> None:
    """Compute and store `outputs` for a matrix of `rows` by `columns`.

    With `use_output_as_scratch`, a formula that needs only one slot uses its output instead. That output must not
    overlap the inputs.
    """
    if not rows or not columns:
        return
    schedule = _Schedule(outputs, use_output_as_scratch)
    scratch = ScratchAllocator(temp_buffer)
    tile_rows, tile_columns = _choose_tile_shape(schedule, rows, columns, scratch)
    for row in range(0, rows, tile_rows):
        for column in range(0, columns, tile_columns):
            schedule.issue_tile(row, min(tile_rows, rows - row), column, min(tile_columns, columns - column), scratch)
