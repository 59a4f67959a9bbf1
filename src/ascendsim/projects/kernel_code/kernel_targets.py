"""Identifies the chip that a kernel was written for, when it does not build for the simulated one."""

import re
from pathlib import Path

SIMULATED_CHIPS = "the simulated chips are Atlas A2 and A3"
# By the value of __NPU_ARCH__ or __CCE_AICORE__.
_CHIP_BY_MACRO_VALUE = {
    "100": "Ascend 910",
    "1001": "Ascend 910",
    "200": "Ascend 310P",
    "2002": "Ascend 310P",
    "300": "Ascend 310B",
    "3002": "Ascend 310B",
    "3003": "Kirin X90",
    "3113": "Kirin 9030",
    "310": "Ascend 950",
    "3101": "Ascend 950",
    "3510": "Ascend 950",
}
CHIP_BY_KERNEL_TYPE = {"KERNEL_TYPE_MIX_VECTOR_CORE": "Ascend 310P"}
_ARCHITECTURE_TEST = re.compile(rb"\b(?:__NPU_ARCH__|__CCE_AICORE__)\s*==\s*(\d+)")
_ASCEND_950_NAME = re.compile(
    r"\b(?:MicroAPI|Reg(?=::)|RegTensor|MaskReg|Simt|VF_CALL|asc_vf_call|__VEC_SCOPE__|VECTOR_REG_WIDTH|hifloat8_t"
    r"|__sim[dt]_(?:vf|callee)__|\w+C310|atvoss(?=/)|arch35(?=/))\b"
)
# A diagnostic with the source excerpt that the compiler indents below it.
_COMPILE_ERROR = re.compile(r"(?m)^(\S.*?:\d+):\d+: (?:fatal )?error: .*(?:\n .*)*")


def explain_compile_errors(diagnostics: str) -> str | None:
    """Return a sentence that names the chip, if the first error in `diagnostics` is in code for the Ascend 950."""
    error = _COMPILE_ERROR.search(diagnostics)
    name = error and _ASCEND_950_NAME.search(error[0])
    if not (error and name):
        return None
    return f"{error[1]}: this code is for the Ascend 950 (`{name[0]}`), and {SIMULATED_CHIPS}"


def explain_missing_entry(source: Path) -> str | None:
    """Return a sentence that names the other chips that the preprocessor conditions in `source` select."""
    values = (value.decode() for value in _ARCHITECTURE_TEST.findall(source.read_bytes()))
    chips = dict.fromkeys(_CHIP_BY_MACRO_VALUE[value] for value in values if value in _CHIP_BY_MACRO_VALUE)
    return f"it has conditional code for {', '.join(chips)}, and {SIMULATED_CHIPS}" if chips else None
