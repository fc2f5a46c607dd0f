"""Groups a block's lines into records, writer by writer, as `Assembler` does one line at a time.

docs/architecture.md explains what the scan may keep and what it must leave, with a worked block.
"""

from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Mask, RowNumbers, lengths_from, ranges, runs
from cplx.formats.plain.draft import MAX_GAP_LINES, STACK_GAP_LINES
from cplx.formats.plain.unwrap import MAX_RECORD_LINES
from cplx.formats.record import Takes
from cplx.formats.scan.line_kinds import LineKind
from cplx.formats.scan.peeled import in_writers_order
from cplx.formats.scan.scan_state import ScanState
from cplx.formats.vector.lines import Lines

_UNKNOWN = 0  # in the place of `Takes`, where only the line reader knows the writer's record
_CRASH_LINES = 3  # a crash takes a further `panic:` after so many lines at most
_FEWEST_STACK_LINES = 32
_READ_STACK_LINES = 4  # the lines after these change nothing in their record's row
_NEVER = 1 << 40
_MAY_END_JSON = np.array([byte in b"[{, \t" for byte in range(256)])  # as the last byte of a line


class TextRun(NamedTuple):
    """The scanned records that count only if the line reader finds that a certain line begins a record."""

    rows: RowNumbers
    lines: Array
    leader: int  # that line


class Stack(NamedTuple):
    last: int  # the number of its last line
    lines: int  # that are not blank
    end: int  # of its last line


class RecordParts(NamedTuple):
    """The parts of the records that have other writers' lines inside. Those of one record are in order."""

    rows: RowNumbers
    firsts: Array  # lines
    lasts: Array


class RecordGrouping:
    """Most records are a head followed by the next head. The arrays here have an entry for each other line.

    A *stretch* is a record that surely begins, with the text after it. A `Trace` counts as one line.
    """

    def __init__(self, state: ScanState, numbers: tuple[Array, Array]) -> None:
        """`numbers` has the first and the last physical line of each line, which may stand for an entry."""
        self._state = state
        lines = in_writers_order(np.flatnonzero(_are_members(state)), state.peeled.writer)
        kinds, writers = state.kinds[lines], state.peeled.writer[lines]
        firsts, lasts = numbers[0][state.first[lines]], numbers[1][state.last[lines]]
        is_first = _shifted(writers, 1, -1) != writers
        is_last = _shifted(is_first, -1, True)
        before, after = _shifted(lasts, 1, -1), _shifted(firsts, -1, _NEVER)
        before[is_first], after[is_last] = -1, _NEVER
        # A stray line may be any writer's, and so may the lines of the blocks before and after.
        strays = np.flatnonzero(state.kinds == LineKind.STRAY)
        at = strays.searchsorted(lines) if len(strays) else 0
        stray_before = np.append(numbers[0][0] - 1, numbers[1][strays])[at]
        stray_after = np.append(numbers[0][strays], numbers[1][-1] + 1)[at]
        may_go_on = (stray_after < after) & (stray_after - lasts - 1 <= MAX_GAP_LINES)
        is_fresh = firsts - np.maximum(before, stray_before) - 1 > MAX_GAP_LINES
        if state.peeled.first_lines_matter:
            is_fresh &= ~is_first
        is_blind = ~is_fresh & (stray_before >= before)  # the line before it is not known
        if state.peeled.runs_backwards:  # the lines before a head may be its own
            may_go_on |= is_blind | _shifted(kinds != LineKind.HEAD, 1, True)
        if state.peeled.first_lines_matter:
            kinds[is_first & ~_is_text(kinds)] = LineKind.DOUBT
        if len(indented := np.flatnonzero(is_fresh & (kinds == LineKind.DETAIL))):
            # A writer may begin with an indented line, as sudo does. It is text unless more may belong to it.
            following = _shifted(kinds, -1, LineKind.HEAD)[indented]
            is_text = is_last[indented] | (following <= LineKind.OPENER)
            is_text &= ~_MAY_END_JSON[state.lines.bytes[state.ends[lines[indented]] - 1]]
            kinds[indented[is_text]] = LineKind.SPECIAL
        is_head = kinds == LineKind.HEAD
        is_alone = is_head & _shifted(is_head, -1, False) & ~is_last & ~may_go_on
        self._alone, rest = lines[is_alone], np.flatnonzero(~is_alone)
        self._lines, self._kinds = lines[rest], kinds[rest]
        self._group(is_fresh[rest], is_blind[rest], (firsts - before - 1)[rest], may_go_on[rest])

    def _group(self, is_fresh: Mask, is_blind: Mask, gaps: Array, may_go_on: Mask) -> None:
        kinds, own_takes = self._kinds, self._state.takes[self._lines]
        places = np.arange(len(kinds))
        may_be_crash = (kinds == LineKind.CRASH) | (kinds >= LineKind.INSIDE) | is_blind
        latest_crash = np.append(-_NEVER, np.maximum.accumulate(np.where(may_be_crash, places, -_NEVER)))[:-1]
        is_near_crash = is_blind | (places - latest_crash <= _CRASH_LINES)
        kinds[(kinds == LineKind.CRASH) & is_near_crash] = LineKind.DOUBT
        is_head = kinds <= LineKind.CRASH

        def stretches() -> tuple[Array, Array]:
            """For each line: where its stretch begins, and what the record that began it takes."""
            is_unknown = is_blind | (kinds == LineKind.DOUBT)
            starts = np.maximum.accumulate(places * (is_head | is_fresh | is_unknown))
            return starts, np.where(is_head, own_takes, np.where(is_unknown, _UNKNOWN, Takes.NOTHING))[starts]

        starts, stretch_takes = stretches()
        is_outside = (kinds >= LineKind.INSIDE) & (kinds < LineKind.DOUBT) & (stretch_takes != Takes.ANYTHING)
        if is_outside.any():
            # The text after a goroutine's heading begins no records, so rows for it would be made in vain.
            begins_stack = is_outside & (kinds == LineKind.GOROUTINE)
            kinds[is_outside] = LineKind.DOUBT
            kinds[begins_stack[stretches()[0]]] = LineKind.DOUBT
            starts, stretch_takes = stretches()
        is_open, is_text = stretch_takes == Takes.ANYTHING, _is_text(kinds)
        opens = is_head | is_fresh | is_blind | (is_text & ~is_open)
        self._heads, self._record = np.flatnonzero(opens), np.cumsum(opens) - 1
        heads = self._heads[self._record]
        takes = np.where(is_head, own_takes, Takes.INDENTED)[heads]
        fits = (kinds != LineKind.DOUBT) & (
            is_open
            | ((takes == Takes.STACK) & (kinds == LineKind.DETAIL) & (gaps <= STACK_GAP_LINES))
            | ((takes == Takes.INDENTED) & ((kinds != LineKind.CLOSER) | (kinds[heads] == LineKind.OPENER)))
        )
        is_doubtful = np.where(opens, ~(is_head | is_text), ~fits) | may_go_on
        self._is_left = np.zeros(len(self._heads), bool)
        self._is_left[self._record[is_doubtful | (places - heads >= MAX_RECORD_LINES - 1)]] = True
        # Of the records that begin in a stretch, the first tells the line reader how to take the others.
        texts = np.flatnonzero(is_head[self._heads] | is_text[self._heads])
        own_starts = starts[self._heads[texts]]
        leads = np.append(True, own_starts[1:] != own_starts[:-1])[: len(texts)]
        leads &= kinds[self._heads[texts]] != LineKind.CRASH  # which would continue an earlier crash
        self._leader = np.arange(len(self._heads))
        self._leader[texts] = np.maximum.accumulate(texts * leads)
        self._is_conditional = stretch_takes[self._heads] == _UNKNOWN
        self._is_left[self._leader[self._is_conditional]] = True

    def heads(self) -> tuple[Array, Array]:
        """The first line of each record that the scan may keep, and whether it has further lines."""
        is_long = lengths_from(self._heads, len(self._lines)) > 1
        lines = np.concatenate((self._alone, self._lines[self._heads[~self._is_left]]))
        return lines, np.concatenate((np.zeros(len(self._alone), bool), is_long[~self._is_left]))

    def further_lines(self, heads: Array) -> tuple[Array, Array]:
        """Those that can change the rows of the records that begin here, and how many each record has."""
        counts = np.zeros(len(self._state.lines), np.intp)
        firsts = np.zeros_like(counts)
        counts[self._lines[self._heads]] = lengths_from(self._heads, len(self._lines)) - 1
        firsts[self._lines[self._heads]] = self._heads + 1
        counts = np.minimum(counts[heads], self._state.deciding_lines[heads])
        return self._lines[ranges(firsts[heads], counts)], counts

    def settled(self) -> "Records":
        """Call it once the rows are complete. A record without one is left to the line reader."""
        state, first_lines = self._state, self._lines[self._heads]
        is_left = self._is_left | ~state.is_known[first_lines]
        is_left[self._leader[is_left]] = True
        is_kept = np.zeros(len(state.lines), bool)
        is_kept[self._alone] = state.is_known[self._alone]
        is_kept[first_lines] = ~is_left
        heads = np.flatnonzero(is_kept)
        # Each line's row, or -1. The lines of a Trace and blank lines go with the line before them.
        row_by_head = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
        rows = row_by_head.copy()
        rows[self._lines] = row_by_head[first_lines][self._record]
        rows[state.first[heads]] = np.arange(len(heads))
        is_blank = state.kinds == LineKind.BLANK
        follows = is_blank | _are_in_traces(state, heads)
        if follows.any():
            rows = rows[np.maximum.accumulate(np.arange(len(rows)) * ~follows)]
        further = np.flatnonzero(~is_left[self._record] & (self._lines != first_lines[self._record]))
        lasts = state.last[heads]
        records = Records(
            heads, lasts, lasts - state.first[heads] + 1, rows, RecordParts(*[heads[:0]] * 3), []
        )
        if len(further):
            scattered = self._add_further_lines(records, further, np.cumsum(~is_blank))
            records = records._replace(scattered=scattered)
        followers = np.flatnonzero(self._is_conditional & ~is_left)
        if len(followers):
            leaders = np.full(len(heads) + 1, -1)
            leaders[row_by_head[first_lines[followers]]] = first_lines[self._leader[followers]]
            by_line = leaders[rows]
            lines = np.flatnonzero(by_line >= 0)
            for run in runs(lines[np.argsort(by_line[lines], kind="stable")], by_line):
                records.text_runs.append(TextRun(rows[run], run, int(by_line[run[0]])))
        return records

    def _add_further_lines(self, records: "Records", further: Array, ordinals: Array) -> RecordParts:
        lines, previous = self._lines[further], self._lines[further - 1]
        rows = records.row_by_line[lines]
        records.lengths[:] += np.bincount(rows, minlength=len(records.heads))
        np.maximum.at(records.lasts, rows, lines)
        breaks = np.flatnonzero(ordinals[lines] != ordinals[previous] + 1)
        rows, resumed, interrupted = rows[breaks], lines[breaks], previous[breaks]
        is_first = _shifted(rows, 1, -1) != rows
        ends = np.where(_shifted(is_first, -1, True), records.lasts[rows], _shifted(interrupted, -1, 0))
        own = rows[is_first]
        records.lasts[own] = interrupted[is_first]
        firsts = RecordParts(own, records.heads[own], interrupted[is_first])
        return RecordParts(*map(np.append, firsts, (rows, resumed, ends)))


class Records(NamedTuple):
    """The records that the scan keeps, in the order of their lines."""

    heads: Array  # the line that holds the row
    lasts: Array  # the last line before another writer's comes between
    lengths: Array  # in lines
    row_by_line: Array  # -1 for a line that is left
    scattered: RecordParts
    text_runs: list[TextRun]


def long_stacks(state: ScanState, physical: Lines) -> dict[int, Stack]:
    """Finds long runs of one writer's lines that an open record would take, by the line just before each.

    A goroutine dump often reaches into the next block, and is then left to the line reader.
    """
    lines = np.flatnonzero((state.kinds >= LineKind.TEXT) & (state.kinds < LineKind.DOUBT))
    if len(lines) < _FEWEST_STACK_LINES:
        return {}
    ordinals, wrappers = np.cumsum(state.kinds != LineKind.BLANK)[lines], state.peeled.wrapper[lines]
    is_apart = (np.diff(ordinals) > 1) | (np.diff(wrappers) != 0) | (np.diff(lines) > MAX_GAP_LINES)
    edges = np.concatenate(([0], np.flatnonzero(is_apart) + 1, [len(lines)]))
    long = np.flatnonzero(np.diff(edges) >= _FEWEST_STACK_LINES)
    firsts, lasts = edges[long] + _READ_STACK_LINES, edges[long + 1] - 1
    stacks = map(
        Stack, lines[lasts].tolist(), (lasts - firsts).tolist(), physical.ends[lines[lasts]].tolist()
    )
    return dict(zip(lines[firsts].tolist(), stacks, strict=True))


def _shifted(values: Array, step: int, edge: int) -> Array:
    """For each value the one before it (`step` 1) or after it (-1), and `edge` where there is none."""
    shifted = np.empty_like(values)
    if step > 0:
        shifted[:1], shifted[1:] = edge, values[:-1]
    else:
        shifted[-1:], shifted[:-1] = edge, values[1:]
    return shifted


def _is_text(kinds: Array) -> Mask:
    found: Array = (kinds >= LineKind.TEXT) & (kinds <= LineKind.OPENER)
    return found


def _are_in_traces(state: ScanState, heads: Array) -> Mask:
    """Marks all lines of these records' Traces but the first."""
    edges = np.zeros(len(state.lines) + 1, np.int8)
    if not len(traces := heads[(state.first != state.last)[heads]]):
        return edges[:-1].view(bool)
    edges[state.first[traces] + 1] = 1
    edges[state.last[traces] + 1] -= 1
    return np.cumsum(edges[:-1], dtype=np.int8) > 0


def _are_members(state: ScanState) -> Mask:
    """Marks the lines that have a writer, with one line for each Trace."""
    traces = np.flatnonzero(state.first != state.last)
    is_member: Mask = (state.kinds < LineKind.STRAY) & ~_are_in_traces(state, traces)
    is_member[state.first[traces]] = False
    is_member[traces] = True
    return is_member
