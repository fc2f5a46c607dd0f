"""Finds text in records by searching their blocks' bytes."""

from collections.abc import Iterator

import numpy as np

from cplx.arrays import Array, Mask, RowNumbers
from cplx.deferred import regex
from cplx.formats.envelopes.indented_json import INDENTED_RECORD
from cplx.formats.gotext import RARELY_ESCAPED, unescape, usually_plain_part
from cplx.formats.plain.decode import decode_bytes, unwrapped_text
from cplx.formats.rows import OBSCURED, is_obscuring
from cplx.formats.text import as_text, without_colours
from cplx.formats.vector.lines import occurrences
from cplx.store.reading import Group, by_block, group_records
from cplx.store.snapshot import Snapshot
from cplx.store.text import StreamText

_SPLIT_OR_ESCAPED = regex(rb"\n|\[\]|\\[uUx0-3]")
_MOST_ESCAPES = 4  # one inside the other
_SPARSE = 50  # with fewer wanted bytes than one in so many, searching record by record is quicker


def readings(data: bytes, text: StreamText, *, is_obscured: bool) -> Iterator[str]:
    """A record as written, and with each layer of escapes undone. Decoding is slow, so it comes last."""
    yield from _unescaped(as_text(data))
    if is_obscured or INDENTED_RECORD.match(data):
        yield from _unescaped(unwrapped_text(decode_bytes(data, text.known_prefixes)))


def _unescaped(text: str) -> Iterator[str]:
    yield text
    for _ in range(_MOST_ESCAPES):
        if "\\" in text:
            yield (text := unescape(text))


def contains(snapshot: Snapshot, rows: RowNumbers, *phrases: str) -> Mask:
    """Which rows hold one of the phrases, in any case."""
    found = np.zeros(len(rows), bool)
    for group in by_block(snapshot, rows):
        for phrase in phrases:
            found[group.places] |= group_contains(snapshot, rows[group.places], group, phrase)
    return found


def group_contains(snapshot: Snapshot, rows: RowNumbers, group: Group, phrase: str) -> Mask:
    """`rows` are the group's own."""
    phrase, is_obscured = phrase.lower(), are_obscured(snapshot, rows)
    plain = usually_plain_part(phrase)
    hits = _find(group, plain.encode())
    is_doubtful = hide_words(snapshot, rows) | ~group.is_inside | (hits & (plain != phrase))
    escapes = [b"\\u%04x" % ord(character) for character in set(RARELY_ESCAPED).intersection(plain)]
    for escape in escapes:
        is_doubtful |= _find(group, escape)
    doubtful, clues = np.flatnonzero(is_doubtful), [plain.encode(), *escapes]
    is_rewritten = snapshot.is_rewritten[snapshot.columns.origin[rows]]
    for at, record in zip(doubtful.tolist(), group_records(group.only(doubtful)), strict=True):
        shown = _if_only_coloured(record) if record and is_obscured[at] and not is_rewritten[at] else None
        is_hidden = is_obscured[at] and shown is None
        may_hold = record and (is_hidden or any(map((record + (shown or b"")).lower().__contains__, clues)))
        texts = readings(record, group.text, is_obscured=is_obscured[at]) if record and may_hold else []
        hits[at] = any(phrase in text.lower() for text in texts)
    return hits


def _if_only_coloured(record: bytes) -> bytes | None:
    """Returns the record without its colours, unless something else may hide its words too."""
    bare = without_colours(record)
    may_be_split_or_escaped = _SPLIT_OR_ESCAPED.search(bare) or is_obscuring(bare)
    return None if may_be_split_or_escaped or len(bare) == len(record) else bare


def may_have_name(group: Group, is_obscured: Mask, name: str) -> Mask:
    """Holds for all records with a word that begins so, and for few others: not for `err` in `stderr`."""
    if (data := group.region.data) is None:  # some of its records may still be whole
        return np.ones(len(group.places), bool)
    values = np.frombuffer(data, np.uint8)
    places = occurrences(data, name.encode(), int(group.starts[0]), int(group.ends.max()))
    follows_letter = (values[places - 1] | 32) - np.uint8(ord("a")) < 26
    places = places[~follows_letter | (values.take(places - 2, mode="clip") == ord("\\"))]  # as in `\n`
    found: Array = (following(places, group.starts, len(data)) < group.ends) | is_obscured | ~group.is_inside
    return found


def hide_words(snapshot: Snapshot, rows: RowNumbers) -> Array:
    """Which records may hold a word that a search of their bytes would miss."""
    found: Array = snapshot.columns.flags[rows] & OBSCURED != 0
    return found


def are_obscured(snapshot: Snapshot, rows: RowNumbers) -> Mask:
    """Which records' text cannot be told from their bytes without decoding them."""
    found = hide_words(snapshot, rows)
    if snapshot.is_in_cells.any():
        found |= snapshot.is_in_cells[snapshot.columns.origin[rows]]
    return found


def _find(group: Group, needle: bytes) -> Array:
    is_sparse = (group.ends - group.starts).sum() * _SPARSE < group.ends[-1] - group.starts[0]
    if is_sparse or (data := group.region.lower_case) is None:
        return np.array([bool(record and needle in record.lower()) for record in group_records(group)], bool)
    if not needle:
        return np.ones(len(group.places), bool)
    places = occurrences(data, needle, int(group.starts[0]), int(group.ends.max()))
    hits: Array = following(places, group.starts, len(data)) + len(needle) <= group.ends
    return hits


def following(places: Array, starts: Array, otherwise: int) -> Array:
    """The first of the sorted places at or after each start."""
    found: Array = np.append(places, otherwise)[np.searchsorted(places, starts)]
    return found
