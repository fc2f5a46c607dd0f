"""Tools that put the writer's name before each line: stern, talosctl and docker compose."""

import re
from functools import partial

from cplx.formats.clocks import stamp_of
from cplx.formats.envelopes.kubectl import node_of_pod
from cplx.formats.record import Envelope, Layer, Payload, text_of

_NAME = r"[a-z0-9][a-z0-9.-]*"
_COMPOSE = re.compile(r"([\w.-]+?)([-_]\d+)? +\|(?: |$)", re.ASCII)
_TALOS = re.compile(rf"({_NAME}|[0-9a-f]*:[0-9a-f:]+):(?: |$)")
# A container's name starts with a letter, which keeps it apart from the timestamp that may follow.
_STERN = rf"({_NAME}) ([a-z][a-z0-9-]*)(?: |$)(?:(\d\d)-(\d\d) (\d\d:\d\d:\d\d)(?: |$))?"


def _peel_compose(line: Payload) -> Layer | None:
    match = _COMPOSE.match(line.text)
    if not match:
        return None
    service, replica = match.groups()
    return Layer(line.text[match.end() :], f"{service}{replica}", program=service, is_vague=not replica)


def _peel_talos(line: Payload) -> Layer | None:
    match = _TALOS.match(line.text)
    return Layer(line.text[match.end() :], match[1], node=match[1], is_vague=True) if match else None


def _peel_stern(prefix: re.Pattern[str], line: Payload) -> Layer | None:
    match = prefix.match(line.text)
    if not match:
        return None
    pod, container, month, day, clock = match.groups()
    stamp = stamp_of(None, int(month), int(day), clock) if clock else None
    text = line.text[match.end() :]
    return Layer(text, f"{pod} {container}", stamp, node_of_pod(pod), container, is_vague=True)


def _peel_stern_json(line: Payload) -> Layer | None:
    text, pod = line.json.get("message"), text_of(line.json.get("podName"))
    if not isinstance(text, str) or not pod:
        return None
    node, container = text_of(line.json.get("nodeName")), text_of(line.json.get("containerName"))
    return Layer(text.removesuffix("\n"), f"{pod} {container}", node=node or None, program=container or None)


COMPOSE = Envelope("compose", _peel_compose, samples=("etcd-1  | {line}", "etcd | {line}"))
TALOS = Envelope("talos", _peel_talos, samples=("192.0.2.12: {line}", "2001:db8::7: {line}"))
STERN = Envelope(
    "stern",
    partial(_peel_stern, re.compile(_STERN, re.ASCII)),
    samples=("etcd-cp-1 etcd {line}", "etcd-cp-1 etcd 03-14 09:26:54 {line}"),
)
STERN_WITH_NAMESPACE = Envelope(
    "stern",
    partial(_peel_stern, re.compile(f"{_NAME} {_STERN}", re.ASCII)),
    samples=("kube-system etcd-cp-1 etcd 2026-03-14T09:26:54.305412873Z {line}",),
)
STERN_JSON = Envelope(
    "stern",
    _peel_stern_json,
    samples=('{"message":"{json}","nodeName":"cp-1","podName":"etcd-cp-1","containerName":"etcd"}',),
    is_json=True,
)
