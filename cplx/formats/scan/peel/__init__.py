"""Peels a block's envelopes, one layer a round, with no code for any one envelope."""

import numpy as np

from cplx.arrays import Array, Table
from cplx.formats.clocks import NO_CLOCK, NO_YEAR, NO_ZONE
from cplx.formats.envelopes.kinds import Fit, FurtherLines
from cplx.formats.plain.fitting import QUOTINGS
from cplx.formats.plain.unwrap import BARE, MAX_LAYERS, Wrapping
from cplx.formats.scan.peel.block import Block
from cplx.formats.scan.peel.by_line import peel_by_line
from cplx.formats.scan.peel.openings import are_bare_records
from cplx.formats.scan.peel.prefixes import peel_prefixes
from cplx.formats.scan.peel.quoted import peel_quoted
from cplx.formats.scan.peel.wrappers import peel_wrappers
from cplx.formats.scan.peeled import Peeled, Wrapper, neighbours
from cplx.formats.vector.lines import Lines


def peel(lines: Lines) -> Peeled:
    block = Block(lines)
    which = np.flatnonzero(~block.is_stray)
    is_record = np.zeros(len(lines), bool)
    for _ in range(MAX_LAYERS):
        is_record[which] = are_bare_records(block.lines, block.starts[which])
        which = which[~is_record[which]]
        if not len(which):
            break
        before = block.wrapping[which]
        _peel_one_layer(block, which)
        which = which[(block.wrapping[which] != before) & ~block.is_stray[which]]
    block.is_stray[which] = True
    return _finished(block, is_record)


def _peel_one_layer(block: Block, which: Array) -> None:
    """The quickest way first."""
    is_json = block.lines.has(block.starts[which], b'{"')
    wrapped, which, left = which[is_json], which[~is_json], []
    for quoting in QUOTINGS:
        is_quoting = block.lines.has(block.starts[which], quoting.opening.encode())
        left.append(peel_quoted(block, which[is_quoting], most_failures=6))
        which = which[~is_quoting]
    left.append(peel_prefixes(block, which))
    left.append(peel_wrappers(block, peel_quoted(block, wrapped, most_failures=2)))
    peel_by_line(block, np.sort(np.concatenate(left)))


def _finished(block: Block, is_record: Array) -> Peeled:
    """Adds the doubts that lines cast on each other."""
    wrappings, codes, is_stray = block.wrappings.items_by_code, block.wrapping, block.is_stray
    envelopes = {envelope for wrapping in wrappings for envelope in wrapping.envelopes}
    writer_codes = Table(BARE.writer)
    writers = np.array([writer_codes[wrapping.writer] for wrapping in wrappings])[codes]
    if any(envelope.fit is Fit.VAGUE for envelope in envelopes):
        is_stray |= ~is_record  # a prefix that other lines have confirmed may be in it
    elif any(wrapping.further_lines is FurtherLines.BARE for wrapping in wrappings):
        is_stray |= (codes == 0) & (~is_record | block.lines.has(block.starts, b"Trace["))
    is_readable = ~is_stray & ~block.is_left & (not block.has_context)

    may_split = np.array([any(one.may_split_lines for one in wrapping.envelopes) for wrapping in wrappings])
    if may_split.any() and is_stray.any():
        # After a partial line comes its rest, whatever that looks like.
        strays = np.append(np.cumsum(is_stray), 0)
        before = neighbours(writers)[0]
        is_readable &= ~may_split[codes] | (
            strays[:-1] == strays[before] - np.append(is_stray, False)[before]
        )
    may_turn = np.array([wrapping.may_run_backwards and bool(wrapping.stamp) for wrapping in wrappings])
    times = block.time[may_turn[codes]] if may_turn.any() else block.time[:0]
    # Then a record's further lines come before it.
    is_turned = bool(len(times)) and bool(
        times[-1] < times[0] or (times[-1] == times[0] and not is_record.all())
    )
    if is_turned:
        is_readable &= is_record
    wrappers = list(map(_wrapper, wrappings))
    return Peeled(
        block.lines, block.starts, is_readable, writers, is_stray, wrappers, codes, block.time, is_turned
    )


def _wrapper(wrapping: Wrapping) -> Wrapper:
    names = tuple(envelope.name for envelope in wrapping.envelopes)
    lacks = wrapping.stamp.lacks if wrapping.stamp else NO_CLOCK | NO_YEAR | NO_ZONE
    return Wrapper(names, wrapping.program, wrapping.node, wrapping.cluster, wrapping.level, lacks)
