"""The `@asc.jit` decorator, and the launch of a Python function as a kernel."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, overload

from ascendsim.asc import dialect, sites
from ascendsim.asc.arguments import convert_argument, copy_for_core, is_const_expr
from ascendsim.asc.core_context import CURRENT_ISSUER, Issuer, get_issuer
from ascendsim.asc.runtime import config
from ascendsim.asc.runtime.config import KernelType
from ascendsim.findings import KernelError
from ascendsim.runtime import device, memory
from ascendsim.runtime import launch as runtime_launch
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import CUBE_ONLY, KERNEL_TYPES, MIX_1_2, VECTOR_ONLY, CoreRatio, Kernel, LaunchResult
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.errors import ArgumentError

# These options affect only pyasc's compiler, so they are accepted and ignored.
_COMPILER_OPTIONS = frozenset(
    "always_compile auto_sync_log capture_exceptions debug ir_multithreading opt_level print_ir_before_all "
    "strip_loc verify_sync".split()
)
_GENERATOR_OR_ASYNC_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class KernelExit(BaseException):
    """Ends the kernel on the current core, like a `return` from the kernel function."""


def launch(
    function: Callable[..., Any],
    blocks: int,
    arguments: Sequence[Any],
    regions: list[memory.Region],
    on: Device | None = None,
    *,
    name: str = "",
    cores: CoreRatio = VECTOR_ONLY,
    typed: bool = False,
    threaded: bool = False,
) -> LaunchResult:
    """Call `function(*arguments)` on each core, with `regions` as global memory. Findings are returned, not raised.

    `on` is the device, by default the current one. With `typed`, instruction results are run-time numbers. `threaded`
    speeds up only a kernel that spends its time in long replayed calls, which release the GIL.
    """
    if CURRENT_ISSUER.get():
        raise ArgumentError("a kernel cannot launch another kernel; call the function without [blocks]")

    def run_block(context: CoreContext) -> None:
        with Issuer(context, typed=typed) as issuer:
            with contextlib.suppress(KernelExit), contextlib.ExitStack() as stack:
                for observer in context.scheduler.observers:
                    stack.enter_context(observer.wrap_python_block())
                function(*arguments)
            if pipe := issuer.state.pipe:
                pipe.destroy()

    kernel = Kernel(
        name or function.__name__,
        sites.locate_sites,
        run_python_block=run_block,
        uses_calling_thread=not threaded,
        core_ratio=cores,
    )
    return get_simulator().launch(kernel, blocks, regions, on or device.get_current_device())


@dataclasses.dataclass(frozen=True)
class JitOptions:
    """The options of `@asc.jit` that affect a simulation."""

    kernel_type: KernelType | None = None
    auto_sync: bool | None = True
    insert_sync: bool | None = None  # None enables it at the first LocalTensorAuto
    matmul_cube_only: bool = False

    def apply_overrides(self, overrides: dict[str, Any]) -> JitOptions:
        """Validate `overrides`, and return a copy of these options with them applied."""
        if unknown := overrides.keys() - _OPTION_NAMES:
            raise ArgumentError(f"the jit option `{min(unknown)}` is not supported")
        if not isinstance(overrides.get("kernel_type"), KernelType | None):
            raise ArgumentError(f"`kernel_type` must be a config.KernelType, got {overrides['kernel_type']!r}")
        return dataclasses.replace(self, **{name: overrides[name] for name in overrides.keys() - _COMPILER_OPTIONS})


_OPTION_NAMES = _COMPILER_OPTIONS | {field.name for field in dataclasses.fields(JitOptions)}


class JitFunction[**P, R]:
    """A function that is launched as `kernel[blocks](...)` or `kernel[blocks, stream](...)`, or called by a kernel."""

    __call__: Callable[P, R]  # set by `_create_jit_function`

    def __init__(self, function: Callable[P, R], options: JitOptions) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.options = options
        self._signature = inspect.signature(function)

    def __repr__(self) -> str:
        return f"<kernel {self.function.__name__}({', '.join(self._signature.parameters)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_jit_function, (self.function.__wrapped__, self.options)  # type: ignore[attr-defined]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self.__call__, instance)

    def __getitem__(self, blocks: Any) -> Callable[..., LaunchResult]:
        block_count = blocks[0] if isinstance(blocks, tuple) and 1 <= len(blocks) <= 2 else blocks
        return functools.partial(self._launch_kernel, runtime_launch.check_block_count(block_count))

    @functools.cached_property
    def _uses_matmul(self) -> bool:
        return "register_matmul" in dialect.collect_referenced_names(self.function, _unwrap_jit_function)

    def _select_cores(self, options: JitOptions) -> CoreRatio:
        """Return the cores of one block: from `kernel_type` if it is set, otherwise from the use of Matmul."""
        if options.kernel_type:
            return KERNEL_TYPES[f"KERNEL_TYPE_{options.kernel_type.name.replace('HARD_SYNC', '1_0')}"]
        if not self._uses_matmul:
            return VECTOR_ONLY
        return CUBE_ONLY if options.matmul_cube_only else MIX_1_2

    def _bind_arguments(self, args: Any, kwargs: Any, regions: list[memory.Region]) -> inspect.BoundArguments:
        """Bind and convert the launch arguments, and append the region of each array to `regions`."""
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"{self!r}: {error}") from None
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            parameter = self._signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = [
                    convert_argument(item, f"`{name}[{index}]`", regions) for index, item in enumerate(value)
                ]
            elif parameter.kind is parameter.VAR_KEYWORD:
                bound.arguments[name] = {
                    key: convert_argument(item, f"`{key}`", regions) for key, item in value.items()
                }
            elif not is_const_expr(parameter):
                bound.arguments[name] = convert_argument(value, f"`{name}`", regions)
        return bound

    def _launch_kernel(self, block_count: int, /, *args: Any, **kwargs: Any) -> LaunchResult:
        """Run the kernel, and raise `KernelError` if it fails. A keyword that is not a parameter may be an option."""
        option_names = (kwargs.keys() & _OPTION_NAMES) - self._signature.parameters.keys()
        overrides = {name: kwargs.pop(name) for name in option_names}
        options = self.options.apply_overrides(overrides) if overrides else self.options
        regions: list[memory.Region] = []
        bound = self._bind_arguments(args, kwargs, regions)
        positional = bound.args
        keywords = bound.kwargs

        def run_kernel() -> None:
            issuer = get_issuer()
            issuer.state.insert_sync = options.insert_sync
            issuer.state.matmul_cube_only = options.matmul_cube_only
            if options.insert_sync:
                issuer.serialize_instructions()
            self.function(
                *map(copy_for_core, positional), **{name: copy_for_core(value) for name, value in keywords.items()}
            )

        target = config.current_device()
        if not options.auto_sync:
            target = dataclasses.replace(target, auto_sync=False)
        cores = self._select_cores(options)
        result = launch(
            run_kernel, block_count, (), regions, target, name=self.function.__name__, cores=cores, typed=True
        )
        result.footprints.clear()  # they would keep the arrays alive
        if result.failed:
            raise KernelError(result.findings)
        return result


def _unwrap_jit_function(value: Any) -> Any:
    return value.function if issubclass(type(value), JitFunction) else None


def _create_jit_function(function: Any, options: JitOptions) -> Any:
    adapted = dialect.adapt_function(function)
    # With a subclass for each function, a call adds no stack frame between the function and its caller.
    subclass = type("JitFunction", (JitFunction,), {"__call__": staticmethod(dialect.wrap_helper(adapted))})
    return subclass(adapted, options)


@overload
def jit[**P, R](function: Callable[P, R], /) -> JitFunction[P, R]: ...
@overload
def jit[**P, R](**options: Any) -> Callable[[Callable[P, R]], JitFunction[P, R]]: ...
def jit(function: Any = None, /, **options: Any) -> Any:
    """Make `function` a kernel, or a helper that kernels call. Use it as `@jit` or as `@jit(**options)`."""
    jit_options = JitOptions().apply_overrides(options)

    def decorate_function(function: Any) -> Any:
        if not inspect.isfunction(function) or function.__code__.co_flags & _GENERATOR_OR_ASYNC_FLAGS:
            raise ArgumentError(f"asc.jit requires a plain function with no yield or async, got {function!r}")
        return _create_jit_function(function, jit_options)

    return decorate_function(function) if function else decorate_function
