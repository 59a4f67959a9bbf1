"""How a project's kernel is built: against third-party checkouts, and when it is for another chip."""

import numpy as np
import pytest

import ascendsim
from ascendsim.support.errors import InputError

HOST_SOURCE = """
#include "register/op_def_registry.h"
namespace ops {
struct Answer : OpDef {
    explicit Answer(const char* name) : OpDef(name)
    {
        Output("y").DataType({ge::DT_INT32});
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* call) { return call->SetBlockDim(1); });
    }
};
OP_ADD(Answer);
}
"""
ENTRY = "__global__ __aicore__ void answer(GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)"


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("answer")
    write_file(directory / "op_host/answer.cpp", HOST_SOURCE)
    return directory


def run_kernel(project, source, **options):
    write_file(project / "op_kernel/answer.cpp", source)
    return ascendsim.load_operator(project, **options)(out=np.zeros(1, np.int32)).item()


def test_kernel_includes_headers_from_checkouts(project, tmp_path):
    write_file(tmp_path / "opbase/include/op_common/op_kernel/math_util.h", "constexpr int UNITS = 3;")
    write_file(tmp_path / "ops-tensor/include/blaze/tens.h", "constexpr int TENS = 20;")
    write_file(tmp_path / "catlass/include/catlass/catlass.hpp", "constexpr int HUNDREDS = 100 * __CCE__;")
    includes = '#include "op_kernel/math_util.h"\n#include "blaze/tens.h"\n#include "catlass/catlass.hpp"\n'
    body = "{ *(__gm__ int32_t*)y = HUNDREDS + TENS + UNITS; }"
    assert run_kernel(project, f"{includes}{ENTRY} {body}", third_party=tmp_path) == 123


def test_forced_include_precedes_the_kernel(tmp_path):
    write_file(tmp_path / "op_host/answer.cpp", HOST_SOURCE)
    write_file(tmp_path / "op_host/CMakeLists.txt", "add_ops_compile_options(OP_NAME Answer OPTIONS -include first.h)")
    write_file(tmp_path / "op_kernel/first.h", "__aicore__ inline int GetAnswer() { return 42; }")
    assert run_kernel(tmp_path, f"{ENTRY} {{ *(__gm__ int32_t*)y = GetAnswer(); }}") == 42


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (
            f"{ENTRY}\n{{ AscendC::MicroAPI::RegTensor<float> sum; }}",
            r"answer.cpp:2: this code is for the Ascend 950 \(`MicroAPI`\)",
        ),
        (f"#if __NPU_ARCH__ == 2002\n{ENTRY} {{}}\n#endif\n", "no __global__ function .* code for Ascend 310P"),
        (f"{ENTRY} {{ KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE); }}", "it is for the Ascend 310P"),
    ],
)
def test_kernel_for_another_chip_names_the_chip(project, source, expected_message):
    with pytest.raises(InputError, match=expected_message):
        run_kernel(project, source)


def test_unrelated_compile_error_names_no_chip(project):
    with pytest.raises(InputError, match="undeclared_name") as error:
        run_kernel(project, f"{ENTRY} {{ undeclared_name(); }}\nvoid later() {{ AscendC::MicroAPI::Add(); }}")
    assert "Ascend 950" not in str(error.value)
