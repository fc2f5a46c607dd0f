"""Trouble that no other rule accounts for."""

from collections.abc import Iterator

from cplx.analysis.explain.causes.slow_etcd import is_warming_up
from cplx.analysis.explain.scene import GAP, Finding, Scene, last_words
from cplx.analysis.explain.signs import SLOW_API, TIMEOUTS, Sign, error_text

_STEPS = (
    "See who waited, on the same logs: cplx top --by client",
    "Check the API server's node for CPU and memory: vmstat 1 5",
    "Add the logs of every etcd member and API server, and the audit log.",
)


def find(scene: Scene) -> Iterator[Finding]:
    runs = scene.open(*SLOW_API).in_runs() | scene.open(Sign.FAILED, *TIMEOUTS).in_runs()
    for proof in (runs | scene.open(Sign.LEASE_LOST, Sign.LEADER_LOST)).episodes(GAP):
        if is_warming_up(scene, proof):
            continue
        if leaderless := proof.of(Sign.LEADER_LOST):
            member = scene.members.busiest(leaderless).label
            why = f"The leader was lost to {member}, and these lines show no other taking over."
        elif failed := proof.of(Sign.FAILED, *TIMEOUTS):
            reason = last_words(error_text(failed.sample(1)[0]))
            why = f"Requests failed: {reason.rstrip('.')}." if reason else "Requests failed."
        elif proof.of(*SLOW_API):
            why = "Requests were slow, and nothing shows that they waited for storage or a webhook."
        else:
            why = "A controller could not renew its lease, and nothing shows why."
        fallout = scene.fallout(proof, *SLOW_API, *TIMEOUTS, Sign.FAILED, Sign.HANDLER_TIMEOUT)
        yield Finding("unknown", None, why, _STEPS, proof, fallout)
