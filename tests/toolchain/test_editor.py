"""`ascendsim flags` and `ascendsim doctor`."""

import json
import re
import shlex

from support import run_cli
from tool_support import require_tools, run_shell, write_files

SOURCE = """#include <algorithm>
#include "kernel_operator.h"
#include "size.h"
template <class T>
__global__ __vector__ void twice(GM_ADDR x)
{
    AscendC::LocalTensor<T> t(AscendC::TPosition::VECCALC, 0, SIZE);
    AscendC::Add(t, t, t, std::min(SIZE, LIMIT));
}
__global__ __vector__ void wrong() { AscendC::Addd(); }
int main() { twice<half><<<8, nullptr, nullptr>>>(nullptr); }
"""


@require_tools("clangd")
def test_clangd_reports_only_the_real_error(tmp_path):
    directory = write_files(tmp_path / "my 算子", {"k.asc": SOURCE, "inc/size.h": "constexpr int SIZE = 64;"})
    result = run_shell("ascendsim flags . -I inc -D LIMIT=8; clangd --check=k.asc --check-lines=1", directory)
    assert re.findall(r"(?m)^E\[.*Line (\d+): no member named '(\w+)'", result.stdout) == [("10", "Addd")]
    assert "All checks completed, 1 errors" in result.stdout


def test_cube_option_prints_cube_core_macros():
    assert {"-D__DAV_CUBE__", "-DA=1 2"} <= set(shlex.split(run_cli("flags", "--cube", "-D", "A=1 2").stdout))


def test_database_keeps_other_entries_and_invalid_database_is_unchanged(tmp_path):
    other = {"directory": "/else", "file": "x.c", "command": "cc x.c"}
    write_files(tmp_path, {"k.asc": "", "compile_commands.json": "\ufeff" + json.dumps([other]), "bad.json": "[1]"})
    assert run_cli("flags", "k.asc", "k.asc", cwd=tmp_path).returncode == 0
    kept, added = json.loads((tmp_path / "compile_commands.json").read_text())
    assert (kept, added["file"]) == (other, str(tmp_path / "k.asc"))
    result = run_cli("flags", "k.asc", "-o", "bad.json", cwd=tmp_path)
    assert (result.returncode, (tmp_path / "bad.json").read_text()) == (2, "[1]") and "bad.json" in result.stderr


def test_doctor_reports_tools_in_use(tmp_path):
    result = run_cli("doctor", env={"ASCENDSIM_CACHE": str(tmp_path), "GDB": "no-such-gdb"})
    assert result.returncode == 0
    for pattern in f"ok +cache +{tmp_path}", "ok +chip +Ascend910B1", "ok +compiler", "optional debugger.*\n.* gdb\n":
        assert re.search(pattern, result.stdout)


def test_doctor_prints_install_command_for_missing_compiler(tmp_path):
    write_files(tmp_path, {"dnf": ""})
    (tmp_path / "dnf").chmod(0o755)
    result = run_cli("doctor", env={"PATH": str(tmp_path), "CXX": ""})
    assert result.returncode == 1
    assert re.search(r"PROBLEM +compiler .*\n +sudo dnf install gcc-c\+\+\n", result.stdout)
