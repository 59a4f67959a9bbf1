"""Writing profile directories, and reading them back."""

import csv
import errno
import json
import struct

import pytest
from profile_samples import create_mixed_binary, create_simulated_kernel

from ascendsim import InputError
from ascendsim.profile import Profile, native, read, report, write
from ascendsim.profile.writers import trace


def iterate_blocks(path):
    """Yield the type, payload and encoding of each block. This parser follows the published format independently."""
    data = path.read_bytes()
    offset = 0
    assert data[10:12] == b"ZZ"
    while offset < len(data):
        size, block_type, padding = struct.unpack_from("<QBB", data, offset)
        start = offset + 12 + (4096 if block_type == 1 else 0)
        assert size > 0 and size % 4 == 0 and start + size <= len(data)
        yield block_type, data[start : start + size - padding], data[offset : start + size]
        offset = start + size


def get_metrics(kernel):
    cores = [(core.block, core.name, core.cycles, core.bytes, core.busy) for core in kernel.cores]
    return kernel.name, kernel.soc, kernel.op_type, kernel.predicted, round(kernel.duration_us, 5), cores


def test_several_launches_round_trip_in_order(tmp_path):
    profile = Profile(
        [create_simulated_kernel(name, blocks=2, steps=steps) for steps, name in enumerate(["z", "../a", "z", "Z"], 1)]
    )
    directory = write(profile, tmp_path / "new")
    assert read(directory) == read(tmp_path) == profile
    assert [*tmp_path.glob("*/*")] == [directory]


@pytest.mark.parametrize("file_format", ["csv", "bin"])
def test_msprof_formats_preserve_metrics_without_native_blocks(tmp_path, file_format):
    (tmp_path / "a.bin").write_bytes(create_mixed_binary())
    for kernel in (create_simulated_kernel(blocks=3), *read(tmp_path / "a.bin").kernels):
        directory = write(Profile([kernel]), tmp_path)
        binary = directory / "visualize_data.bin"
        binary.write_bytes(b"".join(encoded for block_type, _, encoded in iterate_blocks(binary) if block_type < 16))
        if file_format == "csv":
            binary.unlink()
        assert get_metrics(read(directory if file_format == "csv" else binary).kernels[0]) == get_metrics(kernel)


def test_every_file_is_labeled_predicted(tmp_path):
    directory = write(Profile([create_simulated_kernel(blocks=2)]), tmp_path)
    assert len([*directory.glob("*.csv")]) == 8
    assert all(b"predicted" in path.read_bytes() for path in directory.iterdir())
    insight_blocks = {
        block_type: payload
        for block_type, payload, _ in iterate_blocks(directory / "visualize_data.bin")
        if 4 <= block_type <= 13
    }
    assert sorted(insight_blocks) == [4, 5, 6, 7, 8, 9, 12, 13]
    assert all(json.loads(payload) and b"predicted" in payload for payload in insight_blocks.values())


def test_long_trace_keeps_earliest_instructions(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "MAX_EVENT_COUNT", 6)
    path = write(Profile([create_simulated_kernel(blocks=2)]), tmp_path) / "trace.json"
    document = json.loads(path.read_text())
    core_events = [
        (event["tid"], event["ts"], event["dur"])
        for event in document["traceEvents"]
        if event["pid"] == "core1.veccore0"
    ]
    assert core_events == [("VECTOR", 0.216, 0.162), ("MTE2", 0, 0.216), ("MTE3", 0.378, 0.108)]
    assert read(path).kernels[0].timeline.truncated


@pytest.mark.parametrize("name", ["=SUM(A1)", "'@x", 'a,"b"\nc', "核"])
def test_kernel_name_is_escaped_for_spreadsheets(tmp_path, name):
    path = write(Profile([create_simulated_kernel(name, blocks=1)]), tmp_path) / "OpBasicInfo.csv"
    with path.open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["Op Name"][0] not in "=@"
    assert read(path).kernels[0].name == name


def test_failed_write_leaves_no_files(tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = write(Profile([create_simulated_kernel(blocks=1)]), tmp_path)
    monkeypatch.setattr(native, "pack_kernel", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        write(Profile([create_simulated_kernel(blocks=2)]), tmp_path)
    assert [*tmp_path.iterdir()] == [earlier]


def test_source_text_is_embedded_on_write_and_never_loaded_on_read(tmp_path):
    source = tmp_path / "add.cpp"
    profile = Profile([create_simulated_kernel(blocks=1, file=str(source))])
    directory_without_source = write(profile, tmp_path)
    source.write_text("Load(x);\nAdd(z);\n")
    assert "Add(z);" in report.render_report(read(write(profile, tmp_path)))
    assert "Add(z);" not in report.render_report(read(directory_without_source))
