"""Asks for a time, and puts the cursor there."""

from cplx.model import UsageError
from cplx.query.times import FORMS, resolve_time
from cplx.ui import theme
from cplx.ui.editor import Editor
from cplx.ui.lines import Line, span
from cplx.ui.panels.base import Bindings, Hints, Panel, ViewPanel
from cplx.ui.session import Session

_PROMPT = " go to "


class GoToTime(ViewPanel):
    editor: Editor

    def __init__(self, session: Session, stack: list[Panel]) -> None:
        super().__init__(session, stack)
        self.editor = Editor()
        self._is_refused = False

    def bindings(self) -> Bindings:
        return {"enter": self._go, "escape": self.close}

    def hints(self) -> Hints:
        return [("Enter", "go"), ("Esc", "cancel")]

    def edited(self) -> None:
        self._is_refused = False

    def draw(self, width: int, height: int) -> list[Line]:
        return self.below.draw(width, height)

    def query_lines(self, width: int) -> list[Line]:
        advice = span(f"no time: try {FORMS}", theme.ERROR) if self._is_refused else span(FORMS, theme.DIM)
        return [
            [span(_PROMPT, theme.KEY), *self.editor.draw(width - len(_PROMPT))],
            [span(" " * len(_PROMPT)), advice],
        ]

    def _go(self) -> None:
        try:
            moment = resolve_time(self.editor.text, self.session.zone, self.listing.snapshot)
        except UsageError:
            self._is_refused = True
            return
        self.session.move(self.listing.position_at(moment))
        self.close()
