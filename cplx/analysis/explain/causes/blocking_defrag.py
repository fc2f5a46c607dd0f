"""A member serves nothing while it defragments its database."""

from collections.abc import Iterator

from cplx.analysis.explain.causes.slow_disk import disk_signs
from cplx.analysis.explain.describe import longest
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import ELECTION, FALLOUT, SLOW, TIMEOUTS, Sign
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import MILLISECOND, MINUTE, SECOND

_STEPS = (
    "Find what runs `etcdctl defrag`: a CronJob, a timer or an operator. kubectl get cronjobs -A",
    "Defragment one member at a time, the leader last, and only when it frees much: compare dbSize with "
    "dbSizeInUse in etcdctl endpoint status --cluster -w json",
)
_NOTICEABLE = 300 * MILLISECOND


def find(scene: Scene) -> Iterator[Finding]:
    lines = scene.open(Sign.DEFRAGMENT)
    for of_member in lines.grouped(scene.members.of(lines)):
        for proof in _defragmentations(of_member):
            start, end = proof.start, proof.end
            if end - start < _NOTICEABLE or disk_signs(scene, start - GAP, start - SECOND):
                continue
            # The leader's heartbeats and a member's syncs queue behind the same lock and disk.
            signs = (*FALLOUT, *ELECTION, Sign.LATE_HEARTBEAT, Sign.SLOW_SYNC)
            fallout = scene.fallout(proof, *signs)
            if fallout.of(*SLOW).in_runs() or fallout.of(*TIMEOUTS):
                member = scene.members.busiest(proof)
                took = longest(proof) if proof.waits.any() else f"{(end - start) / SECOND:.1f}s"
                why = f"For {took} {member.label} served nothing, while it defragmented its database."
                fallout |= scene.during(end, end + GAP, Sign.LEASE_LOST)
                yield Finding("blocking-defrag", member.name, why, _STEPS, proof, fallout)


def _defragmentations(lines: Symptoms) -> Iterator[Symptoms]:
    """The closing line gives the time taken, but not in every release."""
    for episode in lines.episodes(5 * MINUTE):
        yield from episode.episodes(SECOND) if episode.waits.any() else (episode,)
