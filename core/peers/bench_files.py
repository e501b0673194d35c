"""Times reading and metrics beside pandas and pypuf, as the least CPU time of three runs."""

import resource
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pypuf.metrics as peer
from pypuf.simulation import XORArbiterPUF

PUFLAB = Path(__file__).parents[2] / "target" / "release" / "puflab"


def cpu_clock() -> float:
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = cpu_clock()
        work()
        times.append(cpu_clock() - start)
    return min(times)


def puflab(*arguments: object) -> None:
    command = [str(word) for word in [PUFLAB, *arguments, "--threads", 1]]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def text(folder: Path) -> None:
    """The command's time includes starting, and writing a .crp file."""
    random, count = np.random.default_rng(1), 2_000_000
    numbers = random.integers(2**64, size=count, dtype=np.uint64).tolist()
    signs = random.choice([-1, 1], size=(count // 5, 65))
    layouts = {
        "0/1 columns": "".join(f"{','.join(f'{n:064b}')},{n & 1}\n" for n in numbers[::2]),
        "±1 columns": "".join(",".join(map(str, row)) + "\n" for row in signs.tolist()),
        "binary,bit": "".join(f"{n:064b},{n & 1}\n" for n in numbers),
        "hex,bit": "".join(f"{n:016X},{n & 1}\n" for n in numbers),
        "decimal,bit": "".join(f"{n},{n & 1}\n" for n in numbers),
        "hex,real": "".join(f"{n:016X},{n % 99991 / 37:.4f}\n" for n in numbers),
    }
    for name, content in layouts.items():
        path = folder / "crps.csv"
        size = path.write_text(content) / 1e6
        ours = seconds(partial(puflab, "convert", path, folder / "out.crp", "--bits", 64))
        types = "int8" if "columns" in name else {0: "uint64" if "decimal" in name else "object"}
        theirs = seconds(partial(pd.read_csv, path, header=None, dtype=types))
        print(f"{name:12} {size / ours:5.0f} MB/s, {theirs / ours:4.1f}x pandas.read_csv")


def large_files(folder: Path) -> None:
    for count in ["10M", "100M"]:
        puflab("capture", "arbiter", "--crps", count, "-o", folder / "large.crp")
        took = seconds(partial(puflab, "inspect", folder / "large.crp"))
        print(f"inspect {count} CRPs: {took:.3f} s")


def devices(noise: float) -> None:
    chips = [XORArbiterPUF(n=64, k=4, seed=seed, noisiness=noise) for seed in range(4)]

    def measure() -> None:
        peer.uniqueness(chips, seed=1, N=20_000)
        for chip in chips:
            peer.bias(chip, seed=1, N=20_000)
            peer.reliability(chip, seed=1, N=20_000, r=11)
            peer.total_influence(chip, seed=1, N=20_000)
            peer.noise_sensitivity(chip, 0.01, seed=1, N=20_000)

    flags = [f"--device=xor:k=4,seed={seed},noise={noise}" for seed in range(4)]
    flags += ["--crps=20k", "--flips=20k", "--epsilon=0.01"]
    ours = seconds(partial(puflab, "inspect", *flags))
    print(f"four devices, noise {noise}: {ours:.3f} s, {seconds(measure) / ours:.0f}x pypuf")


def kernels() -> None:
    def signs(*shape: int) -> object:
        return np.random.default_rng(1).choice(np.array([-1, 1], dtype=np.int8), size=shape)

    print("pypuf on the shapes of `cargo bench --bench files`:")
    for name, work in [
        ("uniformity of 1M", partial(peer.bias_data, signs(1_000_000, 1))),
        ("reliability of 1M x 17", partial(peer.reliability_data, signs(1_000_000, 1, 17))),
        ("uniqueness of 50 x 100k", partial(peer.uniqueness_data, signs(50, 100_000, 1))),
    ]:
        print(f"  {name}: {1000 * seconds(work):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        text(Path(scratch))
        large_files(Path(scratch))
    devices(0)
    devices(0.05)
    kernels()
