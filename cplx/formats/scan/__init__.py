"""Reads the bulk formats a block at a time with numpy, and leaves every doubtful line to the assembler.

A property test holds the result equal to that of the assembler alone.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Mask, Table, lengths_from, ranges
from cplx.formats import zones
from cplx.formats.clocks import NO_CLOCK, NO_LEAD, NO_YEAR, NO_ZONE, Stamp
from cplx.formats.envelopes import ENVELOPES, REWRITING
from cplx.formats.envelopes.kinds import JsonWrapper, Quoting
from cplx.formats.plain.entries import has_table
from cplx.formats.plain.fitting import WriterKey
from cplx.formats.plain.sections import OPENINGS
from cplx.formats.rows import OBSCURED, OBSCURING, SCATTERED, Extents, Origin, Rows, Tables
from cplx.formats.scan import klog_json, logrus
from cplx.formats.scan.audit import AuditScan
from cplx.formats.scan.capnslog import CapnslogScan
from cplx.formats.scan.entries import CellEntries, Entries, indented_entries
from cplx.formats.scan.envelope_clocks import reconciled
from cplx.formats.scan.etcd_requests import EtcdRequests
from cplx.formats.scan.grouping import RecordGrouping, RecordParts, Stack, TextRun, long_stacks
from cplx.formats.scan.json_fields import JsonFields
from cplx.formats.scan.klog import LEVEL_BY_LETTER, KlogScan
from cplx.formats.scan.klog_json import KlogJsonScan
from cplx.formats.scan.line_kinds import NO_LEVEL, LineKind
from cplx.formats.scan.other_lines import OtherLines, find_heads, scan_by_shape
from cplx.formats.scan.peel import PeelMemory, peel
from cplx.formats.scan.peeled import Peeled, Prefixes
from cplx.formats.scan.scan_state import ScanState
from cplx.formats.scan.traces import some_dates
from cplx.formats.scan.zap import ZapScan
from cplx.formats.understanding import UNPARSED
from cplx.formats.vector.lines import Lines, in_portions, occurrences
from cplx.model import Level
from cplx.sources.blocks import PAGE_BYTES

# Setting up a scan, and finding a block's JSON members, cost as much as decoding so many lines.
_FEWEST_LINES, _FEWEST_JSON_LINES = 48, 16
_ESCAPING = {envelope.name for envelope in ENVELOPES if isinstance(envelope, JsonWrapper | Quoting)}


class Scanned(NamedTuple):
    """Offsets count from the start of the block."""

    rows: Rows  # the records that the scan is sure of
    lines: int
    left: Array  # the numbers of all other lines, and where they start and end
    starts: Array
    ends: Array
    dated: Sequence[tuple[int, Stamp]] = ()  # as in a `Batch`
    local_clocks: Array | None = None  # see `Peeled`
    #: By the last line of each run's leader: the run, and the offset at which the leader must begin a record.
    text_runs: Mapping[int, tuple[TextRun, int]] = {}
    lead: int = 0  # so many lines are read first, and the scan is void if they end inside an entry
    lines_by_page: Array | None = None  # the newlines before each page
    leads: Array | None = None  # for each row, `clocks.lead_of`
    lengths: Array | None = None  # the lines of each row, if some are UNPARSED unless free text is expected
    extents: Mapping[int, Extents] = {}  # of SCATTERED rows, by offset
    prefixes: Prefixes = Prefixes()
    stacks: Mapping[int, Stack] = {}  # see `long_stacks`
    statements: list[zones.Statement] | None = None  # if the block has a section's heading

    def only(self, is_kept: Mask) -> "Scanned":
        def kept(values: Array | None) -> Array | None:
            return None if values is None else values[is_kept]

        rows = self.rows.take(is_kept)
        return self._replace(
            rows=rows,
            local_clocks=kept(self.local_clocks),
            leads=kept(self.leads),
            lengths=kept(self.lengths),
            extents={at: self.extents[at] for at in rows.offset[rows.flags & SCATTERED != 0].tolist()},
        )


def unscanned(lines: Lines, which: slice = slice(None)) -> Scanned:
    numbers = np.arange(len(lines))[which]
    return Scanned(Rows.blank(0), len(lines), numbers, lines.starts[which], lines.ends[which])


class Scanner:
    """Its result depends on the block alone. Codes are those of its own `tables`; origins name stream 0."""

    def __init__(self, year_is_given: bool) -> None:
        self.tables, self._year_is_given = Tables(), year_is_given
        self._claims = claims = Table[tuple[str, str | None, bool]]()

        def claim_code(format_name: str, component: str | None, is_sure: bool) -> int:
            return claims[format_name, component, is_sure]

        requests = EtcdRequests(self.tables)
        self._claim_code = claim_code
        self._klog, self._klog_json = KlogScan(self.tables, claim_code), KlogJsonScan(claim_code)
        self._zap, self._capnslog = (
            ZapScan(self.tables, claim_code, requests),
            CapnslogScan(claim_code, requests),
        )
        self._audit = AuditScan(self.tables, claim_code)
        self._peeling, self._cells = PeelMemory(), CellEntries()
        self._others = OtherLines(self.tables, claim_code)

    def scan(self, data: bytes, known_prefixes: Collection[WriterKey] = ()) -> Scanned:
        lines, known = Lines(data), set(known_prefixes)
        is_short = len(lines) < _FEWEST_LINES
        entries = None if is_short else self._cells.of(lines, known) or indented_entries(lines)
        if is_short or (has_table(known) and not (entries and entries.has_cells)):
            scanned = unscanned(lines)
        else:
            scanned = self._scan(lines, entries, known)
        if any(lines.has(scanned.starts, opening.encode()).any() for opening in OPENINGS):
            scanned = scanned._replace(statements=list(zones.statements(data)))
        return scanned._replace(lines_by_page=lines.ends.searchsorted(np.arange(0, len(data), PAGE_BYTES)))

    def _scan(self, lines: Lines, entries: Entries | None, known_prefixes: set[WriterKey]) -> Scanned:
        outer = entries.outer if entries else None
        peeled = peel(entries.compact if entries else lines, known_prefixes, self._peeling, outer)
        state = ScanState(peeled)
        self._scan_formats(state)
        other_heads = find_heads(state)
        if entries:  # JSON that is no record and holds none is read line by line
            is_bare = (peeled.wrapper == 0) & ~state.is_known
            state.kinds[is_bare] = LineKind.STRAY
            state.kinds[[at for at, head in other_heads.items() if is_bare[at] and not head[0].is_vague]] = (
                LineKind.HEAD
            )
        firsts, lasts = (entries.firsts, entries.lasts) if entries else (np.arange(len(lines)),) * 2
        grouping = RecordGrouping(state, (firsts, lasts))
        self._others.complete(state, grouping, other_heads)
        records = grouping.settled()
        heads, starts, ends = records.heads, lines.starts[firsts], lines.ends[lasts]
        rows = state.rows.take(heads)
        leads = self._add_envelopes(rows, peeled, heads, is_in_cells=bool(entries and entries.has_cells))
        rows.offset = starts[state.first[heads]]
        rows.size = (ends[records.lasts] - rows.offset).astype(np.uint32)
        rows.flags[records.scattered.rows] |= SCATTERED
        left = np.flatnonzero(records.row_by_line < 0)
        scanned = Scanned(
            rows,
            len(lines),
            left,
            starts[left],
            ends[left],
            some_dates(state, heads, rows),
            peeled.local_clocks(heads),
            {run.leader: (run, int(starts[run.leader])) for run in records.text_runs},
            leads=leads,
            lengths=records.lengths if (rows.flags & UNPARSED).any() else None,
            extents=_extents(rows, records.scattered, starts, ends),
            prefixes=peeled.prefixes,
            stacks={} if entries else long_stacks(state, lines),
        )
        if any(not _ESCAPING.isdisjoint(one.envelopes) for one in peeled.wrappers):
            rows.flags[_with_escaped_slash(scanned, lines.data)] |= OBSCURED
        if entries or peeled.had_colours:
            marked = np.concatenate([lines.holding(mark) for mark in OBSCURING])
            obscured = records.row_by_line[firsts.searchsorted(marked[marked >= firsts[0]], "right") - 1]
            rows.flags[obscured[obscured >= 0]] |= OBSCURED
        return _in_physical_lines(scanned, records.row_by_line, entries, lines) if entries else scanned

    def _scan_formats(self, state: ScanState) -> None:
        initials = state.first_words.astype(np.uint8) * (state.kinds == LineKind.HEAD)
        if len(which := np.flatnonzero(LEVEL_BY_LETTER.take(initials) <= Level.FATAL.value)):
            self._klog.scan(state, which)
        zap, audit = state.opening_with(b'{"level"'), state.opening_with(b'{"kind":')
        if len(zap) + len(audit) >= _FEWEST_JSON_LINES:
            members = JsonFields(state)
            if len(zap):
                self._zap.scan(state, members, zap)
            if len(audit):
                self._audit.scan(state, members, audit)
        for which in in_portions(state.opening_with(klog_json.OPENING)):
            self._klog_json.scan(state, which)
        if len(which := state.opening_with(logrus.OPENING)):
            logrus.scan_logrus(state, which, self._claim_code)
        scan_by_shape(state, self._claim_code)
        for which in in_portions(np.flatnonzero((initials == ord("2")) & ~state.is_known)):
            self._capnslog.scan(state, which)

    def _add_envelopes(self, rows: Rows, peeled: Peeled, heads: Array, *, is_in_cells: bool) -> Array | None:
        """Completes the rows' clocks and levels, and turns their claims into origins. Returns their leads."""
        wrappers, leads = peeled.wrapper.take(heads), None
        lacks = np.array([wrapper.clock_lacks for wrapper in peeled.wrappers], np.uint8).take(wrappers)
        if len(which := np.flatnonzero((rows.flags & NO_ZONE != 0) & (lacks & NO_YEAR == 0))):
            own = rows.clock[which], rows.flags[which]
            leads = np.full(len(rows), NO_LEAD)
            rows.clock[which], rows.flags[which], leads[which] = reconciled(
                *own, peeled.envelope_time[heads[which]], lacks[which], year_is_given=self._year_is_given
            )
        if len(which := np.flatnonzero((rows.flags & NO_CLOCK != 0) & (lacks & NO_CLOCK == 0))):
            rows.clock[which] = peeled.envelope_time[heads[which]]
            rows.flags[which] = lacks[which] | (rows.flags[which] & UNPARSED)
        if len(which := np.flatnonzero(rows.level == NO_LEVEL)):
            levels = [Level.INFO if wrapper.level is None else wrapper.level for wrapper in peeled.wrappers]
            rows.level[which] = np.array(levels)[wrappers[which]]
        if is_in_cells:  # see `Wrapping.hides_words`
            rows.flags[wrappers == 0] |= OBSCURED
        if any(rewrites := [not REWRITING.isdisjoint(one.envelopes) for one in peeled.wrappers]):
            rows.flags[np.array(rewrites)[wrappers]] |= OBSCURED
        pairs = wrappers * len(self._claims) + rows.origin
        codes = np.bincount(pairs)
        for pair in np.flatnonzero(codes).tolist():
            wrapper, claim = divmod(pair, len(self._claims))
            format_name, component, is_sure = self._claims.items_by_code[claim]
            outer = peeled.wrappers[wrapper]
            codes[pair] = self.tables.origins[
                Origin(
                    0, outer.envelopes, format_name, component, is_sure, outer.program, outer.node,
                    outer.cluster, is_in_cells=is_in_cells,
                )
            ]  # fmt: skip
        rows.origin = codes[pairs].astype(np.uint32)
        return leads


def _with_escaped_slash(scanned: Scanned, data: bytes) -> Array:
    """Some JSON encoders write `\\/`."""
    rows, places = scanned.rows, occurrences(data, b"\\/", 0, len(data))

    def holds_one(starts: Array, ends: Array) -> Array:
        found: Array = places.searchsorted(starts) < places.searchsorted(ends)
        return found

    if not len(places):
        return places
    holds = holds_one(rows.offset, rows.offset + rows.size)
    for at, parts in scanned.extents.items():
        holds[rows.offset.searchsorted(at)] = holds_one(*np.array(parts).T).any()
    return holds


def _extents(rows: Rows, parts: RecordParts, starts: Array, ends: Array) -> dict[int, Extents]:
    found = defaultdict[int, Extents](list)
    columns = rows.offset[parts.rows], starts[parts.firsts], ends[parts.lasts]
    for offset, start, end in zip(*(column.tolist() for column in columns), strict=True):
        found[offset].append((start, end))
    return found


def _in_physical_lines(scanned: Scanned, row_by_entry: Array, entries: Entries, lines: Lines) -> Scanned:
    """Turns the numbers of entries into those of their lines."""
    lead = int(entries.firsts[0])
    counts = lengths_from(entries.firsts, len(lines))

    def lines_of(which: Array) -> Array:
        return ranges(entries.firsts[which], counts[which])

    kept = np.flatnonzero(row_by_entry >= 0)
    if scanned.lengths is not None:
        scanned = scanned._replace(lengths=np.bincount(row_by_entry[kept], entries.lengths[kept]))
    text_runs = {
        int(entries.firsts[at] + counts[at] - 1): (run._replace(lines=lines_of(run.lines)), start)
        for at, (run, start) in scanned.text_runs.items()
    }
    left = lines_of(scanned.left)
    starts, ends = lines.starts[left], lines.ends[left]
    return scanned._replace(left=left, starts=starts, ends=ends, text_runs=text_runs, lead=lead)
