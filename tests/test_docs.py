"""Execute the examples in the READMEs and the manual, and check their links and generated pages."""

import json
import re
import shlex
import shutil
import textwrap

import numpy as np
import pytest
from support import PRELUDE, ROOT, build_kernels, run_cli, write_source_file
from tool_support import extract_code_blocks, find_page, run_shell, run_shell_checked

import ascendsim
from ascendsim import asc, profile
from ascendsim.findings import FindingKind, catalog

DOCS = ROOT / "docs"
READMES = ["README.md", "README.zh-CN.md"]
PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")])

HOST_PROGRAM = """
#include "acl/acl.h"
int main(int, char** argv) {
    aclrtSetDevice(0);
    float* memory[2];
    for (float*& pointer : memory) aclrtMalloc((void**)&pointer, 4096, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(memory[0], 4096, 0, 4096);
    for (int index = 2; argv[index]; ++index) {
%s
    }
    return aclrtSynchronizeStream(nullptr);
}
"""

HIGH_LEVEL_KERNEL = """KERNEL softmax(__gm__ float* out) {
    const uint32_t rows = 8, width = 64, columns = 50, count = rows * width;
    LocalTensor<float> x(TPosition::VECIN, 0, count), y(TPosition::VECIN, 2048, count);
    LocalTensor<float> sums(TPosition::VECIN, 4096, 64), maxima(TPosition::VECIN, 4352, 64);
    LocalTensor<uint8_t> scratch(TPosition::VECIN, 8192, 32768);
    SoftMaxTiling tiling;
    Duplicate(x, 1.f, count);
    %s
    *out = y(0);
}"""


def read_section(page, heading):
    """Return the text of `page` from the level 2 `heading` to the next one."""
    return find_page(page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def read_section_block(page, heading, language):
    """Return the first `language` code block in the section `heading` of `page`."""
    return re.search(f"```{language}\n(.*?)```", read_section(page, heading), re.S)[1]


def read_commands(page):
    """Return the shell blocks of `page` without their comments."""
    return [re.sub(" *#.*", "", script) for script in extract_code_blocks(page, "sh")]


def list_links(page):
    """Return the targets of the relative links in `page`, a path relative to the repository."""
    prose = re.sub(r"(?s)```.*?```|`.*?`|\n    [^\n]*", "", (ROOT / page).read_text())
    return re.findall(r"\]\((?!http)([^)]+)\)", prose)


def is_valid_link(page, link):
    """Return whether the file and the heading that `link` names exist."""
    file_name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / file_name if file_name else ROOT / page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture
def checkout(tmp_path):
    """A directory with a copy of the examples."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.fixture(scope="module")
def findings_program():
    """A program with the broken and the fixed kernel of each finding kind. Its arguments select the kernels."""
    (template,) = extract_code_blocks("findings.md", "cpp")
    sources = []
    launches = []
    for kind in FindingKind:
        diff_lines = read_section_block("findings.md", kind, "diff").splitlines()
        core_count = 2 if "on two cores" in read_section("findings.md", kind) else 1
        for name, excluded_prefix in (f"{kind.name}_broken", "+"), (f"{kind.name}_fixed", "-"):
            body = "\n".join(line[1:] for line in diff_lines if line[0] != excluded_prefix)
            sources.append(template.replace("example", name).replace("// body", body))
            launches.append(f'if (!strcmp(argv[index], "{name}")) {name}<<<{core_count}>>>(memory[0], memory[1]);')
    return write_source_file(PRELUDE + "".join(sources) + HOST_PROGRAM % "\n".join(launches))


def run_kernels(program, *kernel_names, timeout=100):
    return json.loads(run_cli("run", program, "--json", "-", "--timeout", timeout, "--", "run", *kernel_names).stdout)


def test_each_broken_kernel_reports_one_error_of_its_kind(findings_program):
    kinds = [kind for kind in FindingKind if kind is not FindingKind.TIMEOUT]
    report = run_kernels(findings_program, *(f"{kind.name}_broken" for kind in kinds))
    actual = [(finding["kernel"], finding["kind"], finding["severity"]) for finding in report["findings"]]
    assert actual == [(f"{kind.name}_broken", kind, "error") for kind in kinds]


def test_infinite_loop_kernel_reports_timeout(findings_program):
    report = run_kernels(findings_program, "TIMEOUT_broken", timeout=1.5)
    assert [finding["kind"] for finding in report["findings"]] == ["timeout"]


def test_each_fixed_kernel_has_no_findings(findings_program):
    report = run_kernels(findings_program, *(f"{kind.name}_fixed" for kind in FindingKind))
    assert len(report["launches"]) == len(FindingKind)
    assert report["findings"] == []


def test_identifier_page_equals_catalog():
    expected = catalog.format_reference_table() + "\n"
    assert find_page("finding-identifiers.md").read_text() == expected, "regenerate it with `make generated`"


def test_tutorial_commands_give_documented_statuses_and_output(checkout):
    results = [run_shell(script, checkout) for script in extract_code_blocks("tutorial.md", "sh")]
    assert [result.returncode for result in results] == [0, 1, 0, 0, 0], [result.stdout for result in results]
    initial, broken, fixed, profiled, optimized = (result.stdout for result in results)
    success_text, finding_text, advice_text = extract_code_blocks("tutorial.md", "text")

    assert all(success_text in output for output in (initial, broken, fixed, optimized))
    assert fixed == initial
    assert re.search(".*".join(map(re.escape, finding_text.splitlines())), broken, re.S), broken
    assert advice_text.strip() in profiled
    assert (checkout / "report.html").stat().st_size

    (before,) = profile.read(checkout / "before").kernels
    (after,) = profile.read(checkout / "after").kernels
    assert profile.advise(before)[0].kind == advice_text.strip()
    assert after.duration_us < before.duration_us


def test_chinese_pages_have_same_commands_and_output_as_english_pages():
    assert read_commands("README.zh-CN.md") == read_commands("README.md")
    assert read_commands("tutorial.zh-CN.md") == read_commands("tutorial.md")
    assert extract_code_blocks("tutorial.zh-CN.md", "text") == extract_code_blocks("tutorial.md", "text")


def test_readme_setup_commands_name_existing_make_targets():
    targets = re.findall(r"(?m)^make (\w+)", read_commands("README.md")[0])
    assert targets == ["demo", "test"]
    assert set(targets) <= set(re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text()))


def test_readme_commands_succeed_and_write_reports(checkout):
    output = run_shell_checked(read_commands("README.md")[1], checkout)
    assert all(text in output for text in ("24576 sums are right", " passed", "best: tile=", "Predicted time"))
    assert (checkout / "report.html").stat().st_size
    assert (checkout / "plan.xlsx").stat().st_size


def test_readme_finding_equals_run_output(tmp_path):
    (tmp_path / "add.asc").write_text((ROOT / "examples" / "add.asc").read_text().replace("VECOUT", "VECIN"))
    output = run_cli("run", "add.asc", cwd=tmp_path).stderr
    finding = textwrap.indent(output[output.index("error[") :].strip(), "    ")
    for page in READMES:
        assert finding in find_page(page).read_text()


@pytest.mark.parametrize("page", [*READMES, "running.md", "timing-model.md"])
def test_python_example_computes_column_softmax(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    variables = {}
    exec(extract_code_blocks(page, "python")[0], variables)
    assert variables.get("y", variables["x"]).sum(axis=1) == pytest.approx(1, rel=1e-5)


def test_running_guide_commands_succeed_and_write_documented_json(checkout):
    run_shell_checked(extract_code_blocks("running.md", "sh")[0], checkout)
    report = json.loads((checkout / "result.json").read_text())
    assert report["findings"] == []
    assert [launch["kernel"] for launch in report["launches"]] == ["matmul_tiled"]


def test_testing_guide_command_is_executed_by_readme_test():
    assert extract_code_blocks("testing.md", "sh")[0] in read_commands("README.md")[1]


def test_profiling_guide_writes_comparison_and_profile_copy(checkout):
    (checkout / "example.py").write_text(extract_code_blocks("profiling.md", "python")[0])
    run_shell_checked(extract_code_blocks("profiling.md", "sh")[0], checkout)
    assert "pipe-bound" in run_shell_checked("python example.py", checkout)
    assert json.loads((checkout / "comparison.json").read_text())["kernels"][0]["name"] == "add"
    assert list((checkout / "copy").rglob("visualize_data.bin"))


def test_operator_examples_call_record_and_define_operators(tmp_path):
    assertion = "assert out.tolist() == [[0, 1, 1], [1, 0, 0]] and ops.hypot(a + 3, a * 0 + 4)[0] == 5"
    (tmp_path / "example.py").write_text("\n".join([*extract_code_blocks("operators.md", "python"), assertion]))
    assert "ColumnSoftmax" in run_shell_checked("python example.py", tmp_path)


def test_matmul_tiling_example_uses_requested_core_count():
    variables = {}
    exec(extract_code_blocks("matmul.md", "python")[0], variables)
    assert 0 < variables["tiling"].used_core_num <= 24


def test_c_api_example_squares_its_input():
    x = np.arange(256, dtype=np.float32)
    assert ascendsim.load(write_source_file(read_section_block("api.md", "C API", "cpp"))).square[1](x).findings == []
    assert np.array_equal(x, np.arange(256) ** 2)


def test_high_level_cxx_example_computes_softmax():
    output = np.zeros(1, np.float32)
    build_kernels(HIGH_LEVEL_KERNEL % read_section_block("api.md", "High-level vector API", "cpp")).softmax[1](output)
    assert output[0] == pytest.approx(1 / 50, rel=1e-5)


def test_high_level_python_example_computes_rms_norm():
    @asc.jit
    def rms_norm(out):
        x, y, gamma = (asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 2048 * index, 512) for index in range(3))
        scratch = asc.LocalTensor(asc.uint8, asc.TPosition.VECIN, 8192, 32768)
        asc.duplicate(x, 3.0, 512)
        asc.duplicate(gamma, 2.0, 512)
        sizes = {"rows": 8, "width": 64, "columns": 50, "count": 512}
        exec(read_section_block("api.md", "High-level vector API", "python"), {"asc": asc} | sizes | locals())
        asc.GlobalTensor(out).set_value(0, y.get_value(0))

    output = np.zeros(1, np.float32)
    rms_norm[1](output)
    assert output[0] == pytest.approx(2, rel=1e-5)


@pytest.mark.parametrize(
    ("command", "page"),
    [
        ("run", "commands.md"),
        ("test", "commands.md"),
        ("tune", "commands.md"),
        ("analyze", "commands.md"),
        ("plan gemm", "plan-gemm.md"),
        ("plan model", "plan-model.md"),
    ],
)
def test_every_long_option_is_documented(command, page):
    def list_options(text):
        return set(re.findall(r"--(?:no-)?([a-z][a-z\d-]*)", text)) - {"help"}

    help_text = run_cli(*shlex.split(command), "--help", env={"COLUMNS": "300"}).stdout
    assert list_options(help_text)
    assert list_options(help_text) <= list_options(find_page(page).read_text())


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve_to_files_and_headings(page):
    assert [link for link in list_links(page) if not is_valid_link(page, link)] == []


@pytest.mark.parametrize("readme", READMES)
def test_readme_links_to_every_page(readme):
    expected = {page for page in PAGES if page.startswith("docs/") and "tutorial" not in page}
    assert expected <= set(list_links(readme))
