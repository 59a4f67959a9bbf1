"""Planning whole models. Each command is a new process, so no matmul plan is cached."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ascendsim import plan
from benchmarks.harness import Measurement, time_best_run

EXAMPLES = Path(__file__).parent.parent / "examples" / "plan"
# DeepSeek-V3's published sizes.
DEEPSEEK_V3 = {
    "model_type": "deepseek_v3",
    "dtype": "bfloat16",
    "quantization_config": {"quant_method": "fp8"},
    "vocab_size": 129280,
    "hidden_size": 7168,
    "num_hidden_layers": 61,
    "first_k_dense_replace": 3,
    "intermediate_size": 18432,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 2048,
    "num_attention_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}
OPTIONS_BY_WORKLOAD = {
    "prefill of 4096": ["--seq", "4096"],
    "decode of 64 x 32768, tp 16": ["--phase", "decode", "--batch", "64", "--seq", "32768", "--tp", "16"],
    "prefill on a tiled chip": ["--seq", "4096", "--soc", str(EXAMPLES / "tiled_chip.json")],
}


def run_benchmarks() -> Iterator[Measurement]:
    """Time the command, then the Python API."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "config.json").write_text(json.dumps(DEEPSEEK_V3))
        command = [sys.executable, "-m", "ascendsim", "plan", "model", directory, "-o", f"{directory}/plan.xlsx"]
        for name, options in OPTIONS_BY_WORKLOAD.items():
            seconds = time_best_run(partial(subprocess.run, command + options, check=True, capture_output=True), 3)
            yield Measurement(f"DeepSeek-V3 with its workbook, {name}, end to end", seconds, target="2 s")
        model_plan = plan.model(DEEPSEEK_V3)
        yield Measurement("its workbook alone", time_best_run(partial(model_plan.save, f"{directory}/plan.xlsx")))
    lengths = iter(range(1000, 2000, 37))
    yield Measurement(
        "`plan.model` of DeepSeek-V3, a new length", time_best_run(lambda: plan.model(DEEPSEEK_V3, seq=next(lengths)))
    )
    block = {"B": 1, "S": 4096, "H": 4096, "A": 32, "H'": 11008, "L": 32, "Q": 16}
    yield Measurement(
        "a Llama-7B layer on a tiled chip", time_best_run(partial(plan.model, block, soc=EXAMPLES / "tiled_chip.json"))
    )
