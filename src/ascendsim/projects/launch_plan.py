"""Plans the launch for an operator call: selects the combination of types, runs tiling, and builds the kernel."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ascendsim.chips import Chip
from ascendsim.host_api.datatypes import ND, DataType, is_plain_format
from ascendsim.projects.definitions import OperatorDefinition, TensorType, TypeCombination
from ascendsim.projects.host_code.contexts import OperatorCall, TensorLists
from ascendsim.projects.host_code.host_library import HostError, Tiling, load_host_library
from ascendsim.projects.kernel_code.kernel_options import read_kernel_options
from ascendsim.projects.kernel_code.variants import KernelVariant, build_variant, make_type_macros
from ascendsim.projects.layout import Project, is_same_name
from ascendsim.runtime.launch import MAX_BLOCK_COUNT
from ascendsim.support.errors import ArgumentError, InputError

_MAX_LISTED_COMBINATIONS = 40


@dataclass(frozen=True)
class LaunchPlan:
    """All that a launch needs except the addresses of its tensors."""

    definition: OperatorDefinition
    combination: TypeCombination
    tiling: Tiling
    variant: KernelVariant | None  # None if nothing is launched, because all outputs are empty


def format_tensor_type(dtype: DataType, format_name: str) -> str:
    """Format a type for a message, with its format unless that is ND."""
    return str(dtype) if format_name == ND else f"{dtype} {format_name}"


def make_unsupported_types_error(
    definition: OperatorDefinition, actual_types: Sequence[Sequence[object]]
) -> ArgumentError:
    """Return the error that lists the legal types. `actual_types` describes each tensor of each input and output."""
    parameters = (*definition.inputs, *definition.outputs)
    indexes = [index for index, types in enumerate(actual_types) if types]
    actual = ", ".join(
        f"{parameters[index].name}: {' and '.join(dict.fromkeys(map(str, actual_types[index])))}" for index in indexes
    )
    rows = ((*combination.inputs, *combination.outputs) for combination in definition.combinations)
    legal = dict.fromkeys(
        ", ".join(format_tensor_type(row[index].dtype, row[index].format) for index in indexes) for row in rows
    )
    listing = "".join(f"\n  {row}" for row in list(legal)[:_MAX_LISTED_COMBINATIONS])
    return ArgumentError(f"{definition.name} does not take ({actual}). Convert them to one of:{listing}")


def _matches_types(tensor_types: Sequence[TensorType], tensor_lists: TensorLists) -> bool:
    return all(
        tensor.dtype in (expected.dtype, DataType.UNDEFINED)
        and (tensor.format == expected.format or (is_plain_format(tensor.format) and expected.format == ND))
        for expected, tensors in zip(tensor_types, tensor_lists, strict=True)
        for tensor in tensors
    )


def select_combination(definition: OperatorDefinition, call: OperatorCall) -> TypeCombination:
    """Return the first legal combination that the tensors of `call` match. An UNDEFINED type matches any type."""
    for combination in definition.combinations:
        if _matches_types(combination.inputs, call.inputs) and _matches_types(combination.outputs, call.outputs):
            return combination
    actual_types = [
        [format_tensor_type(tensor.dtype, tensor.format) for tensor in tensors]
        for tensors in (*call.inputs, *call.outputs)
    ]
    raise make_unsupported_types_error(definition, actual_types)


def _select_operator(project: Project, defined_names: list[str], requested_name: str | None) -> str:
    """Return the requested operator; by default, the one named like the project's directory, or the only one."""
    if not defined_names:
        raise InputError(f"no host source in {project.directory} defines an operator for this chip, with OP_ADD")
    for name in defined_names:
        if is_same_name(name, requested_name or project.directory.name):
            return name
    if requested_name or len(defined_names) > 1:
        raise InputError(f"{project.directory} defines {', '.join(defined_names)}; choose one with name=")
    return defined_names[0]


class LaunchPlanner:
    """Plans launches of the operator `name` of `project`. It builds each variant of the kernel once."""

    def __init__(self, project: Project, name: str | None = None) -> None:
        self.project = project
        self.host = load_host_library(project)
        self.name = _select_operator(project, self.host.operator_names, name)
        self._variants: dict[tuple[object, ...], KernelVariant] = {}
        self._build_lock = threading.Lock()

    def get_definition(self, chip: Chip) -> OperatorDefinition:
        return self.host.get_definition(self.name, chip)

    def render_tiling_header(self, key: int | None = None) -> str:
        """Render the structs of BEGIN_TILING_DATA_DEF and the macros that read them, for a kernel."""
        return self.host.tiling_structs.render_header(self.name, key)

    def get_variant(self, combination: TypeCombination, key: int, chip: Chip) -> KernelVariant:
        """Return the kernel for `combination` and the tiling key `key`, and build it on first use."""
        definition = self.get_definition(chip)
        variant_key = (chip.series.name, key, *make_type_macros(definition, combination).values())
        with self._build_lock:
            if variant_key not in self._variants:
                options = read_kernel_options(self.project, self.name, chip.series.name)
                self._variants[variant_key] = build_variant(
                    self.project, options, definition, self.host.tiling_structs, combination, key, chip.architecture
                )
        return self._variants[variant_key]

    def plan_launch(self, call: OperatorCall, chip: Chip, combination: TypeCombination | None = None) -> LaunchPlan:
        """Run tiling for `call`, and select its kernel. `combination` defaults to the first that matches."""
        definition = self.get_definition(chip)
        combination = combination or select_combination(definition, call)
        output_sizes = [math.prod(tensor.shape) for tensors in call.outputs for tensor in tensors]
        if output_sizes and not any(output_sizes) and not definition.launches_when_empty:
            return LaunchPlan(definition, combination, Tiling(0, 0, b"", 0), None)
        tiling = self.host.run_tiling(self.name, call, chip)
        if not 1 <= tiling.blocks <= MAX_BLOCK_COUNT:
            raise HostError(
                f"the tiling function of {self.name} must call SetBlockDim with 1 to {MAX_BLOCK_COUNT} blocks, "
                f"got {tiling.blocks}"
            )
        if tiling.workspace_size > chip.hbm_bytes:
            raise HostError(
                f"the tiling function of {self.name} requests {tiling.workspace_size} B of workspace, "
                f"and the chip has {chip.hbm_bytes} B of global memory"
            )
        return LaunchPlan(definition, combination, tiling, self.get_variant(combination, tiling.key, chip))
