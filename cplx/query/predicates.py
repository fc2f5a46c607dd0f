"""Gives each node of a query its meaning: a function from rows to a mask."""

import re
from collections.abc import Callable
from datetime import tzinfo
from functools import lru_cache

import numpy as np

from cplx.arrays import Mask, RowNumbers
from cplx.deferred import regex
from cplx.display import rfc3339
from cplx.formats.objects import in_usual_spelling, spellings
from cplx.model import LEVEL_NAMES, Event, Level, Role, UsageError
from cplx.query import masks
from cplx.query.expressions import fixed_texts
from cplx.query.masks import ORDERINGS, Cost, Predicate, as_bytes, as_number, text_test
from cplx.query.syntax import (
    FIELDS,
    LATER_FIELDS,
    And,
    Comparison,
    Node,
    Not,
    Or,
    QueryError,
    Words,
    field_meant,
    own_field,
)
from cplx.query.times import occurrence, parse_time
from cplx.store import api_requests, labels
from cplx.store.sizes import sizes
from cplx.store.snapshot import Snapshot, role_table
from cplx.store.values import Items


def _is_harmless(snapshot: Snapshot, rows: RowNumbers) -> Mask:
    from cplx.store.harmless import is_harmless  # Its rules take a while to import.

    return is_harmless(snapshot, rows)


KINDS = {
    "request": Predicate(Snapshot.is_request),
    "notable": Predicate(Snapshot.is_notable),
    "harmless": Predicate(_is_harmless, Cost.BYTES),
    "write": Predicate(api_requests.is_write, Cost.BYTES),
    "denied": Predicate(api_requests.is_denied),
    "exec": Predicate(api_requests.is_exec),
    "deprecated": Predicate(api_requests.uses_deprecated_api, Cost.BYTES),
    "unpaginated": Predicate(api_requests.is_unpaginated, Cost.BYTES),
}

_HAS_TRACE = role_table(
    {Role.HANDLER_TRACE, Role.INNER_TRACE, Role.BACKGROUND_TRACE, Role.ETCD_TRACE, Role.ETCD_READ_LOOP}
)
# Old httplog lines and zap's console form give their values no names.
_DERIVED_FIELDS = ("verb", "URI", "latency", "resp", "userAgent", "srcIP", "logger", "stacktrace")
_PART_OF_A_NAME = regex("[A-Za-z][A-Za-z0-9 _-]*")
_ORDERED = ("level", "duration", "time", "status", "line", "lines")
# Testing these fields needs the whole record to be decoded.
_OF_EVENT: dict[str, Callable[[Event], Items]] = {
    "time": lambda event: (rfc3339(event.time),),
    "line": lambda event: (str(event.line),),
    "lines": lambda event: (str(event.lines),),
    "raw": lambda event: (event.raw,),
}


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
        raise QueryError(str(error), text, node.value_start if _exists(node.field) else node.start) from None


def _exists(field: str) -> bool:
    return field[0] != "@" or field in LATER_FIELDS


def _comparison(field: str, node: Comparison, zone: tzinfo) -> Predicate:
    symbol, values = node.operator, node.values
    if not _exists(field):
        raise _no_such_field(field)
    if field == "@size":
        return _size(symbol, values)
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
    if field == "@object" and symbol in ("=", "!="):
        return _object(symbol, values)
    test = text_test(symbol, values)
    if field == "text":
        return masks.in_text(test, _words_needed(symbol, values), needs_all=symbol == "!=")
    if field.lstrip("@") in labels.FIELDS:
        return masks.labelled(field.lstrip("@"), test)
    quantifier = all if symbol == "!=" else any
    return _unindexed(field, lambda items: quantifier(map(test, items)), _words_needed(symbol, values))


def _unindexed(field: str, holds: Callable[[Items], bool], words: list[str]) -> Predicate:
    """`holds` tests a value that is not null. If `words` are given, every match has one of them."""
    if field in _OF_EVENT:
        return masks.decoded(lambda event: holds(_OF_EVENT[field](event)), numbered=field == "line")
    name = max(_PART_OF_A_NAME.findall(field), key=len, default="") if field[0] == "." else ""
    found = masks.by_value(
        field, holds, "" if name in _DERIVED_FIELDS else name, [] if field == "fields" else words
    )
    return masks.combined([_has("trace"), found], is_all=True) if field == "trace" else found


def _words_needed(symbol: str, values: tuple[str, ...]) -> list[str]:
    """Returns words of which every match holds one, or nothing if there are no such words."""
    texts = fixed_texts(values[0]) if symbol == "~" else values if symbol in (":", "=") else ()
    words = list(map(_longest_word, texts))
    return words if all(words) else []


def _longest_word(text: str) -> str:
    return max(re.findall("[A-Za-z][A-Za-z0-9-]*", text), key=len, default="")


def _object(symbol: str, values: tuple[str, ...]) -> Predicate:
    wanted = {in_usual_spelling(value).lower() for value in values}
    return masks.labelled(
        "object", lambda name: wanted.isdisjoint(spellings(name.lower())) == (symbol == "!=")
    )


def _size(symbol: str, values: tuple[str, ...]) -> Predicate:
    if symbol == "~":
        raise UsageError("a regular expression cannot match a size: use > or <")
    limits = [as_bytes(value) for value in values]
    compared = masks.numeric(lambda snapshot, rows: sizes(snapshot, rows).larger(), symbol, lambda _: limits)
    return compared._replace(cost=Cost.BYTES)


def _no_such_field(field: str) -> UsageError:
    if meant := field_meant(field):
        return UsageError(f"there is not a field {field}; did you mean {meant}?")
    return UsageError(f"there is not a field {field}; a record's own field is written .{field.lstrip('@')}")


def _is(kind: str) -> Predicate:
    if kind.lower() not in KINDS:
        raise UsageError(f"is: takes {', '.join(KINDS)}")
    return KINDS[kind.lower()]


def _has(field: str) -> Predicate:
    if field in ("duration", "duration_ms"):
        return Predicate(lambda snapshot, rows: ~np.isnan(snapshot.columns.duration[rows]))
    if field == "trace":
        return Predicate(lambda snapshot, rows: _HAS_TRACE[snapshot.columns.role[rows]])
    if field in ("time", "line", "lines", "raw", "text", "pattern"):
        return masks.combined([], is_all=True)
    if field.startswith("."):
        return _unindexed(own_field(field), bool, [])
    if field not in (*FIELDS, *LATER_FIELDS):
        raise _no_such_field(field)
    if field == "@size":
        return _size(">=", ("0",))
    if field.lstrip("@") in labels.FIELDS:
        return masks.labelled(field.lstrip("@"), lambda name: True)
    return _unindexed(field, any, [])


def _level(symbol: str, values: tuple[str, ...]) -> Predicate:
    if symbol == ":" and values[0].lower() not in LEVEL_NAMES:
        return masks.labelled("level", text_test(symbol, values))
    if unknown := [value for value in values if value.lower() not in LEVEL_NAMES]:
        raise UsageError(f"{unknown[0]!r} is not a level: use {', '.join(level.label for level in Level)}")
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
