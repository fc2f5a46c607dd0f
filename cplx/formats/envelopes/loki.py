"""What `logcli` returns from Loki, by default newest first."""

import re

from cplx.formats import gotext
from cplx.formats.clocks import ISO, parse_any
from cplx.formats.envelopes.kubectl import node_of_pod
from cplx.formats.record import Envelope, Json, Layer, Payload, object_of, text_of

_NODE_LABELS = ("node_name", "node", "k8s_node_name", "hostname", "host")
_PROGRAM_LABELS = ("container", "k8s_container_name", "unit", "component", "app", "service_name")
_LABEL = rf"(\w+)=({gotext.QUOTED})"
_TEXT_PREFIX = re.compile(rf"({ISO}) \{{((?:{_LABEL}(?:, )?)*)\}} ", re.ASCII)


def _layer(text: str, labels: Json, time: object) -> Layer:
    def first(names: tuple[str, ...]) -> str | None:
        return next(filter(None, (text_of(labels.get(name)) for name in names)), None)

    # Loki guesses a level line by line, which would tear a record apart.
    writer = str(sorted(item for item in labels.items() if not item[0].endswith("level")))
    node = first(_NODE_LABELS) or node_of_pod(text_of(labels.get("pod")))
    program = first(_PROGRAM_LABELS)
    return Layer(
        text.removesuffix("\n"), writer, parse_any(time), node, program and program.removesuffix(".service")
    )


def _peel_json(line: Payload) -> Layer | None:
    text = line.json.get("line")
    if not isinstance(text, str) or "timestamp" not in line.json:
        return None
    return _layer(text, object_of(line.json.get("labels")), line.json["timestamp"])


def _peel_text(line: Payload) -> Layer | None:
    match = _TEXT_PREFIX.match(line.text)
    if not match:
        return None
    labels = {name: gotext.unescape(value[1:-1]) for name, value in re.findall(_LABEL, match[2])}
    return _layer(line.text[match.end() :], labels, match[1])


LOKI_JSON = Envelope(
    "loki",
    _peel_json,
    samples=('{"labels":{"pod":"etcd-cp-1"},"line":"{json}","timestamp":"2026-03-14T10:26:54.3+01:00"}',),
    is_json=True,
    may_run_backwards=True,
)
LOKI_TEXT = Envelope(
    "loki",
    _peel_text,
    samples=('2026-03-14T09:26:54Z {node="cp-1", job="a"} {line}',),
    may_run_backwards=True,
)
