"""Checks that training on rounded operands needs no more CRPs than training in float32.

Each row attacks the same chips both ways, with about the CRPs at which half of them break.
"""

import os
import statistics
import tempfile
from pathlib import Path

from harness import BUILD, puflab

TEST_CRPS = 5000
# The model, its attempts, the design, the CRPs to learn from, and how many chips to try.
ROWS = [
    ("product:k=3", 8, "xor:k=3", 2200, 200),
    ("product:k=4", 8, "xor:k=4", 7500, 200),
    ("product:k=5", 8, "xor:k=5", 33_000, 200),
    ("splitting", 2, "ipuf:up=1,down=4", 24_000, 200),
    ("mope", 1, "xor:k=3", 13_000, 100),
    ("mope", 1, "xor:k=4", 28_000, 100),
    ("mope", 1, "ff:k=2,loops=1", 34_000, 100),
    ("mope", 1, "ipuf:up=1,down=3", 30_000, 100),
    ("mope", 1, "xor:k=5", 75_000, 100),
]


def accuracies(model: str, attempts: int, design: str, crps: int, seed: int) -> list[float]:
    """In float32, and then rounded."""
    model += ("," if ":" in model else ":") + "features=parity"
    common = ("--seed", seed, "--threads", 1)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        file = Path(folder) / "chip.crp"
        puflab("capture", f"{design},seed={seed}", "--crps", crps + TEST_CRPS, "-o", file, *common)
        options = ("--model", model, "--attempts", attempts, "--test-crps", TEST_CRPS, *common)
        reports = [
            puflab("attack", file, *options, env={**os.environ, "PUFLAB_ROUNDING": rounding})
            for rounding in ("off", "on")
        ]
    return [report["targets"][0]["accuracy"] for report in reports]


if __name__ == "__main__":
    print("| attack | design | CRPs | chips | broken in f32 | rounded | change, points |")
    print("|---" * 7 + "|")
    for model, attempts, design, crps, chips in ROWS:
        pairs = [accuracies(model, attempts, design, crps, seed) for seed in range(1, chips + 1)]
        broken = [sum(accuracy >= 0.9 for accuracy in side) for side in zip(*pairs, strict=True)]
        # Among the chips that both learnt, since one that fails would swamp the rest.
        gains = [100 * (rounded - plain) for plain, rounded in pairs if min(plain, rounded) > 0.8]
        error = statistics.stdev(gains) / len(gains) ** 0.5
        change = f"{statistics.mean(gains):+.2f} ± {error:.2f}"
        cells = (f"`{model}`", f"`{design}`", f"{crps:,}", chips, *broken, change)
        print("|", " | ".join(map(str, cells)), "|", flush=True)
