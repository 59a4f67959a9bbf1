"""The kernel compiler options that an operator's build files declare."""

import pytest

from ascendsim.projects.kernel_code.kernel_options import read_kernel_options
from ascendsim.projects.layout import Project
from ascendsim.support.errors import InputError

SYNC_OFF = "add_ops_compile_options(OP_NAME MyOp OPTIONS --cce-auto-sync=off)\n"
TOP_LEVEL = """project(ops)
option(LEGACY "help" OFF)
option(MODERN "help" ON)
function(disable_sync name)
  add_ops_compile_options(OP_NAME ${name} OPTIONS --cce-auto-sync=off)
endfunction()
add_subdirectory(my_op)
set(MODERN OFF)
"""


@pytest.fixture
def read_options(tmp_path):
    def read(text, soc="ascend910b", top_level=TOP_LEVEL):
        (tmp_path / "my_op/op_host").mkdir(parents=True, exist_ok=True)
        (tmp_path / "CMakeLists.txt").write_text(top_level)
        (tmp_path / "my_op/CMakeLists.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_kernel_options(Project(tmp_path / "my_op", tmp_path), "MyOp", soc)

    return read


@pytest.mark.parametrize(
    ("text", "auto_sync"),
    [
        (f"if(LEGACY)\n{SYNC_OFF}endif()", True),
        (f"if(MODERN)\n{SYNC_OFF}endif()", False),
        (f"if(NEVER_SET)\n{SYNC_OFF}endif()", True),
        (f'if(ASCEND_COMPUTE_UNIT STREQUAL "ascend950")\n{SYNC_OFF}endif()', True),
        (f"function(unused)\n{SYNC_OFF}endfunction()", True),
        ("disable_sync(MyOp)", False),
        ("add_ops_compile_options(OP_NAME MyOp COMPUTE_UNIT dav_2201 OPTIONS --cce-auto-sync=off)", False),
        ("add_ops_compile_options(OP_NAME MyOp COMPUTE_UNIT dav_3510 OPTIONS --cce-auto-sync=off --other)", True),
        ('npu_op_kernel_options("" ALL OPTIONS --cce-auto-sync=off)', False),
        (f"{SYNC_OFF}if(TARGET t)\n{SYNC_OFF}endif()", False),
        ("if(TARGET t)\nadd_ops_compile_options(ALL OPTIONS -g -O0)\nendif()", True),
        (
            "set(F --cce-auto-sync=off)\nif(TARGET t)\nlist(APPEND F -g)\nendif()\n"
            "add_ops_compile_options(ALL OPTIONS ${F})",
            False,
        ),
    ],
)
def test_auto_sync_follows_conditions(read_options, text, auto_sync):
    assert read_options(text).auto_sync is auto_sync


def test_auto_sync_origin_is_the_file_and_line(read_options, tmp_path):
    assert read_options("").auto_sync_origin == ""
    assert read_options(f"\n\n{SYNC_OFF}").auto_sync_origin == f"{tmp_path}/my_op/CMakeLists.txt:3"


def test_options_for_all_operators_apply_from_anywhere_in_the_top_level_file(read_options):
    assert read_options("").defines == {}
    top_level = f"{TOP_LEVEL}add_ops_compile_options(OP_NAME ALL OPTIONS -DLATE -D N=2 -includecompat.h)"
    options = read_options("", top_level=top_level)
    assert options.defines == {"LATE": None, "N": "2"}
    assert options.forced_includes == ["compat.h"]


def test_variant_of_a_registered_operator_replaces_common_fields(read_options, tmp_path):
    options = read_options("""
        sgl_register_operator(ID other KERNEL_COMPILE_DEFINITIONS OTHER)
        sgl_register_operator(ID mine CANN_OP_TYPE MyOp KERNEL_SOURCES op_kernel/entry.cpp
            KERNEL_INCLUDE_DIRECTORIES op_host KERNEL_COMPILE_DEFINITIONS MODE=1 COMMON
            KERNEL_COMPILE_OPTIONS --cce-auto-sync=off -mllvm -cce-aicore-hoist-movemask=false)
        sgl_register_operator_variant(ID mine ARCH 2201 KERNEL_COMPILE_DEFINITIONS MODE=2)
        sgl_register_operator_variant(ID mine ARCH 3510 KERNEL_COMPILE_OPTIONS --cce-auto-sync=on)""")
    assert not options.auto_sync
    assert options.defines == {"MODE": "2"}
    assert options.include_dirs == [tmp_path / "my_op/op_host"]
    assert options.source == f"{tmp_path}/my_op/op_kernel/entry.cpp"


@pytest.mark.parametrize("flag", ["--cce-no-dcache-flush", "-ffast-math", "--cce-auto-sync=maybe", "-Wp,-DX"])
def test_unmodeled_option_is_rejected_by_name(read_options, flag):
    with pytest.raises(InputError, match=f"CMakeLists.txt:1: the kernel compiler option {flag} is not supported"):
        read_options(f"add_ops_compile_options(ALL OPTIONS -Werror {flag})")


@pytest.mark.parametrize(
    "guarded", [f"{SYNC_OFF}endif()", "set(F --cce-auto-sync=off)\nendif()\nadd_ops_compile_options(ALL OPTIONS ${F})"]
)
def test_option_under_an_undecidable_condition_needs_a_value(read_options, monkeypatch, guarded):
    text = f"execute_process(COMMAND probe OUTPUT_VARIABLE PROBE)\nif(PROBE)\n{guarded}"
    with pytest.raises(InputError, match=r"auto-sync=off depends on a value at .*CMakeLists.txt:2 .*CMAKE_ARGS"):
        read_options(text)
    monkeypatch.setenv("ASCENDSIM_CMAKE_ARGS", "-DPROBE=ON")
    assert not read_options(text).auto_sync


def test_operator_outside_its_repository_does_not_assume_that_a_variable_is_unset(read_options):
    assert not read_options(f"if(BUILD_OPEN_PROJECT)\n{SYNC_OFF}endif()", top_level="").auto_sync
    with pytest.raises(InputError, match="cannot be determined"):
        read_options(f"if(SET_ELSEWHERE)\n{SYNC_OFF}endif()", top_level="")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
def test_file_saved_on_windows_is_read(read_options, encoding):
    assert not read_options(f"# 关闭自动同步\n{SYNC_OFF}".replace("\n", "\r\n").encode(encoding)).auto_sync
