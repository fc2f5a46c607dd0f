"""The trouble that an ordered stop, a start and a joining member bring with them, which is no incident."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cplx.explain import symptom_kinds as kind
from cplx.explain.context import GAP, Context
from cplx.explain.dependencies import failing_with, missing_without
from cplx.explain.lives.members import joinings
from cplx.explain.lives.outages import Outage, outages_of, start_ups
from cplx.explain.lives.parts import SUPERVISORS, Part, parts_of
from cplx.explain.lives.runs import LONGEST_STOP
from cplx.explain.symptoms import Symptoms
from cplx.model import APISERVER, ETCD, KUBELET, MINUTE, SECOND

# A restart or a boot that takes longer than this has gone wrong.
LONGEST_PAUSE = 5 * MINUTE
_WARM_UP, _LONGEST_FIRST_START = 15 * SECOND, 15 * MINUTE
_NOISE = (kind.ERROR, kind.COMPLAINT, kind.WARNING)
_WITHOUT_API = (kind.API_UNREACHABLE, *kind.LEASE_TROUBLE, kind.NODE_NOT_READY)
_WITHOUT_PEERS = (kind.ETCD_UNREACHABLE, kind.ETCD_ERROR, *kind.PEERS, *kind.ELECTION)


class Pause(NamedTuple):
    """A time in which something was away as planned."""

    start: int
    end: int
    missing: frozenset[str]  # the abilities that it took with it
    part: Part


def without_planned_trouble(context: Context) -> Context:
    without_api = [one for one in pauses(context) if "apiserver" in one.missing]
    calls = context.of(*_WITHOUT_API)
    hidden = [
        *_goodbyes(context),
        _waits_for_a_lease(context),
        *_waits_of_a_supervisor(context),
        _in_pauses(calls.without(kind.LEASE_TIMEOUT), without_api, GAP),
        _in_pauses(calls, [one for one in without_api if "etcd" not in one.missing], GAP),
        *map(_unexplained, _noise_in_pauses(context)),
    ]
    for joining in joinings(context):
        # A second member raises the quorum to two before it runs.
        lines = context.during(joining.start, joining.end + GAP, *context.table.kinds).written_by(ETCD)
        hidden.append(lines.without(*kind.SLOW, kind.SLOW_SYNC, *kind.EXITS))
    return context.hiding(context.nothing.joined(hidden))


def _noise_in_pauses(context: Context) -> Iterator[Symptoms]:
    """A part on which no other depends, such as the scheduler, excuses only its own lines."""
    noise = context.of(*_NOISE)
    yield _in_pauses(noise, [one for one in pauses(context) if one.missing], _WARM_UP)
    if alone := [one for one in pauses(context) if not one.missing]:
        for part, own in parts_of(context).split(noise).items():
            yield _in_pauses(own, [one for one in alone if one.part is part], _WARM_UP)


def _in_pauses(symptoms: Symptoms, some: list[Pause], after: int) -> Symptoms:
    ends, starts = np.array(sorted((one.end, one.start) for one in some), np.int64).reshape(-1, 2).T
    return symptoms.within(starts - SECOND, ends + after)


def _unexplained(errors: Symptoms) -> Symptoms:
    """The lines that are errors and show nothing else."""
    return errors - errors.with_other_kinds_than((*_NOISE, kind.START_UP_NOISE, *kind.QUALIFIERS))


def _waits_for_a_lease(context: Context) -> Symptoms:
    """A controller that starts before the API server is ready fails to get its lease, until it gets it."""
    failed = context.of(kind.LEASE_FAILED)
    failed -= failed.with_other_kinds_than(kind.ALL)
    own = parts_of(context).split(failed) if failed else {}
    return context.nothing.joined(
        [
            own[one.part].during(one.start, one.end)
            for one in start_ups(context)
            if one.part in own and one.is_finished and one.end - one.start <= MINUTE
        ]
    )


def _waits_of_a_supervisor(context: Context) -> Iterator[Symptoms]:
    """RKE2 calls its etcd and its API server from the first, while it still fetches their images."""
    for one in start_ups(context):
        if one.part.component not in SUPERVISORS or not one.is_finished:
            continue
        has_run_before = parts_of(context).times_seen(one.part).searchsorted(one.start - GAP) > 0
        if one.end - one.start <= (LONGEST_PAUSE if has_run_before else _LONGEST_FIRST_START):
            own = context.during(one.start, one.end, *context.table.kinds).written_by(one.part.component)
            calls = own.of(kind.ETCD_ERROR, kind.ETCD_UNREACHABLE, kind.API_UNREACHABLE)
            calls |= own.of(kind.COMPLAINT, kind.WARNING).without(kind.ERROR)
            yield (calls - own.with_other_kinds_than(kind.ALL) | own.of(kind.STUCK)).without(*kind.EXITS)


def _goodbyes(context: Context) -> Iterator[Symptoms]:
    """What a process logs on its way out when it is told to stop."""
    # The API server tries these calls and watches again by itself.
    retried = context.of(kind.ETCD_ERROR).without(kind.ANSWERED_WITH_ERROR, *kind.FAILED_REQUESTS)
    yield retried.near(context.of(kind.ORDERED_STOP, kind.HANDOVER).written_by(ETCD), SECOND, 2 * SECOND)
    parts = parts_of(context)
    for part, outages in outages_of(context).items():
        for outage in outages:
            for run, following in zip(outage.runs, [*outage.runs[1:], outage.recovery], strict=True):
                if run.order is None or run.ended is None:
                    continue
                end = min(run.ended + LONGEST_STOP, following.began - 1 if following else context.logs.last)
                # Some lines have a clock that is cut to the second, and so seem to come before the stop.
                lines = context.during(run.ended - SECOND, end, *_NOISE, *_WITHOUT_API, *_WITHOUT_PEERS)
                own = parts.split(lines).get(part, context.nothing)
                yield own - own.with_other_kinds_than(kind.ALL)
                yield context.at(run.exits)
                if run.is_ordered_by_systemd:
                    # In a shutdown, what the part needs may be gone before it is.
                    stated = context.during(run.ended, end, *context.table.kinds).with_other_kinds_than(
                        kind.ALL
                    )
                    yield parts.split(stated.without(kind.CRASH)).get(part, context.nothing)


def pauses(context: Context) -> list[Pause]:
    """All planned pauses, in the order of their starts. None is longer than `LONGEST_PAUSE`."""
    return context.everything.once(_all_pauses)


def _all_pauses(context: Context) -> list[Pause]:
    found = []
    for part, outages in outages_of(context).items():
        for outage in outages:
            if outage.is_planned:
                end = min(outage.end, outage.start + LONGEST_PAUSE)
                found.append(Pause(outage.start, end, missing_without(part), part))
    starts = start_ups(context)
    served = sorted(
        one.end
        for one in starts
        if one.is_finished and "apiserver" in missing_without(one.part) and one.part.component != ETCD
    )
    for one in starts:
        if one.is_finished and one.end - one.start <= LONGEST_PAUSE:
            found.append(Pause(one.start, one.end, missing_without(one.part), one.part))
        # The kubelet starts the API server, and misses it until then.
        later = served[bisect_left(served, one.start) :][:1] if one.part.component == KUBELET else []
        if later and later[0] - one.start <= LONGEST_PAUSE:
            found.append(Pause(one.start, later[0], failing_with(frozenset({"apiserver"})), one.part))
    return sorted(found, key=attrgetter("start"))


def follows_from_a_pause(context: Context, outage: Outage, needs: tuple[str, ...]) -> bool:
    """Whether a part died only because what it needs was away as planned, and then came back."""
    known, by_start, start = pauses(context), attrgetter("start"), outage.start
    first = bisect_left(known, start - LONGEST_PAUSE - GAP, key=by_start)
    earliest_end = max(start - GAP, outage.end - LONGEST_PAUSE)
    return any(
        pause.end >= earliest_end and not pause.missing.isdisjoint(needs)
        for pause in known[first : bisect_left(known, start + SECOND, key=by_start)]
    )


def is_start_up(context: Context, symptoms: Symptoms) -> bool:
    """Whether the symptoms ended soon after a server began to work, when all its caches fill at once."""
    starts = context.everything.during(symptoms.end - _WARM_UP, symptoms.start, kind.START)
    return symptoms.span < _WARM_UP and bool(starts.written_by(APISERVER, ETCD))


def warming_up(context: Context, slow: Symptoms) -> Symptoms:
    """The short waits that come with a server's start or stop."""
    changes = context.everything.of(kind.START, kind.HANDOVER, kind.ORDERED_STOP).written_by(APISERVER, ETCD)
    return slow[slow.waits < 3 * SECOND].near(changes, 0, _WARM_UP)
