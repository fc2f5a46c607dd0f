"""What a log's records reveal of the zone of its clocks that state none.

In a journal, a record with a zone lies a number of quarter hours from its prefix's clock. In a bare log it
lies so far from its neighbour, but that may be chance, unless the record states that very zone. A message
may also quote the present time with its offset.
"""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
import stringzilla

from cplx.arrays import Array
from cplx.deferred import regex
from cplx.formats.clocks import (
    BORROWED,
    LARGEST_ZONE,
    NO_CLOCK,
    NO_YEAR,
    NO_ZONE,
    STAND_IN_YEAR,
    ZONE_STEP,
    date_of,
    in_year,
    nearest_year,
    time_of_day,
)
from cplx.formats.rows import Rows
from cplx.formats.vector.lines import occurrences
from cplx.model import DAY, HOUR, MINUTE

SHIFTED = 128  # a flag of a row: its clock and its prefix's run in different zones, and neither says which
_LATEST = MINUTE  # that a line is taken to be written after its time
_MOST_RUNS = 64  # from one block
_WITH_OFFSET = regex(rb"([0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.[0-9]+)? ?([+-])(0[0-9]|1[0-4]):?(00|30|45)\b")
# Docker's `SystemTime`, which minikube logs, is the present even where its zone is not the line's own.
_PRESENT = b"SystemTime:"
_LONGEST_SECONDS = 43  # bytes from a time's last colon to its offset
# This makes all times with an offset look alike, so that one search finds them.
_SHAPES = bytes.maketrans(b"123456789:. +", b"000000000000-")


class ZoneRun(NamedTuple):
    """Records in a row that reveal the same zone."""

    first: int  # UTC
    last: int
    zone: int  # microseconds east
    records: int


class StatedOffset(NamedTuple):
    """A time of day with its offset from UTC, somewhere in a line."""

    face: int
    zone: int
    is_now: bool


#: The start of a line, and what the line states.
Statement = tuple[int, StatedOffset]


def statements(data: bytes) -> Iterator[Statement]:
    for at in _places_of_offsets(data).tolist():
        start = data.rfind(b":", max(0, at - _LONGEST_SECONDS), at) - len("09:26")
        found = _WITH_OFFSET.match(data, start) if start >= 0 else None
        if found and (face := time_of_day(found[1].decode())) is not None:
            zone = (int(found[3]) * HOUR + int(found[4]) * MINUTE) * (-1 if found[2] == b"-" else 1)
            is_now = data.endswith(_PRESENT, 0, max(0, start - len("2026-03-14T")))
            yield data.rfind(b"\n", 0, at) + 1, StatedOffset(face, zone, is_now)


def _places_of_offsets(data: bytes) -> Array:
    """Where an offset may begin. A search for one stops at each hyphen, and takes longer than the scan."""
    shapes = stringzilla.translate(data, _SHAPES)
    # Both `09:26:53+01:00` and `26:53.589 -0700` have this shape.
    return occurrences(shapes, b"00000000-0000", 0, len(shapes)) + len("09:26:53")


def zone_by_statement(statement: StatedOffset, clock: int, *, is_local: bool) -> int | None:
    """The zone of the writer of a line with this clock, if the statement is of that line's own moment."""
    distance = clock - statement.face + (0 if is_local else statement.zone)
    steps, rest = divmod(distance + _LATEST, ZONE_STEP)
    if rest > 2 * _LATEST:
        return None
    if steps % (DAY // ZONE_STEP) == 0:
        return statement.zone
    zone = (statement.zone + steps * ZONE_STEP + 11 * HOUR) % DAY - 11 * HOUR
    return zone if is_local and statement.is_now else None


def zones_by_prefix(rows: Rows, prefixes: Array) -> list[ZoneRun]:
    """`prefixes` has each row's envelope's clock if that lacks a zone, else 0."""
    which = np.flatnonzero((rows.flags & (NO_ZONE | NO_YEAR | NO_CLOCK | BORROWED) == 0) & (prefixes != 0))
    # Of lines that a relay delivered late, a few lie whole quarter hours from their prefix by chance.
    distances = prefixes[which] - rows.clock[which]
    nearest, is_close = (
        (distances + ZONE_STEP // 2) // ZONE_STEP % (DAY // ZONE_STEP),
        _quarter_hours(distances)[1],
    )
    which = which[(2 * np.bincount(nearest, is_close) >= np.bincount(nearest))[nearest]]
    return [run for run, _ in _runs(rows.clock[which], prefixes[which])]


def zones_by_neighbour(rows: Rows, data: bytes, offset: int, stated: Container[int]) -> list[ZoneRun]:
    """`data` is the block that begins at `offset`. An earlier record's zone must be among `stated`."""
    lacks = rows.flags & (NO_ZONE | NO_CLOCK | BORROWED)
    is_local, is_exact = (
        lacks == NO_ZONE,
        (lacks == 0) & (rows.flags & NO_YEAR == 0),
    )
    after, before = np.append(is_local[1:], False), np.append(False, is_local[:-1])
    which = np.flatnonzero(is_exact & (before | after))
    found = []
    for run, at in _runs(rows.clock[which], rows.clock[np.where(before[which], which - 1, which + 1)]):
        start, (hours, rest) = int(rows.offset[which[at]]) - offset, divmod(abs(run.zone), HOUR)
        record = data[start : start + int(rows.size[which[at]])] if start >= 0 else b""
        sign = "-" if run.zone < 0 else "+"
        if (
            not run.zone
            or run.zone in stated
            or any(f'{sign}{hours:02}{colon}{rest // MINUTE:02}"'.encode() in record for colon in ("", ":"))
        ):
            found.append(run)
    return found


def mark_shifted(rows: Rows, prefixes: Array) -> int | None:
    """Returns how far such rows' clocks are ahead of their prefixes'."""
    which = np.flatnonzero((rows.flags & (NO_ZONE | BORROWED) == NO_ZONE) & (prefixes != 0))
    steps, is_close = _quarter_hours(rows.clock[which] - prefixes[which])
    is_shifted = is_close & (steps != 0)
    if not is_shifted.any():
        return None
    which = which[is_close & (steps == np.bincount(steps[is_shifted]).argmax())]
    rows.flags[which] |= SHIFTED
    return -_distance(int(rows.clock[which[0]]), int(prefixes[which[0]]))


def _quarter_hours(distances: Array) -> tuple[Array, Array]:
    """Within a day, since one of the clocks may lack its year."""
    steps, rest = np.divmod(distances + _LATEST, ZONE_STEP)
    return steps % (DAY // ZONE_STEP), rest <= 2 * _LATEST


def _runs(times: Array, faces: Array) -> list[tuple[ZoneRun, int]]:
    """Each with the index of its first record."""
    steps, is_close = _quarter_hours(faces - times)
    close = np.flatnonzero(is_close)
    if not len(close):
        return []
    edges = np.concatenate(([0], np.flatnonzero(np.diff(steps[close])) + 1, [len(close)]))[: _MOST_RUNS + 1]
    own, firsts = times[close[: edges[-1]]], close[edges[:-1]]
    spans = (extreme.reduceat(own, edges[:-1]) for extreme in (np.minimum, np.maximum))
    columns = (one.tolist() for one in (*spans, times[firsts], faces[firsts], np.diff(edges), firsts))
    return [
        (ZoneRun(first, last, zone, count), at)
        for first, last, time, face, count, at in zip(*columns, strict=True)
        if abs(zone := _distance(time, face)) <= LARGEST_ZONE
    ]


def _distance(time: int, face: int) -> int:
    if date_of(face).year == STAND_IN_YEAR:
        face = in_year(face, nearest_year(face, time))
    return round((face - time) / ZONE_STEP) * ZONE_STEP
