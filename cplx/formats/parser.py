"""One stream's blocks in, rows out: the scan takes what it is sure of, the assembler the rest."""

import math
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np

from cplx.arrays import Array
from cplx.formats import lists, zones
from cplx.formats.clocks import BORROWED, NO_CLOCK, NO_YEAR, NO_ZONE, Stamp
from cplx.formats.envelopes import ENVELOPES
from cplx.formats.envelopes.kinds import JsonWrapper, Quoting
from cplx.formats.plain.assemble import Assembled, Assembler
from cplx.formats.plain.draft import MAX_GAP_LINES
from cplx.formats.plain.unwrap import Place
from cplx.formats.records import generic
from cplx.formats.rows import OBSCURED, OBSCURING, SCATTERED, Origin, Rows, Tables, audit_hash
from cplx.formats.scan import Scanned, unscanned
from cplx.formats.understanding import UNPARSED, is_free_text_expected, is_unparsed
from cplx.formats.vector.lines import Lines
from cplx.model import Level
from cplx.sources.unpack.sniffing import HOLE

Extents = list[tuple[int, int]]

_REWRITING = {envelope.name for envelope in ENVELOPES if envelope.rewrites}
_ESCAPING = {envelope.name for envelope in ENVELOPES if isinstance(envelope, JsonWrapper | Quoting)}


@dataclass
class Batch:
    rows: Rows
    extents: dict[int, Extents] = field(default_factory=dict)  # of SCATTERED rows, by offset
    dated: tuple[int, Stamp] | None = None  # the offset of a row without a year, and a dated moment near it
    unparsed: int = 0  # lines
    zone_runs: list[zones.ZoneRun] = field(default_factory=list)
    shift: int | None = None  # of SHIFTED rows


class StreamParser:
    def __init__(
        self, stream: int, tables: Tables, *, year_is_given: bool = False, component: str | None = None
    ) -> None:
        """`component` is the stream's, where its source settles it."""
        self.lines_fed = 0
        self._component = component
        self.assembler = Assembler(year_is_given)
        self._stream, self._tables = stream, tables
        self._obscured: set[int] = set()

    def _expects_free_text(self, origin: Origin) -> bool:
        return is_free_text_expected(origin.envelopes, origin.program or self._component)

    def feed(self, data: bytes, offset: int, scanned: Scanned | None = None) -> Batch:
        """`data` is whole lines, which begin at `offset` in the stream."""
        if lead := scanned.lead if scanned else 0:
            self._assemble(data, offset, unscanned(Lines(data), slice(lead)))
        if not scanned or not self._may_trust(scanned):
            scanned = unscanned(Lines(data), slice(lead, None))
        scanned = self._assemble(data, offset, scanned)
        unparsed = self._complete(scanned.rows, data)
        scanned.rows.offset += offset
        self.lines_fed += scanned.lines
        too_far = self.lines_fed - MAX_GAP_LINES - 1
        batch, prefixes = self._closed(too_far, too_far)
        batch.unparsed += unparsed
        if len(scanned.rows):
            if scanned.local_clocks is not None or prefixes.any():
                order = np.argsort(np.append(batch.rows.offset, scanned.rows.offset), kind="stable")
                own = (
                    np.zeros_like(scanned.rows.clock)
                    if scanned.local_clocks is None
                    else scanned.local_clocks
                )
                prefixes = np.append(prefixes, own)[order]
            batch.rows = batch.rows.merged_with(scanned.rows)
        if scanned.dated and not (batch.dated and batch.dated[0] < scanned.dated[0] + offset):
            batch.dated = scanned.dated[0] + offset, scanned.dated[1]
        if prefixes.any():
            _read_prefixes(batch, prefixes)
        elif 0 < np.count_nonzero(batch.rows.flags & NO_ZONE) < len(batch.rows):
            batch.zone_runs = zones.zones_by_neighbour(batch.rows, data, offset)
        return batch

    def settle(self, finished_before: float = math.inf, unfinished_before: float = math.inf) -> Batch:
        """Closes the open records that ended before these line counts; by default, all."""
        batch, prefixes = self._closed(finished_before, unfinished_before)
        if prefixes.any():
            _read_prefixes(batch, prefixes)
        return batch

    def row_of(self, data: bytes, offset: int) -> Rows:
        """The row of bytes that are known to be one record."""
        if any(map(data.__contains__, OBSCURING)):
            self._obscured.add(offset)
        return Rows.of([self._row(self.assembler.whole(data, offset), Batch(Rows.of([])))])

    def _origins_of(self, rows: Rows) -> dict[int, Origin]:
        codes = np.flatnonzero(np.bincount(rows.origin)).tolist()
        return {code: self._tables.origins.items_by_code[code] for code in codes}

    def _may_trust(self, scanned: Scanned) -> bool:
        """The scan knows nothing of the blocks before: of an open entry, or of prefixes they confirmed."""
        if self.assembler.is_inside_entry:
            return False
        origins = self._origins_of(scanned.rows).values() if self.assembler.known_prefixes else ()
        return not any(origin.format in (generic.PLAIN.name, generic.TIMESTAMPED.name) for origin in origins)

    def _complete(self, rows: Rows, data: bytes) -> int:
        """Adds to scanned rows what follows from their origins. Returns how many were not understood."""
        section, unparsed, origins = self.assembler.section, 0, self._origins_of(rows)
        for code, scanned in origins.items():
            origin = scanned._replace(
                program=scanned.program or section.program, node=scanned.node or section.node
            )
            is_text = origin.format == generic.PLAIN.name
            flags = UNPARSED * (is_text and not self._expects_free_text(origin))
            flags |= OBSCURED * (not _REWRITING.isdisjoint(origin.envelopes))
            if flags or origin != scanned:
                own = rows.origin == code
                rows.origin[own] = self._tables.origins[origin]
                rows.flags[own] |= flags
                unparsed += int(np.count_nonzero(own)) if flags & UNPARSED else 0
        if any(not _ESCAPING.isdisjoint(origin.envelopes) for origin in origins.values()):
            rows.flags[_with_escaped_slash(rows, data)] |= OBSCURED
        return unparsed

    def _assemble(self, data: bytes, offset: int, scanned: Scanned) -> Scanned:
        """Returns the scan without the runs of text that turned out to continue a record."""
        marks = [mark for mark in OBSCURING if len(scanned.rows) or mark in data]
        rows, is_kept = scanned.rows, np.ones(len(scanned.rows), bool)
        left = list(zip(scanned.left.tolist(), scanned.starts.tolist(), scanned.ends.tolist(), strict=True))
        while left:
            at, start, end = heappop(left)
            if data.startswith(HOLE, start):  # as copytruncate leaves
                start = end - len(data[start:end].lstrip(b"\0"))
            is_list = data.startswith(lists.OPENINGS, start)
            for first, last in (is_list and lists.items(data, start, end)) or [(start, end)]:
                physical = data[first:last]
                if marks and any(map(physical.__contains__, marks)):
                    self._obscured.add(offset + first)
                self.assembler.feed(physical, offset + first, self.lines_fed + at)
            if run := scanned.text_runs.get(at):
                if stamp := self.assembler.text_opened_at(offset + start):
                    timeless = run.rows[rows.flags[run.rows] == NO_CLOCK]
                    rows.clock[timeless] = stamp.micros
                    rows.flags[timeless] = stamp.lacks | BORROWED * (stamp.lacks != NO_CLOCK)
                else:
                    is_kept[run.rows], starts = False, rows.offset[run.rows]
                    for line in np.column_stack((run.lines, starts, starts + rows.size[run.rows])).tolist():
                        heappush(left, tuple(line))
        return scanned if is_kept.all() else scanned.only(is_kept)

    def _closed(self, finished_before: float, unfinished_before: float) -> tuple[Batch, Array]:
        """With each row's envelope's clock if that lacks a zone, else 0."""
        self.assembler.settle(finished_before, unfinished_before)
        done, self.assembler.done = self.assembler.done, []
        done.sort(key=lambda assembled: assembled.places[0].start)
        batch = Batch(Rows.of([]))
        batch.rows = Rows.of([self._row(assembled, batch) for assembled in done])
        stamps = (assembled.decoded.wrapping.stamp for assembled in done)
        return batch, np.array([one.micros if one and one.lacks & NO_ZONE else 0 for one in stamps], np.int64)

    def _row(self, assembled: Assembled, batch: Batch) -> tuple[float, ...]:
        record, known, wrapping, lines = assembled.decoded
        places, stamp, section = assembled.places, assembled.stamp or Stamp(0, NO_CLOCK), assembled.section
        offset, flags, extents = (
            places[0].start,
            stamp.lacks | BORROWED * assembled.is_borrowed,
            _extents(places),
        )
        if len(extents) > 1:
            batch.extents[offset] = extents
            flags |= SCATTERED
        is_marked = bool(self._obscured) and any(place.start in self._obscured for place in places)
        if is_marked or any(line.wrapping.is_rewritten for line in lines):
            self._obscured.difference_update(place.start for place in places)
            flags |= OBSCURED
        if record.dated and stamp.lacks & (NO_YEAR | NO_CLOCK) and not batch.dated:
            batch.dated = offset, record.dated
        origin = Origin(
            self._stream,
            tuple(envelope.name for envelope in wrapping.envelopes),
            known.name,
            record.component,
            record.component_is_sure,
            wrapping.program or section.program,
            record.node or wrapping.node or section.node,
            record.cluster or wrapping.cluster,
            record.member,
        )
        if known.is_vague:
            is_expected = self._expects_free_text(origin)
            if is_unparsed(record, known, lines[0].payload.text, may_be_free_text=is_expected):
                batch.unparsed += len(places)
                flags |= UNPARSED
        level = next(level for level in (record.level, wrapping.level, Level.INFO) if level is not None)
        return (
            offset,
            extents[0][1] - offset,
            stamp.micros,
            flags,
            level,
            record.role,
            self._tables.origins[origin],
            math.nan if record.duration_ms is None else record.duration_ms,
            *self._tables.codes(record),
            audit_hash(record.audit_id),
        )


def _read_prefixes(batch: Batch, prefixes: Array) -> None:
    batch.zone_runs = zones.zones_by_prefix(batch.rows, prefixes)
    batch.shift = zones.mark_shifted(batch.rows, prefixes)


def _with_escaped_slash(rows: Rows, data: bytes) -> Array:
    """Some JSON encoders write `\\/`. Two bytes at a time is quicker than a search amid backslashes."""
    wanted = int.from_bytes(b"\\/", "little")
    pairs = (np.frombuffer(data, "<u2", (len(data) - odd) // 2, odd) for odd in (0, 1))
    places = np.concatenate([np.flatnonzero(some == wanted) * 2 + odd for odd, some in enumerate(pairs)])
    found = np.searchsorted(rows.offset, places, side="right") - 1
    inside: Array = found[(found >= 0) & (places < rows.offset[found] + rows.size[found])]
    return inside


def _extents(places: list[Place]) -> Extents:
    extents = [(places[0].start, places[0].end)]
    for before, place in pairwise(places):
        if place.ordinal == before.ordinal + 1:
            extents[-1] = extents[-1][0], place.end
        else:
            extents.append((place.start, place.end))
    return extents
