"""Rewrites `__ubuf__ float x[N];` so that the array is allocated in the core's UB, and not on the host's stack."""

import re
import zlib

UBUF_MARKER = "__ascendsim_ubuf__"  # the expansion of __ubuf__
_ARRAY_DECLARATOR = r"\w+\s*(?:\[[^;\[\]]+\]\s*)+"
_WHITESPACE = r"(?:\s|^\#[^\n]*)+"  # the preprocessor may leave line markers around a macro
_DECLARATION = re.compile(
    rf"{UBUF_MARKER}(?P<space>{_WHITESPACE})(?P<type>[\w:]+(?:\s+[\w:]+)*?\s+)"
    rf"(?P<arrays>{_ARRAY_DECLARATOR}(?:,\s*{_ARRAY_DECLARATOR})*);",
    re.M,
)


def _declare_references(match: re.Match[str]) -> str:
    """Return a reference to UB for each array of the declaration `match`, in the same number of lines."""
    element_type = match["type"].strip()
    declarations = []
    for declarator in re.finditer(_ARRAY_DECLARATOR, match["arrays"]):
        name, _, bounds = declarator[0].partition("[")
        array_id = zlib.crc32(f"{match.start()} {declarator[0]}".encode())
        declarations.append(f"auto& {name} = ::ascendsim::local_array<{element_type}[{bounds}>({array_id});")
    text = match["space"] + " ".join(declarations)
    return text + "\n" * (match[0].count("\n") - text.count("\n"))


def rewrite_local_arrays(text: str) -> str:
    """Rewrite the UB arrays in the preprocessed `text`, and remove the remaining `__ubuf__` qualifiers.

    The intrinsics become visible only in a source that uses the qualifier, so other sources may reuse their names.
    """
    if UBUF_MARKER not in text:
        return text
    text = text.replace("using namespace ascendsim::c::closed;", "using namespace ascendsim::c::intrinsics;")
    return _DECLARATION.sub(_declare_references, text).replace(UBUF_MARKER, "")
