"""Evaluates CMake files without side effects, and records the commands that they invoke.

No program is run and no file is written. Both branches of a condition that cannot be decided are evaluated, and the
calls in them name that condition, so that the caller can reject a result that depends on it.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Self

from ascendsim.projects.cmake.builtin_commands import run_builtin
from ascendsim.projects.cmake.conditions import evaluate_condition
from ascendsim.projects.cmake.syntax import Argument, Command, parse_text, read_text
from ascendsim.projects.cmake.variables import Variables, is_unknown, merge_values, split_list
from ascendsim.support.errors import InputError

MAX_NESTING_DEPTH = 40
MAX_ITERATION_COUNT = 10_000


class Call(NamedTuple):
    """A command that was invoked, with its expanded arguments."""

    name: str
    arguments: list[str]
    location: str  # FILE:LINE
    directory: Path  # CMAKE_CURRENT_SOURCE_DIR
    undecided_condition: str = ""  # the location of a condition that guards the call and could not be decided


class _Exit(Enum):
    """The command that ended a block early."""

    BREAK = "break"
    CONTINUE = "continue"
    RETURN = "return"


def _substitute_macro_arguments(command: Command, values: dict[str, str]) -> Command:
    """Return `command` with the macro parameters in `values` replaced textually."""

    def substitute(argument: Argument) -> Argument:
        text = re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], match[0]), argument.text)
        return argument if argument.form == "bracket" else argument._replace(text=text)

    return Command(
        command.name,
        [substitute(argument) for argument in command.arguments],
        command.location,
        [_substitute_macro_arguments(child, values) for child in command.body],
        command.alternative and _substitute_macro_arguments(command.alternative, values),
    )


@dataclass
class Evaluator:
    """The state of one evaluation."""

    variables: Variables = field(default_factory=Variables)
    # Calls whose name matches are recorded, and the body of the function is not evaluated.
    opaque_commands: re.Pattern[str] | None = None
    # Called for each add_subdirectory, to decide whether it is evaluated.
    enters_directory: Callable[[Path], bool] = lambda directory: True
    expands_globs: bool = True
    calls: list[Call] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # every file that was read
    definitions: dict[str, tuple[list[str], Command]] = field(default_factory=dict)
    undecided_condition: str = ""
    _undecided_exit_count: int = 0  # of return(), break() and continue() that may have run in this file or function
    _depth: int = 0

    def copy(self) -> Self:
        """Return an evaluator that continues from this state, outside any block, without changing it."""
        variables = replace(self.variables, values=dict(self.variables.values), cache=dict(self.variables.cache))
        variables.parent = None
        return replace(
            self,
            variables=variables,
            calls=list(self.calls),
            files=list(self.files),
            definitions=dict(self.definitions),
            undecided_condition="",
            _depth=0,
        )

    @property
    def directory(self) -> Path:
        return Path(self.variables.values.get("CMAKE_CURRENT_SOURCE_DIR", ""))

    def run_directory(self, directory: Path) -> None:
        """Evaluate `directory`/CMakeLists.txt in the current scope."""
        self.variables.assign("CMAKE_CURRENT_SOURCE_DIR", str(directory))
        self.run_file(directory / "CMakeLists.txt")

    def run_file(self, path: Path, text: str | None = None) -> None:
        """Evaluate the file at `path`, or else `text` in its place, in the current scope."""
        self.files.append(path)
        commands = parse_text(read_text(path) if text is None else text, path)
        file_variables = {"CMAKE_CURRENT_LIST_FILE": str(path), "CMAKE_CURRENT_LIST_DIR": str(path.parent)}
        outer_values = dict(self.variables.values)
        outer_condition = self.undecided_condition
        self.variables.values.update(file_variables)
        with self._enter_nested(str(path)):
            self._run_block(commands)
            if self.undecided_condition != outer_condition:  # it may have returned early
                self.variables.merge(outer_values | file_variables, self.undecided_condition)
        for name in file_variables:
            self.variables.assign(name, outer_values.get(name))

    @contextmanager
    def _enter_nested(self, location: str) -> Iterator[None]:
        """Enter a file or a function, which `return` leaves."""
        if self._depth >= MAX_NESTING_DEPTH:
            raise InputError(f"{location}: CMake includes and calls must nest at most {MAX_NESTING_DEPTH} deep")
        outer_condition = self.undecided_condition
        outer_exit_count = self._undecided_exit_count
        self._depth += 1
        yield
        self._depth -= 1
        self._undecided_exit_count = outer_exit_count
        self.undecided_condition = outer_condition

    @contextmanager
    def enter_scope(self) -> Iterator[None]:
        """Enter a child scope of variables."""
        outer_scope = self.variables
        self.variables = outer_scope.create_child()
        yield
        self.variables = outer_scope

    def _run_block(self, commands: list[Command]) -> _Exit | None:
        for command in commands:
            if block_exit := self._run_command(command):
                return block_exit
        return None

    def _decide_condition(self, command: Command) -> bool | None:
        return evaluate_condition(self.variables.expand(command.arguments), self.variables, self.definitions)

    def _run_alternatives(self, location: str, *branches: Callable[[], _Exit | None]) -> _Exit | None:
        """Evaluate both `branches` of the undecidable condition at `location`, and merge their results."""
        outer_condition = self.undecided_condition
        initial_values = self.variables.values
        exits = []
        results = []
        outer_exit_count = self._undecided_exit_count
        for branch in branches:
            self.variables.values = dict(initial_values)
            self.undecided_condition = location
            exits.append(branch())
            results.append(self.variables.values)
        self.variables.merge(results[0], location)
        is_uniform = exits[0] == exits[1]
        if not is_uniform:
            self._undecided_exit_count += 1
        # After a branch that may have left the block, the remaining commands depend on the condition too.
        self.undecided_condition = location if self._undecided_exit_count > outer_exit_count else outer_condition
        return exits[0] if is_uniform else None

    def _run_if(self, branch: Command | None) -> _Exit | None:
        while branch is not None:
            result = branch.name == "else" or self._decide_condition(branch)
            if result is None:
                break
            if result:
                return self._run_block(branch.body)
            branch = branch.alternative
        if branch is None:
            return None
        return self._run_alternatives(
            branch.location, lambda: self._run_block(branch.body), lambda: self._run_if(branch.alternative)
        )

    def _list_loop_items(self, arguments: list[str]) -> list[str]:
        match arguments:
            case ["RANGE", *bounds] if bounds and all(re.fullmatch(r"-?\d+", bound) for bound in bounds):
                start, stop, *step = [0, int(bounds[0])] if len(bounds) == 1 else map(int, bounds)
                return [str(index) for index in range(start, stop + 1, (step or [1])[0] or 1)[:MAX_ITERATION_COUNT]]
            case ["RANGE", *_] | ["IN", "ZIP_LISTS", *_]:
                return ["${foreach}"]
            case ["IN", "ITEMS", *items]:
                return items
            case ["IN", "LISTS", *names]:
                end = names.index("ITEMS") if "ITEMS" in names else len(names)
                return [item for name in names[:end] for item in self.variables.get_list(name)] + names[end + 1 :]
        return arguments

    def _may_return(self, command: Command) -> bool:
        """Return whether `command` contains return() or a call of a macro, which may contain one."""
        is_macro = command.name in self.definitions and self.definitions[command.name][1].name == "macro"
        children = [*command.body, *filter(None, [command.alternative])]
        return command.name == "return" or is_macro or any(map(self._may_return, children))

    def _run_foreach(self, command: Command, variable: str, arguments: list[str]) -> _Exit | None:
        outer_value = self.variables.values.get(variable)
        outer_state = self.undecided_condition, self._undecided_exit_count
        block_exit = None
        for item in self._list_loop_items(arguments):
            self.variables.assign(variable, item)
            if is_unknown(item):  # it may stand for no element at all
                block_exit = self._run_alternatives(
                    command.location, lambda: self._run_block(command.body), lambda: None
                )
            else:
                block_exit = self._run_block(command.body)
            if block_exit in (_Exit.BREAK, _Exit.RETURN):
                break
        self.variables.assign(variable, outer_value)
        if not self._may_return(command):  # an undecidable break() or continue() ends with the loop
            self.undecided_condition, self._undecided_exit_count = outer_state
        return block_exit if block_exit is _Exit.RETURN else None

    def _run_while(self, command: Command) -> _Exit | None:
        for _ in range(MAX_ITERATION_COUNT):
            result = self._decide_condition(command)
            if result is None:
                self._run_alternatives(command.location, lambda: self._run_block(command.body), lambda: None)
            block_exit = self._run_block(command.body) if result else _Exit.BREAK
            if block_exit in (_Exit.BREAK, _Exit.RETURN):
                return block_exit if block_exit is _Exit.RETURN else None
        raise InputError(f"{command.location}: while() must end within {MAX_ITERATION_COUNT} iterations")

    def _call_definition(self, call: Call) -> _Exit | None:
        parameters, definition = self.definitions[call.name]
        values = dict(zip(parameters, call.arguments, strict=False))
        values |= {f"ARGV{index}": argument for index, argument in enumerate(call.arguments)}
        values["ARGC"] = str(len(call.arguments))
        values["ARGV"] = ";".join(call.arguments)
        values["ARGN"] = ";".join(call.arguments[len(parameters) :])
        with self._enter_nested(call.location):
            if definition.name == "function":
                values["CMAKE_CURRENT_FUNCTION_LIST_DIR"] = os.path.dirname(definition.location)
                with self.enter_scope():
                    self.variables.values.update(values)
                    self._run_block(definition.body)
                return None
            block_exit = self._run_block(_substitute_macro_arguments(definition, values).body)
            exit_state = self.undecided_condition, self._undecided_exit_count
        self.undecided_condition, self._undecided_exit_count = exit_state  # return() in a macro leaves its caller
        return block_exit

    def _assign_outer(self, table: dict[str, str], name: str, value: str | None) -> None:
        """Assign to the cache or the parent scope, which the branches of an undecidable condition share."""
        if self.undecided_condition:
            value = merge_values(table.get(name), value, self.undecided_condition)
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value

    def _set_variable(self, name: str, arguments: list[str]) -> None:
        variables = self.variables
        match arguments:
            case [*values, "CACHE", _, _, "FORCE"] | [*values, "CACHE", "INTERNAL", _]:
                self._assign_outer(variables.cache, name, ";".join(values))
            case [*values, "CACHE", _, _]:
                if name not in variables.cache:
                    self._assign_outer(variables.cache, name, ";".join(values))
            case [*values, "PARENT_SCOPE"]:
                if variables.parent is not None:
                    self._assign_outer(variables.parent.values, name, ";".join(values) if values else None)
            case _:
                variables.assign(name, ";".join(arguments) if arguments else None)

    def _include_file(self, name: str) -> None:
        """Evaluate a file or a module of the repository. CMake's own modules are not evaluated."""
        modules = (Path(directory, f"{name}.cmake") for directory in self.variables.get_list("CMAKE_MODULE_PATH"))
        for path in (self.directory / name, *modules):
            if path.is_file():
                return self.run_file(Path(os.path.normpath(path)))

    def _run_command(self, command: Command) -> _Exit | None:
        name = command.name
        if name == "if":
            return self._run_if(command)
        if name == "while":
            return self._run_while(command)
        arguments = [value.text for value in self.variables.expand(command.arguments)]
        match name, arguments:
            case "foreach", [variable, *items]:
                return self._run_foreach(command, variable, items)
            case "block", _:
                with self.enter_scope():
                    return self._run_block(command.body)
            case "function" | "macro", [defined_name, *parameters]:
                self.definitions[defined_name.lower()] = parameters, command
                return None
            case "break" | "continue" | "return", _:
                return _Exit(name)
            case "include_guard", _:
                path = Path(self.variables.values["CMAKE_CURRENT_LIST_FILE"])
                return _Exit.RETURN if self.files.count(path) > 1 else None
        call = Call(name, arguments, command.location, self.directory, self.undecided_condition)
        self.calls.append(call)
        if self.opaque_commands and self.opaque_commands.fullmatch(name):
            return None
        if name in self.definitions:
            return self._call_definition(call)
        self._run_simple_command(name, arguments)
        return None

    def _run_simple_command(self, name: str, arguments: list[str]) -> None:
        variables = self.variables
        match name, arguments:
            case "unset", [variable, "CACHE"]:
                self._assign_outer(variables.cache, variable, None)
            case "set" | "unset", [variable, *values]:
                self._set_variable(variable, values)
            case "option", [variable, _, *default] if variable not in variables.values:
                self._set_variable(variable, [*(default[:1] or ["OFF"]), "CACHE", "BOOL", ""])
            case "project", [project_name, *_]:
                variables.assign("PROJECT_NAME", project_name)
                variables.assign("PROJECT_SOURCE_DIR", str(self.directory))
                variables.assign(f"{project_name}_SOURCE_DIR", str(self.directory))
            case "include", [file_name, *_]:
                self._include_file(file_name)
            case "add_subdirectory", [relative_path, *_]:
                directory = Path(os.path.normpath(self.directory / relative_path))
                if (directory / "CMakeLists.txt").is_file() and self.enters_directory(directory):
                    with self.enter_scope():
                        self.run_directory(directory)
            case _:
                run_builtin(variables, name, arguments, self.expands_globs)


def flatten_arguments(arguments: list[str]) -> list[str]:
    """Split every list among `arguments`, as a function does when it expands ARGN."""
    return [element for argument in arguments for element in split_list(argument) if element]
