"""Docker's json-file driver, and the records that Fluent Bit and Fluentd make in its likeness."""

from cplx.formats.clocks import parse_any
from cplx.formats.record import Envelope, Layer, Payload, object_of, text_of

_DOCKERS_KEYS = {"log", "stream", "time", "attrs"}


def _peel(line: Payload) -> Layer | None:
    entry = line.json
    text = entry.get("log")
    if not isinstance(text, str) or ("stream" not in entry and "kubernetes" not in entry):
        return None
    stream, stamp = text_of(entry.get("stream")), parse_any(entry.get("time"))
    if entry.keys() <= _DOCKERS_KEYS:
        return Layer(text.removesuffix("\n"), stream, stamp, is_partial=not text.endswith("\n"))
    # A shipper may drop the newline that tells a whole line, and keep the runtime's tag instead.
    is_partial = "P" in (entry.get("logtag"), entry.get("_p")) or entry.get("partial_last") == "false"
    about = object_of(entry.get("kubernetes"))
    pod, node, container = (text_of(about.get(name)) for name in ("pod_name", "host", "container_name"))
    writer = f"{pod} {container} {stream}"
    return Layer(
        text.removesuffix("\n"), writer, stamp, node or None, container or None, is_partial=is_partial
    )


DOCKER = Envelope(
    "docker",
    _peel,
    samples=(
        '{"log":"{json}\\n","stream":"stderr","time":"2026-03-14T09:26:54.305412873Z"}',
        '{"time":"2026-03-14T09:26:54.3Z","stream":"stderr","_p":"F","log":"{json}","kubernetes":{"host":"cp-1"}}',
    ),
    is_json=True,
)
