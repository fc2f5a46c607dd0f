"""`cplx trace`."""

import shutil
from collections.abc import Iterator
from datetime import tzinfo

from cplx import display
from cplx.analysis.links import find_request
from cplx.analysis.waterfall import Waterfall, waterfall
from cplx.cli import console
from cplx.cli.call import Call
from cplx.export import bars, shapes


def report(call: Call, wanted: str, as_json: bool) -> int:
    with call.opened() as loader:
        view = call.load(loader)[0]
    row = find_request(
        view.snapshot, view.rows, wanted.removeprefix("Trace[").removeprefix("trace[").rstrip("]:")
    )
    chart = None if row is None else waterfall(view.snapshot, row)
    if chart is None:
        console.say(
            f"no trace id or audit id here is {display.safe(wanted)}; `cplx export -q has:trace` lists traces"
        )
    if as_json:
        linked = [
            shapes.as_json(event) | {"link": "exact" if link.is_exact else "probable", "reason": link.reason}
            for link, event in (chart.linked if chart else ())
        ]
        console.write_json({"event": chart and shapes.as_json(chart.event), "linked": linked})
    elif chart:
        console.write_lines(_lines(chart, call.zone))
    return int(loader.has_failed)


def _lines(chart: Waterfall, zone: tzinfo) -> Iterator[str]:
    event, glyphs = chart.event, bars.UNICODE if console.can_show_unicode() else bars.ASCII
    yield shapes.as_line(event, zone)
    ids = {"trace": event.trace and event.trace.id, "audit id": event.audit_id}
    yield ", ".join(f"{name} {value}" for name, value in ids.items() if value)
    yield f"{event.source}:{event.line}"
    yield ""
    yield from bars.waterfall_lines(chart, shutil.get_terminal_size((100, 0)).columns, glyphs)
    if chart.linked:
        yield ""
        yield "Linked (= exact, ? probable):"
    for link, other in chart.linked:
        yield f"{'=' if link.is_exact else '?'} {shapes.as_line(other, zone)[11:]}"
        yield f"    {link.reason}; {other.source}:{other.line}"
    if chart.notes:
        yield ""
        yield from chart.notes
