"""Times puflab beside its peers, on the same cores. Name sections to run only those."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pypuf.io
import pypuf.simulation as sim
from harness import BUILD, ROOT, Device, bits_of, puflab
from mope_peers import BATCHES

CORES = os.sched_getaffinity(0)
LOOPS = [(20, 50), (21, 54)]
DESIGNS: dict[str, Any] = {
    "xor:k=4": sim.XORArbiterPUF(64, 4, seed=1),
    "xor:k=8": sim.XORArbiterPUF(64, 8, seed=1),
    "xor:k=4,n=256": sim.XORArbiterPUF(256, 4, seed=1),
    "xor:k=4,noise=0.05": sim.XORArbiterPUF(64, 4, seed=1, noisiness=0.05),
    "ff:k=2,loops=20-50+21-54": sim.XORFeedForwardArbiterPUF(64, 2, LOOPS, seed=1),
    "ipuf:up=1,down=5": sim.InterposePUF(64, 5, 1, seed=1),
    "lightweight:k=4": sim.LightweightSecurePUF(64, 4, seed=1),
}
# Multiply-adds of the forward pass, twice for the layers on the features and three times for
# the rest: four experts and a gate, the mixing, the tower and its output.
MOPE_FLOP = 2 * (2 * 64 * (4 * 32 + 4) + 3 * (4 * 32 * 32 + 4 * 32 + 32 * 32 + 32))


def rate(count: int, work: Callable[[], object], repeat: int = 5) -> float:
    return count / min(timeit.repeat(work, number=1, repeat=repeat))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def against(ours: float, theirs: float) -> str:
    return f"{ours / 1e6:.0f} ({ours / theirs:.0f}×)"


def simulate(_folder: Path) -> None:
    title = "Simulating 1M challenges, M CRPs/s; one core but for the last column"
    header(
        title,
        "design",
        "pypuf",
        "pypuf, 10k at a time",
        "bytes",
        "packed",
        f"packed, {len(CORES)} cores",
    )
    for name, peer in DESIGNS.items():
        n = peer.challenge_length
        os.sched_setaffinity(0, {min(CORES)})
        signs = pypuf.io.random_inputs(n, 1_000_000, seed=1)
        theirs = rate(len(signs), partial(peer.eval, signs), 3)
        in_cache = rate(10_000, partial(peer.eval, signs[:10_000]), 20)
        bits = bits_of(signs)
        words, out = np.packbits(bits, axis=1, bitorder="little"), np.zeros(len(bits), np.uint8)
        speeds = []
        for verb, data, threads in [("", bits, 1), ("_packed", words, 1), ("_packed", words, 0)]:
            os.sched_setaffinity(0, {min(CORES)} if threads else CORES)
            arguments = (f"evaluate{verb}", data, len(out), n, out, len(out), 0)
            speeds.append(rate(len(out), partial(Device(name, threads).call, *arguments), 20))
        peers = (f"{speed / 1e6:.2f}" for speed in (theirs, in_cache))
        row(name, *peers, *(against(speed, theirs) for speed in speeds))


def capture(folder: Path) -> None:
    header("Capture with its challenges on one core, M CRPs/s", "design", "pypuf", "to .crp")
    os.sched_setaffinity(0, {min(CORES)})
    for name, peer in DESIGNS.items():
        draw = partial(pypuf.io.ChallengeResponseSet.from_simulation, peer, 1_000_000, 1)
        theirs, ours = rate(1_000_000, draw, 2), 0.0
        for _ in range(3):
            command = partial(puflab, "capture", name, "--crps", "20M", "-o", folder / "a.crp")
            ours = max(ours, rate(20_000_000, command, 1))
            (folder / "a.crp").unlink()
        row(name, f"{theirs / 1e6:.2f}", against(ours, theirs))
    os.sched_setaffinity(0, CORES)


def train(folder: Path) -> None:
    header("MoPE with four experts, M samples/s by batch size", "", *map(str, BATCHES))
    puflab("capture", "xor:k=12", "--crps", "1M", "-o", folder / "hard.crp")

    def ours(batch: int, threads: int) -> float:
        model = f"mope:experts=4,features=parity,batch={batch}"
        options = ("--model", model, "--time-limit", 2, "--threads", threads)
        return float(puflab("attack", folder / "hard.crp", *options)["samples_per_second"])

    speeds = {
        "puflab": [ours(batch, 0) for batch in BATCHES],
        "puflab, one core": [ours(batch, 1) for batch in BATCHES],
    }
    for peer in ("jax", "keras"):
        script = [sys.executable, str(Path(__file__).with_name("mope_peers.py")), peer]
        printed = subprocess.check_output(script, stderr=subprocess.DEVNULL)
        speeds[peer] = list(json.loads(printed).values())
    for name, values in speeds.items():
        row(name, *(f"{value / 1e6:.2f}" for value in values))
    peak = float(subprocess.check_output(BUILD / "examples" / "fma_peak", cwd=ROOT))
    best, rival = max(speeds["puflab"]), max(speeds["jax"] + speeds["keras"])
    share = best * MOPE_FLOP / peak
    print(f"\n{best / rival:.1f}× the faster peer; {share:.0%} of {peak / 1e9:.0f} GFLOP/s at peak")


def memory(folder: Path) -> None:
    puflab("capture", "xor:k=4", "--crps", "10M", "-o", folder / "large.crp")
    # Through a small parent, since a child's peak starts at its parent's size.
    measure = "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    attack = [str(BUILD / "puflab"), "attack", str(folder / "large.crp")]
    kibibytes = int(subprocess.check_output([sys.executable, "-c", measure, *attack]))
    print(f"\nAttacking 10M CRPs peaks at {kibibytes * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (simulate, capture, train, memory)}
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        for chosen in sys.argv[1:] or sections:
            sections[chosen](Path(scratch))
