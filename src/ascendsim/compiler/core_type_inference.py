"""Infers the core types that each kernel needs, from the preprocessed text of its source.

A kernel can declare them, with a qualifier or KERNEL_TASK_TYPE_DEFAULT. Otherwise CANN's compiler decides by the
kernel's instructions. This module approximates that by the identifiers that are reachable from the kernel, through
whole functions and classes.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ascendsim.chips.architecture import Architecture
from ascendsim.compiler.lexer import IGNORED_PATTERN
from ascendsim.runtime.kernel import CUBE_ONLY, KERNEL_TYPES, MIX_1_2, VECTOR_ONLY, CoreRatio
from ascendsim.support.errors import InputError

KERNEL_MARKER = "__ascendsim_global__"  # the expansion of __global__
# The expansion of a declaration of core types. Its argument is a kernel type, or the cube and vector core counts.
CORE_DECLARATION_PATTERN = r"__ascendsim_kind__\([^()]*\)"
_CUBE_IDENTIFIERS = {
    *("Mmad", "MmadWithSparse", "Fixpipe", "LoadData", "LoadDataWithTranspose", "MatmulImpl"),
    *("__ascendsim_matmul_cube__", "__ascendsim_matmul_mix__"),
}
_VECTOR_IDENTIFIERS = {"VECIN", "VECOUT", "VECCALC", "LCM", "UB", "AIV", "__ascendsim_matmul_mix__"}
_CUBE_HINT = re.compile(rf"\b(?:{'|'.join(_CUBE_IDENTIFIERS)}|KERNEL_TYPE_\w*AIC\w*)\b|__ascendsim_kind__\(\s*[^0\sK]")
_FILE_MARKER = re.compile(r'\n# \d+ "([^"\n]*)"([^\n]*)')  # captures the file and the flags
_SYSTEM_HEADER_FLAG = "3"
_TOKEN = re.compile(rf"{IGNORED_PATTERN}|(?P<token>{CORE_DECLARATION_PATTERN}|\w+|::|[{{}}()<>;=])", re.S | re.M)
_PARENTHESIZED_SPECIFIERS = ("__attribute__", "decltype", "alignas")


def parse_declared_cores(text: str) -> CoreRatio | None:
    """Return the cores of the first declaration of core types in `text`, or None if it has none."""
    match = re.search(CORE_DECLARATION_PATTERN, text)
    if not match:
        return None
    argument = re.sub(r"\s", "", match[0].partition("(")[2][:-1])
    cores_by_argument = KERNEL_TYPES | {
        f"{cores.cube_count},{cores.vector_count}": cores for cores in KERNEL_TYPES.values()
    }
    if cores := cores_by_argument.get(argument.rpartition("::")[2]):
        return cores
    raise InputError(
        f"this chip has no kernels of type {argument}; a block is one cube core, up to two vector cores, or both"
    )


def extract_user_text(preprocessed: str, include_directory: Path) -> tuple[str, list[str]]:
    """Return the text that comes from neither system headers nor `include_directory`, and the files that it is from."""
    parts = _FILE_MARKER.split(preprocessed)
    excluded_prefixes = (str(include_directory), "<")  # the second is for <built-in> and <command-line>
    sections = [
        (file, text)
        for file, flags, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        if _SYSTEM_HEADER_FLAG not in flags and not file.startswith(excluded_prefixes)
    ]
    return "".join(text for _, text in sections), list(dict.fromkeys(file for file, _ in sections))


def depends_on_core_type(files: list[str], architecture: Architecture) -> bool:
    """Return whether one of `files` mentions a macro that is defined for only one core type."""
    macros = (*architecture.cube_core.macros, *architecture.vector_core.macros)
    pattern = re.compile("|".join(macro.partition("=")[0] for macro in macros).encode())
    return any(pattern.search(path.read_bytes()) for path in map(Path, files) if path.is_file())


def may_use_cube(text: str) -> bool:
    """Return whether `text` needs inference. This fast test is false for nearly every source of only vector code."""
    return bool(_CUBE_HINT.search(text))


def _split_declarations(text: str) -> Iterator[list[str]]:
    """Yield the tokens of each declaration at namespace scope."""
    tokens: list[str] = []
    depth = 0
    for token in filter(None, (match["token"] for match in _TOKEN.finditer(text))):
        if depth == 0:
            opens_namespace = token == "{" and ("namespace" in tokens or tokens == ["extern"])
            if opens_namespace or token == "}":
                tokens = []
                continue
        tokens.append(token)
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        if depth == 0 and token in (";", "}"):
            yield tokens
            tokens = []


def _get_head(tokens: list[str]) -> list[str]:
    """Return the tokens of a declaration before its body. Each parenthesized list is reduced to its `(`.

    Template parameters and arguments are omitted.
    """
    head = []
    depth = 0
    for token in itertools.takewhile(lambda token: token not in ("{", ";"), tokens):
        if depth == 0 and token != "<":
            head.append(token)
        if token in ("(", "<"):
            depth += 1
        elif token in (")", ">"):
            depth -= 1
    return head


def _get_declared_name(tokens: list[str], type_names: set[str]) -> str:
    """Return the name that a declaration defines, and add it to `type_names` if it is a type.

    A method that is defined outside its class gives the name of the class.
    """
    head = ["", "", "", *_get_head(tokens), ";"]  # padded, so that every index below is valid
    for index, token in enumerate(head):
        if token == "(" and head[index - 1] not in _PARENTHESIZED_SPECIFIERS:
            scope, separator, name = head[index - 3 : index]
            return scope if separator == "::" and scope in type_names else name
    for index, token in enumerate(head):
        if token in ("class", "struct", "using", "typedef"):
            name = head[-2] if token == "typedef" else head[index + 1]
            type_names.add(name)
            return name
    return ""


def _infer_from_references(kernel_name: str, references: dict[str, set[str]]) -> CoreRatio:
    """Return the cores of a kernel from the tokens that are reachable from it in the graph `references`."""
    reachable = {kernel_name}
    worklist = [kernel_name]
    while worklist:
        new_tokens = references.get(worklist.pop(), set()) - reachable
        reachable |= new_tokens
        worklist += new_tokens
    if cores := parse_declared_cores(" ".join(sorted(reachable))):
        return cores
    if not reachable & _CUBE_IDENTIFIERS:
        return VECTOR_ONLY
    return MIX_1_2 if reachable & _VECTOR_IDENTIFIERS else CUBE_ONLY


def infer_kernel_cores(*texts: str) -> dict[str, CoreRatio]:
    """Return the cores of each kernel, by name. `texts` are the user text of one source for each core type."""
    references: defaultdict[str, set[str]] = defaultdict(set)
    declared_cores: dict[str, CoreRatio | None] = {}
    type_names: set[str] = set()
    for text in texts:
        for tokens in _split_declarations(text):
            name = _get_declared_name(tokens, type_names)
            references[name].update(tokens)
            if KERNEL_MARKER in tokens and "{" in tokens:
                declared_cores[name] = declared_cores.get(name) or parse_declared_cores(" ".join(tokens))
    return {name: cores or _infer_from_references(name, references) for name, cores in declared_cores.items()}
