"""etcd says that it waited for its disk."""

from collections.abc import Iterator

from cplx.analysis.explain.describe import longest
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import ELECTION, FALLOUT, SLOW, TIMEOUTS, Sign
from cplx.analysis.explain.symptoms import RUN_LENGTH, Symptoms
from cplx.model import SECOND

DISK_CHECKS = (
    "On the etcd node, see who else uses the disk: iostat -x 1 5; pidstat -d 1 5",
    "Check that 99% of syncs take under 10 ms: curl -s http://127.0.0.1:2381/metrics | "
    "grep etcd_disk_wal_fsync_duration",
)


def find(scene: Scene) -> Iterator[Finding]:
    if not scene.open(Sign.SLOW_SYNC, Sign.LATE_HEARTBEAT):
        return
    trouble = scene.open(*SLOW).in_runs() | scene.open(Sign.SLOW_SYNC, Sign.LATE_HEARTBEAT, *TIMEOUTS)
    for episode in trouble.episodes(GAP):
        proof = episode.of(Sign.SLOW_SYNC, Sign.LATE_HEARTBEAT)
        syncs = proof.of(Sign.SLOW_SYNC)
        if not syncs and proof.moments() < RUN_LENGTH:
            continue
        fallout = episode | scene.fallout(episode, *FALLOUT, *ELECTION)
        if len(fallout) == len(proof) and len(syncs) < RUN_LENGTH:
            continue
        member = scene.members.busiest(syncs or proof)
        if syncs:
            why = f"The disk of {member.label} took up to {longest(syncs)} for one sync."
        else:
            why = (
                f"The leader, {member.label}, kept sending heartbeats late. They go out between syncs, "
                "so a slow disk is the usual reason; a starved CPU fits too."
            )
        why += " It cost an election." if fallout.of(Sign.LEADER_LOST) else ""
        steps = (*DISK_CHECKS, "Give etcd a disk of its own, or raise the volume's IOPS limit.")
        yield Finding("slow-disk", member.name, why, steps, syncs or proof, fallout)


def disk_signs(scene: Scene, start: int, end: int) -> Symptoms:
    """What shows a slow disk at that time, and not just a member that was frozen in the middle of a sync."""
    syncs = scene.during(start, end, Sign.SLOW_SYNC, accounted=True)
    if syncs:
        around = scene.during(syncs.start - GAP, syncs.end + GAP, Sign.SLOW_SYNC, accounted=True)
        is_repeated = len(around) > len(set(scene.members.of(around).tolist()))
        worst = syncs.slowest()
        is_frozen = scene.etcd_silence(worst.start, worst.end) > max(
            3 * SECOND, 0.9 * (worst.end - worst.start)
        )
        return syncs if is_repeated or not is_frozen else syncs[:0]
    late = scene.during(start - GAP, end, Sign.LATE_HEARTBEAT, accounted=True)
    return late if late.moments() >= RUN_LENGTH and late.end >= start else late[:0]
