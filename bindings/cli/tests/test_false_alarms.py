"""Random responses must not look learnable. PUFLAB_COIN_RUNS=100 gives the full check."""

import collections
import os

import numpy as np
import pytest
from harness import puflab

RUNS = int(os.environ.get("PUFLAB_COIN_RUNS", 2))
CHALLENGES, COPIES = 3000, 4


@pytest.mark.parametrize("ones", [0.5, 0.8])
@pytest.mark.parametrize("copies", ["none", "same", "independent"])
def test_a_coin_is_never_broken(ones, copies, tmp_path):
    verdicts = collections.Counter()
    for seed in range(RUNS):
        rng = np.random.default_rng([seed, int(100 * ones), len(copies)])
        challenges = rng.choice(np.int8([-1, 1]), (CHALLENGES, 64))
        rows = np.arange(CHALLENGES)
        if copies != "none":
            rows = rng.integers(CHALLENGES, size=COPIES * CHALLENGES)
        draws = rng.random(CHALLENGES)[rows] if copies == "same" else rng.random(len(rows))
        responses = np.where(draws < ones, -1, 1).astype(np.int8).reshape(-1, 1, 1)
        np.savez(tmp_path / "coin.npz", challenges=challenges[rows], information=responses)
        limits = ["--time-limit", 0.3, "--threads", 1, "--seed", seed]
        verdicts[puflab("attack", tmp_path / "coin.npz", *limits)["targets"][0]["verdict"]] += 1
    print(ones, copies, dict(verdicts))
    assert verdicts["broken"] == 0 and verdicts["weakened"] <= RUNS // 100
