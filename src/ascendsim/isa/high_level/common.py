"""Parameters and overload patterns that many high-level APIs share."""

from collections.abc import Iterable

from ascendsim.isa.composite import SCRATCH, derived_param, make_scratch_overloads, with_size
from ascendsim.isa.definitions import (
    COUNT_RANGE,
    Overload,
    Param,
    ParamKind,
    T,
    bool_param,
    int_param,
    local_param,
    same_types,
)
from ascendsim.isa.dtypes import FLOATS

FLOAT_TYPES = same_types(*FLOATS)
DST = local_param("dstTensor", "dst")
SRC = local_param("srcTensor", "src")
COUNT = int_param("calCount", "count", COUNT_RANGE)


def ignored_flags(*names: str) -> tuple[Param, ...]:
    """Return template flags that affect only speed or memory use on hardware, and that the body does not receive."""
    return tuple(bool_param(name, "", False) for name in names)


REUSE_TEMPLATE = (T, *ignored_flags("isReuseSource"))
BASIC_BLOCK_TEMPLATE = (*REUSE_TEMPLATE, *ignored_flags("isBasicBlock"))


def make_tensor_params(keywords: str, type: str = "T") -> tuple[Param, ...]:
    """Return a LocalTensor parameter of element type `type` for each of the space-separated `keywords`."""
    return tuple(local_param(keyword, type=type) for keyword in keywords.split())


def constant_params(**keywords: int) -> tuple[Param, ...]:
    """Return parameters that pass the constant `keywords` to the body."""
    return tuple(derived_param(str(int(value)), keyword) for keyword, value in keywords.items())


def derive_from_struct(
    type: str, name: str, default: str | None = None, **keywords: str | tuple[str, ...]
) -> tuple[Param, ...]:
    """Return a parameter of a struct that a handwritten header declares, and the `keywords` that are derived from it.

    Each keyword is a C++ expression, or a tuple of them, in which `$` stands for the struct.
    """
    expressions: dict[str, str] = {}
    for keyword, value in keywords.items():
        if isinstance(value, tuple):
            expressions |= {f"{keyword}.{index}": expression for index, expression in enumerate(value)}
        else:
            expressions[keyword] = value
    struct = Param(ParamKind.STRUCT, name, "", type, default, is_external=True)
    return struct, *(
        derived_param(expression.replace("$", name), keyword) for keyword, expression in expressions.items()
    )


def make_count_overloads(template: Iterable[Param], *params: Param) -> tuple[Overload, ...]:
    """Return four overloads: with and without `SCRATCH`, each with a count and on the whole of the first source."""
    first_source = next(param for param in params[1:] if param.kind is ParamKind.LOCAL and param is not SCRATCH)
    whole_tensor_params = (with_size(param) if param is first_source else param for param in params)
    return *make_scratch_overloads(template, *params, COUNT), *make_scratch_overloads(template, *whole_tensor_params)
