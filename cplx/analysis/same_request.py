"""Decides which lines are one request. Folding, links and counts all take their answer from here.

There are two steps. First the lines of each layer (the audit log, the API server, storage) are joined into
*operations*, which `top` counts. Then the operations of all layers are joined into *requests*, which a row of
the explorer and `cplx trace` show. Both steps use only the columns, and never cross clusters.
"""

from functools import cached_property

import numpy as np

from cplx.analysis.pairing import Pairing
from cplx.arrays import Array, Mask, RowNumbers, Table, distinct, is_among, runs
from cplx.model import MILLISECOND, MINUTE, READS, SECOND, STORAGE_REQUESTS, WRITES, Role
from cplx.store.labels import has_label, labels
from cplx.store.snapshot import Snapshot, role_table, slices

# Lines about the same work end at most this far apart, even if two processes wrote them.
SAME_END = 50 * MILLISECOND
# A line that has neither an audit id nor a key ends at most this long before its request.
REACH = SECOND
# Any other part of a request ends at most this long before it. This is the API server's default timeout.
LONGEST_REQUEST = MINUTE
_MOST_IN_TURN = 16  # A request takes at most this many reads, writes or inner traces.
_TIMED_API_LINES = (Role.AUDIT_END, Role.HANDLER_TRACE, Role.HTTP_LINE, Role.INNER_TRACE)
IS_STORAGE = role_table(STORAGE_REQUESTS)
_ID_BITS = 20
_FOREVER = 1 << 62


def main_lines(snapshot: Snapshot, rows: RowNumbers) -> Array:
    """Returns, for each of these rows, the index among them of the line that best describes its request.

    That is the outermost layer's line: the audit event, else the API server's line, else etcd's.
    """
    main, requests = np.arange(len(rows)), np.flatnonzero(snapshot.is_request(rows))
    own = rows[requests]
    clusters = snapshot.cluster_by_origin[snapshot.columns.origin[own]]
    for run in runs(np.lexsort((own, snapshot.time[own], clusters)), clusters):
        joiner = RequestJoiner(snapshot, own[run])
        joiner.join_requests()
        main[requests[run]] = requests[run][joiner.head]
    return main


def lines_of_request(snapshot: Snapshot, row: int) -> Array:
    """Returns the rows of all lines of the request that this row is a line of."""
    seen = np.array([row])
    while True:
        rows = related_rows(snapshot, seen)
        main = main_lines(snapshot, rows)
        lines: Array = rows[main == main[np.searchsorted(rows, row)]]
        if np.isin(lines, seen).all():
            return lines
        seen = distinct(np.append(seen, lines))


def related_rows(snapshot: Snapshot, rows: RowNumbers) -> RowNumbers:
    """Returns the request lines that run at the same time as one of these rows, or share its audit id.

    `main_lines` needs no other lines to join these rows. They are in the order of loading.
    """
    rows = rows[snapshot.is_request(rows)]
    if not len(rows):
        return rows
    rows = rows[np.argsort(snapshot.time[rows])]
    ends = snapshot.time[rows] + REACH
    earliest_from = np.minimum.accumulate((_recent_starts(snapshot, rows) - REACH)[::-1])[::-1]
    earliest_from = np.append(earliest_from, _FOREVER)
    audit = snapshot.columns.audit
    ids = audit[rows][audit[rows] != 0]
    might_be_id = np.zeros(1 << _ID_BITS, bool)
    might_be_id[ids >> (32 - _ID_BITS)] = True
    found = []
    for part in slices(len(snapshot)):
        time = snapshot.time[part]
        is_related = (time >= earliest_from[0]) & (time <= ends[-1] + LONGEST_REQUEST)
        near = np.flatnonzero(is_related)
        first_to_outlast = np.searchsorted(ends, _recent_starts(snapshot, near + part.start))
        is_related[near] = earliest_from[first_to_outlast] <= time[near]
        if len(ids):
            indexes = np.flatnonzero(might_be_id[audit[part] >> (32 - _ID_BITS)] & ~is_related)
            is_related[indexes] = np.isin(audit[part][indexes], ids)
        found.append(np.flatnonzero(is_related) + part.start)
    related = np.concatenate(found)
    requests: Array = related[snapshot.is_request(related)]
    return requests


def starts_of(snapshot: Snapshot, rows: RowNumbers) -> Array:
    """Returns when each row's work began. A line is written as its work ends."""
    took = np.fmin(np.fmax(snapshot.columns.duration[rows], 0), 1e12) * MILLISECOND
    starts: Array = snapshot.time[rows] - took.astype(np.int64)
    return starts


def _recent_starts(snapshot: Snapshot, rows: RowNumbers) -> Array:
    starts: Array = np.maximum(starts_of(snapshot, rows), snapshot.time[rows] - LONGEST_REQUEST)
    return starts


def has_verb(snapshot: Snapshot, rows: RowNumbers, *verbs: str) -> Mask:
    return has_label(snapshot, "verb", rows, verbs.__contains__)


class RequestJoiner(Pairing):
    """Joins the lines of one cluster. The rows must be in time order."""

    def __init__(self, snapshot: Snapshot, rows: RowNumbers) -> None:
        super().__init__(starts_of(snapshot, rows), snapshot.time[rows])
        self._snapshot, self._rows, columns = snapshot, rows, snapshot.columns
        self.role, self._key, self._id = columns.role[rows], columns.key[rows], columns.audit[rows]
        # For each turn of `_join_in_turn`, the line that each head took, or -1.
        self._turns: list[Array] = []

    @cached_property
    def _process(self) -> Array:
        """Numbers the process of each line. One file may hold the lines of several nodes."""
        processes = Table[object]()
        by_origin = [processes[one.stream, one.node, one.member] for one in self._snapshot.writers[:]]
        found: Array = np.array(by_origin, np.int64)[self._snapshot.columns.origin[self._rows]]
        return found

    @cached_property
    def _key_in_process(self) -> Array:
        found: Array = self._key * (self._process.max(initial=0) + 1) + self._process
        return found

    @cached_property
    def _is_read(self) -> Mask:
        return has_verb(self._snapshot, self._rows, *READS)

    @cached_property
    def _is_write(self) -> Mask:
        return has_verb(self._snapshot, self._rows, *WRITES)

    def _lines(self, role: Role) -> Array:
        return np.flatnonzero(self.role == role.value)

    def _named(self, lines: Array) -> Array:
        named: Array = lines[self._id[lines] != 0]
        return named

    def join_audit_stages(self) -> tuple[Array, Array]:
        """Returns the events that ended, and the last stage of each that did not, such as an open watch."""
        ended, stages = self._lines(Role.AUDIT_END), self._named(self._lines(Role.AUDIT_START))
        stages = self.join(stages, ended, self._id, _FOREVER, self._begins, shared=True)
        # The column holds only a hash of the id, so the key must agree too.
        return ended, self.join_to_last(stages, self._id ^ self._key, _FOREVER)

    def join_server_lines(self) -> tuple[Array, Array]:
        """Returns the requests that the API server logged, and the inner traces that belong to none."""
        traces = self._lines(Role.HANDLER_TRACE)
        lines = self.join(self._lines(Role.HTTP_LINE), self._named(traces), self._id, LONGEST_REQUEST)
        lines = self.join(lines, traces, self._key_in_process, SAME_END, self._is_same_span)
        lines = self._join_keyless_creates(lines, traces, in_one_process=True)
        served = np.append(traces, lines)
        inner = self._lines(Role.INNER_TRACE)
        named = self.join(self._named(inner), served, self._id, LONGEST_REQUEST, shared=True)
        self.join_to_last(named, self._id, LONGEST_REQUEST)
        self._join_unnamed_traces(inner, served, self._key_in_process, self._process)
        return served, self.unjoined(inner)

    def join_storage_lines(self) -> Array:
        """Returns storage's operations. etcd's lines share no id, but each is written as the work ends."""
        by_operation = self._key_in_process * 2 + self._is_write
        traces = self._lines(Role.ETCD_TRACE)
        is_keyless = (self._key[traces] == 0) & self._is_write[traces]  # The trace of a write names no key.
        heads = traces[~is_keyless]
        for role in (Role.ETCD_STATS, Role.ETCD_APPLY):
            heads = np.append(heads, self.join_all(self._lines(role), heads, by_operation, SAME_END))
        is_write = self._is_write[heads]
        lone_traces = self.join_all(traces[is_keyless], heads[is_write], self._process, SAME_END)
        waits = self._lines(Role.ETCD_READ_LOOP)
        self.join(waits, heads[~is_write], self._process, REACH, self._ends_inside, shared=True)
        return np.concatenate((heads, lone_traces, self._lines(Role.SLOW_SQL)))

    def join_requests(self) -> None:
        """Does both steps. Afterwards each line's head is the main line of its request."""
        (ended, unfinished), (served, inner) = self.join_audit_stages(), self.join_server_lines()
        self.join(self._named(np.append(served, inner)), ended, self._id, _FOREVER, self._agrees, shared=True)
        served = self.join(self.unjoined(served), ended, self._key, SAME_END, self._is_same_span)
        served = self._join_keyless_creates(served, ended, in_one_process=False)
        self.join(unfinished, np.append(served, self.unjoined(inner)), self._id, _FOREVER, self._begins)
        # If an audit event has a handler's trace, the inner traces were already offered to that trace.
        untraced = distinct(ended[~is_among(ended, np.sort(self.head[self._lines(Role.HANDLER_TRACE)]))])
        self._join_unnamed_traces(self.unjoined(inner), untraced, self._key, np.zeros_like(self._key))
        self.flatten()
        if IS_STORAGE[self.role].any():
            storage = self.join_storage_lines()
            self._join_storage_to_api(storage[self._key[storage] != 0])
            self.flatten()

    def _join_keyless_creates(self, lines: Array, heads: Array, *, in_one_process: bool) -> Array:
        """A create's URL names no object, so without an audit id it is joined by its collection and time."""
        creates = lines[self._key[lines] == 0]
        if len(creates) and len(heads) and not (self._id[creates].all() and self._id[heads].all()):
            is_create = has_verb(self._snapshot, self._rows, "create")
            parts = [labels(self._snapshot, name, self._rows).codes for name in ("resource", "namespace")]
            parts += [self._process] if in_one_process else []
            identity = np.ravel_multi_index(parts, [int(part.max()) + 1 for part in parts])
            joined = np.flatnonzero(
                (self.head != np.arange(len(self.head))) & (self.role != Role.AUDIT_START.value)
            )
            free = self._free(heads[is_create[heads]], joined)
            self.join(creates[is_create[creates]], free, identity, SAME_END, self._begin_together)
        return self.unjoined(lines)

    def _join_unnamed_traces(self, inner: Array, heads: Array, by_key: Array, by_process: Array) -> None:
        """Inner traces have an audit id only from Kubernetes 1.25. Before, only those of reads have a key."""
        inner = inner[self._id[inner] == 0]
        if len(inner):
            has_key, self._turns = self._key[inner] != 0, []
            self._join_in_turn(inner[has_key], heads, by_key, LONGEST_REQUEST)
            self._join_in_turn(inner[~has_key], heads[~self._is_read[heads]], by_process, REACH)

    def _join_storage_to_api(self, storage: Array) -> None:
        """A request that only reads is never given a write. A delete or an update may also read."""
        api = np.concatenate([self._lines(role) for role in _TIMED_API_LINES])
        # A create's audit event may lack the key that its trace has, so the trace can stand in for it.
        api = api[(self.head[api] == api) | (self._key[api] != self._key[self.head[api]])]
        is_write, self._turns = self._is_write[storage], []
        self._join_in_turn(storage[is_write], api[~self._is_read[self.head[api]]], self._key, LONGEST_REQUEST)
        self._join_in_turn(storage[~is_write], api, self._key, LONGEST_REQUEST)

    def _join_in_turn(self, lines: Array, heads: Array, identity: Array, within: int) -> None:
        """Joins lines to the heads that span them. A request does one thing at a time, so lines that
        overlap go to different heads."""
        for _ in range(_MOST_IN_TURN):
            left = self.join(lines, heads, identity, within, self._is_inside_and_in_turn)
            if len(left) == len(lines):
                break
            joined, turn = lines[self.head[lines] != lines], np.full(len(self.head), -1)
            turn[self.head[joined]] = joined
            self._turns.append(turn)
            lines, heads = left, heads[turn[self.head[heads]] >= 0]

    def _is_inside_and_in_turn(self, lines: Array, heads: Array) -> Mask:
        fits = self._is_inside(lines, heads) & (self.end[lines] > self.start[heads])
        for turn in self._turns:
            taken = turn[self.head[heads]]
            overlap = np.minimum(self.end[lines], self.end[taken])
            overlap -= np.maximum(self.start[lines], self.start[taken])
            fits &= (taken < 0) | (overlap <= SAME_END)
        return fits

    def _is_inside(self, lines: Array, heads: Array) -> Mask:
        found: Array = self.start[lines] >= self.start[heads] - SAME_END
        found &= self.end[lines] <= self.end[heads] + SAME_END
        return found

    def _ends_inside(self, lines: Array, heads: Array) -> Array:
        """A wait for raft may have begun for an earlier read, and a read goes on after it."""
        found: Array = (self.end[lines] > self.start[heads]) & (self.end[lines] <= self.end[heads] + SAME_END)
        return found

    def _is_same_span(self, lines: Array, heads: Array) -> Mask:
        """Traces before Kubernetes 1.22 have no audit id, so they are joined by their key and their time."""
        found: Array = (self._key[lines] != 0) & (self._is_read[lines] == self._is_read[heads])
        found &= self._begin_together(lines, heads)
        return found

    def _begin_together(self, lines: Array, heads: Array) -> Array:
        """Two lines that both have an audit id are joined by that id alone."""
        lacks_id = (self._id[lines] == 0) | (self._id[heads] == 0)
        found: Array = lacks_id & (np.abs(self.start[lines] - self.start[heads]) <= SAME_END)
        return found

    def _agrees(self, lines: Array, heads: Array) -> Array:
        """The column holds only a hash of the id, so the time or the key must agree too."""
        found: Array = np.abs(self.end[lines] - self.end[heads]) <= LONGEST_REQUEST
        found |= self._key[lines] == self._key[heads]
        return found

    def _begins(self, lines: Array, heads: Array) -> Array:
        """Says whether an audit stage began a request. A watch has no duration, so its key must agree."""
        is_timed = self.start[heads] < self.end[heads]
        is_in_time = self.end[lines] >= self.start[heads] - REACH
        found: Array = is_in_time | ~is_timed & (self._key[lines] == self._key[heads])
        found &= self.end[lines] <= self.end[heads] + SAME_END
        return found
