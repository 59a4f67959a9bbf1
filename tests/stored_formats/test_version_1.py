"""Files that release 5adcbc4 wrote are read without loss. The files in version_1/ must never be regenerated."""

import json
import shutil
import struct
from pathlib import Path

import msgspec
from support import run_cli

from ascendsim import profile
from ascendsim.tuning.candidates import Candidate
from ascendsim.tuning.result_cache import ResultCache

FIXTURES = Path(__file__).parent / "version_1"
BLOCK_HEADER = struct.Struct("<QBBBB")
SOURCE_BLOCK = 1
SOURCE_PATH_BYTES = 4096
KERNEL_BLOCK = 0x70
EVENTS_BLOCK = 0x71


def read_blocks(directory):
    """Return the payloads in the directory's visualize_data.bin by block type, without using ascendsim's reader."""
    (path,) = directory.rglob("visualize_data.bin")
    data = path.read_bytes()
    blocks = {}
    offset = 0
    while offset < len(data):
        size, block_type, padding, _, _ = BLOCK_HEADER.unpack_from(data, offset)
        offset += BLOCK_HEADER.size + (SOURCE_PATH_BYTES if block_type == SOURCE_BLOCK else 0)
        blocks[block_type] = data[offset : offset + size - padding]
        offset += size
    return blocks


def assert_contains(actual, expected):
    """Assert that every value of the JSON document `expected` is in `actual`, which may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def test_profile_directory_keeps_every_field_and_event(tmp_path):
    profile.write(profile.read(FIXTURES / "profile"), tmp_path)
    stored = read_blocks(FIXTURES / "profile")
    rewritten = read_blocks(tmp_path)
    expected = json.loads(stored[KERNEL_BLOCK])
    expected["kernel"]["local"] = False  # the source paths in a profile that was read from a file are not trusted
    assert_contains(json.loads(rewritten[KERNEL_BLOCK]), expected)
    assert rewritten[EVENTS_BLOCK] == stored[EVENTS_BLOCK] != b""


def test_profile_directory_can_be_analyzed():
    (kernel,) = json.loads(run_cli("analyze", FIXTURES / "profile", "--json", "-").stdout)["kernels"]
    stored = json.loads(read_blocks(FIXTURES / "profile")[KERNEL_BLOCK])["kernel"]
    assert (kernel["name"], kernel["duration_us"], len(kernel["cores"])) == ("add", stored["duration_us"], 8)


def test_tuning_results_keep_every_field(tmp_path, monkeypatch):
    path = Path(shutil.copy(FIXTURES / "tuning.jsonl", tmp_path))
    _, *entries = map(json.loads, path.read_text().splitlines())
    # The sources that the results depend on do not exist here, so their digests are taken from the file.
    digests = {source: digest for entry in entries for source, digest in entry["read"].items()}
    monkeypatch.setattr("ascendsim.tuning.dependencies.compute_digest", digests.get)
    results = ResultCache(path)
    assert [entry["result"]["status"] for entry in entries] == ["ok", "findings"]
    for entry in entries:
        candidate = msgspec.convert(results.find(entry["key"]), Candidate)
        assert_contains(json.loads(msgspec.json.encode(candidate)), entry["result"])
    assert path.read_bytes() == (FIXTURES / "tuning.jsonl").read_bytes()
