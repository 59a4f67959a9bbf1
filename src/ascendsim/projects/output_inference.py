"""Infers the count, types and shapes of the outputs that the caller of an operator omitted."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ascendsim.chips import Chip
from ascendsim.host_api.datatypes import DataType
from ascendsim.projects.definitions import TypeCombination
from ascendsim.projects.host_code.contexts import OperatorCall, TensorDescriptor, TensorLists
from ascendsim.projects.host_code.host_library import HostError
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.support.errors import ArgumentError, OutputRequiredError


class ShapeInferenceError(HostError, OutputRequiredError):
    """The InferShape function failed, so the outputs must be given in `out=`."""


class OutputInference:
    """Infers the outputs at `omitted_indexes`, or raises `OutputRequiredError` if the project cannot."""

    def __init__(self, planner: LaunchPlanner, chip: Chip, omitted_indexes: Sequence[int]) -> None:
        self._host = planner.host
        self._name = planner.name
        self._definition = planner.get_definition(chip)
        self._chip = chip
        self._omitted_indexes = omitted_indexes

    def infer_outputs(
        self, call: OperatorCall, candidates: list[TypeCombination]
    ) -> tuple[TypeCombination, TensorLists]:
        """Return the one of `candidates` that has the inferred types, and the descriptors of all outputs."""
        call = replace(call, outputs=self._add_placeholders(call))
        combination = self._select_combination(call, candidates)
        typed_outputs = [
            [replace(tensor, dtype=tensor_type.dtype) for tensor in tensors]
            for tensor_type, tensors in zip(combination.outputs, call.outputs, strict=True)
        ]
        outputs = self._infer_shapes(replace(call, outputs=typed_outputs))
        self._check_shapes(outputs)
        return combination, outputs

    def _add_placeholders(self, call: OperatorCall) -> TensorLists:
        """Give each omitted output one untyped tensor, or if it is dynamic, as many as the first dynamic input has."""
        inputs = zip(self._definition.inputs, call.inputs, strict=True)
        list_length = next((len(tensors) for parameter, tensors in inputs if parameter.dynamic), None)
        outputs = []
        for output, tensors in zip(self._definition.outputs, call.outputs, strict=True):
            count = list_length if output.dynamic else 1
            if tensors:
                outputs.append(tensors)
            elif count is None:
                raise OutputRequiredError(f"the tensor count of `{output.name}` cannot be inferred; give it in out=")
            else:
                outputs.append([TensorDescriptor(DataType.UNDEFINED, ())] * count)
        return outputs

    def _collect_output_types(self, candidates: list[TypeCombination]) -> set[tuple[DataType, ...]]:
        return {tuple(candidate.outputs[index].dtype for index in self._omitted_indexes) for candidate in candidates}

    def _select_combination(self, call: OperatorCall, candidates: list[TypeCombination]) -> TypeCombination:
        """Select one of `candidates`. If their output types differ, the project's InferDataType decides."""
        is_ambiguous = len(self._collect_output_types(candidates)) > 1
        if is_ambiguous and self._host.has_function(self._name, "InferDataType"):
            inferred = self._host.infer_types(self._name, call, self._chip)
            for index in self._omitted_indexes:
                if inferred[index] and inferred[index][0] is not DataType.UNDEFINED:
                    candidates = [item for item in candidates if item.outputs[index].dtype is inferred[index][0]]
            if not candidates:
                type_names = ", ".join(str(types[0]) for types in inferred if types)
                raise ArgumentError(
                    f"{self._name} infers the output types ({type_names}), "
                    "which its definition does not list for these inputs"
                )
        if len(output_types := self._collect_output_types(candidates)) > 1:
            alternatives = " or ".join(sorted(", ".join(map(str, types)) for types in output_types))
            raise OutputRequiredError(
                f"for these inputs the output types of {self._name} can be {alternatives}, "
                "and no InferDataType function selects one; give out="
            )
        return candidates[0]

    def _infer_shapes(self, call: OperatorCall) -> TensorLists:
        """Run the project's InferShape function, or else copy the shapes of the inputs named in Follow."""
        if self._host.has_function(self._name, "InferShape"):
            try:
                return self._host.infer_shapes(self._name, call, self._chip)
            except HostError as error:
                raise ShapeInferenceError(f"{error}\nif the inputs are correct, give out= to skip InferShape") from None
        inputs = {item.name: tensors for item, tensors in zip(self._definition.inputs, call.inputs, strict=True)}
        outputs = list(call.outputs)
        for index in self._omitted_indexes:
            output = self._definition.outputs[index]
            if not (followed_tensors := inputs.get(output.shape_follows)):
                message = f"{self._name} has no InferShape function, so `{output.name}` must be given in out="
                raise OutputRequiredError(str(self._host.make_missing_function_error(message)))
            outputs[index] = followed_tensors
        return outputs

    def _check_shapes(self, outputs: TensorLists) -> None:
        """Reject an inferred shape that has an unknown size, or more elements than the chip has bytes."""
        for index in self._omitted_indexes:
            for tensor in outputs[index]:
                if min(tensor.shape, default=0) < 0 or math.prod(tensor.shape) > self._chip.hbm_bytes:
                    name = self._definition.outputs[index].name
                    raise OutputRequiredError(f"{self._name} infers the shape {tensor.shape} for `{name}`; give out=")
