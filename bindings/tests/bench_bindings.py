"""Times each binding of the tree given, and the installed wheel, beside the C API."""

import contextlib
import sys
import tempfile
import timeit
from pathlib import Path

import puflab
from installed import HERE, build, octave, run

OCTAVE = r"""
puflab.configure('Threads', 1); puf = puflab.Device('xor:k=4');
crps = puf.capture(1e6); many = crps.challenges(); best = inf;
for round = 1:25, tic; puf.evaluate(many); best = min(best, toc); end
fprintf('Octave, a million\t%g\n', best);"""


def main(prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        lines = run(build(prefix, HERE / "speed.cpp", "-O2"))
    lines += run(*octave(prefix), "--eval", OCTAVE)
    seconds = {name: float(value) for name, value in (n.split("\t") for n in lines.splitlines())}
    puflab.configure(threads=1)
    puf, many = puflab.Device("xor:k=4"), puflab.random_challenges(1_000_000)
    for size, rows, calls in (("a million", many, 1), ("one", many[0], 1000)):
        timer = timeit.Timer("puf.evaluate(rows)", globals={"puf": puf, "rows": rows})
        seconds[f"Python, {size}"] = min(timer.repeat(25, calls)) / calls
    for name, value in seconds.items():
        ratio = value / seconds["C, " + name.split(", ")[1]]
        print(f"{name:20} {value * 1e6:10.3f} µs  {ratio:6.2f} × C")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
