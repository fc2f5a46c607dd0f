"""When etcd's members were away, and when they had no leader."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.context import FAILURE_GAP, GAP, Context
from cplx.explain.lives.runs import LONGEST_STOP
from cplx.explain.logs import Logs
from cplx.explain.symptoms import Symptoms, SymptomTable
from cplx.model import ETCD, MINUTE, SECOND
from cplx.store.matching import own_words

# Peers that cannot reach a member say so every few seconds.
_SILENCE = MINUTE
# An election takes a few seconds, even with a second round. The first also waits for the other members.
LONGEST_ELECTION, _FIRST_ELECTION = 8 * SECOND, 2 * MINUTE
_LONGEST_JOINING = _LONGEST_RESTORE = 5 * MINUTE
_DIALLED = regex(r"dial tcp (?!127\.|\[::1\])(\[[0-9a-f:]+\]|\w[\w.-]*):\d+")


class Absence(NamedTuple):
    member_id: str
    name: str
    lines: Symptoms  # of its peers, who miss it
    end: int
    has_returned: bool
    was_ordered: bool
    has_crashed: bool  # its own log shows a start, and no stop before that
    is_from_start: bool  # its peers had only just started, or it had only just been added

    @property
    def start(self) -> int:
        return self.lines.start

    @property
    def host(self) -> str | None:
        """Where its peers dial it, if no line has its name. etcd logs a member that joins by its id alone."""
        lines = self.lines.of(kind.PEER_UNREACHABLE).sample(6) if self.name == self.member_id else ()
        return next((found[1] for one in lines if (found := _DIALLED.search(own_words(one)))), None)

    @property
    def title(self) -> str:
        return f"{self.name} at {host}" if (host := self.host) else self.name

    def company(self, context: Context) -> Symptoms:
        """The lines that come with it. Dials are refused all along, while requests suffer only as it goes."""
        dials = context.during(self.start - SECOND, self.end + GAP, kind.ETCD_UNREACHABLE, kind.CLOCK_DRIFT)
        # A peer that just falls silent is missed only some seconds after the election.
        onset = context.during(self.start - GAP, self.start + GAP, *kind.STORAGE_EFFECTS, *kind.ELECTION)
        return self.lines | dials | onset | context.during(self.end, self.end, kind.PEER_ACTIVE)


class Joining(NamedTuple):
    """The time from a member's being added until it first answers."""

    start: int
    end: int


def without_temporary_etcd(table: SymptomTable, logs: Logs) -> Context:
    is_shown = np.ones(len(table.rows), bool)
    is_shown[of_temporary_etcd(Context(table, logs, is_shown)).places] = False
    return Context(table, logs, is_shown)


def of_temporary_etcd(context: Context) -> Symptoms:
    """k3s first starts an etcd of its own to read its data. That one elects itself, and serves nobody."""
    announced, starts = context.of(kind.TEMPORARY_ETCD), context.of(kind.START).written_by(ETCD)
    membership = (kind.MEMBER_ADDED, kind.MEMBER_REMOVED, kind.PEER_ACTIVE)
    found = []
    for time in announced.ends.tolist():
        following = starts.during(time, time + _LONGEST_JOINING).ends
        end = int(following[1]) - 1 if len(following) > 1 else time + 3 * GAP
        found.append(
            context.during(time, end, kind.START, kind.SERVING, *kind.ELECTION, *membership).written_by(ETCD)
        )
    return context.nothing.joined(found)


def unannounced_restores(context: Context) -> list[Symptoms]:
    """The restores from a snapshot of which etcd's watchers learn nothing, each with its members' lines."""
    everything = context.everything
    restores = everything.of(kind.RESTORED).episodes(_LONGEST_RESTORE)
    return [one for one in restores if not everything.around(one, kind.MARKED_COMPACTED, after=MINUTE)]


def membership_changes(context: Context) -> list[tuple[str, Symptoms]]:
    """Each member that was added or removed, with the first line that says so."""
    everything = context.everything
    starts = everything.of(kind.START).written_by(ETCD)
    found = []
    for of in (kind.MEMBER_ADDED, kind.MEMBER_REMOVED):
        for member_id, lines in everything.of(of).by_culprit(of).items():
            # A member that starts replays the changes in its log, and a new one adds itself.
            replayed = [
                own.near(_of_the_same_log(context, starts, own), 0, GAP)
                for own in context.logs.by_machine(lines)
            ]
            replayed.append(
                context.logs.written_by_member(lines, member_id)
                if of is kind.MEMBER_ADDED
                else context.nothing
            )
            if member_id and (fresh := lines - context.nothing.joined(replayed)):
                found.append((member_id, fresh[:1]))
    return found


def _of_the_same_log(context: Context, symptoms: Symptoms, others: Symptoms) -> Symptoms:
    if not symptoms:
        return symptoms
    return symptoms[np.isin(context.logs.machines(symptoms), context.logs.machines(others))]


def joinings(context: Context) -> Iterator[Joining]:
    active = context.everything.of(kind.PEER_ACTIVE).by_culprit(kind.PEER_ACTIVE)
    for member_id, line in membership_changes(context):
        answers = active.get(member_id, context.nothing).during(line.end, line.end + _LONGEST_JOINING)
        if line.of(kind.MEMBER_ADDED) and answers:
            yield Joining(line.end, answers.start)


def absences(context: Context) -> list[Absence]:
    return context.once(_all_absences)


def _all_absences(context: Context) -> list[Absence]:
    by_member = context.of(*kind.PEERS, kind.PEER_ACTIVE).by_culprit(*kind.PEERS, kind.PEER_ACTIVE)
    return [one for name, lines in by_member.items() if name for one in _absences(context, name, lines)]


def _absences(context: Context, member_id: str, lines: Symptoms) -> Iterator[Absence]:
    # The prober tells of its last try, which may have been before the member returned.
    stale = lines.of(kind.PEER_UNREACHABLE).near(lines.of(kind.PEER_ACTIVE), 0, GAP)
    lines -= stale - stale.near(lines.of(kind.PEER_INACTIVE), 0, GAP)
    is_return = lines.are(kind.PEER_ACTIVE)
    for stretch in lines.grouped(np.cumsum(is_return) - is_return):
        back = stretch.of(kind.PEER_ACTIVE)
        for missed in (stretch - back).episodes(2 * _SILENCE):
            # A stream that is only replaced is lost too, with nobody away.
            if missed.of(kind.PEER_UNREACHABLE, kind.PEER_INACTIVE):
                is_its_end = back and back.end - missed.end < 2 * _SILENCE
                yield _absence(context, member_id, missed, back if is_its_end else back[:0])


def _absence(context: Context, member_id: str, missed: Symptoms, back: Symptoms) -> Absence:
    everything, start, last = context.everything, missed.start, context.logs.span_of(missed)[1]
    own = context.logs.written_by_member(
        everything.during(start - LONGEST_STOP, missed.end + _SILENCE, kind.START, kind.ORDERED_STOP),
        member_id,
    )
    goodbyes = everything.during(start - GAP, start + SECOND, kind.PEER_CLOSING, kind.HANDOVER)
    was_ordered = bool(own.during(start - LONGEST_STOP, start + SECOND)[-1:].of(kind.ORDERED_STOP)) or (
        bool(goodbyes.of(kind.HANDOVER)) or member_id in goodbyes.by_culprit(kind.PEER_CLOSING)
    )
    is_over = last - missed.end > _SILENCE
    # Without a "became active" line, a return is assumed only after a planned stop.
    has_returned = bool(back) or (is_over and (was_ordered or not missed.of(kind.PEER_UNREACHABLE)))
    # Nor is that line logged if the connections never broke, as when a member was only frozen.
    if not (has_returned or missed.of(kind.PEER_INACTIVE, kind.STREAM_LOST)):
        back = everything.during(missed.end, missed.end + GAP, kind.LEADER_ELECTED)[:1]
        # A sound etcd is quiet, so only the other logs may show that time went by without a complaint.
        has_returned = bool(back) and context.logs.last - missed.end > GAP
        back = back if has_returned else back[:0]
    starts = everything.during(start - FAILURE_GAP // 4, start, kind.START)
    added = everything.during(start - GAP, start + SECOND, kind.MEMBER_ADDED)
    return Absence(
        member_id,
        context.logs.member_named(member_id),
        missed,
        back.end if back else missed.end if is_over else last,
        has_returned,
        was_ordered,
        not was_ordered and bool(own[own.ends > start].of(kind.START)),
        bool(_of_the_same_log(context, starts, missed[:1]))
        or member_id in added.by_culprit(kind.MEMBER_ADDED),
    )


def leaderless_times(context: Context) -> Iterator[tuple[Symptoms, int, bool]]:
    """Each time in which a member knew no leader: its lines, its end, and whether a leader ended it.

    Leaves out those that an election ended in good time.
    """
    kinds = (kind.LEADER_LOST, kind.CAMPAIGN, kind.LEADER_ELECTED)
    for lifetime in context.logs.by_machine(context.of(*kinds) | context.of(kind.START).written_by(ETCD)):
        own = lifetime.of(*kinds)
        elections = np.flatnonzero(own.are(kind.LEADER_ELECTED))
        firsts = np.append(0, elections + 1)
        follows_start = np.append(False, lifetime.are(kind.START)[:-1])[lifetime.are(*kinds)]
        allowed = np.where(follows_start[firsts[:-1]], _FIRST_ELECTION, LONGEST_ELECTION)
        is_long = np.append(own.ends[elections] - own.ends[firsts[:-1]] >= allowed, True)
        for first, last in zip(firsts[is_long], np.append(elections, len(own))[is_long], strict=True):
            elected = own[last : last + 1]
            # Without a leader a member campaigns every few seconds, so in a pause it was not running.
            for lines in own[first:last].episodes(_SILENCE):
                if elected and elected.end - lines.end < _SILENCE:
                    yield lines, elected.end, True
                else:
                    stops = context.everything.during(lines.end, lines.end + _SILENCE, *kind.STOPS)
                    stops = _of_the_same_log(context, stops, lines)
                    end = stops.start if stops else context.logs.span_of(lines)[1]
                    yield lines, min(end, lines.end + _SILENCE), False
