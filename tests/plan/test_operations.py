"""The closed-form sizes of operations."""

import random
import statistics

import pytest

from ascendsim.plan.operations import AttentionOp


def test_visible_key_count_matches_enumeration_of_the_mask():
    rng = random.Random(0)
    for _ in range(100):
        length = rng.randint(1, 90)
        window = rng.randint(1, 90)
        tile = rng.randint(1, 20)
        op = AttentionOp(1, 1, 1, length, length, 16, 16, "bf16", window)
        visible = [set(range(max(0, query - window + 1), query + 1)) for query in range(length)]
        assert op.count_visible_keys() == pytest.approx(statistics.mean(map(len, visible)))
        expected = statistics.mean(len(set().union(*visible[start : start + tile])) for start in range(0, length, tile))
        assert expected - 1e-9 <= op.count_visible_keys(tile) <= expected + tile  # a partial tile counts as complete
