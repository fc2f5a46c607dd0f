"""Whether the logs can vouch for health, what they cover, and what they could not have shown.

That no rule fired is not enough for an all-clear. The control plane must be seen to work, to the end of the
period, with no trouble left unjudged.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from cplx import display
from cplx.arrays import distinct
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.context import FAILURE_GAP, GAP, Context
from cplx.explain.engine import LinkedFinding
from cplx.explain.gathering import statuses_of
from cplx.explain.lasting import (
    failing_calls,
    fresh_failures,
    lasting_failures,
    lasting_signs,
    passed_on,
    unjudged,
)
from cplx.explain.lives.outages import StartUp, outages_of, start_ups
from cplx.explain.lives.parts import ALL_IN_ONE, SUPERVISORS, parts_of
from cplx.explain.lives.runs import lives_of
from cplx.explain.logs import FEW_LINES, RUNTIMES
from cplx.explain.planned import LONGEST_PAUSE
from cplx.explain.silence import ends_at_work, silences, unscheduled_pods
from cplx.explain.symptoms import RUN_LENGTH, Symptoms
from cplx.explain.unsettled import has_unsettled_restore, lost_nodes
from cplx.explain.wording import (
    LONGEST_QUOTE,
    different_quotes,
    listed,
    request_in_words,
    root_error,
    says_the_same,
    took,
)
from cplx.model import (
    APISERVER,
    AUDIT,
    CONTROLLER_MANAGER,
    ETCD,
    MINUTE,
    REQUESTS,
    SCHEDULER,
    SECOND,
    Role,
)
from cplx.store.harmless import is_harmless
from cplx.store.reading import events
from cplx.store.snapshot import indexes, where
from cplx.store.understood import is_unparsed

_MOST_NAMED = 6
# Calm must last this long to show that trouble has passed.
_CALM = 2 * GAP
# In logs with fewer lines, an error that no rule knows is likely the reason why somebody saved them.
_EXCERPT_LINES = 100
# Of so many last requests of the period, a sound API server refuses few.
_FEWEST_REQUESTS, _LAST_REQUESTS = 20, 200
_MOST_QUOTED = 4
_NEGATIVE = regex(
    r"\b(?:not?|never|\w+n't|un(?!it|til|der|iq|ix|mount)[a-z]{4,}|fail\w*|error|denied|wait(?:ing)?"
    r"|retry(?:ing)?|missing|lost|invalid|exceed\w+|stuck|stale|slow|full|too \w+|due to|time-?out"
    r"|(?:abort|drop|forc|kill|reject)\w+)\b",
    re.IGNORECASE,
)
_ZONE_STEP = 30 * MINUTE
# A sound control plane logs these now and then.
_WEAK_SIGNS = (kind.BAD_CERTIFICATE, kind.CLOCK_DRIFT, kind.READ_RETRY, kind.CALLS_A_WEBHOOK, *kind.PEERS)
# Causes weigh these too, and may find too little in them to name a fault.
_NEVER_ROUTINE = (
    kind.CAMPAIGN, kind.NODE_NOT_READY, kind.SLOW_SYNC, kind.LATE_HEARTBEAT, kind.API_UNREACHABLE,
    kind.ETCD_UNREACHABLE, kind.CANNOT_START, kind.UNAVAILABLE, *kind.EXITS, *kind.TIMEOUTS,
    *kind.LEASE_TROUBLE,
)  # fmt: skip


class AllClear:
    def __init__(self, rest: Context, roots: Sequence[LinkedFinding]) -> None:
        """`rest` shows the symptoms that are in no incident."""
        rest = rest.hiding(passed_on(rest, rest.of(kind.UNAVAILABLE)))
        self._rest, self._roots = rest, roots
        self._explained = {outage for root in roots for outage in root.outages}
        self._kinds_of_causes = rest.table.kinds - set(kind.ALL)
        self._signs = (*_WEAK_SIGNS, *_NEVER_ROUTINE, *self._kinds_of_causes)
        self._logs = logs = rest.logs
        snapshot = logs.snapshot
        self._roles, self._unparsed = np.zeros(len(Role), bool), np.zeros(len(snapshot.writers), np.int64)
        since, self._in_period = logs.question.since, 0
        for rows, index in indexes(logs.rows):
            self._roles |= np.bincount(snapshot.columns.role[index], minlength=len(Role)) > 0
            unparsed = snapshot.columns.origin[rows[is_unparsed(snapshot, index)]]
            self._unparsed += np.bincount(unparsed, minlength=len(self._unparsed))
            self._in_period += (
                len(rows) if since is None else int(np.count_nonzero(snapshot.time[index] >= since))
            )
        is_read = logs.is_control_plane & (logs.counts > self._unparsed)
        self._present = {snapshot.writers[origin].component for origin in np.flatnonzero(is_read)}
        # On a live machine, the process table shows what a quiet log cannot.
        running = parts_of(rest).split(rest.everything.of(kind.IS_UP).of(kind.IS_LIVE))
        self._running = {part.component for part in running}

    def coverage(self) -> str:
        logs, names = self._logs, listed(sorted(self._present), _MOST_NAMED)
        words = display.count(self._in_period, "event") + (f" of {names}" if names else "")
        if names and not self._in_period:
            words = f"a silence of {names}"
        first = max(logs.first, logs.question.since or logs.first)
        last = logs.now if logs.question.ends_now else logs.last
        return words + (f" over {took(last - first)}" if logs.has_clock.any() and last > first else "")

    def doubt(self) -> str | None:
        """Why finding nothing would be no all-clear."""
        if not len(self._logs.rows):
            return "there is no event to examine"
        return next(self._doubts(), None)

    def _doubts(self) -> Iterator[str]:
        yield from self._misread()
        yield from self._refused_requests()
        yield from self._unjudged_trouble()
        if lost := lost_nodes(self._rest):
            yield f"no line shows a node ready again after this: {_quoted(lost)}"
        if has_unsettled_restore(self._rest):
            yield "etcd was restored from a snapshot, and the logs do not show every API server restarted"
        yield from unscheduled_pods(self._logs)
        yield from self._trouble_in_another_zone()
        if not self._present:
            yield f"no event is known to be from the control plane{self._last_failure()}"
        yield from self._unfinished_lives()
        yield from self._fresh_trouble()
        if not self._in_period and self._logs.question.until is not None:
            yield "no event falls in the period"
        if not self._running & {APISERVER, *ALL_IN_ONE}:
            yield from silences(self._rest)
            yield from self._too_little()

    def _misread(self) -> Iterator[str]:
        """Notes and other programs' logs beside the control plane's need not be understood."""
        logs, streams = self._logs, self._logs.snapshot.stream_by_origin
        counts, unparsed = (np.bincount(streams, one) for one in (logs.counts, self._unparsed))
        is_ours = np.bincount(streams, logs.is_control_plane | (not self._present)) > 0
        is_misread = is_ours & (2 * unparsed >= np.maximum(counts, 1))
        # The only line of a failed start has no header, and an incident quotes it.
        is_misread[streams[self._rest.everything.of(kind.CRASH).origins]] = False
        if misread := [logs.snapshot.texts[stream].stream.name for stream in np.flatnonzero(is_misread)]:
            others = f" and {display.count(len(misread) - 1, 'other source')}" if misread[1:] else ""
            yield f"most of {misread[0]}{others} was not understood{self._last_failure()}"

    def _unjudged_trouble(self) -> Iterator[str]:
        rest, logs = self._rest, self._logs
        own_lines = logs.own_lines
        errors = unjudged(rest)
        errors = errors[errors.ends >= (logs.question.since or 0)]
        # A cause may find some errors too brief for an incident, but only calm afterwards confirms that.
        unconfirmed = errors | rest.of_ours(kind.ERROR, kind.COMPLAINT).with_other_kinds_than(kind.ALL)
        if 2 * len(errors) > own_lines:
            yield f"most lines are trouble that cplx cannot judge, such as: {_quoted(unconfirmed)}"
        trouble = rest.of(
            *kind.SLOW, *kind.TIMEOUTS, kind.FAILED, kind.SLOW_WEBHOOK, kind.SLOW_SYNC, kind.LATE_HEARTBEAT
        )
        trouble |= rest.everything.of_ours(kind.NODE_NOT_READY, kind.NODE_READY)[-1:].of(kind.NODE_NOT_READY)
        trouble |= rest.of(kind.CAMPAIGN, kind.LEADER_ELECTED)[-1:].of(kind.CAMPAIGN)
        refusals = (kind.API_UNREACHABLE, kind.ETCD_UNREACHABLE, kind.PEER_UNREACHABLE)
        refused = rest.everything.of_ours(*refusals, kind.SERVING, kind.PEER_ACTIVE, kind.LEASE_WON)[-1:].of(
            *refusals
        )
        if (
            refused
            and rest.ends_the_logs(refused)
            and not any(refused & root.symptoms for root in self._roots)
        ):
            yield f"the logs end while calls do not get through: {_quoted(refused)}"
        # A cause that waits to see whether its errors last has not cleared them.
        pending = (
            rest.of_ours(kind.ERROR)
            .without(kind.START_UP_NOISE, *kind.EXITS)
            .with_other_kinds_than(kind.ALL)
            .dated()
        )
        for spell in list(pending.episodes(FAILURE_GAP))[-1:]:
            has_come_up = rest.everything.during(spell.end, logs.last, kind.SERVING)
            if spell.moments(GAP) >= RUN_LENGTH and rest.ends_the_logs(spell) and not has_come_up:
                yield f"the logs end while this goes on: {_quoted(spell)}"
        if spell := lasting_signs(rest, *self._signs):
            yield f"this has gone on for {took(spell.span)}, and has not ceased: {_quoted(spell)}"
        is_short = own_lines < _EXCERPT_LINES
        if trouble and (rest.is_all_there_is(trouble) or (is_short and rest.ends_the_logs(trouble))):
            yield f"the logs are too short to show what came of this: {_quoted(trouble)}"
        # Logs that hold little but signs of trouble do not show a control plane at work.
        signs = trouble | unconfirmed | rest.of_ours(*_WEAK_SIGNS, *self._kinds_of_causes)
        if 2 * len(signs) > own_lines:
            yield f"most lines show trouble, though too little for an incident: {_quoted(signs)}"
        if is_short and unconfirmed and (logs.now - unconfirmed.end < _CALM or 4 * len(errors) > own_lines):
            yield f"the logs are too short to show what came of this: {_quoted(unconfirmed)}"

    def _fresh_trouble(self) -> Iterator[str]:
        if fresh := failing_calls(self._rest) or fresh_failures(self._rest, kind.REJECTED, *self._signs):
            age = took(self._logs.last - fresh.start)
            yield f"this began in the last {age}, and goes on: {_quoted(fresh)}"

    def _refused_requests(self) -> Iterator[str]:
        logs, columns = self._logs, self._logs.snapshot.columns
        rows = where(logs.rows, lambda part: np.isin(columns.role[part], (Role.AUDIT_END, Role.HTTP_LINE)))
        rows = rows[logs.snapshot.time[rows] >= (logs.question.since or 0)]
        rows = rows[np.argsort(logs.snapshot.time[rows], kind="stable")[-_LAST_REQUESTS:]]
        statuses = statuses_of(logs.snapshot)[columns.request[rows]]
        refused = statuses[np.isin(statuses, (401, 403)) | (statuses >= 500)]
        if len(rows) >= _FEWEST_REQUESTS and 2 * len(refused) > len(rows):
            commonest = np.bincount(refused).argmax()
            yield f"{len(refused)} of the last {len(rows)} requests failed, most of them with {commonest}"

    def _trouble_in_another_zone(self) -> Iterator[str]:
        """A log that ends in trouble whole hours before its file was changed may be live, west of UTC."""
        logs, since = self._logs, self._logs.question.since
        if since is None or not logs.question.ends_now:
            return
        trouble = self._rest.everything.of_ours(kind.ERROR, kind.COMPLAINT)
        last = trouble[(trouble.ends < since) & (trouble.ends >= logs.lasts[trouble.origins] - GAP)]
        for origin in distinct(last.origins).tolist():
            stream = logs.snapshot.texts[logs.snapshot.writers[origin].stream].stream
            changed = int((stream.modified or 0) * SECOND)
            is_whole = (changed - logs.lasts[origin] + SECOND) % _ZONE_STEP < GAP
            if changed >= since and is_whole and logs.snapshot.writers[origin].format == "klog":
                yield f"{stream.name} ends in trouble and may be west of UTC; --log-tz sets its zone"

    def _unfinished_lives(self) -> Iterator[str]:
        """Parts that were stopped or had only just started when the logs end."""
        logs, title = self._logs, parts_of(self._rest).told_apart
        for part, outages in outages_of(self._rest).items():
            if outages[-1].is_over or outages[-1] in self._explained:
                continue
            if outages[-1].lines.of(kind.IS_DOWN):
                yield f"{title(part)} is not running"
            elif part.component not in RUNTIMES:
                state = "was told to stop" if outages[-1].is_planned else "exited"
                yield f"{title(part)} {state}, and the logs do not show it run again"
        latest = {life.part: life.runs[-1] for life in lives_of(self._rest) if life.runs}
        for one in start_ups(self._rest):
            is_server = one.part.component in (ETCD, APISERVER, *ALL_IN_ONE, *SUPERVISORS)
            if (
                is_server
                and not one.is_finished
                and latest[one.part].began == one.start
                and self._is_never_seen_to_work(one)
            ):
                yield f"{title(one.part)} had started, but the logs do not show it become ready"
        if logs.question.ends_now and (ahead := np.flatnonzero(logs.is_ahead & logs.is_control_plane)).size:
            name = logs.snapshot.texts[logs.snapshot.writers[ahead[0]].stream].stream.name
            yield f"the clock of {name} is ahead of this machine's; --log-tz sets a zone that a log lacks"

    def _is_never_seen_to_work(self, start: StartUp) -> bool:
        last_line = parts_of(self._rest).own_lines(start.part)[1].max(initial=0)
        is_late = last_line - start.start > LONGEST_PAUSE and not self._roles[list(REQUESTS)].any()
        waits = self._rest.everything.during(last_line - _CALM, last_line, kind.STUCK)
        is_waiting = start.part in parts_of(self._rest).split(waits)
        return (last_line - start.start < _CALM or is_late or is_waiting) and not self._roles[Role.AUDIT_END]

    def _too_little(self) -> Iterator[str]:
        logs = self._logs
        if not logs.has_clock[logs.is_control_plane].any():
            yield "no line has a time of its own"
        elif (
            logs.last - logs.first < _CALM
            and logs.counts[logs.is_control_plane].sum() < _EXCERPT_LINES
            and not self._rest.everything.of(kind.SERVING)
        ):
            shown = self.coverage() + self._last_failure()
            yield f"the logs are too short to show that the control plane works: {shown}"
        elif words := self._negative_lines(1, even_harmless=False):
            yield f"the logs are too short to show what came of this: {words[-1]}"
        elif logs.own_lines < _EXCERPT_LINES and not ends_at_work(logs):
            shown = self.coverage() + (self._last_failure() or self._last_line())
            yield f"the logs are short, and their later lines do not show the control plane at work: {shown}"

    def _last_line(self) -> str:
        snapshot = self._logs.snapshot
        rows = snapshot.sorted(self._logs.rows_of(self._logs.is_control_plane))[-1:]
        return f". The last line says: {root_error(next(events(snapshot, rows)), LONGEST_QUOTE)}"

    def _negative_lines(self, count: int, *, even_harmless: bool) -> list[str]:
        """Quotes those of the last lines of very short logs that are worded as trouble."""
        snapshot = self._logs.snapshot
        if len(self._logs.rows) >= FEW_LINES:
            return []
        rows = snapshot.sorted(self._logs.rows)[-count:]
        if not even_harmless:
            rows = rows[~snapshot.is_request(rows) & ~is_harmless(snapshot, rows)]
        quotes = (root_error(one, LONGEST_QUOTE) for one in events(snapshot, rows, numbered=False))
        return list(filter(_NEGATIVE.search, quotes))

    def _last_failure(self) -> str:
        rest = self._rest
        failures = rest.of(kind.ERROR, kind.COMPLAINT, kind.WARNING, *_WEAK_SIGNS, *self._kinds_of_causes)
        if self._roots and not failures:
            return ""
        words = [_quoted(failures)] if failures else self._negative_lines(FEW_LINES, even_harmless=True)
        return f". One line says: {words[-1]}" if words else ""

    def _further_trouble(self) -> list[str]:
        """Where a few lines allow no verdict, the reader is shown what else they say."""
        if self._roots or not self._logs.is_excerpt or not (doubt := self.doubt()):
            return []
        trouble = self._rest.of(kind.ERROR, kind.COMPLAINT, kind.WARNING, *self._kinds_of_causes)
        quotes = different_quotes(trouble | self._rest.everything.of(*kind.STOPS), LONGEST_QUOTE, 2, doubt)
        for one in self._negative_lines(FEW_LINES, even_harmless=True):
            if len(quotes) < _MOST_QUOTED and not says_the_same(one, " ".join((doubt, *quotes))):
                quotes.append(one)
        return [f"Another line says: {one}." for one in quotes]

    def blind_spots(self) -> tuple[str, ...]:
        rest = self._rest
        present, roles = self._present, self._roles
        loaded = {rest.logs.snapshot.writers[origin].component for origin in np.flatnonzero(rest.logs.counts)}
        has_requests = AUDIT in present or roles[Role.HTTP_LINE]
        controllers = " or ".join(name for name in (CONTROLLER_MANAGER, SCHEDULER) if name not in loaded)
        weighed = rest.of_ours(*self._kinds_of_causes)
        errors = (unjudged(rest) | weighed).of(kind.ERROR)
        errors -= errors.of(kind.START_UP_NOISE).near(rest.everything.of(kind.START), GAP, FAILURE_GAP)
        habits = [one.lines for one in lasting_failures(rest) if one.is_background]
        habit = None if self._roots else max(habits, key=len, default=None)
        errors -= rest.nothing.joined(habits)
        drifts, slow = rest.of(kind.CLOCK_DRIFT), rest.of(*kind.SLOW)
        slow = slow[slow.ends >= (self._logs.question.since or 0)]
        spots = (
            *self._further_trouble(),
            habit
            and f"One complaint came {len(habit):,} times while all else went well, and is taken for a habit "
            f"of this log: {root_error(habit.sample(1)[0], 100)}.",
            self._unparsed.any()
            and f"{display.count(int(self._unparsed.sum()), 'event')} had no known format.",
            errors
            and f"{display.count(len(errors), 'error')} came too seldom for an incident. "
            f"The last: {root_error(errors[-1:].sample(1)[0], 100)}.",
            slow
            and not self._roots
            and f"Too few operations were slow for an incident. The slowest took {took(slow.longest_wait)}.",
            drifts and "etcd reported clock drift between its members, but the drift was not steady.",
            ETCD not in loaded
            and not roles[Role.SLOW_SQL]
            and "No etcd log: slow disks, elections and defragmentation show only there.",
            APISERVER not in loaded
            and "No kube-apiserver log: expired certificates and calls that missed etcd show only there.",
            not has_requests
            and "No audit log: most refused requests (429, 500) show only there or at -v=3, and so does a "
            "scheduler or controller manager that stops working without a word.",
            APISERVER in present
            and not roles[Role.HANDLER_TRACE]
            and "No API server traces: either no request took over 500 ms, or this is Kubernetes 1.31 or "
            "later, which needs -v=2 for them. "
            + (
                "Only a trace names a slow validating webhook that does not fail."
                if has_requests
                else "Without them, slow webhooks and lists served from the cache leave no line."
            ),
            controllers and f"No log of {controllers}: lost leases and crashes there would not show.",
            ETCD in present
            and "etcd logs no operation under 100 ms and no disk sync under 1 s; shorter syncs already hurt.",
        )
        return tuple(spot for spot in spots if spot and isinstance(spot, str))


def _quoted(trouble: Symptoms) -> str:
    """The last line that some cause knows, or else the last error, or else the last line."""
    (event,) = (trouble.with_other_kinds_than(kind.ALL) or trouble.of(kind.ERROR) or trouble)[-1:].sample(1)
    if event.role in REQUESTS:
        return request_in_words(event)[:LONGEST_QUOTE]
    return root_error(event, LONGEST_QUOTE)
