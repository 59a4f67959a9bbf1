"""Adaptation of a function to the rules in which pyasc differs from Python. File names and line numbers are kept."""

import ast
import builtins
import dis
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ascendsim.asc.arguments import is_const_expr, to_runtime_number
from ascendsim.asc.numbers import RuntimeRange
from ascendsim.support.errors import InputError

_KERNEL_BUILTINS = vars(builtins) | {"range": RuntimeRange}


class _IterateRewriter(ast.NodeTransformer):
    """Rewrites `with matmul.iterate() as count:` to a `for` loop, because pyasc runs its body once for each block."""

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        match node.items:
            case [ast.withitem(ast.Call(ast.Attribute(attr="iterate")) as iterator, target)]:
                loop = ast.For(target or ast.Name("_", ast.Store()), iterator, node.body, [], None)
                return ast.fix_missing_locations(ast.copy_location(loop, node))
        return node


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _rewrite_iterate_blocks(code: CodeType) -> CodeType:
    """Recompile `code` from its source with `_IterateRewriter`, if it may contain a `with ….iterate()` block."""
    if "iterate" not in code.co_names:
        return code
    if not any(instruction.opname == "WITH_EXCEPT_START" for instruction in dis.Bytecode(code)):
        return code
    try:
        source_lines, _ = inspect.findsource(code)
    except OSError:
        raise InputError(
            f"`with matmul.iterate()` requires a source file, and {code.co_name} has none; "
            "write `for count in matmul.iterate():`"
        ) from None
    module = _IterateRewriter().visit(ast.parse("".join(source_lines)))
    identity = code.co_qualname, code.co_firstlineno
    candidates = _walk_code(compile(module, code.co_filename, "exec", dont_inherit=True))
    return next(candidate for candidate in candidates if (candidate.co_qualname, candidate.co_firstlineno) == identity)


def adapt_function(function: Any) -> Any:
    """Return a copy of `function` in which `range` yields run-time integers and `with ….iterate()` is a loop."""
    namespace = function.__globals__
    code = _rewrite_iterate_blocks(function.__code__)
    # A function reads `__builtins__` from its globals only once, when it is created.
    original_builtins = namespace.get("__builtins__", builtins)
    namespace["__builtins__"] = _KERNEL_BUILTINS
    try:
        adapted = FunctionType(code, namespace, function.__name__, function.__defaults__, function.__closure__)
    finally:
        namespace["__builtins__"] = original_builtins
    adapted.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(adapted, function)


def wrap_helper(function: Any) -> Callable[..., Any]:
    """Wrap a jit function that a kernel calls, so that its constant arguments become run-time numbers, as in pyasc.

    The conversion is slow, so only a function that uses `/`, `ceildiv` or `cast`, and thus depends on it, is wrapped.
    """
    code = function.__code__
    signature = inspect.signature(function)
    has_division = any(
        instruction.opname == "BINARY_OP" and instruction.argrepr in ("/", "/=") for instruction in dis.Bytecode(code)
    )
    if not has_division and not {"ceildiv", "cast"} & set(code.co_names):
        return function  # type: ignore[no-any-return]
    constant_names = {name for name, parameter in signature.parameters.items() if is_const_expr(parameter)}

    def call_helper(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.arguments |= {
            name: to_runtime_number(value) for name, value in bound.arguments.items() if name not in constant_names
        }
        return function(*bound.args, **bound.kwargs)

    return call_helper


def collect_referenced_names(function: Any, unwrap_helper: Callable[[Any], Any]) -> set[str]:
    """Return the global and attribute names in `function` and, transitively, in the helpers that it refers to.

    `unwrap_helper` returns the Python function of a value that is a jit function, and None for any other value.
    """
    all_names: set[str] = set()
    visited = set()
    pending = [function]
    while pending:
        current = pending.pop()
        visited.add(current)
        names = {name for code in _walk_code(current.__code__) for name in code.co_names}
        values = [*map(current.__globals__.get, names), *inspect.getclosurevars(current).nonlocals.values()]
        containers = [value for value in values if isinstance(value, type | ModuleType)]
        values += [vars(container).get(name) for container in containers for name in names]
        pending += [helper for helper in map(unwrap_helper, values) if helper is not None and helper not in visited]
        all_names |= names
    return all_names
