"""Shared test helpers: building small kernels from source text, and reading the markers on a finding's lines."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import ascendsim

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared does not exist")

PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
#define KERNEL extern "C" __global__ __aicore__ void
"""


def write_source_file(text, suffix=".cpp"):
    """Write `text` to a file, and return its path. The path is the same in every run, so that builds are cached."""
    directory = Path(tempfile.gettempdir(), f"ascendsim-tests-{os.getuid()}")
    directory.mkdir(exist_ok=True)
    path = directory / (hashlib.sha256(text.encode()).hexdigest()[:16] + suffix)
    if not path.exists():
        temporary_path = path.with_suffix(f".{os.getpid()}")
        temporary_path.write_text(text)
        temporary_path.replace(path)
    return path


def build_kernels(text, **options):
    """Build kernels that are written as `KERNEL name(...) {...}`. A build takes a second, so put many in one `text`."""
    return ascendsim.load(write_source_file(PRELUDE + text), **options)


def collect_findings(launch, *arguments):
    """Call `launch` with `arguments`, and return its findings whether or not it raises KernelError."""
    try:
        return launch(*arguments).findings
    except ascendsim.KernelError as error:
        return error.findings


def get_line_markers(finding):
    """Return the markers that follow `// @` on the source lines of `finding`."""
    lines = (Path(location.file).read_text().split("\n")[location.line - 1] for location in finding.locations)
    return {marker for line in lines for marker in line.partition("// @")[2].split()}


def run_cli(*arguments, env=None, **options):
    """Run the `ascendsim` command with `env` added to the environment, and capture its output."""
    command = [sys.executable, "-m", "ascendsim", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)


# Helpers for test kernels that have a bug unless their argument `fixed` is true.
CASE_HELPERS = r"""
template <HardEvent event> __aicore__ inline void Order() { SetFlag<event>(0); WaitFlag<event>(0); }
template <class T = float> __aicore__ inline GlobalTensor<T> Bind(GM_ADDR pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)pointer);
    return tensor;
}
#define CASE(name) KERNEL name(GM_ADDR x, GM_ADDR y, bool fixed)
#define BUFFERS(first, second) TPipe pipe; TBuf<> one, two; \
    pipe.InitBuffer(one, first); pipe.InitBuffer(two, second); \
    auto a = one.Get<float>(), b = two.Get<float>(); auto xGm = Bind(x), yGm = Bind(y);
"""
