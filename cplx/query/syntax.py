"""Parses query text into a tree. Every node knows its span, so that pickers can edit the text in place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cplx.deferred import regex
from cplx.display import safe
from cplx.model import UsageError

# This list is closed. Any later field is spelled `@name`, so that no old query changes its meaning.
FIELDS = (
    "time", "level", "component", "node", "source", "line", "lines", "message", "caller", "duration",
    "duration_ms", "key", "verb", "resource", "namespace", "status", "client", "user", "ip", "trace",
    "fields", "raw", "text", "pattern",
)  # fmt: skip
LATER_FIELDS = ("@cluster", "@member", "@size", "@object", "@subresource", "@as")
MAX_DEPTH = 50

QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_NAME = rf"""(?:(?<=\.)(?:{QUOTED})|[^\s()"':=!~<>])+"""
OPERATOR = r">=|<=|!=|[:=~<>]"
_COMPARISON = regex(rf"({'|'.join(FIELDS)}|has|is|@\w+|\.{_NAME})({OPERATOR})", re.DOTALL)
_QUOTED_VALUE = regex(QUOTED, re.DOTALL)
_KEYWORD = regex(r"(and|or|not)(?=[\s(]|$)", re.IGNORECASE)
_PLAIN = regex(r"""[^\s()"',\\]+""")


class QueryError(UsageError):
    def __init__(self, problem: str, text: str, column: int) -> None:
        """`column` counts from 0."""
        self.problem, self.column = problem, column
        pointer = " " * len(safe(text[:column])) + "^"
        super().__init__(f"query, column {column + 1}: {safe(problem)}\n  {safe(text)}\n  {pointer}")


@dataclass(frozen=True)
class Node:
    start: int
    end: int


@dataclass(frozen=True)
class Words(Node):
    text: str
    is_quoted: bool


@dataclass(frozen=True)
class Comparison(Node):
    field: str  # It begins with a dot if it is one of the record's own.
    operator: str
    values: tuple[str, ...]
    value_start: int


@dataclass(frozen=True)
class Not(Node):
    operand: Node


@dataclass(frozen=True)
class And(Node):
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Or(Node):
    operands: tuple[Node, ...]


def leaves(node: Node, *, negated: bool) -> Iterator[Node]:
    """Yields the words and comparisons. Those under a `not` are included only if `negated` is set."""
    if isinstance(node, And | Or):
        for operand in node.operands:
            yield from leaves(operand, negated=negated)
    elif not isinstance(node, Not):
        yield node
    elif negated:
        yield from leaves(node.operand, negated=negated)


def comparisons(node: Node, *, negated: bool = True) -> Iterator[Comparison]:
    return (leaf for leaf in leaves(node, negated=negated) if isinstance(leaf, Comparison))


def parse(text: str) -> And | Or:
    """Returns the query's tree. The empty query is an `And` without operands."""
    parser = _Parser(text)
    tree = parser.alternatives(0) if text.strip() else And(0, len(text), ())
    if text[parser.at :].strip():
        raise parser.error("this ) closes nothing")
    return tree


def quote(value: str, *, always: bool = False) -> str:
    """Quotes a value so that it parses back as itself. A phrase that stands alone needs `always`."""
    if not always and _PLAIN.fullmatch(value) and value[0] not in "=<>":
        return value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def all_of(*queries: str) -> str:
    """Returns one query that holds where all of these do."""
    parts = [query.strip() for query in queries if query.strip()]
    return " ".join(f"({part})" if len(parts) > 1 and isinstance(parse(part), Or) else part for part in parts)


def written_field(field: str) -> str:
    """Spells a field for a query: `member` is `@member`, and `.request size` is `."request size"`."""
    if field.startswith(".") and not re.fullmatch(r"[\w./-]+", field[1:]):
        return "." + quote(field[1:], always=True)
    return f"@{field}" if f"@{field}" in LATER_FIELDS else field


def own_field(written: str) -> str:
    """Takes the quotes out of a field's path: `.annotations."a b"` is `.annotations.a b`."""
    return _QUOTED_VALUE.sub(lambda quoted: _unquote(quoted[0]), written)


def _unquote(quoted: str) -> str:
    """Undoes only the escapes of a quote and a backslash. Regular expressions need the others."""
    return re.sub(r'\\(["\\])', r"\1", quoted[1:-1]) if quoted[0] == '"' else quoted[1:-1]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def error(self, problem: str, at: int | None = None) -> QueryError:
        return QueryError(problem, self.text, self.at if at is None else at)

    def _next(self) -> str:
        """Skips spaces, and returns the next character."""
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1
        return self.text[self.at : self.at + 1]

    def _keyword(self) -> str | None:
        self._next()
        match = _KEYWORD.match(self.text, self.at)
        return match[1].lower() if match else None

    def alternatives(self, depth: int) -> And | Or:
        operands = [self._conjunction(depth)]
        while self._keyword() == "or":
            self.at += len("or")
            operands.append(self._conjunction(depth))
        return operands[0] if len(operands) == 1 else Or(operands[0].start, operands[-1].end, tuple(operands))

    def _conjunction(self, depth: int) -> And:
        operands = [self._term(depth)]
        while self._next() not in ("", ")") and (keyword := self._keyword()) != "or":
            self.at += len("and") * (keyword == "and")
            operands.append(self._term(depth))
        return And(operands[0].start, operands[-1].end, tuple(operands))

    def _term(self, depth: int) -> Node:
        first, keyword, start = self._next(), self._keyword(), self.at
        if depth > MAX_DEPTH:
            raise self.error(f"nested more than {MAX_DEPTH} deep")
        if first in ("", ")") or keyword in ("and", "or"):
            raise self.error("a word or a comparison is missing here")
        # `--etcd-servers` and a lone dash are text.
        if keyword == "not" or (first == "-" and self.text[start + 1 : start + 2].strip(" \t-)")):
            self.at += len(keyword or "-")
            operand = self._term(depth + 1)
            return Not(start, operand.end, operand)
        if first == "(":
            self.at += 1
            inner = self.alternatives(depth + 1)
            if self._next() != ")":
                raise self.error("this ( is never closed", start)
            self.at += 1
            return And(start, self.at, (inner,))
        if comparison := _COMPARISON.match(self.text, start):
            return self._comparison(comparison)
        text = self._value(stop_at_comma=False)
        return Words(start, self.at, text, first in "\"'")

    def _comparison(self, match: re.Match[str]) -> Comparison:
        field, operator = match.groups()
        field = own_field(field)
        self.at, values, is_list = match.end(), [], operator in ("=", "!=")
        while True:
            before = self.at
            values.append(self._value(stop_at_comma=is_list))
            if self.at == before:
                raise self.error(f"a value is missing after {self.text[match.start() : before]}")
            if not (is_list and self.text.startswith(",", self.at)):
                return Comparison(match.start(), self.at, field, operator, tuple(values), match.end())
            self.at += 1

    def _value(self, *, stop_at_comma: bool) -> str:
        start, depth = self.at, 0
        if self.text.startswith(('"', "'"), start):
            quoted = _QUOTED_VALUE.match(self.text, start)
            if not quoted:
                raise self.error("this quote is never closed")
            self.at = quoted.end()
            return _unquote(quoted[0])
        for character in self.text[start:]:  # A bracket that opens inside a word also closes inside it.
            if (
                character.isspace()
                or (character == ")" and not depth)
                or (character == "," and stop_at_comma)
            ):
                break
            depth += (character == "(") - (character == ")")
            self.at += 1
        return self.text[start : self.at]


# Other tools, and the logs themselves, have these names for the fields.
_OTHER_NAMES = {
    "@as": ("impersonated", "impersonateduser"),
    "@size": ("bytes",),
    "client": ("agent", "useragent", "user_agent", "ua"),
    "component": ("container", "app", "program", "service", "unit"),
    "duration": ("latency", "took", "dur", "elapsed"),
    "ip": ("addr", "address", "srcip"),
    "level": ("severity", "lvl", "loglevel", "priority"),
    "message": ("msg",),
    "namespace": ("ns",),
    "node": ("host", "hostname"),
    "resource": ("kind",),
    "source": ("file",),
    "status": ("code", "resp"),
    "time": ("ts", "timestamp", "date", "since", "until"),
    "user": ("username",),
    "verb": ("method",),
}
_BY_NAME = {field.lstrip("@"): field for field in (*FIELDS, *LATER_FIELDS, "has", "is")}
_BY_OTHER_NAME = {name: field for field, names in _OTHER_NAMES.items() for name in names}


def field_spelled_like(name: str) -> str | None:
    """Finds the field despite a typo, the wrong case, or an `@` too few or too many."""
    from difflib import get_close_matches  # It takes 10 ms to import, and most calls need no hint.

    name = name.lstrip("@.").lower()
    close = get_close_matches(name, [one for one in _BY_NAME if abs(len(one) - len(name)) <= 1], 1, 0.75)
    return _BY_NAME[close[0]] if close and name not in _BY_OTHER_NAME else None


def field_meant(name: str) -> str | None:
    return _BY_OTHER_NAME.get(name.lstrip("@.").lower()) or field_spelled_like(name)
