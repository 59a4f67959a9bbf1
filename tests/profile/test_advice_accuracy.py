"""Each case injects one inefficiency into a kernel. The top advice must name it and predict the speedup of the fix."""

from pathlib import Path

import numpy as np
import pytest
from support import CASE_HELPERS, build_kernels

import ascendsim
from ascendsim.profile import advise

SOURCE = r"""
// Block 0 processes `extra` more tiles than the others. Each tile takes `adds` instructions on sources `gap` apart.
KERNEL stream(GM_ADDR x, GM_ADDR y, int tiles, int tile, int buffers, int adds, int gap, int extra, bool scalar)
{
    auto xGm = Bind(x);
    auto yGm = Bind(y);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, buffers, (2 * tile + 128) * sizeof(float));
    TBuf<> unused;  // keeps the outputs in the same banks with one buffer as with two
    if (buffers == 1) pipe.InitBuffer(unused, (2 * tile + 128) * sizeof(float));
    pipe.InitBuffer(outputs, buffers, (tile + 128) * sizeof(float));
    const int first = GetBlockIdx() ? GetBlockIdx() * tiles + extra : 0;
    const int last = (GetBlockIdx() + 1) * tiles + extra;
    for (int offset = first * tile; offset < last * tile; offset += tile) {
        auto in = inputs.AllocTensor<float>();
        DataCopy(in, xGm[2 * offset], 2 * tile + 64); // @load
        inputs.EnQue(in);
        in = inputs.DeQue<float>();
        auto out = outputs.AllocTensor<float>();
        if (scalar) {
            Order<HardEvent::MTE2_S>();
            Order<HardEvent::MTE3_S>();
            for (int i = 0; i < tile; ++i) out.SetValue(i, in.GetValue(i) + in.GetValue(tile + gap + i)); // @loop
            Order<HardEvent::S_MTE3>();
            Order<HardEvent::S_MTE2>();
        }
        for (int i = 0; i < adds; ++i) {
            Add(out, in, in[tile + gap], tile); // @add
            PipeBarrier<PIPE_V>();
        }
        outputs.EnQue(out);
        inputs.FreeTensor(in);
        out = outputs.DeQue<float>();
        DataCopy(yGm[offset], out, tile);
        outputs.FreeTensor(out);
    }
}

// Loads rows of `length` floats that are `pitch` apart, `rows` in each copy.
KERNEL gather(GM_ADDR x, GM_ADDR y, int copies, int rows, int length, int pitch)
{
    BUFFERS(128 << 10, 32)
    const DataCopyParams shape(rows, length / 8, (pitch - length) / 8, 0);
    for (int copy = 0; copy < copies; ++copy) {
        const int row = copy * rows;
        DataCopy(a[row * length % (32 << 10)], xGm[(GetBlockIdx() * copies * rows + row) * pitch], shape); // @rows
        if ((row + rows) * length % (32 << 10) == 0) PipeBarrier<PIPE_MTE2>();
    }
}
"""
STREAM_ARGUMENTS = {
    "blocks": 48,
    "tiles": 24,
    "tile": 4096,
    "buffers": 2,
    "adds": 8,
    "gap": 64,
    "extra": 0,
    "scalar": False,
}
GATHER_ARGUMENTS = {"blocks": 48, "copies": 16, "rows": 64, "length": 128, "pitch": 128}
# For each kind of advice: the kernel, its slow arguments, its fixed arguments, and the marker of the reported line.
CASES = {
    "idle-cores": ("stream", {"blocks": 8, "tiles": 144}, {}, None),
    "imbalance": ("stream", {"tiles": 23, "extra": 48}, {}, None),
    "double-buffering": ("stream", {"buffers": 1}, {}, "load"),
    "bank-conflicts": ("stream", {"gap": 0, "adds": 16}, {"adds": 16}, "add"),
    "scalar-loops": ("stream", {"scalar": True, "adds": 0, "tiles": 2}, {"adds": 1, "tiles": 2}, "loop"),
    "small-copies": ("gather", {"copies": 1024, "rows": 1}, {}, "rows"),
    "misaligned-copies": ("gather", {"pitch": 136}, {}, "rows"),
}


@pytest.fixture(scope="module")
def profile_kernel():
    """Return a function that profiles a kernel of `SOURCE`, with `overrides` applied to its default arguments."""
    library = build_kernels(CASE_HELPERS + SOURCE)
    x = np.ones(10 << 20, np.float32)
    y = np.zeros(5 << 20, np.float32)

    def run_kernel(name, overrides, l2):
        blocks, *arguments = ({"stream": STREAM_ARGUMENTS, "gather": GATHER_ARGUMENTS}[name] | overrides).values()
        with ascendsim.Device(profile=True, l2=l2):
            return getattr(library, name)[blocks](x, y, *arguments).profile.kernels[0]

    return run_kernel


# With a cold L2, HBM bandwidth limits these two cases both before and after the fix.
COLD_L2_KINDS = [kind for kind in CASES if kind not in ("double-buffering", "small-copies")]


@pytest.mark.parametrize(
    ("kind", "l2"), [(kind, "warm") for kind in CASES] + [(kind, "cold") for kind in COLD_L2_KINDS]
)
def test_top_advice_names_inefficiency_and_predicts_speedup(profile_kernel, kind, l2):
    name, slow_arguments, fixed_arguments, marker = CASES[kind]
    slow = profile_kernel(name, slow_arguments, l2)
    fast = profile_kernel(name, fixed_arguments, l2)
    top_advice = advise(slow)[0]
    assert (top_advice.kind, top_advice.speedup) == (kind, pytest.approx(slow.duration_us / fast.duration_us, rel=0.2))
    assert kind not in [advice.kind for advice in advise(fast) if advice.speedup > 1.1]
    if marker:
        top_line = top_advice.lines[0]
        assert Path(top_line.file).read_text().split("\n")[top_line.line - 1].endswith(f"@{marker}")
