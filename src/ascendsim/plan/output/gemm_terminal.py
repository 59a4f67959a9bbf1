"""Prints the plan of a matmul."""

from rich.console import Console

from ascendsim.plan.gemm_planner import GemmPlan
from ascendsim.plan.operations import OperationCost
from ascendsim.support.tables import format_significant, print_table, to_plain_text
from ascendsim.tiling.cube_tiling import CubeTiling


def _format_shape(*sizes: int) -> str:
    return "x".join(map(str, sizes))


def _format_candidate(plan: GemmPlan) -> list[str]:
    tiling = plan.tiling
    return [
        format_significant(plan.predicted_us),
        str(plan.cores),
        _format_shape(*plan.split),
        _format_shape(tiling.single_core_m, tiling.single_core_n, tiling.single_core_k),
        _format_shape(tiling.base_m, tiling.base_n, tiling.base_k),
        f"{tiling.step_k_a}, {tiling.step_k_b}",
        plan.bound,
    ]


def _format_tiling(tiling: CubeTiling) -> list[list[str]]:
    groups = {
        "usedCoreNum": [tiling.used_core_num],
        "singleCoreM, singleCoreN, singleCoreK": [tiling.single_core_m, tiling.single_core_n, tiling.single_core_k],
        "baseM, baseN, baseK": [tiling.base_m, tiling.base_n, tiling.base_k],
        "stepM, stepKa, depthA1": [tiling.step_m, tiling.step_k_a, tiling.depth_a1],
        "stepN, stepKb, depthB1": [tiling.step_n, tiling.step_k_b, tiling.depth_b1],
        "dbL0A, dbL0B, dbL0C": [tiling.db_l0a, tiling.db_l0b, tiling.db_l0c],
        "iterateOrder": [tiling.iterate_order],
    }
    return [[names, ", ".join(map(str, values))] for names, values in groups.items()]


def _print_summary(time_us: float, utilization: float, bound: str, console: Console) -> None:
    console.print()
    console.print(
        to_plain_text(
            f"Predicted time: {format_significant(time_us)} us, {utilization:.1%} of peak, bound by {bound}", "bold"
        )
    )


def print_gemm_plan(title: str, plan: GemmPlan, console: Console) -> None:
    """Print the tiling of an Ascend `plan`, the busy time of each resource, and the runners-up."""
    console.print(to_plain_text(title, "bold"), soft_wrap=True)
    print_table(console, "TCubeTiling|", _format_tiling(plan.tiling))
    busy_times = sorted(plan.busy_us.items(), key=lambda item: -item[1])
    busy_rows = [[name, format_significant(us), f"{us / plan.predicted_us:.0%}"] for name, us in busy_times if us]
    print_table(console, "resource|>busy us|>of total", busy_rows)
    candidates = [_format_candidate(candidate) for candidate in (plan, *plan.runners_up)]
    print_table(console, ">us|>cores|split MxNxK|single core|base|stepKa, Kb|bound", candidates)
    _print_summary(plan.predicted_us, plan.utilisation, plan.bound, console)


def print_tiled_gemm_plan(title: str, cost: OperationCost, console: Console) -> None:
    """Print the schedule and the time of a matmul on a tiled chip."""
    console.print(to_plain_text(title, "bold"), soft_wrap=True)
    print_table(console, "schedule|", [[name, str(value)] for name, value in cost.tiling.items()])
    _print_summary(cost.time_us, cost.utilization, cost.bound, console)
