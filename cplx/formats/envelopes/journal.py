"""`journalctl -o json`."""

from cplx.formats.clocks import parse_any
from cplx.formats.record import Envelope, Layer, Payload, text_of
from cplx.model import Level

# Captured output always has priority 6, so only the others say anything.
_LEVELS = dict.fromkeys("012", Level.FATAL) | {"3": Level.ERROR, "4": Level.WARN, "7": Level.DEBUG}


def _message(value: object) -> str:
    if value is None:
        return "(left out by journalctl: run it with --all)"
    if not isinstance(value, list):
        return text_of(value)
    if all(type(item) is int and 0 <= item < 256 for item in value):
        return bytes(value).decode(errors="surrogateescape")
    return " ".join(map(text_of, value))


def _peel(line: Payload) -> Layer | None:
    entry = line.json
    micros = str(entry.get("__REALTIME_TIMESTAMP"))
    if not (micros.isascii() and micros.isdigit() and len(micros) < 20):
        return None
    host = text_of(entry.get("_HOSTNAME"))
    unit = text_of(entry.get("_SYSTEMD_UNIT")).removesuffix(".service")
    program = text_of(entry.get("SYSLOG_IDENTIFIER")) or text_of(entry.get("_COMM")) or unit
    return Layer(
        _message(entry.get("MESSAGE")),
        f"{host} {program} {entry.get('_PID')}",
        parse_any(int(micros)),
        host or None,
        program or None,
        _LEVELS.get(text_of(entry.get("PRIORITY"))),
        is_partial=entry.get("_LINE_BREAK") == "line-max",
    )


JOURNAL_JSON = Envelope(
    "journal-json",
    _peel,
    samples=(
        '{"MESSAGE":"{json}","__REALTIME_TIMESTAMP":"1773480414305412","_HOSTNAME":"cp-1","_PID":"8",'
        '"SYSLOG_IDENTIFIER":"k3s","PRIORITY":"6"}',
    ),
    is_json=True,
)
