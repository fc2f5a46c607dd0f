"""`kubectl logs --timestamps` and `--prefix`."""

import re

from cplx.formats.clocks import ISO, parse_dated
from cplx.formats.record import Envelope, Layer, Payload

_TIMESTAMP = re.compile(rf"({ISO})(?: |$)", re.ASCII)
_PREFIX = re.compile(r"\[pod/([^/\s\]]+)/([^\s\]]+)\](?: |$)")
STATIC_COMPONENT = "(?:etcd|kube-apiserver|kube-controller-manager|kube-scheduler)"
_STATIC_POD = re.compile(f"{STATIC_COMPONENT}-(.+)")


def node_of_pod(pod: str) -> str | None:
    """Static pods are named for their node."""
    match = _STATIC_POD.fullmatch(pod)
    return match[1] if match else None


def _peel_timestamp(line: Payload) -> Layer | None:
    match = _TIMESTAMP.match(line.text)
    return Layer(line.text[match.end() :], stamp=parse_dated(match[1])) if match else None


def _peel_prefix(line: Payload) -> Layer | None:
    match = _PREFIX.match(line.text)
    if not match:
        return None
    pod, container = match.groups()
    return Layer(line.text[match.end() :], f"{pod}/{container}", node=node_of_pod(pod), program=container)


TIMESTAMPS = Envelope("timestamps", _peel_timestamp, samples=("2026-03-14T09:26:54.305412873Z {line}",))
PREFIX = Envelope(
    "kubectl-prefix",
    _peel_prefix,
    samples=("[pod/etcd-cp-1/etcd] {line}", "[pod/web-0/app] 2026-03-14T09:26:54.305412873Z {line}"),
)
