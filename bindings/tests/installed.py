"""Runs programs as a user would: against an installed tree, with a bare environment."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
BARE = {"PATH": os.environ["PATH"]}


def run(*command: object, status: int = 0, **options: Any) -> str:
    options = {"env": BARE, "timeout": 600, **options}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return str(done.stdout)


def pkg_config(prefix: Path, *query: str) -> list[str]:
    return shlex.split(run("pkg-config", f"--with-path={prefix}/lib/pkgconfig", *query, "puflab"))


def build(prefix: Path, source: Path, *flags: str, link: bool = True) -> Path:
    compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc", "-std=gnu11"]
    found = pkg_config(prefix, "--cflags", *(["--libs"] if link else []))
    output = Path(source.stem).resolve()
    run(*compiler, *STRICT, source, "-o", output, *flags, *found)
    return output


def octave(prefix: Path) -> list[str]:
    folders = ["--path", f"{prefix}/share/puflab/matlab", "--path", str(HERE)]
    return ["octave-cli", "--norc", "--no-history", "--quiet", *folders]


def check_tour(output: str) -> None:
    """Each language's tour prints the same three lines."""
    lines = re.fullmatch(r"broken: (.*)% of .*\ndoor: accepted\nimpostor: rejected\n", output)
    assert lines and float(lines[1]) > 95, output
