"""One event as one row."""

from dataclasses import dataclass
from datetime import tzinfo

from rich.cells import cell_len
from rich.segment import Segment

from cplx import display
from cplx.model import Level
from cplx.store.snapshot import Snapshot
from cplx.ui import theme
from cplx.ui.gists import Gist
from cplx.ui.lines import Line, clipped, cut_start, joined, padded, span, spread, width_of

WIDE = 120


@dataclass(frozen=True)
class RowLayout:
    snapshot: Snapshot
    zone: tzinfo
    width: int
    component_width: int
    node_width: int  # 0 unless there are several nodes

    @classmethod
    def of(cls, snapshot: Snapshot, zone: tzinfo, width: int) -> "RowLayout":
        components = {display.short_component(writer.component) for writer in snapshot.writers}
        nodes = {writer.node for writer in snapshot.writers if writer.node}
        limit = 20 if width >= WIDE else 9
        component_width = min(limit, max(map(cell_len, components), default=0))
        node_width = min(limit, max(map(cell_len, nodes))) if len(nodes) > 1 else 0
        return cls(snapshot, zone, width, component_width, node_width)

    def date(self, row: int) -> str:
        return display.date_and_clock(int(self.snapshot.time[row]), self.zone)[:10]

    def draw(self, row: int, gist: Gist | None, *, gutter: Line, new_date: str = "") -> Line:
        """`new_date` is for a row whose day differs from that of the row above."""
        start = [*gutter, *self._columns(row, has_steps=bool(gist and gist.has_steps))]
        tag = [span(new_date, theme.KEY)] if new_date else []
        room = self.width - width_of(start) - (len(new_date) + 1 if tag else 0)
        return spread([*start, *(_text(gist, room) if gist else [])], tag, self.width)

    def _columns(self, row: int, *, has_steps: bool) -> Line:
        snapshot, writer = self.snapshot, self.snapshot.writer(row)
        level = Level(int(snapshot.columns.level[row]))
        took = display.duration(float(snapshot.columns.duration[row]))
        is_slow = snapshot.is_slow(slice(row, row + 1))[0]
        node = padded(cut_start(writer.node or "", self.node_width), self.node_width) + " "
        component = padded(display.short_component(writer.component), self.component_width)
        return [
            span(display.clock(int(snapshot.time[row]), self.zone) + " "),
            span(level.name[0], theme.LEVELS[level]),
            span(" " + (node if self.node_width else "")),
            span(component, theme.component_style(writer.component)),
            span(f" {took:>6}", theme.BOLD if is_slow else theme.PLAIN),
            span(" ▸ " if has_steps else "   "),
        ]


def _text(gist: Gist, room: int) -> Line:
    """If no match would be in sight, the part of the record that matched takes the place of the details."""
    has_room = width_of(gist.what) + 4 < room
    line = clipped(joined([gist.what, gist.details if has_room else []]), room)
    if not gist.excerpt or any(part.style == theme.MATCH for part in line):
        return line
    before, match = gist.excerpt
    excerpt = [span(cut_start(before, room // 8), theme.DIM), *match]
    return clipped(joined([clipped(gist.what, room // 2), excerpt]), room)


def dimmed(line: Line) -> Line:
    return [Segment(part.text, theme.DIM) for part in line]
