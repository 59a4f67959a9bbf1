"""The Python names, parameters and attributes that the manual documents. Renaming one breaks users' programs."""

import dataclasses
import inspect
import pkgutil
from annotationlib import Format

import pytest
from support import ROOT

from ascendsim import Finding, plan

NAMES_BY_MODULE = {
    "ascendsim": "Case Device Finding Formatted InputError KernelError Output Random Tolerance load load_operator tune",
    "ascendsim.aclnn": "Error logical_xor logical_xor_get_workspace_size set_repeatable",
    "ascendsim.asc": "ConstExpr GlobalAddress LocalTensor.peek LocalTensorAuto Struct adv jit static_range",
    "ascendsim.asc.lib.host": "BatchMatmulTiling MatmulApiTiling MultiCoreMatmulTiling",
    "ascendsim.asc.runtime.config": "Backend KernelType set_platform",
    "ascendsim.chips": "get",
    "ascendsim.ops": "column_softmax matmul recording",
    "ascendsim.ops.core.contracts": "broadcast promoted typed",
    "ascendsim.ops.core.definitions": "NEW Output operator",
    "ascendsim.ops.core.plans": "Plan.assign Plan.dense Plan.launch Plan.output Plan.workspace",
    "ascendsim.ops.core.tensors": "Tensor",
    "ascendsim.ops.core.types": "FLOATS",
    "ascendsim.ops.core.values": "load sqrt",
    "ascendsim.ops.products": "with_tiling",
    "ascendsim.plan": "Axes Gemm Space.of TilingError Wishes gemm model tile block_range dim_analysis dim_norm "
    "load_config min_multiple_of save_file MBytes KB MB GB TB K M G T",
    "ascendsim.profile": "Profile advise read write",
}

PARAMETERS_BY_CALLABLE = {
    "ascendsim:Case": "name tolerance out refused attributes",
    "ascendsim:Device": "soc auto_sync check profile frequency_mhz l2",
    "ascendsim:Output": "shape dtype",
    "ascendsim:Random": "shape dtype low high mean std special",
    "ascendsim:Tolerance": "rtol atol outliers cap",
    "ascendsim:load": "source include_dirs defines third_party",
    "ascendsim:load_operator": "folder name include_dirs defines third_party",
    "ascendsim:tune": "trial space where include_dirs defines arguments executor",
    "ascendsim.plan:Axes": "m n k",
    "ascendsim.plan:Gemm": "bias_bits",
    "ascendsim.plan:MBytes": "bytes",
    "ascendsim.plan:Wishes": "cores",
    "ascendsim.plan:block_range": "min_block max_block",
    "ascendsim.plan:dim_norm": "tile_num",
    "ascendsim.plan:gemm": "dtype transpose_b soc l2",
    "ascendsim.plan:model": "batch seq phase tp",
}

POSITIONAL_PARAMETERS_BY_CALLABLE = {
    "ascendsim:Device": "soc",
    "ascendsim:Output": "shape dtype",
    "ascendsim:Random": "shape dtype low high",
    "ascendsim:Tolerance": "rtol atol outliers cap",
    "ascendsim:load": "source include_dirs defines",
    "ascendsim:load_operator": "folder name include_dirs defines",
    "ascendsim:tune": "trial space",
    "ascendsim.plan:gemm": "m k n",
}


def get_parameter_names(qualified_name):
    return list(inspect.signature(pkgutil.resolve_name(qualified_name), annotation_format=Format.STRING).parameters)


def find_missing_attributes(value, names):
    return [name for name in names.split() if not hasattr(value, name)]


@pytest.mark.parametrize(("module", "names"), NAMES_BY_MODULE.items(), ids=list(NAMES_BY_MODULE))
def test_module_has_documented_names(module, names):
    assert [name for name in names.split() if pkgutil.resolve_name(f"{module}:{name}") is None] == []


@pytest.mark.parametrize("qualified_name", PARAMETERS_BY_CALLABLE)
def test_callable_has_documented_parameters(qualified_name):
    assert set(PARAMETERS_BY_CALLABLE[qualified_name].split()) <= set(get_parameter_names(qualified_name))


@pytest.mark.parametrize("qualified_name", POSITIONAL_PARAMETERS_BY_CALLABLE)
def test_positional_parameters_keep_their_order(qualified_name):
    expected = POSITIONAL_PARAMETERS_BY_CALLABLE[qualified_name].split()
    assert get_parameter_names(qualified_name)[: len(expected)] == expected


def test_finding_has_documented_fields():
    expected = "kind severity message hint locations kernel cores of_cores count identifier fields"
    assert set(expected.split()) <= {field.name for field in dataclasses.fields(Finding)}


def test_gemm_plan_has_documented_attributes():
    names = "predicted_us tiling utilisation bound busy_us split cores runners_up"
    assert find_missing_attributes(plan.gemm(64, 64, 64), names) == []


def test_model_plan_has_documented_attributes():
    result = plan.model(ROOT / "examples" / "plan")
    for value, names in (
        (result, "predicted_us communication_us us_per_token tokens_per_second notes assumptions save"),
        (result, "parameters active_parameters vision_parameters"),
        (result.memory, "weight_bytes kv_cache_bytes activation_bytes total_bytes capacity_bytes fits"),
        (result.layers[0], "name count predicted_us total_us"),
        (result.operators[0], "name kind shape dtype count total_us predicted_us flops bytes utilisation bound tiling"),
    ):
        assert find_missing_attributes(value, names) == []


def test_pytorch_module_has_documented_names():
    pytest.importorskip("torch")
    assert find_missing_attributes(pkgutil.resolve_name("ascendsim.pytorch"), "TorchOperator bind install") == []
