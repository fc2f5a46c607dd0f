"""The part of a query that a log store can apply itself. It only spares work: the query filters again."""

from typing import NamedTuple

Names = frozenset[str] | None  # in lower case; None stands for all


class Pushdown(NamedTuple):
    since: int | None = None
    until: int | None = None
    clusters: Names = None
    nodes: Names = None
    components: Names = None


def in_both(one: Names, other: Names) -> Names:
    return other if one is None else one if other is None else one & other
