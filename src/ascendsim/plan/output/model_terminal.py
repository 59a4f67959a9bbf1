"""Prints the plan of a model."""

from rich.console import Console

from ascendsim.plan.dimensions import GB
from ascendsim.plan.models.results import Layers, Memory, ModelResults, Operator
from ascendsim.support.tables import format_significant, print_table, to_plain_text


def _format_memory(memory: Memory) -> str:
    sizes = {"weights": memory.weight_bytes, "KV cache": memory.kv_cache_bytes, "activations": memory.activation_bytes}
    capacity = f" of {memory.capacity_bytes / GB:g}" if memory.capacity_bytes else ""
    breakdown = ", ".join(f"{name} {size_bytes / GB:,.2f}" for name, size_bytes in sizes.items())
    return f"{memory.total_bytes / GB:,.2f}{capacity} GiB per chip: {breakdown}"


def _format_operator(operator: Operator, model_us: float) -> list[str]:
    fraction = f"{operator.total_us / model_us:.1%}"
    return [
        operator.name,
        operator.shape,
        str(operator.count),
        format_significant(operator.predicted_us),
        fraction,
        operator.bound,
    ]


def _format_layers(layers: Layers) -> list[str]:
    return [
        layers.name,
        str(layers.count),
        format_significant(layers.predicted_us),
        format_significant(layers.total_us),
    ]


def _print_header(plan: ModelResults, console: Console) -> None:
    size = f"{plan.parameters:,} parameters"
    if plan.active_parameters != plan.parameters - plan.vision_parameters:
        size += f", {plan.active_parameters:,} active"
    console.print(to_plain_text(plan.model, "bold") + to_plain_text(f"  {plan.architecture}, {size}"), soft_wrap=True)
    types = plan.dtype if plan.weight_dtype == plan.dtype else f"{plan.dtype} with {plan.weight_dtype} weights"
    console.print(
        to_plain_text(f"{plan.phase} on {plan.soc}: batch {plan.batch}, seq {plan.seq}, tp {plan.tp}, {types}")
    )


def print_model_plan(plan: ModelResults, console: Console) -> None:
    """Print the operators and layers of `plan`, followed by its totals and notes."""
    _print_header(plan, console)
    operators = [_format_operator(operator, plan.predicted_us) for operator in plan.operators]
    print_table(console, "operator|shape|>calls|>us/call|>share|bound", operators)
    print_table(console, "layer|>count|>us/layer|>total us", [_format_layers(layers) for layers in plan.layers])
    console.print()
    rate = (
        f"{format_significant(plan.us_per_token)} us per token, {format_significant(plan.tokens_per_second)} tokens/s"
    )
    console.print(to_plain_text(f"Predicted time: {format_significant(plan.predicted_us)} us; {rate}", "bold"))
    console.print(to_plain_text(f"Memory: {_format_memory(plan.memory)}"))
    if plan.tp > 1:
        console.print(
            to_plain_text(
                f"Communication: {format_significant(plan.communication_us)} us. {plan.assumptions['Communication']}"
            )
        )
    for note in plan.notes:
        console.print(to_plain_text("note: ", "bold yellow") + to_plain_text(note), soft_wrap=True)
