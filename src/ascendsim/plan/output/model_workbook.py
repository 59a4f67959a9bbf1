"""Saves the plan of a model as a workbook: a summary with a chart, then operators, tilings and assumptions."""

import os
from collections.abc import Iterator

from ascendsim.plan.dimensions import GB, MB, G, K
from ascendsim.plan.models.results import ModelResults, Operator
from ascendsim.plan.output.spreadsheet import Row, Sheet, Table, save_file

WORKBOOK_VERSION = 1
MAX_CHARTED_OPERATORS = 12  # the remaining operators are combined in one bar
_UNIT_BY_SUFFIX = {"_us": " (us)", "_bytes": " (B)"}
_TOPIC_LABELS = {"Products": "Matmul"}  # where the label differs from the JSON key


def _iterate_summary_values(plan: ModelResults) -> Iterator[tuple[str, object, str | None]]:
    """Yield the label, value and unit of each row of the summary."""
    memory = plan.memory
    yield "Model", plan.model, None
    yield "Architecture", plan.architecture, None
    yield "Chip", plan.soc, None
    yield "Phase", plan.phase, None
    yield "Batch", plan.batch, "sequences"
    yield "Sequence", plan.seq, "tokens"
    yield "Tensor parallelism", plan.tp, "chips"
    yield "Matmul dtype", plan.dtype, None
    yield "Weight dtype", plan.weight_dtype, None
    yield "Parameters", plan.parameters, "parameters"
    yield "Active parameters", plan.active_parameters, "parameters per token"
    yield "Predicted time", plan.predicted_us, "us"
    yield "Communication", plan.communication_us, "us"
    yield "Time per token", plan.us_per_token, "us"
    yield "Throughput", plan.tokens_per_second, "tokens/s"
    yield "Weights", memory.weight_bytes / GB, "GiB per chip"
    yield "KV cache", memory.kv_cache_bytes / GB, "GiB per chip"
    yield "Activations", memory.activation_bytes / GB, "GiB per chip"
    yield "Memory required", memory.total_bytes / GB, "GiB per chip"
    if memory.capacity_bytes:
        yield "Memory capacity", memory.capacity_bytes / GB, "GiB per chip"
        yield "Fits in memory", "yes" if memory.fits else "no", None


def _make_chart_table(plan: ModelResults) -> Table:
    """Return the slowest operators in descending order, with a bar chart."""
    operators = sorted(plan.operators, key=lambda operator: -operator.total_us)
    bars = [(operator.name, operator.total_us) for operator in operators]
    others = bars[MAX_CHARTED_OPERATORS:]
    if len(others) > 1:
        bars[MAX_CHARTED_OPERATORS:] = [(f"{len(others)} others", sum(us for _, us in others))]
    rows = [{"Operator": name, "Total (ms)": us / K, "Share (%)": us / plan.predicted_us} for name, us in bars]
    return Table(rows, ("Predicted time by operator", "Operator", "Total (ms)"))


def _make_summary_sheet(plan: ModelResults) -> Sheet:
    values = [{"Plan": label, "Value": value, "Unit": unit} for label, value, unit in _iterate_summary_values(plan)]
    layers = [
        {"Layer": layer.name, "Count": layer.count, "Per layer (us)": layer.predicted_us, "Total (us)": layer.total_us}
        for layer in plan.layers
    ]
    return Sheet("Summary", [Table(values), Table(layers), _make_chart_table(plan)], plan.notes)


def _make_operator_row(operator: Operator, model_us: float) -> Row:
    return {
        "Operator": operator.name,
        "Kind": operator.kind,
        "Shape": operator.shape,
        "Type": operator.dtype,
        "Calls": operator.count,
        "Per call (us)": operator.predicted_us,
        "Total (us)": operator.total_us,
        "Share (%)": operator.total_us / model_us,
        "Work (GFLOP)": operator.flops / G,
        "Data (MiB)": operator.bytes / MB,
        "Utilization (%)": operator.utilisation,
        "Bound": operator.bound,
    }


def _format_header(field: str) -> str:
    """Replace the unit suffix of the tiling field `field` with the unit in parentheses."""
    for suffix, unit in _UNIT_BY_SUFFIX.items():
        if field.endswith(suffix):
            return field.removesuffix(suffix) + unit
    return field


def _make_tiling_table(plan: ModelResults, operator_kind: str) -> Table:
    """Return the tilings of one kind of operator. Omit fields that are always 0, like most of a TCubeTiling."""
    operators = [operator for operator in plan.operators if operator.kind == operator_kind]
    fields = [field for field in operators[0].tiling if any(operator.tiling[field] for operator in operators)]
    rows = [
        {f"Operator ({operator_kind})": operator.name}
        | {_format_header(field): operator.tiling[field] for field in fields}
        for operator in operators
    ]
    return Table(rows)


def save_workbook(plan: ModelResults, path: str | os.PathLike[str]) -> None:
    """Write `plan` to the .xlsx file `path`."""
    operators = [_make_operator_row(operator, plan.predicted_us) for operator in plan.operators]
    assumptions = [
        {"Topic": _TOPIC_LABELS.get(topic, topic), "Assumption": text}
        for topic, text in (plan.assumptions | {"Workbook version": WORKBOOK_VERSION}).items()
    ]
    sheets = [
        _make_summary_sheet(plan),
        Sheet("Operators", [Table(operators)]),
        Sheet("Tilings", [_make_tiling_table(plan, kind) for kind in ("gemm", "attention", "vector")]),
        Sheet("Assumptions", [Table(assumptions)]),
    ]
    save_file(sheets, path)
