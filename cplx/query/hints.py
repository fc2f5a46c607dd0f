"""Gives advice on a valid query that may not say what was meant.

Such queries are common, because a word that is not a known field is searched as text.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from cplx.deferred import regex
from cplx.display import safe
from cplx.model import UsageError
from cplx.query.editing import terms
from cplx.query.predicates import compile_node
from cplx.query.syntax import (
    FIELDS,
    LATER_FIELDS,
    OPERATOR,
    Comparison,
    Node,
    Words,
    field_meant,
    field_spelled_like,
    leaves,
    parse,
    quote,
    written_field,
)
from cplx.store import labels
from cplx.store.reading import events
from cplx.store.search import contains
from cplx.store.snapshot import Snapshot, slices

_LIKE_A_COMPARISON = regex(rf"([A-Za-z_][\w.-]{{1,40}}?)(==|{OPERATOR})(?!//)(.+)", re.DOTALL)
_OTHER_LANGUAGES = {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not"}
_UNITS = ("ms", "s", "m", "kb", "mb", "gb")
_ROWS_AT_ONCE, _SAMPLED_RECORDS, _MOST_OFFERED = 1 << 15, 100, 5


class QueryTrial(NamedTuple):
    """Tries other spellings of a query on the logs, so that a hint suggests only what finds something."""

    snapshot: Snapshot
    zone: tzinfo

    def finds(self, query: str) -> bool:
        try:
            select = compile_node(parse(query), query, self.zone).select
            parts = slices(len(self.snapshot), _ROWS_AT_ONCE)
            return any(select(self.snapshot, np.arange(part.start, part.stop)).any() for part in parts)
        except UsageError:
            return False

    def values(self, field: str) -> list[str]:
        """Returns the field's values, the most frequent first."""
        counts: dict[str, int] = {}
        for part in slices(len(self.snapshot)):
            for name, count in (
                labels.labels(self.snapshot, field, np.arange(part.start, part.stop)).counts().items()
            ):
                counts[name] = counts.get(name, 0) + count
        return sorted(counts, key=lambda name: -counts[name])

    def own_fields(self, word: str) -> list[str]:
        """Returns the fields of a sample of the records that hold the word. Each begins with a dot."""
        for part in slices(len(self.snapshot), _ROWS_AT_ONCE):
            rows = np.arange(part.start, part.stop)
            if len(rows := rows[contains(self.snapshot, rows, word)]):
                sample = events(self.snapshot, rows[:: len(rows) // _SAMPLED_RECORDS + 1], numbered=False)
                return list(dict.fromkeys(path for event in sample for path in _paths(event.fields, 3)))
        return []


def hints(text: str, tree: Node, trial: QueryTrial | None, *, found_nothing: bool) -> list[str]:
    nodes, required = list(leaves(tree, negated=True)), terms(text)
    found = []
    for node, following in zip(nodes, [*nodes[1:], None], strict=True):
        written = text[node.start : node.end]
        hint = _habit(node, following)
        # A term that every match must meet cannot be the mistake if the query has a match.
        may_be_idle = found_nothing or node not in required
        if not hint and _may_be_mistyped(node):
            if not trial:
                hint = _no_field(node, written, None) if found_nothing else _misspelled(node)
            elif may_be_idle and not trial.finds(written):
                hint = _no_field(node, written, trial) or _no_value(node, written, trial)
        found += [safe(hint)] if hint else []
    is_one_phrase = len(nodes) == 1 and isinstance(nodes[0], Words) and nodes[0].start == 0
    has_words = any(isinstance(node, Words) for node in nodes)  # Without words it is surely a query.
    if found_nothing and has_words and not is_one_phrase and not found:
        found.append(f"to search for these words as text, quote them: {quote(text.strip(), always=True)}")
    return found


def _bare_word(node: Node | None) -> str:
    return node.text if isinstance(node, Words) and not node.is_quoted else ""


def _habit(node: Node, following: Node | None) -> str | None:
    """Spots the syntax of other languages: `level >= warn`, `verb==get`, `a || b`, `duration>1 s`."""
    word, next_word = _bare_word(node), _bare_word(following)
    if isinstance(node, Comparison):
        field, value = written_field(node.field), node.values[0]
        if node.operator == "=" and value.startswith("="):
            return f"{field}== looks for a value that begins with =; did you mean {field}=?"
        if node.operator == "=" and value.startswith("~"):
            return f"{field}=~ looks for a value that begins with ~; did you mean {field}~?"
        if node.operator[0] in "<>" and value[-1:].isdigit() and next_word.lower() in _UNITS:
            return f"after a space, {next_word} is searched as text; did you mean {value}{next_word}?"
    if (symbol := re.match(OPERATOR, next_word)) and (
        written_field(word) in (*FIELDS, *LATER_FIELDS) or word[:1] == "."
    ):
        meant = written_field(word) + symbol[0]
        return f"with a space after it, {word} is searched as text; did you mean {meant}?"
    if word in _OTHER_LANGUAGES:
        return f"{word} is searched as text; did you mean {_OTHER_LANGUAGES[word]}?"
    if re.match(r"![@.A-Za-z]", word):
        return f"{word} is searched as text; to leave something out, write -{word[1:]}"
    return None


def _misspelled(node: Node) -> str | None:
    match = _LIKE_A_COMPARISON.fullmatch(_bare_word(node))
    if not match or not (field := field_spelled_like(match[1])):
        return None
    return f"{match[1]} is not a field, so it is searched as text; did you mean {field}{match[2]}{match[3]}?"


def _may_be_mistyped(node: Node) -> bool:
    if isinstance(node, Comparison):
        is_label = node.field.lstrip("@") in labels.FIELDS and node.field not in ("level", "pattern")
        return node.field[0] == "." or (is_label and node.operator in ("=", ":"))
    return bool(_LIKE_A_COMPARISON.fullmatch(_bare_word(node)))


def _no_field(node: Node, written: str, trial: QueryTrial | None) -> str | None:
    """Suggests a field for `name=web`, and for `.name=web` where no record has that field."""
    if match := _LIKE_A_COMPARISON.fullmatch(_bare_word(node)):
        name, symbol, value = match[1], match[2].replace("==", "="), match[3]
        problem = f"{name} is not a field, so it is searched as text"
    elif trial and isinstance(node, Comparison) and node.field[0] == ".":
        if trial.finds(f"has:{quote(written_field(node.field))}"):
            return None
        name, symbol, value = node.field[1:], node.operator, written[node.value_start - node.start :]
        problem = f"no record here has a field {written_field(node.field)}"
    else:
        return None
    known = [meant] if (meant := field_meant(name)) else []
    choices = [f"{written_field(field)}{symbol}{value}" for field in (*known, f".{name}")]
    if trial:
        own = _like(name, [*trial.own_fields(name.rpartition(".")[2]), *trial.own_fields(value.strip("\"'"))])
        tried = dict.fromkeys([*choices, *(f"{written_field(field)}{symbol}{value}" for field in own)])
        sure = choices[:1] if field_spelled_like(name) else []
        choices = list(dict.fromkeys([*sure, *filter(trial.finds, tried)]))[:2] or choices
    choices = [one for one in choices if one != written]
    return f"{problem}; did you mean {' or '.join(choices)}?" if choices else problem


def _no_value(node: Node, written: str, trial: QueryTrial) -> str | None:
    """Suggests a value for terms like `component=apiserver`, `verb=PUT` and `key:*lease*`."""
    if not isinstance(node, Comparison) or node.field[0] == ".":
        return None
    field, value = node.field, node.values[0]
    if not (present := trial.values(field.lstrip("@"))):
        return f"no event here has a {'user to impersonate' if field == '@as' else field.lstrip('@')}"
    if field == "status" and re.fullmatch("[1-5]xx", value.lower()):
        return f"no event has {written}; did you mean status>={value[0]}00 status<{int(value[0]) + 1}00?"
    part = value.strip("*%")
    if (part != value or node.operator == "=") and any(part.lower() in one.lower() for one in present):
        return f"no event has {written}; did you mean {field}:{quote(part)}, which matches a part?"
    if close := _close(value, present):
        return f"no event has {written}; did you mean {field}={quote(close[0])}?"
    more = ", ..." * (len(present) > _MOST_OFFERED)
    return (
        None
        if field == "key"
        else f"no event has {written}; here it is {', '.join(present[:_MOST_OFFERED])}{more}"
    )


def _like(name: str, paths: list[str]) -> list[str]:
    """Returns the paths that end in the name, or in something close to it."""
    ends = {path: path.rpartition(".")[2].lower() for path in paths}
    name = name.rpartition(".")[2].lower()
    close = _close(name, ends.values())
    found = [path for path, end in ends.items() if end in close or name in end.replace("-", " ").split()]
    return sorted(found, key=lambda path: ends[path] != name)[:_MOST_OFFERED]


def _close(word: str, choices: Iterable[str]) -> list[str]:
    from rapidfuzz import fuzz, process  # It takes 15 ms to import, and most calls need no hint.

    found = process.extract(
        word, list(dict.fromkeys(choices)), scorer=fuzz.ratio, processor=str.lower, score_cutoff=75
    )
    return [choice for choice, _, _ in found]


def _paths(fields: object, depth: int) -> Iterator[str]:
    for name, value in fields.items() if isinstance(fields, dict) and depth else ():
        yield f".{name}"
        yield from (f".{name}{path}" for path in _paths(value, depth - 1))
