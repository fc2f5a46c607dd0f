"""What the scanners have found out about each line of a block."""

from collections.abc import Callable

import numpy as np

from cplx.formats.rows import Array, Rows
from cplx.formats.scan.lines import Lines
from cplx.formats.scan.values import iso_times

BARE, STDOUT, STDERR = LANES = range(3)

#: The code of an origin, from a format's name, the component it claims, and whether that is sure.
OriginCode = Callable[[str, str | None, bool], int]


class Sheet:
    def __init__(self, lines: Lines) -> None:
        count = len(lines)
        self.lines = lines
        self.rows = Rows.blank(count)
        self.starts = lines.starts  # of the payloads
        self.ends = lines.ends - (lines.bytes[lines.ends - 1] == ord("\r"))
        self.lane = np.zeros(count, np.uint8)
        self.envelope_time = np.zeros(0, np.int64)
        self.is_readable = np.ones(count, bool)
        self.begins = np.zeros(count, bool)  # surely begins a record
        self.is_known = np.zeros(count, bool)  # and its row is complete
        self.last = np.arange(count)  # the record's last line
        if b"\x1b" in lines.data:
            self.is_readable[np.searchsorted(lines.ends, np.flatnonzero(lines.bytes == 0x1B))] = False
        self._peel_cri()
        self.first_words = lines.words[self.starts]

    def opening_with(self, literal: bytes) -> Array:
        """The readable lines whose payload starts with these bytes, at most eight."""
        mask, wanted = (1 << 8 * len(literal)) - 1, int.from_bytes(literal, "little")
        return np.flatnonzero((self.first_words & np.uint64(mask) == wanted) & self.is_readable)

    def in_lane(self, lane: int) -> Array:
        """An indented or coloured line could be in any."""
        return np.flatnonzero((self.lane == lane) | (self._is_stray if self.is_wrapped else False))

    def _peel_cri(self) -> None:
        lines = self.lines
        firsts = lines.bytes[lines.starts]
        which = np.flatnonzero(firsts == ord("2"))
        self.is_wrapped = len(which) > 0
        if not self.is_wrapped:
            return
        starts = lines.starts[which]
        ends = lines.find(starts + 20, b" ", 16)
        is_time, times = iso_times(lines, starts, ends)
        lane = lines.has(ends, b" stdout ") * STDOUT + lines.has(ends, b" stderr ") * STDERR
        is_whole = is_time & (lane > 0) & lines.has(ends + 8, b"F ")
        self.lane[which] = lane
        self.starts = lines.starts.copy()
        self.starts[which] = np.where(is_whole, ends + 10, starts)
        self.envelope_time = np.zeros(len(lines), np.int64)
        self.envelope_time[which] = times
        self.is_readable[which] &= is_whole
        self._is_stray = (self.lane == BARE) & ((firsts <= ord("9")) | (firsts > 127))
        is_doubtful = ~self.is_readable | self._is_stray
        for in_lane in map(self.in_lane, (STDOUT, STDERR) if is_doubtful.any() else ()):
            # After a partial line comes its rest, whatever that looks like.
            self.is_readable[in_lane[1:][is_doubtful[in_lane[:-1]]]] = False
