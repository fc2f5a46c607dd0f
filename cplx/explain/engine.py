"""From one cluster's symptoms to its roots. The root is what came first and can explain the rest.

The order of the causes plays no part.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.context import ALWAYS, GAP, Context
from cplx.explain.dependencies import duty_of, failing_with
from cplx.explain.effects import effects_of
from cplx.explain.incident import Severity
from cplx.explain.lives.outages import Outage, by_outage
from cplx.explain.planned import without_planned_trouble
from cplx.explain.symptoms import Symptoms
from cplx.model import MINUTE, SECOND, STATUS
from cplx.parallel import ordered_map
from cplx.store.snapshot import slices

_LONGEST_RUSH = 2 * MINUTE
_FINDINGS_A_JOB = 100
# A fault shows in the logs a little after its first effects, and its last effects come a little after it.
_LEAD, _AFTERMATH = 3 * GAP, GAP
# A line this near to an end of its log does not show that its fault began or ended there.
_EDGE, _EDGE_OF_AN_EXCERPT = 2 * SECOND, 2 * GAP


@dataclass(eq=False)
class LinkedFinding:
    """A finding, with those that follow from it."""

    context: Context
    cause: Cause
    finding: Finding
    parent: "LinkedFinding | None" = None
    consequences: list["LinkedFinding"] = field(
        default_factory=list
    )  # of a root: all of them, however indirect

    @property
    def root(self) -> "LinkedFinding":
        return self.parent.root if self.parent else self

    @property
    def breaks(self) -> tuple[str, ...]:
        return self.cause.breaks if self.finding.breaks is None else self.finding.breaks

    @property
    def needs(self) -> tuple[str, ...]:
        return self.cause.needs if self.finding.needs is None else self.finding.needs

    @cached_property
    def broken(self) -> frozenset[str]:
        """What the fault breaks by itself, and what the parts that it took down provide."""
        provided = (duty_of(outage.part).provides for outage in self.finding.outages)
        return frozenset(filter(None, (*self.breaks, *provided)))

    @cached_property
    def failing(self) -> frozenset[str]:
        """All that can fail with what it breaks."""
        return failing_with(self.broken)

    @cached_property
    def core(self) -> Symptoms:
        """The lines of the fault itself, without its effects."""
        finding = self.finding
        lines = [outage.lines for outage in finding.outages]
        return finding.evidence.joined([*lines, *filter(None, [finding.related])])

    @cached_property
    def own_symptoms(self) -> Symptoms:
        return self.core | effects_of(self.context, self.core, self.broken, self.finding.outages)

    @cached_property
    def symptoms(self) -> Symptoms:
        """Its own symptoms and those of its consequences. Ask only once all links are made."""
        return self.own_symptoms.joined([one.own_symptoms for one in self.consequences])

    @cached_property
    def outages(self) -> list[Outage]:
        """Its own outages and those of its consequences. Ask only once all links are made."""
        return list(
            dict.fromkeys(outage for one in (self, *self.consequences) for outage in one.finding.outages)
        )

    @cached_property
    def in_force(self) -> tuple[int, int]:
        """The time in which the fault can have had effects, as far as the logs can rule any out."""
        logs, core = self.context.logs, self.core
        start, end = (
            min(core.start - _LEAD, self.own_symptoms.start - GAP),
            self.own_symptoms.end + _AFTERMATH,
        )
        end = max([end, *(outage.end + _AFTERMATH for outage in self.finding.outages)])
        first, last = logs.span_of_writers(self.finding.evidence)
        edge = _EDGE_OF_AN_EXCERPT if logs.is_excerpt else _EDGE
        if logs.has_status and self.finding.evidence.written_by(STATUS):
            # A fact about the present has no known beginning, unless the logs show its part go down.
            first = logs.first
            is_dated = any(one.lines - one.lines.written_by(STATUS) for one in self.finding.outages)
            start = start if is_dated else -ALWAYS
        # The kubelet deletes old logs, but other witnesses may show that the part ran before it went down.
        first = min([first, *(outage.runs[0].began for outage in self.finding.outages)])
        if core.start - first < edge:
            start = -ALWAYS
        if self.finding.is_ongoing or (last - core.end < edge and logs.is_excerpt):
            end = ALWAYS
        return start, end

    @cached_property
    def order(self) -> tuple[bool, int, int, str, str]:
        evidence = self.finding.evidence
        return (
            self.finding.is_vague,
            evidence.start,
            -evidence.end,
            self.cause.name,
            self.finding.culprit or "",
        )


def find_roots(context: Context, causes: Sequence[Cause]) -> tuple[list[LinkedFinding], Context]:
    """Returns the roots, and a context with the symptoms that no root accounts for."""
    context = without_planned_trouble(context)
    links: list[LinkedFinding] = []
    for stage in map(attrgetter, ("find", "find_in_rest", "find_last")):
        found = [
            LinkedFinding(context, cause, _with_its_deaths(context, finding))
            for cause in causes
            for finding in stage(cause)(context)
        ]
        _share_out_effects(found)
        # A finding that names no cause can be explained by what any stage finds.
        vague = [one for one in (*links, *found) if one.finding.is_vague and not one.parent]
        _link([one for one in found if not one.finding.is_vague], found)
        _link([*links, *found], vague)
        _link(vague, found)
        _link_to_earlier_slowness(found, [one for one in links if not one.parent])
        _attach_rushes([one for one in links if not one.parent], found)
        links += found
        context = context.hiding(context.nothing.joined([one.own_symptoms for one in found]))
    links.sort(key=attrgetter("order"))
    for one in links:
        if one.parent:
            one.root.consequences.append(one)
    return [one for one in links if not one.parent], context


def _share_out_effects(links: list[LinkedFinding]) -> None:
    """A crash loop has thousands of findings, whose effects the cores then work out together."""
    parts = ordered_map(
        lambda part: [one.own_symptoms.places for one in links[part]], slices(len(links), _FINDINGS_A_JOB)
    )
    for places, link in zip(chain.from_iterable(parts), links, strict=True):
        link.own_symptoms = Symptoms(link.context.table, places)


def _with_its_deaths(context: Context, finding: Finding) -> Finding:
    """A process that exits with a line of the evidence has died of this fault."""
    if finding.outages or not (exits := finding.evidence.of(kind.CRASH)):
        return finding
    return replace(
        finding,
        outages=tuple(outage for outage, own in by_outage(context, exits) if outage and own & outage.lines),
    )


def _link(parents: list[LinkedFinding], children: list[LinkedFinding]) -> None:
    """Gives each child the earliest parent that can explain it, so of two that fit, the earlier is root."""
    # What states why a part is down explains that outage better than an earlier fault nearby does.
    stating = {
        outage: one
        for one in sorted(parents, key=attrgetter("order"), reverse=True)
        for outage in (() if one.finding.is_vague else one.finding.outages)
    }
    for child in children:
        for outage in child.finding.outages if child.finding.is_vague else ():
            if child.parent is None and outage in stating and stating[outage].root is not child:
                child.parent = stating[outage]
    children = sorted((one for one in children if one.parent is None), key=lambda one: one.core.start)
    starts = [one.core.start for one in children]
    ends = np.array([one.core.end for one in children], np.int64)
    latest_ends = np.maximum.accumulate(ends).tolist()
    for parent in sorted(parents, key=attrgetter("order")) if children else ():
        start, end = parent.in_force
        first, last = bisect_left(latest_ends, start), bisect_right(starts, end)
        for at in (ends[first:last] >= start).nonzero()[0].tolist():
            child = children[first + at]
            if child.parent is None and parent.root is not child and _explains(parent, child):
                child.parent = parent


def _explains(parent: LinkedFinding, child: LinkedFinding) -> bool:
    finding = child.finding
    if finding.is_vague and set(finding.outages) & set(parent.finding.outages):
        return True
    if _is_the_same_exit(parent, child):
        return True
    if parent.cause is child.cause and parent.finding.culprit and finding.culprit and not finding.is_vague:
        return False  # two webhooks that are down are two faults
    if parent.failing.isdisjoint(child.needs) and child.cause.name not in parent.cause.can_cause:
        return False
    if _had_recovered_before(child, parent):
        return False
    start, end = parent.in_force
    if finding.outages or (finding.is_vague and "apiserver" in child.broken):
        # A part may stay down long after the last line about what took it down.
        return start <= finding.evidence.start <= end or (finding.is_vague and _begins_unseen(child))
    is_inside = start <= finding.evidence.start and finding.evidence.end <= end
    return is_inside or 2 * len(finding.evidence.during(start, end)) >= len(finding.evidence)


def _is_the_same_exit(parent: LinkedFinding, child: LinkedFinding) -> bool:
    """Pasted lines can lose their prefix, and so seem to be of another part than the one seen to exit."""
    if not (child.context.logs.is_excerpt and child.finding.is_vague and child.finding.outages):
        return False
    if parent.finding.is_vague or any(one.last_words for one in child.finding.outages):
        return False
    silent = {one.part.component for one in child.finding.outages}
    stated = {one.part.component for one in parent.finding.outages}
    return bool(stated & silent if stated else parent.finding.evidence.of(kind.CRASH))


def _had_recovered_before(child: LinkedFinding, parent: LinkedFinding) -> bool:
    """A fault that keeps parts from starting was not yet there when one recovered, whatever logs are gone."""
    return (
        bool(child.finding.outages and parent.broken & {"process", "certificates"})
        and not child.context.logs.is_excerpt
        and all(one.recovery and one.end < parent.core.start - _LEAD for one in child.finding.outages)
    )


def _begins_unseen(link: LinkedFinding) -> bool:
    """Whether the part was already failing when the logs begin, so that they do not show what came first."""
    return link.finding.evidence.start - link.context.logs.first < MINUTE


def _link_to_earlier_slowness(fallbacks: list[LinkedFinding], roots: list[LinkedFinding]) -> None:
    """Storage that was already slow, and still is, explains what a stage before has taken for a root."""
    children = [one for one in roots if "storage-speed" in one.needs and not one.finding.outages]
    # Refused connections and a webhook's silence show faults of their own.
    children = [one for one in children if not one.core.of(kind.ETCD_UNREACHABLE, kind.CALLS_A_WEBHOOK)]
    for parent in fallbacks if children else ():
        if "storage-speed" not in parent.broken or parent.finding.is_vague or parent.parent:
            continue
        slow = parent.finding.evidence
        for child in children:
            start = child.core.start
            if child.parent or start < slow.start + MINUTE:
                continue
            if slow.during(start - MINUTE, start).longest_wait >= max(SECOND, child.core.longest_wait // 4):
                child.parent = parent


def _attach_rushes(roots: list[LinkedFinding], found: list[LinkedFinding]) -> None:
    """Attaches a short unexplained burst to a fault within 10 s, since clients retry when a fault ends."""
    roots = [root for root in roots if root.broken and root.finding.severity is not Severity.MINOR]
    starts, ends = (
        np.array([(one.own_symptoms.start, one.own_symptoms.end) for one in roots], np.int64).reshape(-1, 2).T
    )
    for one in found:
        burst = one.own_symptoms
        if one.parent or one.finding.outages or not burst.of(*kind.STORAGE_EFFECTS, *kind.ELECTION):
            continue
        for at in np.flatnonzero((starts - GAP <= burst.start) & (burst.start <= ends + GAP)).tolist():
            is_short = ends[at] - starts[at] <= _LONGEST_RUSH
            is_brief = burst.span <= GAP and (is_short or burst.end >= ends[at])
            if roots[at].root is not one and (is_brief or (is_short and burst.end <= ends[at] + GAP)):
                one.parent = roots[at]
                break
