"""Priority and fairness turns requests away with 429."""

from collections.abc import Iterator

from cplx import display
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import SLOW, SLOW_API, TIMEOUTS, Sign
from cplx.formats.record import text_of
from cplx.model import SECOND

_FEWEST = 5
_STEPS = (
    "See which level is full: kubectl get --raw /debug/api_priority_and_fairness/dump_priority_levels",
    "See which flow schema sends the client there: kubectl get flowschemas",
    "Slow the client down, or give its level more nominalConcurrencyShares.",
)


def find(scene: Scene) -> Iterator[Finding]:
    for proof in scene.open(Sign.REJECTED).episodes(2 * GAP):
        rejected = proof.once_each()
        if len(rejected) < _FEWEST or scene.is_start_up(proof):
            continue
        # Slow requests hold their seats, so rejections that follow slowness are its consequence.
        before = scene.during(proof.start - GAP, proof.start, *SLOW, *TIMEOUTS).in_runs()
        if before and before.start < proof.start - SECOND and before.end > proof.start - 2 * SECOND:
            continue
        clients = rejected.clients()
        culprit = next((name for name, count in clients.most_common(1) if 2 * count > len(rejected)), None)
        why = f"The API server rejected {display.count(len(rejected), 'request')} with 429"
        levels = {
            text_of(event.fields.get("apf_pl"))
            for one in proof.grouped(proof.roles)
            for event in one.sample(3)
        }
        why += f" at priority level {', '.join(sorted(levels - {''}))}" if levels - {""} else ""
        if culprit:
            why += (
                f", {clients[culprit]:,} of them from {culprit}. It sends too much, or shares a full level."
            )
        else:
            why += f", from {display.count(len(clients), 'client')}."
        queued = scene.fallout(proof, *SLOW_API)
        fallout = queued.asked_by(culprit) if culprit else queued
        yield Finding("apf-rejection", culprit, why, _STEPS, proof, fallout)
