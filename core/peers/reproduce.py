"""Runs the papers' attack tables with puflab, and prints theirs and ours as Markdown.

Each finished run is kept, so the same command resumes. A rebuilt puflab runs them afresh.
"""

import argparse
import hashlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from published import RELIABILITY, TABLES, Row

TARGET = Path(__file__).resolve().parents[2] / "target"
FORMAT = 1
TEST_CRPS = 20_000
RELIABILITY_REPEATS = 201
# A row holds if its median is within this many points of the paper's.
SLACK = 2
QUICK_ROWS = r"^(xor:k=[23] (?!.*k=[4-7])|ff:k=1,loops=1 |2 x xor:k=2 |loop:.*,q=4,)"
QUICK_TABLES = ["II", "IV", "VI", "NMQ"]
QUICK_MOST_CRPS = 30_000
QUICK_SECONDS = 5


def count(text: str) -> int:
    return int(float(text.replace("k", "e3").replace("M", "e6")))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    add("--rows", type=re.compile, default="", help="a regular expression, sought in 'PUF MODEL'")
    add("--model", help="use this attack instead, once for each PUF, at MoPE's CRP counts")
    add("--share", type=float, default=1.0, help="the share of the paper's CRPs to learn from")
    add("--crps", nargs="+", type=count, help="a count for each chosen row instead, such as 2k 6k")
    add("--seeds", nargs="+", type=int, default=[1, 2, 3], help="each picks chips and a start")
    add("--time-limit", type=float, help="seconds for each run; unset, as for an attack")
    add("--threads", type=int, default=0)
    add("--bar", type=float, help=f"the accuracy in %% to reach; unset, the paper's less {SLACK}")
    add("--quick", action="store_true", help="a few small rows with one seed, in under 2 minutes")
    add("--list", action="store_true", help="show the rows and what is finished; run nothing")
    add("--results", type=Path, default=TARGET / "reproduce", help="where finished runs are kept")
    add("--build", type=Path, default=TARGET / "release", help="where puflab and its plugins are")
    if parser.parse_args().quick:
        parser.set_defaults(
            tables=QUICK_TABLES, rows=QUICK_ROWS, seeds=[1], time_limit=QUICK_SECONDS
        )
    return parser.parse_args()


def choose(options: argparse.Namespace) -> list[tuple[str, Row]]:
    rows = [
        (table, row)
        for table in options.tables
        for row in TABLES[table].rows
        if options.rows.search(f"{row.name} {row.model}")
    ]
    if options.model:
        # Of a PUF's rows, MoPE's comes last.
        last = {(table, row.name): row for table, row in rows if row.model != RELIABILITY}
        rows = [(table, replace(row, model=options.model)) for (table, _), row in last.items()]
    if not rows:
        sys.exit("no row matches; --list shows them all")
    if options.crps and len(options.crps) != len(rows):
        sys.exit(f"--crps has {len(options.crps)} counts, and {len(rows)} rows are chosen")
    for index, (table, row) in enumerate(rows):
        most = max(crps for _, crps in row.pufs)
        wanted = options.crps[index] if options.crps else options.share * most
        share = (min(wanted, QUICK_MOST_CRPS) if options.quick else wanted) / most
        pufs = tuple((device, round(crps * share)) for device, crps in row.pufs)
        rows[index] = table, replace(row, pufs=pufs)
    return rows


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.program = options.build / "puflab"
        if not self.program.exists():
            sys.exit(f"{self.program} is missing; run make")
        code = [self.program, *sorted(options.build.glob("libpuflab_attack_*.so"))]
        self.build = hashlib.sha256(b"".join(file.read_bytes() for file in code)).hexdigest()

    def puflab(self, *words: object) -> Any:
        command = [self.program, *words, "--json", "--threads", self.options.threads]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        return json.loads(done.stdout)

    def result(self, row: Row, seed: int) -> Any:
        """The kept result of a run, made now unless only a list was asked for."""
        options = self.options
        key = [FORMAT, self.build, row.model, row.pufs, seed, options.time_limit, options.threads]
        path = options.results / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]}.json"
        if not path.exists():
            if options.list:
                return None
            options.results.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=options.results) as scratch:
                result = self.run(row, seed, Path(scratch))
                draft = Path(scratch, "result.json")
                draft.write_text(json.dumps({"format": FORMAT, "key": key, **result}))
                draft.replace(path)
            outcome = f"{result['accuracy']:.1f}% in {result['seconds']:.1f} s"
            print(f"{row.name} {row.model}, seed {seed}: {outcome}", file=sys.stderr)
        return json.loads(path.read_text())

    def run(self, row: Row, seed: int, scratch: Path) -> dict[str, Any]:
        most, files = max(crps for _, crps in row.pufs), []
        repeats = RELIABILITY_REPEATS if row.model == RELIABILITY else 1
        for index, (device, crps) in enumerate(row.pufs):
            files.append(scratch / f"{index}.crp")
            # All share their challenges, so a shorter file holds its share of the test set.
            size, chip = crps + TEST_CRPS * crps // most, seed + 1000 * index
            device = f"{device},seed={chip},noise_seed={chip}"
            sizes = ["--crps", size, "--repeats", repeats]
            self.puflab("capture", device, *sizes, "--seed", seed, "-o", files[-1])
        if row.model == RELIABILITY:
            (responses,) = self.puflab("inspect", *files)["files"][0]["responses"]
            return {"accuracy": 100 * responses["majority_agreement"]["value"], "seconds": 0.0}
        settings = ["--model", row.model, "--seed", seed, "--test-crps", TEST_CRPS]
        if self.options.time_limit:
            settings += ["--time-limit", self.options.time_limit]
        report = self.puflab("attack", *files, *settings)
        accuracies = [100 * target["accuracy"] for target in report["targets"]]
        kept = {name: report[name] for name in ("seconds", "winner", "ending")}
        return {"accuracy": statistics.mean(accuracies), "accuracies": accuracies, **kept}


def cells(row: Row, runner: Runner) -> list[str]:
    options = runner.options
    crps = " / ".join(dict.fromkeys(f"{crps:,}" for _, crps in row.pufs))
    known = [f"`{row.name}`", f"`{row.model}`", crps, f"{row.accuracy or '-'}"]
    try:
        results = [runner.result(row, seed) for seed in options.seeds]
    except subprocess.CalledProcessError as failure:
        return [*known, "", "", "", f"ERROR: {' '.join(failure.stderr.split())}"]
    ours = ", ".join(f"{result['accuracy']:.1f}" if result else "-" for result in results)
    if not all(results):
        return [*known, ours, "", "", "not run"]
    accuracies = [result["accuracy"] for result in results]
    seconds = f"{statistics.median(result['seconds'] for result in results):.1f}"
    bar = options.bar or (row.accuracy and row.accuracy - SLACK)
    if not bar:
        return [*known, ours, seconds, "", ""]
    reached = f"{sum(accuracy >= bar for accuracy in accuracies)} of {len(accuracies)}"
    verdict = "holds" if statistics.median(accuracies) >= bar else "MISS"
    return [*known, ours, seconds, reached, verdict]


def main() -> int:
    options = arguments()
    rows, runner = choose(options), Runner(options)
    seeds = ", ".join(map(str, options.seeds))
    bar = f"{options.bar:g}%" if options.bar else f"the paper's accuracy less {SLACK} points"
    limit = f"{options.time_limit:g} s" if options.time_limit else "the default"
    print(f"Simulated PUFs, seeds {seeds}. The time limit is {limit}. The bar is {bar},")
    print("and a row holds if its median reaches it. The test set is extra to the CRPs.")
    columns = ["PUF", "attack", "CRPs", "paper, %", "ours by seed, %", "median s", "at the bar", ""]
    misses, errors, shown = [], 0, None
    for table, row in rows:
        if table != shown:
            print(f"\n## {TABLES[table].title}\n\n{TABLES[table].note}\n")
            print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
            shown = table
        line = cells(row, runner)
        print(f"| {' | '.join(line)} |", flush=True)
        errors += line[-1].startswith("ERROR")
        if line[-1] == "MISS":
            misses.append(f"- {table}: {line[0]} by {line[1]}: {line[4]}, against {line[3]}")
    print(f"\n{len(rows)} rows, {len(misses)} missed, {errors} could not be run.\n")
    print("\n".join(misses))
    return 1 if errors else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("stopped; the same command resumes")
