"""CMake variables, including those whose value only a real configuration step could determine.

An unknown value stays in the text as a placeholder, `${NAME}`. A list element that is present only if an undecidable
condition holds is prefixed with the placeholder `${if at FILE:LINE}`.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ascendsim.projects.cmake.syntax import Argument

# Variables that the toolkit's CMake packages, the toolkit's environment script or CMake's system probing define.
_EXTERNAL_VARIABLE = re.compile(r"(?:ASCEND|CANN)\w*|CMAKE_(?!BUILD_TYPE|MODULE_PATH|\w*FLAGS|MATCH_)\w+|\w+_FOUND")
_REFERENCE_PART = re.compile(r"\\(.)|\$(ENV|CACHE|)\{|\}|[^\\$}]+|.", re.S)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": "", ";": "\\;"}
_CONDITION_PREFIX = re.compile(r"\$\{if at ([^}]*)\}")


class Value(NamedTuple):
    """An expanded argument. Conditions do not look a quoted one up as a variable name."""

    text: str
    is_quoted: bool


def make_placeholder(name: str) -> str:
    """Return the text that stands for the unknown value of the variable `name`."""
    return f"${{{name}}}"


def is_unknown(*texts: str) -> bool:
    """Return whether any of `texts` contains a placeholder."""
    return any("${" in text for text in texts)


def split_list(text: str) -> list[str]:
    """Return the elements of the CMake list `text`, including empty ones."""
    return [element.replace("\\;", ";") for element in re.split(r"(?<!\\);", text)] if text else []


def split_condition(element: str) -> tuple[str, str]:
    """Return the location of the undecidable condition that guards `element`, or "", and the element itself."""
    match = _CONDITION_PREFIX.search(element)
    return match[1] if match else "", _CONDITION_PREFIX.sub("", element)


def merge_values(first: str | None, second: str | None, location: str) -> str | None:
    """Return a value that is `first` or `second`, depending on the condition at `location`. None is undefined."""
    if first == second:
        return first
    prefix = make_placeholder(f"if at {location}")
    first_elements = split_list(first or "")
    second_elements = split_list(second or "")
    common = set(first_elements) & set(second_elements)
    elements = [*first_elements, *(element for element in second_elements if element not in common)]
    merged = ";".join(
        element if element in common or element.startswith("${if at ") else prefix + element for element in elements
    )
    return merged if is_unknown(merged) else f"{merged};{prefix}".lstrip(";")


@dataclass
class Variables:
    """One scope of variables."""

    values: dict[str, str] = field(default_factory=dict)
    cache: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, str] = field(default_factory=dict)  # no command can change these
    parent: Variables | None = None
    # Whether the evaluation started at the build's top-level file, so that a variable that was not set is undefined.
    is_complete: bool = True

    def create_child(self) -> Self:
        """Return the scope for a function call or a subdirectory."""
        return replace(self, values=dict(self.values), parent=self)

    def get(self, name: str) -> str | None:
        """Return the value of `name`, or None if it is undefined."""
        for table in (self.overrides, self.values, self.cache):
            if name in table:
                return table[name]
        if is_unknown(name):
            return name
        if _EXTERNAL_VARIABLE.fullmatch(name):
            return make_placeholder(name)
        return None

    def get_list(self, name: str) -> list[str]:
        """Return the elements of the list variable `name`."""
        return split_list(self.get(name) or "")

    def get_environment(self, name: str) -> str | None:
        """Return the environment variable `name`. The toolkit's are unknown, because it need not be installed."""
        if f"ENV{{{name}}}" in self.values:
            return self.values[f"ENV{{{name}}}"]
        return make_placeholder(name) if name.startswith(("ASCEND_", "CANN_")) else os.environ.get(name)

    def assign(self, name: str, value: str | None) -> None:
        """Set `name` to `value`, or remove it if `value` is None."""
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value

    def invalidate(self, names: Iterable[str]) -> None:
        """Make the variables in `names` unknown."""
        self.values.update({name: make_placeholder(name) for name in names})

    def merge(self, other_values: dict[str, str], location: str) -> None:
        """Combine this scope with `other_values`, the result of the other branch of the condition at `location`."""
        for name in {name for name, _ in self.values.items() ^ other_values.items()}:
            cached = self.cache.get(name)
            self.assign(name, merge_values(other_values.get(name, cached), self.values.get(name, cached), location))

    def _get_reference_value(self, namespace: str, name: str) -> str:
        if namespace == "ENV":
            return self.get_environment(name) or ""
        value = self.cache.get(name) if namespace == "CACHE" else self.get(name)
        if value is None and not self.is_complete:
            return make_placeholder(name)
        return value or ""

    def substitute(self, text: str) -> str:
        """Replace the escape sequences and the variable references in `text`."""
        if "$" not in text and "\\" not in text:
            return text
        parts = [""]
        namespaces: list[str] = []
        for match in _REFERENCE_PART.finditer(text):
            if match[1] is not None:
                parts[-1] += _ESCAPES.get(match[1], match[1])
            elif match[2] is not None:
                parts.append("")
                namespaces.append(match[2])
            elif match[0] == "}" and namespaces:
                value = self._get_reference_value(namespaces.pop(), parts.pop())
                parts[-1] += value
            else:
                parts[-1] += match[0]
        return "${".join(parts)

    def expand(self, arguments: Iterable[Argument]) -> list[Value]:
        """Return the values that a command receives for `arguments`."""
        values = []
        for text, form in arguments:
            if form == "unquoted":
                values += [Value(element, False) for element in split_list(self.substitute(text)) if element]
            else:
                values.append(Value(text if form == "bracket" else self.substitute(text), True))
        return values
