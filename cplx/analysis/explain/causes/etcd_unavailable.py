"""etcd did not answer: it was down, frozen, cut off or without a quorum."""

from collections.abc import Iterator

from cplx import display
from cplx.analysis.explain.causes.slow_disk import disk_signs
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import ELECTION, FALLOUT, RESTARTS, SLOW_API, TIMEOUTS, Sign
from cplx.analysis.explain.spent import has_breakdown, waited_for_storage
from cplx.analysis.explain.symptoms import RUN_LENGTH, Symptoms
from cplx.model import APISERVER, ETCD, MILLISECOND, SECOND

_STALL = 3 * SECOND
_STEPS = (
    "Ask every member: etcdctl endpoint health --cluster",
    "On each etcd node, look for a restart, an OOM kill or a paused machine: crictl ps -a --name etcd; "
    "journalctl -k",
    "Ask the API server: kubectl get --raw '/readyz?verbose'",
)


def find(scene: Scene) -> Iterator[Finding]:
    for failures in stalls(scene.open(*SLOW_API, *TIMEOUTS)).episodes(GAP):
        # A slow disk from the outset is the root. One that sets in later is another fault.
        if disk := disk_signs(scene, failures.start, failures.end):
            if disk.start < failures.start + GAP:
                continue
            failures = failures[failures.ends < disk.start]
        if not failures or not _is_widespread(scene, failures):
            continue
        dials = scene.during(failures.start - GAP, failures.end, Sign.ETCD_UNREACHABLE)
        if why := _reason(scene, failures, dials):
            signs = (*FALLOUT, *ELECTION, *RESTARTS, Sign.PEER_LOST, Sign.LATE_HEARTBEAT, Sign.SLOW_SYNC)
            proof = failures | dials
            onset = scene.during(proof.start - GAP, proof.start, Sign.LEADER_LOST, Sign.STOP).written_by(ETCD)
            yield Finding("etcd-unavailable", None, why, _STEPS, proof, onset | scene.fallout(proof, *signs))
    yield from _restarts_without_timeouts(scene)


def stalls(symptoms: Symptoms) -> Symptoms:
    """The requests that timed out, or hung for long."""
    slow = symptoms.of(*SLOW_API)
    return slow[slow.waits >= _STALL] | symptoms.of(*TIMEOUTS)


def _is_widespread(scene: Scene, failures: Symptoms) -> bool:
    """One client's slow requests, or one request that timed out, say nothing about etcd."""
    if failures.of(Sign.ETCD_FAILED).moments() > 1:
        return True
    # The API server did get the controller's request, and could not answer it.
    if failures.of(Sign.LEASE_TIMEOUT) and scene.fallout(failures, Sign.ETCD_FAILED, Sign.HANDLER_TIMEOUT):
        return True
    is_many = len(failures.once_each()) >= RUN_LENGTH and len(failures.clients()) > 1
    return is_many and bool(failures.of(Sign.SLOW_PLAIN, Sign.TIMED_OUT))


def _reason(scene: Scene, failures: Symptoms, dials: Symptoms) -> str | None:
    start, end = failures.start, failures.end
    etcd_lines = scene.during(start - GAP, end + GAP, Sign.START, Sign.LEADER_LOST).written_by(ETCD)
    has_started = bool(etcd_lines.of(Sign.START))
    # A member that logs slow operations all along is alive, whatever has become of another.
    is_alive = scene.during(start, end, Sign.SLOW_STORAGE).moments() >= RUN_LENGTH
    if dials and (has_started or etcd_lines or not is_alive):
        return "etcd took no connections" + (" until it was started again." if has_started else ".")
    if etcd_lines.of(Sign.LEADER_LOST) and is_alive:
        return "etcd's members lost their leader and were slow to agree on one, so calls to it timed out."
    if not scene.has_etcd_log(start, end):
        if not failures.of(Sign.ETCD_FAILED):
            return None
        return "Calls to etcd timed out. Its own log would tell an outage from a stalled disk."
    # The first timeout is logged some seconds into the wait.
    silence = scene.etcd_silence(start if failures.waits.any() else start - _STALL - SECOND, end)
    if is_alive or silence < _STALL:
        return None
    why = (
        f"Requests got no answer, and etcd logged nothing for {display.duration(silence / MILLISECOND)}. "
        "A slow etcd says that it is slow, so this one was frozen or out of reach."
    )
    if failures.of(Sign.ETCD_FAILED):
        return why
    told = [event for event in failures.of(*SLOW_API).sample() if has_breakdown(event)]
    if any(map(waited_for_storage, told)):
        return why
    return None if told else f"{why} No line names etcd, so a stalled API server fits too."


def _restarts_without_timeouts(scene: Scene) -> Iterator[Finding]:
    """A short outage of a lone member, which requests can outwait. Peers would have missed one of several."""
    for dials in scene.open(Sign.ETCD_UNREACHABLE).episodes(2 * GAP):
        around = scene.during(
            dials.start - 2 * GAP, dials.end + GAP, *RESTARTS, Sign.PEER_LOST, accounted=True
        )
        starts = around.of(Sign.START).written_by(ETCD).still_open()
        is_boot = around[around.ends <= dials.start].of(Sign.START).written_by(APISERVER)
        if starts and not is_boot and len(set(scene.members.of(starts).tolist())) == scene.members.count:
            if scene.members.count == 1 and around.of(Sign.PEER_LOST):
                continue
            proof = dials | starts
            why = "etcd took no connections until it was started again."
            fallout = scene.fallout(proof, *FALLOUT, *ELECTION, after=GAP)
            yield Finding("etcd-unavailable", None, why, _STEPS, proof, fallout)
