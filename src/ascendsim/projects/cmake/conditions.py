"""Evaluates the conditions of CMake's `if` and `while` in three-valued logic: None means undecidable."""

import operator
import os
import re
from collections.abc import Container
from contextlib import suppress

from ascendsim.projects.cmake.variables import Value, Variables, is_unknown, split_list

_FALSE_CONSTANT = re.compile(r"|0|OFF|NO|FALSE|N|IGNORE|(.*-)?NOTFOUND", re.I)
_TRUE_CONSTANT = re.compile(r"ON|YES|TRUE|Y", re.I)
_PATH_TESTS = {
    "EXISTS": os.path.exists,
    "IS_DIRECTORY": os.path.isdir,
    "IS_SYMLINK": os.path.islink,
    "IS_ABSOLUTE": os.path.isabs,
}
_UNARY_OPERATORS = (*_PATH_TESTS, "DEFINED", "COMMAND", "TARGET", "TEST", "POLICY")
_COMPARISONS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}
_BINARY_OPERATORS = (
    *(prefix + name for prefix in ("", "STR", "VERSION_") for name in _COMPARISONS),
    *("MATCHES", "IN_LIST", "IS_NEWER_THAN", "PATH_EQUAL"),
)


def _parse_version(text: str) -> list[int]:
    match = re.match(r"\d+(?:\.\d+)*", text)
    components = [int(component) for component in match[0].split(".")] if match else []
    while components and components[-1] == 0:
        components.pop()
    return components


def record_match(variables: Variables, match: re.Match[str] | None) -> None:
    """Store the groups of `match` in CMAKE_MATCH_0 to CMAKE_MATCH_9."""
    groups = [match[0], *match.groups()] if match else []
    for index in range(10):
        variables.assign(f"CMAKE_MATCH_{index}", groups[index] if index < len(groups) else None)


class _ConditionParser:
    """Consumes `tokens` from left to right. AND and OR have equal precedence, as in CMake."""

    def __init__(self, tokens: list[Value], variables: Variables, command_names: Container[str]) -> None:
        self.tokens = tokens[::-1]
        self._variables = variables
        self._command_names = command_names

    def _accept_keyword(self, *keywords: str) -> str:
        if self.tokens and not self.tokens[-1].is_quoted and self.tokens[-1].text in keywords:
            return self.tokens.pop().text
        return ""

    def _get_operand(self, token: Value) -> str:
        value = None if token.is_quoted else self._variables.get(token.text)
        return token.text if value is None else value

    def _is_undetermined(self, token: Value) -> bool:
        """Return whether `token` may name a variable that a file outside the evaluation sets."""
        if self._variables.is_complete or token.is_quoted:
            return False
        return token.text.isidentifier() and self._variables.get(token.text) is None

    def _test_value(self, token: Value) -> bool | None:
        if _FALSE_CONSTANT.fullmatch(token.text):
            return False
        if _TRUE_CONSTANT.fullmatch(token.text):
            return True
        if re.fullmatch(r"[-+]?\d+\.?\d*", token.text):
            return float(token.text) != 0
        if is_unknown(self._get_operand(token)) or self._is_undetermined(token):
            return None
        return not token.is_quoted and not _FALSE_CONSTANT.fullmatch(self._variables.get(token.text) or "")

    def _test_unary(self, keyword: str, token: Value) -> bool | None:
        text = token.text
        if is_unknown(text):
            return None
        if keyword in _PATH_TESTS:
            return _PATH_TESTS[keyword](text)
        if keyword == "DEFINED" and text.startswith("ENV{"):
            return self._variables.get_environment(text[4:-1]) is not None
        if keyword == "DEFINED" and text.startswith("CACHE{"):
            return text[6:-1] in self._variables.cache
        if keyword == "DEFINED":
            value = self._variables.get(text)
            if value is None:
                return False if self._variables.is_complete else None
            return None if all(map(is_unknown, split_list(value) or [""])) else True
        return True if keyword == "COMMAND" and text.lower() in self._command_names else None

    def _test_binary(self, left_token: Value, keyword: str, right_token: Value) -> bool | None:
        left = self._get_operand(left_token)
        right = self._get_operand(right_token)
        if keyword == "IN_LIST":
            elements = self._variables.get_list(right_token.text)
            if is_unknown(left) or self._is_undetermined(right_token):
                return None
            return left in elements or (None if is_unknown(*elements) else False)
        if is_unknown(left, right) or self._is_undetermined(left_token):
            return None
        if keyword == "MATCHES":
            match = re.search(right_token.text, left)
            record_match(self._variables, match)
            return match is not None
        if keyword.startswith("STR"):
            return bool(_COMPARISONS[keyword.removeprefix("STR")](left, right))
        if keyword.startswith("VERSION_"):
            return bool(_COMPARISONS[keyword.removeprefix("VERSION_")](_parse_version(left), _parse_version(right)))
        if keyword not in _COMPARISONS:
            return None
        with suppress(ValueError):
            return bool(_COMPARISONS[keyword](float(left), float(right)))
        return False

    def _parse_term(self) -> bool | None:
        if not self.tokens:
            return False
        if len(self.tokens) > 1 and self._accept_keyword("NOT"):
            result = self._parse_term()
            return None if result is None else not result
        if self._accept_keyword("("):
            result = self.parse_expression()
            self._accept_keyword(")")
            return result
        if len(self.tokens) > 1 and (keyword := self._accept_keyword(*_UNARY_OPERATORS)):
            return self._test_unary(keyword, self.tokens.pop())
        token = self.tokens.pop()
        if len(self.tokens) > 1 and (keyword := self._accept_keyword(*_BINARY_OPERATORS)):
            return self._test_binary(token, keyword, self.tokens.pop())
        return self._test_value(token)

    def parse_expression(self) -> bool | None:
        """Evaluate terms joined by AND and OR, from left to right. Return None if the result is unknown."""
        result = self._parse_term()
        while keyword := self._accept_keyword("AND", "OR"):
            operands = (result, self._parse_term())
            dominant = keyword == "OR"
            if dominant in operands:
                result = dominant
            elif None in operands:
                result = None
            else:
                result = not dominant
        return result


def evaluate_condition(tokens: list[Value], variables: Variables, command_names: Container[str]) -> bool | None:
    """Return whether the condition `tokens` holds, or None. `command_names` are the defined functions and macros."""
    parser = _ConditionParser(tokens, variables, command_names)
    try:
        result = parser.parse_expression()
    except re.error:
        return None
    return None if parser.tokens else result
