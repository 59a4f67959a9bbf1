"""Saves tables as an Excel workbook. Numbers remain numeric, and text is never interpreted as a formula or link."""

import io
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

lazy import xlsxwriter

from ascendsim.support import cache
from ascendsim.support.errors import InputError

type Row = Mapping[Any, Any]

# Excel's limits.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767

NOTE_COLUMNS = 15  # the number of merged cells that hold a note
MAX_COLUMN_CHARACTERS = 110  # longer text is wrapped


class Table(NamedTuple):
    """Rows that map column headers to values. A column whose header ends in "(%)" holds fractions."""

    rows: Sequence[Row]
    chart: tuple[str, str, str] | None = None  # a bar chart's title, and the headers of its labels and its values


class Sheet(NamedTuple):
    """A worksheet: `notes`, followed by `tables` from top to bottom."""

    name: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()


def _convert_to_cells(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _convert_to_rows(data: Any) -> list[Row]:
    """Convert `data`: rows, which are dicts or lists; or a dict of columns, which are lists or dicts by row label."""
    if not isinstance(data, Mapping):
        return [row if isinstance(row, Mapping) else dict(enumerate(_convert_to_cells(row))) for row in data]
    if all(isinstance(column, Mapping) for column in data.values()):
        labels = dict.fromkeys(label for column in data.values() for label in column)
        return [{header: column.get(label) for header, column in data.items()} for label in labels]
    columns = {header: _convert_to_cells(column) for header, column in data.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{len(column)} for {header}" for header, column in columns.items())
        raise InputError(f"all columns must have the same length, got {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _count_decimals(number: float) -> int:
    """Return the number of decimal digits to display."""
    if number.is_integer():
        return 0
    return 2 if abs(number) >= 1 else 4


def _choose_number_format(number: float, header: str) -> str:
    """Return the Excel format for `number` in the column `header`."""
    if header.endswith("(%)"):
        return "0.0%"
    if abs(number) < 1e-3:
        return "General"
    decimals = _count_decimals(number)
    return "#,##0." + "0" * decimals if decimals else "#,##0"


class _SheetWriter:
    """Adds `sheet` to an XlsxWriter workbook."""

    def __init__(self, workbook: Any, sheet: Sheet) -> None:
        self._workbook = workbook
        self._sheet = sheet
        self._worksheet = workbook.add_worksheet(sheet.name)
        self._first_table_row = len(sheet.notes) + 1 if sheet.notes else 0
        self._column_widths: dict[int, int] = {}
        self._formats: dict[str, Any] = {}

    def write_sheet(self) -> None:
        """Write the notes and tables, and set the column widths and the page layout."""
        for row, note in enumerate(self._sheet.notes):
            self._worksheet.merge_range(row, 0, row, NOTE_COLUMNS - 1, "", self._get_format())
            self._worksheet.write_string(row, 0, note, self._get_format(text_wrap=True, bg_color="#FFF2CC"))
            self._worksheet.set_row(row, 32)
        header_row = self._first_table_row
        for table in self._sheet.tables:
            self._write_table(table, header_row)
            header_row += len(table.rows) + 2
        for column, width in self._column_widths.items():
            self._worksheet.set_column(column, column, min(width, MAX_COLUMN_CHARACTERS) + 3)
        self._worksheet.set_landscape()
        self._worksheet.fit_to_pages(1, 0)

    def _get_format(self, **properties: Any) -> Any:
        key = str(properties)
        if key not in self._formats:
            self._formats[key] = self._workbook.add_format({"valign": "top", **properties})
        return self._formats[key]

    def _write_text(self, row: int, column: int, text: str, **style: Any) -> None:
        if len(text) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"a cell must have at most {MAX_CELL_CHARACTERS} characters, got {len(text)} in {text[:20]!r}..."
            )
        cell_format = self._get_format(text_wrap=len(text) > MAX_COLUMN_CHARACTERS, **style)
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would interpret it as its own markup
            self._worksheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
        else:
            self._worksheet.write_string(row, column, text, cell_format)

    def _write_cell(self, row: int, column: int, value: Any, header: str = "", **style: Any) -> None:
        if isinstance(value, bool):
            self._worksheet.write_boolean(row, column, value, self._get_format(align="right"))
            text = str(value)
        elif isinstance(value, Real) and math.isfinite(value):
            number = float(value)
            cell_format = self._get_format(num_format=_choose_number_format(number, header), **style)
            self._worksheet.write_number(row, column, number, cell_format)
            text = f"{number:,.{_count_decimals(number)}f}"
        else:
            text = str(value).encode(errors="replace").decode()
            self._write_text(row, column, text, **style)
        self._column_widths[column] = max(self._column_widths.get(column, 0), len(text))

    def _write_table(self, table: Table, header_row: int) -> None:
        headers = list(dict.fromkeys(header for row in table.rows for header in row))
        last_row = header_row + len(table.rows)
        if last_row >= MAX_ROWS or len(headers) > MAX_COLUMNS:
            raise InputError(
                f"a sheet must have at most {MAX_ROWS} rows and {MAX_COLUMNS} columns, "
                f"got {last_row + 1} and {len(headers)}"
            )
        for column, header in enumerate(headers):
            self._write_cell(header_row, column, header, bold=True, bottom=1, bg_color="#DDE6F0")
            for row_index, row in enumerate(table.rows, header_row + 1):
                if row.get(header) is not None:
                    self._write_cell(row_index, column, row[header], str(header))
        if headers and len(self._sheet.tables) == 1 and not self._sheet.notes:
            self._worksheet.freeze_panes(1, 1)
            self._worksheet.autofilter(0, 0, last_row, len(headers) - 1)
        if table.chart:
            title, label_header, value_header = table.chart
            labels, values = (
                [self._sheet.name, header_row + 1, column, last_row, column]
                for column in (headers.index(label_header), headers.index(value_header))
            )
            self._add_chart(title, {"name": value_header, "categories": labels, "values": values}, len(table.rows))

    def _add_chart(self, title: str, series: dict[str, Any], bar_count: int) -> None:
        """Add a bar chart of `series` to the right of the tables."""
        chart = self._workbook.add_chart({"type": "bar"})
        chart.add_series(series | {"gap": 40})
        chart.set_title({"name": title, "name_font": {"size": 12}})
        chart.set_x_axis({"name": series["name"], "num_format": "General"})
        chart.set_y_axis({"reverse": True, "interval_unit": 1})
        chart.set_legend({"none": True})
        chart.set_size({"width": 680, "height": 140 + 22 * bar_count})
        self._worksheet.insert_chart(self._first_table_row, max(self._column_widths) + 2, chart)


def save_file(data: Any, file_path: str | os.PathLike[str]) -> None:
    """Write `data` to the .xlsx file `file_path`, creating any missing directories.

    `data` is a list of rows, a dict of columns, or a list of `Sheet` objects.
    """
    path = Path(file_path)
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"cannot write {path}: the name of a workbook must end in .xlsx")
    is_sheet_list = isinstance(data, list) and data and all(isinstance(item, Sheet) for item in data)
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        for sheet in data if is_sheet_list else [Sheet("Sheet1", [Table(_convert_to_rows(data))])]:
            _SheetWriter(workbook, sheet).write_sheet()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with cache.publish_atomically(path.resolve()) as temporary_path:
            temporary_path.write_bytes(content.getvalue())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
