"""Plans every operator of a language model, and totals their time and memory."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ascendsim import chips
from ascendsim.plan.backends import Backend
from ascendsim.plan.backends.ascend import AscendBackend
from ascendsim.plan.config_reader import ConfigReader, ConfigSource, is_hardware_file
from ascendsim.plan.dimensions import GB, block_range, require_integer
from ascendsim.plan.models.networks import Network, read_network
from ascendsim.plan.models.results import Layers, Memory, ModelResults, Operator
from ascendsim.plan.models.stages import ShardingError, Stage, Step, Workload
from ascendsim.plan.operations import OPERATOR_KINDS, MatmulOp, OperationCost, count_bytes
from ascendsim.support.errors import InputError
from ascendsim.tiling.rules import TilingError
lazy from ascendsim.plan.backends.tiled import TiledBackend
lazy from ascendsim.plan.output.model_workbook import save_workbook

PHASES = ("prefill", "decode")


@dataclass(frozen=True)
class ModelPlan(ModelResults):
    """The result of `model`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan to `path` as an Excel workbook."""
        save_workbook(self, path)


def _create_backend(soc: ConfigSource) -> Backend:
    if isinstance(soc, str) and not is_hardware_file(soc):
        return AscendBackend(soc)
    return TiledBackend(soc)


def _sum_over_steps(stages: list[Stage], get_value: Callable[[Step], int]) -> int:
    return sum(stage.repeats * get_value(step) for stage in stages for step in stage.steps)


def _estimate_memory(network: Network, workload: Workload, capacity_bytes: int | None) -> Memory:
    """Estimate the memory that one chip needs for `workload`."""
    stages = network.build_stages(workload)
    vision_bytes = count_bytes(network.vision_parameters, workload.precision.dtype)
    weight_bytes = _sum_over_steps(stages, lambda step: step.weight_bytes) + vision_bytes
    cache_bytes = _sum_over_steps(stages, lambda step: step.cache_bytes)
    activation_bytes = max(step.operation.activation_bytes for stage in stages for step in stage.steps)
    total_bytes = weight_bytes + cache_bytes + activation_bytes
    fits = None if capacity_bytes is None else total_bytes <= capacity_bytes
    return Memory(weight_bytes, cache_bytes, activation_bytes, total_bytes, capacity_bytes, fits)


def _iterate_valid_tp(network: Network, workload: Workload) -> Iterator[int]:
    """Yield each tensor parallel size that `network` supports, in ascending order."""
    for tp in block_range(network.query_heads):
        try:
            network.build_stages(workload._replace(tp=tp))
        except ShardingError:
            continue
        yield tp


def _suggest_tp(network: Network, workload: Workload, capacity_bytes: int) -> str:
    """Return a sentence that names the smallest tensor parallel size with which the model fits."""
    for tp in _iterate_valid_tp(network, workload):
        if _estimate_memory(network, workload._replace(tp=tp), capacity_bytes).fits:
            return f"It fits with --tp {tp}."
    return "It does not fit with any --tp."


def _generate_notes(network: Network, workload: Workload, backend: Backend, memory: Memory) -> Iterator[str]:
    """Yield the warnings that apply to this particular plan."""
    if memory.capacity_bytes and not memory.fits:
        yield (
            f"The model does not fit: each chip needs {memory.total_bytes / GB:,.1f} GiB, and {backend.name} has "
            f"{memory.capacity_bytes / GB:g} GiB. {_suggest_tp(network, workload, memory.capacity_bytes)} "
            "The predicted times assume enough memory."
        )
    if 0 < network.max_positions < workload.seq:
        yield f"seq = {workload.seq} exceeds the config's limit of {network.max_positions} positions."
    precision = workload.precision
    if precision.weight_dtype in ("fp8", "fp4") and isinstance(backend, AscendBackend):
        yield (
            f"{backend.name} cannot multiply {precision.weight_dtype}, so the weights are converted to "
            f"{precision.matmul_dtype} as they are read. Use --dtype int8 for W8A8."
        )
    yield from network.notes


def _describe_assumptions(network: Network, workload: Workload, backend: Backend) -> dict[str, str]:
    """Return the assumptions of the plan by topic."""
    precision = workload.precision
    communication = (
        "An all-reduce follows each attention and MLP. If the model has a vocabulary, an all-reduce follows the "
        "embedding and an all-gather collects the logits. None overlaps computation. Pipeline, data and expert "
        "parallelism are not planned."
    )
    general = {
        "Types": f"The {'experts' if precision.experts_only else 'projections'} have {precision.weight_dtype} weights "
        f"and compute in {precision.matmul_dtype}. Other weights, activations and the KV cache are {precision.dtype}.",
        "Memory": "Weights, the KV cache, and the largest activations of any operator. The runtime's own memory and "
        "the workspaces of operators are not counted.",
        "Communication": communication if workload.tp > 1 else "None between chips, because tp is 1.",
    }
    return network.assumptions | general | backend.describe_assumptions(workload.tp)


def _plan_step(step: Step, backend: Backend) -> OperationCost:
    try:
        return backend.plan_operation(step.operation, step.fused)
    except TilingError as error:
        raise TilingError(f"{step.name} ({step.operation.shape}) cannot be planned: {error}") from None


def _summarize_operator(step: Step, call_count: int, cost: OperationCost) -> Operator:
    operation = step.operation
    weight_dtype = operation.weight_dtype if isinstance(operation, MatmulOp) else operation.dtype
    return Operator(
        name=step.name,
        kind=OPERATOR_KINDS[type(operation)],
        shape=operation.shape,
        dtype=operation.dtype if weight_dtype == operation.dtype else f"{operation.dtype} x {weight_dtype}",
        count=call_count,
        predicted_us=cost.time_us,
        total_us=call_count * cost.time_us,
        flops=operation.flops + (step.fused.flops if step.fused else 0),
        bytes=operation.moved_bytes,
        utilisation=cost.utilization,
        bound=cost.bound,
        tiling=cost.tiling,
    )


def _plan_stages(stages: list[Stage], backend: Backend) -> tuple[list[Layers], list[Operator]]:
    """Plan every step of `stages`. A step that occurs in several stages is planned and listed once."""
    call_counts = Counter[Step]()
    for stage in stages:
        for step in stage.steps:
            call_counts[step] += stage.repeats
    costs = {step: _plan_step(step, backend) for step in call_counts}
    layers = []
    for stage in stages:
        stage_us = sum(costs[step].time_us for step in stage.steps)
        layers.append(Layers(stage.name, stage.repeats, stage_us, stage.repeats * stage_us))
    return layers, [_summarize_operator(step, count, costs[step]) for step, count in call_counts.items()]


def model(
    config: ConfigSource,
    batch: int | None = None,
    seq: int | None = None,
    phase: str = "prefill",
    tp: int = 1,
    soc: ConfigSource = chips.DEFAULT_SOC,
    dtype: str | None = None,
    weight_dtype: str | None = None,
) -> ModelPlan:
    """Plan the prefill of `batch` prompts of `seq` tokens, or one decode step with contexts of `seq` tokens.

    `config` is a Hugging Face config or a model file of LLMPerf-for-TiledArch: a file, its directory or a dict. `tp` is
    the number of chips that share each layer. `soc` is an Ascend chip's name, or a tiled chip's hardware file.
    `dtype` and `weight_dtype` have the same meanings as in `gemm`.
    """
    if phase not in PHASES:
        raise InputError(f"phase must be {' or '.join(map(repr, PHASES))}, got {phase!r}")
    reader = ConfigReader.from_source(config, "the config")
    backend = _create_backend(soc)
    network = read_network(reader, dtype, weight_dtype)
    batch = network.default_batch if batch is None else require_integer(batch, "batch")
    seq = network.default_seq if seq is None else require_integer(seq, "seq")
    workload = Workload(batch, seq, phase, require_integer(tp, "tp"), network.precision)
    try:
        stages = network.build_stages(workload)
    except ShardingError as error:
        valid_tp = ", ".join(map(str, _iterate_valid_tp(network, workload)))
        raise reader.make_error(f"{error}; for this model, tp must be one of {valid_tp}") from None
    layers, operators = _plan_stages(stages, backend)
    memory = _estimate_memory(network, workload, backend.memory_bytes)
    unsharded = network.build_stages(workload._replace(tp=1))
    return ModelPlan(
        model=reader.source,
        architecture=network.architecture,
        soc=backend.name,
        phase=phase,
        batch=batch,
        seq=seq,
        tp=workload.tp,
        dtype=workload.precision.matmul_dtype,
        weight_dtype=workload.precision.weight_dtype,
        predicted_us=sum(layer.total_us for layer in layers),
        tokens=workload.tokens,
        parameters=_sum_over_steps(unsharded, lambda step: step.parameters) + network.vision_parameters,
        active_parameters=_sum_over_steps(unsharded, lambda step: step.parameters - step.inactive_parameters),
        vision_parameters=network.vision_parameters,
        memory=memory,
        layers=layers,
        operators=operators,
        notes=list(_generate_notes(network, workload, backend, memory)),
        assumptions=_describe_assumptions(network, workload, backend),
    )
