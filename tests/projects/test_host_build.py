"""Building a project's host code: shared sources, other chips, checkouts and errors."""

import shutil
from pathlib import Path

import pytest

import ascendsim
from ascendsim import chips
from ascendsim.compiler import build_errors
from ascendsim.host_api import architectures
from ascendsim.host_api.datatypes import DataType
from ascendsim.projects import file_index, layout
from ascendsim.projects.host_code import host_library
from ascendsim.projects.host_code.contexts import OperatorCall, TensorDescriptor
from ascendsim.support.errors import InputError, UnsupportedChipError

DEFINITION = """#include "op_common/op_host/util/op_arch_helper.h"
namespace ops {
struct Probe : OpDef {
    explicit Probe(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        opbase::ArchConfigHelper::AddConfigByArch(AICore(), Ops::Base::DAV_2201);
    }
};
OP_ADD(Probe);
}
"""
INFERENCE = """#include "register/op_impl_registry.h"
static ge::graphStatus Infer(gert::InferShapeContext* context) { *context->GetOutputShape(0) = {SIZE}; return 0; }
IMPL_OP_INFERSHAPE(Probe).InferShape(Infer);
"""
CALL = OperatorCall([[TensorDescriptor(DataType.FLOAT, ())]], [[TensorDescriptor(DataType.FLOAT, ())]])
PROJECT = "math/probe"
TILING_SOURCE = f"{PROJECT}/op_host/probe_tiling.cpp"


def render_tiling(key, declarations=""):
    """Render a tiling source whose tiling key is the C++ expression `key`."""
    return f"""#include "register/op_impl_registry.h"
{declarations}
static ge::graphStatus Tile(gert::TilingContext* context) {{ return context->SetTilingKey({key}); }}
IMPL_OP_OPTILING(Probe).Tiling(Tile);
"""


def write_repository(root, files):
    """Write a repository with the operator Probe and `files`, and return the operator's directory."""
    defaults = {"build.sh": "", f"{PROJECT}/op_kernel/probe.cpp": "", f"{PROJECT}/op_host/probe_def.cpp": DEFINITION}
    for name, text in (defaults | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / PROJECT


def load_host(root, files):
    return host_library.load_host_library(layout.find_project(write_repository(root, files)))


def compute_key(loaded):
    return loaded.run_tiling("Probe", CALL, chips.get()).key


def test_tiling_and_inference_are_found_in_shared_directories_and_not_in_a_project_of_the_same_name(tmp_path):
    files = {
        "math/a_probe/op_host/def.cpp": DEFINITION,
        "math/a_probe/op_host/tiling.cpp": render_tiling(1),
        "math/shared/op_host/all_tiling.cpp": render_tiling(2),
        "math/shared/op_host/all_infershape.cpp": INFERENCE.replace("SIZE", "5"),
        "math/shared/op_host/unrelated.cpp": "// IMPL_OP_OPTILING(Probe)\n#error not needed",
    }
    loaded = load_host(tmp_path, files)
    assert compute_key(loaded) == 2
    assert loaded.infer_shapes("Probe", CALL, chips.get())[0][0].shape == (5,)


@pytest.mark.parametrize(
    "declaration",
    ["add_modules_sources(OPTYPE probe DEPENDENCIES shared)", 'set(probe_depends math/shared CACHE INTERNAL "")'],
)
def test_tiling_templates_of_dependencies_are_linked(tmp_path, declaration):
    template = """extern int count;
#define REGISTER_TILING_TEMPLATE(op) static int registered = ++count
REGISTER_TILING_TEMPLATE(Probe);"""
    files = {
        f"{PROJECT}/op_host/CMakeLists.txt": declaration,
        TILING_SOURCE: render_tiling("count", "int count;"),
        "math/shared/op_host/template.cpp": template,
    }
    assert compute_key(load_host(tmp_path, files)) == 1


def test_undefined_symbols_are_resolved_transitively_from_the_source_that_defines_them(tmp_path):
    files = {
        TILING_SOURCE: render_tiling("Compute()", "int Compute();"),
        "math/decoy/op_host/decoy.cpp": "static int Compute() { return 1; }",
        "norm/other/op_host/helpers.cpp": "extern const int limit;\nint Compute()\n{\n    return limit;\n}",
        "common/src/limits.cpp": "extern const int limit = 7;",
    }
    assert compute_key(load_host(tmp_path, files)) == 7


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (f"{PROJECT}/op_host/probe_infershape.cpp", INFERENCE),
        ("math/shared/op_host/all_infershape.cpp", INFERENCE),
        (f"{PROJECT}/op_host/helper.cpp", "\nint Compute() { return SIZE; }"),
        ("common/src/helper.cpp", "\nint Compute() { return SIZE; }"),
    ],
)
def test_compile_error_in_a_needed_source_is_reported_at_its_line(tmp_path, source, text):
    key = "Compute()" if "Compute" in text else "0"
    with pytest.raises(build_errors.BuildError, match=rf"{source}:2:\d+: error: .*SIZE") as caught:
        load_host(tmp_path, {TILING_SOURCE: render_tiling(key, "int Compute();"), source: text})
    assert "undefined reference" not in str(caught.value)


def test_source_that_nothing_needs_may_fail_to_compile(tmp_path):
    loaded = load_host(tmp_path, {TILING_SOURCE: render_tiling(3), f"{PROJECT}/op_host/unused.cpp": "#error unused"})
    assert compute_key(loaded) == 3


def test_symbol_without_a_definition_is_a_typed_link_error(tmp_path):
    files = {TILING_SOURCE: render_tiling("Compute()", "int Compute();"), f"{PROJECT}/op_host/unused.cpp": "int x;"}
    with pytest.raises(build_errors.LinkError, match=r"undefined reference to Compute\(\)") as caught:
        load_host(tmp_path, files)
    assert caught.value.undefined_symbols == ("_Z7Computev",)


@pytest.mark.parametrize("directory", [f"{PROJECT}/op_host/arch35", "math/shared/op_host/arch35"])
def test_class_for_another_chip_that_does_not_compile_links_and_names_the_chip_when_called(tmp_path, directory):
    files = {
        TILING_SOURCE: render_tiling("(new Later)->Plan()", "struct Later { virtual int Plan(); };"),
        f"{directory}/later.cpp": '#include "simt_api/absent.h"\nint Later::Plan() { return 0; }',
    }
    loaded = load_host(tmp_path, files)
    with pytest.raises(InputError, match=r"later.cpp is for Ascend 950, which is not simulated"):
        compute_key(loaded)


def test_predicate_in_another_chips_source_is_called_and_its_tiling_is_trapped(tmp_path):
    later = "int Absent();\nbool IsLater(int rank) { return rank > 0 && Absent(); }"
    files = {
        TILING_SOURCE: render_tiling(
            "IsLater(context->GetInputShape(0)->GetShape().GetDimNum()) ? TileLater() : 6",
            "bool IsLater(int rank);\nge::graphStatus TileLater();",
        ),
        f"{PROJECT}/op_host/arch31/predicate.cpp": later,
        f"{PROJECT}/op_host/arch31/tiling.cpp": "ge::graphStatus TileLater() { return 0; }",
    }
    loaded = load_host(tmp_path, files)
    assert compute_key(loaded) == 6
    with pytest.raises(InputError, match=r"the caller of Absent\(\) is for arch31"):
        loaded.run_tiling("Probe", OperatorCall([[TensorDescriptor(DataType.FLOAT, (1,))]], CALL.outputs), chips.get())


def test_status_function_that_another_chips_predicate_needs_is_compiled(tmp_path):
    files = {
        TILING_SOURCE: render_tiling("IsLater()", "bool IsLater();"),
        f"{PROJECT}/op_host/arch35/predicate.cpp": "unsigned Check();\nbool IsLater() { return Check(); }",
        f"{PROJECT}/op_host/arch35/check.cpp": '#include "graph/types.h"\nge::graphStatus Check() { return 1; }',
    }
    assert compute_key(load_host(tmp_path, files)) == 1


def test_tiling_only_for_another_chip_names_that_chip(tmp_path):
    loaded = load_host(tmp_path, {f"{PROJECT}/op_host/arch35/tiling.cpp": render_tiling(1)})
    with pytest.raises(InputError, match=r"no tiling function for this chip.*\n.*tiling.cpp is for Ascend 950"):
        compute_key(loaded)


def test_source_beside_a_header_may_define_a_symbol_through_a_macro(tmp_path):
    files = {
        TILING_SOURCE: render_tiling("Compute()", '#include "library/compute.h"'),
        "library/compute.h": "int Compute();\n#define CONSTANT(name, value) int name() { return value; }",
        "library/compute.cpp": '#include "compute.h"\nCONSTANT(Compute, 8)',
    }
    assert compute_key(load_host(tmp_path, files)) == 8


def test_graph_sources_are_not_chosen_by_the_operators_own_name(tmp_path):
    directory = tmp_path / "fused_infer" / "op_graph"
    directory.mkdir(parents=True)
    for name in ("fallback_fused_infer.cpp", "fused_infer_graph_infer.cpp"):
        (directory / name).touch()
    assert layout.Project(directory.parent, tmp_path).graph_sources == [directory / "fused_infer_graph_infer.cpp"]


def test_operator_for_another_chip_names_it_even_if_its_tiling_does_not_compile(tmp_path):
    files = {
        f"{PROJECT}/op_host/probe_def.cpp": DEFINITION.replace("DAV_2201", "DAV_3510"),
        TILING_SOURCE: render_tiling("Unknown()"),
    }
    with pytest.raises(UnsupportedChipError, match="Probe is defined for ascend950, ascend350, and not for ascend910b"):
        ascendsim.load_operator(write_repository(tmp_path, files))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("op_host/arch35/tiling.cpp", "Ascend 950"),
        ("op_host/tiling_regbase.cpp", "Ascend 950"),
        ("op_host/tiling_ascend310p.cpp", "Ascend 310P"),
        ("op_host/arch20/tiling.cpp", "arch20 (ascend310p)"),
        ("op_host/arch22/tiling.cpp", None),
    ],
)
def test_path_names_the_chip(path, expected):
    assert architectures.get_other_chip_name(path) == expected


def test_opbase_checkout_supplies_headers_and_sources(tmp_path):
    checkout = "third_party/opbase"
    includes = '#include "op_common/op_host/util/new_helper.h"\n#include "util/math_util.h"'
    files = {
        TILING_SOURCE: render_tiling("NewHelper() + FROM_CHECKOUT", includes),
        f"{checkout}/include/op_common/op_host/util/new_helper.h": "int NewHelper();",
        f"{checkout}/include/op_common/op_host/util/math_util.h": "#define FROM_CHECKOUT 2",
        f"{checkout}/src/op_common/op_host/util/helpers.cpp": "int NewHelper() { return 40; }",
    }
    assert compute_key(load_host(tmp_path, files)) == 42
    shutil.rmtree(tmp_path / checkout)
    with pytest.raises(InputError, match=r"new_helper.h is missing: it is part of opbase; .*--third-party"):
        load_host(tmp_path, {})


def test_dag_header_for_another_chip_is_left_out_without_a_checkout(tmp_path):
    files = {
        TILING_SOURCE: render_tiling(4, '#include "../op_kernel/arch35/dag.h"'),
        f"{PROJECT}/op_kernel/arch35/dag.h": '#include "atvoss/util/dag.h"\nusing Graph = Ops::Base::DAGSch<int>;',
    }
    assert compute_key(load_host(tmp_path, files)) == 4
    files[TILING_SOURCE] = render_tiling("sizeof(Graph)", '#include "../op_kernel/arch35/dag.h"')
    with pytest.raises(InputError, match=r"dag.h:1: the header atvoss/util/dag.h is missing: .*Ascend 950.*\nWithout"):
        load_host(tmp_path, files)


def test_repository_is_walked_once_per_load(tmp_path, monkeypatch):
    roots = []
    walk = file_index.os.walk
    monkeypatch.setattr(file_index.os, "walk", lambda root: roots.append(Path(root)) or walk(root))
    files = {
        TILING_SOURCE: render_tiling("FIRST + SECOND", '#include "first.h"\n#include "second.h"'),
        "norm/a/first.h": "#define FIRST 1",
        "norm/b/second.h": "#define SECOND 2",
    }
    assert compute_key(load_host(tmp_path, files)) == 3
    assert roots == [tmp_path]


TOOLKIT_SOURCE = """
#include "ascendc/host_api/tiling/template_argument.h"
#include "log/log.h"
#include "op_common/op_host/tiling_base_class.h"
#include "op_common/op_host/tiling_base_util.h"
#include "op_common/op_host/util/op_const_def.h"
#include "platform/platform_info.h"
#include "register/op_def_registry.h"
#include "runtime/rt_external_base.h"
#include "tiling/tiling_api.h"
#include "util/math_util.h"
#include "util/shape_util.h"
#include "utils/extern_math_util.h"
using namespace ge;
using namespace Ops::Base;
ASCENDC_TPL_ARGS_DECL(Probe, ASCENDC_TPL_BOOL_DECL(first, 0, 1), ASCENDC_TPL_BOOL_DECL(second, 0, 1));

struct Steps : TilingBaseClass {
    using TilingBaseClass::TilingBaseClass;
    string order;
    char failing = 0;
    graphStatus Record(char step) { order += step; return step == failing ? 9 : 0; }
    graphStatus GetShapeAttrsInfo() override { return Record('s'); }
    graphStatus GetPlatformInfo() override { return Record('p'); }
    bool IsCapable() override { return !Record('c'); }
    graphStatus DoOpTiling() override { return Record('o'); }
    graphStatus DoLibApiTiling() override { return Record('l'); }
    graphStatus GetWorkspaceSize() override { return Record('w'); }
    graphStatus PostTiling() override { return Record('t'); }
    uint64_t GetTilingKey() const override { return 11; }
};
static bool RunsSteps(gert::TilingContext* context, char failing, graphStatus status, string order)
{
    Steps steps(context);
    steps.failing = failing;
    return steps.DoTiling() == status && steps.order == order;
}

#define EXPECT(...) OP_CHECK_IF(!(__VA_ARGS__), OP_LOGE(context, "%s", #__VA_ARGS__), return GRAPH_FAILED)
static graphStatus Tile(gert::TilingContext* context)
{
    switch (context->GetInputShape(0)->GetStorageShape().GetDimNum()) {
    case 1: return Operator().GetInputDesc(0).GetDataType();
    case 2: REPORT_PREDEFINED_ERR_MSG("EZ1", {"name", "reason"}, {"x", "too large"}); return GRAPH_FAILED;
    case 3: OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON("Probe", "x", "rank " + std::to_string(3)); return GRAPH_FAILED;
    }
    fe::PlatformInfo platform;
    fe::OptionalInfo optional;
    EXPECT(fe::PlatformInfoManager::Instance().GetPlatformInfoWithOutSocVersion(platform, optional) == SUCCESS);
    EXPECT(platform.str_info.short_soc_version == "Ascend910B" && platform.ai_core_spec.ub_size == 192 * 1024);
    EXPECT(platform.ai_core_intrinsic_dtype_map.count("Intrinsic_fix_pipe_l0c2out"));
    EXPECT(platform.soc_info.arch_type == 2201 && GET_TPL_TILING_KEY(true, false, ) == 1);
    map<string, string> section;
    EXPECT(context->GetPlatformInfo()->GetPlatformRes("SoCInfo", section) && section["vector_core_cnt"] == "48");
    char text[6];
    EXPECT(rtGetSocSpec("version", "NpuArch", text, sizeof text) == 0 && string(text) == "2201");
    EXPECT(strcat_s(text, sizeof text, "a") == EOK && strcat_s(text, sizeof text, "b") != EOK);
    EXPECT(sprintf_s(text, sizeof text, "%d", 12345) == 5 && sprintf_s(text, sizeof text, "%d", 123456) == -1);
    EXPECT(DT_FLOAT == 0 && DAV_9201 == NpuArch(9201) && string(GetSafeStr(GetOpInfo(context))) == "Probe");
    EXPECT(int(matmul_tiling::DataType::DT_BF16) == 27 && int(matmul_tiling::DataType::DT_FLOAT8_E8M0) == 38);
    EXPECT(CeilAlign(17u, AscendC::BLOCK_CUBE) == 32 && CeilAlign(1u, AscendC::ONE_BLK_SIZE) == 32);
    const gert::Shape scalar, matrix = {2, 3};
    EXPECT(EnsureNotScalar(scalar) == gert::Shape({1}) && &EnsureNotScalar(matrix) == &matrix);
    EXPECT(CheckAxisBounds(2, -2) && !CheckAxisBounds(2, 2) && CheckAxisBounds(0, 0) && !CheckAxisBounds(0, -1));
    EXPECT(MurmurHash("ab", 2) == MurmurHash("abc", 2) && MurmurHash("ab", 2) != MurmurHash("ac", 2));
    EXPECT(IntegerChecker<uint8_t>::Compat(255) && !IntegerChecker<uint8_t>::Compat(-1));
    EXPECT(RunsSteps(context, 'c', GRAPH_PARAM_INVALID, "spc") && RunsSteps(context, 'l', 9, "spcol"));
    EXPECT(context->GetTilingKey() == 0 && RunsSteps(context, 0, GRAPH_SUCCESS, "spcolwt"));
    return GRAPH_SUCCESS;
}
IMPL_OP_OPTILING(Probe).Tiling(Tile);
"""


@pytest.fixture(scope="module")
def toolkit_host(tmp_path_factory):
    return load_host(tmp_path_factory.mktemp("toolkit"), {TILING_SOURCE: TOOLKIT_SOURCE})


def test_toolkit_helpers_give_the_expected_values(toolkit_host):
    assert compute_key(toolkit_host) == 11


@pytest.mark.parametrize(
    ("rank", "expected_message"),
    [
        (1, "calls ge::Operator::GetInputDesc, which ascendsim does not model"),
        (2, "error EZ1: name=x, reason=too large"),
        (3, r"probe_tiling.cpp:\d+: invalid argument x; rank 3"),
    ],
)
def test_toolkit_failures_name_their_cause(toolkit_host, rank, expected_message):
    call = OperatorCall([[TensorDescriptor(DataType.FLOAT, (1,) * rank)]], CALL.outputs)
    with pytest.raises(InputError, match=expected_message):
        toolkit_host.run_tiling("Probe", call, chips.get())


KEY_REGISTRY = """
using OpBankKeyConvertFun@ = std::function<int()>;
using OpBankParseFun@ = std::function<int(int)>;
using OpBankLoadFun@ = std::function<int(int, int)>;
struct OpBankKeyFuncInfo@ {
    explicit OpBankKeyFuncInfo@(const ge::AscendString&);
    void SetOpConvertFunc@(const OpBankKeyConvertFun@&), SetOpParseFunc@(const OpBankParseFun@&);
    void SetOpLoadFunc@(const OpBankLoadFun@&);
    const OpBankKeyConvertFun@& GetBankKeyConvertFunc@() const;
    const OpBankParseFun@& GetBankKeyParseFunc@() const;
    const OpBankLoadFun@& GetBankKeyLoadFunc@() const;
    ge::AscendString optype@_;
    OpBankKeyConvertFun@ convert_func@_;
    OpBankParseFun@ parse_func@_;
    OpBankLoadFun@ load_func@_;
};
struct OpBankKeyFuncRegistry@ {
    OpBankKeyFuncRegistry@(const ge::AscendString&, const OpBankKeyConvertFun@&);
    OpBankKeyFuncRegistry@(const ge::AscendString&, const OpBankParseFun@&, const OpBankLoadFun@&);
    static std::unordered_map<ge::AscendString, OpBankKeyFuncInfo@>& RegisteredOpFuncInfo@();
};
"""
TILING_REGISTRY = """
struct TuningTilingDef { ge::AscendString GetClassName() const; ge::AscendString class_name_; };
using TuningTilingDefConstructor = std::shared_ptr<TuningTilingDef> (*)();
struct TuningTilingClassFactory {
    static std::map<ge::AscendString, TuningTilingDefConstructor>& RegisterInfo();
    static void RegisterTilingData(const ge::AscendString&, TuningTilingDefConstructor);
    static std::shared_ptr<TuningTilingDef> CreateTilingDataInstance(const ge::AscendString&);
};
"""


def test_tuning_registries_that_the_repository_declares_are_defined(tmp_path):
    declarations = """#include "register/tuning_bank_key_registry.h"
#include "register/tuning_tiling_registry.h"
using namespace tuningtiling;
static OpBankKeyFuncRegistryV2 convert("Probe", [] { return 30; });
static OpBankKeyFuncRegistryV2 parse("Probe", [](int value) { return value; }, nullptr);
static int Query()
{
    using Factory = TuningTilingClassFactory;
    Factory::RegisterTilingData("Probe", [] { return std::make_shared<TuningTilingDef>(); });
    if (!Factory::CreateTilingDataInstance("Probe") || Factory::CreateTilingDataInstance("Other")) return 0;
    const auto& entry = OpBankKeyFuncRegistryV2::RegisteredOpFuncInfoV2().at("Probe");
    return entry.GetBankKeyConvertFuncV2()() + entry.GetBankKeyParseFuncV2()(4);
}"""
    bodies = {"bank_key": KEY_REGISTRY.replace("@", "") + KEY_REGISTRY.replace("@", "V2"), "tiling": TILING_REGISTRY}
    files = {TILING_SOURCE: render_tiling("Query()", declarations)}
    for name, body in bodies.items():
        header = f'#include "graph/ascend_string.h"\nnamespace tuningtiling {{ {body} }}'
        files[f"common/inc/op_host/register/tuning_{name}_registry.h"] = header
    assert compute_key(load_host(tmp_path, files)) == 34
