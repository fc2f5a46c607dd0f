"""`cplx top`."""

import shutil
from dataclasses import asdict

from cplx.analysis.top import CAVEAT, top
from cplx.cli import console
from cplx.cli.call import Call
from cplx.display import encodable
from cplx.export import bars


def report(call: Call, by: str, limit: int, as_json: bool) -> int:
    with call.opened() as loader:
        rows = top(call.load(loader)[0], by, limit)
    if as_json:
        shapes = [asdict(row).items() for row in rows]
        console.write_json(
            [{name: encodable(v) if isinstance(v, str) else v for name, v in one} for one in shapes]
        )
    elif rows:
        glyphs = bars.UNICODE if console.can_show_unicode() else bars.ASCII
        console.write_lines(bars.top_lines(rows, by, shutil.get_terminal_size((120, 0)).columns, glyphs))
        if by != "pattern":
            console.say(CAVEAT)
    else:
        console.say(f"no event here has a {by}")
    return int(loader.has_failed)
