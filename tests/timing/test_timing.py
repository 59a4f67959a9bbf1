"""The timing model, against published measurements and against the bounds that hold for any schedule."""

import numpy as np
import pytest
from finding_support import assert_finding
from support import CASE_HELPERS, build_kernels

import ascendsim
from ascendsim.profile.model import PIPES

SOURCE = r"""
KERNEL adds(uint32_t a, uint32_t b, uint32_t dst, uint32_t block_stride, uint32_t repeat_stride)
{
    LocalTensor<float> all(TPosition::VECIN, 0, 192 * 256);
    Duplicate(all, 0.f, 192 * 256);
    BinaryRepeatParams strides(1, block_stride, 1, 8, repeat_stride, 8);
    for (int i = 0; i < 10; ++i) Add(all[dst / 4], all[a / 4], all[b / 4], 64, 64, strides);
}

KERNEL stream(GM_ADDR x, GM_ADDR y, uint32_t tiles, uint32_t tile, uint32_t buffers, uint32_t abs_count)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, buffers, tile * 4);
    pipe.InitBuffer(out, buffers, tile * 4);
    for (uint32_t i = GetBlockIdx(); i < tiles; i += GetBlockNum()) {
        auto a = in.AllocTensor<float>();
        DataCopy(a, Bind(x)[i * tile], tile);
        in.EnQue(a);
        a = in.DeQue<float>();
        auto b = out.AllocTensor<float>();
        for (uint32_t j = 0; j < abs_count; ++j) Abs(b, a, tile);
        out.EnQue(b);
        in.FreeTensor(a);
        b = out.DeQue<float>();
        DataCopy(Bind(y)[i * tile], b, tile);
        out.FreeTensor(b);
    }
}

KERNEL read(GM_ADDR x, uint32_t tiles, uint32_t passes, bool bypass)
{
    LocalTensor<float> a(TPosition::VECIN, 0, 32768);
    auto from = Bind(x);
    if (bypass) from.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    for (uint32_t pass = 0; pass < passes; ++pass)
        for (uint64_t i = GetBlockIdx(); i < tiles; i += GetBlockNum()) {
            DataCopy(a, from[i * 32768], 32768);
            PipeBarrier<PIPE_MTE2>();
        }
}

KERNEL elements(uint32_t count)
{
    LocalTensor<float> a(TPosition::VECIN, 0, 64);
    Duplicate(a, 1.f, 64);
    for (uint32_t i = 0; i < count; ++i) a.SetValue(2, a.GetValue(0) + a.GetValue(1));
}

KERNEL relay(uint32_t fill_count, bool has_barriers)
{
    LocalTensor<float> a(TPosition::VECIN, 0, 8192);
    for (uint32_t block = 0; block < GetBlockNum(); ++block) {
        if (block == GetBlockIdx())
            for (uint32_t j = 0; j < fill_count; ++j) Duplicate(a, 1.f, 8192);
        if (has_barriers) SyncAll();
    }
}

__aicore__ inline MmadParams MakeMmadParams()
{
    MmadParams params;
    params.m = 128;
    params.n = 256;
    params.k = 64;
    return params;
}

extern "C" __global__ __cube__ void mmads(uint32_t count)
{
    LocalTensor<half> a(TPosition::A2, 0, 128 * 64), b(TPosition::B2, 0, 64 * 256);
    LocalTensor<float> c(TPosition::CO1, 0, 128 * 256);
    for (uint32_t i = 0; i < count; ++i) Mmad(c, a, b, MakeMmadParams());
}

extern "C" __global__ __cube__ void mmads_with_fixpipe(GM_ADDR y, uint32_t count, bool uses_unit_flags)
{
    LocalTensor<half> a(TPosition::A2, 0, 128 * 64), b(TPosition::B2, 0, 64 * 256);
    LocalTensor<float> c(TPosition::CO1, 0, 128 * 256);
    InitConstValue(a, {1, 32, 0, half(1)});
    InitConstValue(b, {1, 64, 0, half(1)});
    Order<HardEvent::MTE1_M>();
    MmadParams mmad = MakeMmadParams();
    FixpipeParamsV220 fixpipe(256, 128, 128, 256, false);
    mmad.unitFlag = uses_unit_flags ? 3 : 0;
    fixpipe.unitFlag = mmad.unitFlag;
    for (uint32_t i = 0; i < count; ++i) {
        Mmad(c, a, b, mmad);
        if (!uses_unit_flags) Order<HardEvent::M_FIX>();
        Fixpipe(Bind(y)[i * 128 * 256], c, fixpipe);
        if (!uses_unit_flags) Order<HardEvent::FIX_M>();
    }
}
"""
TILE_BYTES = 128 << 10  # the size of each copy of `read`


@pytest.fixture(scope="module")
def library():
    return build_kernels(CASE_HELPERS + SOURCE)


def profile_launch(launch, *arguments, **options):
    with ascendsim.Device(profile=True, **options):
        return launch(*arguments).profile.kernels[0]


def find_line(kernel, instruction):
    return next(line for line in kernel.lines if line.instruction == instruction)


# The cycles of an Add with 64 repeats, as published for these addresses and these strides of the first source.
@pytest.mark.parametrize(
    ("layout", "measured"),
    [
        ((0, 0x10100, 0x20000, 1, 8), 86),
        ((0, 0x4000, 0x10000, 1, 8), 150),
        ((0, 0x10100, 0x4000, 1, 8), 86),
        ((0, 0x10100, 0x4020, 1, 8), 135),
        ((0, 0x10100, 0x10100, 0, 8), 86),
    ],
)
def test_bank_conflict_cycles_match_measurements(library, layout, measured):
    line = find_line(profile_launch(library.adds[1], *layout), "Add")
    assert line.calls == 10
    assert line.cycles / 10 == pytest.approx(measured, abs=1)
    assert line.bank_conflict_cycles / 10 == pytest.approx(measured - 86, abs=1)


def test_scalar_loop_takes_34_cycles_per_element(library):
    kernel = profile_launch(library.elements[1], 100_000)
    assert kernel.cores[0].cycles / 100_000 == pytest.approx(34, rel=0.05)
    assert find_line(kernel, "GetValue").calls == 200_000


def test_mmad_takes_522_cycles_per_tile(library):
    core = profile_launch(library.mmads[1], 8).cores[0]
    assert (core.kind, core.operations) == ("cube", 8 * 2 * 128 * 256 * 64)
    assert core.busy["M"] / 8 == pytest.approx(522, rel=0.01)


@pytest.mark.parametrize(("soc", "hit_rate"), [("Ascend910B1", 50), ("Ascend910B4", 0)])
def test_second_pass_hits_only_if_data_fits_in_l2(library, soc, hit_rate):
    x = np.zeros(144 << 20, np.uint8)
    cores = profile_launch(library.read[8], x, x.size // TILE_BYTES, 2, False, soc=soc).cores
    assert [core.l2_hit_rate for core in cores] == [hit_rate] * 8
    assert sum(core.read_bytes for core in cores) == 2 * x.size


@pytest.mark.parametrize(
    ("l2", "bypass", "measured_tb_s"), [("cold", False, 1.49), ("warm", False, 6.0), ("warm", True, 1.49)]
)
def test_all_cores_share_the_measured_bandwidth(library, l2, bypass, measured_tb_s):
    x = np.zeros(144 << 20, np.uint8)
    kernel = profile_launch(library.read[48], x, x.size // TILE_BYTES, 1, bypass, l2=l2)
    assert x.size / max(core.duration_us for core in kernel.cores) / 1e6 == pytest.approx(measured_tb_s, rel=0.05)


def test_double_buffering_overlaps_copy_and_compute(library):
    x, y = np.ones((2, 64 * 8192), np.float32)
    single, double = (profile_launch(library.stream[1], x, y, 64, 8192, buffers, 8).cores[0] for buffers in (1, 2))
    assert single.cycles >= single.busy["MTE2"] + single.busy["V"]
    assert double.cycles == pytest.approx(max(double.busy.values()), rel=0.05)


def test_barriers_serialize_cores(library):
    concurrent, serialized = (
        profile_launch(library.relay[4], 200, has_barriers).cores[0].cycles for has_barriers in (False, True)
    )
    assert serialized == pytest.approx(4 * concurrent, rel=0.02)


def test_extra_blocks_run_in_waves(library):
    one_wave, three_waves = (profile_launch(library.elements[blocks], 100_000).duration_us for blocks in (48, 97))
    assert three_waves == pytest.approx(3 * one_wave, rel=0.01)


def test_unit_flags_overlap_mmad_with_fixpipe(library):
    y = np.empty((20, 128, 256), np.float32)
    (with_event_flags,) = profile_launch(library.mmads_with_fixpipe[1], y, 20, False).cores
    (with_unit_flags,) = profile_launch(library.mmads_with_fixpipe[1], y, 20, True).cores
    assert with_event_flags.cycles == pytest.approx(with_event_flags.busy["M"] + with_event_flags.busy["FIX"], rel=0.03)
    assert with_unit_flags.busy["FIX"] < with_unit_flags.cycles < 1.03 * with_event_flags.busy["FIX"]


def test_duration_scales_with_clock_frequency(library):
    slow, fast = (
        profile_launch(library.elements[1], 100_000, frequency_mhz=frequency_mhz).duration_us
        for frequency_mhz in (900, 1800)
    )
    assert slow == pytest.approx(2 * fast, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_timeline_respects_dependencies_and_is_deterministic(library, seed):
    random = np.random.default_rng(seed)
    blocks, tiles, tile, buffers, abs_count = (int(n) for n in random.integers(1, (60, 300, 200, 3, 4)))
    x, y = np.ones((2, tiles * tile * 8), np.float32)
    arguments = x, y, tiles, tile * 8, buffers, abs_count
    kernel = profile_launch(library.stream[blocks], *arguments, threads=1)
    assert kernel == profile_launch(library.stream[blocks], *arguments, threads=2)
    events = np.sort(kernel.timeline.events, order=["core", "pipe", "start"])
    assert len(events) == tiles * (2 + abs_count)
    for index, core in enumerate(kernel.cores):
        core_events = events[events["core"] == index]
        loads, computes, stores = (
            core_events[core_events["pipe"] == PIPES.index(pipe)] for pipe in ("MTE2", "V", "MTE3")
        )
        assert (loads["end"] <= computes["start"][::abs_count]).all()
        assert (computes["end"][abs_count - 1 :: abs_count] <= stores["start"]).all()
        assert (computes["end"][abs_count - 1 :: abs_count][:-buffers] <= loads["start"][buffers:]).all()
        assert (computes["end"][:-1] <= computes["start"][1:]).all()
        assert core.busy["V"] == pytest.approx((computes["end"] - computes["start"]).sum())
        assert max(core.busy.values()) <= core.cycles


@pytest.mark.parametrize("options", [{"check": False}, {"l2": "hot"}, {"frequency_mhz": 0}])
def test_invalid_profiling_settings_are_rejected(options):
    with pytest.raises(ascendsim.InputError, match=r"(?i)check|l2|clock|frequency_mhz"):
        ascendsim.Device(profile=True, **options)


def test_exceeding_the_event_limit_stops_the_launch(library, monkeypatch):
    monkeypatch.setattr("ascendsim.timing.profiler.MAX_EVENT_COUNT", 8192)
    x, y = np.ones((2, 8 * 5000), np.float32)
    assert profile_launch(library.stream[1], x, y, 2500, 8, 2, 1).duration_us > 0
    with pytest.raises(ascendsim.KernelError) as error:
        profile_launch(library.stream[1], x, y, 5000, 8, 2, 1)
    assert_finding(error.value.findings[0], "profile-too-long", max_instruction_count=8192)


def test_warm_l2_contents_do_not_depend_on_addresses(library):
    halves = np.zeros((2, 16 << 20), np.float32)
    options = {"soc": "Ascend910B4", "l2": "warm"}
    first, second = (
        profile_launch(library.stream[40], *pair, 2048, 8192, 2, 1, **options) for pair in (halves, halves[::-1])
    )
    assert first.duration_us == second.duration_us
