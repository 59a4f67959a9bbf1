"""The constants of a chip's timing model. The files in `timings/` give their values, meanings and sources."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendsim import chips


@dataclass(frozen=True, eq=False)
class Costs:
    """The timing constants of one chip. Each field is a key of its architecture's file in `timings/`."""

    launch_us: float
    launch_us_per_core: float
    launch_us_per_cube: float
    launch_gap_us: float
    queue_depth: int
    signal_cycles: int
    call_cycles: int
    issue_cycles: int
    queue_call_cycles: int
    element_cycles: int
    scalar_miss_cycles: int
    vector_call_cycles: int
    read_write_conflict_cycles: float
    mmad_call_cycles: int
    load_call_cycles: int
    hbm_tb_s: float
    l2_tb_s: float
    write_back_factor: float
    core_bytes_per_cycle: float
    fixpipe_bytes_per_cycle: float
    miss_cycles: float
    far_miss_cycles: float
    far_pitch_bytes: int
    clash_pitch_bytes: int
    clash_factor: float
    copy_cycles: float
    fractal_row_cycles: float
    l1_sharing: float
    read_hit_ns: float
    read_miss_ns: float
    loaded_ns: float
    load_window_us: float
    write_ns: float
    bypass_row_bytes: int
    same_line_bytes: int
    matmul_cycles: dict[str, list[int]]
    local_bytes_per_cycle: dict[str, int]
    repeat_cycles: dict[str, list[int]]

    def estimate_launch_us(self, block_count: Any, kernel_type: str) -> Any:
        """Return the overhead of launching `block_count` concurrent blocks, which can be a NumPy array.

        `kernel_type` is "vector", "cube" or "mix".
        """
        return self.launch_us + block_count * (
            self.launch_us_per_core if kernel_type == "vector" else self.launch_us_per_cube
        )


@functools.cache
def get_costs(soc: str = chips.DEFAULT_SOC) -> Costs:
    """Return the timing constants of the chip `soc`."""
    chip = chips.get(soc)
    values = tomllib.loads((Path(__file__).parent / "timings" / f"{chip.arch}.toml").read_text())
    values["hbm_tb_s"] = values.pop("part_hbm_tb_s").get(chip.name, values["hbm_tb_s"])
    return Costs(**values)
