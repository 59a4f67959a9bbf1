"""Inter-core load: levels, core names and differences from a baseline."""

import random

import numpy as np
from profile_samples import create_occupancy, write_json

from ascendsim.profile import core_load, read, summary


def summarize_cores(tmp_path, document, baseline=None):
    baseline_profile = baseline and read(write_json(tmp_path / "b.json", baseline))
    return summary.summarize_profile(read(write_json(tmp_path / "a.json", document)), baseline_profile)["kernels"][0][
        "cores"
    ]


def get_levels(cores, metric):
    return [core["levels"][metric] for core in cores]


def test_levels_match_insight_test_case(tmp_path):
    rates = ["75.700935", "76.635513", "77.272728"]
    cores = summarize_cores(tmp_path, create_occupancy(["7114", "7453", "7940"], L2cache_hit_rate=rates))
    assert [(core["core_id"], core["name"]) for core in cores] == [(0, "vector0"), (0, "vector1"), (1, "vector0")]
    assert [get_levels(cores, metric) for metric in ("cycles", "bytes", "l2_hit_rate")] == [
        [2, 4, 7],
        [0, 0, 0],
        [2, 5, 7],
    ]


def test_level_equals_number_of_exceeded_thresholds():
    generator = random.Random(1)
    thresholds = np.log(np.arange(1, 10) / np.arange(9, 0, -1))
    for _ in range(100):
        values = np.array([generator.random() for _ in range(generator.randint(2, 48))])
        scores = (values - values.mean()) / values.std(ddof=1)
        assert core_load.compute_levels(values.tolist()) == np.searchsorted(thresholds, scores).tolist()


def test_missing_metric_is_excluded_from_statistics(tmp_path):
    cores = summarize_cores(tmp_path, create_occupancy(["1e6", "NA", "2e6"], L2cache_hit_rate=["nan", 1, 1]))
    assert [core["cycles"] for core in cores] == [1_000_000, None, 2_000_000]
    assert (get_levels(cores, "cycles"), get_levels(cores, "l2_hit_rate")) == ([3, None, 6], [None, 0, 0])


def test_vector_cores_pair_by_id_and_ids_do_not_wrap(tmp_path):
    cores = summarize_cores(tmp_path, create_occupancy([1, 2, 3], ids=[601, 0, 5]))
    assert [(core["core_id"], core["name"]) for core in cores] == [(0, "vector0"), (2, "vector1"), (300, "vector1")]


def test_simt_counts_have_levels(tmp_path):
    counts = [{"instructions": 10, "instruction_per_cycle": 2.5}, {"instructions": 30}]
    cores = summarize_cores(tmp_path, create_occupancy([1, 1], simt_vf_instructions=counts))
    assert (get_levels(cores, "simt_instructions"), cores[0]["simt_per_cycle"]) == ([3, 6], 2.5)


def test_baseline_comparison_gives_signed_differences(tmp_path):
    cores = summarize_cores(tmp_path, create_occupancy([100, 400, 7]), create_occupancy([150, 900]))
    assert [core["diff"] and core["diff"]["cycles"] for core in cores] == [-50, -500, None]
