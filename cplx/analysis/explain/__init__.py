"""From symptoms to incidents, each with its cause."""

from cplx.analysis.explain.incident import Incident, Report
from cplx.store.snapshot import View

__all__ = ["Incident", "Report", "explain"]


def explain(view: View) -> Report:
    return Report((), ("No rule has looked at these logs.",))
