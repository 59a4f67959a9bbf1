"""The rewriting of preprocessed Ascend C into C++."""

import pytest

from ascendsim.compiler.lexer import get_source_location
from ascendsim.compiler.rewriter import Replacement, apply_replacements, parse_parameter_names, rewrite_source
from ascendsim.runtime.kernel import MIX_1_2
from ascendsim.support.errors import InputError

LINE_MARKER = '\n# 10 "user.cpp"\n'


def rewrite_text(text, registers_kernels=False, inferred_cores=None):
    """Rewrite `text`, which starts at line 10 of user.cpp."""
    return rewrite_source(LINE_MARKER + text, registers_kernels, inferred_cores or {}).removeprefix(LINE_MARKER)


def get_line(rewritten, token):
    text = LINE_MARKER + rewritten
    return get_source_location(text, text.index(token))[1]


def test_replacements_apply_by_offset_and_insertions_keep_their_order():
    replacements = [Replacement(3, 3, "1"), Replacement(3, 3, "0"), Replacement(0, 2, "X")]
    assert apply_replacements("abcd", replacements) == "Xc10d"


@pytest.mark.parametrize(
    ("parameter_list", "expected_names"),
    [
        ("", [""]),
        ("void", [""]),
        ("float* x, const Tiling& tiling", ["x", "tiling"]),
        ("int, unsigned long, const Tiling, ns::Tiling", ["", "", "", ""]),
        ("Pair<int, Pair<int, Box<int>>> pair, int n", ["pair", "n"]),
        ("int sizes[4], int n = max(1, 2), bool less = 1 < 2, char last = ','", ["sizes", "n", "less", "last"]),
        ("float* __restrict x, Arguments... rest", ["x", "rest..."]),
        ('float*\n# 11 "user.cpp"\n x', ["x"]),
    ],
)
def test_parameter_names_are_parsed(parameter_list, expected_names):
    assert parse_parameter_names(parameter_list) == expected_names


def test_kernel_body_becomes_a_closure_over_its_named_parameters():
    assert rewrite_text("__ascendsim_global__ void add(float* x, int, int n) {BODY}") == (
        " void add(float* x, int, int n) { struct ascendsim_tag {}; "
        '::ascendsim::capture<ascendsim_tag, 0, 1>("add", "x,n", [x, n]() mutable {BODY}, x, n); }'
    )


def test_kernel_declaration_only_loses_its_qualifier():
    assert rewrite_text("__ascendsim_global__ void add(float* x);") == " void add(float* x);"


def test_attribute_is_not_taken_for_the_kernel_name():
    assert '>("add", ' in rewrite_text("__ascendsim_global__ __attribute__((noinline)) void add() {}")


@pytest.mark.parametrize(("qualifier", "expected_counts"), [("", "1, 2"), ("__ascendsim_kind__(1, 0)", "1, 0")])
def test_declared_cores_take_precedence_over_inferred_cores(qualifier, expected_counts):
    rewritten = rewrite_text(f"__ascendsim_global__ {qualifier} void ns::add() {{}}", inferred_cores={"add": MIX_1_2})
    assert f"capture<ascendsim_tag, {expected_counts}>" in rewritten


def test_workspace_parameter_is_reserved_before_the_body():
    rewritten = rewrite_text("__ascendsim_global__ void add(__ascendsim_workspace__ char* scratch, int n) {BODY}")
    assert "[scratch, n]() mutable { ::ascendsim::reserve_workspace(scratch);BODY" in rewritten


def test_templates_and_overloads_are_not_registered():
    text = """__ascendsim_global__ void plain(int n, int) {}
        template <class T> __ascendsim_global__ void generic(T n) {}
        __ascendsim_global__ void overloaded(int n) {}
        __ascendsim_global__ void overloaded(float x) {}"""
    rewritten = rewrite_text(text, registers_kernels=True)
    assert rewritten.count("ascendsim_offered_") == 1
    assert '("plain", "n,", &plain);' in rewritten
    assert "ascendsim_offered_" not in rewrite_text(text)


def test_launch_becomes_a_call_and_then_a_launch():
    rewritten = rewrite_text("add<float><<<n >> 1, nullptr, get(s)>>>(x, f(y));")
    assert rewritten == "add<float>(x, f(y)), ::ascendsim::launch(n >> 1, nullptr, get(s));"


def test_multiline_launch_preserves_line_numbers():
    rewritten = rewrite_text("add<<<8,\n nullptr>>>(\nARGUMENT);\nNEXT;")
    assert [get_line(rewritten, token) for token in ("::launch", "ARGUMENT", "NEXT")] == [10, 12, 13]


@pytest.mark.parametrize(
    "text",
    [
        'puts("add<<<1>>>() __ascendsim_global__");',
        'puts(R"tag(" <<< )tag");',
        "friend void operator<<<T>(Stream&, T);",
        "#pragma message <<<\n",
        '\n# 1 "/usr/include/immintrin.h" 3 4\n__bf16 x;',
    ],
)
def test_literals_directives_and_system_headers_are_unchanged(text):
    assert rewrite_text(text) == text


def test_bf16_and_execution_space_are_translated():
    assert rewrite_text("[host, aicore] __bf16 get();") == " bfloat16_t get();"


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("\nadd<<<8;", "user.cpp:11: error: a launch is written"),
        ("add<<<8>>>;", "user.cpp:10: error: a launch is written"),
        ("__ascendsim_global__ void add()\n\n{", "user.cpp:12: error: this '{' is never closed"),
    ],
)
def test_syntax_error_has_the_source_line(text, expected_message):
    with pytest.raises(InputError) as error:
        rewrite_text(text)
    assert str(error.value).startswith(expected_message)


def test_ub_arrays_become_references_in_the_same_number_of_lines():
    rewritten = rewrite_text("__ascendsim_ubuf__ float a[64],\n b[2][8];\n__ascendsim_ubuf__ float* pointer;")
    assert "auto& a = ::ascendsim::local_array<float[64]>(" in rewritten
    assert "auto& b = ::ascendsim::local_array<float[2][8]>(" in rewritten
    assert rewritten.split("\n")[2] == " float* pointer;"
