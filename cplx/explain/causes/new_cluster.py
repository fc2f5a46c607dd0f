"""A new cluster has been founded where there was one already: with no data, or by force."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.context import ALWAYS, GAP, Context
from cplx.explain.incident import Severity
from cplx.explain.lives.changes import reconfigured
from cplx.explain.lives.parts import Part, parts_of
from cplx.explain.lives.runs import Life, lives_of
from cplx.explain.symptoms import Symptoms
from cplx.explain.wording import took
from cplx.model import APISERVER, ETCD, HOUR, MINUTE

# The members of one cluster are started, and hear of each other, within this time.
_TOGETHER = 5 * MINUTE
# An idle etcd logs every 5 minutes, and a reboot takes some more.
_USUAL_BREAK = 15 * MINUTE
# A cluster that is left to run on its new data for so long has been accepted.
_ACCEPTED = HOUR
# Only so many of a part's last empty starts, and of the runs before each, are looked at.
_MOST_LOSSES, _MOST_RUNS_BACK = 20, 1000
_PLACE_OF_THE_DATA = regex(r"--(data-dir|etcd-prefix|etcd-servers)[= ]")


def _find_lost_data(context: Context) -> list[Finding]:
    of_members = list(_emptied_members(context))
    return [
        *of_members,
        *_empty_stores(context, context.nothing.joined([one.evidence for one in of_members])),
    ]


def _empty_stores(context: Context, losses: Symptoms) -> Iterator[Finding]:
    """The API server finds no objects, and none of the members' `losses` explains that."""
    lines = context.everything.of(kind.FIRST_OBJECTS) | losses
    explained = lines[1:][lines.is_in(losses)[:-1]]
    by_part = parts_of(context).split(lines - losses - explained)
    for life in lives_of(context):
        if not (last := by_part.get(life.part, context.nothing)[-1:]) or life.part.component != APISERVER:
            continue
        began = max((run.began for run in life.runs if run.began <= last.end), default=0)
        # A new cluster's API server may start several times before it creates its first objects.
        had_objects = life.runs[0].start is None or context.everything.during(0, began, kind.HAS_OBJECTS)
        if had_objects and _had_served_before(context, life, began):
            is_missing = not _was_pointed_elsewhere(context, life.part, last.end)
            yield Finding(
                last,
                "The cluster had been serving, but the API server then found its store empty, and began a new "
                "cluster without the old objects. Either etcd has lost its data, or --etcd-servers or "
                "--etcd-prefix has changed.",
                is_ongoing=is_missing and context.logs.now - last.end < _ACCEPTED,
            )


def _emptied_members(context: Context) -> Iterator[Finding]:
    if not context.everything.of(kind.NO_DATA):
        return
    signs = context.everything.of(kind.NO_DATA, kind.HAS_DATA, kind.LEADER_ELECTED)
    for part, lines in parts_of(context).split(signs).items():
        # A member without data can win only the votes of others without data. One that joins hears of a leader.
        is_founding = lines.are(kind.NO_DATA)[:-1] & lines.are(kind.ELECTION_WON)[1:]
        pairs = np.flatnonzero(is_founding)[-_MOST_LOSSES:].tolist()
        losses = [
            lines[at : at + 2] for at in pairs if _replaces_a_cluster(context, part, lines[at : at + 1])
        ]
        for evidence in losses[:-1]:
            yield _lost_data(context, part, evidence, context.nothing, is_missing=False)
        if losses:
            back = _start_on_other_data(context, part, losses[-1])
            yield _lost_data(context, part, losses[-1], back, is_missing=not back)


def _replaces_a_cluster(context: Context, part: Part, start: Symptoms) -> bool:
    everything, time = context.everything, start.end
    # k3s starts an empty etcd when it moves its data there from SQLite.
    if part.component != ETCD and context.logs.firsts[start.origins[0]] > time - MINUTE:
        return False
    last_emptied = everything.during(time, time + _TOGETHER, kind.NO_DATA).end
    if everything.during(last_emptied + GAP, last_emptied + _TOGETHER, kind.OTHER_CLUSTER):
        return False  # The old cluster still runs, and has the data.
    was_missed = bool(everything.during(time - _TOGETHER, time, kind.ETCD_UNREACHABLE))
    return any(
        _had_served_before(context, life, time)
        for life in lives_of(context)
        if life.part is part or _is_its_client(life.part, part, was_missed=was_missed)
    )


def _is_its_client(part: Part, member: Part, *, was_missed: bool) -> bool:
    """The API server tells of the old cluster where the member's own earlier log is gone."""
    return part.component == APISERVER and (
        part.node == member.node if part.node and member.node else was_missed
    )


def _had_served_before(context: Context, life: Life, time: int) -> bool:
    """Whether a part served before this time, and its log leads up to it.

    After a break that is longer than the service before it, the log may be that of another cluster.
    """
    seen = parts_of(context).times_seen(life.part)
    earlier = seen[: seen.searchsorted(time - GAP)]
    if not len(earlier):
        return False
    count = bisect_left(life.runs, time - GAP, key=attrgetter("began"))
    for run in reversed(life.runs[max(0, count - _MOST_RUNS_BACK) : count]):
        if run.ready is None:
            has_served = run.start is None and run.began < time - _TOGETHER
        else:
            has_served = context.table.end[run.ready] < time
        if has_served:
            return bool(time - earlier[-1] < max(_USUAL_BREAK, earlier[-1] - run.began))
    return False


def _start_on_other_data(context: Context, part: Part, founding: Symptoms) -> Symptoms:
    """The member's last start, if that was on other data than those of its new cluster."""
    everything = context.everything
    later = everything.during(founding.start, ALWAYS, kind.HAS_DATA, kind.NEW_TERM)
    own = parts_of(context).split(later).get(part, context.nothing)
    if not (last := own.of(kind.HAS_DATA)[-1:]):
        return last
    finds_objects = everything.during(last.end, ALWAYS, kind.HAS_OBJECTS)
    has_old_objects = finds_objects and not everything.during(founding.end, ALWAYS, kind.FIRST_OBJECTS)
    is_other = (
        has_old_objects or _ends_at_another_term(own) or _was_pointed_elsewhere(context, part, founding.end)
    )
    return last if is_other else context.nothing


def _ends_at_another_term(lines: Symptoms) -> bool:
    """Follows one member's elections and starts. Its data keep the term at which it stopped."""
    of_new_data, is_other = 0, False
    for line in (lines[at : at + 1] for at in range(len(lines))):
        term = int(line.culprit(kind.HAS_DATA, kind.NEW_TERM) or 0)
        if line.of(kind.HAS_DATA):
            # A leader that is stopped hands over, which adds one term.
            is_other = term - of_new_data not in (0, 1)
        elif not is_other:
            of_new_data = term
    return is_other


def _was_pointed_elsewhere(context: Context, part: Part, time: int) -> bool:
    """Whether the flag that led a part to the empty place at this time has since been changed again."""
    starts = [run.began for life in lives_of(context) if life.part is part for run in life.runs]
    if not (later := [began for began in starts if began > time]):
        return False
    before, after = set[str](), set[str]()
    for change in reconfigured(context, [(part, time), (part, later[0]), (part, later[-1])]):
        if (change.component, change.instance) == (part.component, part.instance):
            (after if change.time > time else before).update(_PLACE_OF_THE_DATA.findall(change.words()))
    return bool(before & after)


def _lost_data(
    context: Context, part: Part, evidence: Symptoms, back: Symptoms, *, is_missing: bool
) -> Finding:
    summary = (
        f"The cluster had been serving, but {context.logs.member_in_words(evidence)} then found its data folder "
        "empty, and began a new cluster without the old objects."
    )
    if back:
        summary += f" The member was restarted on different data {took(back.end - evidence.start)} later."
    if is_missing:
        summary += (
            " No line shows the old data back. It may be in another folder, on a disk that is not mounted, or on "
            "another member."
        )
    is_ongoing = is_missing and context.logs.now - evidence.end < _ACCEPTED
    return Finding(evidence, summary, part.instance, back, is_ongoing=is_ongoing)


def _find_forced(context: Context) -> Iterator[Finding]:
    """The flag is a repair when the other members are gone. It is a fault only if they were not."""
    starts = context.everything.of(kind.FORCED_START)
    # k3s forces its temporary etcd, which has no peers.
    starts -= starts.near(context.everything.of(kind.TEMPORARY_ETCD), GAP, MINUTE)
    for forced in starts.episodes(_TOGETHER):
        expelled = context.around(forced, kind.EXPELLED, after=_TOGETHER)
        if expelled:
            yield Finding(
                forced | expelled[:1],
                f"While other members still ran, {context.logs.member_in_words(forced)} was started with "
                "--force-new-cluster. That removed them from the cluster, so they have exited.",
                context.logs.member(forced),
            )


def _etcd(minute: int, *messages: str) -> str:
    return "".join(f"2026-03-14 09:{minute}:0{at}.000000 I | {one}\n" for at, one in enumerate(messages))


_START, _READY = "etcdmain: etcd Version: 3.4.13", "embed: ready to serve client requests"
_FOUNDS = (
    "raft: newRaft b19e64f0d3a7c258 [peers: [], term: 0, commit: 0, applied: 0, lastindex: 0, lastterm: 0]",
    "raft: b19e64f0d3a7c258 became leader at term 2",
)
_FORCES = "etcdserver: forcing restart of member b19e64f0d3a7c258 in cluster 70f3d2b8 at commit index 900"

DATA_LOST = Cause(
    "data-lost",
    breaks=("auth", "requests"),
    severity=Severity.CRITICAL,
    find=_find_lost_data,
    references=("etcd: server/etcdserver/bootstrap.go", "raft: raft.go"),
    samples=(_etcd(20, _START, _READY) + _etcd(22, _START, *_FOUNDS, _READY),),
    look_alikes=(
        _etcd(20, _START, *_FOUNDS, _READY),
        _etcd(20, _START, _READY) + _etcd(22, _START, _FOUNDS[0], _READY),
        _etcd(20, _START, _READY) + _etcd(40, _START, *_FOUNDS, _READY),
    ),
)
FORCED_NEW_CLUSTER = Cause(
    "forced-new-cluster",
    breaks=("membership",),
    severity=Severity.CRITICAL,
    find=_find_forced,
    references=("etcd: server/etcdserver/bootstrap.go",),
    samples=(_etcd(20, _FORCES, "etcdserver: the member has been permanently removed from the cluster"),),
    look_alikes=(_etcd(20, _START, _FORCES, _READY),),
)
