"""What the command line gives the explorer, and gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from cplx.load.loader import Loader
from cplx.store.snapshot import Snapshot


@dataclass(frozen=True)
class Launch:
    loader: Loader
    first_query: Callable[[Snapshot | None], str]  # with the loaded snapshot, `05:02` gets its date
    zone: tzinfo
    arguments: Sequence[str]  # for `display.command_line`
    unicode: bool = True


@dataclass(frozen=True)
class Outcome:
    query: str
    has_shown_events: bool
    messages: Sequence[str] = ()  # to print once the terminal is restored: failures, where logs were found
    signal: int | None = None
    crash: BaseException | None = None


def run(launch: Launch) -> Outcome:
    raise NotImplementedError
