"""Turns a run of indented JSON objects into one line each, so that they can be scanned like any others."""

from typing import NamedTuple

import numpy as np
import orjson

from cplx.arrays import Array
from cplx.formats.envelopes.indented_json import LONGEST_HEADING, may_end_heading
from cplx.formats.plain.draft import MAX_GAP_LINES
from cplx.formats.plain.sections import OPENINGS
from cplx.formats.vector.lines import Lines

_FEWEST_ENTRIES = 16
_DEEPEST_INDENT = 24
_SECTION_MARKS = [one.replace(">", spelled).encode() for one in OPENINGS for spelled in (">", "\\u003e")]


class Entries(NamedTuple):
    """They follow each other with nothing between."""

    compact: Lines  # a line for each
    firsts: Array  # the numbers of their physical lines
    lasts: Array


def indented_entries(lines: Lines) -> Entries | None:
    """The longest run in which the line reader would find the same entries, once it has reached the first."""
    ends = lines.ends - (lines.bytes.take(lines.ends - 1) == ord("\r"))
    opening = np.flatnonzero(lines.bytes.take(ends - 1) == ord("{"))
    if len(opening) < _FEWEST_ENTRIES:
        return None
    indents = ends[opening] - 1 - lines.starts[opening]
    is_alone = (lines.window(lines.starts[opening], _DEEPEST_INDENT) != ord(" ")).argmax(axis=1) == indents
    usual = np.flatnonzero(np.bincount(indents[is_alone]) >= _FEWEST_ENTRIES)
    if not len(usual):
        return None
    firsts, lasts = _longest_run(lines, ends, opening[is_alone & (indents == usual[0])], int(usual[0]))
    if len(firsts) < _FEWEST_ENTRIES or _may_hold_a_list(lines, ends, firsts, lasts):
        return None
    start, end = int(lines.starts[firsts[0]]), int(lines.ends[lasts[-1]])
    # The lines around the run go to the line reader, and none after it may rename the writer.
    if 2 * (end - start) < lines.ends[-1] or any(mark in lines.data[end:] for mark in _SECTION_MARKS):
        return None
    compact = _compacted(lines, lines.starts[firsts], lines.starts[lasts] + usual[0] + 1)
    return Entries(Lines(compact), firsts, lasts) if compact else None


def _longest_run(lines: Lines, ends: Array, firsts: Array, indent: int) -> tuple[Array, Array]:
    """An entry ends at the first line that is indented no further than its own first."""
    is_inner = np.ones(len(lines), bool)
    for column in lines.window(lines.starts, indent + 1).T:
        is_inner &= (column == ord(" ")) | (column == ord("\t"))
    outer = np.append(np.flatnonzero(~is_inner), len(lines) - 1)
    lasts = outer[outer[:-1].searchsorted(firsts, side="right")]
    closing, lengths = b" " * indent + b"}", ends[lasts] - lines.starts[lasts] - indent
    is_whole = np.where(
        lengths == 1, *(lines.has(lines.starts[lasts], one) for one in (closing, closing + b","))
    )
    is_whole &= (lengths <= 2) & (lasts - firsts < MAX_GAP_LINES)
    firsts, lasts = firsts[is_whole], lasts[is_whole]
    edges = np.concatenate(([0], np.flatnonzero(firsts[1:] != lasts[:-1] + 1) + 1, [len(firsts)]))
    at = np.diff(edges).argmax()
    return firsts[edges[at] : edges[at + 1]], lasts[edges[at] : edges[at + 1]]


def _may_hold_a_list(lines: Lines, ends: Array, firsts: Array, lasts: Array) -> bool:
    """Then its items might be the entries."""
    which = np.flatnonzero(lines.bytes.take(ends[firsts[0] : lasts[-1]] - 1) == ord("[")) + firsts[0]
    which = which[which - firsts[firsts.searchsorted(which) - 1] < LONGEST_HEADING]
    texts = set(lines.spans(lines.starts[which], ends[which]))
    return any(may_end_heading(text.decode(errors="replace").strip()) for text in texts)


def _compacted(lines: Lines, starts: Array, ends: Array) -> bytes | None:
    written = bytearray()  # each of orjson's results holds far more memory than it fills
    try:
        for text in lines.spans(starts, ends):
            written += orjson.dumps(orjson.loads(text), option=orjson.OPT_APPEND_NEWLINE)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return bytes(written)
