"""The shadow pass of each instruction family marks exactly the results that depend on uninitialized bits."""

import numpy as np
import pytest
from instruction_harness import (
    FORMS,
    IMAGE_BYTES,
    A,
    B,
    C,
    InstructionHarness,
    create_rng,
    generate_lanes,
    render_call_forms,
)

# Before each call, `x`, `y` and the first 40 floats of `h` are initialized. The rest of UB is not.
SETUP = """
    auto d = D(float);
    auto x = A(float);
    auto y = x[2048];
    auto h = B(float);
    auto fresh = C(float);
    auto n = x[4096].ReinterpretCast<uint32_t>();
    auto bytes = x[6144].ReinterpretCast<uint8_t>();
    uint64_t odd[2] = {0xAAAAAAAAAAAAAAAA, 0};
    uint64_t kept;
    Duplicate(x, 1.0f, 2048);
    Duplicate(y, 2.0f, 2048);
    Duplicate(h, 3.0f, 40);
"""
OFFSETS = "CreateVecIndex(n.ReinterpretCast<int32_t>(), 0, 64); ShiftLeft(n, n, {}u, 64)"
BITS = "Compare(bytes, {}, y, CMPMODE::LT, 64)"
# name: (call, indexes of the destination's initialized floats, index of an uninitialized one)
CASES = {
    "add": ("Add(d, x, h, 64)", range(40), 40),
    "in place": ("Duplicate(d, 0.0f, 35); Exp(d, d, 64)", range(35), 35),
    "old value": ("Duplicate(d, 0.0f, 35); Axpy(d, x, 2.0f, 64)", range(35), 35),
    "long tile": ("Duplicate(h, 3.0f, 777); Axpy(x, h, 2.0f, 1000); Abs(d, x, 1000)", range(0, 777, 8), 777),
    "early gap": ("Duplicate(h[48], 3.0f, 900); Cast(D(half), h, RoundMode(0), 948)", [19, *range(24, 474, 7)], 20),
    "overwritten": ("Add(d, x, fresh, 64); Duplicate(d, 0.0f, 13)", range(13), 13),
    "bit mask": ("Abs(d, x, odd, 1, {1, 1, 8, 8})", range(1, 64, 2), 2),
    "masked uninitialized": ("Abs(d, x, 64); Abs(d, fresh, odd, 1, {1, 1, 8, 8})", range(0, 64, 2), 1),
    "and": (
        "Duplicate(d, 0.0f, 50); Duplicate(d[56], 2.0f, 8); And(D(int16_t), D(int16_t), B(int16_t), 128)",
        range(50),
        56,
    ),
    "and by mask": ("Duplicate(d, 0.0f, 50); And(D(int16_t), C(int16_t), D(int16_t), 128, 1, {})", range(50), 50),
    "strides": ("Abs(d, h, 32, 1, {1, 2, 8, 8})", range(24), 24),
    "broadcast": ("Abs(d, h[32], 64, 1, {1, 0, 8, 8}); Abs(d[64], h, 8, 1, {1, 1, 8, 8})", range(72), 72),
    "narrowed": ("Cast(D(half), h, RoundMode::CAST_NONE, 64)", range(20), 20),
    "widened": ("Cast(D(int64_t), h, RoundMode::CAST_RINT, 64)", range(80), 80),
    "copied": ("DataCopy(d, h, 64)", range(40), 40),
    "compared": ("Compare(D(uint8_t), h, y, CMPMODE::LT, 64)", range(1), 1),
    "uninitialized selection": (BITS.format("h") + "; Select(d, bytes, x, y, SELMODE(2), 64)", range(40), 40),
    "not selected": (BITS.format("x") + "; Select(d, bytes, x, fresh, SELMODE(2), 64)", range(64), 64),
    "selected": (BITS.format("x") + "; Select(d, bytes, h, 0.0f, SELMODE(1), 64)", range(40), 40),
    "register": ("Compare(h, y, CMPMODE::LT, 64, {}); Select<float, SELMODE(0)>(d, x, y, 1, {})", range(40), 40),
    "blocks": ("BlockReduceSum(d, h, 1, 64, 1, 1, 8)", range(5), 5),
    "pairs": ("PairReduceSum(d, h, 1, 64, 1, 1, 8)", range(20), 20),
    "repeat": ("WholeReduceMax(d, h, 40, 1, 1, 1, 8); WholeReduceMax(d[2], h, 41, 1, 1, 1, 8)", range(2), 3),
    "sum": ("ReduceSum(d, h, fresh, 40); ReduceSum(d[1], h, fresh, 41)", range(1), 1),
    "maximum": ("ReduceMax(d, h, fresh, 40, true); ReduceMax(d[2], h, fresh, 41, true)", range(2), 2),
    "brcb": ("Brcb(d, h, 6, {1, 8})", range(0, 320, 7), 320),
    "gather": (OFFSETS.format(3) + "; Gather(d, h, n, 0, 32)", range(20), 20),
    "gatherb": (OFFSETS.format(5) + "; Gatherb(d, h, n, 1, {1, 8})", range(40), 40),
    "gather mask": ("GatherMask(d, h, 1, false, 0, {1, 1, 8, 0}, kept)", range(20), 20),
    "transpose": ("Transpose(D(half), B(half))", [0, 1, 8, 9, 121], 2),
    "sort": (OFFSETS.format(0) + "; Sort32(d, h, n, 2)", range(64), 126),
    "index of sort": ("Sort32(d, x, C(uint32_t), 1)", range(0, 64, 2), 1),
    "dequant": ("SetDeqScale(1.0f, 0, true); CastDequant<int8_t, int16_t, 0, 0>(D(int8_t), B(int16_t), 128)", [35], 40),
    "element": ("d.SetValue(3, 1.0f)", [3], 4),
}
CONTROL_USES = {
    "scalar": "p.out[0] = h.GetValue(p.x)",
    "offset": "Duplicate(n, 0u, 40); Gather(d, x, n, 0, p.x + 1)",
    "pattern": "Duplicate(n, 5u, 1); GatherMask(d, x, n, true, p.x - 7, {1, 1, 8, 0}, kept)",
    "sum register": "ReduceSum(d, h, fresh, p.x + 1); p.out[0] = GetReduceRepeatSumSpr<float>()",
}
# Copies the listed floats of the destination to global memory. Each is first moved to the start of a data block.
STORE = """;
    for (int i = 0; i < p.u; ++i) {
        Duplicate(n, 0u, 1);
        Gather(y, d, n, 4 * ((int*)gm)[i + 64], 1);
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(global<float>(gm), y, DataCopyExtParams(1, 4, 0, 0, 0));
        PipeBarrier<PIPE_ALL>();
    }"""
_SUM_ARGUMENTS = ("half", "D(half), A(half), p.repeats", "1, p.aBlk, p.aRep", None)
# name: (call, bits per dst element, bits per src element, lanes per result)
MASKED_CASES = {
    "abs": (render_call_forms("Abs", "half", "D(half), A(half)", "p.repeats, UNARY"), 16, 16, 1),
    "cast": (
        render_call_forms("Cast", "int8_t, half", "D(int8_t), A(half), RoundMode(0)", "p.repeats, UNARY"),
        8,
        16,
        1,
    ),
    "pair sums": (render_call_forms("PairReduceSum", *_SUM_ARGUMENTS), 16, 16, 2),
    "block sums": (render_call_forms("BlockReduceSum", *_SUM_ARGUMENTS), 16, 16, 16),
}
READ = "; for (int i = 0; i < p.u; ++i) p.out[0] += tensor<uint8_t>(0).GetValue(((int*)gm)[i + 64])"
DEQUANT = "SetDeqScale(1.0f, 0, true); CastDequant<int8_t, int16_t, 1, 0, 1>(D(int8_t), A(int16_t), bits, 2, UNARY)"
HARNESS = InstructionHarness(
    {name: SETUP + call + STORE for name, (call, *_) in CASES.items()}
    | {name: SETUP + call for name, call in CONTROL_USES.items()}
    | {name: call + READ for name, (call, *_) in MASKED_CASES.items()}
    | {"dequant by bits": DEQUANT + READ}
)


def collect_finding_kinds(name, stored=(), loaded=0, **arguments):
    """Run a call with `loaded` bytes of UB initialized, use the elements at `stored`, and return the finding kinds."""
    gm = np.array([0] * 64 + list(stored), np.int32).view(np.uint8)
    findings = HARNESS.collect_findings(
        name, np.zeros(IMAGE_BYTES, np.uint8), gm, loaded=loaded, u=len(stored), **arguments
    )
    return [finding.kind for finding in findings]


@pytest.mark.parametrize("name", CASES)
def test_only_uninitialized_elements_stored_to_global_memory_are_reported(name):
    _, initialized, uninitialized = CASES[name]
    assert collect_finding_kinds(name, initialized) == []
    assert collect_finding_kinds(name, [uninitialized]) == ["uninitialized"]


@pytest.mark.parametrize("name", CONTROL_USES)
def test_uninitialized_address_or_control_value_is_reported(name):
    assert collect_finding_kinds(name, x=39) == []
    assert collect_finding_kinds(name, x=40) == ["uninitialized"]


def check_initialized_bytes(rng, name, initialized, uninitialized, **arguments):
    assert collect_finding_kinds(name, initialized, **arguments) == []
    for byte in rng.permutation(uninitialized)[:12]:
        assert collect_finding_kinds(name, [byte], **arguments) == ["uninitialized"], (byte, arguments)


@pytest.mark.parametrize("name", MASKED_CASES)
def test_only_results_of_initialized_lanes_are_initialized(name):
    """The destination is uninitialized, and the source is initialized up to a random address."""
    rng = create_rng(name)
    _, dst_bits, src_bits, group = MASKED_CASES[name]
    for form in (FORMS[1:] if group > 1 else FORMS) * 6:
        lanes = generate_lanes(rng, form, dst=dst_bits, a=src_bits)
        lanes.arguments["dst"] = C
        loaded = rng.choice([B, A + 32 * rng.integers(40)])
        is_initialized = lanes.get_indexes("a", src_bits) * src_bits // 8 < loaded
        active = lanes.active.reshape(-1, group)
        is_initialized = (is_initialized | ~lanes.active).reshape(-1, group)
        addresses = lanes.get_indexes("dst", dst_bits).ravel() * dst_bits // 8
        if group > 1:
            addresses = C + np.arange(len(active)) * dst_bits // 8
        initialized = addresses[active.any(1) & is_initialized.all(1)]
        check_initialized_bytes(
            rng, name, initialized, np.setdiff1d(addresses, initialized), loaded=loaded, **lanes.arguments
        )


def test_cast_dequant_writes_only_the_lanes_of_a_bit_mask():
    rng = create_rng()
    mask = int.from_bytes(rng.bytes(16), "little")
    lanes = np.array([lane for lane in range(256) if mask >> lane % 128 & 1])
    initialized = C + lanes // 16 * 32 + 16 + lanes % 16
    uninitialized = np.setdiff1d(C + np.arange(256) // 16 * 32 + 16 + np.arange(256) % 16, initialized)
    check_initialized_bytes(
        rng, "dequant by bits", initialized, uninitialized, loaded=B, dst=C, mask=mask, high=mask >> 64
    )
