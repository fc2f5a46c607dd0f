"""Peels a block's envelopes, one layer a round, with no code for any one envelope."""

from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from cplx.arrays import Array, Mask, Table, distinct
from cplx.formats.clocks import NO_CLOCK, NO_YEAR, NO_ZONE
from cplx.formats.envelopes.kinds import Fit, FurtherLines
from cplx.formats.plain.fitting import QUOTINGS, WriterKey, initials_behind, outer_layer
from cplx.formats.plain.unwrap import BARE, MAX_LAYERS, Unwrapper, Wrapping
from cplx.formats.record import Payload
from cplx.formats.scan.line_kinds import LineKind, LineKinds
from cplx.formats.scan.peel.block import OuterLayer, PeelingBlock
from cplx.formats.scan.peel.by_line import peel_by_line
from cplx.formats.scan.peel.openings import are_bare_records
from cplx.formats.scan.peel.prefixes import Forms, peel_prefixes
from cplx.formats.scan.peel.quoted import peel_quoted
from cplx.formats.scan.peel.wrappers import peel_wrappers
from cplx.formats.scan.peeled import Peeled, Prefixes, Wrapper, in_writers_order
from cplx.formats.text import loosely, parse_object
from cplx.formats.vector.lines import Lines
from cplx.model import SECOND

# The members of the journal's JSON come in any order, so no template ever fits. After two blocks in which
# none has fitted, templates are tried again only after so many.
_BLOCKS_BETWEEN_TRIES = 16


class PeelMemory:
    """What one thread's peeling has learned. It spares work in later blocks, and changes no result."""

    def __init__(self) -> None:
        self.forms: Forms = {}
        self.line_kinds = LineKinds()
        self.untemplated = 0  # blocks in a row whose JSON objects fitted no template


def peel(
    lines: Lines,
    known_prefixes: Collection[WriterKey] = (),
    memory: PeelMemory | None = None,
    outer: OuterLayer | None = None,
) -> Peeled:
    """`known_prefixes` are those that the stream's earlier blocks have confirmed."""
    known, known_from, memory = set(known_prefixes), 0, memory or PeelMemory()
    block = PeelingBlock(lines, frozenset(known), known_from)
    is_record = _peel_all_layers(block, memory, outer)
    for teacher in sorted(set(block.teachers)):
        count = len(known)
        Unwrapper(known).unwrap(loosely(lines.data[lines.starts[teacher] : lines.ends[teacher]]), [])
        known_from = teacher + 1 if len(known) > count else known_from
    if known_from:  # The text after a new prefix may have it too.
        block = PeelingBlock(lines, frozenset(known), known_from)
        is_record = _peel_all_layers(block, memory, outer)
    return _finished(block, is_record, known)


def _peel_all_layers(block: PeelingBlock, memory: PeelMemory, outer: OuterLayer | None) -> Mask:
    """Returns which payloads surely begin a record."""
    if outer and len(outer.which):
        block.enter(*outer)
    which = np.flatnonzero(~block.is_stray)
    is_record = np.zeros(len(block.lines), bool)
    for _ in range(MAX_LAYERS - bool(outer)):
        is_record[which] = are_bare_records(block.lines, block.starts[which])
        which = which[~is_record[which]]
        if not len(which):
            break
        before = block.wrapping[which]
        _peel_one_layer(block, which, memory)
        which = which[(block.wrapping[which] != before) & ~block.is_stray[which]]
    block.is_stray[which] = True
    block.is_doubt[block.teachers] = True
    return is_record


def _peel_one_layer(block: PeelingBlock, which: Array, memory: PeelMemory) -> None:
    """The quickest way first."""
    is_json = block.lines.has(block.starts[which], b'{"')
    wrapped, which, left = which[is_json], which[~is_json], []
    for quoting in QUOTINGS:
        is_quoting = block.lines.has(block.starts[which], quoting.opening.encode())
        left.append(peel_quoted(block, which[is_quoting], most_failures=6))
        which = which[~is_quoting]
    left.append(peel_prefixes(block, which, memory.forms))
    if count := len(wrapped):
        if memory.untemplated % _BLOCKS_BETWEEN_TRIES < 2:
            wrapped = peel_quoted(block, wrapped, most_failures=2)
        memory.untemplated = memory.untemplated + 1 if len(wrapped) == count else 0
        left.append(peel_wrappers(block, wrapped))
    peel_by_line(block, np.sort(np.concatenate(left)), memory.line_kinds, memory.forms)


def _finished(block: PeelingBlock, is_record: Mask, known_prefixes: set[WriterKey]) -> Peeled:
    """Adds the doubts that lines cast on each other."""
    wrappings, codes, kinds = block.wrappings.items_by_code, block.wrapping, block.kinds

    def where(holds: Callable[[Wrapping], object]) -> Array:
        found = [bool(holds(wrapping)) for wrapping in wrappings]
        return np.array(found)[codes] if any(found) else np.zeros(len(codes), bool)

    writer_codes = Table(BARE.writer)
    writers = np.array([writer_codes[wrapping.writer] for wrapping in wrappings])[codes]
    is_other = ~is_record & (kinds != LineKind.BLANK)
    vague_layers = np.array([sum(one.fit is Fit.VAGUE for one in own.envelopes) for own in wrappings])
    is_stray = block.is_stray.copy()
    if vague_layers.any():
        is_stray |= is_other & (vague_layers[codes] > block.confirmed_layers)
    if any(wrapping.further_lines is FurtherLines.BARE for wrapping in wrappings):
        may_go_on = (is_other & (kinds != LineKind.HEAD)) | block.lines.has(block.starts, b"Trace[")
        may_go_on &= codes == 0
        above = _lines_above(may_go_on, kinds)
        is_stray |= may_go_on & (is_stray | (codes != 0) | may_go_on | (kinds == LineKind.BLANK))[above]
    if known_prefixes:
        outsides = {key[:-2] for key in known_prefixes}
        may_have_one = is_other & ~is_stray & where(lambda one: one.writer in outsides)
        is_initial = np.zeros(256, bool)
        is_initial[list(initials_behind(known_prefixes))] = True
        which = np.flatnonzero(may_have_one & is_initial.take(block.lines.bytes.take(block.starts)))
        is_stray[which] = _have_known_prefixes(block, which, known_prefixes)
    # A bare indented line may hang from the line before it, and then has that line's writer.
    may_hang = block.is_indented & (codes == 0) & ~is_stray
    if may_hang.any():
        is_stray |= may_hang & (is_stray | (codes != 0))[_lines_above(may_hang, kinds)]

    is_doubt = block.is_doubt | (kinds == LineKind.LAYOUT).any()
    may_split = where(lambda one: any(envelope.may_split_lines for envelope in one.envelopes))
    if may_split.any() and is_stray.any():
        # After a partial line comes its rest, whatever that looks like.
        order, strays = in_writers_order(np.arange(len(codes)), writers), np.cumsum(is_stray)
        is_doubt[order[1:]] |= may_split[order[1:]] & (strays[order[1:]] != (strays - is_stray)[order[:-1]])
    times = block.time[where(lambda one: one.may_run_backwards and one.stamp)]
    # Then a record's further lines come before it.
    trend = np.sign(np.diff(times)).sum()
    runs_backwards = bool(len(times) and (trend < 0 or (trend == 0 and is_other.any())))
    if runs_backwards:
        is_doubt |= is_other
    kinds[is_doubt & (kinds != LineKind.BLANK)] = LineKind.DOUBT
    kinds[is_stray] = LineKind.STRAY
    text_writers = {writer_codes.items_by_code[code] for code in distinct(writers[is_other]).tolist()}
    if block.confirmed_layers.any():
        text_writers.add(BARE.writer)
    may_be_held = len(times) > 0 and (trend <= 0 or np.diff(times).min() < -SECOND)
    return Peeled(
        block.lines,
        block.starts,
        kinds,
        block.levels,
        block.time_places,
        writers,
        list(map(_wrapper, wrappings)),
        codes,
        block.time,
        Prefixes(frozenset(known_prefixes), frozenset(text_writers)),
        runs_backwards,
        bool(block.teachers or may_be_held or may_split.any()),
        block.had_colours,
    )


def _lines_above(is_passed: Mask, kinds: Array) -> Array:
    """For each line, the latest one that is neither marked nor blank, or else the block's first."""
    return np.maximum.accumulate(np.arange(len(kinds)) * ~(is_passed | (kinds == LineKind.BLANK)))


def _have_known_prefixes(block: PeelingBlock, which: Array, known: set[WriterKey]) -> list[bool]:
    """A prefix that other lines have confirmed counts before any text."""

    @cache
    def has_one(code: int, span: bytes) -> bool:
        text = loosely(span) if code else loosely(span).lstrip()
        writer = block.wrappings.items_by_code[code].writer
        return bool(outer_layer(Payload(text, parse_object(text)), writer, known))

    spans = block.lines.spans(block.starts[which], block.lines.ends[which])
    return list(map(has_one, block.wrapping[which].tolist(), spans))


def _wrapper(wrapping: Wrapping) -> Wrapper:
    names = tuple(envelope.name for envelope in wrapping.envelopes)
    lacks = wrapping.stamp.lacks if wrapping.stamp else NO_CLOCK | NO_YEAR | NO_ZONE
    return Wrapper(names, wrapping.program, wrapping.node, wrapping.cluster, wrapping.level, lacks)
