"""Runs a query over snapshots, and finds the part of it that a log store can run."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta, tzinfo
from functools import partial, reduce

import numpy as np

from cplx.arrays import Array, Mask, RowNumbers
from cplx.display import UTC, micros_of
from cplx.parallel import ordered_map
from cplx.query.masks import Cost
from cplx.query.predicates import compile_node
from cplx.query.syntax import And, Comparison, Node, Words, leaves, parse
from cplx.query.times import parse_time
from cplx.sources.base import Names, Pushdown, in_both
from cplx.store.snapshot import Snapshot, View, slices, slices_to_read

# Each step takes some tens of milliseconds.
_ROWS_PER_STEP = {Cost.COLUMNS: 1 << 17, Cost.BYTES: 1 << 15, Cost.VALUES: 1 << 14, Cost.DECODING: 1 << 11}
_NOT_IN_THE_TEXT = (
    "is", "has", "level", "component", "node", "source", "time", "@cluster", "@member", "@size", "@object",
)  # fmt: skip


class Filter:
    """A compiled query. It remembers its answers, so a later snapshot costs only its new rows.

    Raises `QueryError` for a wrong query, and `UsageError` later if a regular expression takes too long.
    Use it from one thread at a time.
    """

    def __init__(self, text: str, zone: tzinfo = UTC) -> None:
        self.text, self.tree, self._zone = text, parse(text), zone
        self._predicate = compile_node(self.tree, text, zone)
        # A time such as `05:02` can move to another day as more is loaded, so its answers are not kept.
        self._is_stable = not any(_is_time_of_day(node) for node in leaves(self.tree, negated=True))
        self._epoch, self._known = -1, np.zeros(0, bool)

    def steps(self, snapshot: Snapshot) -> Iterator[tuple[float, Array]]:
        """Yields the share done and the mask so far, newest rows first. Stop iterating to cancel."""
        is_valid = self._is_stable and snapshot.epoch == self._epoch
        known = self._known[: len(snapshot)] if is_valid else self._known[:0]
        mask = np.concatenate((known, np.zeros(len(snapshot) - len(known), bool)))
        reads_records = self._predicate.cost > Cost.COLUMNS
        cut = partial(slices_to_read, snapshot) if reads_records else slices
        parts = list(cut(len(snapshot), _ROWS_PER_STEP[self._predicate.cost], len(known)))
        parts.sort(key=lambda part: snapshot.time[part.stop - 1], reverse=True)

        def matches(part: slice) -> Array:
            return self.matches(snapshot, np.arange(part.start, part.stop))

        with closing(
            ordered_map(matches, parts) if reads_records else (matches(one) for one in parts)
        ) as found:
            for done, (part, hits) in enumerate(zip(parts, found, strict=True), 1):
                mask[part] = hits
                if done < len(parts):
                    yield done / len(parts), mask
        self._epoch, self._known = snapshot.epoch, mask
        yield 1.0, mask

    def matches(self, snapshot: Snapshot, rows: RowNumbers) -> Array:
        return self._predicate.select(snapshot, rows)

    def mask(self, snapshot: Snapshot) -> Mask:
        *_, (_, mask) = self.steps(snapshot)
        return mask

    def view(self, snapshot: Snapshot, *, by_time: bool = True) -> View:
        """Returns the matches. Without `by_time` they are in the order of loading, which spares a sort."""
        if not by_time:
            rows = np.arange(len(snapshot), dtype=np.uint32)
            return View(snapshot, rows[self.mask(snapshot)] if self.text.strip() else rows)
        return View(snapshot, snapshot.in_order(self.mask(snapshot)) if self.text.strip() else snapshot.order)

    def phrases(self) -> list[str]:
        """Returns the texts that the query searches for, so that the screen can highlight them."""
        found = []
        for node in leaves(self.tree, negated=False):
            if isinstance(node, Words):
                found.append(node.text)
            elif isinstance(node, Comparison) and node.operator == ":" and node.field not in _NOT_IN_THE_TEXT:
                found += node.values
        return [phrase for phrase in found if phrase]

    def expressions(self) -> list[str]:
        """Returns the regular expressions that the query searches for, so that they can be highlighted."""
        return [
            node.values[0]
            for node in leaves(self.tree, negated=False)
            if isinstance(node, Comparison) and node.operator == "~" and node.field not in _NOT_IN_THE_TEXT
        ]

    def hints(self, *, found_nothing: bool, snapshot: Snapshot | None = None) -> list[str]:
        """Returns advice on what may be mistyped. A snapshot improves it, but may cost a search."""
        if not self.text.strip():
            return []
        from cplx.query.hints import QueryTrial, hints

        trial = None if snapshot is None else QueryTrial(snapshot, self._zone)
        return hints(self.text, self.tree, trial, found_nothing=found_nothing)


def _is_time_of_day(node: Node) -> bool:
    return (
        isinstance(node, Comparison)
        and node.field == "time"
        and any(":" in value[:3] for value in node.values)
    )


def pushdown_of(query: str, zone: tzinfo, *, matches_only: bool) -> Pushdown:
    """Finds the terms that hold for every match, and that a log store can apply itself.

    `matches_only` says that the command needs no event that the query hides.

    Without it, only the period is left to the store.
    """
    terms = list(_required(parse(query)))

    def times(*operators: str) -> list[int]:
        bounds = (term for term in terms if term.field == "time" and term.operator in operators)
        return [_moment(term.values[0], zone) for term in bounds]

    def names(field: str) -> Names:
        lists = (term.values for term in terms if term.field == field and term.operator == "=")
        found: list[Names] = [frozenset(map(str.lower, values)) for values in lists]
        return reduce(in_both, found) if found and matches_only else None

    since, until = max(times(">", ">="), default=None), min(times("<", "<="), default=None)
    if since is not None and until is not None and until < since:
        until = None  # These are times of day on both sides of now, so the end has yet to come.
    return Pushdown(since, until, names("@cluster"), names("node"), names("component"))


def _required(node: Node) -> Iterator[Comparison]:
    if isinstance(node, Comparison):
        yield node
    elif isinstance(node, And):
        for operand in node.operands:
            yield from _required(operand)


def _moment(text: str, zone: tzinfo) -> int:
    """A store's logs reach up to now, so a time of day is its latest occurrence."""
    parsed = parse_time(text, zone)
    if isinstance(parsed, int):
        return parsed
    now = datetime.now(parsed.tzinfo)
    today = datetime.combine(now.date(), parsed)
    return micros_of(today if today <= now else today - timedelta(days=1))
