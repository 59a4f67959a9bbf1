"""The result of a failed check, and its text and JSON forms."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

type FieldValue = bool | int | str | tuple[str, ...]

_MAX_NOTE_COLUMN = 90  # notes are aligned after the source lines, up to this width


class FindingKind(StrEnum):
    """The category of a finding, as printed in `error[race]`. `findings.catalog` lists the checks of each kind."""

    RACE = "race"
    CROSS_CORE_RACE = "cross-core-race"
    CACHE_LINE = "cache-line"
    DEADLOCK = "deadlock"
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    CAPACITY = "capacity"
    OVERLAP = "overlap"
    UNINITIALIZED = "uninitialized"
    BAD_PARAMETER = "bad-parameter"
    API_MISUSE = "api-misuse"
    UNSUPPORTED = "unsupported"
    CRASH = "crash"
    TIMEOUT = "timeout"


class Severity(StrEnum):
    """An error fails the launch, and a warning does not."""

    ERROR = "error"
    WARNING = "warning"


def read_source_line(file: str, line: int) -> str:
    """Return line number `line` of `file` without surrounding whitespace, or "" if it cannot be read."""
    try:
        return Path(file).read_text("utf-8-sig", "replace").split("\n")[line - 1].strip()
    except OSError, IndexError:
        return ""


@dataclass(frozen=True)
class Location:
    """A source line of a finding."""

    file: str
    line: int
    note: str = ""
    is_caller: bool = False  # this line calls the function that contains the previous location

    @property
    def label(self) -> str:
        """`FILE:LINE`, with a relative path if the file is below the working directory."""
        relative_path = os.path.relpath(self.file)
        return f"{self.file if relative_path.startswith('..') else relative_path}:{self.line}"


def _format_locations(locations: tuple[Location, ...]) -> list[str]:
    """Return one line for each of `locations`, with its source text and its note."""
    entries = [
        (location, f"{location.label}  {read_source_line(location.file, location.line)}") for location in locations
    ]
    width = min(max((len(text) for location, text in entries if location.note), default=0), _MAX_NOTE_COLUMN)
    return [
        f"      from {text}" if location.is_caller else f"  --> {text:{width}}   {location.note}".rstrip()
        for location, text in entries
    ]


@dataclass(frozen=True)
class Finding:
    """One error or warning.

    `identifier` names the failed check (see `findings.catalog`), and `fields` holds the values that the text
    mentions. Both are stable, so programs should match them instead of `message`.
    """

    kind: FindingKind
    severity: Severity
    message: str
    hint: str
    locations: tuple[Location, ...] = ()
    kernel: str = ""
    cores: int = 0  # the number of cores on which it occurred
    of_cores: int = 0  # the number of cores in the launch
    count: int = 1  # the number of occurrences
    identifier: str = ""
    fields: Mapping[str, FieldValue] = field(default_factory=dict, hash=False)

    @property
    def is_error(self) -> bool:
        """Whether the severity is error."""
        return self.severity is Severity.ERROR

    @property
    def key(self) -> tuple[FindingKind, Severity, object]:
        """The deduplication key: the kind, the severity, and the source lines or, without any, the message."""
        lines = frozenset((location.file, location.line) for location in self.locations if not location.is_caller)
        return self.kind, self.severity, lines or self.message

    def as_json(self) -> dict[str, Any]:
        """Return the finding as JSON-serializable data."""
        locations = [{"file": item.file, "line": item.line, "note": item.note} for item in self.locations]
        return vars(self) | {"locations": locations, "fields": dict(self.fields)}

    def __str__(self) -> str:
        lines = [f"{self.severity}[{self.kind}]: {self.message}", *_format_locations(self.locations)]
        if self.kernel:
            cores = f", on {self.cores} of {self.of_cores} cores" if self.cores else ""
            occurrences = "once" if self.count == 1 else f"{self.count} times"
            lines.append(f"  in {self.kernel}{cores}, {occurrences}")
        if self.hint:
            lines.append(f"  help: {self.hint}")
        if self.identifier:
            lines.append(f"  id: {self.identifier}")
        return "\n".join(lines)


class KernelError(Exception):
    """A launch had a finding of severity error. `findings` holds all of its findings."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n" + "\n\n".join(map(str, self.findings))
