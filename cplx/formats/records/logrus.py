"""logrus and other `key=value` lines, as from k3s, kine and containerd."""

from itertools import islice

from cplx.deferred import regex
from cplx.formats import gotext
from cplx.formats.clocks import parse_any
from cplx.formats.record import Format, Payload, Record
from cplx.model import LEVEL_NAMES, Level, Role

SLOW_SQL = "Slow SQL"
STARTS = ("Starting k3s v", "Starting rke2 v")

_PAIRS = regex(r'(?:(?:time|ts|t)=(?:"[^"]+"|\S+) (?:level|lvl|caller)=|level=[A-Za-z]+ \w+=)')
_FIRST_TIME = regex(r"(?:level=[A-Za-z]+ )?(?:time|ts|t)=([0-9]{4}-[\w:.+-]+) ")
_OTHER_TIME = regex(r"\b(?:time|ts)=")
_ON_TERMINAL = regex(r"(TRAC|DEBU|INFO|WARN|ERRO|FATA|PANI)\[([^\]]{4,40})\] ")
_LEVEL_BY_START = {name[:4].upper(): level for name, level in LEVEL_NAMES.items()}
_TOTAL_TIME = regex(r"total time: ([0-9.hmnuµ]{1,40}s)")
_NEXT_KEY = regex(r" [\w.-]+=")
_MESSAGE_END = regex(rf'(?<!\\)"(?=$|{_NEXT_KEY.pattern})')
_MOST_ENDS = 8  # each try reads the rest of the line


def _decode(first: Payload, rest: list[str]) -> Record:
    if header := _ON_TERMINAL.match(first.text):
        record = Record(first.text[header.end() :], parse_any(header[2]), _LEVEL_BY_START[header[1]])
    else:
        fields = gotext.pairs(first.text, keep_first=True) or _damaged_pairs(first.text)
        stamp = parse_any(fields.pop("time", None) or fields.pop("ts", None) or fields.pop("t", None))
        level = LEVEL_NAMES.get((fields.pop("level", "") or fields.pop("lvl", "")).lower())
        record = Record(fields.pop("msg", first.text), stamp, level, fields.pop("caller", None), fields)
    if record.message.startswith(SLOW_SQL):
        total = _TOTAL_TIME.search(record.message)
        record.duration_ms = gotext.duration_ms(total[1] if total else record.fields.get("duration"))
        record.role = Role.SLOW_SQL
    elif record.level is Level.FATAL:
        record.role = Role.CRASH
    elif record.message.startswith(STARTS):
        record.role = Role.START
    return record


def _place_of_time(line: Payload) -> tuple[int, int] | None:
    """Only the digits tell whether a start is that of k3s."""
    time = _FIRST_TIME.match(line.text)
    is_plain = time and not _OTHER_TIME.search(line.text, time.end()) and "Starting " not in line.text
    return time.span(1) if time and is_plain else None


def _damaged_pairs(text: str) -> dict[str, str]:
    """Reads a line that was cut short, or whose message holds quotes that are not escaped."""
    head, has_message, rest = text.partition(" msg=")
    fields = gotext.pairs(head, keep_first=True) or {}
    if not has_message:
        return fields
    quoted = gotext.leading_string(rest)
    if quoted and _NEXT_KEY.match(rest, quoted[1]):  # the cut is in a later field, which stays in sight
        return fields | {"msg": quoted[0] + rest[quoted[1] :]}
    if not rest.startswith('"'):
        return fields | {"msg": rest}
    for end in islice(_MESSAGE_END.finditer(rest, 1), _MOST_ENDS):
        if (later := gotext.pairs(rest, end.end(), keep_first=True)) is not None:
            return later | fields | {"msg": gotext.unescape(rest[1 : end.start()])}
    return fields | {"msg": gotext.unescape(rest[1:])}


LOGRUS = Format(
    "logrus",
    lambda line: _PAIRS.match(line.text) or _ON_TERMINAL.match(line.text),
    _decode,
    opening=r"(?:time|ts?|level)=|[A-Z]{4}\[",
    time_place=_place_of_time,
    samples=(
        'time="2026-03-14T09:26:54Z" level=info msg="Slow SQL (started: 2026-03-14 09:26:52.6 +0000 UTC '
        'm=+45.400000001) (total time: 1.4s): INSERT INTO kine(...)"',
        'time="2026-03-14T09:26:55Z" level=warning msg="Slow SQL: SELECT 1" duration=1.5s',
        'time="2026-03-14T11:26:55.5+02:00" level=error msg="failed to \\"pull\\"" error="no such image"',
        'time="2026-03-14T09:26:56Z" level=info msg="Starting k3s v1.31.4+k3s1 (a562d090)"',
        'level=warn ts=2026-03-14T09:26:57.25Z caller=sync.go:17 msg="cache is stale" age=31',
    ),
)
