"""The container runtime's files under /var/log/pods."""

import re

from cplx.formats.clocks import ISO, parse_dated
from cplx.formats.record import Envelope, Layer, Payload

_PREFIX = re.compile(rf"({ISO}) (stdout|stderr) ([PF])(?::\S*)?(?: |$)", re.ASCII)


def _peel(line: Payload) -> Layer | None:
    match = _PREFIX.match(line.text)
    if not match:
        return None
    return Layer(line.text[match.end() :], match[2], parse_dated(match[1]), is_partial=match[3] == "P")


CRI = Envelope(
    "cri",
    _peel,
    samples=("2026-03-14T09:26:54.305412873Z stderr F {line}", "2026-03-14T17:26:54.3+08:00 stdout F {line}"),
)
