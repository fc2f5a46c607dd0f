"""The symptoms that a fault accounts for: the signs of what it breaks, for as long as it reaches."""

from collections.abc import Sequence
from functools import cache

from cplx.explain import symptom_kinds as kind
from cplx.explain.context import GAP, SAME_CALL, Context
from cplx.explain.dependencies import ABILITIES, Reach, failing_with, signs_of
from cplx.explain.lives.outages import Outage
from cplx.explain.symptoms import SymptomKind, Symptoms
from cplx.model import MINUTE, SECOND

# Clients retry at least this often while what they need is down.
_OUTAGE_GAP = 3 * GAP
_LEAD_UP, _LEAD_UP_GAP = 2 * MINUTE, 15 * SECOND
# Slowness has many reasons, so only failures show that an outage goes on.
_AMBIGUOUS = frozenset({
    *kind.SLOW, kind.LATE_HEARTBEAT, kind.READ_RETRY, kind.ABANDONED, kind.HANDLER_TIMEOUT, kind.UNAVAILABLE,
    kind.CLOCK_DRIFT, kind.NODE_NOT_READY, kind.REJECTED,
})  # fmt: skip


def effects_of(
    context: Context, core: Symptoms, broken: frozenset[str], outages: Sequence[Outage]
) -> Symptoms:
    """`core` holds the lines of the fault itself."""
    effects = context.nothing
    for reach, signs in _signs_by_reach(broken):
        effects |= _within_reach(context, core, signs, reach, outages)
    if "leases" in failing_with(broken) and effects.of(
        kind.FAILED, *kind.TIMEOUTS, kind.REJECTED, kind.CLIENT_REFUSED
    ):
        # A controller notices only at its deadline that it could not renew its lease.
        effects |= context.around(effects, *kind.LEASE_TROUBLE, after=GAP)
    return effects


@cache
def _signs_by_reach(broken: frozenset[str]) -> list[tuple[Reach, tuple[SymptomKind, ...]]]:
    own = {reach: frozenset(name for name in broken if ABILITIES[name].reach is reach) for reach in Reach}
    return [(reach, signs_of(names)) for reach, names in own.items() if names]


def _within_reach(
    context: Context, core: Symptoms, signs: tuple[SymptomKind, ...], reach: Reach, outages: Sequence[Outage]
) -> Symptoms:
    if reach is Reach.CALL:
        return context.around(core, *signs, before=SAME_CALL).near(core, SAME_CALL, SAME_CALL)
    if reach is Reach.MOMENT:
        found = context.around(core, *signs, before=SECOND, after=2 * SECOND).near(core, GAP, GAP)
        # A request that the fault held up times out only later.
        return found | context.around(core, *(of for of in signs if of in kind.TIMEOUTS), after=GAP).near(
            core, 0, GAP
        )
    # A crash loop has thousands of spells, and each search takes longer with each kind.
    signs = tuple(filter(context.table.kinds.__contains__, signs))
    failures = tuple(of for of in signs if of not in _AMBIGUOUS)
    start, end = core.start, max([core.end, *(outage.end for outage in outages)])
    limit = end + _OUTAGE_GAP if outages and all(outage.recovery for outage in outages) else context.logs.last
    found = context.during(
        _lead_up(context, start, failures), _until_they_cease(context, end, limit, failures), *failures
    )
    own = core | found
    return found | context.around(own, *signs).near(own, SECOND, SECOND)


def _lead_up(context: Context, start: int, failures: tuple[SymptomKind, ...]) -> int:
    """When the failures began that run straight up to a fault's first line."""
    earlier = context.during(start - _LEAD_UP, start - 1, *failures)
    last = next(reversed(list(earlier.episodes(_LEAD_UP_GAP))), None)
    return last.start if last and last.end >= start - _LEAD_UP_GAP else start


def _until_they_cease(context: Context, end: int, limit: int, failures: tuple[SymptomKind, ...]) -> int:
    window = 4 * _OUTAGE_GAP
    while end < limit and (later := context.during(end + 1, min(end + window, limit), *failures)):
        first = next(later.episodes(_OUTAGE_GAP))
        if first.start - end > _OUTAGE_GAP:
            break
        end, window = first.end, 2 * window
    return end
