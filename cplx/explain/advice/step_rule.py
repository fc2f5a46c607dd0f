"""A `[[step]]` table: a template for one step, and the conditions under which it is offered."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tomli

from cplx.deferred import regex
from cplx.explain.advice.distributions import DISTRIBUTIONS
from cplx.explain.advice.template import check_command, check_text

NEEDS = ("api", "node", "quorum", "etcd", "sql", "managed", "ongoing")

_CALLS_THE_API = regex(r"(?:^|[\s;|&({])(?:kubectl|oc)[\s}]")


@dataclass(frozen=True)
class StepRule:
    causes: frozenset[str]
    text: str
    command: str | None = None
    changes: bool = False
    # An empty set of distributions or components stands for all of them.
    distributions: frozenset[str] = frozenset()
    components: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    if_evidence: re.Pattern[str] | None = None
    unless_evidence: re.Pattern[str] | None = None
    one_of: str | None = None  # of the steps that share this name, only the first that fits is offered


@dataclass
class StepKeys:
    """The keys of a `[[step]]` table, which docs/advice.md explains."""

    causes: Sequence[str] = ()
    distributions: Sequence[str] = ()
    components: Sequence[str] = ()
    needs: Sequence[str] = ()
    text: str = ""
    command: str = ""
    if_evidence: str = ""
    unless_evidence: str = ""
    one_of: str = ""
    changes: bool | None = None


def read_step(keys: StepKeys) -> StepRule:
    """Raises a ValueError whose message begins with the name of the key at fault, and a colon."""
    if not (keys.causes and keys.text):
        raise ValueError(f"{'text' if keys.causes else 'causes'}: is missing")
    if keys.command and keys.changes is None:
        raise ValueError("changes: is missing; say with true or false whether the command alters anything")
    _check_template("text", keys.text, check_text)
    _check_template("command", keys.command, check_command)
    needs = _chosen("needs", keys.needs, NEEDS)
    if _CALLS_THE_API.search(keys.command):
        needs |= {"api"}
    if keys.changes:
        needs |= {"ongoing"}
    return StepRule(
        frozenset(keys.causes),
        keys.text,
        keys.command or None,
        bool(keys.changes),
        _chosen("distributions", keys.distributions, DISTRIBUTIONS),
        frozenset(keys.components),
        needs,
        _pattern("if_evidence", keys.if_evidence),
        _pattern("unless_evidence", keys.unless_evidence),
        keys.one_of or None,
    )


@cache
def built_in_steps() -> tuple[StepRule, ...]:
    files = sorted(Path(__file__).with_name("steps").iterdir())
    documents = [tomli.loads(file.read_text("utf-8")) for file in files if file.suffix == ".toml"]
    return tuple(read_step(StepKeys(**table)) for document in documents for table in document["step"])


def _check_template(key: str, template: str, check: Callable[[str], None]) -> None:
    if not template.isprintable():
        raise ValueError(f"{key}: must be one line, without tabs or control characters")
    try:
        check(template)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _chosen(key: str, names: Sequence[str], known: Collection[str]) -> frozenset[str]:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {name} is unknown: use {', '.join(known)}")
    return frozenset(names)


def _pattern(key: str, pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern, re.IGNORECASE) if pattern else None
    except re.error as error:
        raise ValueError(f"{key}: no regular expression: {error}") from None
