"""What `explain` hands back."""

from dataclasses import dataclass

from cplx.model import SECOND

MOST_EVIDENCE = 20


@dataclass(frozen=True)
class Incident:
    """One fault with its consequences. Its texts quote the logs, so they are not `safe` yet."""

    cause: str
    start: int
    end: int
    summary: str
    culprit: str | None
    victims: tuple[str, ...]  # the clients and components that suffered, worst first
    evidence: tuple[int, ...]  # snapshot rows from within the incident, in time order
    next_steps: tuple[str, ...]

    @property
    def whole_seconds(self) -> tuple[int, int]:
        """The start and the exclusive end of a filter that takes in all of it."""
        return self.start // SECOND * SECOND, (self.end // SECOND + 1) * SECOND


def split_step(step: str) -> tuple[str, str]:
    """A next step's words, and the command that follows its first colon, if any."""
    words, _, command = step.partition(": ")
    return words + (":" if command else ""), command


@dataclass(frozen=True)
class Report:
    incidents: tuple[Incident, ...]  # in time order
    blind_spots: tuple[str, ...]  # what these logs could not have shown
