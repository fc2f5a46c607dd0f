"""Half of etcd's members or more are away, so it can elect no leader."""

from collections.abc import Iterator

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.context import FAILURE_GAP, GAP, Context
from cplx.explain.incident import Severity
from cplx.explain.lives.members import (
    LONGEST_ELECTION,
    Absence,
    absences,
    leaderless_times,
    membership_changes,
)
from cplx.explain.symptoms import RUN_LENGTH, SymptomKind, Symptoms
from cplx.explain.wording import listed, root_error, took
from cplx.model import ETCD, SECOND
from cplx.store.known_line import line

_TERMS = regex(r"\[logterm: (\d{1,18}), .* sent \w+ request to \w+ at term (\d{1,18})\b")
NO_QUORUM = SymptomKind(line("quorum is not active"))
NO_LEADER = SymptomKind(
    line(
        "etcdserver: no leader",
        "RAFT NO LEADER",
        "/health error; no leader",
        "no available dqlite leader",
        "failed to publish local member",
        "publish error",
        "serving /health false; no leader",
    )
)


def _find(context: Context) -> Iterator[Finding]:
    found = [one for one in leaderless_times(context) if _is_for_lack_of_members(context, *one)]
    lines = context.nothing.joined([lines for lines, _, _ in found])
    complaints = context.of(NO_LEADER).episodes(3 * GAP)
    lines = lines.joined([one for one in complaints if _is_lasting(context, one)])
    if not context.of(kind.LEADER_ELECTED, kind.CAMPAIGN):
        lines |= _without_two_peers(context)
    for evidence in lines.episodes(FAILURE_GAP):
        evidence |= context.around(evidence, NO_QUORUM, NO_LEADER, before=GAP)
        yield _finding(context, evidence)


def _is_for_lack_of_members(context: Context, lines: Symptoms, end: int, has_ended: bool) -> bool:
    is_long = end - lines.start >= LONGEST_ELECTION
    if not has_ended:
        is_starting = context.everything.during(lines.start - 2 * GAP, lines.start, kind.START).written_by(
            ETCD
        )
        reasons = context.around(lines, NO_QUORUM, NO_LEADER, kind.PEER_UNREACHABLE, before=GAP, after=GAP)
        is_repeated = lines.of(kind.CAMPAIGN).moments() >= (
            RUN_LENGTH if is_starting or lines.of(kind.LEADER_LOST) else 2
        )
        is_repeated |= _failed_elections(lines) >= RUN_LENGTH
        is_long = is_repeated or (not is_starting and (is_long or bool(reasons)))
    return is_long and not _do_others_have_a_leader(context, lines, end)


def _failed_elections(lines: Symptoms) -> int:
    """Each election raises the term, and each leader writes an entry. The terms since the last had none."""
    terms = (_TERMS.search(event.message) for event in lines.of(kind.CAMPAIGN)[-4:].sample(4))
    return max((int(one[2]) - int(one[1]) for one in terms if one), default=0)


def _do_others_have_a_leader(context: Context, lines: Symptoms, end: int) -> bool:
    """Then this member is only cut off. Those that are neither away nor without a leader have one."""
    leaderless = context.during(lines.start - GAP, end, kind.CAMPAIGN, kind.LEADER_LOST)
    away = [one for one in absences(context) if one.start <= end and one.end >= lines.start]
    if any(
        one.name == context.logs.member(lines) and one.lines.start <= end - LONGEST_ELECTION for one in away
    ):
        return len(context.logs.by_machine(leaderless)) < context.logs.member_count
    return context.logs.members_logging(end, lines.start) > len(context.logs.by_machine(leaderless)) + len(
        {one.name for one in away}
    )


def _is_lasting(context: Context, complaints: Symptoms) -> bool:
    if context.during(complaints.end - SECOND, complaints.end + GAP, kind.LEADER_ELECTED, kind.SERVING):
        return False  # the members' own lines tell how long it took
    return complaints.span >= LONGEST_ELECTION or context.ends_the_logs(complaints)


def _without_two_peers(context: Context) -> Symptoms:
    """An excerpt may show no election, but two peers out of reach and calls that fail."""
    away = context.of(kind.PEER_UNREACHABLE).near(context.of(kind.ETCD_ERROR), GAP, GAP)
    found = context.of(NO_QUORUM)
    return found | away if len(away.by_culprit(kind.PEER_UNREACHABLE).keys() - {""}) > 1 else found


def _never_came(context: Context, absence: Absence, time: int) -> bool:
    """Whether the member was added just before this time, and has not answered since."""
    if absence.has_returned:
        return False
    answers = context.everything.during(time - FAILURE_GAP, time, kind.PEER_ACTIVE)
    return absence.member_id not in answers.by_culprit(kind.PEER_ACTIVE) and any(
        member_id == absence.member_id and line.of(kind.MEMBER_ADDED).during(time - FAILURE_GAP, time)
        for member_id, line in context.once(membership_changes)
    )


def _finding(context: Context, evidence: Symptoms) -> Finding:
    away = [
        one
        for one in absences(context)
        if one.start <= evidence.end + GAP and one.end >= evidence.start - GAP
    ]
    asked = evidence.by_culprit(kind.CAMPAIGN).keys() - {""}
    # Of two or three members, any one's vote would have been enough.
    silent = map(context.logs.member_named, asked if len(asked) < RUN_LENGTH else ())
    names = sorted({one.name for one in away} or silent)
    hosts = {one.name: host for one in away if (host := one.host)}
    elected = context.during(evidence.end - SECOND, evidence.end + FAILURE_GAP, kind.LEADER_ELECTED)[:1]
    is_new = len(away) == 1 and _never_came(context, away[0], evidence.start)

    def words() -> str:
        # A member may go away several times, and the longest title is the one that has its address.
        titles = {one.name: one.title for one in sorted(away, key=lambda one: len(one.title))}
        summary = "etcd had no leader, because too few of its members could be reached, and served nothing"
        summary += f" for {took((evidence | elected).span)}." if elected else "."
        summary += (
            f" {'Away' if away else 'No vote came from'}: {listed(sorted(titles.values()) or names)}."
            if names
            else " These lines do not say who was away."
        )
        if is_new:
            summary += " That member had just been added, which raised the quorum, and it has never answered."
        if refusals := context.nothing.joined([one.lines for one in away]).of(kind.PEER_UNREACHABLE):
            summary += f" The members that remain say: {root_error(refusals.sample(1)[0])}."
        return summary

    related = elected.joined([one.lines for one in away])
    has_stopped = context.everything.around(evidence[-1:], *kind.STOPS, *kind.EXITS, after=FAILURE_GAP)
    has_served = context.everything.during(
        evidence.end, context.logs.last, kind.LEADER_ELECTED, kind.LEASE_WON
    )
    # A member without a leader campaigns every few seconds, so a log that goes on without that has one again.
    is_calm = context.logs.span_of(evidence)[1] - evidence.end > FAILURE_GAP and not has_stopped
    is_over = bool(elected or has_served or is_calm)
    facts = {"member_host": ", ".join(hosts.get(name, name) for name in names)} if hosts else {}
    if is_new:
        facts["added_member"] = away[0].host or away[0].name
    return Finding(
        evidence,
        words,
        ", ".join(names) or None,
        related,
        is_ongoing=not is_over,
        identity="quorum",
        facts=facts,
    )


CAUSE = Cause(
    "quorum-lost",
    breaks=("etcd-member",),
    needs=("etcd-member", "peer-network"),
    severity=Severity.CRITICAL,
    kinds=(NO_QUORUM, NO_LEADER),
    find=_find,
    samples=(
        "".join(
            f"2026-03-14 09:26:{second}.148924 I | raft: b19e64f0d3a7c258 is starting a new election at term {second}\n"
            for second in (10, 12, 14)
        ),
        '{"level":"warn","ts":"2026-03-14T09:26:54.5Z","logger":"raft","caller":"etcdserver/zap_raft.go:85","msg":"3f65f56769c7c83 stepped down to follower since quorum is not active"}',
        "2026-03-14 09:26:10.148924 I | raft: b19e64f0d3a7c258 [logterm: 16, index: 24494] sent MsgVote request to 70f3d2b8c6e9a514 at term 621",
        "E0314 09:26:54.000000 1 watcher.go:342] watch chan error: etcdserver: no leader",
    ),
    look_alikes=(
        "2026-03-14 09:26:10.148924 I | raft: b19e64f0d3a7c258 [logterm: 16, index: 24494] sent MsgVote request to 70f3d2b8c6e9a514 at term 17",
        "2026-03-14 09:26:10.148924 I | raft: b19e64f0d3a7c258 is starting a new election at term 1\n"
        "2026-03-14 09:26:10.248924 I | raft: raft.node: b19e64f0d3a7c258 elected leader b19e64f0d3a7c258 at term 2",
    ),
)
