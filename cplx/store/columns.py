"""The growing columns, which only the loader writes."""

import mmap
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cplx.arrays import Array
from cplx.formats.rows import DTYPES, Request, Rows
from cplx.sources.blocks import zstd
from cplx.store.snapshot import Ids, Memory, Snapshot, Writer, slices
from cplx.store.text import StreamText

# At most, and with its place in the order.
BYTES_PER_EVENT = sum(np.dtype(dtype).itemsize for dtype in DTYPES.values()) + 4
# These columns have a narrower type until a value exceeds its limit. Offsets leave room to add a size.
_SMALL = np.uint16, (1 << 16) - 1
_NARROW = {"size": _SMALL, "origin": _SMALL, "request": _SMALL, "offset": (np.int32, 15 << 27)}
_ROWS_PER_STEP = 1 << 15

#: Turns rows' clocks into UTC under the present guesses.
Timer = Callable[[Rows], Array]


class Store:
    """Rows are appended past the end of every snapshot's view; any other change makes new arrays.

    A row's clock turns into its time when a snapshot first shows it. The difference is kept, in case a guess
    changes; it is the same for long stretches, so it packs to almost nothing.
    """

    def __init__(self) -> None:
        self.count = 0
        self.texts: list[StreamText] = []
        self._rows = replace(Rows.blank(0), **{name: np.zeros(0, own[0]) for name, own in _NARROW.items()})
        self._timed = 0
        self._shifts: list[tuple[slice, bytes]] = []
        self._epoch = 0
        self._ids = Ids()
        self._memory = Memory()

    def append(self, rows: Rows) -> None:
        end = self.count + len(rows)
        for name in DTYPES:
            column, values = getattr(self._rows, name), getattr(rows, name)
            if column.dtype != DTYPES[name] and values.max(initial=0) > _NARROW[name][1]:
                column = column[: self.count].astype(DTYPES[name])
            column = _with_room(column, self.count, end)
            if values.any():  # else its pages stay untouched
                column[self.count : end] = values
            setattr(self._rows, name, column)
        self.count = end

    def rows(self) -> Rows:
        return self._rows.take(slice(self.count))

    def revise(self, *, times: bool = False) -> None:
        """A guess has changed, so what readers have worked out about existing rows no longer holds."""
        self._epoch += 1
        self._memory = Memory()
        if times and self._timed:
            clocks = _with_room(self._rows.clock[: self.count], self.count, self.count + 1)
            for part, packed in self._shifts:
                clocks[part] -= np.frombuffer(zstd.decompress(packed), np.int64)
            self._rows.clock, self._timed, self._shifts = clocks, 0, []

    def drop(self, unwanted: Array) -> None:
        self.revise(times=True)
        kept = np.flatnonzero(~unwanted)
        self._ids = Ids(self._ids.of(kept), self._ids.dropped + self.count - len(kept))
        self._rows, self.count = self._rows.take(kept), len(kept)

    def snapshot(
        self,
        timer: Timer,
        writers: list[Writer],
        keys: list[str],
        requests: list[Request],
        respelled: Array | None,
    ) -> Snapshot:
        """`respelled` maps each key's code to the one to show."""
        rows = self.rows()
        for part in slices(self.count, _ROWS_PER_STEP, start=self._timed):
            shifts = timer(rows.take(part)) - rows.clock[part]
            if shifts.any():
                rows.clock[part] += shifts
                self._shifts.append((part, zstd.compress(shifts.tobytes(), 1)))
        self._timed = self.count
        if respelled is not None:
            rows.key = respelled[rows.key]
        for column in rows.columns():
            column.flags.writeable = False
        return Snapshot(
            rows, rows.clock, writers, keys, requests, list(self.texts), self._epoch, self._ids, self._memory
        )


def _with_room(column: Array, used: int, needed: int) -> Array:
    if needed <= len(column):
        return column
    grown = _untouched(max(min(256 * len(column), 1 << 23), 2 * needed), column.dtype)
    grown[:used] = column[:used]
    return grown


def _untouched(count: int, dtype: np.dtype[np.generic]) -> Array:
    """Pages of a private mapping cost nothing until written; numpy's own would come in huge pages."""
    return np.frombuffer(mmap.mmap(-1, count * dtype.itemsize, flags=mmap.MAP_PRIVATE), dtype)
