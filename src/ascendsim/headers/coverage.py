"""Generates the coverage page: `python -m ascendsim.headers.coverage > docs/coverage.md`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascendsim import asc
from ascendsim.asc.signatures import to_python_name
from ascendsim.chips.architecture import Architecture, get_architecture
from ascendsim.headers import c_api
from ascendsim.headers.header_cache import get_include_directory
from ascendsim.isa.definitions import Instruction
from ascendsim.isa.table import get_instruction_table

_INTERNAL_INSTRUCTIONS = {"FreeUb", "Spend"}  # only ascendsim's own code uses these
# Names in the documentation of Ascend C and of pyasc that may be missing. The page lists those that are not defined.
_DOCUMENTED_NAMES = {
    "Collective communication": "Hccl GetHcclContext SetHcclContext",
    "Convolution": "Conv3D Conv3DBackpropInput Conv3DBackpropFilter",
    "Images": "LoadImageToLocal SetAippFunctions",
    "Groups of cube cores": "CreateCubeResGroup CubeResGroupHandle KfcWorkspace",
    "Layouts": "Crd2Idx TensorTrait MakeTensorTrait",
    "Registers and debugging": """SetStoreAtomicConfig GetStoreAtomicConfig GetProgramCounter CheckLocalMemoryIA
        GetBaseAddr ToFile Async""",
    "C API": """asc_copy asc_shiftright_round asc_squeeze asc_transto5hd_b16 asc_deq_int162b8_h asc_vdeq_int162b8_h
        asc_mul_cast_half2int8 asc_get_reduce_max_cnt asc_sync_block_arrive asc_sync_block_wait asc_dcci_single
        asc_get_ctrl asc_set_ctrl asc_get_core_id asc_mmad asc_copy_gm2l1 asc_copy_l12l0a asc_copy_l12l0b
        asc_copy_l0c2gm""",
    "Intrinsics": "vshr get_para_base mad copy_gm_to_cbuf load_cbuf_to_ca",
}
_PYASC_NAMES = """TensorDesc ListTensorDesc get_arch_version get_sort_len
    get_sort_offset scatter proposal_concat proposal_extract rp_sort16 mrg_sort4 LoadData2DParamsV2
    LoadData3DParamsV1"""
_INTRODUCTION = """\
# Coverage

What ascendsim models of Ascend C for Atlas A2 and A3, and [what it does not](#not-modeled).
A missing name is a build error in C++ and an `AttributeError` in Python. A type that is not listed is a `bad-parameter`
finding, and a mode that is not modeled is an `unsupported` finding. A method is reached through its class, such as
`TQue`. Constants and small helpers are not listed; [Matmul](reference/matmul.md) has a page for its methods and modes.

This page is written by `python -m ascendsim.headers.coverage > docs/coverage.md`."""


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _format_types(instructions: list[Instruction]) -> str:
    """List the types that `instructions` preserve, and then each source type with its other destination types."""
    pairs = list(dict.fromkeys(pair for instruction in instructions for pair in instruction.types or ()))
    if instructions[0].loop_kind == "truth":  # the destination is a bit mask
        pairs = [(src, src) for _, src in pairs]
    preserved_types = [src.cxx for dst, src in pairs if dst is src or not dst]
    conversions: dict[str, list[str]] = {}
    for dst, src in pairs:
        if dst and dst is not src:
            conversions.setdefault(src.cxx, []).append(dst.cxx)
    parts = [", ".join(dict.fromkeys(preserved_types))]
    parts += [f"{source} to {', '.join(destinations)}" for source, destinations in conversions.items()]
    return "; ".join(filter(None, parts)).replace("_t", "")


def _format_python_name(instruction: Instruction) -> str:
    if instruction.is_method:
        return "method"
    if instruction.body:
        return f"`adv.{instruction.body.partition('.')[2]}`"
    return f"`{to_python_name(instruction.name)}`"


def _render_family(title: str, instructions: list[Instruction]) -> Iterator[str]:
    yield f"\n## {title}\n\n| C++ | Python, in `asc` | types |\n|---|---|---|"
    for name in sorted({instruction.name for instruction in instructions} - _INTERNAL_INSTRUCTIONS):
        definitions = [instruction for instruction in instructions if instruction.name == name]
        preferred = min(definitions, key=lambda definition: definition.is_method)  # a function, if there is one
        aliases = (alias for definition in definitions for alias in definition.aliases)
        yield f"| {_format_names([name, *aliases])} | {_format_python_name(preferred)} | {_format_types(definitions)} |"


def _render_c_api(include_directory: Path) -> Iterator[str]:
    api_functions, intrinsics = c_api.list_functions()
    hand_written_names = re.findall(r"\basc_\w+(?=[(,])", (include_directory / "c_api/common.h").read_text())
    generated_names = [function.name for function in api_functions if not function.name.endswith("_sync")]
    names = sorted({*hand_written_names, *generated_names})
    yield "\n## C API\n\nFrom `c_api/asc_simd.h`, on vector cores. Computing and copying functions have a `_sync` form."
    yield f"\n{_format_names(names)}, and `asc_set_atomic_add`, `_max` and `_min` for each type."
    yield "\n## Intrinsics\n\nIn a source that has a `__ubuf__` pointer. See `ascendsim/intrinsics.h` for the copies,"
    yield "`vector_dup`, `vsel`, `vbrcb`, `vgather`, `vreducev2`, `vtranspose`, `vcadd`, `vcmax` and `vcmin`."
    yield f"\n{_format_names(sorted(function.name for function in intrinsics))}"


def _render_missing_names(include_directory: Path) -> Iterator[str]:
    header_text = "\n".join(path.read_text() for path in include_directory.rglob("*.h"))
    code = re.sub(r'//.*|"[^"\n]*"', "", header_text)  # without comments and strings
    identifiers = set(re.findall(r"\w+", code))
    yield "\n## Not modeled\n\n| area | names |\n|---|---|"
    for area, names in _DOCUMENTED_NAMES.items():
        if missing_names := [name for name in names.split() if name not in identifiers]:
            yield f"| {area} | {_format_names(missing_names)} |"
    missing_names = [name for name in _PYASC_NAMES.split() if not hasattr(asc, name)]
    yield f"| Only in pyasc | {_format_names([*missing_names, 'inline'])} |"
    yield "\nNothing that only Ascend 950 has is modeled: neither register-based vector code nor SIMT."


def render_coverage_page(architecture: Architecture) -> str:
    """Return the Markdown page for the instruction table and the headers of `architecture`."""
    include_directory = get_include_directory(architecture)
    lines = [_INTRODUCTION]
    for title, instructions, _ in get_instruction_table(architecture).families:
        if instructions:
            lines += _render_family(title, instructions)
    return "\n".join([*lines, *_render_c_api(include_directory), *_render_missing_names(include_directory), ""])


if __name__ == "__main__":
    print(render_coverage_page(get_architecture()), end="")
