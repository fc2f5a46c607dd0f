"""Times as people type them."""

import re
import time
import warnings
from datetime import date, datetime, timedelta, timezone, tzinfo
from datetime import time as time_of_day

import numpy as np

from cplx.arrays import distinct
from cplx.deferred import regex
from cplx.display import UTC, micros_of, moment
from cplx.formats.clocks import YEARS
from cplx.model import DAY, HOUR, MINUTE, SECOND, UsageError
from cplx.store.snapshot import Snapshot, slices

FORMS = "15m, 05:02:08, 2026-07-02 05:02 or 2026-07-02T05:02:08Z"

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_AGO = regex(r"([0-9]{1,6}(?:\.[0-9]+)?)([smhdw])")
_TYPED = regex(
    r"(?P<date>\d{4}-\d\d-\d\d)?(?:(?(date)[T ])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:\.(?P<fraction>\d+))?)? ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_OFFSET = regex(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", re.ASCII)


def parse_zone(name: str) -> tzinfo:
    """Reads a zone's name, an offset such as `+05:30`, or `local`."""
    if name.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if (offset := _OFFSET.fullmatch(name)) and int(offset[2]) < 24 and int(offset[3] or 0) < 60:
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if name == "local":
        return _local_zone()
    # It takes 5 ms to import, and most calls are in UTC.
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f"unknown time zone {name!r}: try Europe/Berlin, +05:30, local or UTC") from None


def _local_zone() -> tzinfo:
    """Returns the zone with its daylight saving rules. `astimezone` would give only today's offset."""
    import tzlocal

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns if the machine sets no zone, which means UTC.
            return tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):
        raise UsageError("cannot tell the local time zone: name it, as in Europe/Berlin or +05:30") from None


def is_ago(text: str) -> bool:
    """Says whether a time counts back from now, as `15m` does."""
    return bool(text.strip()) and not _AGO.sub("", text.strip())


def parse_time(text: str, zone: tzinfo) -> int | time_of_day:
    """Returns a moment, or else a time of day, whose date `occurrence` finds in the logs."""
    text = text.strip()
    if is_ago(text):
        ago = sum(float(number) * _UNITS[unit] for number, unit in _AGO.findall(text))
        return max(0, int(time.time() * SECOND - ago))
    match = _TYPED.fullmatch(text)
    try:
        if not text or not match:
            raise ValueError
        hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
        micros = int((match["fraction"] or "").ljust(6, "0")[:6])
        clock = time_of_day(
            hour, minute, second, micros, parse_zone(match["zone"]) if match["zone"] else zone
        )
        if not match["date"]:
            return clock
        if (day := date.fromisoformat(match["date"])).year not in YEARS:
            raise ValueError
        return micros_of(datetime.combine(day, clock))
    except ValueError:
        raise UsageError(f"{text!r} is not a time: write it like {FORMS}") from None


def occurrence(clock: time_of_day, snapshot: Snapshot) -> int:
    """Dates a time of day on the latest day whose logs cover it, or else nearest to the logs' end."""
    zone = clock.tzinfo or UTC
    if not len(snapshot):
        return micros_of(datetime.combine(datetime.now(zone).date(), clock))
    first, last = int(snapshot.time.min()), int(snapshot.time.max())
    minutes = (
        distinct(np.concatenate([distinct(snapshot.time[part] // MINUTE) for part in slices(len(snapshot))]))
        * MINUTE
    )
    days = {moment(hour * HOUR, zone).date() for hour in distinct(minutes // HOUR).tolist()}
    for day in sorted(days, reverse=True):
        wanted, midnight = (micros_of(datetime.combine(day, face, zone)) for face in (clock, time_of_day()))
        that_day = minutes[np.searchsorted(minutes, midnight) : np.searchsorted(minutes, midnight + DAY)]
        if len(that_day) and that_day[0] <= wanted < that_day[-1] + MINUTE:
            return wanted
    last_day = moment(last, zone).date()
    today, yesterday = (micros_of(datetime.combine(last_day - timedelta(days), clock)) for days in (0, 1))
    return today if today - last <= max(0, first - yesterday) else yesterday


def resolve_time(text: str, zone: tzinfo, snapshot: Snapshot, after: int | None = None) -> int:
    """Returns a moment. `after` is the start of the period that this time ends.

    A time of day is then on the day of that start, or on the next day if that is within 12 hours.
    """
    parsed = parse_time(text, zone)
    if isinstance(parsed, int):
        return parsed
    if after is None:
        return occurrence(parsed, snapshot)
    day = moment(after, parsed.tzinfo or UTC).date()
    today, tomorrow = (micros_of(datetime.combine(day + timedelta(days), parsed)) for days in (0, 1))
    return tomorrow if tomorrow - after <= 12 * HOUR else today


def as_typed(micros: int, zone: tzinfo) -> str:
    """Returns the shortest text that means exactly this moment in a query, whatever `--tz` is."""
    text = moment(micros, zone).isoformat(timespec="microseconds")
    return text[:26].rstrip("0").rstrip(".") + text[26:].replace("+00:00", "Z")
