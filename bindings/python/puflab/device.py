"""Simulators and boards."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import FilePath, Handle, Progress, call, finish, library, local, pairs, take_report
from .bits import Bits, as_bits, as_rows
from .crps import Crps
from .errors import InputError

_evaluate = library.puflab_device_evaluate
# Bytes of challenges in one call: few enough that Ctrl-C is seen between calls.
SIMULATOR_BATCH, BOARD_BATCH = 1 << 28, 1 << 16


def in_batches(name: str, owner: Handle, rows: Any, bits: int, out: Any, batch: int) -> Any:
    """Fills `out`, which has a row for each of `rows`, and drops its last axis if that is 1."""
    function, context = getattr(library, f"puflab_{name}"), local.context
    step = max(1, batch // max(1, bits))
    for start in range(0, len(rows), step):
        some, results = rows[start : start + step], out[start : start + step]
        buffers = some.ctypes.data, len(some), bits, results.ctypes.data, results.size
        context.check(function(context.handle, owner.handle, *buffers, None))
    return out[:, 0] if out.shape[1] == 1 else out


class Device(Handle):
    """A simulator or a board: `Device("xor:k=4,seed=7")`, or `Device("xor", k=4, seed=7)`.

    Results have a row for each challenge, and a second axis only if there are several columns.
    """

    kind = "device"

    def __init__(self, name: str, /, **options: object) -> None:
        self.name = name + ("," if ":" in name else ":") + pairs(options) if options else name
        self._own(call("device_open", self.name))
        simulated = "chains" in self.describe() or name.split(":")[0] == "loop"
        self._batch = SIMULATOR_BATCH if simulated else BOARD_BATCH
        self._columns = int(call("device_shape", self)[1])
        self._reply: Any = ctypes.c_uint8 * self._columns

    def __repr__(self) -> str:
        return f"puflab.Device({self.name!r})"

    @property
    def challenge_bits(self) -> int:
        return int(call("device_shape", self)[0])

    def describe(self) -> dict[str, Any]:
        return take_report(call("device_describe", self))

    def evaluate(self, challenges: ArrayLike) -> Bits:
        """Measures each challenge once. A lone challenge counts as one row."""
        rows = challenges
        if not (isinstance(rows, np.ndarray) and rows.dtype.char == "B"):
            rows = as_bits(rows)
        if rows.ndim in (1, 2) and rows.size == rows.shape[-1] and self._columns == 1:
            # Copying one challenge costs less than asking NumPy for its address.
            reply, context = self._reply(), local.context
            status = _evaluate(
                context.handle, self.handle, rows.tobytes(), 1, rows.size, reply, 1, 0
            )
            if status:
                context.check(status)
            return np.frombuffer(reply, np.uint8)
        return np.asarray(self._measure("evaluate", rows, self._columns, np.uint8))

    def evaluate_packed(self, words: NDArray[np.uint64]) -> Bits:
        """As `evaluate`, for rows of uint64 in which bit i is bit i % 64 of word i // 64."""
        bits, rows = self.challenge_bits, np.ascontiguousarray(words)
        width = (bits + 63) // 64
        if rows.dtype != np.uint64 or rows.size != len(rows) * width:
            raise InputError(f"packed challenges are rows of {width} uint64")
        out = np.empty((len(rows), self._columns), np.uint8)
        return np.asarray(in_batches("device_evaluate_packed", self, rows, bits, out, self._batch))

    def measure_raw(self, challenges: ArrayLike) -> NDArray[np.float64]:
        """Measures each challenge once, before any quantizer."""
        return np.asarray(self._measure("measure_raw", challenges, self._columns, np.float64))

    def delays(self, challenges: ArrayLike) -> NDArray[np.float64]:
        """A simulator's noise-free delay differences, count x chains. A negative one is a 1."""
        chains = self.describe().get("chains", 1)
        return np.reshape(self._measure("delays", challenges, chains, np.float64), (-1, chains))

    def _measure(self, verb: str, challenges: ArrayLike, columns: int, element: type) -> Any:
        rows = as_rows(challenges)
        out: NDArray[Any] = np.empty((len(rows), columns), element)
        return in_batches(f"device_{verb}", self, rows, rows.shape[1], out, self._batch)

    def weights(self, chain: int = 0) -> NDArray[np.float64]:
        """A copy of a simulated chain's weights: one for each stage, then the bias."""
        return np.asarray(call("device_get_weights", self, chain))

    def set_weights(self, chain: int, weights: ArrayLike) -> None:
        values = np.ascontiguousarray(weights, np.float64)
        call("device_set_weights", self, chain, values, values.size)

    def capture(
        self,
        crps: int | str | None = None,
        *,
        challenges: ArrayLike | Crps | None = None,
        progress: Progress | None = None,
        **options: object,
    ) -> Crps:
        """Measures random challenges, or the given ones. Options: `repeats` and `seed`."""
        handle, report = self._capture(None, challenges, progress, crps=crps, **options)
        captured = Crps._adopt(handle)
        captured.report = report
        return captured

    def capture_to(
        self,
        path: FilePath,
        crps: int | str | None = None,
        *,
        challenges: ArrayLike | Crps | None = None,
        progress: Progress | None = None,
        **options: object,
    ) -> dict[str, Any]:
        """As `capture`, straight into a file."""
        return self._capture(path, challenges, progress, crps=crps, **options)[1]

    def _capture(
        self, path: FilePath | None, given: Any, progress: Progress | None, **options: object
    ) -> tuple[int, dict[str, Any]]:
        if given is not None and not isinstance(given, Crps):
            rows = as_rows(given)
            given = Crps(rows, np.zeros(len(rows), np.uint8))
        job = call("capture_start", self, 0 if given is None else given, path, pairs(options))
        return finish(job, progress)

    def chip_status(self) -> dict[str, Any]:
        """A loop PUF's `elements` and `lock`, with its `q` and `fold` if it has them."""
        return take_report(call("chip_status", self))

    def lock(self, settings: bytes) -> None:
        """Locks a chip for good, with the bytes from `Store.lock_settings`."""
        call("chip_lock", self, settings, len(settings))

    def exchange(self, message: bytes = b"\x01") -> bytes:
        """Gives a chip a message and takes its reply. The default asks for its hello."""
        return bytes(call("chip_exchange", self, message, len(message)))
