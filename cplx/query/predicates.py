"""Gives each node of a query its meaning: a function from rows to a mask."""

import re
from collections.abc import Callable, Iterable
from datetime import tzinfo
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cplx.display import rfc3339
from cplx.formats.rows import OBSCURED, Array
from cplx.model import LEVEL_NAMES, Event, Level, Role, UsageError
from cplx.query import search
from cplx.query.operators import ORDERINGS, Test, as_number, as_text, text_test
from cplx.query.syntax import FIELDS, And, Comparison, Node, Not, Or, QueryError, Words
from cplx.query.times import occurrence, parse_time
from cplx.store import labels
from cplx.store.reading import by_block, events, group_records
from cplx.store.snapshot import Snapshot, role_table

KINDS = {"request": Snapshot.is_request, "notable": Snapshot.is_notable}

_HAS_TRACE = role_table(
    {Role.HANDLER_TRACE, Role.INNER_TRACE, Role.BACKGROUND_TRACE, Role.ETCD_TRACE, Role.ETCD_READ_LOOP}
)
_ORDERED = ("level", "duration", "time", "status", "line", "lines")


class Cost(IntEnum):
    """Cheap terms go first, so that dear ones see fewer rows."""

    COLUMNS = 0
    BYTES = 1
    DECODING = 2


class Predicate(NamedTuple):
    select: Callable[[Snapshot, Array], Array]
    cost: Cost = Cost.COLUMNS


def compile_node(node: Node, text: str, zone: tzinfo) -> Predicate:
    if isinstance(node, Words):
        return _phrase(node.text)
    if isinstance(node, Not):
        inner = compile_node(node.operand, text, zone)
        return Predicate(lambda snapshot, rows: ~inner.select(snapshot, rows), inner.cost)
    if isinstance(node, And | Or):
        return _combined(
            [compile_node(one, text, zone) for one in node.operands], is_all=isinstance(node, And)
        )
    assert isinstance(node, Comparison)
    try:
        return _comparison(
            node.field.replace("duration_ms", "duration") if node.field in FIELDS else node.field, node, zone
        )
    except UsageError as error:
        raise QueryError(str(error), text, node.start if node.field[0] == "@" else node.value_start) from None


def _combined(parts: list[Predicate], *, is_all: bool) -> Predicate:
    parts = sorted(parts, key=lambda part: part.cost)

    def select(snapshot: Snapshot, rows: Array) -> Array:
        undecided = np.arange(len(rows))
        for part in parts:
            if len(undecided):
                undecided = undecided[part.select(snapshot, rows[undecided]) == is_all]
        found = np.full(len(rows), not is_all)
        found[undecided] = is_all
        return found

    return (
        parts[0]
        if len(parts) == 1
        else Predicate(select, max((part.cost for part in parts), default=Cost.COLUMNS))
    )


def _phrase(phrase: str) -> Predicate:
    return Predicate(lambda snapshot, rows: search.contains(snapshot, rows, phrase), Cost.BYTES)


def _comparison(field: str, node: Comparison, zone: tzinfo) -> Predicate:
    symbol, values = node.operator, node.values
    if field[0] == "@":
        raise UsageError(f"there is no field {field}")
    if field in ("has", "is"):
        if symbol != ":":
            raise UsageError(f"write {field}:{values[0]}")
        return _has(values[0]) if field == "has" else _is(values[0])
    if symbol in ORDERINGS and field not in _ORDERED and field[0] != ".":
        raise UsageError(f"{field} has no order: use : = != or ~")
    if field == "level" and symbol != "~":
        return _level(symbol, values)
    if field == "duration":
        limits = [_milliseconds(value) for value in values]
        return _numeric(
            lambda snapshot, rows: snapshot.columns.duration[rows], symbol, lambda snapshot: limits
        )
    if field == "time" and symbol not in ":~":
        return _time(symbol, values, zone)
    if field in ("text", "raw") and symbol == ":":
        return _phrase(values[0])
    test = text_test(symbol, values)
    if field == "text":
        return Predicate(lambda snapshot, rows: _in_text(snapshot, rows, test, symbol == "!="), Cost.DECODING)
    if field in labels.FIELDS:
        return _labelled(field, test)
    quantifier = all if symbol == "!=" else any
    decoded = _decoded(
        lambda event: bool(found := _values(event, field)) and quantifier(map(test, found)), field
    )
    return _combined([*_narrowing(field, symbol, values), decoded], is_all=True)


def _is(kind: str) -> Predicate:
    if kind not in KINDS:
        raise UsageError(f"is: takes {' or '.join(KINDS)}")
    return Predicate(KINDS[kind])


def _has(field: str) -> Predicate:
    if field in ("duration", "duration_ms"):
        return Predicate(lambda snapshot, rows: ~np.isnan(snapshot.columns.duration[rows]))
    if field == "trace":
        return Predicate(lambda snapshot, rows: _HAS_TRACE[snapshot.columns.role[rows]])
    if field in ("time", "line", "lines", "raw", "text", "pattern"):
        return _combined([], is_all=True)
    if field in labels.FIELDS:
        return _labelled(field, lambda name: True)
    if field not in FIELDS and not field.startswith("."):
        raise UsageError(f"there is no field {field}; a record's own is written .{field}")
    name = "." + field[1:].strip("\"'") if field[0] == "." else field
    return _decoded(
        lambda event: any(_values(event, name)) or (name[0] == "." and bool(_values(event, name))), name
    )


def _level(symbol: str, values: tuple[str, ...]) -> Predicate:
    if symbol == ":" and values[0].lower() not in LEVEL_NAMES:
        return _labelled("level", text_test(symbol, values))
    if unknown := [value for value in values if value.lower() not in LEVEL_NAMES]:
        raise UsageError(f"{unknown[0]!r} is no level: use {', '.join(level.label for level in Level)}")
    wanted = [float(LEVEL_NAMES[value.lower()]) for value in values]
    return _numeric(lambda snapshot, rows: snapshot.columns.level[rows], symbol, lambda snapshot: wanted)


def _milliseconds(value: str) -> float:
    number = as_number(value)
    if number is None or number != number:
        raise UsageError(f"{value!r} is not a duration: write it like 500ms, 1.5s or 1m30s")
    return number


def _time(symbol: str, values: tuple[str, ...], zone: tzinfo) -> Predicate:
    parsed = [parse_time(value, zone) for value in values]

    @lru_cache(maxsize=1)
    def moments(snapshot: Snapshot) -> list[float]:
        return [one if isinstance(one, int) else occurrence(one, snapshot) for one in parsed]

    return _numeric(lambda snapshot, rows: snapshot.time[rows], symbol, moments)


def _numeric(
    column: Callable[[Snapshot, Array], Array], symbol: str, limits: Callable[[Snapshot], list[float]]
) -> Predicate:
    if symbol == "~":
        raise UsageError("a regular expression cannot match a duration: use > or <")

    def select(snapshot: Snapshot, rows: Array) -> Array:
        values = column(snapshot, rows)
        if symbol in ORDERINGS:
            found: Array = ORDERINGS[symbol](values, limits(snapshot)[0])
            return found
        found = np.isin(values, limits(snapshot))
        return ~found & ~np.isnan(values) if symbol == "!=" else found

    return Predicate(select)


def _labelled(field: str, test: Test) -> Predicate:
    verdicts: dict[str, bool] = {"": False}

    def verdict(name: str) -> bool:
        if name not in verdicts:
            verdicts[name] = test(name)
        return verdicts[name]

    def select(snapshot: Snapshot, rows: Array) -> Array:
        codes, names = labels.labels(snapshot, field, rows)
        by_code = np.zeros(int(codes.max(initial=0)) + 1, bool)
        by_code[codes] = True
        present = np.flatnonzero(by_code)
        by_code[present] = [verdict(names[code]) for code in present.tolist()]
        found: Array = by_code[codes]
        return found

    return Predicate(select, Cost.BYTES if field == "pattern" else Cost.COLUMNS)


def _in_text(snapshot: Snapshot, rows: Array, test: Test, needs_all: bool) -> Array:
    found, quantifier = np.zeros(len(rows), bool), all if needs_all else any
    for group in by_block(snapshot, rows):
        obscured = (snapshot.columns.flags[rows[group.places]] & OBSCURED != 0).tolist()
        found[group.places] = [
            record is not None
            and quantifier(map(test, search.readings(record, group.text, is_obscured=flag)))
            for record, flag in zip(group_records(group), obscured, strict=True)
        ]
    return found


def _decoded(holds: Callable[[Event], bool], field: str) -> Predicate:
    def select(snapshot: Snapshot, rows: Array) -> Array:
        return np.fromiter(map(holds, events(snapshot, rows, numbered=field == "line")), bool, len(rows))

    return Predicate(select, Cost.DECODING)


def _narrowing(field: str, symbol: str, values: tuple[str, ...]) -> Iterable[Predicate]:
    """Cheap conditions that every match meets, which spare decoding most records."""

    def longest_word(text: str) -> str:
        return max(re.findall("[A-Za-z][A-Za-z0-9-]*", text), key=len, default="")

    if field == "trace":
        yield _has("trace")
    if field[0] == "." and symbol != "~" and (name := longest_word(field)) not in _DERIVED_FIELDS:
        yield _phrase(name)
    if symbol in (":", "=") and field not in ("time", "fields", "line", "lines"):
        yield _combined([_phrase(longest_word(value)) for value in values], is_all=False)


# Old httplog lines and zap's console form give their values no names.
_DERIVED_FIELDS = ("verb", "URI", "latency", "resp", "userAgent", "srcIP", "logger", "stacktrace")


def _values(event: Event, field: str) -> list[str]:
    """Nothing for null; a list's items one by one."""
    if field == "time":
        return [rfc3339(event.time)]
    if field == "trace":
        return [event.trace.id, event.trace.name] if event.trace else []
    value = _own_field(event.fields, field[1:]) if field[0] == "." else getattr(event, field)
    if field == "fields" and not value:
        return []
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _own_field(fields: object, path: str) -> object:
    """A name may hold dots itself, as annotations do."""
    if not isinstance(fields, dict):
        return None
    if path in fields:
        return fields[path]
    head, dot, rest = path.partition(".")
    return _own_field(fields.get(head), rest) if dot else None
