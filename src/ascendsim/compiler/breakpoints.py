"""Edits g++'s assembly so that gdb can stop at a line that only calls inlined wrappers.

g++ attributes no instruction to such a line, so a `nop` is added for it before and after each inlined call.
"""

import re

# An entry of the debugging information, as annotated by `-dA`: an inlined call's block label, file number and line.
_INLINED_CALL = re.compile(
    rb"\.LBB(\d+)\s+\S+ DW_AT_(?:low|entry)_pc\n(?:.*DW_AT_(?:high_pc|ranges|GNU_entry_view)\n)*"
    rb"\s*\S+\s+(\w+)\s+\S+ DW_AT_call_file.*\n\s*\S+\s+(\w+)\s+\S+ DW_AT_call_line"
)
_FILE_DIRECTIVE = re.compile(rb"(?m)^\t\.file \d+ .*\n")
# .LBB begins a block and .LBE ends it.
_LOCATION_OR_BLOCK_LABEL = re.compile(rb"(?m)^(?:\t\.loc (?P<location>\d+ \d+)|\.LB(?P<edge>[BE])(?P<block>\d+):)")
_LOCATION_FOLLOWS = re.compile(rb"(?:\s+(?:\.L\w+:|(?:#|//).*))*\s+\.loc ")


def insert_breakpoint_nops(assembly: bytes) -> bytes:
    """Return `assembly`, which was compiled with `-dA`, with a `nop` at the caller's line around each inlined call."""
    call_locations = {
        block: b"%d %d" % (int(file, 0), int(line, 0)) for block, file, line in _INLINED_CALL.findall(assembly)
    }
    # A file must be numbered before its first use, which the new directives may move earlier.
    file_directives = b"".join(_FILE_DIRECTIVE.findall(assembly))
    body = _FILE_DIRECTIVE.sub(b"", assembly)
    current_location = b""

    def insert_nop(match: re.Match[bytes]) -> bytes:
        nonlocal current_location
        current_location = match["location"] or current_location
        if match["block"] not in call_locations:
            return match[0]
        nop = b"\t.loc %s\n\tnop\n" % call_locations[match["block"]]
        if match["edge"] == b"E":
            return match[0] + b"\n" + nop
        if _LOCATION_FOLLOWS.match(body, match.end()):
            return nop + match[0]
        return nop + b"\t.loc %s\n" % current_location + match[0]

    return file_directives + _LOCATION_OR_BLOCK_LABEL.sub(insert_nop, body)
