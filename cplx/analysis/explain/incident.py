"""What `explain` hands back."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Report:
    incidents: tuple[Incident, ...]  # in time order
    blind_spots: tuple[str, ...]  # what these logs could not have shown
