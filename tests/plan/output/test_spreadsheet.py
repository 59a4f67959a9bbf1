"""Saving tables as workbooks."""

import numpy as np
import openpyxl
import pytest

from ascendsim import InputError, plan


@pytest.mark.parametrize(
    "table",
    [
        [{"name": "a", "size": 1}, {"name": "b", "size": np.float64(2.5)}],
        {"name": ["a", "b"], "size": np.array([1, 2.5])},
        {"name": {"x": "a", "y": "b"}, "size": {"y": 2.5, "x": 1}},
    ],
)
def test_table_is_saved_from_rows_or_columns(tmp_path, table):
    plan.save_file(table, tmp_path / "new" / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "new" / "table.xlsx").active
    assert list(sheet.values) == [("name", "size"), ("a", 1), ("b", 2.5)]


def test_text_is_not_interpreted_as_a_formula_or_link(tmp_path):
    texts = ["=1+1", "{=A1}", "@SUM(A1)", "007", "mailto:someone", "<r><t>&</r>"]
    plan.save_file([{"=head": text} for text in [*texts, [1, 2]]], tmp_path / "table.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "table.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in ["=head", *texts, "[1, 2]"]
    ]


@pytest.mark.parametrize("table", [{"a": [1], "b": [1, 2]}, [["x" * 40_000]]])
def test_failed_save_preserves_the_existing_file(tmp_path, table):
    (tmp_path / "old.xlsx").write_text("old")
    with pytest.raises(InputError):
        plan.save_file(table, tmp_path / "old.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
