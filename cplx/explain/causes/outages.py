"""A part is down, and no line states why: it crashes, panics, is killed again and again, or was left stopped."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from cplx import display
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Find, Finding
from cplx.explain.common.deaths import FEWEST_EXITS, account_of_death, last_words_of
from cplx.explain.context import GAP, LONGEST_BACK_OFF, Context
from cplx.explain.dependencies import duty_of
from cplx.explain.incident import Severity
from cplx.explain.lives.last_words import HEADLESS_PANIC
from cplx.explain.lives.members import absences
from cplx.explain.lives.outages import Outage, outages_of
from cplx.explain.lives.parts import parts_of
from cplx.explain.lives.runs import LONGEST_STOP, SILENT_WHEN_STOPPED, Run
from cplx.explain.logs import RUNTIMES
from cplx.explain.planned import LONGEST_PAUSE, follows_from_a_pause
from cplx.explain.wording import LONGEST_QUOTE, root_error, took
from cplx.model import APISERVER, CONTROLLER_MANAGER, ETCD, HOUR, KUBELET, MINUTE, SCHEDULER, STATUS

# After a boot the kubelet holds every container back once or twice.
_BRIEF_BACK_OFF = 2 * MINUTE
# A restart takes no longer than this. An API server first waits for its requests.
_RESTART, _API_RESTART = 3 * GAP, MINUTE
_HEADLINE_WORDS = 90
_GO_PANIC = regex(
    r"runtime error|nil pointer|concurrent map|nil map|interface conversion|closed channel|stack overflow"
    rf"|Assertion `.* failed|{HEADLESS_PANIC}"
)


def _by_cause(context: Context) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    for part, outages in outages_of(context).items():
        if parts_of(context).is_several_members(part):
            outages = [one for one in outages if one.last_words]  # one member's start is no other's restart
        for series in _series([one for one in outages if not _is_history(context, one)]):
            for name, finding in _judged(context, series):
                found[name].append(finding)
    return found


def _finder(name: str) -> Find:
    return lambda context: context.once(_by_cause)[name]


def _is_history(context: Context, outage: Outage) -> bool:
    """A pod's status keeps its last exit for ever, also one from long before the logs."""
    is_early = outage.is_over and outage.start < context.logs.first + GAP
    return is_early and len(outage.lines.written_by(STATUS)) == len(outage.lines)


def _series(outages: list[Outage]) -> Iterator[list[Outage]]:
    series: list[Outage] = []
    for outage in outages:
        if series and outage.start - series[-1].end > HOUR:
            yield series
            series = []
        series.append(outage)
    if series:
        yield series


def _judged(context: Context, series: list[Outage]) -> Iterator[tuple[str, Finding]]:
    unexplained = [one for one in series if not one.last_words.with_other_kinds_than(kind.ALL)]
    deaths = [run for outage in unexplained for run in outage.deaths if _is_a_crash(outage, run)]
    short_runs = _stopped_early(context, series)
    longest = max((run.lifetime(context.logs.now) for run in short_runs), default=0)
    for outage in series:
        if any(run in short_runs for run in outage.runs):
            yield "killed-after-start", _killed(outage, len(short_runs), longest)
        elif outage.is_planned:
            if _was_left_stopped(context, outage):
                yield "component-stopped", _stopped(context, outage)
        elif not follows_from_a_pause(context, outage, _needs(outage)):
            is_loop = len(deaths) >= FEWEST_EXITS or _is_held_back(outage)
            if is_loop or not outage.is_over or _is_noticed(context, outage):
                yield _died(context, outage, len(deaths) if is_loop else None)


def _is_a_crash(outage: Outage, run: Run) -> bool:
    """A controller exits on purpose when it loses its lease, and some parts are restarted silently."""
    may_be_ordered = outage.part.component in SILENT_WHEN_STOPPED and not (run.exits or run.downs)
    is_brief = (run.ended or 0) - run.began <= LONGEST_BACK_OFF
    return kind.LEASE_LOST not in run.witnesses and (is_brief or not may_be_ordered)


def _has_counted_failures(outage: Outage) -> bool:
    """A restart counter also counts clean exits, as when k3s upgrades itself."""
    counted = outage.lines.of(kind.MANY_RESTARTS)
    return bool(counted) and not (outage.is_over and len(outage.lines) == len(counted) == 1)


def _is_held_back(outage: Outage) -> bool:
    backs_off = outage.lines.of(kind.BACK_OFF) and (
        not outage.is_over or outage.end - outage.start >= _BRIEF_BACK_OFF
    )
    return bool(backs_off or _has_counted_failures(outage))


def _is_noticed(context: Context, outage: Outage) -> bool:
    """One silent restart may be a reboot. The causes about etcd's members judge a silent one of theirs."""
    is_brief = outage.end - outage.runs[0].began <= LONGEST_PAUSE
    if (
        is_brief
        and outage.part.component in (CONTROLLER_MANAGER, SCHEDULER)
        and outage.last_words.of(kind.START_UP_NOISE)
    ):
        return False  # a controller may give up once on an API server that is still starting
    if not outage.lines.without(kind.BACK_OFF) and _follows_a_boot(context, outage):
        return False
    was_missed = outage.part.component == APISERVER and (
        context.during(outage.start, outage.end, kind.API_UNREACHABLE)
        or _failed_after_a_stop(context, outage)
    )
    return bool(was_missed) or any(run.exits for run in outage.deaths)


def _failed_after_a_stop(context: Context, outage: Outage) -> bool:
    """Whether a kubelet that ran all along held the part back, although the failed runs' logs are gone."""
    is_long = outage.end - outage.start >= _RESTART
    return bool(outage.lines.of(kind.BACK_OFF)) and is_long and not _follows_a_boot(context, outage)


def _follows_a_boot(context: Context, outage: Outage) -> bool:
    starts = context.everything.during(outage.start - LONGEST_STOP, outage.end, kind.START)
    return bool(starts.written_by(KUBELET))


def _needs(outage: Outage) -> tuple[str, ...]:
    """What the part may have died of, going by its last words."""
    duty, words = duty_of(outage.part), outage.last_words
    if not words:
        return *duty.needs, *duty.killed_without
    if words.of(kind.LEASE_LOST):
        return ("leases",)
    if words.of(kind.API_UNREACHABLE) and outage.part.component != APISERVER:
        return ("apiserver",)
    if words.of(kind.FAILED_HOOK):
        return *duty.needs, "admission", "requests"
    if words.of(kind.ETCD_UNREACHABLE, *kind.TIMEOUTS):
        return *duty.needs, *duty.killed_without
    return duty.needs


def _finding(outage: Outage, summary: str | Callable[[], str]) -> Finding:
    part, needs = outage.part, _needs(outage)
    return Finding(
        outage.lines,
        summary,
        part.component if part.is_known else None,
        outages=(outage,),
        needs=needs,
        identity="leases" if needs == ("leases",) else part.component,
        is_vague=True,
    )


def _died(context: Context, outage: Outage, exits_in_loop: int | None) -> tuple[str, Finding]:
    who, lines = outage.part.title, outage.lines
    if lines.of(kind.CANNOT_START) and not outage.last_words:
        reason = root_error(lines.of(kind.CANNOT_START).sample(1)[0], LONGEST_QUOTE)
        finding = _finding(outage, f"{who} cannot be started: {reason}.")
        return "unknown", replace(finding, culprit=None, last_words=f"{who} cannot start")
    words = last_words_of(context, outage)
    if words and _GO_PANIC.search(words.text):
        return "panic", _finding(outage, f"{who} has a bug, and panicked: {words.brief(LONGEST_QUOTE)}.")
    finding = _finding(outage, partial(account_of_death, context, outage, exits_in_loop, words))
    brief = words and words.brief(_HEADLINE_WORDS)
    if exits_in_loop is not None:
        return "crash-loop", replace(finding, last_words=brief)
    return "unknown", replace(
        finding, culprit=None, last_words=": ".join(filter(None, (f"{who} exited", brief)))
    )


def _stopped_early(context: Context, series: list[Outage]) -> set[Run]:
    """The runs that something other than systemd stopped soon after they began, if that keeps happening."""
    streaks: list[list[Run]] = [[]]
    for outage in series:
        # A stop before a start that fails was a change of the manifest.
        was_replaced = outage.deaths or outage.lines.of(kind.CANNOT_START)
        for run in outage.runs:
            has_begun = run.start is not None or run.ready is not None
            is_early = has_begun and run.order is not None and run.lifetime(context.logs.now) < LONGEST_PAUSE
            if is_early and not (run.is_ordered_by_systemd or was_replaced):
                streaks[-1].append(run)
            else:
                streaks.append([])
    return {
        run
        for streak in streaks
        if len(streak) >= FEWEST_EXITS
        or any(context.at(one.downs).of(kind.BACK_OFF) for one in streak)
        or (len(streak) > 1 and streak[-1] in series[-1].runs and _was_left_stopped(context, series[-1]))
        for run in streak
    }


def _killed(outage: Outage, count: int, longest: int) -> Finding:
    summary = (
        f"{outage.part.title} did not crash: it was told to stop within {took(longest)} of its start, "
        f"{display.count(count, 'time')}. The kubelet does that when a probe fails, and when it and the "
        "container runtime use different cgroup drivers."
    )
    return _finding(outage, summary)


def _was_left_stopped(context: Context, outage: Outage) -> bool:
    part, logs = outage.part, context.logs
    if not part.is_known or (part.component in RUNTIMES and outage.is_over):
        return False
    if part.component == ETCD and any(one.name == part.member for one in absences(context)):
        return False  # its peers tell more
    if outage.is_over:
        if outage.recovery is None or outage.recovery.start is None:
            return False  # the logs lack its start, so they do not show how long it was away
        was_missed = context.everything.during(outage.start, outage.end, kind.NODE_NOT_READY)
        if outage.end - outage.start <= LONGEST_PAUSE:
            if not was_missed or outage.end - outage.start < _RESTART:
                return False
            if part.component == KUBELET and not outage.lines.of(kind.SHUTDOWN):
                return True  # A controller missed it, so the rest ran on, however quiet they were.
    elif logs.now - outage.start < (_API_RESTART if part.component == APISERVER else _RESTART):
        return False
    elif logs.now > logs.last or outage.lines.of(kind.IS_DOWN):
        return True
    # When all parts stop together, the node or the cluster was shut down.
    stopped = {
        other for other, own in outages_of(context).items() for one in own
        if abs(one.start - outage.start) <= LONGEST_STOP and one.end >= outage.end - LONGEST_PAUSE and one.is_planned
    }  # fmt: skip
    parts = parts_of(context)
    running = (parts.times_seen(other) for other in parts.all if other not in stopped and other.is_known)
    # Others may take a while to stop as well, and may start a while before it.
    start, end = (
        (outage.start + LONGEST_STOP, outage.end - LONGEST_STOP)
        if outage.end - outage.start > LONGEST_PAUSE
        else (outage.start + _RESTART, outage.end - GAP * outage.is_over)
    )
    return any(times.searchsorted(start) < times.searchsorted(end, "right") for times in running)


def _stopped(context: Context, outage: Outage) -> Finding:
    summary = f"{outage.part.title} was told to stop, and "
    summary += (
        f"was started again only after {took(outage.end - outage.start)}."
        if outage.is_over
        else "nothing has started it again."
    )
    return replace(
        _finding(outage, summary),
        needs=("node", "kubelet", "disk-space", *duty_of(outage.part).killed_without),
    )


def _starts(*minutes: int) -> str:
    return "".join(f"I0314 09:{minute}:00.000000 1 server.go:150] Version: v1.31.4\n" for minute in minutes)


CRASH_LOOP = Cause(
    "crash-loop",
    find=_finder("crash-loop"),
    severity=Severity.MAJOR,
    also_seen_as=("unknown",),
    samples=(
        _starts(20, 21, 22, 23),
        'E0314 09:26:54.000000 4641 pod_workers.go:190] "Error syncing pod, skipping" err="failed to \\"StartContainer\\" for \\"etcd\\" with CrashLoopBackOff: \\"back-off 5m0s restarting failed container=etcd pod=etcd-cp-1_kube-system(e2c7b04f)\\""',
        "Mar 14 09:26:54 cp-1 systemd[1]: k3s.service: Scheduled restart job, restart counter is at 12.",
    ),
    look_alikes=(
        'E0314 09:26:54.000000 4641 pod_workers.go:190] "Error syncing pod, skipping" err="failed to \\"StartContainer\\" for \\"etcd\\" with CrashLoopBackOff: \\"back-off 5m0s restarting failed container=etcd pod=etcd-0_shop(e2c7b04f)\\""',
        "Mar 14 09:26:54 cp-1 systemd[1]: k3s.service: Scheduled restart job, restart counter is at 1.",
    ),
)
ONE_EXIT = Cause(
    "unknown",
    find=_finder("unknown"),
    severity=Severity.MAJOR,
    samples=("F0314 09:26:54.000000 1 widget.go:77] the flux table is out of joint",),
)
PANIC = Cause(
    "panic",
    find=_finder("panic"),
    severity=Severity.MAJOR,
    samples=(
        "panic: runtime error: index out of range [3] with length 2\n\ngoroutine 7 [running]:\nk8s.io/kubernetes/pkg/scheduler.(*Scheduler).bind(0xc0)\n\tscheduler.go:9 +0x1",
        "goroutine 7 [running]:\npanic({0x1a9, 0x2cd})\n\tpanic.go:9 +0x1\nk8s.io/kubernetes/pkg/scheduler.(*Scheduler).bind(0xc0)\n\tscheduler.go:9 +0x1",
    ),
    look_alikes=("panic: the flux table is out of joint",),
)
KILLED_AFTER_START = Cause(
    "killed-after-start",
    find=_finder("killed-after-start"),
    severity=Severity.MAJOR,
    samples=(
        "".join(
            f"2026-03-14 09:{minute}:00.000000 I | etcdmain: etcd Version: 3.4.13\n"
            f"2026-03-14 09:{minute}:20.000000 N | pkg/osutil: received terminated signal, shutting down...\n"
            for minute in (20, 22, 24)
        ),
    ),
)
COMPONENT_STOPPED = Cause(
    "component-stopped",
    find=_finder("component-stopped"),
    severity=Severity.MAJOR,
    samples=(
        "Mar 14 09:26:00 cp-1 systemd[1]: Stopping kubelet: The Kubernetes Node Agent...\n"
        "Mar 14 09:28:00 cp-1 etcd[7]: 2026-03-14 09:28:00.000000 I | mvcc: store.index: compact 900",
    ),
)
