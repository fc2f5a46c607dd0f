"""What a fault says about itself in truth.json."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Truth:
    cause: str
    start: str
    end: str
    culprit: str | None
    how: str
