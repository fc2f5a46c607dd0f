"""Docker's json-file driver."""

from cplx.formats.clocks import parse_any
from cplx.formats.record import Envelope, Layer, Payload, text_of


def _peel(line: Payload) -> Layer | None:
    text = line.json.get("log")
    if not isinstance(text, str) or "stream" not in line.json:
        return None
    stream, stamp = text_of(line.json["stream"]), parse_any(line.json.get("time"))
    return Layer(text.removesuffix("\n"), stream, stamp, is_partial=not text.endswith("\n"))


DOCKER = Envelope(
    "docker",
    _peel,
    samples=('{"log":"{json}\\n","stream":"stderr","time":"2026-03-14T09:26:54.305412873Z"}',),
    is_json=True,
)
