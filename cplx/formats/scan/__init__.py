"""Reads the bulk formats a block at a time with numpy, and leaves every doubtful line to the assembler.

A property test holds the result equal to that of the assembler alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cplx.formats.envelopes.cri import CRI
from cplx.formats.rows import Array, Origin, Rows, Tables
from cplx.formats.scan.audit import AuditScan
from cplx.formats.scan.klog import LEVEL_BY_LETTER, KlogScan
from cplx.formats.scan.lines import Lines
from cplx.formats.scan.members import Members
from cplx.formats.scan.sheet import BARE, LANES, Sheet
from cplx.formats.scan.zap import ZapScan
from cplx.model import Level

# Setting up a scan, and finding a block's JSON members, cost as much as decoding so many lines.
_FEWEST_LINES, _FEWEST_JSON_LINES = 48, 16


class Scanned(NamedTuple):
    """Offsets count from the start of the block."""

    rows: Rows  # the records that the scan is sure of
    lines: int
    left: Array  # the numbers of all other lines, and where they start and end
    starts: Array
    ends: Array


def unscanned(lines: Lines) -> Scanned:
    return Scanned(Rows.blank(0), len(lines), np.arange(len(lines)), lines.starts, lines.ends)


class _Scans:
    """The scanners of bare lines, or of wrapped ones: the origins that they remember differ."""

    def __init__(self, stream: int, envelopes: tuple[str, ...], tables: Tables, year_is_given: bool) -> None:
        def origin_code(format_name: str, claim: str | None, is_sure: bool) -> int:
            return tables.origins[Origin(stream, envelopes, format_name, claim, is_sure)]

        self.klog = KlogScan(tables, origin_code, year_is_given)
        self.zap = ZapScan(tables, origin_code)
        self.audit = AuditScan(tables, origin_code)


class Scanner:
    def __init__(self, stream: int, tables: Tables, year_is_given: bool) -> None:
        self._bare = _Scans(stream, (), tables, year_is_given)
        self._wrapped = _Scans(stream, (CRI.name,), tables, year_is_given)

    def scan(self, data: bytes) -> Scanned:
        lines = Lines(data)
        if len(lines) < _FEWEST_LINES:
            return unscanned(lines)
        sheet = Sheet(lines)
        # In a `cluster-info dump`, such a marker names the writer of the lines after it.
        if len(sheet.opening_with(b"==== STA")):
            return unscanned(lines)
        letters = LEVEL_BY_LETTER[sheet.first_words.view(np.uint8)[::8]]
        klog = np.flatnonzero((letters <= Level.FATAL) & sheet.is_readable)
        for scans, which in self._by_envelope(sheet, klog):
            scans.klog.scan(sheet, which)
        zap, audit = sheet.opening_with(b'{"level"'), sheet.opening_with(b'{"kind":')
        if len(zap) + len(audit) >= _FEWEST_JSON_LINES:
            members = Members(sheet)
            for scans, which in self._by_envelope(sheet, zap):
                scans.zap.scan(sheet, members, which)
            for scans, which in self._by_envelope(sheet, audit):
                scans.audit.scan(sheet, members, which)
        heads = _undoubted(sheet)
        rows, last = sheet.rows.take(heads), sheet.last[heads]
        rows.offset = lines.starts[heads]
        rows.size = (lines.ends[last] - rows.offset).astype(np.uint32)
        edges = np.zeros(len(lines) + 1, np.int8)
        edges[heads] = 1
        edges[last + 1] -= 1
        left = np.flatnonzero(np.cumsum(edges[:-1], dtype=np.int8) == 0)
        return Scanned(rows, len(lines), left, lines.starts[left], lines.ends[left])

    def _by_envelope(self, sheet: Sheet, which: Array) -> Iterator[tuple[_Scans, Array]]:
        is_bare = sheet.lane[which] == BARE
        for scans, part in ((self._bare, which[is_bare]), (self._wrapped, which[~is_bare])):
            if len(part):
                yield scans, part


def _undoubted(sheet: Sheet) -> Array:
    """The known records that no later line can continue, and whose first line continues none."""
    is_followed = np.append(sheet.begins[1:], False)
    is_first = np.zeros(len(is_followed), bool)
    for in_lane in map(sheet.in_lane, LANES if sheet.is_wrapped else [BARE]):
        if len(in_lane):
            is_first[in_lane[0]] = True  # may be the rest of a partial line in the block before
            is_followed[in_lane] &= np.append(sheet.begins[in_lane[1:]], False)
    return np.flatnonzero(sheet.is_known & ~is_first & is_followed[sheet.last])
