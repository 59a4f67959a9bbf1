"""Scans preprocessed C++ for brackets and separators, and maps offsets to source lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ascendsim.support.errors import InputError

# Raw strings, strings, character literals (but not digit separators) and directives. Compile with re.S and re.M.
IGNORED_PATTERN = (
    r"""R"(?P<tag>\w*)\(.*?\)(?P=tag)"|"(?:\\.|[^"\\\n])*"|(?<![0-9A-Fa-f])'(?:\\.|[^'\\\n])+'|^\#[^\n]*"""
)
LINE_MARKER = re.compile(r'^# (?P<line>\d+) "(?P<file>.*)".*$', re.M)
_PUNCTUATION = re.compile(f"{IGNORED_PATTERN}|(?P<token>>>>+|[][(){{}};,<>=])", re.S | re.M)
_OPENING_BRACKETS = ("(", "[", "{")
_CLOSING_BRACKETS = (")", "]", "}")


class Token(NamedTuple):
    """A bracket, a separator, `=`, `<`, `>`, or a run of three or more `>`."""

    text: str
    offset: int
    depth: int  # the number of enclosing brackets, counted from the start of the scan; angle brackets do not count


def scan_punctuation(text: str, start: int) -> Iterator[Token]:
    """Yield the tokens of `text` from the offset `start`, except those inside literals and directives."""
    depth = 0
    for match in _PUNCTUATION.finditer(text, start):
        if token := match["token"]:
            if token in _CLOSING_BRACKETS:
                depth -= 1
            yield Token(token, match.start(), depth)
            if token in _OPENING_BRACKETS:
                depth += 1


def find_closing_bracket(text: str, opening_offset: int) -> int:
    """Return the offset of the bracket that closes the one at `opening_offset`."""
    for token in scan_punctuation(text, opening_offset):
        if token.depth == 0 and token.text in _CLOSING_BRACKETS:
            return token.offset
    raise create_syntax_error(text, opening_offset, f"this '{text[opening_offset]}' is never closed")


def get_source_location(text: str, offset: int) -> tuple[str, int]:
    """Return the file and line that `offset` came from, according to the last line marker before it."""
    *_, marker = LINE_MARKER.finditer(text, max(text.rfind("\n# ", 0, offset), 0), offset)
    return marker["file"], int(marker["line"]) + text.count("\n", marker.end(), offset) - 1


def is_in_system_header(text: str, offset: int) -> bool:
    """Return whether the last line marker before `offset` has the flag 3, which marks a system header."""
    marker = text[text.rfind("\n# ", 0, offset) :].split("\n", 2)[1]
    return marker.endswith(("3", "3 4"))


def create_syntax_error(text: str, offset: int, message: str) -> InputError:
    file, line = get_source_location(text, offset)
    return InputError(f"{file}:{line}: error: {message}")
