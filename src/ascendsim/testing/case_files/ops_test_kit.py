"""Reads ops-test-kit's CSV, in its kernel and aclnn modes. A cell is a Python literal that may use `inf` and `nan`."""

import ast
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ascendsim.profile.input_files import prefix_errors_with_path
from ascendsim.profile.readers.csv_table import CsvRow, CsvTable
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter
from ascendsim.support.errors import InputError
from ascendsim.testing.case_files.common import (
    UnsupportedCaseError,
    create_case_or_skip,
    create_random_tensor,
    find_parameter_index,
    to_list,
)
from ascendsim.testing.cases import Case, Output, iterate_tensors, parse_dtype
from ascendsim.testing.comparison import Tolerance

_SHAPE_COLUMNS = ("input_shapes", "tensor_view_shapes", "stc_inputs")
_FORMAT_COLUMNS = ("input_formats", "output_formats", "tensor_formats")
_UNSUPPORTED_COLUMNS = ("manual_input_binaries", "manual_golden_binaries", "tensor_view_strides", "tensor_view_offsets")
_UNSUPPORTED_DTYPE = re.compile(r"complex32|hifloat|float4|q?u?int1$|qu?int|string")
_IGNORED_ATTRIBUTES = ("dynamic_shape",)  # options of ops-test-kit, not of the operator
_NAMED_CONSTANTS: dict[str, Any] = {"inf": np.inf, "nan": np.nan, "true": True, "false": False, "null": None}
_DEFAULT_ATOL = 1e-8


class _NameReplacer(ast.NodeTransformer):
    """Replaces each name by its constant, or else by a string."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_NAMED_CONSTANTS.get(node.id.lower(), node.id))


def _parse_cell(row: CsvRow, *columns: str) -> Any:
    """Return the value in `columns`, which are alternative names, or None if there is none."""
    if not (text := row.get_text(*columns)):
        return None
    try:
        return ast.literal_eval(_NameReplacer().visit(ast.parse(text.replace("(,)", "()"), mode="eval")))
    except SyntaxError, ValueError, TypeError, RecursionError:
        raise InputError(f"{columns[0]} must be a Python literal, got {text[:80]}") from None


def _is_nested(value: Any) -> bool:
    return isinstance(value, tuple | list) and any(isinstance(item, tuple | list) for item in value)


def _split_by_tensor(value: Any) -> list[Any]:
    """Return an item for each tensor. Files often omit the outer tuple, or its comma, if it has one shape or range."""
    if _is_nested(value):
        return list(value)
    return [] if value is None else [value]


def _get_or_last(items: list[Any], index: int) -> Any:
    """Return the item at `index`. The last item also applies to all later indices."""
    return items[min(index, len(items) - 1)] if items else None


def _split_ranges(value: Any, tensor_count: int) -> list[Any]:
    """Return a range for each tensor. The bounds of several tensors may be in one flat tuple."""
    if tensor_count > 1 and not _is_nested(value) and len(to_list(value)) == 2 * tensor_count:
        return [value[start : start + 2] for start in range(0, len(value), 2)]
    return _split_by_tensor(value)


def _parse_supported_dtype(name: Any) -> np.dtype[Any]:
    if isinstance(name, str) and _UNSUPPORTED_DTYPE.match(name):
        raise UnsupportedCaseError(f"cases of the type {name} are not supported")
    return parse_dtype(name)


def _create_input(shape: Any, dtype: Any, value_range: Any) -> Any:
    """Return a Random, a list of them if `shape` is nested, or None for an absent input."""
    if _is_nested(shape):
        dtypes = to_list(dtype)
        ranges = _split_by_tensor(value_range)
        return [
            _create_input(item, _get_or_last(dtypes, index), _get_or_last(ranges, index))
            for index, item in enumerate(shape)
        ]
    if shape is None:
        return None
    if dtype is None:
        raise UnsupportedCaseError("the case has no input types")
    return create_random_tensor(shape, _parse_supported_dtype(dtype), to_list(value_range))


def _create_output(shape: Any, dtype: Any) -> Any:
    """Return an Output, or a list of them if `shape` is nested."""
    if _is_nested(shape):
        return [_create_output(item, _get_or_last(to_list(dtype), index)) for index, item in enumerate(shape)]
    is_static = shape is not None and not isinstance(shape, str) and all(size >= 0 for size in to_list(shape))
    return Output(tuple(to_list(shape)) if is_static else None, dtype and _parse_supported_dtype(to_list(dtype)[0]))


def _group_dynamic_tensors(tensors: list[Any], parameters: Sequence[TensorParameter]) -> list[Any]:
    """Return an item for each of `parameters`. If only one is dynamic, a file may list its tensors without nesting."""
    dynamic_indices = [index for index, parameter in enumerate(parameters) if parameter.dynamic]
    is_grouped = any(isinstance(tensor, list) for tensor in tensors)
    if len(dynamic_indices) != 1 or is_grouped or len(tensors) < len(parameters):
        return tensors
    start = dynamic_indices[0]
    end = start + len(tensors) - len(parameters) + 1
    return [*tensors[:start], tensors[start:end], *tensors[end:]]


def _read_tensors(row: CsvRow, definition: OperatorDefinition) -> tuple[list[Any], list[Any]]:
    """Return the inputs and the outputs of `row`."""
    shapes = _split_by_tensor(_parse_cell(row, *_SHAPE_COLUMNS))
    dtypes = to_list(_parse_cell(row, "input_dtypes", "tensor_dtypes", "stc_input_dtypes"))
    if row.get_text("tensor_view_shapes"):  # aclnn mode, in which the tensors include the outputs
        output_indices = {index % len(shapes) for index in to_list(_parse_cell(row, "output_tensor_indexes")) or [-1]}
        outputs = [_create_output(shapes[index], _get_or_last(dtypes, index)) for index in sorted(output_indices)]
        input_indices = [index for index in range(len(shapes)) if index not in output_indices]
        shapes = [shapes[index] for index in input_indices]
        dtypes = [_get_or_last(dtypes, index) for index in input_indices]
    else:
        output_shapes = _split_by_tensor(_parse_cell(row, "output_shapes", "stc_outputs"))
        output_dtypes = to_list(_parse_cell(row, "output_dtypes"))
        outputs = [
            _create_output(_get_or_last(output_shapes, index), _get_or_last(output_dtypes, index))
            for index in range(len(output_shapes) or len(output_dtypes))
        ]
    ranges = _split_ranges(_parse_cell(row, "input_data_ranges"), len(shapes))
    inputs = [
        _create_input(shape, _get_or_last(dtypes, index), _get_or_last(ranges, index))
        for index, shape in enumerate(shapes)
    ]
    return _group_dynamic_tensors(inputs, definition.inputs), _group_dynamic_tensors(outputs, definition.outputs)


def _read_tolerances(row: CsvRow) -> list[Tolerance] | None:
    pairs = _split_by_tensor(_parse_cell(row, "precision_tolerances"))
    atols = to_list(_parse_cell(row, "absolute_precision")) or [_DEFAULT_ATOL]
    tolerances = [
        Tolerance(float(rtol), float(_get_or_last(atols, index)), float(outliers))
        for index, (rtol, outliers) in enumerate(pairs)
    ]
    return tolerances or None


def _check_row(row: CsvRow) -> None:
    """Raise UnsupportedCaseError if `row` must be skipped, and InputError if it is not a case."""
    if row.get_text("is_enabled").lower() in ("false", "0"):
        raise UnsupportedCaseError("the case is disabled")
    if used := [column for column in _UNSUPPORTED_COLUMNS if any(iterate_tensors(_parse_cell(row, column) or ()))]:
        raise UnsupportedCaseError(f"the column {used[0]} is not supported")
    formats = set(iterate_tensors([_parse_cell(row, column) for column in _FORMAT_COLUMNS]))
    if unsupported := sorted(formats - {"ND"}):
        raise UnsupportedCaseError(f"cases in the format {unsupported[0]} are not supported")
    if not any(cell.strip() for cell in row.cells[1:]):
        raise InputError("the row has only one cell")


def _create_constant_input(value: Any, tensor: Any) -> Any:
    """Return `value` in the type of `tensor`, and in its shape if `value` is a scalar or has the same size."""
    with np.errstate(all="ignore"):
        array = np.array(value).astype(tensor.dtype)
    if array.ndim == 0:
        return np.full(tensor.shape, array)
    return array.reshape(tensor.shape) if array.size == tensor.size else array


def _read_case(row: CsvRow, definition: OperatorDefinition) -> Case:
    _check_row(row)
    inputs, outputs = _read_tensors(row, definition)
    case = Case(*inputs, out=outputs, tolerance=_read_tolerances(row))
    case.uses_assets = True
    case.aclnn_function = row.get_text("api_name")
    for name, value in dict(_parse_cell(row, "attributes", "other_runtime_params") or {}).items():
        attribute_index = find_parameter_index(name, definition.attributes)
        input_index = find_parameter_index(name, definition.inputs)
        if attribute_index is not None:
            case.attributes[definition.attributes[attribute_index].name] = value
        elif input_index is not None and input_index < len(inputs) and hasattr(inputs[input_index], "dtype"):
            case.inputs[input_index] = _create_constant_input(value, inputs[input_index])
        elif name not in _IGNORED_ATTRIBUTES:
            raise UnsupportedCaseError(f"{definition.name} has no attribute `{name}`")
    return case


def read_cases(path: Path, definition: OperatorDefinition) -> list[Case]:
    """Return a case for each row at `path`. A malformed row raises an InputError with its line number."""
    table = CsvTable(path, ("testcase_name",), "ops-test-kit's")
    cases = []
    with prefix_errors_with_path(path):
        table.require_column(*_SHAPE_COLUMNS)
        for row in table.iterate_rows(allow_short=True):
            name = row.get_text("testcase_name") or f"{path.stem}:{row.line_number}"
            try:
                cases.append(create_case_or_skip(name, definition, partial(_read_case, row, definition)))
            except (InputError, TypeError, ValueError) as error:
                raise InputError(f"line {row.line_number}: {error}") from None
    return cases
