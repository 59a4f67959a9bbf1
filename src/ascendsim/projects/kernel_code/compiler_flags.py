"""The options of the Ascend C compiler that a simulation can ignore, each with the reason."""

import re

_IGNORED_FLAGS = {
    r"-W(?![lap],).+|-w|-pedantic|-f(no-)?(permissive|diagnostics-.*|color-diagnostics)|-ferror-limit=\d+": (
        "selects diagnostics only"
    ),
    r"-g.*|--save-temp-files|--cce-res-usage|--cce-auto-sync-log(=.*)?": "adds debug information or reports",
    r"--sanitizer|-sanitizer|--cce-enable-sanitizer|--oom": "adds run-time checks, which the checker makes itself",
    r"-O[0-3sz]?|-f(no-)?(inline|unroll-loops|strict-aliasing|jump-tables)|--licm-safe-hoist(=\w+)?"
    r"|--?cce-aicore-(hoist-movemask|ldst-pair-opt|addr-transform)(=\w+)?": (
        "selects optimizations, which preserve the meaning of a valid program"
    ),
    r"--?cce-(long-call|long-scbz|aicore-jump-expand)(=\w+)?|--op_relocatable_kernel_binary(=\w+)?|-f(PIC|pic)"
    r"|-fvisibility.*|--?cce-aicore-(function-)?stack-size=\w+": "changes only the encoding or layout of the binary",
    r"--?cce-(simd-vf-fusion|vf-remove-membar|simd-at-voss)(=\w+)?": (
        "applies to vector functions, which architecture 2201 does not have"
    ),
    r"-std=(c|gnu)\+\+17|-ffp-contract=off|-fno-fast-math|--cce-use-fast-math=false|-x ?asc|--npu-arch=dav-2201"
    r"|-cce-aicore-dcci-before-kernel-end=true": ("states what the simulator does in any case"),
    r"--tiling_key=[\d,;]+": "selects the tiling keys that are built ahead of time, and not what any of them does",
    r"-mllvm": "only introduces the next option, which is checked separately",
}


def find_reason_to_ignore(flag: str) -> str | None:
    """Return why `flag` cannot change a kernel's results, or None if it may."""
    return next((reason for pattern, reason in _IGNORED_FLAGS.items() if re.fullmatch(pattern, flag)), None)
