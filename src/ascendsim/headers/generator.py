"""Writes a complete include directory: the hand-written headers, the generated ones, and their aliases."""

import shutil
from pathlib import Path

from ascendsim.chips.architecture import Architecture
from ascendsim.headers import c_api, toolkit
from ascendsim.headers.aliases import get_header_aliases
from ascendsim.headers.host_headers import render_acl_headers, render_host_api_headers
from ascendsim.headers.instruction_headers import render_instruction_headers
from ascendsim.headers.template_renderer import render_template

_HAND_WRITTEN_DIRECTORY = Path(__file__).with_name("include")


def _render_c_api_headers() -> dict[str, str]:
    api_functions, intrinsics = c_api.list_functions()
    return {
        "c_api/asc_simd.h": render_template(
            "c_api", required_header="c_api/common.h", namespace="api", functions=api_functions
        ),
        "ascendsim/vector_intrinsics.h": render_template(
            "c_api", required_header="ascendsim/pointers.h", namespace="intrinsics", functions=intrinsics
        ),
        **{f"c_api/{name}/{name}.h": '#include "c_api/asc_simd.h"\n' for name in c_api.CATEGORIES},
    }


def render_headers(architecture: Architecture) -> dict[str, str]:
    """Return the text of each generated header for `architecture`, by its include path."""
    return {
        "ascendsim/architecture.h": render_template("architecture", architecture=architecture),
        **render_instruction_headers(architecture),
        **render_host_api_headers(),
        **_render_c_api_headers(),
        **render_acl_headers(),
        **toolkit.render_toolkit_headers(render_template),
        **{alias: f'#include "{target}"\n' for alias, target in get_header_aliases().items()},
    }


def write_headers(directory: Path, architecture: Architecture) -> None:
    """Create `directory` with all headers. A hand-written header takes precedence over a generated one."""
    shutil.copytree(_HAND_WRITTEN_DIRECTORY, directory, copy_function=shutil.copyfile)
    for include_path, text in render_headers(architecture).items():
        path = directory / include_path
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(text)
