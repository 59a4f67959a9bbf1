"""Reads a CSV file by column name, as msprof wrote it or as a spreadsheet application saved it."""

import csv
import functools
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ascendsim.profile.input_files import decode_text, prefix_errors_with_path, read_bytes
from ascendsim.profile.metrics import parse_number
from ascendsim.support.errors import InputError

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet evaluates a cell that starts with one of these
_MSPROF_KEY_COLUMNS = ("block_id", "Op Name", "Name", "instr")
_MAX_HEADER_LINE_NUMBER = 20


@functools.lru_cache(1024)
def _normalize_column_name(name: str) -> str:
    """Remove differences in case, whitespace, underscores and full-width characters."""
    return "".join(unicodedata.normalize("NFKC", name).lower().split()).replace("_", "")


@dataclass
class CsvRow:
    """A data row. Each getter reads the first of the columns `names` that the file has."""

    line_number: int
    cells: list[str]
    columns: dict[str, int]  # the index of each normalized column name
    is_complete: bool  # the row has a cell for every named column

    def get_text(self, *names: str) -> str:
        """Return the text without formula escaping, or an empty string if the cell is absent."""
        index = next(
            (self.columns[key] for key in map(_normalize_column_name, names) if key in self.columns), len(self.cells)
        )
        text = self.cells[index].strip() if index < len(self.cells) else ""
        return text[1:] if text[:1] == "'" and text.lstrip("'").startswith(FORMULA_PREFIXES) else text

    def get_optional_text(self, *names: str) -> str | None:
        """Return the text, or None if it is empty or NA."""
        text = self.get_text(*names)
        return None if text in ("", "NA", "N/A") else text

    def get_number(self, *names: str) -> float | None:
        return parse_number(self.get_text(*names), f"line {self.line_number}, column {' or '.join(names)}")


class CsvTable:
    """A CSV file whose encoding, delimiter and header line are detected."""

    def __init__(
        self, path: Path, key_columns: tuple[str, ...] = _MSPROF_KEY_COLUMNS, producer: str = "msprof's"
    ) -> None:
        """Read `path`. The header is the first line with one of `key_columns`. Errors name the tool as `producer`."""
        self.path = path
        self._key_columns = key_columns
        self._producer = producer
        with prefix_errors_with_path(path):
            text = decode_text(read_bytes(path))
            self._lacks_final_newline = not text.endswith(("\n", "\r"))
            self._lines = io.StringIO(text, newline=None).readlines()
            self._header_line, self._delimiter, self._header = self._find_header()
            names = [_normalize_column_name(name) for name in self._header]
            self._columns = {name: index for index, name in enumerate(names) if name}
            for index, name in enumerate(names):
                if name and self._columns[name] != index:
                    raise InputError(f"line {self._header_line}: the column {self._header[index]!r} appears twice")

    def _find_header(self) -> tuple[int, str, list[str]]:
        """Return the line number, the delimiter and the cells of the header."""
        for line_number, text in enumerate(self._lines[:_MAX_HEADER_LINE_NUMBER], 1):
            delimiter = max(",;\t|", key=text.count)
            cells = next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            if set(map(_normalize_column_name, cells)) & set(map(_normalize_column_name, self._key_columns)):
                return line_number, delimiter, cells
        expected = " or ".join(self._key_columns)
        raise InputError(f"not one of {self._producer} CSV files: expected a header with the column {expected}")

    def has_column(self, *names: str) -> bool:
        """Return whether the file has at least one of the columns `names`."""
        return any(_normalize_column_name(name) in self._columns for name in names)

    def require_column(self, *names: str) -> None:
        """Raise InputError unless the file has at least one of the columns `names`."""
        if not self.has_column(*names):
            raise InputError(f"line {self._header_line}: the column {' or '.join(names)} is missing")

    def iterate_rows(self, allow_short: bool = False) -> Iterator[CsvRow]:
        """Yield the data rows, and skip blank lines and repeated headers.

        A row with too few cells is an error unless `allow_short` is set. A truncated last line is always an error.
        """
        body = self._lines[self._header_line :]
        reader = csv.reader(body, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        column_count = max(self._columns.values()) + 1
        has_rows = False
        try:
            for cells in reader:
                line_number = self._header_line + reader.line_num
                if not "".join(cells).strip() or cells == self._header:
                    continue
                is_unterminated = self._lacks_final_newline and reader.line_num == len(body)
                is_complete = len(cells) >= column_count
                if (is_unterminated and len(cells) < len(self._header)) or not (is_complete or allow_short):
                    column = self._header[len(cells) - 1]
                    raise InputError(f"line {line_number} is truncated: it stops at column {len(cells)} ({column})")
                if "".join(cells[len(self._header) :]).strip():
                    message = f"line {line_number} has {len(cells)} columns, but the header has {len(self._header)}"
                    raise InputError(message)
                has_rows = True
                yield CsvRow(line_number, cells, self._columns, is_complete)
        except csv.Error as error:
            raise InputError(f"line {self._header_line + reader.line_num}: {error}") from None
        if not has_rows:
            raise InputError(f"no rows follow the header on line {self._header_line}")
