"""Storage was slow, and these logs cannot say why."""

from collections.abc import Iterator

from cplx.analysis.explain.causes.slow_disk import DISK_CHECKS
from cplx.analysis.explain.scene import GAP, Finding, Scene
from cplx.analysis.explain.signs import FALLOUT, SLOW, TIMEOUTS, Sign
from cplx.analysis.explain.spent import waited_for_storage
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import QUIET_ETCD, SECOND, Role

_CPU = "Rule out a starved CPU and, between members, the network: vmstat 1 5; ping PEER"
_KINE_STEPS = (
    "With SQLite, check the disk and the file's size: iostat -x 1 5; ls -l /var/lib/rancher/k3s/server/db",
    "With an external database, read its slow query log.",
)
_MOSTLY = 0.9


def find(scene: Scene) -> Iterator[Finding]:
    for episode in scene.open(*SLOW).in_runs().episodes(GAP):
        if is_warming_up(scene, episode):
            continue
        own = scene.fallout(episode, Sign.SLOW_STORAGE)
        culprit = None
        steps: tuple[str, ...] = (*DISK_CHECKS, _CPU)
        proof = episode.of(Sign.SLOW_STORAGE) or episode
        if own and (own.roles == Role.SLOW_SQL).all():
            why, steps = "kine's SQL queries were slow. Its log does not say why.", _KINE_STEPS
        elif episode.of(Sign.SLOW_STORAGE):
            member, why = scene.members.busiest(own), "etcd was slow."
            if member.share >= _MOSTLY and scene.members.logging_between(own.start - QUIET_ETCD, own.end) > 1:
                culprit, why = member.name, f"etcd was slow, nearly always on {member.label}."
            why += " Most often that is the disk, but etcd logs only syncs over 1 s; CPU and network fit too."
        elif _points_at_storage(scene, episode):
            why = "Requests waited for storage. The logs of all etcd members may say why."
        else:
            continue
        timeouts = scene.fallout(episode, *TIMEOUTS, Sign.LEASE_LOST, after=GAP)
        fallout = timeouts | scene.fallout(episode, *FALLOUT, Sign.LATE_HEARTBEAT, Sign.LEADER_LOST)
        yield Finding("slow-etcd", culprit, why, steps, proof, fallout)


def is_warming_up(scene: Scene, episode: Symptoms) -> bool:
    return scene.is_start_up(episode) and episode.waits.max() < 3 * SECOND


def _points_at_storage(scene: Scene, episode: Symptoms) -> bool:
    sample = episode.sample()
    if 2 * sum(map(waited_for_storage, sample)) >= len(sample):
        return True
    # Gets and leases do little else than call storage. A loaded etcd log would have agreed.
    is_plain = 3 * len(episode.of(Sign.SLOW_PLAIN)) >= len(episode)
    return is_plain and not scene.has_etcd_log(episode.start, episode.end)
