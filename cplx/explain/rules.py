"""Reads causes, harmless lines and steps from TOML: cplx's own catalogue, and a site's `--rules`."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar, get_type_hints

import tomli

from cplx.deferred import regex
from cplx.explain.advice import StepKeys, StepRule, read_step
from cplx.explain.cause import Cause
from cplx.explain.causes import WEIGHED_CAUSES
from cplx.explain.dependencies import ABILITIES
from cplx.explain.incident import Severity
from cplx.explain.stated import Stated, Statement
from cplx.explain.symptom_kinds import PATTERNS
from cplx.explain.symptoms import SymptomKind
from cplx.formats.gotext import duration_ms
from cplx.model import MILLISECOND, CplxError, UsageError
from cplx.query.expressions import limited_search
from cplx.store.known_line import FLAGS, SHORTEST_KEYWORD, Line

VERSION = 1
_TYPE_NAMES: dict[object, str] = {
    str: "a string",
    bool: "true or false",
    bool | None: "true or false",
    int: "a whole number",
}
_NAMED_PATTERN = regex(r"\{([a-z_]+)\}")


_Tables = Sequence[dict[str, Any]]


# These classes declare the keys of each kind of table, which docs/rules.md explains.
@dataclass
class _FileKeys:
    version: object
    cause: _Tables = ()
    harmless: _Tables = ()
    step: _Tables = ()


@dataclass
class _LineKeys:
    phrases: Sequence[str] = ()
    also: str = ""
    unless: str = ""
    culprit: str = ""


@dataclass
class _HarmlessKeys(_LineKeys):
    samples: Sequence[str] = ()


@dataclass
class _StatementKeys(_LineKeys):
    summary: str = ""
    beside: Sequence[str] = ()
    written_by: Sequence[str] = ()
    proves_member: str = ""
    lasts: str = "0s"
    until: Sequence[str] = ()
    fatal: bool = False
    at_exit: bool = False
    vagueness: int = 0
    harmless_if_over: bool = False


@dataclass
class _CauseKeys(_StatementKeys):
    name: str = ""
    severity: str = "major"
    culprit_is: str = ""
    at_least: int = 1
    any_log: bool = False
    each_culprit: bool = False
    only_if_down: bool = False
    until_restart: bool = False
    line: _Tables = ()
    breaks: Sequence[str] = ("process",)
    needs: Sequence[str] = ()
    changed_by: Sequence[str] = ()
    can_cause: Sequence[str] = ()
    advice: Sequence[str] = ()
    samples: Sequence[str] = ()
    look_alikes: Sequence[str] = ()
    references: Sequence[str] = ()


Keys = TypeVar("Keys")


@dataclass(frozen=True)
class Rules:
    causes: tuple[Cause, ...] = ()
    harmless: tuple[Line, ...] = ()
    steps: tuple[StepRule, ...] = ()

    @property
    def all_causes(self) -> tuple[Cause, ...]:
        """The built-in causes, and then the site's."""
        return *built_in_causes(), *self.causes

    @property
    def kinds(self) -> list[SymptomKind]:
        """The kinds of symptom that these causes add to the common ones."""
        return [of for cause in self.all_causes for of in cause.kinds]


@cache
def built_in_causes() -> tuple[Cause, ...]:
    files = sorted(Path(__file__).with_name("catalogue").iterdir())
    documents = [_document(file.name, file.read_text("utf-8"), is_built_in=True) for file in files]
    return *WEIGHED_CAUSES, *(table.cause(set(), ()) for one in documents for table in one.tables("cause"))


def load_rules(paths: Iterable[str]) -> Rules:
    causes: list[Cause] = []
    harmless: list[Line] = []
    steps: list[StepRule] = []
    for path in paths:
        try:
            file = _document(path, Path(path).read_text("utf-8-sig"))
        except OSError as error:
            raise CplxError(f"--rules {path}: {error.strerror}") from None
        except (UnicodeDecodeError, tomli.TOMLDecodeError) as error:
            raise UsageError(f"--rules {path}: not TOML in UTF-8: {error}") from None
        for table in file.tables("cause"):
            causes.append(table.cause({cause.name for cause in causes}, built_in_causes()))
        harmless += [table.harmless() for table in file.tables("harmless")]
        steps += [table.step() for table in file.tables("step")]
    return Rules(tuple(causes), tuple(harmless), tuple(steps))


def _heading(key: str) -> str:
    return "cause.line" if key == "line" else key


def _document(path: str, text: str, *, is_built_in: bool = False) -> "_Table":
    top = _Table(path, text, is_built_in, tomli.loads(text), 0)
    if top.values.get("version") != VERSION:
        top.refuse("version", f"this cplx reads files that begin with `version = {VERSION}`")
    top.read(_FileKeys)
    return top


@dataclass(frozen=True)
class _Table:
    """One table of a rules file, or the whole file."""

    path: str
    file_text: str
    is_built_in: bool  # The tests check the built-in files, which spares every start that work.
    values: dict[str, Any]
    offset: int  # This is where its heading is in the text. A TOML parser keeps no line numbers.

    def refuse(self, key: str, reason: str) -> NoReturn:
        own = re.compile(rf"^[ \t\[]*{re.escape(key)}\b", re.MULTILINE).search(self.file_text, self.offset)
        number = self.file_text.count("\n", 0, own.start() if own and key in self.values else self.offset) + 1
        raise UsageError(f"--rules {self.path}, line {number}: {key}: {reason}")

    def read(self, shape: type[Keys]) -> Keys:
        """Refuses a key that the class does not declare, and a value of another type."""
        if self.is_built_in:
            return shape(**self.values)
        import msgspec  # It takes 10 ms to import, and most calls have no rules file.

        types = get_type_hints(shape)
        for key, value in self.values.items():
            if key not in types:
                self.refuse(key, f"unknown: use {', '.join(types)}")
            try:
                msgspec.convert(value, types[key])
            except msgspec.ValidationError:
                if types[key] == _Tables:
                    self.refuse(key, f"write each one under [[{_heading(key)}]]")
                self.refuse(key, f"must be {_TYPE_NAMES.get(types[key], 'a list of strings')}")
        return shape(**self.values)

    def tables(self, key: str) -> list["_Table"]:
        heading = re.compile(rf"^[ \t]*\[\[\s*{re.escape(_heading(key))}\s*\]\]", re.MULTILINE)
        offsets = (one.start() for one in heading.finditer(self.file_text, self.offset))
        return [
            replace(self, values=one, offset=next(offsets, self.offset)) for one in self.values.get(key, ())
        ]

    def require(self, *keys: str) -> None:
        for key in keys:
            if not self.values.get(key):
                self.refuse(key, "is missing")

    def chosen(self, key: str, names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
        """Returns the names given under this key, and refuses any that is not known."""
        for name in sorted(set(names).difference(known)):
            noun = "cause" if key == "can_cause" else "value"
            self.refuse(key, f"no {noun} is called {name}; these are: {', '.join(sorted(known))}")
        return tuple(names)

    def search(self, key: str, pattern: str) -> Callable[[str], object]:
        """Returns a search by this regular expression, which refuses the rule if it takes too long."""
        try:
            has_group = re.compile(pattern).groups
            limited = limited_search(pattern, FLAGS)
        except (re.error, OverflowError, RecursionError) as error:
            self.refuse(key, f"no regular expression: {error}")
        except UsageError as error:
            self.refuse(key, str(error))
        if key == "culprit" and not has_group:
            self.refuse(key, "needs a group in parentheses around the name")

        def search(text: str) -> object:
            try:
                return limited(text)
            except UsageError as error:
                self.refuse(key, f"{error}; a repeat inside a repeat is the usual reason")

        return search

    def phrases(self, key: str) -> Line:
        self.require(key)
        line = Line(tuple(" ".join(phrase.split()) for phrase in self.values[key]))
        if min(map(len, line.keywords)) < SHORTEST_KEYWORD:
            self.refuse(key, f"each needs {SHORTEST_KEYWORD} ASCII characters in a row")
        return line

    def line(self, keys: _LineKeys) -> Line:
        patterns = {"also": keys.also, "unless": keys.unless, "culprit": keys.culprit}
        phrases = self.phrases("phrases").phrases
        if self.is_built_in:  # In a site's file, a name in braces is plain text.
            also, unless, culprit = (
                _NAMED_PATTERN.sub(lambda name: PATTERNS.get(name[1], name[0]), one)
                for one in patterns.values()
            )
            return Line(phrases, also, unless, culprit)
        searches = {pattern: self.search(key, pattern) for key, pattern in patterns.items() if pattern}
        return Line(phrases, **patterns, search=lambda pattern, text: searches[pattern](text))

    def check_samples(
        self, lines: list[Line], samples: Sequence[str], look_alikes: Sequence[str] = ()
    ) -> None:
        for text in () if self.is_built_in else (*samples, *look_alikes):
            is_matched = any(line.match(text) is not None for line in lines)
            if text in samples and not is_matched:
                self.refuse("samples", f"this one does not match: {text}")
            if text in look_alikes and is_matched:
                self.refuse("look_alikes", f"this one matches: {text}")

    def harmless(self) -> Line:
        keys = self.read(_HarmlessKeys)
        self.check_samples([line := self.line(keys)], keys.samples)
        return line

    def statement(self, keys: _StatementKeys, cause: "_Table") -> Statement:
        """A line takes `summary`, `lasts` and `until` from its cause, unless it has its own."""
        timed, ended = (self if key in self.values else cause for key in ("lasts", "until"))
        if (lasts := duration_ms(timed.values.get("lasts", keys.lasts))) is None:
            timed.refuse("lasts", "must be a duration, such as 90s or 5m")
        return Statement(
            SymptomKind(
                self.line(keys),
                is_searched=not keys.at_exit,
                is_fatal=keys.fatal,
                only_at_exit=keys.at_exit,
                vagueness=keys.vagueness,
                is_counted="at_least" in cause.values,
            ),
            (keys.summary or cause.values["summary"]).rstrip("."),
            SymptomKind(self.phrases("beside")) if "beside" in self.values else None,
            keys.proves_member
            and self.chosen("proves_member", [keys.proves_member], ("writer", "culprit"))[0],
            keys.harmless_if_over,
            round(lasts * MILLISECOND),
            SymptomKind(ended.phrases("until")) if "until" in ended.values else None,
            tuple(keys.written_by),
        )

    def cause(self, taken: set[str], built_in: Iterable[Cause]) -> Cause:
        """A site's cause may share a built-in name, or each new built-in cause could break a site's file."""
        keys = self.read(_CauseKeys)
        self.require("name", "summary")
        if keys.name in taken or not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", keys.name):
            self.refuse("name", "must be a new name in lower case, such as vault-sealed")
        statements = [self.statement(keys, self)] if "phrases" in self.values or not keys.line else []
        statements += [table.statement(table.read(_StatementKeys), self) for table in self.tables("line")]
        self.check_samples(
            [line for one in statements for line in one.kind.lines], keys.samples, keys.look_alikes
        )
        find = Stated(
            tuple(statements),
            kills="process" in keys.breaks,
            in_any_log=keys.any_log if "any_log" in self.values else not self.is_built_in,
            each_culprit=keys.each_culprit,
            only_if_down=keys.only_if_down,
            until_restart=keys.until_restart,
            at_least=keys.at_least,
            fact=keys.culprit_is,
        )
        (severity,) = self.chosen("severity", [keys.severity], [one.label for one in Severity])
        known_causes = taken | {one.name for one in built_in}
        return Cause(
            keys.name,
            breaks=self.chosen("breaks", keys.breaks, ABILITIES),
            needs=self.chosen("needs", keys.needs, ABILITIES),
            severity=Severity[severity.upper()],
            kinds=find.kinds,
            find=find,
            can_cause=frozenset(self.chosen("can_cause", keys.can_cause, known_causes)),
            samples=tuple(keys.samples),
            look_alikes=tuple(keys.look_alikes),
            references=tuple(keys.references),
            changed_by=tuple(keys.changed_by),
            advice=tuple(keys.advice),
        )

    def step(self) -> StepRule:
        keys = self.read(StepKeys)
        try:
            return read_step(keys)
        except ValueError as error:
            key, _, reason = str(error).partition(": ")
            self.refuse(key, reason)
