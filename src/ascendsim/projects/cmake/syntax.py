"""Parses the CMake language into commands and nested blocks."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from ascendsim.support.errors import InputError

_TOKEN = re.compile(
    r"""\s+ | \#\[(?P<comment_level>=*)\[.*?\](?P=comment_level)\] | \#[^\n]*
    | \[(?P<level>=*)\[\n?(?P<bracket>.*?)\](?P=level)\]
    | "(?P<quoted>(?:\\.|[^"\\])*)"
    | (?P<parenthesis>[()])
    | (?P<unquoted>(?:\\.|[^\s()\#"\\])(?:\$\(\w*\)|\\.|[^\s()\#"\\]|"(?:\\.|[^"\\\n])*")*)
    | (?P<invalid>.)""",
    re.S | re.X | re.A,
)
_BLOCK_COMMANDS = ("if", "foreach", "while", "function", "macro", "block")


class Argument(NamedTuple):
    """An argument as written, without its delimiters."""

    text: str
    form: Literal["unquoted", "quoted", "bracket"] = "unquoted"


@dataclass
class Command:
    """A command invocation. `name` is in lower case, and `location` is FILE:LINE."""

    name: str
    arguments: list[Argument]
    location: str
    body: list[Command] = field(default_factory=list)  # of a block command
    alternative: Command | None = None  # the `elseif` or `else` that follows a branch


def _parse_commands(text: str, path: Path) -> Iterator[Command]:
    """Yield the commands of `text` in order, without nesting."""
    command: Command | None = None
    depth = 0
    line = 1
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup
        token = match[0]
        if kind in (None, "comment_level"):
            pass
        elif command is None and kind == "unquoted":
            command = Command(token.lower(), [], f"{path}:{line}")
        elif command is None or kind == "invalid" or (depth == 0 and token != "("):
            raise InputError(f"{path}:{line}: expected a CMake command such as name(arguments), got {token[:40]!r}")
        elif token == "(":
            if depth > 0:
                command.arguments.append(Argument(token))
            depth += 1
        elif token == ")" and depth == 1:
            yield command
            command = None
            depth = 0
        elif token == ")":
            command.arguments.append(Argument(token))
            depth -= 1
        elif kind == "quoted":
            command.arguments.append(Argument(match[kind], "quoted"))
        elif kind == "bracket":
            command.arguments.append(Argument(match[kind], "bracket"))
        else:
            command.arguments.append(Argument(token))
        line += token.count("\n")
    if command is not None:
        raise InputError(f"{command.location}: expected ')' to close {command.name}(, got the end of the file")


@functools.lru_cache(maxsize=512)
def parse_text(text: str, path: Path) -> list[Command]:
    """Return the top-level commands of `text`, which came from `path`. The caller must not modify them."""
    top_level = Command("", [], "")
    open_blocks = [top_level]
    for command in _parse_commands(text, path):
        block = open_blocks[-1]
        block_name = "if" if block.name in ("elseif", "else") else block.name
        if command.name in ("elseif", "else") and block.name in ("if", "elseif"):
            block.alternative = command
            open_blocks[-1] = command
        elif block is not top_level and command.name == f"end{block_name}":
            open_blocks.pop()
        elif command.name in ("elseif", "else", *(f"end{name}" for name in _BLOCK_COMMANDS)):
            raise InputError(f"{command.location}: {command.name}() has no matching opening command")
        else:
            block.body.append(command)
            if command.name in _BLOCK_COMMANDS:
                open_blocks.append(command)
    if open_blocks[-1] is not top_level:
        raise InputError(f"{open_blocks[-1].location}: the {open_blocks[-1].name}() block is not closed")
    return top_level.body


def read_text(path: Path) -> str:
    """Return the text of the CMake file at `path`."""
    try:
        return path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
