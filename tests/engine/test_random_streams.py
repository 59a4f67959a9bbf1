"""The engine reports the same races in random instruction streams as a reference model that tracks every byte.

The kernel interprets a program that is passed as an array. Each operation appears on several source lines, and a
program distributes its steps over them, so the lines of a finding identify its steps.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from support import build_kernels, collect_findings, get_line_markers

import ascendsim

PIPES = ["S", "V", "MTE2", "MTE3"]
UB_BLOCKS = 256
GM_BYTES = 8192
SITES_PER_OPERATION = 6
CALL_BY_OPERATION = {
    "fill": "Duplicate(ub[s[1]], 1.0f, bits, s[2], s[3], s[4])",
    "abs": "Abs(ub[s[1]], ub[s[5]], bits, s[2], {s[3], s[6], s[4], s[7]})",
    "load": "DataCopy(ub[s[1]], gm[s[5]], DataCopyParams{s[2], s[3], s[6], s[4]})",
    "store": "DataCopyPad(gm[s[1]], ub[s[5]], DataCopyExtParams{s[2], s[3], s[6], s[4], 0})",
    "get": "ub.GetValue(s[1])",
    "put": "ub.SetValue(s[1], 1.0f)",
}
SITES = [f"{operation}{copy}" for operation in CALL_BY_OPERATION for copy in range(SITES_PER_OPERATION)]
SYNC_OPERATIONS = ["set", "wait", "barrier", "sync"]
SWITCH_CASES = "\n".join(
    f"case {n}: {CALL_BY_OPERATION[site[:-1]]}; break;  // @ {site}" for n, site in enumerate(SITES)
)
SOURCE = f"""
KERNEL interpret(GM_ADDR memory, __gm__ int64_t* programs, int64_t length) {{
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer((__gm__ float*)memory);
    LocalTensor<float> ub(TPosition::VECCALC, 0, {UB_BLOCKS * 8});
    const pipe_t pipes[] = {{PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL}};
    Duplicate(ub, 1.0f, {UB_BLOCKS * 8});
    PipeBarrier<PIPE_ALL>();
    for (int64_t step = 0; step < length; ++step) {{
        const int64_t* s = programs + (GetBlockIdx() * length + step) * 9;
        uint64_t bits[2] = {{uint64_t(s[8]), 0}};
        switch (s[0]) {{
{SWITCH_CASES}
        case {len(SITES)}: set_flag(pipes[s[1]], pipes[s[2]], s[3]); break;
        case {len(SITES) + 1}: wait_flag(pipes[s[1]], pipes[s[2]], s[3]); break;
        case {len(SITES) + 2}: pipe_barrier(pipes[s[1]]); break;
        case {len(SITES) + 3}: SyncAll(); break;
        }}
    }}
}}
"""


@dataclass
class Step:
    """One instruction: its site and arguments for the kernel, and its pipe and bytes for the reference model."""

    site: str
    arguments: tuple = ()
    pipe: str = ""
    reads: frozenset = frozenset()
    writes: frozenset = frozenset()


def get_lane_bytes(start, mask, repeats, block_stride, repeat_stride):
    lanes = [lane for lane in range(64) if mask >> lane & 1]
    addresses = (
        start * 4 + (repeat * repeat_stride + lane // 8 * block_stride) * 32 + lane % 8 * 4
        for repeat in range(repeats)
        for lane in lanes
    )
    return frozenset(("UB", address + byte) for address in addresses for byte in range(4))


def get_row_bytes(memory, start, row_count, size, stride):
    return frozenset((memory, start * 4 + row * stride + byte) for row in range(row_count) for byte in range(size))


def generate_access(rng, operations):
    def draw_integer(low, high):
        return int(rng.integers(low, high))

    operation = operations[draw_integer(0, len(operations))]
    site = f"{operation}{draw_integer(0, SITES_PER_OPERATION)}"
    ub_index = 8 * draw_integer(0, UB_BLOCKS - 90)
    row_count = draw_integer(1, 4)
    if operation in ("fill", "abs"):
        mask = [
            (1 << draw_integer(1, 20)) - 1,
            draw_integer(1, 1 << 62) & draw_integer(1, 1 << 62) & draw_integer(1, 1 << 62) | 2,
        ][draw_integer(0, 2)]
        strides = (draw_integer(1, 3), draw_integer(16, 30))
        source = (8 * draw_integer(0, UB_BLOCKS - 90), draw_integer(0, 3), draw_integer(0, 30))
        writes = get_lane_bytes(ub_index, mask, row_count, *strides)
        reads = get_lane_bytes(source[0], mask, row_count, *source[1:]) if operation == "abs" else frozenset()
        step = Step(site, (ub_index, row_count, *strides, *source, mask), "V", reads, writes)
        return generate_access(rng, operations) if reads & writes else step
    gm_index = draw_integer(0, GM_BYTES // 4 - 400)
    gaps = (draw_integer(0, 9), draw_integer(0, 9))
    if operation == "load":
        size = draw_integer(1, 4)
        ub = get_row_bytes("UB", ub_index, row_count, size * 32, (size + gaps[0]) * 32)
        gm = get_row_bytes("GM", gm_index, row_count, size * 32, (size + gaps[1]) * 32)
        return Step(site, (ub_index, row_count, size, gaps[0], gm_index, gaps[1]), "MTE2", gm, ub)
    if operation == "store":
        size = 4 * draw_integer(1, 20)
        gm = get_row_bytes("GM", gm_index, row_count, size, size + 12 * gaps[0])
        ub = get_row_bytes("UB", ub_index, row_count, size, -(-size // 32) * 32 + gaps[1] * 32)
        return Step(site, (gm_index, row_count, size, 12 * gaps[0], ub_index, gaps[1]), "MTE3", ub, gm)
    index = draw_integer(0, UB_BLOCKS * 8)
    element = get_row_bytes("UB", index, 1, 4, 0)
    return Step(site, (index,), "S", reads=element) if operation == "get" else Step(site, (index,), "S", writes=element)


def generate_program(rng, length, operations, sync_fraction):
    """Return at least `length` steps, of which about `sync_fraction` are flags and barriers."""
    steps = []
    pending = []
    while len(steps) < length:
        sample = rng.random()
        if sample < 1 - sync_fraction:
            steps.append(generate_access(rng, operations))
        elif sample < 1 - sync_fraction * 0.2 and pending and rng.random() < 0.55:
            steps.append(Step("wait", pending.pop(rng.integers(len(pending)))))
        elif sample < 1 - sync_fraction * 0.2:
            flag = (*map(int, rng.permutation(4)[:2]), int(rng.integers(2)))
            if flag not in pending:
                pending.append(flag)
                steps.append(Step("set", flag))
        else:
            steps.append(Step("barrier", (int(rng.integers(1, 5)),)))
    return steps + [Step("wait", flag) for flag in pending]


def has_conflict(first, second, memory=None):
    common_bytes = first.writes & (second.reads | second.writes) | first.reads & second.writes
    return any(memory in (None, byte_memory) for byte_memory, _ in common_bytes)


def find_expected_races(steps, auto_sync):
    """Return the sites of each pair of conflicting, unordered steps, and whether another race implies that one.

    This is the reference model. It uses sets of steps in place of vector clocks.
    """
    finished = {pipe: set() for pipe in PIPES}  # what has finished before the pipe's next step
    issued = defaultdict(set)
    flags = {}
    races = []

    def wait_for_steps(pipe, steps):
        for waiting_pipe in PIPES if pipe == "S" else [pipe]:
            finished[waiting_pipe] |= steps

    for step_index, step in enumerate(steps):
        if step.site == "set":
            flags[step.arguments] = finished[PIPES[step.arguments[0]]] | issued[PIPES[step.arguments[0]]]
        elif step.site == "wait":
            wait_for_steps(PIPES[step.arguments[1]], flags.pop(step.arguments))
        elif step.site == "barrier" and step.arguments[0] < 4:
            finished[PIPES[step.arguments[0]]] |= issued[PIPES[step.arguments[0]]]
        elif step.site in SYNC_OPERATIONS:
            wait_for_steps("S", set(range(step_index)))
        else:
            conflicting = [
                n for n in range(step_index) if has_conflict(steps[n], step) and {steps[n].pipe, step.pipe} != {"S"}
            ]
            for pipe in {steps[n].pipe for n in conflicting if n not in finished[step.pipe]} if auto_sync else ():
                if "S" in (pipe, step.pipe) or pipe == step.pipe == "V":
                    wait_for_steps(step.pipe, finished[pipe] | issued[pipe])
            unordered = [n for n in conflicting if n not in finished[step.pipe]]
            for n in unordered:
                is_implied = any(n in finished[steps[m].pipe] and steps[m].pipe != steps[n].pipe for m in unordered)
                races.append((frozenset({steps[n].site, step.site}), is_implied))
            issued[step.pipe].add(step_index)
    return races


def find_reported_races(interpret, programs, finding_kind, auto_sync=False):
    """Run one program on each core, and return the sites of each finding of `finding_kind`."""
    arguments = np.full((len(programs), max(map(len, programs)), 9), -1, np.int64)
    for core, program in enumerate(programs):
        for step_index, step in enumerate(program):
            arguments[core, step_index, : 1 + len(step.arguments)] = (
                (SITES + SYNC_OPERATIONS).index(step.site),
                *step.arguments,
            )
    with ascendsim.Device(auto_sync=auto_sync):
        findings = collect_findings(
            interpret[len(programs)], np.ones(GM_BYTES, np.uint8), arguments, arguments.shape[1]
        )
    assert {finding.kind for finding in findings} <= {"race", "cross-core-race"}
    return {frozenset(get_line_markers(finding)) for finding in findings if finding.kind == finding_kind}


@pytest.fixture(scope="module")
def interpret():
    return build_kernels(SOURCE).interpret


@pytest.mark.parametrize(("length", "sync_fraction", "program_count"), [(25, 0.3, 60), (150, 0.6, 12), (1500, 0.75, 2)])
def test_intra_core_races_match_reference_model(interpret, length, sync_fraction, program_count):
    rng = np.random.default_rng(length)
    race_count = 0
    for _ in range(program_count):
        program = generate_program(rng, length, list(CALL_BY_OPERATION), sync_fraction)
        expected = find_expected_races(program, auto_sync=False)
        actual = find_reported_races(interpret, [program], "race")
        # An implied race disappears with the fix for another race, so reporting it is optional.
        assert {pair for pair, is_implied in expected if not is_implied} <= actual <= {pair for pair, _ in expected}
        race_count += len(actual)
    assert race_count > 20


def test_complementary_masks_race_only_if_their_bytes_overlap(interpret):
    rng = np.random.default_rng(0)
    outcomes = []
    for _ in range(200):
        lanes = int(rng.integers(1, 1 << 62))
        program = []
        for copy, mask in enumerate((lanes, ~lanes & (1 << 62) - 1)):
            ub_index = int(rng.choice([0, 0, 8, 64]))
            row_count = int(rng.integers(1, 4))
            strides = (1, int(rng.choice([8, 12])))
            writes = get_lane_bytes(ub_index, mask, row_count, *strides)
            program.append(
                Step(f"fill{copy}", (ub_index, row_count, *strides, 0, 0, 0, mask), "V", frozenset(), writes)
            )
        outcomes.append(has_conflict(*program))
        assert bool(find_reported_races(interpret, [program], "race")) == outcomes[-1]
    assert 40 < sum(outcomes) < 160


def test_races_with_auto_sync_match_reference_model(interpret):
    rng = np.random.default_rng(5)
    race_count = 0
    for _ in range(60):
        program = generate_program(rng, 25, list(CALL_BY_OPERATION), 0.3)
        expected = find_expected_races(program, auto_sync=True)
        actual = find_reported_races(interpret, [program], "race", auto_sync=True)
        assert {pair for pair, is_implied in expected if not is_implied} <= actual <= {pair for pair, _ in expected}
        race_count += len(actual)
    assert race_count > 20


@pytest.mark.parametrize(("phases", "length", "program_count"), [(3, 4, 40), (40, 1, 4), (2, 200, 1)])
def test_inter_core_races_match_reference_model(interpret, phases, length, program_count):
    rng = np.random.default_rng(phases)
    race_count = 0
    for _ in range(program_count):
        phase_programs = [
            [generate_program(rng, length, ["load", "store"], 0) for _ in range(3)] for _ in range(phases)
        ]
        expected = {
            frozenset({first.site, second.site})
            for phase in phase_programs
            for one, other in itertools.combinations(phase, 2)
            for first, second in itertools.product(one, other)
            if has_conflict(first, second, "GM")
        }
        cores = [[step for phase in phase_programs for step in (*phase[core], Step("sync"))] for core in range(3)]
        assert find_reported_races(interpret, cores, "cross-core-race") == expected
        race_count += len(expected)
    assert race_count > 3
