"""Peels every `Prefix`, with no code for any one of them.

The line reader reads one line of each *form*. The *head* of its prefix, which reaches to its last clock or
counter, becomes a template. The rest of the prefix names the writer, and ends with the same two bytes on
every line. The line reader is then asked once about each writer and each date.
"""

from collections.abc import Collection, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Mask, Table, distinct, is_among
from cplx.formats.envelopes.kinds import Fit, Layer, Prefix, Span
from cplx.formats.plain.fitting import WriterKey, any_prefix, outer_layer, prefix_of
from cplx.formats.plain.unwrap import BARE, MAX_LAYERS
from cplx.formats.record import Payload
from cplx.formats.scan.line_kinds import may_be_wrapped
from cplx.formats.scan.peel.block import LayerKind, PeelingBlock
from cplx.formats.scan.peel.openings import are_bare_records
from cplx.formats.scan.peel.templates import LONGEST, Clock, Template, by_templates
from cplx.formats.vector.lines import WIDEST_WINDOW, Lines
from cplx.formats.vector.memo import ONES, ZEROS, SpanMemo, hashes_of, mixed

_MOST_FORMS, _MOST_VARIANTS = 100, 2000  # that are remembered
_USUAL_REACH = 63  # bytes from the end of a head to the end of its prefix
_ANY_RECORD = "I0101 00:00:00.000000 1 any.go:1] record"

Forms = dict[Hashable, "_Form"]


def peel_prefixes(block: PeelingBlock, which: Array, forms: Forms) -> Array:
    """Returns the lines that it has not peeled. `forms` keeps what it has learned for the next block."""
    if len(forms) > _MOST_FORMS or any(form.is_full for form in forms.values()):
        forms.clear()
    return by_templates(which, partial(_attempt, block, forms))


def _attempt(block: PeelingBlock, forms: Forms, line: int, which: Array) -> Array | None:
    lines = block.lines
    span = lines.data[block.starts[line] : lines.ends[line]]
    if block.wrapping[line] and not may_be_wrapped(span):  # as most text inside an envelope is not
        return None
    text = _text_of(span)
    is_known = bool(block.known) and not block.wrapping[line]
    layers = _layers_of(text, block.known if is_known else ())
    end = _bytes_before(text, layers[-1].end) if layers else 0
    # Without a payload, a prefix may lack its last space.
    if not 0 < end <= LONGEST or not text[layers[-1].end :].strip():
        return None
    is_vague = any(one.envelope.fit is Fit.VAGUE for one in layers)
    if is_vague and not _begin_records(lines, block.starts[[line]] + end)[0]:
        if not is_known:
            return None
        # A form is made from a line with a record, before which the same prefix may be another envelope.
        before_text, text = layers, text[: layers[-1].end] + _ANY_RECORD
        layers = _layers_of(text)
        if _structure_of(layers) != _structure_of(before_text) or layers[-1].end != before_text[-1].end:
            return None
    if layers[0].envelope.fit is Fit.VAGUE and any_prefix().match(_text_of(span.translate(ONES))):
        return None  # with other digits it is another envelope, and a template would take that one's lines
    head, closing = _head_and_closing(text, layers)
    key = head.translate(ZEROS), closing, end - len(head) > _USUAL_REACH, _structure_of(layers)
    if key not in forms:
        forms[key] = _Form(text, layers)
    return forms[key].peel(block, which, line)


class _Form:
    def __init__(self, text: str, layers: list["_Peeled"]) -> None:
        def in_bytes(span: Span) -> slice:
            return slice(_bytes_before(text, span[0]), _bytes_before(text, span[1]))

        head, self._closing = _head_and_closing(text, layers)
        self._layers, self._template = layers, Template(head)
        self._prefix, self._payload = _bytes_of(text[: layers[-1].end]), text[layers[-1].end :]
        self._reach = _USUAL_REACH if len(self._prefix) - len(head) <= _USUAL_REACH else WIDEST_WINDOW // 2
        self._counters = [in_bytes(counter) for one in layers for counter in one.counters]
        for counter in self._counters:
            self._template.let_vary(counter.start, counter.stop)
        self._clocks: dict[int, Clock] = {}  # by the number of the layer
        self._clock_spans: list[slice] = []
        self._date_digits: list[int] = []
        for number, one in enumerate(layers):
            if one.clock and one.layer.stamp:
                self._clock_spans.append(span := in_bytes(one.clock))
                self._clocks[number] = self._template.add_clock(span.start, span.stop, one.layer.stamp)
                self._date_digits += self._template.let_vary(span.start, span.stop)
        self._writer_digits = self._template.let_vary(0, len(head))
        # Code 0 stands for a prefix that is not of this form after all.
        self._writers, self._writer_codes = Table[tuple[LayerKind, ...]](()), SpanMemo(self._read_writer, 1)
        self._dates, self._date_codes = Table[tuple[int, ...]](()), SpanMemo(self._read_date, 1)
        self._lengths = SpanMemo(self._read_length, 1, bits=14)
        self._vague_layers = sum(one.envelope.fit is Fit.VAGUE for one in layers)
        self._known = frozenset[WriterKey]()  # of the block at hand
        self._known_lengths = SpanMemo(self._read_known_length, 1, bits=15)

    @property
    def is_full(self) -> bool:
        return len(self._writers) + len(self._dates) > _MOST_VARIANTS

    def peel(self, block: PeelingBlock, which: Array, example: int) -> Array:
        """Says which of these lines it has peeled. The `example` among them is known to have this form."""
        lines, starts = block.lines, block.starts[which]
        match = self._template.match(lines, starts, list(self._clocks.values()))
        places = np.flatnonzero(match.fits)
        starts = starts.take(places)
        rests = ends = starts + len(self._template.text)
        is_taken = np.ones(len(places), bool)
        if self._closing:
            ends = lines.find(rests, self._closing, self._reach) + len(self._closing)
            is_taken = lines.has(ends - len(self._closing), self._closing)
            is_taken &= ends <= lines.ends.take(which.take(places))
        if self._layers[-1].envelope.fit is not Fit.SURE:  # what follows might make it another envelope
            is_taken &= self._stand_alone(lines, starts, ends, lines.text_ends.take(which.take(places)))
        writer_hashes = hashes_of(lines, rests, ends) + match.hashes(self._writer_digits).take(places)
        is_confirmed = np.zeros(len(places), bool)
        if self._vague_layers and block.known:
            # Other lines fit the template by chance, and to ask about each would take long.
            own = which.take(places)
            is_alike = is_among(writer_hashes, distinct(writer_hashes[is_taken | (own == example)]))
            is_confirmed[is_alike] = self._are_confirmed(
                block, own[is_alike], ends[is_alike], writer_hashes[is_alike]
            )
            is_taken |= is_confirmed
        if not is_taken.all():
            columns = places, starts, ends, writer_hashes, is_confirmed
            places, starts, ends, writer_hashes, is_confirmed = (one.compress(is_taken) for one in columns)
        (writers,) = self._writer_codes.columns(lines, starts, ends, writer_hashes)
        (dates,) = self._date_codes.columns(lines, starts, ends, match.hashes(self._date_digits).take(places))
        if not (is_taken := (writers != 0) & (dates != 0)).all():
            columns = places, ends, writers, dates, is_confirmed
            places, ends, writers, dates, is_confirmed = (one.compress(is_taken) for one in columns)
        if len(places):
            block.confirmed_layers[which.take(places[is_confirmed])] = self._vague_layers
            times = [one.take(places) for one in match.times]
            self._enter(block, which.take(places), ends, writers - 1, dates - 1, times)
        fits = np.zeros(len(which), bool)
        fits[places] = True
        return fits

    def _stand_alone(self, lines: Lines, starts: Array, ends: Array, line_ends: Array) -> Array:
        """Which prefixes, of an envelope that is not sure, are no part of another envelope."""
        found = _begin_records(lines, ends)
        if len(self._layers) == 1 and self._layers[0].envelope.fit is Fit.LOOSE and not found.all():
            texts = np.flatnonzero(~found)
            spans = starts[texts], line_ends[texts]
            (lengths,) = self._lengths.columns(lines, *spans, hashes_of(lines, *spans, of_shapes=True))
            found[texts] = (lengths > 0) & (lengths == (ends - starts)[texts])
        return found

    def _are_confirmed(self, block: PeelingBlock, which: Array, ends: Array, writer_hashes: Array) -> Mask:
        """Marks the lines of text before which the line reader would find just this prefix."""
        lines, found = block.lines, np.zeros(len(which), bool)
        may_be = (which >= block.known_from) & (block.wrapping[which] == 0) & (ends <= lines.ends[which])
        texts = np.flatnonzero(may_be & ~are_bare_records(lines, ends))
        self._known, spans = block.known, (block.starts[which[texts]], lines.text_ends[which[texts]])
        hashes = hashes_of(lines, *spans, of_shapes=True) + mixed(writer_hashes[texts])
        hashes += np.int64(hash(block.known)).view(np.uint64)
        (lengths,) = self._known_lengths.columns(lines, *spans, hashes)
        found[texts] = (lengths > 0) & (lengths == ends[texts] - spans[0])
        return found

    def _read_known_length(self, line: bytes) -> tuple[int]:
        """Returns the length of this line's prefix if it is of this form and teaches nothing, and else 0."""
        layers = _layers_of(text := _text_of(line), self._known, may_teach=False)
        is_own = layers and _structure_of(layers) == _structure_of(self._layers)
        return (_bytes_before(text, layers[-1].end) if is_own else 0,)

    def _read_length(self, line: bytes) -> tuple[int]:
        """Returns the length of this line's prefix if it has this form's envelope, and else 0."""
        text = _text_of(line.translate(ONES))
        match = any_prefix().match(text)
        is_own = match and prefix_of(match) is self._layers[0].envelope
        return (_bytes_before(text, match.end()) if match and is_own else 0,)

    def _enter(
        self, block: PeelingBlock, which: Array, ends: Array, writers: Array, dates: Array, times: list[Array]
    ) -> None:
        block.starts[which] = ends
        corrections = zip(*self._dates.items_by_code[1:], strict=True)
        by_layer = {
            number: own + np.array(errors).take(dates)
            for number, own, errors in zip(self._clocks, times, corrections, strict=False)
        }
        for number, kinds in enumerate(zip(*self._writers.items_by_code[1:], strict=True)):
            block.enter(which, kinds, writers, by_layer.get(number, 0))
            for escape in self._layers[number].envelope.escapes:
                block.is_stray[block.lines.holding(escape.encode())] = True

    def _read_writer(self, prefix: bytes) -> tuple[int]:
        layers = self._read(_with_parts(prefix, self._prefix, [*self._clock_spans, *self._counters]))
        return (self._writers[tuple(LayerKind.of(one.layer) for one in layers)],)

    def _read_date(self, prefix: bytes) -> tuple[int]:
        """A date is known by how far it moves each clock from the time that the template reads."""
        layers = self._read(prefix := _with_parts(self._prefix, prefix, self._clock_spans))
        stamps = [one.layer.stamp for one in layers if one.clock and one.layer.stamp]
        pairs = zip(stamps, self._clocks.values(), strict=False)
        errors = [stamp.micros - clock.time_in(prefix) for stamp, clock in pairs]
        return (self._dates[(*errors, 0) if layers else ()],)  # the 0 stands for a prefix without a clock

    def _read(self, prefix: bytes) -> list["_Peeled"]:
        """Empty unless these bytes are a whole prefix of this form."""
        text = _text_of(prefix)
        layers = _layers_of(text + self._payload)
        is_alike = _structure_of(layers) == _structure_of(self._layers) and layers[-1].end == len(text)
        return layers if is_alike else []


class _Peeled(NamedTuple):
    """One of a line's prefixes. Its places count characters from the start of the line."""

    envelope: Prefix
    layer: Layer
    end: int
    clock: Span | None
    counters: list[Span]


def _layers_of(text: str, known: Collection[WriterKey] = (), *, may_teach: bool = True) -> list[_Peeled]:
    """A line's prefixes up to the first that is sure."""
    found: list[_Peeled] = []
    at, wrapping, confirmed = 0, BARE, set(known)
    while len(found) < MAX_LAYERS and not text.startswith('{"', at):
        layer = outer_layer(Payload(text[at:], {}), wrapping.writer, confirmed if known else set())
        if not layer or not isinstance(layer.envelope, Prefix) or layer.envelope.closing:
            break
        end, clock, counters = layer.envelope.parts(text[at:], layer)
        clock = (at + clock[0], at + clock[1]) if clock and layer.stamp else None
        counters = [(at + first, at + last) for first, last in counters]
        at += end
        wrapping = wrapping.around(layer.envelope, layer.label, None) if known else BARE
        found.append(_Peeled(layer.envelope, layer, at, clock, counters))
        if layer.envelope.fit is Fit.SURE:
            break
    return found if may_teach or len(confirmed) == len(known) else []


def _structure_of(layers: list[_Peeled]) -> Hashable:
    """What all prefixes of one form share."""
    stamps = (one.layer.stamp for one in layers)
    parts = [(one.envelope, one.clock, *one.counters) for one in layers]
    return (*parts, *(stamp.lacks if stamp else None for stamp in stamps))


def _head_and_closing(text: str, layers: list[_Peeled]) -> tuple[bytes, bytes]:
    """If a prefix's last two bytes also come earlier, they cannot tell its end, and all of it is its head."""
    end = max((span[1] for one in layers for span in (one.clock, *one.counters) if span), default=0)
    head, rest = _bytes_of(text[:end]), _bytes_of(text[end : layers[-1].end])
    has_closing = 2 <= len(rest) <= WIDEST_WINDOW // 2 and rest[-2:] not in rest[:-1]
    return (head, rest[-2:]) if has_closing else (head + rest, b"")


def _begin_records(lines: Lines, starts: Array) -> Array:
    found: Array = are_bare_records(lines, starts) | lines.has(starts, b'{"')
    return found


def _with_parts(prefix: bytes, other: bytes, parts: list[slice]) -> bytes:
    mixed = bytearray(prefix)
    for part in parts:
        mixed[part] = other[part]
    return bytes(mixed)


def _text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _bytes_before(text: str, place: int) -> int:
    return len(_bytes_of(text[:place]))
