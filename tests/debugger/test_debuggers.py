"""`ascendsim run --debug`, with real gdb and pdb sessions."""

import re
import shlex

import pytest
from support import ROOT, run_cli, write_source_file
from tool_support import extract_code_blocks, require_tools, run_shell, write_files

PROGRAM = r"""#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
template <class T>
__aicore__ inline void Overrun(const LocalTensor<T>& t)
{
    Duplicate(t, T(0), 256);  // @ overrun
    PipeBarrier<PIPE_V>();  // @ after
}
template <class T>
__global__ __vector__ void faulty(__gm__ int8_t* x,
                                  int* nullPointer)
{
    LocalTensor<T> halves(TPosition::VECCALC, 0, 16);
    GlobalTensor<int8_t> bytes;
    bytes.SetGlobalBuffer(x + 1, 3);
    Duplicate(halves, T(1.5), 16);
    PipeBarrier<PIPE_ALL>();  // @ filled
    Overrun(halves);  // @ caller
    *nullPointer = 1;  // @ crash
}
int main()
{
    aclrtSetDevice(0);
    int8_t* x;
    aclrtMalloc((void**)&x, 32, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(x, 32, -3, 32);
    faulty<half><<<1, nullptr, nullptr>>>(x, nullptr);
    aclrtSynchronizeStream(nullptr);
}
"""
SCRIPT = """import asc

@asc.jit
def kernel(n: int):
    t = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8)
    asc.duplicate(t, 2.0, 8)
    raise ValueError("too far")

kernel[1](41)
"""


def get_marked_line(marker):
    """Return the number of the line of PROGRAM that ends in `// @ marker`."""
    return PROGRAM[: PROGRAM.index(f"// @ {marker}")].count("\n") + 1


def assert_in_order(expected, output):
    """Assert that `output` contains the strings `expected` in that order."""
    assert re.search(".*".join(map(re.escape, expected)), output, re.S), output


@pytest.mark.parametrize(
    ("example", "prompt"), [pytest.param("add.asc", "(gdb) ", marks=require_tools("gdb")), ("gelu.py", "(Pdb) ")]
)
def test_sessions_in_manual_print_documented_output(tmp_path, example, prompt):
    (session,) = (
        block.splitlines() for block in extract_code_blocks("debugging.md", "text") if block.startswith(prompt)
    )
    write_files(tmp_path, {example: (ROOT / "examples" / example).read_text().replace("VECOUT", "VECIN")})
    commands = "".join(f"{line.removeprefix(prompt)}\n" for line in session if line.startswith(prompt))
    process = run_shell(f"ascendsim run --debug {example}", tmp_path, input=commands)
    assert_in_order([line for line in session if not line.startswith(prompt)], process.stdout)


@require_tools("gdb")
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=require_tools(name)) for name in ("g++", "clang++")])
def test_gdb_stops_at_breakpoints_findings_and_crashes(compiler):
    commands = [
        "break faulty",
        f"break {get_marked_line('filled')}",
        "continue",
        "print halves",
        "continue",
        "print halves",
        "print bytes",
        "print $values(halves, 15, 2)",
        "continue",
        "backtrace",
        "next",
        "continue",
    ]
    debugger = shlex.join(["gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands)])
    process = run_shell(
        f"CXX={compiler} GDB={shlex.quote(debugger)} ascendsim run --debug {write_source_file(PROGRAM, '.asc')}", ROOT
    )
    expected = [
        "LocalTensor<T> halves(",
        "// @ filled",
        "16 elements in VECCALC at byte 0 = {1.5, 1.5,",
        "3 elements in GM at byte 1 of its allocation = {-3, -3, -3}",
        "the tensor has 16 elements",
        "error[out-of-bounds]",
        f"{get_marked_line('overrun')}\t    Duplicate(",
        " faulty () at ",
        f":{get_marked_line('caller')}\n",
        "// @ after",
        "SIGSEGV",
        "// @ crash",
    ]
    assert_in_order(expected, process.stdout)


def test_pdb_skips_simulator_frames_and_stops_at_exception():
    commands = "break kernel\ncontinue\nstep\nstep\nwhere\ncontinue\np n + 1, t.peek()[0].item()\ncontinue\n"
    process = run_cli("run", "--debug", write_source_file(SCRIPT, ".py"), input=commands)
    assert_in_order(["-> t = ", "-> asc.duplicate", "-> raise", "-> raise", "-> raise", "(42, 2.0)"], process.stdout)
    assert "ascendsim/" not in process.stdout
    assert process.returncode == 1
    assert "error[crash]: the kernel raised ValueError" in process.stderr
    assert "id: kernel-exception" in process.stderr


def test_missing_debugger_is_reported_before_build():
    process = run_cli("run", "--debug", write_source_file("not C++"), env={"GDB": "no-such-gdb"})
    assert process.returncode == 2
    assert "no-such-gdb was not found" in process.stderr
