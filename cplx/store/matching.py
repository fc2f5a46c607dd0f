"""Tells which of many known lines each record is, in one pass over the bytes."""

import re
import threading
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import repeat

import hyperscan
import numpy as np

from cplx.arrays import Array, Table
from cplx.formats.plain.decode import decode_bytes
from cplx.formats.record import Record, object_of, text_of
from cplx.model import REQUESTS, Event, Role
from cplx.store.known_line import Line
from cplx.store.reading import Group, by_block, group_records
from cplx.store.search import are_obscured, following
from cplx.store.snapshot import Snapshot

# Which lines a record is, each with the culprit that it names or "".
Matches = tuple[tuple[Line, str], ...]

# A long record says what happened at its start and why at its end.
_HEAD, _TAIL = 6000, 2000
_IDS = b"0123456789abcdef"
_MOST_SHAPES, _MOST_CULPRITS_PER_SHAPE = 10_000, 16
_REQUEST_ERRORS = re.compile(r"\berr(?:or)?:[^\n]*|Call \w+ webhook")
_WEBHOOK_NOTES = re.compile(r"failed-open\.|apiserver\.latency\.k8s\.io/\w+-webhook")
_NOT_THE_WRITERS_WORDS = frozenset({"request", "stacktrace", "URI", "userAgent"})


def own_words(record: Record | Event) -> str:
    """What the writer itself says, with fields as `name=value`. Never what a client chose."""
    if record.role in (Role.AUDIT_START, Role.AUDIT_END):
        notes = object_of(record.fields.get("annotations")).items()
        parts = [text_of(object_of(record.fields.get("responseStatus")).get("message"))]
        parts += [f"{name}={text_of(value)}" for name, value in notes if _WEBHOOK_NOTES.match(name)]
    elif record.role in REQUESTS:
        parts = [*_REQUEST_ERRORS.findall(record.message), text_of(record.fields.get("error"))]
    else:
        parts = [record.message]
        parts += [
            f"{name}={value}"
            for name, value in record.fields.items()
            if name not in _NOT_THE_WRITERS_WORDS and not isinstance(value, list | dict)
        ]
    text = " ".join(parts)
    text = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"
    return "\n".join(" ".join(one.split()) for one in text.split("\n") if one.strip())


class _Keywords:
    def __init__(self, lines: Iterable[Line]) -> None:
        pairs = [(keyword, one) for one in lines for keyword in one.keywords]
        self._lines = [one for _, one in pairs]
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[keyword for keyword, _ in pairs],
            ids=list(range(len(pairs))),
            flags=hyperscan.HS_FLAG_CASELESS,
            literal=True,
        )

    def lines_in(self, data: bytes) -> list[Line]:
        found: set[int] = set()
        self._database.scan(data, lambda number, start, end, flags, context: found.add(number))
        return list(dict.fromkeys(self._lines[number] for number in sorted(found)))

    def ends_in(self, data: bytes) -> Array:
        found: list[int] = []
        self._database.scan(data, lambda number, start, end, flags, context: found.append(end))
        return np.sort(np.array(found, np.intp))


class Matcher:
    """Decodes one of all records that differ only in numbers and ids, unless these may name the culprit.

    It belongs to one thread.
    """

    def __init__(self, lines: Sequence[Line], searched: Collection[Line] = ()) -> None:
        """`searched` are the lines worth finding among records that the caller did not single out."""
        self.matches = Table[Matches](())
        self._all = _Keywords(lines)
        self._searched = _Keywords(searched) if searched else self._all
        self._never_alike = [
            keyword.translate(None, _IDS)
            for one in lines
            if one.depends_on_numbers
            for keyword in one.keywords
        ]
        self._by_shape: dict[bytes, int] = {}
        self._by_culprit: dict[bytes, deque[tuple[list[bytes], int]]] = {}

    def match(self, text: str) -> Matches:
        unwrapped = text.replace("\n", " ").encode(errors="replace")
        tried = ((one, one.match(text)) for one in self._all.lines_in(unwrapped))
        return tuple((one, culprit) for one, culprit in tried if culprit is not None)

    def codes(self, snapshot: Snapshot, rows: Array, singled_out: Array) -> Array:
        """Each row's place in `matches`."""
        codes = np.zeros(len(rows), np.uint32)
        is_sure = singled_out | are_obscured(snapshot, rows)
        for group in by_block(snapshot, rows):
            is_wanted = is_sure[group.places] | ~group.is_inside
            if not is_wanted.all():
                is_wanted |= self._may_be_searched(group)
            wanted = group.only(is_wanted)
            codes[wanted.places] = self._of_group(wanted)
        return codes

    def _may_be_searched(self, group: Group) -> Array:
        if (data := group.region.data) is None:  # some of its records may still be whole
            return np.ones(len(group.places), bool)
        return following(self._searched.ends_in(data), group.starts + 1, len(data) + 1) <= group.ends

    def _of_group(self, group: Group) -> list[int]:
        if len(self._by_shape) + len(self._by_culprit) > _MOST_SHAPES:
            self._by_shape.clear()
            self._by_culprit.clear()
        records = [record or b"" for record in group_records(group)]
        shapes = map(bytes.translate, records, repeat(None), repeat(_IDS))
        known = self._by_shape
        return [
            known[shape] if shape in known else self._of_record(record, shape, group)
            for record, shape in zip(records, shapes, strict=True)
        ]

    def _of_record(self, record: bytes, shape: bytes, group: Group) -> int:
        for names, code in self._by_culprit.get(shape, ()):
            if all(map(record.__contains__, names)):
                return code
        if not record:
            return 0
        matches = self.match(own_words(decode_bytes(record, group.text.known_prefixes).record))
        code, lowered = self.matches[matches], record.lower().translate(None, _IDS)
        if len(record) > _HEAD or any(map(lowered.__contains__, self._never_alike)):
            return code
        named = [_in_place(culprit.encode(errors="replace"), record) for _, culprit in matches if culprit]
        if not named:
            self._by_shape[shape] = code
        elif all(named):
            known = self._by_culprit.setdefault(shape, deque(maxlen=_MOST_CULPRITS_PER_SHAPE))
            known.appendleft(([name for some in named for name in some], code))
        return code


_own = threading.local()


def matcher_for(lines: tuple[Line, ...], searched: tuple[Line, ...] = ()) -> Matcher:
    """This thread's last one for these lines, since compiling and learning the shapes take 40 ms."""
    known: dict[tuple[Line, ...], Matcher] = vars(_own).setdefault("matchers", {})
    if lines not in known or len(known[lines].matches) > _MOST_SHAPES:
        known[lines] = Matcher(lines, searched)
    return known[lines]


def _in_place(name: bytes, record: bytes) -> list[bytes]:
    """Each occurrence with what stands next to it, so that the same name elsewhere does not pass for it."""
    found, at = [], record.find(name)
    while at >= 0:
        found.append(record[max(0, at - 12) : at + len(name) + 1])
        at = record.find(name, at + len(name))
    is_last = record.endswith(name)  # then a longer name would hold it
    return [] if is_last else found
