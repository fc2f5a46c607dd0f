"""Suggests what could come next in a half-typed query, and offers ready queries about the audit log."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from cplx.deferred import regex
from cplx.model import Level
from cplx.query.predicates import KINDS
from cplx.query.syntax import FIELDS, LATER_FIELDS, OPERATOR, QUOTED, quote

MOST_CHOICES = 50

# The most useful fields come first, each with the operator that usually follows it.
_STARTS = (
    "level>=", "component=", "duration>", "key:", "verb=", "resource=", "namespace=", "client=", "user=",
    "@object=", "@subresource=", "@as=", "status=", "node=", "@member=", "@cluster=", "@size>",
    "is:", "has:", "time>=", "message:", "source:", "pattern=", "caller:", "ip=",
    "trace=", "text~", "raw:", "fields:", "line=", "lines>",
)  # fmt: skip
_FIXED_VALUES = {
    "is": tuple(KINDS),
    "has": tuple(field for field in (*FIELDS, *LATER_FIELDS) if field != "duration_ms"),
    "level": tuple(level.label for level in Level),
    "duration": ("100ms", "500ms", "1s", "5s"),
    "@size": ("10kB", "100kB", "1MB"),
}
_TERM = regex(rf"""(?:{QUOTED}|["'].*|[^\s()"'])+""", re.DOTALL)
_COMPARISON = regex(rf"(@?\w+)({OPERATOR})")
_EARLIER_VALUES = regex(rf"""(?:(?:{QUOTED}|[^,"'])*,)*""")


class Completion(NamedTuple):
    """Any of the choices may replace the text from `start` to the cursor."""

    start: int
    choices: list[str]


def complete(before_cursor: str, values_of: Callable[[str], Iterable[str]]) -> Completion:
    """`values_of` gives a field's values in the logs, the most frequent first."""
    start = len(before_cursor)
    for term in _TERM.finditer(before_cursor):
        if term.end() == len(before_cursor):
            start = term.start() + term[0].startswith("-")
    comparison = _COMPARISON.match(before_cursor, start)
    if not comparison:
        return Completion(start, [name for name in _STARTS if name.startswith(before_cursor[start:])])
    (field, operator), start = comparison.groups(), comparison.end()
    if operator in ("=", "!=") and (earlier := _EARLIER_VALUES.match(before_cursor, start)):
        start = earlier.end()
    typed = before_cursor[start:].strip("\"'").lower()
    values = () if operator == "~" else _FIXED_VALUES.get(field) or values_of(field.lstrip("@"))
    found = list(islice((value for value in values if typed in value.lower()), MOST_CHOICES))
    found.sort(key=lambda value: not value.lower().startswith(typed))
    return Completion(start, list(map(quote, found)))


class ReadyQuery(NamedTuple):
    name: str
    query: str
    by: tuple[str, ...]  # `top` sums up the answer by these fields.


#: These are the questions that operators ask of an audit log every week.
QUESTIONS = (
    ReadyQuery("Who changed what?", "is:write", ("user", "as", "verb", "resource")),
    ReadyQuery(
        "What did people change?",
        'is:write has:user (-user~^system: or has:@as -@as~"^system:")',
        ("user", "as", "verb", "object"),
    ),
    ReadyQuery("Which client is denied what?", "is:denied", ("user", "as", "client", "verb", "resource")),
    ReadyQuery("Who ran exec, attach or port-forward?", "is:exec", ("user", "as", "subresource", "object")),
    ReadyQuery("Who impersonated whom?", "has:@as", ("user", "as")),
    ReadyQuery(
        "Who read Secrets?", "resource=secrets verb=get,list,watch status=200", ("user", "as", "namespace")
    ),
    ReadyQuery(
        "Who uses deprecated APIs?",
        "is:deprecated",
        ("client", "resource", ".annotations.k8s.io/removed-release"),
    ),
    ReadyQuery("Who lists without a limit?", "is:unpaginated", ("client", "resource")),
)
