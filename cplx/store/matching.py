"""Tells which of many known lines each record is, in one pass over the bytes."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

import hyperscan
import numpy as np
import stringzilla
from xxhash import xxh3_128_digest

from cplx.arrays import Array, Mask, RowNumbers, Table
from cplx.deferred import regex
from cplx.formats.plain.decode import decode_bytes
from cplx.formats.record import Record, object_of, text_of
from cplx.formats.vector.memo import ZEROS
from cplx.model import REQUESTS, Event, Role
from cplx.store.known_line import Line
from cplx.store.patterns import NUMBERED_ESCAPE
from cplx.store.reading import Group, by_block, group_records
from cplx.store.search import following, hide_words
from cplx.store.snapshot import Snapshot

# Which lines a record is, each with the culprit that it names or "".
Matches = tuple[tuple[Line, str], ...]

# A long record says what happened at its start and why at its end.
_HEAD, _TAIL = 6000, 2000
_MOST_REMEMBERED = 10_000
_SHORT_KEYWORD = 9
_FEWEST_REPEATS = 32  # that are quicker to compare at once than to look up
_AUDIT_ID = regex(rb"audit(?:ID|-id)\W{1,8}([0-9a-f-]{36})")
# A UUID or a long hexadecimal id, once its digits are zeros; and a word that could be a part of one.
_ID = regex(rb"[0a-f](?<![\w\\].)[0a-f]{7}(?:(?:-[0a-f]{4}){3}-[0a-f]{12}|[0a-f]{4,})\b")
_PART_OF_ID = regex(r"\b(?:[0-9a-f]{4}|[0-9a-f]{8,})\b", re.IGNORECASE)
_WORD = regex(r"[\w.:/-]+", re.ASCII)
_DIGIT = regex(r"[0-9]")
_REQUEST_ERRORS = regex(r"\berr(?:or)?:[^\n]*|Call \w+ webhook")
_WEBHOOK_NOTES = regex(r"failed-open\.|apiserver\.latency\.k8s\.io/\w+-webhook")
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
    def __init__(self, lines: Iterable[Line], *, is_any_enough: bool = False) -> None:
        """If any keyword is enough, those that hold a short one are left out, which makes a search faster."""
        by_keyword: dict[bytes, list[Line]] = defaultdict(list)
        for one in lines:
            for keyword in one.keywords:
                by_keyword[keyword].append(one)
        for short in [one for one in by_keyword if len(one) <= _SHORT_KEYWORD] if is_any_enough else ():
            by_keyword = {one: own for one, own in by_keyword.items() if short not in one or one == short}
        self._lines = list(by_keyword.values())
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=list(by_keyword),
            ids=list(range(len(by_keyword))),
            flags=hyperscan.HS_FLAG_CASELESS,
            literal=True,
        )

    def lines_in(self, data: bytes) -> set[Line]:
        found: set[int] = set()
        self._database.scan(data, lambda number, start, end, flags, context: found.add(number))
        return {one for number in found for one in self._lines[number]}

    def ends_in(self, data: bytes) -> Array:
        found: list[int] = []
        self._database.scan(data, lambda number, start, end, flags, context: found.append(end))
        return np.sort(np.array(found, np.intp))


class _Shape(NamedTuple):
    """What is known of the records that are equal once every digit is a zero."""

    spans: list[tuple[int, int]]  # where such a record has numbers that decide a match or name a culprit
    numbers_of: Callable[[bytes], object]  # cuts those out of a record
    codes: dict[object, int]  # by those numbers


class Matcher:
    """Gives what `match` gives for each record's own words, without decoding every record.

    Two records share a result if they differ only in their audit id and in digits that no rule looks at.
    They may differ in other ids too, if no regular expression gets to see them.
    A matcher belongs to one thread.
    """

    def __init__(self, lines: Sequence[Line], searched: Collection[Line] = ()) -> None:
        """`searched` are the lines worth finding among records that the caller did not single out."""
        self.matches = Table[Matches](())
        self._order = {one: place for place, one in enumerate(lines)}
        self._all = _Keywords(lines)
        self._searched = _Keywords(searched, is_any_enough=True) if searched else self._all
        self._numbered_keywords = [
            (keyword.translate(ZEROS), one)
            for one in lines
            for keyword in one.keywords
            if _DIGIT.search(keyword.decode())
        ]
        self._shapes: dict[bytes | None, _Shape] = {}
        self._can_skip_ids = not any(_PART_OF_ID.search(phrase) for one in lines for phrase in one.phrases)
        self._codes_without_ids: dict[bytes, int] = {}
        self._codes_by_shape: dict[bytes | None, int] = {}  # of the shapes in which no number decides
        self._remembered = 0

    def match(self, text: str) -> Matches:
        return _matches(self._candidates(text), text)

    def _candidates(self, text: str) -> list[Line]:
        """The lines that could match the text, whatever its digits were."""
        unwrapped = text.replace("\n", " ").encode(errors="replace")
        zeroed = unwrapped.lower().translate(ZEROS)
        numbered = [one for keyword, one in self._numbered_keywords if keyword in zeroed]
        return sorted({*self._all.lines_in(unwrapped), *numbered}, key=self._order.__getitem__)

    def codes(self, snapshot: Snapshot, rows: RowNumbers, singled_out: Mask) -> Array:
        """Each row's place in `matches`."""
        codes = np.zeros(len(rows), np.uint32)
        is_sure = singled_out | hide_words(snapshot, rows)
        for group in by_block(snapshot, rows):
            is_wanted = is_sure[group.places] | ~group.is_inside
            if 2 * np.count_nonzero(is_wanted) <= len(is_wanted):
                is_wanted |= self._may_be_searched(group)
            elif not is_wanted.all():
                is_wanted[~is_wanted] = self._few_may_be_searched(group.only(~is_wanted))
            wanted = group.only(is_wanted)
            codes[wanted.places] = self._of_group(wanted)
        return codes

    def _may_be_searched(self, group: Group) -> Mask:
        if (data := group.region.data) is None:  # some of its records may still be whole
            return np.ones(len(group.places), bool)
        return following(self._searched.ends_in(data), group.starts + 1, len(data) + 1) <= group.ends

    def _few_may_be_searched(self, group: Group) -> Array:
        """Searches only these records, since each find in a flood of errors around them would cost a call."""
        records = [record or b"" for record in group_records(group)]
        ends = np.cumsum([len(record) + 1 for record in records])
        found = np.zeros(len(records), bool)
        found[ends.searchsorted(self._searched.ends_in(b"\n".join(records)))] = True
        return found

    def _of_group(self, group: Group) -> Array:
        if self._remembered > _MOST_REMEMBERED:
            self._shapes.clear()
            self._codes_by_shape.clear()
            self._codes_without_ids.clear()
            self._remembered = 0
        is_new = ~_are_repeats(group)
        shapes, places = group_records(group.only(is_new), ZEROS), np.cumsum(is_new) - 1
        codes = np.fromiter(map(self._codes_by_shape.get, shapes, repeat(-1)), np.int64).take(places)
        others = np.flatnonzero(codes < 0)
        codes[others] = [
            self._of_record(record, shapes[at], group) if record else 0
            for at, record in zip(places[others].tolist(), group_records(group.only(others)), strict=True)
        ]
        return codes

    def _of_record(self, record: bytes, its_shape: bytes | None, group: Group) -> int:
        # A long record, or one with an audit id, is stored under another key, which is worked out below.
        shape = self._shapes.get(its_shape)
        if shape and (code := shape.codes.get(shape.numbers_of(record))) is not None:
            return code
        bare = _AUDIT_ID.sub(b"", record)
        zeroed, is_long = bare.translate(ZEROS), len(record) > _HEAD
        if is_long:  # A digest stands for its shape, which would take too much memory.
            zeroed = xxh3_128_digest(record.translate(ZEROS))
        shape = self._shapes.get(zeroed)
        if shape and (code := shape.codes.get(shape.numbers_of(bare))) is not None:
            return code
        escapes = NUMBERED_ESCAPE.findall(bare)
        without_ids = b"".join([zeroed if is_long else _ID.sub(b"0" * 12, zeroed), *escapes])
        if (code := self._codes_without_ids.get(without_ids)) is not None:
            return code
        text = own_words(decode_bytes(record, group.text.known_prefixes).record)
        candidates = self._candidates(text)
        matches = _matches(candidates, text)
        code = self.matches[matches]
        if any(one.decode() in text for one in _AUDIT_ID.findall(record)):
            return code
        words = _deciding_words(text, candidates, matches)
        has_expressions = any(one.also or one.unless or one.culprit for one in candidates)
        if self._can_skip_ids and not words and not has_expressions:
            self._codes_without_ids[without_ids] = code
        if (spans := _spans_in(bare, words)) is not None:
            if not shape or shape.spans != spans:
                numbers_of = itemgetter(slice(0), *(slice(*span) for span in spans))
                shape = self._shapes[zeroed] = _Shape(spans, numbers_of, {})
            shape.codes[shape.numbers_of(bare)] = code
            self._remembered += 1
            if not spans and len(bare) == len(record):
                self._codes_by_shape[zeroed] = code
        return code


def _are_repeats(group: Group) -> Mask:
    """Marks the lines of a flood that differ only in digits from the line before them."""
    sizes, found = group.ends - group.starts, np.zeros(len(group.places), bool)
    goes_on = (sizes[1:] == sizes[:-1]) & (group.starts[1:] == group.ends[:-1] + 1)
    goes_on &= group.is_inside[1:] & group.is_inside[:-1]
    runs = np.flatnonzero(np.diff(goes_on, prepend=False, append=False)).reshape(-1, 2)
    for first, last in runs[runs[:, 1] - runs[:, 0] >= _FEWEST_REPEATS].tolist():
        if data := group.region.data:
            zeroed = stringzilla.translate(data[group.starts[first] : group.ends[last]], ZEROS)
            found[first + 1 : last + 1] = zeroed.startswith(memoryview(zeroed)[sizes[first] + 1 :])
    return found


def _matches(lines: list[Line], text: str) -> Matches:
    tried = ((one, one.match(text)) for one in lines)
    return tuple((one, culprit) for one, culprit in tried if culprit is not None)


def _deciding_words(text: str, candidates: list[Line], matches: Matches) -> list[str]:
    """The words of a text that could change its matches or their culprits if they had other digits."""
    if not candidates:
        return []
    named = [word for _, culprit in matches for word in _WORD.findall(culprit) if _DIGIT.search(word)]
    deciding = [one.deciding_digits for one in candidates if one.deciding_digits.search(text)]
    if not named and not deciding:
        return []
    return [
        word
        for word in filter(_DIGIT.search, _WORD.findall(text))
        if any(part in word for part in named) or any(one.search(word) for one in deciding)
    ]


def _spans_in(record: bytes, words: list[str]) -> list[tuple[int, int]] | None:
    """Every place in a record that the words may have come from, or None if one is spelled otherwise."""
    spans = {escape.span() for escape in NUMBERED_ESCAPE.finditer(record)}
    after_escapes = {at + 1 for start, end in spans for at in range(start, end)}
    for word in set(words):
        found, at = 0, -1
        while (at := record.find(word.encode(), at + 1)) >= 0:
            end = at + len(word)
            while "." in word and record[end : end + 1].isdigit():  # JSON's 1.50 reads as 1.5
                end += 1
            # A part of a longer number, such as the record's time, is not this word.
            follows_digit = record[at - 1 : at].isdigit() and at not in after_escapes
            if not (follows_digit or record[end : end + 1].isdigit()):
                spans.add((at, end))
                found += 1
        if found < words.count(word):
            return None
    return sorted(spans)


_own = threading.local()


@contextmanager
def reusing_matchers(spare: list[object]) -> Iterator[None]:
    """Lets threads that run one after the other hand their matchers on, through a list that they share."""
    _own.matchers = spare.pop() if spare else {}
    try:
        yield
    finally:
        spare[:] = [_own.matchers]


def matcher_for(lines: tuple[Line, ...], searched: tuple[Line, ...] = ()) -> Matcher:
    """This thread's last one for these lines, since compiling and learning the shapes take 40 ms."""
    known: dict[tuple[Line, ...], Matcher] = vars(_own).setdefault("matchers", {})
    if lines not in known or len(known[lines].matches) > _MOST_REMEMBERED:
        known[lines] = Matcher(lines, searched)
    return known[lines]
