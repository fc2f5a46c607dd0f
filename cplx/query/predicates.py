"""Gives each node of a query its meaning: a function from rows to a mask."""

import re
from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache

import numpy as np

from cplx.display import rfc3339
from cplx.model import LEVEL_NAMES, Event, Level, Role, UsageError
from cplx.query import masks
from cplx.query.masks import Predicate
from cplx.query.operators import ORDERINGS, as_number, as_text, text_test
from cplx.query.syntax import FIELDS, And, Comparison, Node, Not, Or, QueryError, Words, own_field
from cplx.query.times import occurrence, parse_time
from cplx.store import labels
from cplx.store.snapshot import Snapshot, role_table

KINDS = {"request": Snapshot.is_request, "notable": Snapshot.is_notable}

_HAS_TRACE = role_table(
    {Role.HANDLER_TRACE, Role.INNER_TRACE, Role.BACKGROUND_TRACE, Role.ETCD_TRACE, Role.ETCD_READ_LOOP}
)
# Old httplog lines and zap's console form give their values no names.
_DERIVED_FIELDS = ("verb", "URI", "latency", "resp", "userAgent", "srcIP", "logger", "stacktrace")
_ORDERED = ("level", "duration", "time", "status", "line", "lines")


def compile_node(node: Node, text: str, zone: tzinfo) -> Predicate:
    if isinstance(node, Words):
        return masks.phrase(node.text)
    if isinstance(node, Not):
        inner = compile_node(node.operand, text, zone)
        return Predicate(lambda snapshot, rows: ~inner.select(snapshot, rows), inner.cost)
    if isinstance(node, And | Or):
        return masks.combined(
            [compile_node(one, text, zone) for one in node.operands], is_all=isinstance(node, And)
        )
    assert isinstance(node, Comparison)
    try:
        return _comparison("duration" if node.field == "duration_ms" else node.field, node, zone)
    except UsageError as error:
        raise QueryError(str(error), text, node.start if node.field[0] == "@" else node.value_start) from None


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
        if symbol == "~":
            raise UsageError("a regular expression cannot match a duration: use > or <")
        limits = [_milliseconds(value) for value in values]
        return masks.numeric(
            lambda snapshot, rows: snapshot.columns.duration[rows], symbol, lambda snapshot: limits
        )
    if field == "time" and symbol not in ":~":
        return _time(symbol, values, zone)
    if field in ("text", "raw") and symbol == ":":
        return masks.phrase(values[0])
    test = text_test(symbol, values)
    if field == "text":
        return masks.in_text(test, needs_all=symbol == "!=")
    if field in labels.FIELDS:
        return masks.labelled(field, test)
    quantifier = all if symbol == "!=" else any
    decoded = masks.decoded(
        lambda event: bool(found := _values(event, field)) and quantifier(map(test, found)), field
    )
    return masks.combined([*_narrowing(field, symbol, values), decoded], is_all=True)


def _is(kind: str) -> Predicate:
    if kind.lower() not in KINDS:
        raise UsageError(f"is: takes {' or '.join(KINDS)}")
    return Predicate(KINDS[kind.lower()])


def _has(field: str) -> Predicate:
    if field in ("duration", "duration_ms"):
        return Predicate(lambda snapshot, rows: ~np.isnan(snapshot.columns.duration[rows]))
    if field == "trace":
        return Predicate(lambda snapshot, rows: _HAS_TRACE[snapshot.columns.role[rows]])
    if field in ("time", "line", "lines", "raw", "text", "pattern"):
        return masks.combined([], is_all=True)
    if field in labels.FIELDS:
        return masks.labelled(field, lambda name: True)
    if field not in FIELDS and not field.startswith("."):
        raise UsageError(f"there is no field {field}; a record's own is written .{field}")
    name = own_field(field) if field[0] == "." else field
    return masks.decoded(
        lambda event: any(_values(event, name)) or (name[0] == "." and bool(_values(event, name))), name
    )


def _level(symbol: str, values: tuple[str, ...]) -> Predicate:
    if symbol == ":" and values[0].lower() not in LEVEL_NAMES:
        return masks.labelled("level", text_test(symbol, values))
    if unknown := [value for value in values if value.lower() not in LEVEL_NAMES]:
        raise UsageError(f"{unknown[0]!r} is no level: use {', '.join(level.label for level in Level)}")
    wanted = [float(LEVEL_NAMES[value.lower()]) for value in values]
    return masks.numeric(lambda snapshot, rows: snapshot.columns.level[rows], symbol, lambda snapshot: wanted)


def _milliseconds(value: str) -> float:
    number = as_number("0" * value.startswith(".") + value.lower())
    if number is None or number != number:
        raise UsageError(f"{value!r} is not a duration: write it like 500ms, 1.5s or 1m30s")
    return number


def _time(symbol: str, values: tuple[str, ...], zone: tzinfo) -> Predicate:
    parsed = [parse_time(value, zone) for value in values]

    @lru_cache(maxsize=1)
    def moments(snapshot: Snapshot) -> list[float]:
        return [one if isinstance(one, int) else occurrence(one, snapshot) for one in parsed]

    return masks.numeric(lambda snapshot, rows: snapshot.time[rows], symbol, moments)


def _narrowing(field: str, symbol: str, values: tuple[str, ...]) -> Iterable[Predicate]:
    """Cheap conditions that every match meets, which spare decoding most records."""

    def longest_word(text: str) -> str:
        return max(re.findall("[A-Za-z][A-Za-z0-9-]*", text), key=len, default="")

    if field == "trace":
        yield _has("trace")
    if field[0] == "." and symbol != "~" and (name := longest_word(field)) not in _DERIVED_FIELDS:
        yield masks.phrase(name)
    if symbol in (":", "=") and field not in ("time", "fields", "line", "lines"):
        yield masks.combined([masks.phrase(longest_word(value)) for value in values], is_all=False)


def _values(event: Event, field: str) -> list[str]:
    """Nothing for null; a list's items one by one."""
    if field == "time":
        return [rfc3339(event.time)]
    if field == "trace":
        return [event.trace.id, event.trace.name] if event.trace else []
    value = _member(event.fields, field[1:]) if field[0] == "." else getattr(event, field)
    if field == "fields" and not value:
        return []
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _member(fields: object, path: str) -> object:
    """A name may hold dots itself, as annotations do."""
    if not isinstance(fields, dict):
        return None
    if path in fields:
        return fields[path]
    head, dot, rest = path.partition(".")
    return _member(fields.get(head), rest) if dot else None
