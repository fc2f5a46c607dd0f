"""Finds a cause that its lines state outright. Rules files describe such causes as data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import ANY_NODE, Finding
from cplx.explain.context import ALWAYS, FAILURE_GAP, GAP, LONGEST_BACK_OFF, Context
from cplx.explain.incident import Severity
from cplx.explain.lasting import FEWEST_MOMENTS, STORM_LINES
from cplx.explain.lives.outages import Outage, by_outage
from cplx.explain.lives.parts import Part, parts_of, same_node
from cplx.explain.planned import LONGEST_PAUSE
from cplx.explain.symptoms import RUN_LENGTH, SymptomKind, Symptoms
from cplx.explain.wording import LONGEST_QUOTE, also_said, root_error
from cplx.model import APISERVER, SECOND, STATUS

_DIGITS = regex(r"\d+")
_MEMBER_ID = regex(r"[0-9a-f]{12,16}")
# The kubelet reads its manifests every 20 s, and complains of a faulty one each time.
_RELISTING = 25 * SECOND


@dataclass(frozen=True, eq=False)
class Statement:
    """One way in which a line states a cause."""

    kind: SymptomKind
    summary: str  # {who} is the part that the line is about, and {culprit} what the line names
    beside: SymptomKind | None = None  # the line counts only within a minute of one of these
    proves_member: str = ""  # "writer" or "culprit": which etcd member the line proves to be at fault
    harmless_if_over: bool = False  # every installation has it for a moment
    lasts: int = 0
    until: SymptomKind | None = None  # the fault goes on until such a line
    written_by: tuple[str, ...] = ()  # the components in whose lines it counts, if not in all


@dataclass(frozen=True, eq=False)
class Stated:
    statements: tuple[Statement, ...]
    kills: bool = False  # it explains the death of the part that its line is about
    in_any_log: bool = True  # otherwise only in the control plane's
    each_culprit: bool = False  # two culprits are two faults
    only_if_down: bool = False  # it is a fault only while the part that it is about is down
    until_restart: bool = False  # its line tells how a process is set up, which holds until the next start
    at_least: int = 1  # lines
    fact: str = ""  # what the advice calls the culprit

    @property
    def kinds(self) -> tuple[SymptomKind, ...]:
        further = (of for one in self.statements for of in (one.until, one.beside))
        return *self._stating, *filter(None, further)

    @property
    def _stating(self) -> tuple[SymptomKind, ...]:
        return tuple(one.kind for one in self.statements)

    def __call__(self, context: Context) -> Iterator[Finding]:
        if not (lines := self._lines(context)):
            return
        unattached = []
        for outage, own in by_outage(context, lines):
            if outage and self._explains(own, outage):
                for evidence in self._by_fault(own):
                    if not (outage.is_over and self._may_be_an_installation(evidence)):
                        yield self._finding(context, evidence, outage)
            elif not self.only_if_down:
                unattached.append(own)
        for own in self._by_fault(context.nothing.joined(unattached)):
            for evidence in own.episodes(LONGEST_BACK_OFF):
                if self._is_enough(context, evidence):
                    yield self._finding(context, evidence, None)

    def _explains(self, lines: Symptoms, outage: Outage) -> bool:
        """Few faults have a part stopped in good order, but a manifest that cannot be read does."""
        return bool(lines & outage.lines) or (
            self.kills and (not outage.is_planned or bool(lines.of(kind.UNREADABLE_MANIFEST)))
        )

    def _lines(self, context: Context) -> Symptoms:
        lines = context.of(*self._stating)
        if lines and not self.in_any_log:
            logs = context.logs
            # A program that fails at its start may log one line, which cannot tell what program it is.
            is_lone_exit = (
                logs.is_unnamed[lines.origins] & lines.are(kind.CRASH) & (logs.counts[lines.origins] < 5)
            )
            lines = lines[logs.is_ours[lines.origins] | is_lone_exit]
        for one in self.statements:
            if one.written_by and (own := lines.of(one.kind)):
                lines -= own - own.written_by(*one.written_by)
            if one.beside and (own := lines.of(one.kind)):
                lines -= own - own.near(context.everything.of(one.beside), FAILURE_GAP, FAILURE_GAP)
            if one.kind.vagueness and (own := lines.of(one.kind)):
                lines -= self._better_stated(context, own, one.kind)
        return lines

    def _better_stated(self, context: Context, lines: Symptoms, vague: SymptomKind) -> Symptoms:
        """Those of the lines at whose exit or failed start another cause has a less vague one."""
        lines = lines.without(*(of for of in self._stating if of.vagueness < vague.vagueness))
        others = context.table.kinds - {*kind.ALL, *self.kinds}
        sharper = context.everything.of(*(of for of in others if of.vagueness < vague.vagueness))
        by_part = parts_of(context).split(sharper.of(kind.CRASH, kind.CANNOT_START))
        own = parts_of(context).split(lines)
        return (lines & sharper).joined(
            [own[part].near(exits, SECOND, SECOND) for part, exits in by_part.items() if part in own]
        )

    def _by_fault(self, lines: Symptoms) -> list[Symptoms]:
        """Lines that name nobody go with the culprit that is named most."""
        groups = lines.by_culprit(*self._stating) if self.each_culprit else {}
        if not (named := [own for name, own in groups.items() if name]):
            return [lines] if lines else []
        faults = [named[0] | groups[""], *named[1:]] if "" in groups else named
        # A process may fail on several things in the moment before it exits.
        exits = [one for one in faults if one.of(kind.CRASH)]
        is_one_exit = len(exits) == 1 and len(lines.near(exits[0], SECOND, 0)) == len(lines)
        return [lines] if is_one_exit else faults

    def _is_enough(self, context: Context, evidence: Symptoms) -> bool:
        """Logs that end with the lines cannot show that they would have ceased."""
        if self._may_be_an_installation(evidence) and not context.ends_the_logs(evidence):
            return False
        if lasts := self._statement(evidence).lasts:
            has_come_up = context.everything.during(evidence.end, context.logs.last, kind.SERVING)
            has_lasted = _has_lasted(context, evidence, lasts) or _is_a_storm(context, evidence)
            return has_lasted or (context.is_all_there_is(evidence) and not has_come_up)
        return len(evidence) >= self.at_least or (context.logs.is_excerpt and context.ends_the_logs(evidence))

    def _may_be_an_installation(self, evidence: Symptoms) -> bool:
        """A part may exit for any length of time until it is set up. Other trouble then passes soon."""
        is_passing = bool(evidence.of(kind.CRASH)) or evidence.span <= LONGEST_PAUSE
        return self._statement(evidence).harmless_if_over and is_passing

    def _statement(self, evidence: Symptoms) -> Statement:
        """A rule lists its most telling lines first."""
        return next(one for one in self.statements if evidence.of(one.kind))

    def _finding(self, context: Context, evidence: Symptoms, outage: Outage | None) -> Finding:
        statement = self._statement(evidence)
        telling = evidence.of(statement.kind)
        quoted = (telling.of(kind.CRASH) or telling).sample(1)[0]
        part = outage.part if outage else parts_of(context).main(telling)
        named = telling.culprit(statement.kind) or evidence.culprit(*self._stating)
        culprit = context.logs.member_named(named) if named else None
        if statement.proves_member == "writer" and part:
            culprit = culprit or part.instance
        who = part.title if part else quoted.component
        summary = statement.summary.replace("{who}", who).replace("{culprit}", culprit or "it")
        quote = root_error(quoted, LONGEST_QUOTE, statement.kind)
        summary += "." if quoted.component == STATUS and ": " not in quote else f": {quote}."
        if (exits := len(outage.deaths) if outage else 0) >= RUN_LENGTH:
            summary += f" It exited {exits:,} times."
        # Another line that states the fault often has the detail that the first lacks.
        summary += also_said(evidence - evidence.written_by(STATUS), 1, summary, *self._stating)
        finding = Finding(
            evidence,
            summary,
            culprit,
            outages=(outage,) if outage else (),
            is_ongoing=None if outage else _is_file_still_faulty(context, evidence, culprit),
            identity=self._identity(culprit, None if context.logs.is_excerpt else part, outage, quote),
            facts=({self.fact: culprit} if self.fact and culprit else {})
            | {"proven_by": statement.proves_member},
            proven_member=self._proven_member(context, evidence, outage),
        )
        if not outage and _has_stopped_the_api(context, evidence):
            finding = replace(finding, breaks=("process", "apiserver"), severity=Severity.CRITICAL)
        if until := next((one.until for one in self.statements if one.until and evidence.of(one.kind)), None):
            ending = context.everything.during(evidence.end - GAP, context.logs.last, until)[:1]
            finding = replace(finding, related=ending, is_ongoing=not ending)
        if self.until_restart and part:
            starts = context.everything.during(evidence.end + SECOND, ALWAYS, kind.START)
            # Another instance that wins the lease does the work in its place.
            wins = context.everything.during(evidence.end, ALWAYS, kind.LEASE_WON)
            relief = wins.written_by(part.component)
            restart = (parts_of(context).split(starts).get(part, context.nothing) | relief)[:1]
            finding = replace(finding, related=restart, is_ongoing=not restart)
        return finding

    def _identity(self, culprit: str | None, part: Part | None, outage: Outage | None, quote: str) -> str:
        if not self.each_culprit:
            return part.instance if part and part.instance else ANY_NODE
        if outage and outage.is_first and outage.is_over:
            return "installation"  # parts fail together until their files have been written
        return culprit or _DIGITS.sub("", quote)  # parts that fail in the same words have one fault

    def _proven_member(self, context: Context, evidence: Symptoms, outage: Outage | None) -> str | None:
        """A member is proven at fault only if the lines accuse no other. Its own word counts if it died."""
        accused: set[str | None] = set()
        for statement in self.statements:
            lines = evidence.of(statement.kind)
            if statement.proves_member == "culprit":
                accused |= {name for name in lines.by_culprit(statement.kind) if _MEMBER_ID.fullmatch(name)}
            elif statement.proves_member == "writer" and outage and (lines := lines.of(kind.CRASH)):
                names = map(context.logs.member, context.logs.by_machine(lines))
                accused |= {context.logs.member_id(name) or name for name in names}
        return accused.pop() if len(accused) == 1 else None


def _has_lasted(context: Context, evidence: Symptoms, lasts: int) -> bool:
    """A few lines far apart may be of as many passing troubles, unless the next one is not yet due."""
    moments = evidence.moments(GAP)
    goes_on = moments >= RUN_LENGTH and (context.logs.last - evidence.end) * (moments - 1) <= evidence.span
    return evidence.span >= lasts and (goes_on or moments >= min(FEWEST_MOMENTS, lasts // GAP))


def _is_a_storm(context: Context, evidence: Symptoms) -> bool:
    """So many errors would be an incident if no rule knew them, unless a start had brought them."""
    errors = evidence.of(kind.ERROR)
    if len(errors) < STORM_LINES or errors.span < 3 * GAP:
        return False
    return not context.everything.during(errors.start - LONGEST_PAUSE, errors.end, kind.START)


def _has_stopped_the_api(context: Context, evidence: Symptoms) -> bool:
    """The kubelet deletes the log of a pod that it drops, so only refused calls may show that it is gone."""
    own = evidence.by_culprit(kind.UNREADABLE_MANIFEST).get(APISERVER)
    return bool(own and context.everything.around(own, kind.API_UNREACHABLE, before=GAP, after=_RELISTING))


def _is_file_still_faulty(context: Context, evidence: Symptoms, path: str | None) -> bool | None:
    """None if no observation of the node tells. The kubelet may refuse a manifest that cplx can read."""
    if facts := evidence.written_by(STATUS):
        mended = seen_sound(context, path, facts)
        if not mended or mended.end >= evidence.end:
            return not mended
    return False if seen_sound(context, path, evidence, after=_RELISTING) else None


def seen_sound(context: Context, path: str | None, lines: Symptoms, *, after: int = 0) -> Symptoms:
    """The first observation on each node, so long after its lines, that the file is sound or gone.

    It gives none unless every node has one, since each node has its own file under that path.
    """
    later = context.everything.during(lines.start, ALWAYS, kind.FILE_IS_SOUND).written_by(STATUS)
    of_file = later.by_culprit(kind.FILE_IS_SOUND).get(path or "", context.nothing)
    firsts = [
        same_node(context, of_file, own).during(own.end + after + 1, ALWAYS)[:1]
        for own in lines.grouped(lines.origins)
    ]
    return context.nothing.joined(firsts) if all(firsts) else context.nothing
