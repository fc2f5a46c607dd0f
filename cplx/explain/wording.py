"""Words for summaries."""

import re
from typing import NamedTuple

from cplx import display
from cplx.deferred import regex
from cplx.explain.symptoms import SymptomKind, Symptoms
from cplx.formats.record import text_of
from cplx.model import MILLISECOND, REQUESTS, STATUS, Event, Level
from cplx.store.matching import own_words

_REASON_FIELDS = ("err", "error", "alarm", "panic", "detail", "resourceName", "networkReady", "message")
# A summary quotes a line up to this length, which is four lines of a narrow terminal.
LONGEST_QUOTE = 300
_BARE_ERRORS = ("Error: ", "error: ")
_PREAMBLE = regex(
    r'^(?:"?(?:command failed|Unhandled Error|Error syncing pod, skipping)"?(?:: | err="?)|\S+\.go:\d+: '
    r"|apiserver received an error that is not an metav1\.Status: (?:&?[\w.]+\{[^{}]*\}: )?)+"
)
# A node's condition is printed as a Go struct by older releases, and as JSON by newer ones.
_CONDITION = regex(r'\bmessage"?: ?"?(.+?)"?\}?$', re.IGNORECASE)
# A failed health check also lists all the checks that passed.
_NOISE = regex(r"rpc error: code = \w+ desc = |\[\+\][\w/.-]+ ok(?:\\+n|\s)*|: reason withheld")
# How Go's libraries word a failed operation: `open /a: permission denied`, `dial tcp a:1: i/o timeout`.
_OPERATION = regex(
    r"(?:^|[ \"(])(open|read|write|stat|lstat|mkdir|remove|rename|chmod|chown|mount|fork/exec|exec|lookup"
    r"|(?:dial|listen|accept|read|write) (?:tcp[46]?|udp|unix)|Get|Post|Put|Patch|Delete)"
    r" \\*\"?((?:/|https?://|\[|[\w-]+[.:/])[^\s\"]*?)\\*\"?(?: on \S+?)?:(?= \S)"
)
_SYSTEM_CALL = regex(r"^(?:connect|bind|getsockopt|read|write|accept4): ")
_INDENTED = regex(r"\n(?:\s|goroutine |Usage:)")
_WORD = regex(r"[a-z]{3,}")
_MOST_COMPARED = 12
# gRPC prints an address as a struct, in some releases over several lines.
_GRPC_ADDRESS = regex(r'(?<=failed to connect to )\{\s*(?:"?Addr"?: ")?([^\s",{}]+)(?:[\s",][^{}]*)?\}')
_GRPC_CHANNEL = regex(r"^\[core\] (?:\[Channel [^\]]*\] ?)?")


class GoError(NamedTuple):
    """A chain of Go errors, which ends in the operation that failed."""

    text: str  # the whole chain, on one line
    operation: str | None = None
    target: str | None = None
    error: str | None = None

    def brief(self, longest: int) -> str:
        """Keeps what the process was trying to do and the root of the error, and drops what lies between."""
        if len(self.text) <= longest:
            return shortened(self.text, longest)
        aim, _, rest = self.text.partition(": ")
        if self.operation:
            root = f"{self.operation} {self.target}: {self.error}"
            has_room = len(aim) + len(root) + 2 <= longest and self.operation not in aim.split()
            return shortened(f"{aim}: {root}" if has_room else root, longest)
        has_room = bool(rest) and 3 * len(aim) <= longest
        return f"{aim}: {shortened(rest, longest - len(aim))}" if has_room else shortened(self.text, longest)


def read_error(text: str) -> GoError:
    if operations := list(_OPERATION.finditer(text)):
        last = operations[-1]
        return GoError(text, last[1], last[2], _SYSTEM_CALL.sub("", text[last.end() + 1 :]).strip('"'))
    return GoError(text)


def took(micros: int) -> str:
    return display.duration(micros / MILLISECOND)


def listed(names: list[str], most: int | None = None) -> str:
    """Joins names as in `a, b and c`, or as in `a, b and 3 more`."""
    if most is not None and len(names) > most:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def request_in_words(event: Event) -> str:
    """Its duration and what it asked for, with the client or the slowest step in brackets."""
    what, details = display.headline(event)
    return " ".join(filter(None, (display.duration(event.duration_ms), what, details and f"({details})")))


def full_text(event: Event, chosen_line: str | None = None) -> str:
    """One line of an event's message, with the error that its fields hold."""
    if event.role in REQUESTS:
        text = own_words(event)
    else:
        first, *rest = _message_lines(event)
        if event.component == STATUS:
            details = (
                f"{name} {event.fields[name]}" for name in ("exit_code", "reason") if name in event.fields
            )
            first = ", ".join((first, *(one.replace("_", " ") for one in details)))
        if event.level >= Level.FATAL and _is_a_list_of_reasons(event.message):
            chosen_line = event.message.strip().replace("\n", "; ")
        # An error with no header of its own is read as part of the line before it.
        text = chosen_line or next((one for one in rest if one.startswith(_BARE_ERRORS)), first)
        errors = [text_of(event.fields.get(name)) for name in _REASON_FIELDS]
        errors += _CONDITION.findall(text_of(event.fields.get("condition")))
        text = " ".join(": ".join(filter(None, (text, *errors))).split())
    text = _NOISE.sub("", _PREAMBLE.sub("", _GRPC_CHANNEL.sub("", text)))
    return text.partition(" (possibly because")[0]


def _message_lines(event: Event) -> list[str]:
    return _GRPC_ADDRESS.sub(r"\1", event.message).split("\n")


def _is_a_list_of_reasons(message: str) -> bool:
    """A program may end with several short complaints in one message. A stack or a usage text is indented."""
    return len(message) <= LONGEST_QUOTE and not _INDENTED.search(message)


def shortened(text: str, longest: int, keep_from: int | None = None) -> str:
    """Of a long chain of Go errors, keeps only the end, which is its root, and all from `keep_from` on."""
    shortest = len(text) - (len(text) if keep_from is None else keep_from)
    # Runtimes end every error in "unknown", so the last few words alone may say nothing.
    shortest = max(shortest, longest // 3)
    while len(text) > longest and ": " in text and not text.startswith("x509: "):
        if len(rest := text.partition(": ")[2]) < shortest:
            break
        text = rest
    return (text if len(text) <= longest else f"{text[:longest]}…").rstrip(". ")


def says_the_same(one: str, other: str) -> bool:
    """Whether one quote adds next to no word to the other. Numbers are not counted."""
    own, known = (set(_WORD.findall(text.lower())) for text in (one, other))
    return 4 * len(own - known) <= len(own)


def different_quotes(lines: Symptoms, longest: int, most: int, said: str, *of: SymptomKind) -> list[str]:
    """Quotes the latest lines that add something to what has been said, in the order of time."""
    quotes: list[str] = []
    for event in reversed(lines[-_MOST_COMPARED:].sample(_MOST_COMPARED)):
        quote = root_error(event, longest, *of)
        if len(quotes) < most and not says_the_same(quote, " ".join((said, *quotes))):
            quotes.insert(0, quote)
    return quotes


def also_said(lines: Symptoms, most: int, said: str, *of: SymptomKind) -> str:
    """Sentences to append to a summary, with the lines that add something to it."""
    return "".join(f" Also: {one}." for one in different_quotes(lines, LONGEST_QUOTE // 2, most, said, *of))


def root_error(event: Event, longest: int = 160, *of: SymptomKind) -> str:
    """An event in brief. Of a message with several lines, the one that shows these kinds is taken."""
    lines = [one for of_one in of for one in of_one.lines]
    telling = (text for text in _message_lines(event) if any(one.match(text) is not None for one in lines))
    text = full_text(event, next(telling, None))
    phrases = [phrase.lower() for one in lines for phrase in one.phrases if phrase.lower() in text.lower()]
    brief = read_error(text).brief(longest)
    if not phrases or any(phrase in brief.lower() for phrase in phrases):
        return brief
    return shortened(text, longest, min(map(text.lower().rfind, phrases)))
