"""`ascendsim run`."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import ROOT, run_cli, write_source_file

PROGRAM = r"""
#include <unistd.h>
#include <string>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;

template <typename T, int N>
__global__ __vector__ void greet(T base, half scale) { printf("core %d: %d %.2f\n", GetBlockIdx(), base * N, scale); }
#define LAUNCH(kernel, blocks, ...) kernel<<<blocks, nullptr, nullptr>>>(__VA_ARGS__)

__global__ __vector__ void faulty(int fault, int* null_pointer)
{
    LocalTensor<float> t(TPosition::VECCALC, 0, 64);
    if (fault == 0) Duplicate(t[1], 0.0f, 8);  // @ misaligned
    if (fault == 1) *null_pointer = 1;  // @ crash
    if (fault == 2) for (volatile int spin = 1; spin;) {}  // @ timeout
    if (fault == 3) for (;;) Duplicate(t, 0.0f, 8);  // @ timeout
}

int main(int argc, char** argv)
{
    aclrtSetDevice(0);
    const std::string scenario = argv[1];
    if (scenario == "greet") {
        puts("before");
        greet<int64_t,
              1000><<<3,
                      nullptr>>>(5000000000,
                                 half(1.5));
        LAUNCH((greet<int, 2>), 1, 21, half(0.25));
        printf("after %s <<<kept>>>\n", argv[2]);
        return 7;
    }
    if (scenario == "soc") puts(aclrtGetSocName());
    if (scenario == "fault") {
        puts("started");
        fflush(stdout);
        for (int launch = 0; launch < 2; ++launch) faulty<<<2, 0, nullptr>>>(atoi(argv[2]), nullptr);
        exit(0);
    }
    if (scenario == "abort") abort();  // @ crash
}
"""


@pytest.fixture(scope="module")
def program():
    return write_source_file(PROGRAM, ".asc")


def get_source_line(finding):
    return PROGRAM.split("\n")[finding["locations"][0]["line"] - 1]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_program_launches_kernels_and_keeps_output_arguments_and_status(program, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    result = run_cli("run", program, "--", "greet", "--help", env={"CXX": compiler})
    cores = "".join(f"core {core}: 5000000000000 1.50\n" for core in range(3))
    assert result.stdout == f"before\n{cores}core 0: 42 0.25\nafter --help <<<kept>>>\n"
    assert result.returncode == 7
    result = run_cli("run", program, "--json", "-", "--", "fault", "0", env={"CXX": compiler})
    (finding,) = json.loads(result.stdout)["findings"]
    assert get_source_line(finding).endswith("@ misaligned")


def test_error_finding_overrides_exit_status_zero(program, tmp_path):
    result = run_cli("run", program, "--json", tmp_path / "out.json", "--", "fault", "0")
    assert result.returncode == 1
    assert result.stderr.count("error[misaligned]") == 1
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["launches"] == [{"kernel": "faulty", "blocks": 2}] * 2
    (finding,) = report["findings"]
    assert (finding["kind"], finding["severity"], finding["count"]) == ("misaligned", "error", 4)


@pytest.mark.parametrize(
    ("arguments", "kind"), [("fault 1", "crash"), ("abort", "crash"), ("fault 2", "timeout"), ("fault 3", "timeout")]
)
def test_crash_or_infinite_loop_is_reported_at_its_line(program, arguments, kind):
    result = run_cli(
        "run", program, "--json", "-", "--timeout", 1.5 if kind == "timeout" else 100, "--", *arguments.split()
    )
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["kind"]) == (1, kind)
    assert get_source_line(finding).endswith(f"@ {kind}")
    assert "Traceback" not in result.stderr


def test_sigint_stops_an_infinite_kernel(program):
    command = [sys.executable, "-m", "ascendsim", "run", program, "--", "fault", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Traceback" not in errors


def test_soc_option_selects_the_chip(program):
    assert run_cli("run", program, "--soc", "ascend910_9382", "--", "soc").stdout == "Ascend910_9382\n"


def test_sources_with_bom_crlf_and_gbk_build_and_rebuild_after_changes(tmp_path):
    directory = tmp_path / "算子 project"
    (directory / "头 文件").mkdir(parents=True)
    header = directory / "头 文件" / "value.h"
    kernel = directory / "内核 one.cpp"
    host = directory / "main.cpp"
    comment = "// 计算偏移\r\n".encode("gbk")
    header.write_bytes(b"\xef\xbb\xbf#pragma once\r\nconstexpr int VALUE = 1;\r\n")
    kernel.write_bytes(
        b'\xef\xbb\xbf#include "kernel_operator.h"\r\n#include "value.h"\r\n' + comment
        + b'extern "C" __global__ __aicore__ void show() {\r\n AscendC::printf("%d\\n", VALUE + EXTRA);\r\n'
        + b" AscendC::WaitFlag<AscendC::HardEvent::V_S>(0); " + comment + b"}\r\n"
    )  # fmt: skip
    host.write_text(
        '#include "acl/acl.h"\nextern "C" __global__ void show();\nint main() { aclrtSetDevice(0); show<<<1>>>(); }'
    )

    def run_with_extra(extra):
        return run_cli("run", kernel.name, host, "-I", "头 文件", f"-DEXTRA={extra}", cwd=directory)

    result = run_with_extra(10)
    assert result.stdout == "11\n"
    assert "--> 内核 one.cpp:6  AscendC::WaitFlag" in result.stderr
    assert run_with_extra(20).stdout == "21\n"
    before = header.stat()
    header.write_bytes(header.read_bytes().replace(b"= 1", b"= 2"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_with_extra(20).stdout == "22\n"


@pytest.mark.parametrize(
    ("source", "arguments", "environment", "expected_message"),
    [
        (None, [], {}, "missing.asc: no such file"),
        ("int main() {}", ["--soc", "Ascend310"], {}, "unknown chip 'Ascend310'; the chips are Ascend910B1"),
        ("int main() {}", [], {"CXX": "no-such-compiler"}, "CXX names the compiler 'no-such-compiler'"),
        ("int main() {}", [], {"ASCENDSIM_THREADS": "many"}, "ASCENDSIM_THREADS"),
        ("int main() {}", ["--json", "/no/such/directory/out.json"], {}, "its parent directory does not exist"),
        ("int other() { return 1; }", [], {}, "no main function"),
        ("\nint main() { return undeclared; }", [], {}, ".asc:2:"),
        ("void k(); int main() {\nk<<<1, 2>>(); }", [], {}, ".asc:2: error: a launch is written"),
        (
            '#include "kernel_operator.h"\nint main() { AscendC::Teleport(1); }',
            [],
            {},
            "does not model AscendC::Teleport",
        ),
    ],
)
def test_invalid_input_gives_a_short_message(source, arguments, environment, expected_message):
    result = run_cli("run", write_source_file(source, ".asc") if source else "missing.asc", *arguments, env=environment)
    assert result.returncode == 2
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.count("\n") < 15


def test_killed_and_concurrent_first_runs_leave_a_complete_cache(tmp_path):
    command = [sys.executable, "-m", "ascendsim", "run", ROOT / "examples" / "add.asc"]
    options = {"env": os.environ | {"ASCENDSIM_CACHE": str(tmp_path)}, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as killed:
        assert "compiling the engine" in killed.stderr.readline()
        killed.kill()
    concurrent = [subprocess.Popen(command, **options) for _ in range(2)]
    assert [process.communicate()[0] for process in concurrent] == ["24576 of 24576 sums are right\n"] * 2

    def get_build_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/*.*o") if ".partial" not in str(path)}

    before = get_build_times()
    assert subprocess.run(command, **options).returncode == 0
    assert get_build_times() == before


def test_importing_the_cli_does_not_import_the_simulator():
    code = "import sys, ascendsim, ascendsim.cli; print({'numpy', 'numba', 'llvmlite'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_written_profile_can_be_analyzed(tmp_path):
    result = run_cli("run", ROOT / "examples" / "add.asc", "--profile", tmp_path / "new", "--json", "-")
    (launch,) = json.loads(result.stdout)["launches"]
    (kernel,) = json.loads(run_cli("analyze", tmp_path / "new", "--json", "-").stdout)["kernels"]
    assert (result.returncode, kernel["name"], len(kernel["cores"])) == (0, "add", 8)
    assert kernel["duration_us"] == pytest.approx(launch["duration_us"])
    assert "predicted" in result.stderr


def test_unwritable_profile_directory_is_rejected_before_the_run(tmp_path):
    (tmp_path / "file").write_text("kept")
    result = run_cli("run", ROOT / "examples" / "add.asc", "--profile", tmp_path / "file")
    assert (result.returncode, result.stdout, (tmp_path / "file").read_text()) == (2, "", "kept")
    assert "cannot write a profile" in result.stderr


def test_program_can_replace_operator_new():
    source = """#include <vector>
#include "acl/acl.h"
int calls = 0;
void* operator new(size_t size)
{
    ++calls;
    return malloc(size);
}
std::vector<int> numbers(5);
int main() { return 6 + calls; }
"""
    assert run_cli("run", write_source_file(source)).returncode == 7
