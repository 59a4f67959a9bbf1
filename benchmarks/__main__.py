"""`python -m benchmarks [TOPIC...]` prints a Markdown table for each topic.

A topic is a module of this package with a function `run_benchmarks` that yields `harness.Measurement` objects.
"""

import importlib
import sys
from pathlib import Path

# Found by text, because importing a topic loads NumPy and the simulator.
TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run_benchmarks(" in path.read_text())

for topic in sys.argv[1:] or TOPICS:
    print(f"\n## {topic}\n\n| work | ms | peer | peer ms | ratio | target |\n|---|---|---|---|---|---|", flush=True)
    for workload, seconds, peer, peer_seconds, target in importlib.import_module(
        f"benchmarks.{topic}"
    ).run_benchmarks():
        comparison = f"{peer_seconds * 1e3:.4g} | {seconds / peer_seconds:.3g}" if peer_seconds else " | "
        print(f"| {workload} | {seconds * 1e3:.4g} | {peer} | {comparison} | {target} |", flush=True)
