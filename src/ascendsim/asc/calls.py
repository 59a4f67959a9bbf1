"""Overload resolution: one Python function for each instruction name, with the chosen overload cached per call site."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from sys import _getframe
from types import SimpleNamespace
from typing import Any

from ascendsim.asc import sites
from ascendsim.asc.core_context import CURRENT_ISSUER, CoreStopped, Issuer, get_issuer
from ascendsim.asc.record_encoder import MISMATCH_ERRORS, RecordEncoder, create_encoder
from ascendsim.asc.signatures import METHODS, get_signature, to_python_name
from ascendsim.support.errors import ArgumentError


def _resolve_overload(name: str, overloads: Sequence[int], issuer: Issuer, args: Any, kwargs: Any) -> RecordEncoder:
    """Return the encoder of the first overload that accepts `args` and `kwargs`.

    If there is none, raise `ArgumentError` with the overloads that have the fewest arguments of a wrong type.
    """
    keywords = tuple(kwargs)
    values = {f"_{index}": value for index, value in enumerate(args)} | kwargs
    rejections_by_distance: dict[float, list[str]] = defaultdict(list)
    for candidate in map(get_signature, overloads):
        try:
            mismatches = candidate.find_mismatches(candidate.bind_arguments(len(args), keywords), values)
        except TypeError as error:
            rejections_by_distance[math.inf].append(f"  {name}{candidate}: {error}")
            continue
        reason = "; ".join(mismatch.message for mismatch in mismatches)
        if not mismatches:
            encode = create_encoder(candidate, len(args), keywords)
            try:
                encode(issuer, 0, args, kwargs)
                return encode
            except MISMATCH_ERRORS as error:
                reason = str(error)
        distance = sum(1 for mismatch in mismatches if mismatch.is_argument_type)
        rejections_by_distance[distance].append(f"  {name}{candidate}: {reason}")
    closest = dict.fromkeys(rejections_by_distance[min(rejections_by_distance)])
    raise ArgumentError("\n".join([f"no overload of {name} accepts these arguments:", *closest]))


def create_instruction_function(name: str, overloads: Sequence[int], frame_depth: int = 1) -> Callable[..., Any]:
    """Create the function `name`, which issues one of `overloads` (indexes into the instruction table).

    `frame_depth` is the number of stack frames between that function and the user's line.
    """
    site_cache: dict[tuple[int, int], tuple[int, RecordEncoder]] = {}
    get_current_issuer = CURRENT_ISSUER.get

    # This runs for every instruction of a Python kernel, so it computes the key of `sites.get_site` inline.
    def issue_instruction(*args: Any, **kwargs: Any) -> Any:
        issuer = get_current_issuer() or get_issuer(name)
        frame = _getframe(frame_depth)
        caller = frame.f_back or frame
        key = id(frame.f_code) + frame.f_lasti, id(caller.f_code) + caller.f_lasti
        try:
            site, encode = site_cache[key]
            read_results = encode(issuer, issuer.site or site, args, kwargs)
        except MISMATCH_ERRORS:  # includes the KeyError of a new call site
            encode = None
        if encode is None:
            site = sites.get_site(frame)
            encode = _resolve_overload(name, overloads, issuer, args, kwargs)
            site_cache[key] = site, encode
            read_results = encode(issuer, issuer.site or site, args, kwargs)
        if issuer.execute(issuer.address):
            raise CoreStopped
        return read_results and read_results(issuer)

    issue_instruction.__name__ = name
    issue_instruction.__qualname__ = name
    return issue_instruction


# The instructions that implement methods, such as `op.AllocTensor`, by their names in the instruction table. A method
# of this package calls them, so the user's line is one frame further up.
op: Any = SimpleNamespace(
    **{
        name: create_instruction_function(to_python_name(name), overloads, frame_depth=2)
        for name, overloads in METHODS.items()
    }
)
