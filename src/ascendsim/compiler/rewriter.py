"""Rewrites preprocessed Ascend C into standard C++, and preserves every line number.

The body of a kernel becomes a closure, which a call of the kernel captures. `kernel<<<config>>>(arguments)` becomes
that call, followed by a launch:

    void add(float* x) { struct ascendsim_tag {}; capture<...>("add", "x", [x]() mutable { BODY }, x); }
    add(x), launch(config);
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ascendsim.compiler import lexer
from ascendsim.compiler.core_type_inference import CORE_DECLARATION_PATTERN, KERNEL_MARKER, parse_declared_cores
from ascendsim.compiler.local_arrays import rewrite_local_arrays
from ascendsim.runtime.kernel import VECTOR_ONLY, CoreRatio

_WORKSPACE_MARKER = "__ascendsim_workspace__"
_EXECUTION_SPACE_PATTERN = r"\[\s*(?:host\s*,\s*)?aicore\s*(?:,\s*host\s*)?\]"  # such as [host, aicore]
_DIALECT_PATTERN = (
    rf"__ascendsim_(?:global|workspace)__|{CORE_DECLARATION_PATTERN}|(?<!operator)<<<"
    rf"|{_EXECUTION_SPACE_PATTERN}|\b__bf16\b"
)
_DIALECT_TOKEN = re.compile(f"{lexer.IGNORED_PATTERN}|(?P<token>{_DIALECT_PATTERN})", re.S | re.M)
_TRAILING_NAME = re.compile(r"([\w:]+)\s*(<[^()]*>)?\s*$")  # with optional template arguments
_WORKSPACE_PARAMETER = re.compile(rf"{_WORKSPACE_MARKER}[^,]*?(\w+)\s*(?:,|$)")
_TYPE_KEYWORDS = frozenset(
    "void bool char short int long float double signed unsigned const volatile __restrict __restrict__".split()
)
_PARENTHESIZED_SPECIFIERS = ("__attribute__", "__ascendsim_kind__", "alignas", "decltype")


class Replacement(NamedTuple):
    """An edit that replaces the characters from `start` up to `end` by `text`."""

    start: int
    end: int
    text: str


def apply_replacements(text: str, replacements: Iterable[Replacement]) -> str:
    """Apply `replacements` to `text`. Insertions at the same offset keep their order."""
    chunks = []
    offset = 0
    for replacement in sorted(replacements, key=lambda item: (item.start, item.end)):
        chunks += [text[offset : replacement.start], replacement.text]
        offset = replacement.end
    chunks.append(text[offset:])
    return "".join(chunks)


def _get_parameter_name(declaration: str) -> str:
    """Return the name in `declaration`, which has no default or array bound. A pack's name ends in `...`."""
    *type_tokens, name = re.findall(r"\w+|::|\.\.\.|\S", declaration) or [""]
    has_type = bool(set(type_tokens) - {"const", "volatile", "struct"})
    if not has_type or not name.isidentifier() or name in _TYPE_KEYWORDS or type_tokens[-1] == "::":
        return ""
    return f"{name}..." if type_tokens[-1] == "..." else name


def parse_parameter_names(parameter_list: str) -> list[str]:
    """Return the name of each parameter in `parameter_list`, or an empty string for an unnamed one."""
    text = lexer.LINE_MARKER.sub("", parameter_list) + ","
    names = []
    start = 0
    suffix_start = None  # the offset of the current parameter's default or array bound
    angle_depth = 0
    for token in lexer.scan_punctuation(text, 0):
        if token.depth != 0:
            continue
        if suffix_start is None:
            angle_depth += token.text.count("<") - token.text.count(">")
        if angle_depth != 0:
            continue
        if token.text in ("=", "[") and suffix_start is None:
            suffix_start = token.offset
        elif token.text == ",":
            names.append(_get_parameter_name(text[start : suffix_start or token.offset]))
            start = token.offset + 1
            suffix_start = None
    return names


@dataclass(frozen=True)
class _KernelDefinition:
    """The parts of a `__global__` function definition."""

    name: str
    head: str  # from the end of the previous declaration to the parameter list
    parameter_list: str
    parameter_names: list[str]
    body_start: int  # the offset of the opening brace
    body_end: int  # the offset of the closing brace

    @property
    def is_template(self) -> bool:
        return bool(re.search(r"\btemplate\s*<", self.head))


def _parse_kernel(text: str, start: int) -> _KernelDefinition | None:
    """Parse the function whose `__global__` qualifier ends at `start`. Return None if it has no body."""
    name = ""
    parameters_start = 0
    for token in lexer.scan_punctuation(text, start):
        if token.depth == 0 and token.text == "(" and not name:
            match = _TRAILING_NAME.search(lexer.LINE_MARKER.sub("", text[start : token.offset]))
            if match and not match[1].endswith(_PARENTHESIZED_SPECIFIERS):
                name = match[1]
                parameters_start = token.offset
        elif token.depth == 0 and token.text in (";", "{"):
            break
    else:
        return None
    if token.text == ";" or not name:
        return None
    head_start = max(text.rfind(delimiter, 0, start) for delimiter in ";{}") + 1
    parameter_list = text[parameters_start + 1 : lexer.find_closing_bracket(text, parameters_start)]
    return _KernelDefinition(
        name=name,
        head=text[head_start:parameters_start],
        parameter_list=parameter_list,
        parameter_names=parse_parameter_names(parameter_list.replace(_WORKSPACE_MARKER, "")),
        body_start=token.offset,
        body_end=lexer.find_closing_bracket(text, token.offset),
    )


def _wrap_kernel_body(
    text: str, kernel: _KernelDefinition, inferred_cores: Mapping[str, CoreRatio]
) -> list[Replacement]:
    """Return the insertions that turn the body of `kernel` into a captured closure."""
    declared_cores = parse_declared_cores(kernel.head + text[kernel.body_start : kernel.body_end])
    cube_count, vector_count = declared_cores or inferred_cores.get(kernel.name.rpartition("::")[2], VECTOR_ONLY)
    names = [name for name in kernel.parameter_names if name]
    prologue = (
        f" struct ascendsim_tag {{}}; ::ascendsim::capture<ascendsim_tag, {cube_count}, {vector_count}>"
        f'("{kernel.name}", "{",".join(names)}", [{", ".join(names)}]() mutable {{'
    )
    if workspace := _WORKSPACE_PARAMETER.search(kernel.parameter_list):
        prologue += f" ::ascendsim::reserve_workspace({workspace[1]});"
    epilogue = "}" + "".join(f", {name}" for name in names) + "); "
    return [
        Replacement(kernel.body_start + 1, kernel.body_start + 1, prologue),
        Replacement(kernel.body_end, kernel.body_end, epilogue),
    ]


def _register_kernels(kernels: list[_KernelDefinition]) -> Iterator[Replacement]:
    """Yield a registration after each of `kernels` whose name has one address: no template and no overload."""
    definition_counts = Counter(kernel.name for kernel in kernels)
    for kernel in kernels:
        if not kernel.is_template and definition_counts[kernel.name] == 1:
            offset = kernel.body_end + 1
            call = (
                f'::ascendsim::register_kernel("{kernel.name}", "{",".join(kernel.parameter_names)}", &{kernel.name})'
            )
            yield Replacement(offset, offset, f" static const int ascendsim_offered_{offset} = {call};")


def _parse_launch(text: str, start: int) -> tuple[int, int]:
    """Return the end offsets of the configuration and of the arguments of the launch whose `<<<` is at `start`."""
    for token in lexer.scan_punctuation(text, start + len("<<<")):
        if token.depth == 0 and token.text.startswith(">>>"):
            configuration_end = token.offset + len(token.text)
            next_token = next(lexer.scan_punctuation(text, configuration_end), None)
            if next_token is None or next_token.text != "(":
                break
            return configuration_end, lexer.find_closing_bracket(text, next_token.offset) + 1
        if token.depth < 0 or (token.depth == 0 and token.text == ";"):
            break
    raise lexer.create_syntax_error(text, start, "a launch is written kernel<<<blocks, l2, stream>>>(arguments)")


def _rewrite_launch(text: str, start: int) -> list[Replacement]:
    """Return the edits that move the launch configuration at `start` behind the kernel's arguments."""
    configuration_end, end = _parse_launch(text, start)
    launch_call = f", ::ascendsim::launch({text[start + len('<<<') : configuration_end - len('>>>')]})"
    padding = ""
    newline_count = text.count("\n", start, end)
    if newline_count and not lexer.LINE_MARKER.search(text, start, end):
        # Line markers attribute the launch to the line of its `<<<`.
        file, line = lexer.get_source_location(text, start)
        launch_call = f'\n# {line} "{file}"\n{launch_call}\n# {line + newline_count} "{file}"\n'
        padding = "\n" * text.count("\n", start, configuration_end)
    return [Replacement(start, configuration_end, padding), Replacement(end, end, launch_call)]


def rewrite_source(text: str, registers_kernels: bool, inferred_cores: Mapping[str, CoreRatio]) -> str:
    """Return the preprocessed Ascend C `text` as C++.

    With `registers_kernels`, the library reports each kernel to the host when it is loaded. `inferred_cores` gives the
    cores of kernels that do not declare theirs; the default is one vector core.
    """
    text = rewrite_local_arrays(text)
    replacements: list[Replacement] = []
    kernels = []
    for match in _DIALECT_TOKEN.finditer(text):
        token = match["token"]
        if token == "<<<":
            replacements += _rewrite_launch(text, match.start())
        elif token == "__bf16":
            if not lexer.is_in_system_header(text, match.start()):
                replacements.append(Replacement(*match.span(), "bfloat16_t"))
        elif token:
            replacements.append(Replacement(*match.span(), ""))
            if token == KERNEL_MARKER and (kernel := _parse_kernel(text, match.end())):
                kernels.append(kernel)
                replacements += _wrap_kernel_body(text, kernel, inferred_cores)
    if registers_kernels:
        replacements += _register_kernels(kernels)
    return apply_replacements(text, replacements)
