"""A block's payloads, with what their envelopes say."""

from typing import NamedTuple

import numpy as np

from cplx.arrays import Array, Mask, in_order_of
from cplx.formats.clocks import NO_CLOCK, NO_YEAR, NO_ZONE
from cplx.formats.plain.entries import is_table_key
from cplx.formats.plain.fitting import WriterKey
from cplx.formats.scan.line_kinds import LineKind
from cplx.formats.vector.lines import Lines
from cplx.model import Level


class Wrapper(NamedTuple):
    """What the envelopes of many lines have in common."""

    envelopes: tuple[str, ...] = ()
    program: str | None = None
    node: str | None = None
    cluster: str | None = None
    level: Level | None = None
    clock_lacks: int = NO_CLOCK | NO_YEAR | NO_ZONE


class Prefixes(NamedTuple):
    """A confirmed prefix counts before any text, so a scan of text depends on the prefixes that it knew."""

    known: frozenset[WriterKey] = frozenset()
    text_writers: frozenset[WriterKey] = frozenset()

    def suffice_for(self, confirmed: set[WriterKey]) -> bool:
        return not any(key[:-2] in self.text_writers or is_table_key(key) for key in confirmed - self.known)


class Peeled(NamedTuple):
    """The arrays have an entry for each line of the block."""

    lines: Lines  # holds the payloads
    starts: Array
    kinds: Array  # each a `LineKind`
    levels: Array  # that lines of text name
    time_places: Array  # see `LineFacts`
    writer: Array  # a number for each
    wrappers: list[Wrapper]
    wrapper: Array  # an index into `wrappers`
    envelope_time: Array
    prefixes: Prefixes
    runs_backwards: bool
    #: A writer's first line may confirm its prefix, or complete lines that the line reader has held back.
    first_lines_matter: bool
    had_colours: bool  # which are not in `lines`

    @property
    def is_readable(self) -> Mask:
        """Marks the payloads that are whole, and in no further envelope."""
        found: Array = self.kinds < LineKind.DOUBT
        return found

    def local_clocks(self, which: Array) -> Array | None:
        """The envelopes' clocks that lack a zone, else 0; None if the block has none."""
        is_local = np.array([one.clock_lacks & (NO_ZONE | NO_CLOCK) == NO_ZONE for one in self.wrappers])
        return self.envelope_time[which] * is_local[self.wrapper[which]] if is_local.any() else None


def in_writers_order(lines: Array, writers: Array) -> Array:
    """Each writer's lines together, and in their order."""
    own = writers[lines]
    if not len(own) or own.min() == own.max():
        return lines
    return lines.take(in_order_of(own))
