"""Fixes every delay cell to a logic cell. nextpnr runs this before packing, and supplies `ctx`.

Each structure runs up a column of tiles, with the two paths of a stage side by side.
"""

import re
from typing import Any

CELLS_PER_TILE = 8
DELAY_CELLS = 8 * 64 * 2 + (64 * 3 + 1) + (12 + 1)
# Column 8 holds RAM.
CHAIN_COLUMNS = [1, 2, 3, 4]
LOOP_COLUMN, REFERENCE_COLUMN = 5, 6


def place_of(name: str) -> tuple[int, int]:
    """A cell's column, and how many logic cells lie below it."""
    numbers = [int(number) for number in re.findall(r"\[(\d+)\]", name)]
    role = name.split(".")[-2]
    if ".arbiters." in name:
        chain, stage = numbers
        return CHAIN_COLUMNS[chain // 2], 128 * (chain % 2) + 2 * stage + (role == "lower")
    if ".reference." in name:
        return REFERENCE_COLUMN, 0 if role == "gate" else 1 + numbers[0]
    if role == "gate":
        return LOOP_COLUMN, 3
    return LOOP_COLUMN, 4 * numbers[0] + ["upper", "lower", "choice"].index(role)


def place(context: Any) -> None:
    cells = [(name, cell) for name, cell in context.cells if name.endswith(".delay_lut")]
    if len(cells) != DELAY_CELLS:
        raise RuntimeError(f"synthesis kept {len(cells)} of the {DELAY_CELLS} delay cells")
    for name, cell in cells:
        column, height = place_of(name)
        row, slot = divmod(height, CELLS_PER_TILE)
        cell.setAttr("BEL", f"X{column}/Y{row + 1}/lc{slot}")


place(globals()["ctx"])
