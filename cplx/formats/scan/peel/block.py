"""A block while it is being peeled."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Table, distinct
from cplx.formats.clocks import Stamp
from cplx.formats.envelopes.kinds import Envelope, Fit, Label, Layer
from cplx.formats.envelopes.syslog import WITHOUT_PID
from cplx.formats.plain.fitting import WriterKey
from cplx.formats.plain.unwrap import BARE, Wrapping
from cplx.formats.scan.line_kinds import LineKind
from cplx.formats.scan.peel.openings import are_bare_records
from cplx.formats.text import without_bracket_escapes, without_colours
from cplx.formats.vector.lines import Lines, occurrences

# The line reader takes these out before it looks for an envelope.
_ESCAPE = b"\x1b"
_DECORATIONS = (_ESCAPE, "\xa0".encode())
_LARGE_BYTES, _SAMPLE_BYTES = 3 << 19, 1 << 17
# This spares a closer look at the empty lists of JSON and of klog's pairs.
_MAY_END_ESCAPED = ~np.isin(np.arange(256), list(b":=, "))


class LayerKind(NamedTuple):
    """What one layer of many lines has in common."""

    envelope: Envelope
    label: Label
    clock_lacks: int | None

    @classmethod
    def of(cls, layer: Layer) -> "LayerKind":
        return cls(layer.envelope, layer.label, layer.stamp.lacks if layer.stamp else None)


class OuterLayer(NamedTuple):
    """An envelope that was taken off some lines before the block was made. See `Block.enter`."""

    which: Array
    kinds: Sequence[LayerKind]
    kind: Array
    times: Array


class PeelingBlock:
    """The arrays have an entry for each line."""

    def __init__(self, lines: Lines, known: frozenset[WriterKey], known_from: int) -> None:
        """`known` has the prefixes that are confirmed from the line `known_from` on."""
        count = len(lines)
        self.known, self.known_from = known, known_from
        self.wrappings = Table(BARE)  # whose clocks only say what they lack
        self.wrapping = np.zeros(count, np.intp)
        self.time = np.zeros(count, np.int64)
        self.kinds = np.zeros(count, np.uint8)  # each a `LineKind`, once no envelope is left
        self.levels = np.zeros(count, np.uint8)  # that lines of text name
        self.time_places = np.zeros((count, 3), np.uint16)  # see `LineFacts`
        self.is_indented = np.zeros(count, bool)
        self.is_doubt = np.zeros(count, bool)  # these two overrule `kinds`
        self.is_stray = np.zeros(count, bool)
        self.confirmed_layers = np.zeros(count, np.uint8)  # the vague prefixes before text that are `known`
        self.teachers: list[int] = []  # lines that confirm a vague prefix
        self.had_colours = False
        self._hold(lines)

    def enter(self, which: Array, kinds: Sequence[LayerKind], kind: Array | int, times: Array | int) -> None:
        """Notes one more layer around these lines. `kind` is an index into `kinds`."""
        present, inverse = _distinct(self.wrapping[which] * len(kinds) + kind)
        found, must_teach = [], False
        for pair in present.tolist():
            outer, (envelope, label, lacks) = pair // len(kinds), kinds[pair % len(kinds)]
            inner, gives_time = _within(self.wrappings.items_by_code[outer], envelope, label, lacks)
            found.append((self.wrappings[inner], gives_time, label.is_partial))
            must_teach |= envelope.fit is Fit.VAGUE or envelope is WITHOUT_PID
        codes, sets_time, is_partial = np.array(found, np.intp).T
        self.wrapping[which], self.kinds[which] = codes[inverse], LineKind.HEAD
        if sets_time.any():
            self.time[which] = (
                times if sets_time.all() else np.where(sets_time[inverse], times, self.time[which])
            )
        if is_partial.any():
            self.is_stray[which] |= is_partial[inverse] == 1
        if must_teach:
            # The line reader must see a vague prefix confirmed, since it will need that for other lines.
            # A writer's first line may be JSON of no known format, which confirms nothing.
            for some in (which, which[are_bare_records(self.lines, self.starts[which])]):
                self.teachers += some[np.unique(self.wrapping[some], return_index=True)[1]].tolist()

    def replace(self, which: Array, payloads: list[str]) -> None:
        """Puts unescaped payloads in the place of these lines."""
        lines = Lines(_encoded(payloads))
        if len(lines) != len(payloads):
            is_several = np.array(["\n" in payload for payload in payloads])
            self.is_stray[which[is_several]] = True
            lines = Lines(_encoded(["" if "\n" in payload else payload for payload in payloads]))
        self.replace_by(which, lines)

    def replace_by(self, which: Array, lines: Lines) -> None:
        if len(which) < len(self.lines):
            texts = np.array(self.lines.spans(self.starts, self.lines.ends), object)
            texts[which] = np.array(lines.spans(lines.starts, lines.ends), object)
            lines = Lines(b"\n".join([*texts, b""]))
        self._hold(lines)

    def _hold(self, lines: Lines) -> None:
        """Takes these lines for what is left to peel, without their colours."""
        if len(coloured := distinct(lines.holding(_ESCAPE))):
            lines = Lines(without_colours(lines.data[: lines.ends[-1]]) + b"\n")
            # The line reader tells blank and indented lines before it takes the colours out.
            self.is_stray[coloured] |= lines.bytes.take(lines.starts[coloured]) <= ord(" ")
            self.had_colours = True
        self.lines, self.starts = lines, lines.starts.copy()
        for literal in _DECORATIONS:
            self.is_stray[self.lines.holding(literal)] = True
        # Searching every large block would take 4% of the scan, and k9s escapes brackets throughout.
        is_large = len(self.lines.data) > _LARGE_BYTES
        if not is_large or len(_with_bracket_escapes(self.lines, _SAMPLE_BYTES)):
            self.is_stray[_with_bracket_escapes(self.lines, len(self.lines.data))] = True


@lru_cache(maxsize=1024)
def _within(outer: Wrapping, envelope: Envelope, label: Label, lacks: int | None) -> tuple[Wrapping, bool]:
    """The wrapping with one more layer, and whether that layer's clock is the one that counts."""
    stamp = None if lacks is None else Stamp(0, lacks)
    inner = outer.around(envelope, label, stamp)
    return inner, bool(stamp and inner.stamp is stamp)


def _with_bracket_escapes(lines: Lines, end: int) -> Array:
    places = occurrences(lines.data, b"[]", 0, end)
    if not len(places := places[_MAY_END_ESCAPED.take(lines.bytes[places - 1])]):
        return np.zeros(0, np.intp)
    which = distinct(lines.ends.searchsorted(places))
    texts = (one.decode(errors="replace") for one in lines.spans(lines.starts[which], lines.ends[which]))
    found: Array = which[np.array([without_bracket_escapes(text) != text for text in texts], bool)]
    return found


def _encoded(payloads: list[str]) -> bytes:
    return "\n".join([*payloads, ""]).encode(errors="surrogateescape")


def _distinct(values: Array) -> tuple[Array, Array | int]:
    if values.min() == values.max():
        return values[:1], 0
    present = distinct(values) if values.max() > len(values) else np.flatnonzero(np.bincount(values))
    return present, present.searchsorted(values)
