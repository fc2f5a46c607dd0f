"""Syslog files, and journalctl's `short` family."""

import re

from cplx.formats.clocks import ISO, MONTHS, parse_any, stamp_of
from cplx.formats.record import Envelope, Layer, Payload

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_PREFIX = re.compile(
    r"(?:<[0-9]{1,3}>)?"
    rf"(?:(?P<month>[^\W\d]{{3,5}})\.? +(?P<day>[0-9]{{1,2}}) (?P<clock>{_CLOCK})|(?P<iso>{ISO})"
    rf"|\w{{3}} (?P<full>[0-9-]{{10}} {_CLOCK} [A-Z+0-9-]{{3,5}})"
    r"|(?P<epoch>[0-9]{10}\.[0-9]{6})|(?P<uptime>\[ *[0-9]+\.[0-9]{6}\]))"
    r" (?:(?P<host>[\w.-]+) |(?=[^\s\[:]+\[[0-9]))(?P<program>[^\s\[:]+)(?P<pid>\[[0-9]+\])?:(?: |$)"
)
# journalctl prints months in the user's language. French, German, Spanish, Italian, Portuguese and Dutch:
_FOREIGN_MONTHS = (
    "ene gen", "fév fev", "mär mrt", "avr abr", "mai mag mei", "juin giu",
    "juil lug", "aoû ago", "set", "okt ott out", "", "déc dez dic",
)  # fmt: skip
_MONTHS = MONTHS | {name: n for n, names in enumerate(_FOREIGN_MONTHS, 1) for name in names.split()}
_CONTROL = re.compile(r"#0(11|12|33)")
_HOST_LIKE = re.compile(r"[0-9.-]|localhost")


def _peel(line: Payload) -> Layer | None:
    match = _PREFIX.match(line.text)
    if not match:
        return None
    host, program, pid = match["host"] or "", match["program"], match["pid"]
    if name := match["month"]:
        month = _MONTHS.get(name.lower()[:4]) or _MONTHS.get(name.lower()[:3])
        if not month:
            return None
        stamp = stamp_of(None, month, int(match["day"]), match["clock"])
    elif host and (pid or program == "kernel" or (_HOST_LIKE.search(host) and not match["uptime"])):
        epoch = match["epoch"]
        stamp = parse_any(float(epoch) if epoch else match["iso"] or match["full"])
    else:
        return None  # `<time> fatal error: ...` from `kubectl logs --timestamps`, or a line of dmesg
    text = line.text[match.end() :]
    if "#0" in text:
        text = _CONTROL.sub(lambda code: chr(int(code[1], 8)), text)
    return Layer(text, f"{host} {program} {pid}", stamp, host or None, program)


SYSLOG = Envelope(
    "syslog",
    _peel,
    samples=(
        "Mar 14 09:26:54 cp-1 k3s[812]: {line}",
        "Mär 14 09:26:54.305412 cp-1 k3s[812]: {line}",
        "<30>Mar 14 09:26:54 cp-1 k3s[812]: {line}",
        "Mar 14 09:26:54 k3s[812]: {line}",
        "1773480414.305412 cp-1 k3s[812]: {line}",
        "[  123.456789] cp-1 k3s[812]: {line}",
        "2026-03-14T10:26:54+0100 cp-1 k3s[812]: {line}",
        "2026-03-14T09:26:54.305412+00:00 cp-1 k3s: {line}",
    ),
    indents_continuations=True,
)
