"""etcd's database is full, and it refuses writes until somebody disarms the alarm."""

from collections.abc import Iterator

from cplx.analysis.explain.scene import FAILURE_GAP, Finding, Scene
from cplx.analysis.explain.signs import RESTARTS, Sign
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import SECOND

_STEPS = (
    "See each member's size and the alarm: etcdctl endpoint status --cluster -w table; etcdctl alarm list",
    "Free space, one member at a time: etcdctl compact REVISION; etcdctl defrag; etcdctl alarm disarm",
    "Find what filled it: kubectl get --raw /metrics | grep -E '^apiserver_(storage|resource)_objects'",
)


def find(scene: Scene) -> Iterator[Finding]:
    for proof in _alarms(scene):
        is_over = any("disarmed" in event.message for event in proof[-5:].sample())
        why = "etcd's database reached its quota, so writes failed"
        why += (
            " until the alarm was disarmed." if is_over else ". These lines do not show the alarm disarmed."
        )
        # A full database refuses at once, so waiting is another fault, except for the repair's.
        fallout = scene.fallout(proof, Sign.FAILED, Sign.LEASE_LOST, *RESTARTS)
        for repair in scene.fallout(proof, Sign.DEFRAGMENT).episodes(SECOND):
            fallout |= repair | scene.fallout(repair)
        yield Finding("quota-exceeded", None, why, _STEPS, proof, fallout)


def _alarms(scene: Scene) -> Iterator[Symptoms]:
    """etcd's own log may have nothing between raising the alarm and disarming it, however long that takes."""
    pending = None
    for episode in scene.open(Sign.NO_SPACE).episodes(FAILURE_GAP):
        if pending and all("disarmed" in event.message for event in episode.sample(3)):
            pending |= episode
            continue
        if pending:
            yield pending
        pending = episode
    if pending:
        yield pending
