"""Shows the findings and the build progress of one supervised run on standard error."""

import sys
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_MAX_SILENT_STEP_COUNT = 4


class Display:
    """Prints text and progress, or nothing if `quiet`.

    A terminal gets a progress bar. Other streams get one line for a long task, such as the compilation of the engine.
    """

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._task_ids: dict[str, Any] = {}  # by description

    def print_text(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr, flush=True)

    def start_task(self, description: str, step_count: int) -> None:
        """Show a task of `step_count` steps. `description` identifies it in later calls."""
        if not self._quiet and sys.stderr.isatty() and self._bar is None:
            columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.start()
        elif self._bar is None and step_count > _MAX_SILENT_STEP_COUNT:
            self.print_text(f"ascendsim: {description} ({step_count} parts) ...")
        total = step_count if step_count > 1 else None
        self._task_ids[description] = self._bar.add_task(description, total=total) if self._bar else None

    def advance_task(self, description: str) -> None:
        if self._bar:
            self._bar.advance(self._task_ids[description])

    def finish_task(self, description: str) -> None:
        self._task_ids.pop(description, None)
        if not self._task_ids:
            self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None
