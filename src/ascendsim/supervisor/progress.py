"""Shows the progress of `test` or `tune` on standard error."""

import time
from collections import Counter
from typing import Any, Self, TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_SECONDS = 30


def format_counts(counts: Counter[Any]) -> str:
    """Return text such as "3 passed, 1 failed", with the most common status first."""
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


class ProgressBar:
    """A bar on a terminal or in Jupyter, and otherwise a line at most every `LOG_INTERVAL_SECONDS`."""

    def __init__(self, title: str, is_shown: bool = True) -> None:
        self._title = title
        self._is_shown = is_shown
        self._console = Console(stderr=True, highlight=False)
        self._is_live = is_shown and (self._console.is_terminal or self._console.is_jupyter)
        columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
        self._bar = Progress(title, *columns, console=self._console, transient=True, redirect_stdout=False)
        self._task_id = self._bar.add_task("", total=None)
        self._last_log_time = time.monotonic()

    def __enter__(self) -> Self:
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._bar.stop()

    def update(self, counts: Counter[Any], total: int) -> None:
        """Show `counts`, the number of finished items with each status, out of `total` items."""
        self._bar.update(self._task_id, completed=counts.total(), total=total, description=format_counts(counts))
        if self._is_shown and not self._is_live and time.monotonic() - self._last_log_time > LOG_INTERVAL_SECONDS:
            self._console.out(f"{self._title}: {counts.total()} of {total} ({format_counts(counts)})")
            self._last_log_time = time.monotonic()

    def print_text(self, text: str, file: TextIO) -> None:
        """Print `text` to `file`, above the bar if both are on a terminal. Empty text prints nothing."""
        if not text:
            return
        if self._is_live and file.isatty():
            self._console.out(text)
        else:
            print(text, file=file, flush=True)
