"""Tables and numbers for the terminal. Strings are wrapped in `Text`, so that they are never parsed as markup."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text


def to_plain_text(text: str, style: str = "") -> Text:
    """Return `text` without markup, with "?" in place of each unprintable character."""
    return Text("".join(character if character.isprintable() else "?" for character in text), style)


def format_significant(value: float | None) -> str:
    """Format `value` with four significant digits, as a whole number from 1,000, or as "NA" for None."""
    if value is None:
        return "NA"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def print_table(console: Console, headers: str, rows: list[list[str]]) -> None:
    """Print `rows`, if there are any. `headers` are separated by "|", and a leading ">" right-aligns a column."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for header in headers.split("|"):
        table.add_column(header.lstrip(">"), justify="right" if header.startswith(">") else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(to_plain_text, row))
    if rows:
        console.print(Padding(table, (1, 0, 0, 2), expand=False))
