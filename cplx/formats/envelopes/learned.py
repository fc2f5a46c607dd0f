"""A prefix that no module declares. Whatever stands before a known record is one, and is remembered.

A prefix's *shape* is its text without the parts that change from line to line: the clock, numbers and words
such as `ERROR`. Lines of one shape have one writer. The names in it give the component and the node.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

from cplx.deferred import regex
from cplx.formats.clocks import Stamp, parse_any, stamp_of
from cplx.formats.components import component_named
from cplx.formats.envelopes import aws
from cplx.formats.envelopes.kinds import Fit, Label, Layer, Prefix, Span
from cplx.formats.envelopes.months import month_number
from cplx.formats.envelopes.writers import path_label, pod_label
from cplx.formats.text import OPENING_CLUE
from cplx.sources.paths.names import NAME, static_pod

LONGEST = 300  # characters
_MOST_TRIES = 4  # places in one line at which a record might begin
_MOST_WORDS = 24
_MOST_NAMES = 6  # with more, the prefix is a sentence

_TIME = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_AFTER_PREFIX = regex(
    rf"[ \t\]|>:)](?={OPENING_CLUE}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}T|[A-Z][a-z]{{2}} [ 0-9][0-9] {_TIME}"
    r"|[a-z]+: +[a-z]+: \[[0-9])"
)
_CLOCK = regex(
    rf"(?P<dated>[0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}}[T ]{_TIME}(?: ?(?:Z\b|UTC|[+-][0-9]{{2}}:?[0-9]{{2}}))?"
    r"|(?<![\w.-])1[0-9]{9}(?:\.[0-9]+|(?:[0-9]{3}){0,3})(?![\w.-]))"
    rf"|(?<![\w/-])(?:(?P<name>[A-Z][a-z]{{2}}) +|(?P<month>[0-9]{{2}})-)(?P<day>[0-9]{{1,2}}) (?P<time>{_TIME})"
)
# A number that stands by itself, with its unit. An address has more dots, and is a name.
_NUMBER = regex(
    r"(?<![\w.-])(?<![0-9a-f]::)(?:[0-9]{1,4}(?:[./-][0-9]{1,4}){2}|[+-]?[0-9]+(?:\.[0-9]+)?(?:[mµn]?s)?)(?![\w.-])"
)
_PER_LINE = regex(
    r"(?i)(?<![\w.-])(?:trace|debug|info|notice|warn|warning|err|error|fatal|crit|critical|stdout|stderr|[ap]m"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?![0-9a-f]{12}\b|[0-9a-f]{64}\b)[0-9a-f]{8,})(?![\w.-])"  # an id, unless it is a container's
)
_NO_PREFIX = regex(r'[ \t]\t|\n|\{"')
_END_OF_WORD = regex(r"[^ \t](?=[ \t]|$)|[\]|>:)]")
_THREE_WORDS = regex(r"\s*(?:\S+\s+){2}\S+")
_HOST = regex(rf"({NAME}|[0-9a-f]*:[0-9a-f:]*[0-9a-f]):?")
_PATH = regex(r"[\w./@+~-]+\.log\b[\w.-]*")
_NAME = regex(r"[A-Za-z0-9][\w.-]*")
_NO_HOST = regex(r"[0-9a-f]{12,}|.*\.go")
_GENERATED_POD = regex(r"(.+?)(?:-[bcdfghjklmnpqrstvwxz2-9]{8,10})?-[bcdfghjklmnpqrstvwxz2-9]{5}")
_POD_AND_CONTAINER = regex(
    r"(?=[a-z0-9 -]+-[a-z0-9]{5} )(?:[a-z0-9-]{1,63} )?([a-z][a-z0-9-]{0,62})(?:-[a-z0-9]{8,10})?-[a-z0-9]{5} \1 "
)
_PROGRAM = regex(r"(?:k3s|k0s|rke2|systemd|kernel|containerd)(?:-server|-agent)?(?:\.service)?")


class _Learned(Prefix):
    def peel(self, text: str) -> Layer | None:
        """Only `before_records` and `as_learned` can tell where it ends."""
        return None

    def parts(self, text: str, layer: Layer) -> tuple[int, Span | None, list[Span]]:
        prefix = text[: len(text) - len(layer.payload)]
        clock = _CLOCK.search(prefix)
        start, end = clock.span() if clock else (0, 0)
        numbers = [one.span() for one in _NUMBER.finditer(prefix) if not start <= one.start() < end]
        return len(prefix), clock.span() if clock else None, numbers


LEARNED = _Learned(
    "prefix",
    "",
    fit=Fit.VAGUE,
    samples=(
        "[etcd-cp-1] {line}",  # kubetail
        "kube-system/etcd-cp-1[etcd]: {line}",  # kail
        "etcd-cp-1 etcd {line}",  # stern, three times
        "etcd-cp-1 etcd 03-14 09:26:54 {line}",
        "kube-system etcd-cp-1 etcd 2026-03-14T09:26:54.305412873Z {line}",
        "cp-1: {line}",  # talosctl and pdsh, three times
        "192.0.2.12: {line}",
        "2001:db8::7: {line}",
        "cp-1 {line}",  # oc adm node-logs
        "etcd   | {line}",  # docker compose, for a container with a name
        "* {line}",  # older releases of minikube
        "[2026-03-14 09:26:54.305Z] #608 INFO <cp-1> etcd\t{line}",
    ),
)


def may_precede_a_record(text: str) -> bool:
    return bool(_AFTER_PREFIX.search(text, 0, LONGEST))


def before_records(text: str, *, may_be_padded: bool) -> Iterator[Layer]:
    """The prefixes after which a record might begin, the shortest first."""
    for found in islice(_AFTER_PREFIX.finditer(text, 0, LONGEST), _MOST_TRIES):
        prefix = text[: found.end()].lstrip(" " * may_be_padded)
        # A record in the indented text of another is only quoted there.
        if prefix and not (prefix[0].isspace() or _NO_PREFIX.search(prefix)):
            yield _layer(text, found.end())


def pod_and_container(text: str) -> Layer | None:
    """stern's prefix needs no record to confirm it if the pod is named after its container."""
    found = _POD_AND_CONTAINER.match(text)
    return _layer(text, found.end()) if found else None


def as_learned(text: str, is_known: Callable[[str], bool]) -> Layer | None:
    """The longest prefix of this line whose `form_of` is known."""
    # Most lines have no such prefix, which their first words show at a tenth of the cost.
    start = _start_of(text)
    reach = LONGEST if is_known(opening_of(_shape(start))) else len(start)
    for word in reversed(list(islice(_END_OF_WORD.finditer(text, 0, reach), _MOST_WORDS))):
        shape, rest = _shape(text[: word.end()]), text[word.end() : LONGEST]
        padding = rest[: len(rest) - len(rest.lstrip(" \t"))]
        if word.end() + len(padding) == len(text):  # an empty line may have lost its padding
            padding += " " * _MOST_WORDS
        for width in range(len(padding), -1, -1):
            if is_known(shape + padding[:width]):
                return _layer(text, word.end() + width)
    return None


def _start_of(text: str) -> str:
    """The first three words, in which a clock that begins in the first word ends."""
    words = _THREE_WORDS.match(text, 0, LONGEST)
    return words[0] if words else text[:LONGEST]


def opening_of(shape: str) -> str:
    """The first word of a shape, marked so that it equals no form. It is remembered with the forms."""
    return "\n" + "".join(shape.split()[:1])


def form_of(text: str, layer: Layer) -> str:
    """The shape of this line's prefix, and the spaces that follow it."""
    prefix = text[: len(text) - len(layer.payload)]
    words = prefix.rstrip(" \t")
    return _shape(words) + prefix[len(words) :]


def _layer(text: str, end: int) -> Layer:
    prefix = text[:end].rstrip(" \t")
    return Layer(LEARNED, text[end:], _label(_shape(prefix)), _stamp(prefix))


@lru_cache(maxsize=4096)
def _shape(prefix: str) -> str:
    return " ".join(_PER_LINE.sub("#", _NUMBER.sub("#", _CLOCK.sub("#", prefix, count=1))).split())


def _stamp(prefix: str) -> Stamp | None:
    if not (clock := _CLOCK.search(prefix)):
        return None
    if dated := clock["dated"]:
        return parse_any(float(dated) if dated.replace(".", "", 1).isdigit() and "." in dated else dated)
    month = month_number(clock["name"]) if clock["name"] else int(clock["month"])
    return stamp_of(None, month, int(clock["day"]), clock["time"]) if month else None


@lru_cache(maxsize=4096)
def _label(shape: str) -> Label:
    names = _NAME.findall(shape)
    if not names and "#" not in shape:
        return Label(None)  # a bullet or a quotation mark, which some lines may lack
    if path := _PATH.search(shape):
        return path_label(path[0])._replace(writer=shape)
    if stream := re.search(aws.STREAM, shape):
        group = re.search(aws.GROUP, shape)
        return aws.stream_label(stream[0], group[0] if group else "")
    names = [name for name in names if not _NO_HOST.fullmatch(name)]
    host = names and _HOST.fullmatch(shape.strip("# "))
    if host and not (static_pod(host[1]) or _GENERATED_POD.fullmatch(host[1]) or _is_only_a_program(host[1])):
        return Label(shape, node=host[1])
    return _by_names(names if len(names) <= _MOST_NAMES else [])._replace(writer=shape)


def _by_names(names: list[str]) -> Label:
    """Tools put the wider before the narrower: namespace or node, then pod, then container."""
    for pod, after in zip(names, [*names[1:], ""], strict=False):
        if static := static_pod(pod):
            is_container = after != static.node and re.fullmatch("[a-z][a-z-]+", after)
            return pod_label(pod, after if is_container else "")
        if generated := _GENERATED_POD.fullmatch(pod):
            return Label(program=after or generated[1])
    programs = [name for name in names if component_named(name) or _PROGRAM.fullmatch(name)]
    others = [name for name in names if name not in programs]
    is_host = len(others) == 1 and re.fullmatch(NAME, others[0]) and re.search("[0-9.]", others[0])
    if not programs and len(names) > 1 and names[-2].startswith(f"{names[-1]}-"):
        return Label(program=names[-1])  # the pod is named after its container
    return Label(node=others[0] if is_host else None, program=programs[-1] if programs else None)


def _is_only_a_program(name: str) -> bool:
    """A host may be called `etcd-1`."""
    return bool(_PROGRAM.fullmatch(name) or (component_named(name) and not re.search("[0-9]", name)))
