"""CMake projects that use the language ASC."""

import json
import shutil

import pytest
from support import ROOT
from tool_support import extract_code_blocks, require_tools, run_shell, run_shell_checked, write_files

pytestmark = require_tools("cmake", "make")
SETUP_SCRIPT = 'eval "$(ascendsim env)"\n'
CMAKE_HEADER = "cmake_minimum_required(VERSION 3.16)\nfind_package(ASC REQUIRED)\nproject(p LANGUAGES ASC CXX)\n"
PROJECT = {
    "CMakeLists.txt": CMAKE_HEADER
    + """
add_library(vector STATIC vector.asc)
target_compile_definitions(vector PRIVATE FILL=2)
target_include_directories(vector PRIVATE "my headers")
add_library(mixed SHARED mixed.asc)
add_executable(demo main.cpp)
target_include_directories(demo PRIVATE $ENV{ASCEND_HOME_PATH}/include)
target_link_directories(demo PRIVATE $ENV{ASCEND_HOME_PATH}/lib64)
target_link_libraries(demo vector mixed ascendcl m)
add_executable(native native.cpp)
enable_testing()
add_test(NAME correct COMMAND demo 0)
add_test(NAME racy COMMAND demo 0 racy)
""",
    "my headers/factor.h": "constexpr float FACTOR = 3;\n",
    # With a byte order mark and CRLF, as Windows editors save it.
    "vector.asc": """\ufeff#include "kernel_operator.h"
#include "factor.h"
using namespace AscendC;
__global__ __vector__ void fill(__gm__ float* y, bool racy)  // 填充
{
    GlobalTensor<float> yGm;
    yGm.SetGlobalBuffer(y);
    LocalTensor<float> t(TPosition::VECCALC, 0, 8);
    Duplicate(t, FILL * FACTOR, 8);
    if (!racy) PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, t, 8);
}
void Fill(float* y, bool racy) { fill<<<1, nullptr, nullptr>>>(y, racy); }
""".replace("\n", "\r\n"),
    "mixed.asc": r"""#include "kernel_operator.h"
__global__ __mix__(1, 2) void greet()
{
#ifdef __DAV_CUBE__
    AscendC::printf("cube\n");
#else
    AscendC::printf("vector\n");
#endif
}
void Greet() { greet<<<1, nullptr, nullptr>>>(); }
""",
    "main.cpp": r"""#include "acl/acl.h"
void Fill(float*, bool);
void Greet();
int main(int argc, char** argv)
{
    aclrtSetDevice(0);
    float *y, first;
    aclrtMalloc((void**)&y, 32, ACL_MEM_MALLOC_HUGE_FIRST);
    Greet();
    Fill(y, argc > 2);
    aclrtSynchronizeStream(nullptr);
    aclrtMemcpy(&first, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%g on %s\n", first, aclrtGetSocName());
    return atoi(argv[1]);
}
""",
    "native.cpp": "int main() { return 5; }\n",
}


@pytest.fixture(scope="module")
def built_project(tmp_path_factory):
    directory = write_files(tmp_path_factory.mktemp("cmake") / "my 算子", PROJECT)
    run_shell_checked(SETUP_SCRIPT + "cmake -B build && make -C build", directory)
    return directory


def test_project_with_libraries_builds_and_runs(built_project):
    """This is one test, since each worker of a parallel run would build the project again."""
    result = run_shell("ASCENDSIM_OPTIONS='--soc Ascend910B4' build/demo 7", built_project)
    expected_lines = ["6 on Ascend910B4", "ascendsim: auto-sync is on, by default", "cube", "vector", "vector"]
    assert (result.returncode, sorted(result.stdout.splitlines())) == (7, expected_lines)
    assert run_shell("env -i build/native", built_project).returncode == 5
    assert b"ascendsim" not in (built_project / "build/native").read_bytes()

    ctest_output = run_shell("cd build; ctest --output-on-failure", built_project).stdout
    assert all(
        text in ctest_output for text in ("1 tests failed out of 2", "racy (Failed)", "error[race]", "vector.asc:11")
    )

    run_shell_checked("ascendsim flags .", built_project)
    entries = {
        entry["file"].rpartition("/")[2]: entry
        for entry in json.loads(run_shell_checked("cat comp*.json", built_project))
    }
    assert {"clang++", "FILL=2", str(built_project / "my headers")} <= set(entries["vector.asc"]["arguments"])
    assert "FILL=2" not in entries["main.cpp"]["arguments"]

    write_files(built_project, {"my headers/factor.h": "constexpr float FACTOR = 4;\n"})
    rebuild_output = run_shell_checked(
        "make -C build demo; build/demo 0", built_project
    )  # in a shell without `ascendsim env`
    assert "8 on Ascend910B1" in rebuild_output and "mixed.asc" not in rebuild_output

    (built_project / "build/libmixed.so").unlink()
    result = run_shell("build/demo 0", built_project)
    assert result.returncode == 2 and "libmixed.so" in result.stdout and "Traceback" not in result.stdout


@require_tools("clangd")
def test_documented_commands_succeed(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    output = run_shell_checked("".join(extract_code_blocks("cmake.md", "sh")), tmp_path)
    assert output.count("24576 of 24576 sums are right") == 4
    assert "All checks completed, 0 errors" in output
    assert json.loads((tmp_path / "findings.json").read_text())["launches"] == [{"kernel": "add", "blocks": 8}]
    for file in "op_kernel/gated_swish.cpp", "op_host/gated_swish_tiling.cpp":
        run_shell_checked(f"clangd --check=examples/gated_swish/{file} --check-lines=1", tmp_path)


@pytest.mark.parametrize(
    "line, expected_message",
    [("npu_op_package(ops)", "ascendsim.load_operator"), ("find_package(AICPU REQUIRED)", "AI CPU kernels")],
)
def test_unsupported_command_fails_the_configuration(tmp_path, line, expected_message):
    write_files(tmp_path, {"CMakeLists.txt": CMAKE_HEADER.replace("project(", f"{line}\nproject(")})
    result = run_shell(SETUP_SCRIPT + "cmake -B build", tmp_path)
    assert result.returncode == 1 and expected_message in " ".join(result.stdout.split())
