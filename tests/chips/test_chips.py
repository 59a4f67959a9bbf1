"""The parts' descriptions, against the published values."""

import csv

from support import SHARED, needs_shared

from ascendsim import chips


@needs_shared
def test_every_a2_and_a3_part_matches_the_published_values():
    with (SHARED / "data/timing/chips.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["npu_arch"] == "2201"]
    assert chips.list_part_names() == sorted(row["soc"] for row in rows)
    columns = {"frequency_mhz": "freq_mhz", "bias_bytes": "bt_bytes"}
    fields = "cube_cores vector_cores frequency_mhz ub_bytes l1_bytes l0a_bytes l0b_bytes l0c_bytes bias_bytes l2_bytes"
    for row in rows:
        for field in fields.split():
            assert getattr(chips.get(row["soc"]), field) == int(row[columns.get(field, field)])
