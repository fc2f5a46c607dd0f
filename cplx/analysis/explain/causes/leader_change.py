"""etcd lost its leader, and soon had another."""

import re
from collections.abc import Iterator

from cplx.analysis.explain.causes.etcd_unavailable import stalls
from cplx.analysis.explain.causes.slow_disk import disk_signs
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import ELECTION, FALLOUT, SLOW_API, TIMEOUTS, Sign, sign_of
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import ETCD, SECOND

_NEW_LEADER = re.compile(r"(?:elected leader|changed leader from \w+ to) (\w+)")
# Followers wait 1 to 2 s for a silent leader, so a longer wait had another reason.
_ELECTION_TIME = 4 * SECOND
# A write that went to the old leader times out after this long.
_LOST_WRITE = 8 * SECOND
_KEEPALIVE = 45 * SECOND
_STEPS = (
    "See who leads now, and that all members answer: etcdctl endpoint status --cluster -w table",
    "On the old leader's node, look for a restart, a reboot or an OOM kill: crictl ps -a --name etcd; "
    "journalctl -k",
)


def find(scene: Scene) -> Iterator[Finding]:
    for proof in scene.open(*ELECTION).episodes(GAP):
        lost = proof.of(Sign.LEADER_LOST)
        began = (lost or proof).start
        if disk_signs(scene, began - _ELECTION_TIME, began + SECOND) or _follows_outage(scene, began):
            continue
        if _is_settling(scene, began):
            continue
        if lost:
            old = sign_of(lost.sample(1)[0])[1]
            texts = (event.message for event in proof[proof.ends >= began].of(*ELECTION[:2]).sample(30))
            leaders = [match[1] for match in map(_NEW_LEADER.search, texts) if match]
            # With no successor the quorum is gone. With the same leader, one follower lost touch.
            if not set(leaders) - {old}:
                continue
            culprit, new = scene.members.named(old), next(one for one in leaders if one != old)
            why = f"etcd's leader {culprit} {_fate(scene, began)}, and {scene.members.named(new)} took over."
        elif proof.of(Sign.LEADER_ERROR) and not proof.of(Sign.LEADER_ELECTED):
            culprit = None
            why = "Calls to etcd failed because its leader changed. The members' logs would say who and why."
        else:
            continue
        yield Finding("leader-change", culprit, why, _STEPS, proof, _fallout(scene, proof))


def _follows_outage(scene: Scene, began: int) -> bool:
    """Members that wake from a freeze hold an election, which is then no root."""
    waiting = scene.during(began - GAP, began, *SLOW_API, *TIMEOUTS)
    has_hung = (waiting.starts <= began - _ELECTION_TIME) & (waiting.ends >= began - SECOND)
    has_timed_out = waiting[waiting.ends < began].of(*TIMEOUTS)
    is_silent = scene.etcd_silence(began - _ELECTION_TIME - SECOND, began) >= _ELECTION_TIME
    return is_silent and bool(has_hung.any() or has_timed_out)


def _is_settling(scene: Scene, began: int) -> bool:
    """Members that are starting may take more than one round."""
    before = scene.during(began - GAP, began, Sign.START, Sign.STOP, Sign.PEER_LOST, accounted=True)
    return bool(before.written_by(ETCD)[-1:].of(Sign.START))


def _fate(scene: Scene, began: int) -> str:
    before = scene.during(began - _ELECTION_TIME, began + SECOND, Sign.STOP, Sign.PEER_LOST).written_by(ETCD)
    if before.of(Sign.STOP):
        return "was told to shut down"
    return "dropped its connections" if before else "was replaced for a reason that these lines do not give"


def _fallout(scene: Scene, proof: Symptoms) -> Symptoms:
    start, end = proof.start - _ELECTION_TIME, proof.end + SECOND
    links = scene.during(start, end + GAP, Sign.PEER_LOST, Sign.ETCD_UNREACHABLE, Sign.STOP)
    late = scene.during(end, end + _LOST_WRITE, *TIMEOUTS, Sign.HANDLER_TIMEOUT, Sign.LEASE_LOST)
    # Calls to a leader that hangs keep hanging, until the API server gives up on the connection.
    for hung in stalls(scene.during(start, end + _KEEPALIVE, *SLOW_API, *TIMEOUTS)).episodes(GAP):
        if hung.start <= end + _ELECTION_TIME:
            late |= scene.fallout(hung)
    return links | late | scene.during(proof.start - SECOND, end, *FALLOUT, Sign.LATE_HEARTBEAT)
