"""From the bytes of a line, however it was saved, to its text."""

import codecs
import re

import orjson

from cplx.deferred import regex
from cplx.formats.record import Json

_COLOUR = regex(r"\x1b\[[0-9;]*[mK]")
_COLOUR_BYTES = regex(_COLOUR.pattern.encode())
_ESCAPED_BRACKETS = regex(r'(\[[a-zA-Z0-9_,;: ."#-]*[a-zA-Z0-9_."#])(?<!map)\[\]')
_ESCAPED_TRACE = regex(r"Trace\[[0-9]+\[\]")
# What other encoders write and orjson refuses: half of a surrogate pair, and numbers that are not finite.
_IRREGULAR = regex(
    r"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<half>\\ud[89a-f][0-9a-f]{2})"
    r"|(?<=[:,\[]) ?(?P<number>NaN|-?Infinity|-?[\d.]+e\+?\d{3,}|-?\d{309,})(?=[,\]}])",
    re.IGNORECASE,
)
MAX_JSON_DEPTH = 200
#: How the control plane's records begin: klog, a line of a Trace, JSON, logrus and capnslog.
RECORD_OPENING = r'[IWEF][0-9]{4} [0-9]|Trace\[[0-9]|\{"|time="|[0-9-]{10} [0-9:.]{15} [A-Z] \|'

#: How any known format or sure envelope begins, roughly.
OPENING_CLUE = (
    rf"{RECORD_OPENING}|(?:time|ts?|level)=|AUDIT: |panic: |fatal error: |Error: |flag provided "
    r"|[A-Z]{4}\[|raft ?[0-9]|==> |\[pod/|\[ *[0-9]+\.|[0-9]{10}\."
)

# Valid UTF-8 stays as it is, and any other byte is read as a Windows editor would have meant it.
_OR_WINDOWS = "cplx-windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_OR_WINDOWS, _as_windows)


def is_blank(line: bytes) -> bool:
    return not line.strip(b" \t\r\n\f\v\0")


def loosely(line: bytes) -> str:
    """Keeps undecodable bytes, since a runtime may cut a line inside a character."""
    return line.decode(errors="surrogateescape").lstrip("\0\ufeff").removesuffix("\r")


def repair(text: str) -> str:
    """Decodes the bytes that `loosely` kept, once the line is whole."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors=_OR_WINDOWS)


def rejoined(parts: list[str]) -> str:
    """The parts of a line, which may have been cut inside a character."""
    return "".join(parts).encode(errors="surrogateescape").decode(errors="surrogateescape")


def as_text(record: bytes) -> str:
    """A record's lines as read, joined with `\\n`."""
    text = record.decode(errors=_OR_WINDOWS).removeprefix("\ufeff")
    return text.removesuffix("\r").replace("\r\n", "\n") if "\r" in text else text


def undecorated(text: str) -> str:
    """Without a terminal's colours, and with plain spaces for those that a web page made unbreakable."""
    return (_COLOUR.sub("", text) if "\x1b" in text else text).replace("\xa0", " ")


def without_colours(data: bytes) -> bytes:
    return _COLOUR_BYTES.sub(b"", data)


def without_bracket_escapes(text: str) -> str:
    """k9s saves `[a]` as `[a[]`. Text such as `[a map[]]` is told from that by its balanced brackets."""
    if "[]" not in text:
        return text
    plain, escapes = _ESCAPED_BRACKETS.subn(r"\1]", text)
    is_escaped = text.count("[") - text.count("]") >= escapes or _ESCAPED_TRACE.search(text)
    return plain if is_escaped else text


def parse_object(text: str) -> Json:
    """The JSON object that is all of this text; empty if there is none or it nests too deeply.

    It may end in a comma, as an item of an array does.
    """
    if not text.startswith("{"):
        return {}
    try:
        found: Json = orjson.loads(text)
    except orjson.JSONDecodeError:
        text = repair(text).removesuffix(",")
        found = _loaded(text) or (text.endswith("}") and _loaded(_IRREGULAR.sub(_regular, text))) or {}
    may_be_deep = len(text) > 2 * MAX_JSON_DEPTH and text.count("{") + text.count("[") > MAX_JSON_DEPTH
    return {} if may_be_deep and _is_too_deep(found) else found


def _loaded(text: str) -> Json | None:
    try:
        found: Json = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return found


def _regular(match: re.Match[str]) -> str:
    return "\ufffd" if match["half"] else "null" if match["number"] else match[0]


def _is_too_deep(found: Json) -> bool:
    level: list[Json | list[object]] = [found]
    for _ in range(MAX_JSON_DEPTH + ("raw" in found and "fields" in found)):  # an export adds a level
        members = (item for one in level for item in (one.values() if isinstance(one, dict) else one))
        level = [item for item in members if isinstance(item, dict | list)]
        if not level:
            return False
    return True
