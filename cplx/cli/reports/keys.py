"""`cplx keys`."""

from cplx import display
from cplx.analysis.keys import KeyFinder
from cplx.cli import console
from cplx.cli.call import Call


def report(call: Call, text: str, limit: int, as_json: bool) -> int:
    with call.opened() as loader:
        finder = KeyFinder(call.load(loader)[0])
    found = finder.search(text, limit)
    if as_json:
        console.write_json(
            [
                {"key": one.key, "score": one.score, "events": one.events, "max_ms": one.worst_ms}
                for one in found
            ]
        )
    elif found:
        rows = (
            f"{one.score:5.0f} {one.events:6} {display.duration(one.worst_ms):>6} {one.key}" for one in found
        )
        console.write_lines(["score events  worst key", *rows])
    else:
        console.say(f"no match among {display.count(len(finder), 'key')}")
    return int(loader.has_failed)
