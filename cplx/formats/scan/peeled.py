"""A block's payloads, with what their envelopes say."""

from typing import NamedTuple

import numpy as np

from cplx.arrays import Array
from cplx.formats.clocks import NO_CLOCK, NO_YEAR, NO_ZONE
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


class Peeled(NamedTuple):
    """The arrays have an entry for each line of the block."""

    lines: Lines  # holds the payloads
    starts: Array
    is_readable: Array  # is whole, and in no further envelope
    writer: Array  # a number for each
    is_stray: Array  # could be any writer's
    wrappers: list[Wrapper]
    wrapper: Array  # an index into `wrappers`
    envelope_time: Array
    may_run_backwards: bool = False

    def undoubted(self, begins: Array, ends: Array) -> tuple[Array, Array]:
        """Which lines the one before may be a part of, and which are followed by the beginning of a record.

        `ends` are the last lines of known records. A writer's first line may be the rest of a partial line in
        the block before.
        """
        before, after = neighbours(self.writer)
        is_followed = np.append(begins[1:], False) & np.append(begins, False)[after]
        if self.is_stray.any():
            strays = np.append(np.cumsum(self.is_stray), 0)
            is_followed &= strays[after] == strays[:-1]
        if not self.may_run_backwards:
            return before < 0, is_followed
        is_placed = np.append(begins, False)
        is_placed[ends] = True
        return ~is_placed[before], is_followed

    def local_clocks(self, which: Array) -> Array | None:
        """The envelopes' clocks that lack a zone, else 0; None if the block has none."""
        is_local = np.array([one.clock_lacks & (NO_ZONE | NO_CLOCK) == NO_ZONE for one in self.wrappers])
        return self.envelope_time[which] * is_local[self.wrapper[which]] if is_local.any() else None


def neighbours(writers: Array) -> tuple[Array, Array]:
    """For each line, its writer's line before it and after it, or -1."""
    before = np.arange(-1, len(writers) - 1)
    after = before + 2
    after[-1] = -1
    if writers.min() != writers.max():
        order = np.argsort(writers.astype(np.uint16) if writers.max() < 1 << 16 else writers, kind="stable")
        is_same = writers[order[1:]] == writers[order[:-1]]
        before[order] = np.append(-1, np.where(is_same, order[:-1], -1))
        after[order] = np.append(np.where(is_same, order[1:], -1), -1)
    return before, after
