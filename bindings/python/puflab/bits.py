"""Bits are 0 and 1 throughout. pypuf's signs convert here, with +1 as bit 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Bits = NDArray[np.uint8]


def from_signs(signs: ArrayLike) -> Bits:
    """Turns +1 into 0 and -1 into 1."""
    array = np.asarray(signs)
    if not np.all(np.abs(array) == 1):
        raise InputError("signs must be +1 or -1")
    return (array < 0).astype(np.uint8)


def to_signs(bits: ArrayLike) -> NDArray[np.int8]:
    """Turns 0 into +1 and 1 into -1."""
    return np.subtract(1, 2 * as_bits(bits), dtype=np.int8, casting="unsafe")


def random_challenges(count: int, bits: int = 64, seed: int | None = None) -> Bits:
    """`count` uniform challenges, one in each row."""
    # The top bit of each byte is what `integers(0, 2, dtype=np.uint8)` gives, one at a time.
    words = np.random.default_rng(seed).integers(0, 1 << 64, (count * bits + 7) // 8, np.uint64)
    words >>= 7
    words &= 0x0101_0101_0101_0101
    return words.view(np.uint8)[: count * bits].reshape(count, bits)


def as_bits(values: ArrayLike) -> Bits:
    """Contiguous bytes. Unsigned bytes are not copied, and the library checks them."""
    array = np.asarray(values)
    if array.dtype.char in "B?":
        return np.ascontiguousarray(array).view(np.uint8)
    ones = array == 1
    if np.count_nonzero(ones) != np.count_nonzero(array):
        place = tuple(np.argwhere(~ones & (array != 0))[0].tolist())
        raise InputError(f"{array[place]} at {place} is not 0 or 1; for ±1 use puflab.from_signs")
    return np.ascontiguousarray(ones).view(np.uint8)


def as_rows(challenges: ArrayLike) -> Bits:
    if type(challenges) is np.ndarray and challenges.ndim == 2 and challenges.dtype.char == "B":
        return np.ascontiguousarray(challenges)
    rows = np.atleast_2d(as_bits(challenges))
    if rows.ndim != 2:
        raise InputError(f"challenges have shape {rows.shape}; give one challenge in each row")
    return rows
