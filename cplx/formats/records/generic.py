"""Any other JSON or timestamped text, so that HAProxy's or the kernel's log merges by time too."""

import re

from cplx.deferred import regex
from cplx.formats.clocks import MONTHS, Stamp, parse_any, parse_dated, stamp_of
from cplx.formats.record import Format, Json, Payload, Record, Takes, text_of
from cplx.model import HOUR, LEVEL_NAMES, MINUTE, Level

_TIME_KEYS = ("time", "timestamp", "@timestamp", "ts", "t", "date", "datetime", "start_time", "lastTimestamp")
_LEVEL_KEYS = ("level", "severity", "lvl", "log.level", "levelname", "@level", "type")
_MESSAGE_KEYS = ("msg", "message", "@message", "log", "event")

_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:[.,]\d+)?)"
_DATED = regex(
    rf"(?:\[?[A-Z]{{4,7}}[\]:]* +)?\[?(?P<time>\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}"
    r"(?: ?(?:Z|UTC|[+-]\d\d:?\d\d)\b)?)\]?:?\s*",
    re.ASCII,
)
# Syslog without a program's name, and `dmesg -T`.
_BY_MONTH = regex(
    rf"\[?(?:[A-Z][a-z]{{2}} )?(?P<month>[A-Z][a-z]{{2}}) +(?P<day>\d\d?) {_CLOCK}(?: (?P<year>\d{{4}})\b)?\]?\s*",
    re.ASCII,
)
# Web servers and proxies, after the client's address.
_ACCESS = regex(
    rf"(?=(?:[^\s\[]+ ){{0,6}}\[(?P<day>\d\d)/(?P<month>\w{{3}})/(?P<year>\d{{4}}):{_CLOCK}"
    r"(?: (?P<zone>[+-]\d{4}))?\])",
    re.ASCII,
)
_TIME_VALUE = regex(r' ?: ?(?:"([0-9]{4}[-/][^"\\]+)"|([0-9]{10}[0-9.]*)[,}])')
_LEVEL_WORD = regex(r"(?:\S+ +){0,2}?(?:\[([A-Za-z]{4,8})\]|([A-Z]{4,8})\b)")


def _first(members: Json, names: tuple[str, ...]) -> object:
    return next((members[name] for name in names if name in members), None)


def level_in(text: str) -> Level | None:
    """A level among the first words, as `ERROR` or `[warn]`."""
    word = _LEVEL_WORD.match(text[:200])
    return LEVEL_NAMES.get((word[1] or word[2]).lower()) if word else None


def _decode_json(first: Payload, rest: list[str]) -> Record:
    members = first.json
    level = LEVEL_NAMES.get(text_of(_first(members, _LEVEL_KEYS)).lower())
    message = text_of(_first(members, _MESSAGE_KEYS)) or first.text
    return Record(message, parse_any(_first(members, _TIME_KEYS)), level, fields=members)


def _place_of_time_member(line: Payload) -> tuple[int, int] | None:
    name = next((name for name in _TIME_KEYS if name in line.json), None)
    if not (name and text_of(_first(line.json, _MESSAGE_KEYS))) or line.text.count(f'"{name}"') != 1:
        return None
    value = _TIME_VALUE.match(line.text, line.text.index(f'"{name}"') + len(name) + 2)
    return value.span(value.lastindex or 0) if value else None


def _leading_time(text: str) -> re.Match[str] | None:
    if dated := _DATED.match(text):
        return dated
    match = _BY_MONTH.match(text) or _ACCESS.match(text)
    return match if match and match["month"].lower() in MONTHS else None


def _place_of_leading_time(line: Payload) -> tuple[int, int]:
    match = _leading_time(line.text)
    assert match
    starts, ends = zip(*(match.span(name) for name, part in match.groupdict().items() if part), strict=True)
    return min(starts), max(ends)


def _stamp_in(match: re.Match[str]) -> Stamp | None:
    if "time" in match.re.groupindex:
        return parse_dated(match["time"])
    year, month = int(match["year"]) if match["year"] else None, MONTHS[match["month"].lower()]
    stamp = stamp_of(year, month, int(match["day"]), match["clock"])
    if stamp and (zone := match.groupdict().get("zone")):
        stamp = Stamp(stamp.micros - int(zone[:3]) * HOUR - int(zone[0] + zone[3:]) * MINUTE)
    return stamp


def _decode_timestamped(first: Payload, rest: list[str]) -> Record:
    match = _leading_time(first.text)
    assert match
    message = "\n".join([first.text[match.end() :], *rest])
    return Record(message, _stamp_in(match), level_in(match[0]) or level_in(message))


def _decode_plain(first: Payload, rest: list[str]) -> Record:
    return Record("\n".join([first.text, *rest]), level=level_in(first.text))


JSON = Format(
    "json",
    lambda line: True,
    _decode_json,
    is_json=True,
    is_vague=True,
    time_place=_place_of_time_member,
    samples=('{"@timestamp":"2026-03-14T09:26:54.3Z","severity":"ERROR","message":"upstream is down"}',),
)
TIMESTAMPED = Format(
    "timestamped",
    lambda line: _leading_time(line.text),
    _decode_timestamped,
    takes=Takes.INDENTED,
    is_vague=True,
    opening=r"\[?(?:[A-Z]{4,7}[\]:]* +\[?)?\d{4}[-/]|\[?(?:[A-Z][a-z]{2} +){1,2}\d|[^\[]*\[\d\d/",
    time_place=_place_of_leading_time,
    samples=(
        "2026/03/14 09:26:53 http: TLS handshake error from 192.0.2.7:4000: EOF",
        "[Sat Mar 14 09:26:53 2026] nvme nvme0: I/O 12 QID 3 timeout, aborting",
        "2026-03-14 09:26:53,120 ERROR pool exhausted\n  at worker 3",
        "192.0.2.7:4000 [14/Mar/2026:09:26:53.120] api api/cp-1 1/0/5002 0 cD",
    ),
)
# Neither of these is understood. A cut JSON line is told apart so that it joins no other record.
PLAIN = Format("text", lambda line: True, _decode_plain, takes=Takes.INDENTED, is_vague=True, samples=())
DAMAGED_JSON = Format(
    "text", lambda line: line.text.startswith('{"'), _decode_plain, is_vague=True, opening=r"\{", samples=()
)
