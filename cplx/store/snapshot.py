"""The events loaded up to one moment. Nothing in a snapshot ever changes, so any thread may read it."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cplx.arrays import Array, EventIds, Mask, RowNumbers, runs
from cplx.formats.envelopes import REWRITING
from cplx.formats.rows import Origin, Request, Rows
from cplx.model import (
    API_REQUESTS,
    MILESTONES,
    REQUESTS,
    SLOW_API_MS,
    SLOW_STORAGE_MS,
    EventId,
    Level,
    MemberIds,
    Role,
)
from cplx.store.known_line import Line
from cplx.store.text import StreamText


class Writer(NamedTuple):
    """What the `origin` column stands for."""

    stream: int
    component: str
    node: str | None
    format: str  # with its envelopes: `cri+klog`
    cluster: str | None = None
    member: str | None = None  # of etcd: its name, else its id


class Ids(NamedTuple):
    """A row is its event's id until the memory limit drops rows; this maps between the two from then on."""

    kept: Array = np.zeros(0, np.int64)  # the ids of the rows that outlived the last drop
    dropped: int = 0

    def of(self, rows: RowNumbers) -> EventIds:
        ids: Array = rows.astype(np.int64) + self.dropped
        is_kept = rows < len(self.kept)
        ids[is_kept] = self.kept[rows[is_kept]]
        return ids

    def rows(self, event_ids: EventIds) -> RowNumbers:
        """Leaves out the ids of dropped events."""
        ids: Array = event_ids
        rows = np.where(
            ids >= len(self.kept) + self.dropped, ids - self.dropped, np.searchsorted(self.kept, ids)
        )
        found: Array = rows[self.of(rows) == ids]
        return found


@dataclass
class Memory:
    """What readers have worked out, shared by the snapshots of one epoch."""

    order: Array = field(default_factory=lambda: np.zeros(0, np.uint32))  # of the longest snapshot so far
    values: dict[str, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)  # guards `values`


def role_table(roles: frozenset[Role] | set[Role]) -> Array:
    """Index it with the `role` column to get a mask."""
    return np.isin(np.arange(len(Role)), list(roles))


_IS_REQUEST, _IS_MILESTONE = role_table(REQUESTS), role_table(MILESTONES)
_SLOW_MS = np.where(role_table(API_REQUESTS), SLOW_API_MS, np.where(_IS_REQUEST, SLOW_STORAGE_MS, np.inf))
ALL = slice(None)
ROWS_PER_SORT, _MOST_SORTS, _SAMPLED_ROWS = 1 << 18, 16, 4096
_BYTES_TO_READ = 12 << 20


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A *row* indexes the columns. Rows are in the order of loading; `order` has them by time.

    A later snapshot of the same `epoch` only has more rows. Across epochs, keep `ids`, not rows.
    """

    columns: Rows
    time: Array
    writers: list[Writer]
    keys: list[str]  # by the `key` column; "" is none
    requests: list[Request]
    texts: list[StreamText]
    epoch: int = 0
    ids: Ids = field(default_factory=Ids)
    memory: Memory = field(default_factory=Memory)
    member_ids: MemberIds = field(default_factory=dict)
    origins: list[Origin] = field(default_factory=list)  # the evidence behind `writers`
    harmless: tuple[Line, ...] = ()  # a site's own, beside the built-in ones

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def stream_by_origin(self) -> Array:
        return np.array([writer.stream for writer in self.writers], np.intp)

    @cached_property
    def order(self) -> Array:
        """All rows by time, then by source and line."""
        known = self.memory.order
        if not 0 < len(known) <= len(self):
            order = self._sorted_in_stretches()
        elif len(known) == len(self):
            order = known
        else:  # while following, only the end moves
            settled = bisect_left(known, self.time[len(known) :].min(), key=self.time.__getitem__)
            moving = np.concatenate((known[settled:], np.arange(len(known), len(self), dtype=np.uint32)))
            order = np.concatenate((known[:settled], self.sorted(moving)))
        if len(order) > len(known):
            self.memory.order = order
        order.flags.writeable = False
        return order

    def _sorted_in_stretches(self) -> Array:
        """One stretch of time after the other: a sort needs 24 bytes for each row that it is given."""
        count = min(len(self) // ROWS_PER_SORT, _MOST_SORTS) + 1
        sample = np.sort(self.time[:: len(self) // _SAMPLED_ROWS + 1])
        cuts = [int(sample[len(sample) * at // count]) for at in range(1, count)]
        order, done, limits = np.empty(len(self), np.uint32), 0, np.iinfo(np.int64)
        for start, end in pairwise([limits.min, *cuts, limits.max]):
            first = done
            for part in slices(len(self)):
                rows = np.flatnonzero((self.time[part] >= start) & (self.time[part] < end)) + part.start
                order[done : done + len(rows)] = rows
                done += len(rows)
            order[first:done] = self.sorted(order[first:done])
        return order

    def sorted(self, rows: RowNumbers) -> Array:
        rows = rows[np.argsort(self.time[rows], kind="stable")]
        is_tied = np.zeros(len(rows) + 1, bool)
        for part in slices(len(rows) - 1):
            in_order = self.time[rows[part.start : part.stop + 1]]
            is_tied[part.start + 1 : part.stop + 1] = in_order[1:] == in_order[:-1]
        places = np.flatnonzero(is_tied[:-1] | is_tied[1:])
        tied = rows[places]
        by_name = np.argsort(np.argsort([text.stream.name for text in self.texts], kind="stable"))
        sources = by_name[self.stream_by_origin[self.columns.origin[tied]]]
        rows[places] = tied[np.lexsort((self.columns.offset[tied], sources, self.time[tied]))]
        return rows

    def in_order(self, mask: Mask) -> Array:
        """The rows of a mask, by time."""
        count = np.count_nonzero(mask)
        if count == len(mask):
            return self.order
        if len(self.memory.order) or count > len(mask) // 4:
            rows: RowNumbers = self.order[mask[self.order]]
            return rows
        return self.sorted(np.flatnonzero(mask).astype(np.uint32))

    def is_request(self, rows: RowNumbers | slice = ALL) -> Mask:
        found: Array = _IS_REQUEST.take(self.columns.role[rows])
        return found

    def is_slow(self, rows: RowNumbers | slice = ALL) -> Mask:
        found: Array = self.columns.duration[rows] >= _SLOW_MS.take(self.columns.role[rows])
        return found

    def is_notable(self, rows: RowNumbers | slice = ALL) -> Mask:
        is_milestone = _IS_MILESTONE.take(self.columns.role[rows])
        found: Array = (self.columns.level[rows] >= Level.WARN) | is_milestone | self.is_slow(rows)
        return found

    def spans_by_origin(self, rows: RowNumbers) -> tuple[Array, Array]:
        """The first and the last time of each origin among these rows. With none, first > last."""
        limits, count = np.iinfo(np.int64), len(self.writers)
        firsts, lasts = np.full(count, limits.max), np.full(count, limits.min)
        for part in slices(len(rows), 1 << 16):
            some = rows[part].astype(np.intp)
            origins, times = self.columns.origin.take(some).astype(np.intp), self.time.take(some)
            np.minimum.at(firsts, origins, times)
            np.maximum.at(lasts, origins, times)
        return firsts, lasts

    def component_table(self, *components: str) -> Array:
        """Index it with the `origin` column to get a mask."""
        return np.array([writer.component in components for writer in self.writers], bool)

    @cached_property
    def format_by_origin(self) -> Array:
        """The records' own format, in whatever envelope."""
        return np.array([writer.format.rpartition("+")[2] for writer in self.writers])

    @cached_property
    def is_in_cells(self) -> Mask:
        """By origin: whether its records are cells of CSV or of the journal's export format."""
        return np.array([origin.is_in_cells for origin in self.origins], bool)

    @cached_property
    def is_rewritten(self) -> Mask:
        """By origin: whether the text of its records may be missing from their bytes."""
        by_envelope = np.array([not REWRITING.isdisjoint(origin.envelopes) for origin in self.origins], bool)
        found: Mask = by_envelope | self.is_in_cells
        return found

    def member_name(self, cluster: str | None, member_id: str) -> str:
        """The name that `Writer.member` has for the etcd member with this hex id; else the id."""
        return self.member_ids.get((cluster, member_id), member_id)

    @cached_property
    def clusters(self) -> list[str | None]:
        """Sorted by name, after None for the events that belong to none."""
        return sorted({writer.cluster for writer in self.writers}, key=lambda name: name or "")

    @cached_property
    def cluster_by_origin(self) -> Array:
        """Index it with the `origin` column to get places in `clusters`."""
        places = {name: place for place, name in enumerate(self.clusters)}
        return np.array([places[writer.cluster] for writer in self.writers], np.uint32)

    @property
    def end_id(self) -> EventId:
        """The id of the next event to be loaded, which is also the number of events loaded so far."""
        return EventId(len(self) + self.ids.dropped)

    @property
    def revision(self) -> object:
        """This changes when earlier rows are dropped or revised, and when a source fails or recovers."""
        return self.epoch, self.ids.dropped, sum(bool(text.stream.failure) for text in self.texts)

    def id_of(self, row: int) -> EventId:
        return self.ids_of(np.array([row]))[0]

    def ids_of(self, rows: RowNumbers) -> list[EventId]:
        return list(self.ids.of(rows).tolist())

    def rows_of(self, ids: Sequence[EventId] | Set[EventId] | Mapping[EventId, object]) -> RowNumbers:
        """Leaves out the events that were dropped, or loaded after this snapshot."""
        wanted: Array = np.fromiter(ids, np.int64)
        return self.ids.rows(wanted[wanted < self.end_id])

    def rows_since(self, first: EventId) -> RowNumbers:
        wanted: Array = np.arange(first, self.end_id)
        return self.ids.rows(wanted)

    def writer(self, row: int) -> Writer:
        return self.writers[int(self.columns.origin[row])]


@dataclass(frozen=True, eq=False)
class View:
    """Some rows of a snapshot, in the order in which they are shown."""

    snapshot: Snapshot
    rows: RowNumbers

    def __len__(self) -> int:
        return len(self.rows)


def everything_in(snapshot: Snapshot) -> View:
    """All rows, in the order of loading."""
    return View(snapshot, np.arange(len(snapshot), dtype=np.uint32))


def slices(count: int, size: int = 1 << 17, start: int = 0) -> Iterator[slice]:
    """Work on long columns goes by slices, which keeps its temporary arrays small."""
    return (slice(at, min(at + size, count)) for at in range(start, count, size))


def slices_to_read(snapshot: Snapshot, count: int, most_rows: int, start: int = 0) -> Iterator[slice]:
    """Makes the slices shorter where records are long, so that reading each takes about as long."""
    sizes = snapshot.columns.size[:: len(snapshot) // _SAMPLED_ROWS + 1]
    fitting = _BYTES_TO_READ * len(sizes) // max(1, int(sizes.sum()))
    return slices(count, max(1, min(most_rows, fitting)), start)


def where(rows: RowNumbers, holds: Callable[[Array], Array]) -> Array:
    """As `rows[holds(rows)]`, by slices."""
    parts = (rows[part] for part in slices(len(rows), 1 << 16))
    # numpy converts narrow indexes anew for each column that is read with them.
    return np.concatenate([rows[:0], *(part.compress(holds(part.astype(np.intp))) for part in parts)])


def indexes(ascending: RowNumbers) -> Iterator[tuple[RowNumbers, RowNumbers | slice]]:
    """Yields the rows in parts, each with the quickest index for it. Consecutive rows need no copy."""
    for part in slices(len(ascending), 1 << 16):
        rows = ascending[part]
        first, end = int(rows[0]), int(rows[-1]) + 1
        yield rows, slice(first, end) if end - first == len(rows) else rows.astype(np.intp)


def rows_from(snapshot: Snapshot, is_chosen: Mask, ascending: RowNumbers) -> RowNumbers:
    """Returns those of the rows whose origin is chosen."""
    origins = snapshot.columns.origin
    parts = (rows.compress(is_chosen.take(origins[index])) for rows, index in indexes(ascending))
    return np.concatenate([ascending[:0], *parts])


def by_cluster(snapshot: Snapshot, rows: RowNumbers) -> Iterator[Array]:
    """The rows of each cluster that has any, in the order of `clusters`."""
    if len(snapshot.clusters) == 1:
        yield from [rows] * bool(len(rows))
        return
    chunks: list[list[Array]] = [[] for _ in snapshot.clusters]
    for part in slices(len(rows)):
        clusters = snapshot.cluster_by_origin[snapshot.columns.origin[rows[part]]]
        for run in runs(np.argsort(clusters, kind="stable"), clusters):
            chunks[clusters[run[0]]].append(rows[part][run])
    while chunks:
        if own := chunks.pop(0):
            yield np.concatenate(own)
