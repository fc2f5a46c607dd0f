"""Writes wait for an admission webhook, perhaps until they time out."""

from collections import Counter
from collections.abc import Iterator

from cplx.analysis.explain.causes.webhook_down import next_steps
from cplx.analysis.explain.describe import longest
from cplx.analysis.explain.scene import FAILURE_GAP, GAP, Finding, Scene
from cplx.analysis.explain.signs import TIMEOUTS, Sign, sign_of
from cplx.analysis.explain.spent import has_breakdown, mutating_webhooks, slow_webhook
from cplx.analysis.explain.symptoms import RUN_LENGTH, Symptoms
from cplx.model import SECOND

_METRIC = (
    "See each webhook's latency: kubectl get --raw /metrics | "
    "grep apiserver_admission_webhook_admission_duration_seconds_sum"
)
_UNNAMED = "Traces would name it; from Kubernetes 1.31 they need -v=2."


def find(scene: Scene) -> Iterator[Finding]:
    # Calls that wait out the default timeout of 10 s, one after the other, are that far apart.
    for proof in scene.open(Sign.SLOW_WEBHOOK, Sign.WEBHOOK_TIMEOUT, Sign.WEBHOOK_FAILED).episodes(2 * GAP):
        slow, timeouts = proof.of(Sign.SLOW_WEBHOOK), proof.of(Sign.WEBHOOK_TIMEOUT)
        if not (slow or timeouts):
            continue
        writes = _writes_around(scene, proof)
        if len((slow | writes).once_each()) < RUN_LENGTH and timeouts.moments() < 2:
            continue
        names = Counter(sign_of(event)[1] for event in timeouts.sample())
        for in_role in slow.grouped(slow.roles):
            names.update(filter(None, map(slow_webhook, in_role.sample())))
        name = next((name for name, _ in names.most_common(1)), None)
        why = f"Writes waited for webhook {name}" if name else "Writes waited for an admission webhook"
        why += f", for up to {longest(slow)}" if slow else ""
        why += ", and calls to it timed out." if timeouts else "."
        why += "" if name else f" The audit log does not say which. {_UNNAMED}"
        signs = (Sign.SLOW_WRITE, Sign.FAILED, Sign.HANDLER_TIMEOUT)
        fallout = writes | scene.fallout(proof, *signs)
        if not scene.fallout(proof, Sign.LEASE_TIMEOUT, Sign.ETCD_FAILED):
            fallout |= scene.fallout(proof, Sign.TIMED_OUT)
        yield Finding("slow-webhook", name, why, (*next_steps(name), _METRIC), proof, fallout)


def _writes_around(scene: Scene, proof: Symptoms) -> Symptoms:
    """The slow writes next to it that do not say where their time went."""
    nearby = scene.during(proof.start - FAILURE_GAP, proof.end + FAILURE_GAP, Sign.SLOW_WRITE)
    for episode in (nearby | proof).episodes(GAP):
        writes = episode.of(Sign.SLOW_WRITE)
        if 0 < len(writes) < len(episode) and _are_only_writes_slow(scene, writes):
            return writes
    return nearby[:0]


def _are_only_writes_slow(scene: Scene, writes: Symptoms) -> bool:
    """Storage that slows writes also slows leases and reads."""
    others = scene.fallout(writes, Sign.SLOW_STORAGE, Sign.SLOW_PLAIN, *TIMEOUTS)
    return _time_in(others) * 5 <= _time_in(writes) and not any(map(has_breakdown, writes.sample()))


def find_by_elimination(scene: Scene) -> Iterator[Finding]:
    """Some releases record only a request's total time."""
    for writes in scene.open(Sign.SLOW_WRITE).in_runs().episodes(GAP):
        # Leases are renewed every 2 s, so in a shorter time none need have been tried.
        if writes.end - writes.start < 5 * SECOND or scene.is_start_up(writes):
            continue
        if not _are_only_writes_slow(scene, writes):
            continue
        why = (
            "Only writes were slow, while reads and leases were not. That fits an admission webhook, though "
            f"these lines do not say where the time went; a slow encryption provider fits too. {_UNNAMED}"
        )
        if called := set.intersection(*map(mutating_webhooks, writes.sample())):
            why += f" All of them passed {', '.join(sorted(called))}; validating webhooks are not listed."
        fallout = scene.fallout(writes, Sign.SLOW_WRITE, Sign.SLOW_PLAIN, Sign.HANDLER_TIMEOUT)
        yield Finding("slow-webhook", None, why, (_METRIC, *next_steps(None)), writes, fallout)


def _time_in(symptoms: Symptoms) -> int:
    return int(symptoms.once_each().waits.sum())
