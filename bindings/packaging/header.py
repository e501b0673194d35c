"""Reads puflab.h, so that no binding states a function's signature a second time."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "include" / "puflab.h"


@dataclass(frozen=True)
class Parameter:
    name: str
    element: str
    # One of: number, text, array (read), update (changed in place), buffer, output (one number).
    role: str


@dataclass(frozen=True)
class Function:
    name: str
    summary: str
    parameters: list[Parameter]


def parse_parameters(text: str) -> list[Parameter]:
    parts = re.findall(r"(const )?(\w+) (\*?)(\w+)", text)
    parameters = []
    for (const, element, star, name), after in zip(parts, [*parts[1:], [""]], strict=True):
        if not star:
            role = "number"
        elif const:
            role = "text" if element == "char" else "array"
        else:
            role = {"capacity": "buffer", f"{name}_length": "update"}.get(after[-1], "output")
        parameters.append(Parameter(name, element, role))
    return parameters


def functions(header: Path = HEADER) -> list[Function]:
    pattern = r"/\*\*\n((?: \*.*\n)+?) \*/\nint32_t (puflab_\w+)\(([^)]*)\);"
    declarations = re.findall(pattern, header.read_text(encoding="utf-8"))
    found = []
    for comment, name, parameters in declarations:
        summary = " ".join(line[3:] for line in comment.split("\n *\n")[0].splitlines())
        found.append(Function(name, summary, parse_parameters(parameters)))
    return found


def constants(header: Path = HEADER) -> dict[str, int]:
    found = re.findall(r"^#define (PUFLAB_\w+) (-?\d+)$", header.read_text(encoding="utf-8"), re.M)
    return {name: int(value) for name, value in found}


def version() -> str:
    manifest = (ROOT / "Cargo.toml").read_text(encoding="utf-8")
    return str(re.findall(r'^version = "(.*)"', manifest, re.M)[0])
