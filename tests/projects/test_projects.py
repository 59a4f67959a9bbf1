"""`load_operator`, on the projects in samples/. Tests share kernel variants, since each one is a build."""

import codecs
import functools
import json
import logging
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from finding_support import assert_finding
from support import ROOT, collect_findings, get_line_markers
from tool_support import extract_code_blocks

import ascendsim
from ascendsim.compiler import cxx_compiler
from ascendsim.projects import layout, tiling_keys
from ascendsim.projects.kernel_code.kernel_options import read_kernel_options
from ascendsim.support.errors import ArgumentError, InputError

SAMPLES = Path(__file__).with_name("samples")
SCALE_PROJECT = SAMPLES / "repository/math/scale"


def make_array(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-50, 50, shape).astype(dtype)


@functools.cache
def load_custom(name):
    return ascendsim.load_operator(SAMPLES / "custom", name)


@pytest.fixture(scope="module")
def scale():
    return ascendsim.load_operator(SCALE_PROJECT)


@pytest.mark.parametrize(("shape", "blocks"), [((), 1), ((3, 37), 1), ((129,), 2), ((48, 1024), 48), ((0, 4), 0)])
def test_tiling_function_sets_the_block_count(scale, shape, blocks):
    x = make_array(*shape)
    run = scale.run(x, factor=3)
    np.testing.assert_array_equal(run.outputs[0], x * 3 + 1, strict=True)
    assert (run.launch.blocks, run.launch.findings) == (blocks, [])


def test_tiling_key_selects_the_template_arguments(scale):
    x = make_array(300, dtype=np.float16)
    run = scale.run(x, factor=0.5, absolute=True)
    np.testing.assert_array_equal(run.outputs[0], abs(x / 2 + 1), strict=True)
    assert (run.launch.kernel, run.tiling.key) == ("scale<half, 1, 20>", 1 | 1 << 8 | 3 << 9)


def test_tiling_sees_the_current_chip(scale):
    with ascendsim.Device(soc="Ascend910B3", profile=True):
        launch = scale.run(make_array(80, 1024), factor=1).launch
    assert launch.blocks == 40
    assert launch.profile.duration_us > 0


def test_later_calls_do_not_compile(scale, monkeypatch):
    scale(make_array(8), factor=1)
    monkeypatch.setattr(cxx_compiler.Compiler, "run", None)
    np.testing.assert_array_equal(scale(make_array(999), factor=2), make_array(999) * 2 + 1)


def test_non_contiguous_inputs_and_outputs_are_copied(scale):
    x = make_array(40, 30)
    base_array = np.zeros((30, 80), np.float32)
    out = base_array[:, ::2]
    assert scale(x.T, factor=2, out=out) is out
    np.testing.assert_array_equal(out, x.T * 2 + 1)
    assert not base_array[:, 1::2].any()


def test_operator_can_be_pickled(scale):
    assert pickle.loads(pickle.dumps(scale))(x=[1.5], factor=2).tolist() == [4]


def test_host_code_logs_through_logging(scale, caplog):
    with caplog.at_level(logging.DEBUG, "ascendsim.host"):
        scale(make_array(5), factor=1)
    assert caplog.messages[0].endswith("each core takes 128")


def test_a_tiling_function_that_fails_shows_its_message(scale):
    with pytest.raises(InputError, match=r"tiling function of Scale failed:\n.*scale_tiling.cpp:\d+: 500000 elements"):
        scale(make_array(500_000), factor=1)


def test_a_call_of_another_chips_tiling_is_an_error(scale):
    with pytest.raises(InputError, match="code that is for another chip"):
        scale(make_array(950), factor=1)


def test_another_chips_source_is_linked_if_its_class_is_needed(tmp_path):
    directory = shutil.copytree(SAMPLES / "flat", tmp_path / "answer")
    host = directory / "op_host"
    host.mkdir()
    (directory / "op_kernel").mkdir()
    (directory / "CMakeLists.txt").unlink()
    (host / "later.h").write_text("struct Later { virtual int Plan(); };")
    (host / "answer_regbase.cpp").write_text('#include "later.h"\nint Later::Plan() { return 0; }')
    (host / "answer_tiling.cpp").write_text('#include "later.h"\nint plan = Later().Plan();')
    (directory / "answer_host.cpp").rename(host / "answer_def.cpp")
    (directory / "device.cpp").rename(directory / "op_kernel/answer.cpp")
    assert ascendsim.load_operator(directory).definition.name == "Answer"


def test_template_arguments_that_are_not_selected_are_rejected(scale):
    with pytest.raises(InputError, match="kibibytes = 3, and ASCENDC_TPL_SEL lists no such kernel"):
        scale(make_array(7), factor=1)


@pytest.mark.parametrize(
    ("inputs", "keywords", "expected_message"),
    [
        (
            [make_array(4, dtype=np.int8)],
            {"factor": 1},
            r"not take \(x: int8\). Convert them to one of:\n  float32\n  fl",
        ),
        ([make_array(4)], {"factor": 1, "out": np.zeros(4)}, r"does not take \(x: float32, y: float64\)"),
        ([make_array(4)], {}, "`factor` has no default"),
        ([make_array(4)], {"factor": "2"}, "`factor` must be of type Float, got '2'"),
        ([make_array(4)], {"factor": 1, "alpha": 2}, "no attribute `alpha`; it has factor, absolute"),
        ([make_array(4), 2.0], {}, "attributes are given by keyword"),
        ([make_array(4)], {"x": make_array(4)}, "given twice"),
        ([], {"factor": 1}, "requires the input `x`"),
        (
            [make_array(4)],
            {"factor": 1, "out": np.broadcast_to(np.float32(0), 4)},
            "`y` is an output and must be writable",
        ),
        ([make_array(4)], {"factor": 1, "out": (make_array(4), make_array(4))}, "has 1 outputs"),
    ],
)
def test_invalid_argument_is_named_in_the_error(scale, inputs, keywords, expected_message):
    with pytest.raises(ArgumentError, match=expected_message):
        scale(*inputs, **keywords)


def test_lists_optional_inputs_and_attributes_reach_a_generated_struct():
    a = make_array(2, 5)
    b = make_array(10).reshape(2, 5)
    bias = make_array(5, 2)
    blend = load_custom("Blend")
    np.testing.assert_array_equal(blend(xs=[a, b], weights=[2, 0.5]), 2 * a + b / 2 + 6, strict=True)
    np.testing.assert_array_equal(blend(bias, [a], weights=[3], shifts=[]), 3 * a + bias.reshape(2, 5))


def test_each_tiling_key_has_its_branch():
    assert (
        load_custom("Blend")(None, [make_array(3)], weights=[1], sign="minus").tolist() == (-make_array(3) - 6).tolist()
    )
    with pytest.raises(InputError, match=r"chose the key 12, and .* has branches only for 10, 11"):
        load_custom("Blend")(None, [make_array(3)], weights=[1], sign="other")


def test_the_inferred_type_sets_the_macros():
    y = load_custom("Blend")(None, [np.float32([0.25, 0.75])], weights=[1], whole=True)
    np.testing.assert_array_equal(y, np.int32([6, 7]), strict=True)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[1::2, 3::3]])
def test_ignore_contiguous_passes_strides_and_host_code_reads_values(view):
    for x in make_array(12, 20)[view], make_array(20, 12).T[view]:
        np.testing.assert_array_equal(load_custom("Corner")(x, [3, 4]), x[:3, :4])
        np.testing.assert_array_equal(load_custom("Corner")(x, np.array([2, 5])), x[:2, :5])


def test_an_output_with_an_inputs_name_is_changed_in_place():
    base_array = make_array(4, 6)
    view = base_array[:, 1:3]
    total, before = load_custom("Accumulate")(view, 10)
    assert total is view
    np.testing.assert_array_equal(before, make_array(4, 6)[:, 1:3])
    np.testing.assert_array_equal(base_array - make_array(4, 6), [[0, 10, 10, 0, 0, 0]] * 4)
    with pytest.raises(ArgumentError, match="changes `total` in place"):
        load_custom("Accumulate")(view, 10, out=(view.copy(), None))


def test_kernel_that_casts_an_address_gets_aligned_copies():
    base_array = np.zeros(9, np.float32)
    load_custom("Accumulate")(base_array[1:-1], 10)
    load_custom("Accumulate")(base_array[2:], 1)
    assert base_array.tolist() == [0, 10, *[11] * 6, 1]


def test_fractal_nz_is_packed_and_unpacked():
    x = make_array(20, 11)
    raw = np.zeros((2, 32, 8), np.float32)
    padded = np.pad(x, ((0, 12), (0, 5)))
    y, _ = load_custom("Fractals")(x, out=(None, raw))
    np.testing.assert_array_equal(raw, [padded[:, :8], padded[:, 8:]])
    np.testing.assert_array_equal(y, x)
    packed = ascendsim.Formatted(raw.reshape(2, 2, 16, 8).copy(), "FRACTAL_NZ", x.shape)
    np.testing.assert_array_equal(load_custom("Fractals")(packed, out=(None, raw))[0], x)


def test_kernel_computes_an_output_shape():
    x = make_array(10, 9)
    np.testing.assert_array_equal(load_custom("Positives")(x), x[x > 0])


@pytest.mark.parametrize(
    ("user_workspace_bytes", "allocation_bytes", "allocation_name"),
    [
        (32, 2**24 + 32, "`workspace`"),
        (1024 - 2**24, 2**24, "`workspace` (tiling requests 1024 B, without the system's 16 MiB)"),
    ],
)
def test_workspace_has_the_size_that_tiling_requests(user_workspace_bytes, allocation_bytes, allocation_name):
    findings = collect_findings(
        lambda: load_custom("Positives").run(abs(make_array(90)), user_workspace_bytes=user_workspace_bytes).launch
    )
    assert_finding(findings[0], "allocation-overrun", allocation_bytes=allocation_bytes, buffer=allocation_name)
    errors = [(finding.kind, get_line_markers(finding)) for finding in findings if finding.severity == "error"]
    assert errors == [("out-of-bounds", {"store"})]


def test_dynamic_output_is_a_list():
    xs = [make_array(2, 3), make_array(7, 1), make_array(1, 4)]
    for x, y in zip(xs, load_custom("NegateEach")(xs), strict=True):
        np.testing.assert_array_equal(y, -x, strict=True)


def test_partially_written_output_gets_a_warning():
    (finding,) = load_custom("Synced").run(make_array(70)).launch.findings
    assert (finding.kind, finding.severity) == ("uninitialized", "warning")
    assert_finding(finding, "output-not-written", buffer="`y`", uninitialized_bytes=24, buffer_bytes=280)


def test_project_auto_sync_setting_applies():
    np.testing.assert_array_equal(load_custom("Synced")(make_array(64)), make_array(64) * 4)
    (finding,) = collect_findings(lambda: load_custom("Unsynced").run(make_array(64)).launch)
    assert (finding.identifier, get_line_markers(finding)) == ("data-race", {"first", "second"})


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        (0, r"crashed at .*operators.cpp:\d+ \(integer division by zero\)|SetBlockDim .* got 0"),  # Arm does not trap
        (1, r"crashed at .*operators.cpp:\d+ \(SIGSEGV\)"),
        (2, "threw no tiling"),
        (3, "failed:\n  printed a reason"),
        (4, "failed, and logged no reason"),
        (5, "SetBlockDim .* got 0"),
    ],
)
def test_faults_in_host_code_are_errors(fault, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_custom("Faulty")(make_array(4), fault=fault)


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        (None, "defines Synced, .*; choose one with name="),
        ("OnCpu", "is for the AI CPU"),
        ("AllReduce", r"between chips \(HCCL\)"),
        ("HcclHeader", r"hccl_header.cpp:1: the header lib/hccl/hccl.h is missing: .*\(HCCL\)"),
        ("OtherChip", "defined for ascend950, and not for ascend910b; the simulated chips are"),
        (
            "MissingHeader",
            "missing_header.cpp:1: the header absent/tools.h is missing: .* give its directory in include_dirs",
        ),
        ("Misdeclared", "has 2 parameters, and the definition of Misdeclared requires 4"),
        ("MissingKernel", "has no missing_kernel.cpp"),
    ],
)
def test_unsupported_operator_raises_an_error_with_the_reason(name, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_custom(name)(make_array(4))


def test_an_operator_for_the_other_simulated_chip_names_it(scale):
    with ascendsim.Device(soc="Ascend910_9391"), pytest.raises(InputError, match=r'Device\(soc="Ascend910B1"\)'):
        scale(make_array(4), factor=1)


@pytest.mark.parametrize(
    ("directories", "argument", "expected_message"),
    [
        ("", "a", "no such directory"),
        ("a", "a", "it needs op_host/ and op_kernel/"),
        ("a/op_host a/op_kernel", "a/op_kernel", "give its parent directory"),
        ("a/b/op_host a/b/op_kernel", "a", "it contains 1 of them; give one, such as"),
        ("a/op_host a/op_kernel_aicpu", "a", "its kernel is for the AI CPU"),
        ("a/op_api", "a", "it has no op_kernel/"),
    ],
)
def test_directory_that_is_not_a_project_is_rejected_with_the_reason(tmp_path, directories, argument, expected_message):
    for directory in directories.split():
        (tmp_path / directory).mkdir(parents=True)
    with pytest.raises(InputError, match=f"is not an operator project: {expected_message}"):
        ascendsim.load_operator(tmp_path / argument)


def test_flat_project_with_bom_crlf_and_non_ascii_path_runs(tmp_path):
    directory = shutil.copytree(SAMPLES / "flat", tmp_path / "我的 算子")
    include_directory = tmp_path / "include_directory"
    for file in directory.iterdir():
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    include_directory.mkdir()
    (include_directory / "answer.h").write_text("constexpr int ANSWER = 21;")
    answer = ascendsim.load_operator(directory, include_dirs=[include_directory], defines={"TIMES": 2})
    assert answer(out=np.zeros(3, np.int32)).tolist() == [42, 7, 7]
    with pytest.raises(InputError, match="has no InferShape function, so `y` must be given in out="):
        answer()


@pytest.mark.parametrize(
    ("cmake", "config", "auto_sync"),
    [
        ("", {}, True),
        ("", {"auto_sync": False}, False),
        ("", {"auto_sync": {"ascend950": False}}, True),
        ("", {"compile_options": {"ascend910b": ["--cce-auto-sync=off"]}}, False),
        ("add_ops_compile_options(OP_NAME MyOp OPTIONS --cce-auto-sync=off -g)", {}, False),
        ("add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)", {}, False),
        ("add_ops_compile_options(Other OPTIONS --cce-auto-sync=off)", {}, True),
        ("# add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)", {}, True),
        ("add_kernel_sources(COMPUTE_UNITS ascend910b AUTO_SYNC false)", {}, False),
        ("add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)", {}, True),
    ],
)
def test_auto_sync_is_read_from_cmake_and_config(tmp_path, cmake, config, auto_sync):
    file = tmp_path / "scripts/kernel/binary_config/ascendc_config.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps([{"name": "MyOp", **config}]))
    (tmp_path / "CMakeLists.txt").write_text(cmake)
    assert read_kernel_options(layout.Project(tmp_path, tmp_path), "MyOp", "ascend910b").auto_sync is auto_sync


def test_key_encodes_a_uint_argument_as_its_index():
    arguments = tiling_keys.parse_declarations(
        "ASCENDC_TPL_UINT_DECL(a, 4, 0, 2, 1, 3, 8, 9), ASCENDC_TPL_DTYPE_DECL(b, 10, 20)"
    )
    assert tiling_keys.encode_key(arguments, [8, 20]) == 3 | 20 << 4
    assert tiling_keys.decode_key(arguments, 3 | 20 << 4) == [8, 20]
    with pytest.raises(InputError, match="a = 5, and ASCENDC_TPL_ARGS_DECL lists only 1, 2, 3, 8, 9"):
        tiling_keys.encode_key(arguments, [5, 20])
    with pytest.raises(InputError, match="encodes no template arguments"):
        tiling_keys.decode_key(arguments, 7)


def test_example_in_the_manual_matches_numpy(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(extract_code_blocks("operator-projects.md", "python")[0], names)
    x = names["x"]
    gate = names["gate"]
    np.testing.assert_allclose(names["y"], x / (1 + np.exp(-1.5 * x)) * gate, rtol=1e-4, atol=1e-6)
