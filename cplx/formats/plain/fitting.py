"""Which envelope fits a line. The patterns are compiled on demand: most logs need none of them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from cplx.deferred import regex
from cplx.formats.components import component_named
from cplx.formats.envelopes import ENVELOPES, containers, k0s, learned, syslog
from cplx.formats.envelopes.kinds import Fit, JsonWrapper, Layer, Layout, Prefix, Quoting
from cplx.formats.envelopes.shippers import ANY_FIELD, by_any_field, by_field
from cplx.formats.record import Payload
from cplx.formats.records import format_of, generic, klog, panic, refusal
from cplx.formats.text import OPENING_CLUE, parse_object

MAX_KNOWN_PREFIXES = 10_000

WRAPPERS = [one for one in ENVELOPES if isinstance(one, JsonWrapper) and one.fit is not Fit.VAGUE]
QUOTINGS = [one for one in ENVELOPES if isinstance(one, Quoting) and one.fit is not Fit.VAGUE]
LAYOUTS = [one for one in ENVELOPES if isinstance(one, Layout)]
_PREFIXES = [one for one in ENVELOPES if isinstance(one, Prefix) and one.fit is not Fit.VAGUE]
_VAGUE_PREFIXES = [one for one in ENVELOPES if type(one) is Prefix and one.fit is Fit.VAGUE]

#: A line that begins so is in no envelope. `scan.peel` tests the same.
_SURELY_BARE = regex(
    r'[IWEF][0-9]{4} |Trace\[|\{"level":"[^,]{0,13},"ts":|\{"kind":"Event",'
    r'|\{"ts":[0-9][^,]{0,23},"(?:caller|logger)"'
)
_CLOCK = "[0-9]{2}:[0-9]{2}:[0-9]{2}"
_CLUE = rf"{OPENING_CLUE}|\S+ +\| |.{{0,40}}{_CLOCK}\S*\s"
_TEXT_INITIALS = set(range(256)) - {ord("{")}

#: Names the writer of a line, layer by layer. Only lines of one writer form a record.
WriterKey = tuple[str, ...]


def _any_of(patterns: Iterable[str]) -> str:
    """The group `_N` tells which one matched."""
    unnamed = (re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in patterns)
    return "|".join(f"(?P<_{number}>{pattern})" for number, pattern in enumerate(unnamed))


@cache
def any_prefix() -> re.Pattern[str]:
    return re.compile(_any_of(one.pattern for one in _PREFIXES))


@cache
def any_vague_prefix() -> re.Pattern[str]:
    """Only where what follows might confirm it."""
    return re.compile(f"(?:{_any_of(one.pattern for one in _VAGUE_PREFIXES)}){{1,2}}(?={_CLUE})")


@cache
def any_layout() -> re.Pattern[str]:
    return re.compile(_any_of(one.opening for one in LAYOUTS))


@cache
def _clue() -> re.Pattern[str]:
    return re.compile(_CLUE)


def which_of(match: re.Match[str]) -> int:
    return int((match.lastgroup or "")[1:])


def prefix_of(match: re.Match[str]) -> Prefix:
    """For a match of `any_prefix`."""
    return _PREFIXES[which_of(match)]


def outer_layer(line: Payload, outside: WriterKey, known: set[WriterKey], depth: int = 0) -> Layer | None:
    """`known` holds the writers behind vague envelopes that a known format has confirmed, and gains more."""
    if _SURELY_BARE.match(line.text) and not klog.is_quoted_in(line.json):
        return None
    if layer := _certain_layer(line):
        if layer.envelope is syslog.WITHOUT_PID and len(known) < MAX_KNOWN_PREFIXES:
            known.add((*outside, layer.envelope.name, layer.label.writer or ""))
        return layer
    # The longest prefix is the likeliest, but of fields the longest text.
    sign = -1 if line.json else 1
    for layer in sorted(_vague_layers(line, bool(known)), key=lambda layer: sign * len(layer.payload)):
        writer = (*outside, layer.envelope.name, layer.label.writer or "")
        if writer in known:
            return layer
        if (not line.json or _clue().match(layer.payload)) and _confirms(layer, depth):
            if len(known) < MAX_KNOWN_PREFIXES:
                known.add(writer)
            return layer
    return None if line.json else _learned_layer(line, outside, known, depth)


def initials_behind(known: Iterable[WriterKey]) -> set[int]:
    """Returns the bytes with which a line can begin if it has one of these confirmed prefixes."""
    initials = set(b" \t\r\f\v")
    for *outer, name in known:
        envelope = outer[-1] if outer else None
        if envelope == ANY_FIELD.name:
            initials.add(ord("{"))
        elif envelope == learned.LEARNED.name and not name.lstrip().startswith("#"):
            initials.update(name.lstrip().encode(errors="surrogateescape")[:1])
        elif name != learned.LEARNED.name:  # That key only says that some form has been learned.
            initials.update(_TEXT_INITIALS)
    return initials


def _learned_layer(line: Payload, outside: WriterKey, known: set[WriterKey], depth: int) -> Layer | None:
    """A line with a record teaches its prefix. Any other can only have one that was taught, or a pod's."""
    name = (*outside, learned.LEARNED.name)

    def taught(layer: Layer) -> Layer:
        if len(known) < MAX_KNOWN_PREFIXES:
            form = learned.form_of(line.text, layer)
            known.update((name, (*name, form), (*name, learned.opening_of(form))))
        return layer

    if learned.may_precede_a_record(line.text) and format_of(line) in (None, generic.TIMESTAMPED):
        is_after_time = outside[-2:-1] == (containers.TIMESTAMPS.name,)  # a table's columns lie further apart
        for layer in learned.before_records(line.text, may_be_padded=is_after_time):
            if _confirms(layer, depth):
                return taught(layer)
    may_be_known = name in known and format_of(line) in (None, generic.TIMESTAMPED)
    if may_be_known and (as_before := learned.as_learned(line.text, lambda form: (*name, form) in known)):
        return as_before
    of_a_pod = learned.pod_and_container(line.text)
    return of_a_pod and taught(of_a_pod)


def _certain_layer(line: Payload) -> Layer | None:
    if line.json:
        return next(filter(None, (wrapper.peel(line.json) for wrapper in WRAPPERS)), None)
    if match := any_prefix().match(line.text):
        return prefix_of(match).peel(line.text)
    return next(filter(None, (quoting.peel(line.text) for quoting in QUOTINGS)), None)


def _vague_layers(line: Payload, may_be_known: bool) -> Iterator[Layer]:
    if line.json:
        if format_of(line) is generic.JSON:
            wrappers = by_any_field(line.json, lambda text: may_be_known or _clue().match(text))
            yield from filter(None, (wrapper.peel(line.json) for wrapper in wrappers))
        elif klog.is_quoted_in(line.json):
            yield from filter(None, [by_field("msg").peel(line.json)])
    elif klog.is_quoted_by_logrus(line.text):
        yield from filter(None, [k0s.ANY_LOGRUS.peel(line.text)])
    elif may_be_known or any_vague_prefix().match(line.text):
        yield from filter(None, (prefix.peel(line.text) for prefix in _VAGUE_PREFIXES))


def _confirms(layer: Layer, depth: int) -> bool:
    line = Payload(layer.payload, parse_object(layer.payload))
    if (known := format_of(line)) and not known.is_vague:
        return True
    if known is panic.PANIC or known is refusal.REFUSAL:  # may be all that a component wrote
        return component_named(layer.label.program or "") is not None
    inner = outer_layer(line, (), set(), depth + 1) if depth < 2 else None
    if inner and inner.envelope is learned.LEARNED and isinstance(layer.envelope, Prefix):
        return layer.envelope.fit is not Fit.VAGUE  # else the two are one prefix, to be learned whole
    if inner and inner.envelope.fit is Fit.LOOSE and isinstance(inner.envelope, Prefix):
        return _confirms(inner._replace(label=layer.label), depth + 1)
    return inner is not None
