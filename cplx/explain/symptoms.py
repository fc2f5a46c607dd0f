"""The symptoms in one cluster's logs, and the ways in which causes select and group them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cplx.arrays import Array, Mask, RowNumbers, Table, cut, distinct, factorized, runs
from cplx.model import MINUTE, SECOND, Event
from cplx.store.known_line import Line
from cplx.store.reading import events
from cplx.store.snapshot import Snapshot
from cplx.store.understood import is_undated

RUN_LENGTH, RUN_WINDOW = 3, 10 * SECOND
# No line reports on work that began longer ago: the API server gives up after a minute.
_LONGEST_WAIT = 2 * MINUTE
# With more symptoms than this, it pays to avoid work on each of them.
_MANY = 1000
# With fewer, Python is quicker than a call of numpy.
_FEW = 40


class SymptomKind:
    """Something that a line can show. One line can show several things."""

    def __init__(
        self,
        *lines: Line,
        consequence: str = "",
        is_searched: bool = True,
        is_fatal: bool = False,
        only_at_exit: bool = False,
        vagueness: int = 0,
        is_counted: bool = False,
    ) -> None:
        self.lines = lines
        self.is_counted = is_counted  # its lines are never thinned, since their number matters
        self.vagueness = vagueness  # of the causes that one exit states, only the least vague count
        self.is_fatal = is_fatal  # a process exits with such a line, whatever its level
        self.only_at_exit = only_at_exit  # it says something only in the line with which a process exits
        self.consequence = (
            consequence  # its words among an incident's consequences; {who} is the lines' writer
        )
        # If not, it is seen only in errors, in systemd's lines, and in lines that are read for another kind.
        self.is_searched = is_searched


# The kinds that a line shows, each with the culprit that it names or "".
Meaning = Mapping[SymptomKind, str]


@dataclass(frozen=True, eq=False)
class SymptomTable:
    """All symptoms, sorted by `end`, which is the time of their line. A *place* is an index into it."""

    snapshot: Snapshot
    rows: RowNumbers
    start: Array
    end: Array
    meaning: Array  # places in `meanings`
    meanings: Sequence[Meaning]
    _masks: dict[tuple[SymptomKind | None, ...], Array] = field(default_factory=dict)
    _places: dict[tuple[SymptomKind, ...], Array] = field(default_factory=dict)

    @cached_property
    def _meanings_by_kind(self) -> dict[SymptomKind, list[int]]:
        found = defaultdict(list)
        for code, meaning in enumerate(self.meanings):
            for kind in meaning:
                found[kind].append(code)
        return dict(found)

    @cached_property
    def kinds(self) -> KeysView[SymptomKind]:
        """The kinds that occur in the table."""
        return self._meanings_by_kind.keys()

    @cached_property
    def nothing(self) -> "Symptoms":
        return Symptoms(self, np.zeros(0, np.int32))

    @cached_property
    def longest_wait(self) -> int:
        return int((self.end - self.start).max(initial=0))

    @cached_property
    def look_ahead(self) -> int:
        """A symptom that is under way at some time has its line less than this much later."""
        return min(_LONGEST_WAIT, self.longest_wait + 1)

    def mask(self, kinds: tuple[SymptomKind, ...]) -> Mask:
        """Tells which meanings have one of these kinds. Index it with `meaning`."""
        if kinds not in self._masks:
            self._masks[kinds] = np.zeros(len(self.meanings), bool)
            for kind in kinds:
                self._masks[kinds][self._meanings_by_kind.get(kind, [])] = True
        return self._masks[kinds]

    def mask_of_others(self, kinds: tuple[SymptomKind, ...]) -> Array:
        """Tells which meanings have a kind that is not among these."""
        if (key := (None, *kinds)) not in self._masks:
            self._masks[key] = self.mask(tuple(self.kinds - set(kinds)))
        return self._masks[key]

    def at(self, places: Sequence[int]) -> "Symptoms":
        return Symptoms(self, np.array(sorted(set(places)), np.int32))

    def places_of(self, kinds: tuple[SymptomKind, ...]) -> Array:
        """The places of the symptoms of these kinds. A long list is made anew each time, to spare memory."""
        if (places := self._places.get(kinds)) is None:
            places = np.flatnonzero(self.mask(kinds).take(self.meaning)).astype(np.int32)
            if len(places) * 16 < len(self.meaning):
                self._places[kinds] = places
        return places

    def between(self, start: int, end: int, kinds: tuple[SymptomKind, ...]) -> Array:
        """The places of the symptoms of these kinds that were under way in this time."""
        first, last = self.end.searchsorted((start, end + self.look_ahead)).tolist()
        is_wanted = self.mask(kinds).take(self.meaning[first:last]) & (self.start[first:last] <= end)
        places: Array = (is_wanted.nonzero()[0] + first).astype(np.int32)
        return places


class Symptoms:
    """Some of a table's symptoms, in its order."""

    def __init__(self, table: SymptomTable, places: Array) -> None:
        self.table, self.places = table, places

    def __len__(self) -> int:
        return self.places.size

    def __getitem__(self, which: Array | slice) -> "Symptoms":
        return Symptoms(self.table, self.places[which])

    def __or__(self, other: "Symptoms") -> "Symptoms":
        if not other.places.size:
            return self
        return self.joined([other]) if self.places.size else other

    def __and__(self, other: "Symptoms") -> "Symptoms":
        return self[self.is_in(other)]

    def __sub__(self, other: "Symptoms") -> "Symptoms":
        return self[~self.is_in(other)] if len(self.places) and len(other.places) else self

    def joined(self, others: Sequence["Symptoms"]) -> "Symptoms":
        parts = [one for one in (self, *others) if len(one.places)]
        if len(parts) < 2:
            return parts[0] if parts else self
        places = np.concatenate([one.places for one in parts])
        if len(places) < _FEW:
            return self.table.at(places.tolist())
        # A stable sort only merges what is sorted already.
        return Symptoms(self.table, distinct(places, kind="stable" if len(places) > _MANY else None))

    def is_in(self, other: "Symptoms") -> Mask:
        if not other:
            return np.zeros(len(self), bool)
        found: Array = other.places.take(other.places.searchsorted(self.places), mode="clip") == self.places
        return found

    @property
    def rows(self) -> RowNumbers:
        return self.table.rows.take(self.places)

    @property
    def starts(self) -> Array:
        return self.table.start.take(self.places)

    @property
    def ends(self) -> Array:
        return self.table.end.take(self.places)

    @property
    def meanings(self) -> Array:
        return self.table.meaning.take(self.places)

    @property
    def waits(self) -> Array:
        waits: Array = self.ends - self.starts
        return waits

    @property
    def roles(self) -> Array:
        return self.table.snapshot.columns.role.take(self.rows)

    @property
    def offsets(self) -> Array:
        return self.table.snapshot.columns.offset.take(self.rows)

    @property
    def origins(self) -> Array:
        return self.table.snapshot.columns.origin.take(self.rows)

    @cached_property
    def start(self) -> int:
        starts = self.starts
        return min(starts.tolist()) if 0 < len(starts) < _FEW else int(starts.min())

    @property
    def end(self) -> int:
        return int(self.table.end.item(self.places.item(-1)))

    @property
    def span(self) -> int:
        return self.end - self.start if self else 0

    @property
    def longest_wait(self) -> int:
        return int(self.waits.max(initial=0))

    def are(self, *kinds: SymptomKind) -> Array:
        return self.table.mask(kinds).take(self.meanings)

    def of(self, *kinds: SymptomKind) -> "Symptoms":
        if not self.places.size or self.table.kinds.isdisjoint(kinds):
            return self.table.nothing
        return self[self.are(*kinds)]

    def without(self, *kinds: SymptomKind) -> "Symptoms":
        return self[~self.are(*kinds)]

    def during(self, start: int, end: int) -> "Symptoms":
        part = self._ending_in(start, end + self.table.look_ahead)
        return part[part.starts <= end]

    def _ending_in(self, start: int, end: int) -> "Symptoms":
        first, last = self.places.searchsorted(
            self.table.end.searchsorted((start, end)).astype(self.places.dtype)
        )
        return self[first:last]

    def with_other_kinds_than(self, kinds: tuple[SymptomKind, ...]) -> "Symptoms":
        return self[self.table.mask_of_others(kinds).take(self.meanings)] if self.places.size else self

    def dated(self) -> "Symptoms":
        """The symptoms whose time is their own or their envelope's, and not a neighbour's."""
        return self[~is_undated(self.table.snapshot, self.rows)]

    def written_by(self, *components: str) -> "Symptoms":
        return self[self.table.snapshot.component_table(*components)[self.origins]]

    def asked_by(self, client: str) -> "Symptoms":
        codes, places = factorized(self.table.snapshot.columns.request[self.rows])
        wanted = [self.table.snapshot.requests[code].client == client for code in codes.tolist()]
        return self[np.array(wanted, bool)[places]]

    def clients(self) -> Counter[str]:
        codes, counts = np.unique(self.table.snapshot.columns.request[self.rows], return_counts=True)
        found: Counter[str] = Counter()
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
            if client := self.table.snapshot.requests[code].client:
                found[client] += count
        return found

    def by_culprit(self, *kinds: SymptomKind) -> dict[str, "Symptoms"]:
        """Groups the lines by the culprit that they name, the largest group first. "" stands for nobody."""
        if not self:
            return {}
        codes, places = factorized(self.meanings)
        names, meanings = Table[str](), [self.table.meanings[code] for code in codes.tolist()]
        named = [names[next(filter(None, map(meaning.get, kinds)), "")] for meaning in meanings]
        labels = np.array(named, np.intp)[places]
        groups = {names.items_by_code[labels[at[0]]]: self[at] for at in _sorted_runs(labels)}
        return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])))

    def culprit(self, *kinds: SymptomKind) -> str | None:
        """The culprit that most of the lines name."""
        return next(filter(None, self.by_culprit(*kinds)), None)

    def grouped(self, labels: Array) -> list["Symptoms"]:
        return [self[part] for part in _sorted_runs(labels)]

    def episodes(self, gap: int) -> Iterator["Symptoms"]:
        """Splits the symptoms wherever nothing was under way for longer than `gap`."""
        for places in cut(self.places, self.pauses(gap)) if self else ():
            yield Symptoms(self.table, places)

    def pauses(self, gap: int) -> Array:
        """Where each episode but the first begins."""
        earliest_to_come = np.minimum.accumulate(self.starts[::-1])[::-1]
        earliest_to_come -= gap
        return np.flatnonzero(earliest_to_come[1:] > self.ends[:-1]) + 1

    def near(self, others: "Symptoms", before: int, after: int) -> "Symptoms":
        """The symptoms that were under way within so long before or after one of the others."""
        if not (self and others):
            return self[:0]
        if len(others) > _MANY:
            others = others._ending_in(self.start - after, self.end + before + self.table.longest_wait + 1)
        return self.within(others.starts - before, others.ends + after)

    def within(self, starts: Array, ends: Array) -> "Symptoms":
        """The symptoms that were under way in any of these times. `ends` must ascend."""
        earliest = np.empty(len(starts) + 1, np.int64)
        earliest[-1] = np.iinfo(np.int64).max
        np.minimum.accumulate(starts[::-1], out=earliest[-2::-1])
        return self[earliest.take(ends.searchsorted(self.starts)) <= self.ends]

    def in_runs(self) -> "Symptoms":
        """Leaves out the lone ones. An operation has several lines, but only one in each role."""
        roles, reach = self.roles, RUN_LENGTH - 1
        by_role = np.argsort(roles, kind="stable").astype(np.int32)
        roles, ends = roles[by_role], self[by_role].ends
        begins_run = (roles[reach:] == roles[:-reach]) & (ends[reach:] - ends[:-reach] <= RUN_WINDOW)
        kept = np.zeros(len(self), bool)
        for offset in range(RUN_LENGTH):
            kept[by_role[offset : offset + len(begins_run)][begins_run]] = True
        return self[kept]

    def once_each(self) -> "Symptoms":
        """Keeps only the role with the most lines, so that no operation counts twice."""
        roles = self.roles
        return self[roles == np.bincount(roles, minlength=1).argmax()]

    def moments(self, apart: int = SECOND) -> int:
        """How many separate moments the lines come from: one event often writes several."""
        return len(distinct((self.ends - self.ends[:1]) // apart))

    def spread(self, count: int) -> "Symptoms":
        """Picks at most so many symptoms, evenly from the first to the last."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(np.intp)]

    def slowest(self, count: int = 1) -> "Symptoms":
        waits = self.waits
        least = np.partition(waits, -count)[-count] if 0 < count < len(waits) else waits.min(initial=0)
        long = np.flatnonzero(waits >= least)
        return self[np.sort(long[np.argsort(-waits[long], kind="stable")[:count]])]

    def sample(self, count: int = 12) -> list[Event]:
        return list(events(self.table.snapshot, self.spread(count).rows, numbered=False))


def _sorted_runs(labels: Array) -> list[Array]:
    return runs(np.argsort(labels, kind="stable"), labels)
