"""The routing model for a mixture of experts."""

import numpy as np
import pytest

from ascendsim.plan.models.decoder_config import Experts
from ascendsim.plan.models.decoder_graph import count_active_experts


@pytest.mark.parametrize("tokens", [1, 5, 40, 1000])
def test_active_expert_count_matches_simulated_random_routing(tokens):
    routes = np.random.default_rng(0).random((100, tokens, 64)).argpartition(4)[..., :4]
    expected = np.mean([len(np.unique(trial)) for trial in routes])
    assert count_active_experts(Experts(total=64, per_token=4, width=1), tokens) == pytest.approx(expected, abs=1)
