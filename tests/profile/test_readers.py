"""Reading the files of msprof and of the CANN simulator, and errors for invalid files."""

import csv
import io
import random
import struct

import numpy as np
import pytest
from profile_samples import (
    CSV_FILES,
    create_mixed_binary,
    create_occupancy,
    create_simulated_kernel,
    encode_block,
    write_csv_files,
    write_json,
)

from ascendsim import InputError
from ascendsim.profile import Profile, input_files, read, report, write


def read_single_kernel(path, data=None):
    """Return the only kernel in `path`, after writing `data` to it if that is provided."""
    if data is not None:
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    (kernel,) = read(path).kernels
    return kernel


@pytest.mark.parametrize("memory", ["GM", "HBM"])
def test_core_load_is_derived_without_occupancy_block(tmp_path, memory):
    kernel = read_single_kernel(tmp_path / "a.bin", create_mixed_binary(memory))
    assert (kernel.name, kernel.duration_us, kernel.frequency_mhz, kernel.predicted) == ("gemm", 22.5, 1650, False)
    assert [(core.name, core.cycles, core.bytes, core.l2_hit_rate) for core in kernel.cores] == [
        ("cube0", 33000, 120 * 128, None),
        ("vector0", 16500, 7 * 128, None),
        ("vector1", 29700, None, None),
    ]
    assert kernel.cores[0].busy == {"M": 9000, "MTE2": 12000, "FIX": 800}


def test_frequency_is_inferred_from_legacy_durations(tmp_path):
    cycles = [10970, 11963, 5794, 12401, 7001]
    detail = [{"block_id": index, "duration": [float(np.float32(count / 1650))]} for index, count in enumerate(cycles)]
    base = {"name": "sin", "op_type": "vector", "block_dim": 5, "mix_block_dim": -1, "block_detail": detail}
    assert [core.cycles for core in read_single_kernel(tmp_path / "a.bin", encode_block(5, base)).cores] == cycles


def test_summed_occupancy_cores_are_not_merged_with_block_details(tmp_path):
    graph = [{"core_no": index, "Vector": {"cycle": 10, "total_cycles": 100}} for index in range(3)]
    data = (
        encode_block(8, {"core_memory_map": graph})
        + encode_block(0x33, b"unknown")
        + encode_block(12, create_occupancy([200, 100]))
    )
    assert [(core.cycles, core.busy) for core in read_single_kernel(tmp_path / "a.bin", data).cores] == [
        (200, {}),
        (100, {"V": 10}),
    ]


def rewrite_csv(text, order=1, **dialect):
    """Rewrite CSV `text` in another `dialect`, as a spreadsheet would. An `order` of -1 reverses the columns."""
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(row[:-1][::order] for row in csv.reader(io.StringIO(text)))
    return out.getvalue()


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: rewrite_csv(text).encode("utf-8-sig"),
        lambda text: rewrite_csv(text, -1, quoting=csv.QUOTE_ALL).encode(),
        lambda text: rewrite_csv(text, delimiter=";").rstrip().encode(),
        lambda text: rewrite_csv(text, delimiter="\t").encode("utf-16"),
        lambda text: text.replace("(us)", "（us）").encode(),
        lambda text: f"My run\n\n{text},,,\n".encode(),
    ],
)
def test_csv_dialects_and_encodings_read_equally(tmp_path, encode):
    kernel = read_single_kernel(write_csv_files(tmp_path, encode=encode))
    assert (kernel.name, kernel.op_type, kernel.duration_us, kernel.soc) == ("scale", "vector", 12.5, None)
    assert [(core.cycles, core.bytes, core.l2_hit_rate, core.busy) for core in kernel.cores] == [
        (18000, 98432, 75.5, {"V": 9000}),  # from the time column; the ratio column is relative to the task's time
        (9000, 49152, None, {}),
    ]


def test_directory_of_several_kernels_reads_in_launch_order(tmp_path):
    for launch in (10, 2):
        directory = tmp_path / "OPPROF_1_A" / "device0" / "scale" / str(launch)
        write_csv_files(directory, "_20260101", lambda text, launch=launch: text.replace("12.5", f"{launch}.").encode())
    assert [kernel.duration_us for kernel in read(tmp_path).kernels] == [2, 10]


def test_csv_files_supply_metrics_missing_from_binary_file(tmp_path):
    rows = "block_id,sub_block_id,aiv_total_cycles,aiv_total_hit_rate(%),\n0,vector1,29700,81.5,\n"
    (tmp_path / "L2Cache.csv").write_text(rows)
    (tmp_path / "visualize_data.bin").write_bytes(create_mixed_binary())
    assert [core.l2_hit_rate for core in read_single_kernel(tmp_path).cores] == [None, None, 81.5]


PIPE_CSV = CSV_FILES["PipeUtilization"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.bin", b"", "empty"),
        ("a.bin", b"\x7fELF" + bytes(60), "expected 5A 5A at offset 10, got 00 00"),
        ("a.bin", create_mixed_binary()[:-9], r"truncated or corrupt at offset \d+: block type 9"),
        ("a.bin", create_mixed_binary() + b"abc", f"truncated at offset {len(create_mixed_binary())}"),
        ("a.bin", struct.pack("<QBBBB", 1 << 62, 5, 0, 90, 90), "declares 4,611,686,018,427,387,904 bytes, but 0"),
        ("a.bin", encode_block(5, b"{oops}"), r"block type 5 at offset 0: JSON is malformed.*byte 1"),
        ("a.bin", encode_block(14, {}), "no block describes a kernel"),
        ("a.json", '{"op_detail": [{"core_id"', "truncated: it stops at offset 25"),
        ("a.json", '{"op_detail": 3}', r"Expected `array`, got `int` - at `\$.op_detail`"),
        ("a.json", '{"name": "package"}', "neither `op_detail`"),
        ("a.json", "[" * 2_000_000 + "]" * 2_000_000, "nested too deeply"),
        ("a.json", '{"traceEvents": [{"ph": "X", "ts": 1, "pid": 1}]}', "no event is on a pipe"),
        ("a.csv", PIPE_CSV[:-12], r"line 3 is truncated: it stops at column 6 \(aiv_total_cycles\)"),
        ("a.csv", PIPE_CSV.replace("18000", "many"), "line 2, column aiv_total_cycles must be a number, got 'many'"),
        ("a.csv", PIPE_CSV.replace(",", ";").replace(".", ","), "'10,000000'.*decimal point"),
        ("a.csv", PIPE_CSV.replace("1,vector0", "0,vector0"), "line 3: duplicate row for block 0"),
        ("a.csv", PIPE_CSV.replace("sub_block_id", "sub"), "column sub_block_id is missing"),
        ("a.csv", "Name,Task Type,Duration(us)\nrelu,AI_CORE,2\n,,2\n", "line 3 has no kernel name"),
        ("a.csv", "city,size\nBern,1\n", "not one of msprof's CSV files"),
        ("a.csv", b"Op Name\n\xc4\xe3\n", "offset 8 is not utf-8"),
        ("a.xlsx", b"PK", "not a .bin, .csv or .json file"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_invalid_file_error_has_path_position_and_cause(tmp_path, name, data, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_single_kernel(tmp_path / name, data)


def test_csv_file_with_missing_rows_is_rejected(tmp_path):
    (write_csv_files(tmp_path) / "Memory.csv").write_text("".join(CSV_FILES["Memory"].splitlines(True)[:2]))
    with pytest.raises(InputError, match=r"Memory\.csv: truncated: no row for block 1"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.bin", "a.json"])
def test_oversized_input_is_rejected_before_reading(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.write(struct.pack("<QBBBB", input_files.MAX_INPUT_BYTES + 4, 5, 0, 90, 90))
        file.truncate(input_files.MAX_INPUT_BYTES + 16)
    with pytest.raises(InputError, match="the limit is 1,073,741,824"):
        read(tmp_path / name)


def test_corrupt_files_are_analyzed_or_raise_input_error(tmp_path):
    directory = write(Profile([create_simulated_kernel(blocks=2, steps=2)]), tmp_path)
    samples = [(path.name, path.read_bytes()) for path in directory.glob("[vtP]*")] + [("a.bin", create_mixed_binary())]
    generator = random.Random(0)
    rejected_count = 0
    for _ in range(400):
        name, data = generator.choice(samples)
        index = generator.randrange(len(data))
        (tmp_path / name).write_bytes(data[:index] + bytes([generator.choice(b'0-,"e\xff')]) + data[index + 1 :])
        try:
            report.render_report(read(tmp_path / name))
        except InputError:
            rejected_count += 1
    assert 0 < rejected_count < 400


def test_whole_model_csv_gives_one_kernel_per_row(tmp_path):
    (tmp_path / "kernel_details.csv").write_text(
        "Name,Accelerator Core,Start Time(us),Duration(us),Block Dim,aiv_time(us),aiv_total_cycles,aiv_vec_time(us)\n"
        "relu,AI_VECTOR_CORE,17364088837046.212\t,12,4,10,72000,2.5\n"
        "short,AI_CORE,17364088837047.5,24,4,10,72000\n"
        "send,HCCL,17364088837048.5,7,0,N/A,N/A,N/A\n"
    )
    relu, short, send = read(tmp_path).kernels
    assert (relu.op_type, relu.mean_cores[0].cycles, relu.mean_cores[0].busy) == ("vector", 18000, {"V": 4500})
    assert (short.duration_us, send.duration_us) == (None, 7)
    assert "line 3 lacks a column" in short.notes[0]


CALL_STACK = "/cann/tikcpp/tikcfw/impl/copy.h:9\n/src/add.cpp:41"
TRACE = [
    {"ph": "X", "name": "MOV", "pid": "core1.veccore0", "tid": "MTE2", "ts": 1, "dur": 2, "args": {"code": CALL_STACK}},
    {"ph": "X", "name": "MOV", "pid": "core1.veccore0", "tid": "MTE2", "ts": 2, "dur": 2, "args": {"code": CALL_STACK}},
    {"ph": "B", "name": "WAIT_FLAG", "pid": "core1.veccore0", "tid": "VECTOR", "ts": 1, "id": 5},
    {"ph": "E", "name": "WAIT_FLAG", "pid": "core1.veccore0", "tid": "VECTOR", "ts": 4, "id": 5},
    {"ph": "X", "name": "VADD", "pid": "core1.veccore0", "tid": "VECTOR", "ts": 4, "dur": 1},
    {"ph": "s", "name": "flow", "pid": "core1.veccore0", "tid": "MTE2", "ts": 4, "id": 1},
]


@pytest.mark.parametrize("packed", [False, True])
def test_trace_busy_time_excludes_overlap_and_waits(tmp_path, packed):
    trace = {"profilingType": "op", "traceEvents": TRACE}
    kernel = (
        read_single_kernel(tmp_path / "a.bin", encode_block(2, trace))
        if packed
        else read_single_kernel(write_json(tmp_path / "t.json", trace))
    )
    (core,) = kernel.cores
    frequency_mhz = kernel.frequency_mhz
    assert (kernel.duration_us, kernel.predicted, core.block) == (4, True, 1)
    assert core.busy == {"V": frequency_mhz, "MTE2": 3 * frequency_mhz}
    assert (kernel.lines[0].location, kernel.lines[0].calls) == ("/src/add.cpp:41", 2)


def test_simulator_directory_combines_traces_and_instruction_tables(tmp_path):
    process_metadata = {"ph": "M", "name": "process_name", "pid": 40, "args": {"name": "CUBE"}}
    events = [process_metadata, {"ph": "X", "name": "MMAD", "pid": 40, "tid": 1, "ts": 0, "dur": 2}]
    write_json(tmp_path / "add/0/simulator/core0.cubecore0/trace.json", {"traceEvents": events})
    (directory := tmp_path / "add/0/simulator/core0.veccore1").mkdir()
    table = 'instr,addr,pipe,call_count,cycles,running_time(us),detail\nVADD,16,VECTOR,3,494,0.000000,"a,b"\n'
    (directory / "core0.veccore1_instr_exe.csv").write_text(table)
    kernel = read_single_kernel(tmp_path)
    assert kernel.name == "add"
    assert [(core.name, core.busy) for core in kernel.cores] == [("cube0", {"M": 3700}), ("vector1", {"V": 494})]
