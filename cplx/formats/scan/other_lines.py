"""The records that no scanner knows, and those with further lines: their format's decoder reads them.

Decoding a record here spares it the assembler, and lets a worker do it. So a new format is quick enough
without a scanner of its own.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from cplx.arrays import Array, distinct
from cplx.formats.clocks import NO_CLOCK, NO_YEAR, Stamp
from cplx.formats.components import component_named
from cplx.formats.plain.decode import decode_record
from cplx.formats.plain.sections import OPENINGS
from cplx.formats.record import Format, Payload, Record, Takes
from cplx.formats.records import FORMATS, format_of, generic, klog, panic
from cplx.formats.rows import Tables, audit_hash
from cplx.formats.scan.grouping import RecordGrouping
from cplx.formats.scan.line_kinds import NO_LEVEL, LineKind
from cplx.formats.scan.peel.templates import times_in
from cplx.formats.scan.scan_state import ClaimCode, ScanState
from cplx.formats.text import parse_object, repair
from cplx.formats.understanding import UNPARSED, is_unparsed
from cplx.formats.vector.lines import in_portions
from cplx.model import ETCD

_NO_STAMP = Stamp(0, NO_CLOCK)

Heads = dict[int, tuple[Format, Payload]]  # by line


def scan_by_shape(state: ScanState, claim_code: ClaimCode) -> None:
    """Fills the rows of the lines whose shape has told all but their time."""
    lines, rows, places = state.lines, state.rows, state.peeled.time_places
    if not len(which := np.flatnonzero((places[:, 1] > 0) & (state.kinds == LineKind.HEAD))):
        return
    for number in distinct(places[which, 2]).tolist():
        known, own = FORMATS[number], which[places[which, 2] == number]
        firsts, ends = state.starts[own] + places[own, :2].T
        clocks, lacks = times_in(lines, firsts, ends, partial(_stamp_at, state, known, own))
        is_timed = lacks != NO_CLOCK
        own = own[is_timed]
        rows.clock[own], rows.flags[own] = clocks[is_timed], lacks[is_timed]
        rows.level[own], rows.origin[own] = state.peeled.levels[own], claim_code(known.name, None, False)
        state.is_known[own], state.takes[own], state.deciding_lines[own] = True, known.takes, 0


def _stamp_at(state: ScanState, known: Format, which: Array, at: int) -> Stamp | None:
    (text,) = _texts(state, which[at : at + 1])
    payload = Payload(text, parse_object(text))
    return known.decode(payload, []).stamp if format_of(payload) is known else None


def find_heads(state: ScanState) -> Heads:
    """Finds the format of each line that may begin a record, and that no scanner has read."""
    heads: Heads = {}
    crashes = np.flatnonzero(state.kinds == LineKind.CRASH)
    state.takes[crashes], state.deciding_lines[crashes] = panic.PANIC.takes, 0
    state.kinds[state.opening_with(b"Trace[")] = LineKind.DOUBT  # unless it is a line of a scanned Trace
    which = np.flatnonzero((state.kinds == LineKind.HEAD) & ~state.is_known)
    for line, text in zip(which.tolist(), _texts(state, which), strict=True):
        payload = Payload(text, parse_object(text))
        known = format_of(payload)
        if (
            known in (None, klog.TRACE_TAIL)
            or klog.is_quoted_in(payload.json)
            or klog.is_quoted_by_logrus(text)
        ):
            state.kinds[line] = LineKind.DOUBT
            continue
        assert known
        state.takes[line] = known.takes
        # A Trace gathers its lines by their id, and a heading changes the line reader's section.
        if payload.json or not ("Trace[" in text or text.startswith(OPENINGS)):
            heads[line] = known, payload
    return heads


class OtherLines:
    def __init__(self, tables: Tables, claim_code: ClaimCode) -> None:
        self._tables, self._claim_code = tables, claim_code

    def complete(self, state: ScanState, grouping: RecordGrouping, heads: Heads) -> None:
        """Fills the rows of the records that no scanner has completed, and says which are now known."""
        (lines, is_long), peeled = grouping.heads(), state.peeled
        is_known = state.is_known[lines]
        may_change = is_long & (state.takes[lines] != Takes.STACK) & (state.deciding_lines[lines] > 0)
        is_wanted = ~is_known | may_change
        lines, is_known = lines[is_wanted], is_known[is_wanted]
        if not len(lines):
            return
        # The row of plain text is that of its first line, but etcd's bare messages mean more.
        is_etcd = np.array([component_named(one.program or "") == ETCD for one in peeled.wrappers])
        is_plain = (state.kinds[lines] == LineKind.TEXT) & ~is_etcd[peeled.wrapper[lines]]
        self._fill_text(state, lines[is_plain])
        is_wanted = ~is_plain & (is_known | (state.kinds[lines] != LineKind.HEAD))
        others = lines[is_wanted]
        for line, text in zip(others.tolist(), _texts(state, others), strict=True):
            payload = Payload(text.lstrip(), {})
            heads[line] = format_of(payload) or generic.PLAIN, payload
        state.is_known[others] = False
        decoded, values = np.array(sorted(heads.keys() & lines[~is_plain].tolist()), np.intp), {}
        if not len(decoded):
            return
        further, counts = grouping.further_lines(decoded)
        texts = _texts(state, further)
        for line, count in zip(decoded.tolist(), counts.tolist(), strict=True):
            rest = list(filter(None, islice(texts, count)))
            record, known = decode_record(*heads[line], rest, peeled.wrappers[peeled.wrapper[line]].program)
            if row := self._row(record, known, heads[line][1].text):
                values[line] = row
        which = np.array(list(values), np.intp)
        state.is_known[which] = True
        for column, found in zip(state.rows.columns()[2:], zip(*values.values(), strict=True), strict=False):
            column[which] = found

    def _fill_text(self, state: ScanState, which: Array) -> None:
        rows = state.rows
        rows.flags[which] = NO_CLOCK | UNPARSED
        rows.origin[which] = self._claim_code(generic.PLAIN.name, None, False)
        rows.level[which], state.is_known[which] = state.peeled.levels[which], True

    def _row(self, record: Record, known: Format, first_line: str) -> tuple[float, ...] | None:
        """None if the record says something that a scanned row cannot hold."""
        clock, flags = record.stamp or _NO_STAMP
        if record.exported or record.node or record.cluster or record.member:
            return None
        if record.dated and flags & (NO_YEAR | NO_CLOCK):
            return None
        if known.is_vague and is_unparsed(record, known, first_line, may_be_free_text=False):
            if is_unparsed(record, known, first_line, may_be_free_text=True):
                return None
            flags |= UNPARSED
        return (
            clock,
            flags,
            NO_LEVEL if record.level is None else record.level,
            record.role,
            self._claim_code(known.name, record.component, record.component_is_sure),
            math.nan if record.duration_ms is None else record.duration_ms,
            *self._tables.codes(record),
            audit_hash(record.audit_id),
        )


def _texts(state: ScanState, which: Array) -> Iterator[str]:
    for some in in_portions(which):
        joined = state.lines.joined(state.starts[some], state.lines.ends[some])
        yield from map(str.rstrip, repair(str(joined, errors="surrogateescape")).split("\n"))
