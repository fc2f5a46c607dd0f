"""`cplx explain`."""

import shutil
import textwrap
from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from cplx import display
from cplx.analysis.explain import Incident, Report, explain, split_step
from cplx.cli import console
from cplx.cli.call import Call
from cplx.display import encodable
from cplx.model import MILLISECOND, Event
from cplx.query.syntax import quote
from cplx.query.times import as_typed
from cplx.store.reading import events, places_of
from cplx.store.snapshot import Snapshot

_NARROWEST, _WIDEST = 60, 120


def report(call: Call, as_json: bool) -> int:
    with call.opened() as loader:
        view = call.load(loader)[0]
        found = explain(view)
        if as_json:
            console.write_json(_as_json(found, view.snapshot))
        elif len(view) or not loader.has_failed:
            console.write_lines(_as_lines(found, len(view), view.snapshot, call))
    return int(loader.has_failed)


def _as_json(found: Report, snapshot: Snapshot) -> list[dict[str, object]]:
    rows = [row for incident in found.incidents for row in incident.evidence]
    places = dict(zip(rows, places_of(snapshot, np.array(rows, np.intp)), strict=True))
    return [_incident_as_json(incident, places) for incident in found.incidents]


def _incident_as_json(incident: Incident, places: dict[int, tuple[str, int]]) -> dict[str, object]:
    return {
        "cause": incident.cause,
        "start": display.rfc3339(incident.start),
        "end": display.rfc3339(incident.end),
        "summary": encodable(incident.summary),
        "culprit": incident.culprit and encodable(incident.culprit),
        "victims": list(map(encodable, incident.victims)),
        "evidence": [
            {"source": encodable(source), "line": line}
            for source, line in map(places.__getitem__, incident.evidence)
        ],
        "next_steps": list(map(encodable, incident.next_steps)),
    }


def _as_lines(found: Report, count: int, snapshot: Snapshot, call: Call) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
    incidents = display.count(len(found.incidents), "incident") if found.incidents else "No incident"
    yield f"{incidents} in {display.count(count, 'event')}."
    for number, incident in enumerate(found.incidents, 1):
        yield ""
        yield f"{number}. {incident.cause}" + (f": {incident.culprit}" if incident.culprit else "")
        yield f"   {_period(incident, call.zone)}"
        yield from _wrapped(incident.summary, width, "   ")
        if incident.victims:
            yield from _wrapped(f"Suffered: {', '.join(incident.victims)}", width, "   ")
        yield "   Evidence:"
        yield from _evidence(list(events(snapshot, incident.evidence)), call.zone, width)
        yield "   Next:"
        for step in (*incident.next_steps, f"See all of it: {_command(incident, call)}"):
            yield from _step(step, width)
    if found.blind_spots:
        yield ""
        yield "What these logs could not have shown:"
        for spot in found.blind_spots:
            yield from _wrapped(spot, width, "   - ")


def _period(incident: Incident, zone: tzinfo) -> str:
    start, end = (display.date_and_clock(time, zone)[:19] for time in (incident.start, incident.end))
    length = display.duration((incident.end - incident.start) / MILLISECOND)
    zone_name = display.moment(incident.end, zone).tzname()
    return f"{start} to {end.removeprefix(start[:11])} {zone_name} ({length})"


def _evidence(lines: list[Event], zone: tzinfo, width: int) -> Iterator[str]:
    has_one_folder = len({event.source.rpartition("/")[0] for event in lines}) == 1
    for event in lines:
        source = event.source.rpartition("/")[2] if has_one_folder else event.source
        place = display.safe(f"{display.clock(event.time, zone)[:8]} {source}:{event.line}")
        words = " ".join(filter(None, (display.duration(event.duration_ms), *display.headline(event))))
        yield from textwrap.wrap(
            display.safe(words[: 2 * width]),
            width,
            initial_indent=f"     {place}  ",
            subsequent_indent=" " * 14,
            max_lines=2,
            placeholder=" ...",
            break_on_hyphens=False,
        ) or [f"     {place}"]


def _command(incident: Incident, call: Call) -> str:
    start, end = incident.whole_seconds
    query = f"time>={quote(as_typed(start, call.zone))} time<{quote(as_typed(end, call.zone))}"
    return display.command_line(call.arguments(), query)


def _step(step: str, width: int) -> Iterator[str]:
    """The command is never wrapped, so that it can be pasted."""
    words, command = split_step(step)
    yield from _wrapped(words, width, "     - ")
    if command:
        yield f"         {command}"


def _wrapped(text: str, width: int, indent: str) -> list[str]:
    rest = " " * len(indent)
    return textwrap.wrap(
        display.safe(text), width, initial_indent=indent, subsequent_indent=rest, break_on_hyphens=False
    )
