"""Expands and filters the parameter space of `tune`."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ascendsim.supervisor.user_code import wrap_user_errors
from ascendsim.support.errors import InputError

type Parameters = dict[str, Any]
type Space = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]


def _normalize_value(name: str, value: Any) -> Any:
    """Convert `value` of the parameter `name` to built-in types that JSON can store."""
    if type(value).__module__ == "numpy" and not value.shape:
        value = value.item()
    if isinstance(value, tuple | list):
        return tuple(_normalize_value(name, item) for item in value)
    if type(value) not in (bool, int, float, str, type(None)):
        raise InputError(f"a value of `{name}` must be a number, a string, None or a tuple of those, got {value!r}")
    return value


def expand_space(space: Space, overrides: Mapping[str, Iterable[Any]] | None = None) -> list[Parameters]:
    """Return each combination of a mapping's values, or each mapping of a list, without duplicates.

    `overrides` replaces the values of the parameters that it names.
    """
    if isinstance(space, Mapping):
        rows: Sequence[Mapping[str, Any]] = [{}]
        grid = {**space, **(overrides or {})}
    elif isinstance(space, list | tuple) and all(isinstance(row, Mapping) for row in space):
        rows = space
        grid = dict(overrides or {})
    else:
        raise InputError(f"`space` must be a dict of lists of values, or a list of dicts, got {space!r}")
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"`space` must have a list of values for `{name}`, got {values!r}")
    combinations = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    points = [
        {name: _normalize_value(name, value) for name, value in {**row, **combination}.items()}
        for row in rows
        for combination in combinations
    ]
    return list({repr(point): point for point in points}.values())


def filter_candidates(candidates: list[Parameters], where: Callable[..., Any] | None) -> list[Parameters]:
    """Return the `candidates` for which `where` is true. It takes any subset of the parameters, by keyword."""
    if where is None:
        return candidates
    declared = inspect.signature(where).parameters
    accepts_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())
    with wrap_user_errors("`where`"):
        return [
            candidate
            for candidate in candidates
            if where(**{name: value for name, value in candidate.items() if accepts_any_keyword or name in declared})
        ]
