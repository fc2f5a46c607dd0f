"""Sorts a line without its envelopes by what it can be to the record before it.

The answers come from the line reader's own functions. They tell no digit from a 1, and many lines differ in
nothing else, so they are asked once for each *shape*: the line with all its digits made 1.
"""

import re
import struct
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Mask
from cplx.deferred import regex
from cplx.formats.envelopes.containers import TIMESTAMPS
from cplx.formats.envelopes.indented_json import INDENTED, may_end_heading
from cplx.formats.plain import fitting
from cplx.formats.plain.draft import OF_A_LIST
from cplx.formats.plain.lists import may_be_list
from cplx.formats.plain.unwrap import BARE, LogicalLine, make_line
from cplx.formats.record import Format, Payload
from cplx.formats.records import FORMATS, format_of, generic, klog, panic, refusal
from cplx.formats.rows import OBSCURING
from cplx.formats.text import is_blank, loosely
from cplx.formats.understanding import HOLDS_RECORD
from cplx.formats.vector.lines import Lines
from cplx.formats.vector.memo import ONES, BulkMemo, hashes_of
from cplx.model import Role

NO_LEVEL = 255  # in a row that is to take its envelope's level

_OBSCURING = regex(b"|".join(re.escape(mark.translate(ONES)) for mark in OBSCURING))
_NAMED_WITH_DIGITS = ("k1s[", "k1s:", "rke1[", "rke1:")  # the shapes of the prefixes of k3s, k0s and rke2
_OF_JSON = regex(r'[\[\]{}],?$|"\w+" ?: |\[[\[ ]*[{"]')  # a part of a list or of an object
_BY_CODE = regex(r"\\[uUx1]")  # an escape whose digits spell a character
_LONGEST_REMEMBERED = 500  # bytes of a shape
_FACTS = struct.Struct("4B3H2x")  # the `LineFacts` of one line


class LineKind:
    """An *open* record is one that takes any line without a header, as klog's and a panic do.

    These are plain numbers, since numpy takes six times as long to compare an array with an enum's member.
    """

    HEAD = 0  # begins a record, whatever came before
    CRASH = 1  # begins a record, unless a crash began in the last few lines
    TEXT = 2  # continues an open record, and otherwise begins one
    SPECIAL = 3  # as TEXT, but it is empty or has a format, so it must be decoded
    OPENER = 4  # as SPECIAL, for the `{` of a JSON document
    DETAIL = 5  # is indented and in no format
    QUOTED = 6  # is indented, and no part of a stack
    CLOSER = 7  # continues an open record or a JSON document
    INSIDE = 8  # continues an open record, and is otherwise a DOUBT
    GOROUTINE = 9  # as INSIDE, but the record that has it is open
    DOUBT = 10  # only the line reader can tell what it is to its writer's record
    STRAY = 11  # is a DOUBT whose writer is not known either
    BLANK = 12  # belongs to no record
    LAYOUT = 13  # may open an entry, which changes what all the lines after it mean


class LineFacts(NamedTuple):
    """What the shapes of some lines say. Each array has an entry for each line."""

    kinds: Array
    levels: Array
    is_indented: Mask
    is_wrapped: Mask  # it may have an envelope
    #: A line's `Format.time_place` and that format's index in FORMATS, or zeros.
    time_places: Array


class LineKinds:
    def __init__(self) -> None:
        self._memos = {bare: BulkMemo(partial(_read_all, bare), 3, bits=15) for bare in (False, True)}

    def of(self, lines: Lines, starts: Array, ends: Array, *, is_bare: bool) -> LineFacts:
        hashes = hashes_of(lines, starts, ends, of_shapes=True)
        answers = self._memos[is_bare].columns(lines, starts, ends, hashes).T
        kinds, levels, is_indented, is_wrapped = answers.view(np.uint8)[:, :4].T
        return LineFacts(kinds, levels, is_indented > 0, is_wrapped > 0, answers.view(np.uint16)[:, 2:5])


def may_be_wrapped(payload: bytes) -> bool:
    """`LineFacts.is_wrapped` for the payload of one line."""
    return bool(_FACTS.unpack(_facts_of(payload, False))[3])


def _read_all(is_bare: bool, spans: list[bytes]) -> Array:
    return np.frombuffer(b"".join([_facts_of(span, is_bare) for span in spans]), np.uint32).reshape(-1, 3)


def _facts_of(span: bytes, is_bare: bool) -> bytes:
    return (_remembered if len(span) <= _LONGEST_REMEMBERED else _read)(span.translate(ONES), is_bare)


def _read(shape: bytes, is_bare: bool) -> bytes:
    if is_bare and is_blank(shape):
        return _FACTS.pack(LineKind.BLANK, NO_LEVEL, False, False, 0, 0, 0)
    text = loosely(shape)
    line = make_line(text, BARE, [])
    known = format_of(line.payload)
    kind, level, place = _kind_of(line, known), generic.level_in(line.payload.text), (0, 0, 0)
    inner, is_json = text.lstrip() if is_bare else text, text.startswith('{"')
    outside = () if is_bare else (TIMESTAMPS.name, "")  # after which a prefix may be indented
    is_wrapped = inner.startswith((*_NAMED_WITH_DIGITS, *(one.opening for one in fitting.QUOTINGS))) or bool(
        fitting.outer_layer(Payload(inner, line.payload.json if is_json else {}), outside, set())
    )
    if _OBSCURING.search(shape):
        kind = LineKind.DOUBT
    if is_bare and fitting.any_layout().match(text):
        kind = LineKind.STRAY if re.match(INDENTED.opening, text) else LineKind.LAYOUT
    elif (
        shape.startswith((b"\0", b"\xef\xbb\xbf"))
        or (line.indent and is_wrapped)
        or ((is_bare or is_json) and may_be_list(shape))
        or (is_bare and (not line.text or (line.indent and inner.startswith('{"'))))
    ):
        kind = LineKind.STRAY
    is_wrapped &= kind < LineKind.STRAY
    is_plain = kind == LineKind.HEAD and not (
        is_wrapped or HOLDS_RECORD.search(text) or _BY_CODE.search(text)
    )
    if known and known.time_place and is_plain:
        start, end = known.time_place(line.payload) or (0, 0)
        if 0 < end < 1 << 16 and text[:end].isascii() and text.startswith(line.text[:end]):
            record = known.decode(line.payload, [])
            if record.role is Role.OTHER:
                place, level = (start, end, FORMATS.index(known)), record.level
    return _FACTS.pack(kind, NO_LEVEL if level is None else level, line.indent > 0, is_wrapped, *place)


_remembered = lru_cache(maxsize=8192)(_read)


def _kind_of(line: LogicalLine, known: Format | None) -> int:
    """This follows `Draft.goes_on_with` and `Draft.add`."""
    text = line.payload.text
    if known is klog.TRACE_TAIL or (known and line.indent and not known.is_vague):
        return LineKind.DOUBT
    if known is panic.PANIC:
        if line.indent:
            return LineKind.INSIDE
        return LineKind.GOROUTINE if panic.STACK.match(text) else LineKind.CRASH
    if line.indent:
        if may_end_heading(text):
            return LineKind.INSIDE
        return LineKind.QUOTED if known or text.startswith(OF_A_LIST) else LineKind.DETAIL
    if not text or (known is refusal.REFUSAL and not refusal.BAD_FLAG.match(text)):
        return LineKind.SPECIAL
    if known:
        return LineKind.HEAD
    if text in ("{", "}", "},"):
        return LineKind.OPENER if text == "{" else LineKind.CLOSER
    return LineKind.INSIDE if _OF_JSON.match(text) or HOLDS_RECORD.search(text) else LineKind.TEXT
