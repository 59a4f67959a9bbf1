"""The CMake commands that compute a variable. One that is not modeled makes its result unknown."""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Container

from ascendsim.projects.cmake.conditions import record_match
from ascendsim.projects.cmake.variables import Variables, is_unknown, make_placeholder, split_list

_ARITHMETIC = re.compile(r"\s*(-?\d+)\s*([-+*])\s*(-?\d+)\s*")


def _run_list(variables: Variables, operation: str, name: str, arguments: list[str]) -> bool:
    elements = variables.get_list(name)
    match operation, arguments:
        case "APPEND", _:
            elements += arguments
        case "PREPEND", _:
            elements[:0] = arguments
        case "INSERT", [index, *values]:
            elements[int(index) : int(index)] = values
        case "REMOVE_ITEM", _ if not is_unknown(*arguments):
            elements = [element for element in elements if element not in arguments]
        case "REMOVE_DUPLICATES", []:
            elements = list(dict.fromkeys(elements))
        case "REVERSE", []:
            elements.reverse()
        case "SORT", []:
            elements.sort()
        case "FILTER", ["INCLUDE" | "EXCLUDE" as mode, "REGEX", pattern] if not is_unknown(pattern):
            keeps_matches = mode == "INCLUDE"
            elements = [
                item for item in elements if is_unknown(item) or bool(re.search(pattern, item)) == keeps_matches
            ]
        case "TRANSFORM", ["PREPEND", prefix]:
            elements = [prefix + element for element in elements]
        case "JOIN", [separator, output]:
            variables.assign(output, separator.join(elements))
            return True
        case "LENGTH" | "GET" | "FIND", [*inputs, output] if is_unknown(*elements, *inputs):
            variables.invalidate([output])
            return True
        case "LENGTH", [output]:
            variables.assign(output, str(len(elements)))
            return True
        case "GET", [*indexes, output]:
            variables.assign(output, ";".join(elements[int(index)] for index in indexes))
            return True
        case "FIND", [value, output]:
            variables.assign(output, str(elements.index(value) if value in elements else -1))
            return True
        case _:
            return False
    if elements or variables.get(name) is not None:
        variables.assign(name, ";".join(elements))
    return True


def _run_string(variables: Variables, arguments: list[str]) -> bool:
    inputs: list[str] = []  # if one of these is unknown, so is the result
    match arguments:
        case ["APPEND", output, *values]:
            result = "".join([variables.get(output) or "", *values])
        case ["PREPEND", output, *values]:
            result = "".join([*values, variables.get(output) or ""])
        case ["CONCAT", output, *values]:
            result = "".join(values)
        case ["JOIN", separator, output, *values]:
            result = separator.join(values)
        case ["STRIP", text, output]:
            result = text.strip()
        case ["TOLOWER" | "TOUPPER" | "LENGTH" as operation, text, output]:
            inputs = [text]
            result = {"TOLOWER": text.lower(), "TOUPPER": text.upper(), "LENGTH": str(len(os.fsencode(text)))}[
                operation
            ]
        case ["FIND", text, substring, output]:
            inputs = [text, substring]
            result = str(os.fsencode(text).find(os.fsencode(substring)))
        case ["REPLACE", old, new, output, *values]:
            inputs = [old, *values]
            result = "".join(values).replace(old, new) if old else "".join(values)
        case ["REGEX", "REPLACE", pattern, replacement, output, *values]:
            inputs = [pattern, *values]
            result = re.sub(pattern, re.sub(r"\\(\d)", r"\\g<\1>", replacement), "".join(values))
        case ["REGEX", "MATCH", pattern, output, *values]:
            inputs = [pattern, *values]
            match = re.search(pattern, "".join(values))
            record_match(variables, match)
            if is_unknown(*inputs):
                variables.invalidate(f"CMAKE_MATCH_{index}" for index in range(10))
            result = match[0] if match else ""
        case _:
            return False
    variables.assign(output, make_placeholder(output) if is_unknown(*inputs) else result)
    return True


def _glob_files(directory: str, arguments: list[str], is_recursive: bool) -> str:
    patterns = [argument for argument in arguments if argument not in ("CONFIGURE_DEPENDS", "FOLLOW_SYMLINKS")]
    settings = {}
    for keyword in ("RELATIVE", "LIST_DIRECTORIES"):
        if keyword in patterns:
            index = patterns.index(keyword)
            settings[keyword] = patterns[index + 1]
            del patterns[index : index + 2]
    lists_directories = settings.get("LIST_DIRECTORIES", str(not is_recursive)).upper() in ("TRUE", "ON", "1")
    paths: list[str] = []
    for pattern in patterns:
        parent, name = os.path.split(os.path.join(directory, pattern))
        full_pattern = os.path.join(parent, "**" if is_recursive else "", name)
        paths += glob.glob(full_pattern, recursive=is_recursive, include_hidden=True)
    paths = [path for path in paths if lists_directories or not os.path.isdir(path)]
    if "RELATIVE" in settings:
        paths = [os.path.relpath(path, settings["RELATIVE"]) for path in paths]
    return ";".join(sorted(set(paths)))


def _get_path_component(path: str, component: str, base_directory: str) -> str:
    name = os.path.basename(path)
    if component in ("ABSOLUTE", "REALPATH"):
        resolve = os.path.realpath if component == "REALPATH" else os.path.normpath
        return path if is_unknown(path) else resolve(os.path.join(base_directory, path))
    if is_unknown(name):
        return path
    components = {
        "DIRECTORY": os.path.dirname(path.rstrip("/")),
        "PATH": os.path.dirname(path.rstrip("/")),
        "NAME": name,
        "NAME_WE": name.partition(".")[0],
        "NAME_WLE": os.path.splitext(name)[0],
        "EXT": "".join(name.partition(".")[1:]),
        "LAST_EXT": os.path.splitext(name)[1],
    }
    return components[component]


def group_by_keyword(arguments: list[str], keywords: Container[str]) -> dict[str, list[str]]:
    """Group `arguments` by the keyword that they follow. Those before any keyword are under the empty string."""
    groups: dict[str, list[str]] = {"": []}
    current_group = groups[""]
    for argument in arguments:
        if argument in keywords:
            current_group = groups.setdefault(argument, [])
        else:
            current_group.append(argument)
    return groups


def _parse_arguments(variables: Variables, prefix: str, keyword_lists: list[str], arguments: list[str]) -> None:
    flags, single_keywords, multi_keywords = map(split_list, keyword_lists)
    groups = group_by_keyword(arguments, {*flags, *single_keywords, *multi_keywords})
    unparsed = groups[""]
    for keyword in flags:
        variables.assign(f"{prefix}_{keyword}", "TRUE" if keyword in groups else "FALSE")
        unparsed += groups.get(keyword, [])
    for keyword in single_keywords:
        variables.assign(f"{prefix}_{keyword}", next(iter(groups.get(keyword, [])), None))
        unparsed += groups.get(keyword, [])[1:]
    for keyword in multi_keywords:
        variables.assign(f"{prefix}_{keyword}", ";".join(groups.get(keyword, [])) or None)
    variables.assign(f"{prefix}_UNPARSED_ARGUMENTS", ";".join(unparsed) or None)


def _run_modeled(variables: Variables, name: str, arguments: list[str], expands_globs: bool) -> bool:
    directory = variables.get("CMAKE_CURRENT_SOURCE_DIR") or ""
    match name, arguments:
        case "list", [operation, variable, *values]:
            return _run_list(variables, operation, variable, values)
        case "string", _:
            return _run_string(variables, arguments)
        case "file", ["GLOB" | "GLOB_RECURSE" as mode, output, *patterns]:
            if expands_globs and not is_unknown(*patterns):
                variables.assign(output, _glob_files(directory, patterns, mode == "GLOB_RECURSE"))
            else:
                variables.invalidate([output])
        case "get_filename_component", [output, path, component, *settings]:
            base_directory = settings[1] if settings[:1] == ["BASE_DIR"] else directory
            variables.assign(output, _get_path_component(path, component, base_directory))
        case "math", ["EXPR", output, expression] if match := _ARITHMETIC.fullmatch(expression):
            left, right = map(int, match.group(1, 3))
            variables.assign(output, str({"+": left + right, "-": left - right, "*": left * right}[match[2]]))
        case "separate_arguments", [variable]:
            variables.assign(variable, (variables.get(variable) or "").replace(" ", ";"))
        case "separate_arguments", [output, "UNIX_COMMAND" | "NATIVE_COMMAND", text] if not is_unknown(text):
            variables.assign(output, ";".join(shlex.split(text)))
        case "cmake_parse_arguments", ["PARSE_ARGV", start, prefix, *keyword_lists]:
            indexes = range(int(start), int(variables.get("ARGC") or 0))
            values = [variables.get(f"ARGV{index}") or "" for index in indexes]
            _parse_arguments(variables, prefix, keyword_lists, values)
        case "cmake_parse_arguments", [prefix, flags, single_keywords, multi_keywords, *values]:
            _parse_arguments(variables, prefix, [flags, single_keywords, multi_keywords], values)
        case _:
            return False
    return True


def _list_possible_outputs(name: str, arguments: list[str]) -> list[str]:
    """Return the variables that the unmodeled command `name` may set."""
    if name in ("execute_process", "try_compile", "try_run"):
        named = [value for keyword, value in itertools.pairwise(arguments) if "_VARIABLE" in keyword]
        return named if name == "execute_process" else [*arguments[:1], *named]
    if name in ("list", "string", "file", "math", "cmake_path"):
        return arguments[1:]
    if name.startswith("find_") or (name.endswith("_property") and name.startswith("get_")):
        return arguments[:1]
    if name.startswith(("get_", "check_", "separate_")):
        return arguments[:1] + arguments[-1:]
    return []


def run_builtin(variables: Variables, name: str, arguments: list[str], expands_globs: bool) -> None:
    """Apply the command `name` to `variables`. Unless `expands_globs`, the result of file(GLOB) is unknown."""
    try:
        if _run_modeled(variables, name, arguments, expands_globs):
            return
    except ValueError, LookupError, re.error:  # an invalid index, count or pattern has no result
        pass
    variables.invalidate(filter(str.isidentifier, _list_possible_outputs(name, arguments)))
