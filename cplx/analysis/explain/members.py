"""Which member of the control plane wrote a line, and the names of etcd's.

Raft speaks of them by id, and most lines do not say whose they are.
"""

import re
from functools import cached_property

import numpy as np

from cplx.analysis.explain.symptoms import Symptoms
from cplx.formats.record import text_of
from cplx.formats.rows import Array
from cplx.model import ETCD, Level, Role
from cplx.query.search import contains
from cplx.store.reading import events
from cplx.store.snapshot import View, slices

_PUBLISHED = re.compile(r"\{Name:(\S+) ClientURLs")
_OWN_ID = re.compile(r"raft\.node: (\w+)|(?:re)?starting member (\w+)")
# A member introduces itself within so many lines of a start.
_INTRODUCTION = 500


class Members:
    """Reads the whole snapshot, since a filter on the view changes nobody's name."""

    def __init__(self, view: View) -> None:
        self._snapshot = view.snapshot

    def of(self, symptoms: Symptoms) -> Array:
        """A number for the member that wrote each line."""
        numbers: Array = self._number_by_origin[symptoms.origins]
        return numbers

    def busiest(self, symptoms: Symptoms) -> tuple[str, float]:
        """The member that wrote most of the lines, and its share of them."""
        counts = np.bincount(self.of(symptoms))
        return self._name(int(counts.argmax())), float(counts.max() / counts.sum())

    def named(self, member_id: str) -> str:
        number = self._introductions[1].get(member_id)
        return member_id if number is None else self._name(number, member_id)

    def first_line(self, symptoms: Symptoms) -> int:
        """When the log that holds the first of them begins."""
        return int(self._spans[0][self._number_by_origin == self.of(symptoms[:1])].min())

    def logging_between(self, start: int, end: int) -> int:
        """How many etcd members' logs reach into this time."""
        firsts, lasts = self._spans
        return len(set(self._number_by_origin[self._is_etcd & (firsts <= end) & (lasts >= start)].tolist()))

    @cached_property
    def _spans(self) -> tuple[Array, Array]:
        """The first and the last time of each origin."""
        limits, count = np.iinfo(np.int64), len(self._snapshot.writers)
        firsts, lasts = np.full(count, limits.max), np.full(count, limits.min)
        for part in slices(len(self._snapshot)):
            np.minimum.at(firsts, self._snapshot.columns.origin[part], self._snapshot.time[part])
            np.maximum.at(lasts, self._snapshot.columns.origin[part], self._snapshot.time[part])
        return firsts, lasts

    @cached_property
    def count(self) -> int:
        """Of etcd members whose logs are loaded."""
        return len(set(self._number_by_origin[self._is_etcd].tolist()))

    @cached_property
    def _is_etcd(self) -> Array:
        return np.array([writer.component == ETCD for writer in self._snapshot.writers], bool)

    @cached_property
    def _number_by_origin(self) -> Array:
        """Logs from one node are one member's, however many files they fill."""
        firsts: dict[str | int, int] = {}
        writers = enumerate(self._snapshot.writers)
        return np.array([firsts.setdefault(one.node or one.stream, at) for at, one in writers], np.uint32)

    def _name(self, number: int, member_id: str = "") -> str:
        writer = self._snapshot.writers[number]
        known = self._introductions[0].get(number) or writer.node or member_id
        return known or self._snapshot.texts[writer.stream].stream.name

    @cached_property
    def _introductions(self) -> tuple[dict[int, str], dict[str, int]]:
        """Each member's name by its number, and its number by its id."""
        names: dict[int, str] = {}
        numbers: dict[str, int] = {}
        columns = self._snapshot.columns
        for member in set(self._number_by_origin[self._is_etcd].tolist()):
            own = np.flatnonzero((self._is_etcd & (self._number_by_origin == member))[columns.origin])
            roles = columns.role[own]
            first = int(np.argmax(roles == Role.START))
            opening = own[first : first + _INTRODUCTION]
            opening = opening[columns.level[opening] == Level.INFO]
            telling = contains(self._snapshot, opening, "member") | contains(
                self._snapshot, opening, "{Name:"
            )
            rows = np.concatenate((opening[telling], own[roles == Role.ELECTION][:5]))
            for event in events(self._snapshot, rows, numbered=False):
                published = _PUBLISHED.search(event.raw)
                if name := text_of(event.fields.get("name")) if event.role is Role.START else "":
                    names[member] = name
                elif published:
                    names[member] = published[1]
                own_id = _OWN_ID.match(event.message)
                if member_id := (own_id[1] or own_id[2]) if own_id else event.fields.get("local-member-id"):
                    numbers[text_of(member_id)] = member
        return names, numbers
