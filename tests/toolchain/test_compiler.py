"""The replacement for bisheng, and the compiler options of `ascendsim run`."""

from pathlib import Path

import pytest
from support import run_cli
from tool_support import run_shell_checked, write_files

from ascendsim.support.errors import InputError
from ascendsim.toolchain import bisheng, options

MAIN = r"""#include "acl/acl.h"
extern "C" int answer();
int main() { printf("%d on %s\n", answer() + EXTRA, aclrtGetSocName()); }
"""


def test_run_links_a_library_and_takes_flags(tmp_path):
    write_files(tmp_path, {"main.cpp": MAIN, "my lib/answer.cpp": 'extern "C" int answer() { return 40; }'})
    run_shell_checked("${CXX:-c++} -shared -fPIC answer.cpp -o libanswer.so", tmp_path / "my lib")
    flags = "--cxxflags", "-DEXTRA=2 --npu-soc=Ascend910B3"
    result = run_cli("run", "main.cpp", "-L", "my lib", "-l", "answer", "-lascendcl", *flags, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "42 on Ascend910B3\n")
    result = run_cli("run", "main.cpp", "-l", "answer", *flags, cwd=tmp_path)
    assert result.returncode == 2 and "-lanswer" in result.stderr


def test_options_are_grouped_by_build_step(tmp_path):
    (tmp_path / "more").write_text("-D 'A=1 2' -O2")
    arguments = f"k.asc -dc -o k.o @{tmp_path}/more -isystem /inc -fPIC --cce-auto-sync=off --npu-arch=dav-2201 -lm x.a"
    parsed = options.parse_options(arguments.split())
    assert (parsed.output_kind, parsed.output, parsed.auto_sync) == (options.OutputKind.OBJECT, Path("k.o"), False)
    assert (parsed.preprocessor_flags, parsed.flags) == (["-D", "A=1 2", "-I", "/inc"], ["-O2"])
    assert (parsed.inputs, parsed.sources) == ([Path("k.asc"), "-lm", Path("x.a")], [Path("k.asc")])


@pytest.mark.parametrize(
    "option, expected_message",
    [
        ("--npu-arch=dav-3510", "must be dav-2201"),
        ("--npu-soc=Ascend1", "Ascend910B1"),
        ("--enable-simt", "SIMT"),
        ("--cce-aicore-only", "not modeled"),
        ("-ffast-math", "rounding"),
        ("-o", "requires a value"),
    ],
)
def test_unsupported_option_is_rejected(option, expected_message):
    with pytest.raises(InputError, match=expected_message):
        options.parse_options([option])


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        ("", "no input files"),
        ("-c absent.asc", "no such file"),
        ("k.asc -o k.asc", "would overwrite"),
        ("-c k.asc -o k.o", "k.asc:1"),
    ],
)
def test_failed_build_reports_cause_and_leaves_files_unchanged(
    tmp_path, monkeypatch, capsys, arguments, expected_message
):
    monkeypatch.chdir(write_files(tmp_path, {"k.asc": "not C++"}))
    assert bisheng.main(arguments.split()) == 2
    assert expected_message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"k.asc": "not C++"}


def test_kernels_with_different_auto_sync_are_not_linked(tmp_path, monkeypatch, capsys):
    kernel = '#include "ascendsim/launch.h"\n__global__ __vector__ void %s() {}\n'
    monkeypatch.chdir(write_files(tmp_path, {"a.cpp": kernel % "a", "b.cpp": kernel % "b"}))
    assert bisheng.main(["-lib", "a.cpp", "--cce-auto-sync=off", "-o", "liba.a"]) == 0
    assert bisheng.main(["-shared", "b.cpp", "-L.", "-la"]) == 2
    assert "different --cce-auto-sync" in capsys.readouterr().err
