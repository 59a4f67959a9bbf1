"""Small profiles for tests: simulated kernels as objects, and synthetic files in the formats of msprof."""

import json
import struct

import numpy as np

from ascendsim.profile.model import EVENT_DTYPE, PIPES, Core, Kernel, Line, Timeline

STAGES = {"MTE2": ("DataCopy", 400), "V": ("Add", 300), "MTE3": ("DataCopy", 200)}  # instruction and cycles, by pipe


def create_simulated_kernel(name="add", blocks=48, steps=20, overlapped=False, file="add.cpp"):
    """Create a kernel with a load, an add and a store per step. They are sequential, or pipelined if `overlapped`."""
    period = 400 if overlapped else 900
    events = np.zeros((blocks, steps, len(STAGES)), EVENT_DTYPE)
    events["core"] = np.arange(blocks)[:, None, None]
    events["pipe"] = [PIPES.index(pipe) for pipe in STAGES]
    events["line"] = range(len(STAGES))
    events["start"] = period * np.arange(steps)[:, None] + [0, 400, 700]
    events["end"] = events["start"] + [cycles for _, cycles in STAGES.values()]
    cycles = period * (steps - 1) + 900
    busy = {pipe: steps * stage_cycles for pipe, (_, stage_cycles) in STAGES.items()}
    traffic = {
        "read_bytes": 16384 * steps,
        "written_bytes": 8192 * steps,
        "l2_hits": 40 * steps,
        "l2_misses": 8 * steps,
    }
    cores = [
        Core(block, "vector", 0, cycles, dict(busy), operations=2048 * steps, **traffic) for block in range(blocks)
    ]
    lines = [
        Line(file, line_number, instruction, pipe, blocks * steps, blocks * steps * stage_cycles)
        for line_number, (pipe, (instruction, stage_cycles)) in enumerate(STAGES.items(), 1)
    ]
    timeline = Timeline(events.ravel())
    return Kernel(name, "Ascend910B1", "vector", blocks, 1850, 2 + cycles / 1850, cores, lines, timeline, True)


def create_occupancy(cycles, op_type="vector", ids=None, **metrics):
    """Create the inter-core load JSON, with one core per entry of `cycles`. `metrics` adds or replaces columns."""
    core_count = len(cycles)
    columns = {"cycles": cycles, "throughput": [128] * core_count, "L2cache_hit_rate": [50] * core_count} | metrics
    entries = []
    for index, core_id in zip(range(core_count), ids or range(core_count), strict=True):
        detail = {"subcore_type": op_type, "subcore_id": "0"} | {key: values[index] for key, values in columns.items()}
        entries.append({"core_id": core_id, "core_detail": [detail]})
    return {"soc": "Ascend910B4", "op_type": op_type, "advice": "", "op_detail": entries}


def encode_block(block_type, payload):
    """Encode one block of visualize_data.bin. `payload` is bytes, or a value to serialize as JSON."""
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    padding = -len(data) % 4
    return struct.pack("<QBBBB", len(data) + padding, block_type, padding, 0x5A, 0x5A) + data + bytes(padding)


def _create_table(name, **rows):
    return {"table_name": name, "row": [{"name": key.replace("_", " "), "value": value} for key, value in rows.items()]}


def create_mixed_binary(memory="GM"):
    """Create a visualize_data.bin for one mixed block at 1650 MHz, without an occupancy block."""
    base = {
        "name": "gemm",
        "soc": "Ascend910B3",
        "op_type": "mix",
        "block_dim": "1",
        "duration": 22.5,
        "cur_freq": "N/A",
    }
    base["mix_block_detail"] = {"row": [{"value": ["0", "20.000000", "10.000000", "18.000000"]}]}
    units = {"Cube": (9000, 33000), "Vector": (500, 16500), "Vector1": (700, 29700)}
    graph = {"core_no": "0"} | {name: {"cycle": busy, "total_cycles": total} for name, (busy, total) in units.items()}
    tables = [
        _create_table(f"{memory} Cube", Read_Main_Memory=["100", "1.0"], Write_Main_Memory=["20", "1.0"]),
        _create_table(f"{memory} Vector Core0", Read_Main_Memory=["3", "1.0"], Write_Main_Memory=["4", "1.0"]),
        _create_table(f"{memory} Vector Core1", Read_Main_Memory=["NA", "NA"], Write_Main_Memory=["4", "1.0"]),
        _create_table("Pipe Cube", MTE2=["7", "12000", "0", "36"], FIXP=["2", "800", "0", "2"]),
    ]
    by_block = {"table_per_block": [{"block_id": "0", "table_detail": tables}]}
    return encode_block(5, base) + encode_block(8, {"core_memory_map": [graph]}) + encode_block(9, by_block)


CSV_FILES = {
    "OpBasicInfo": """\
Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,Current Freq,Rated Freq,
scale,vector,12.500000,2,NA,0,77,1800,1800,
""",
    "PipeUtilization": """\
block_id,sub_block_id,aic_time(us),aic_total_cycles,aiv_time(us),aiv_total_cycles,aiv_vec_time(us),aiv_vec_ratio,
0,vector0,NA,NA,10.000000,18000,5.000000,0.400000,
1,vector0,N/A,NA,5.000000,9000,NA,NA,
""",
    "Memory": """\
block_id,sub_block_id,aiv_time(us),aiv_total_cycles,read_main_memory_datas(KB),write_main_memory_datas(KB),
0,vector0,10.000000,18000,64.125000,32.000000,
1,vector0,5.000000,9000,32.000000,16.000000,
""",
    "L2Cache": """\
block_id,sub_block_id,aiv_time(us),aiv_total_cycles,aiv_total_hit_rate(%),
0,vector0,10.000000,18000,75.500000,
1,vector0,5.000000,9000,NA,
""",
}


def write_csv_files(directory, suffix="", encode=str.encode):
    """Write `CSV_FILES` to `directory`. `encode` converts the text of each file to bytes."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in CSV_FILES.items():
        (directory / f"{name}{suffix}.csv").write_bytes(encode(text))
    return directory


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path
