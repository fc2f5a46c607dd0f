"""Faults of etcd itself: frozen, dead, without its leader, or full."""

from __future__ import annotations

import signal
import time

from api import Api, data_object
from clock import now
from cluster import Cluster
from workload import Workload

from .members import leader_of
from .truth import Truth

SMALL_QUOTA_BYTES = 8 * 1024 * 1024


def etcd_unavailable(cluster: Cluster, workload: Workload) -> Truth:
    plan = cluster.plan
    seconds = plan.by_strength(6, plan.fault_seconds, plan.fault_seconds + 12)
    start = now()
    for member in cluster.members:
        member.process.popen.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    for member in cluster.members:
        member.process.popen.send_signal(signal.SIGCONT)
    return Truth(
        "etcd-unavailable", start, now(), None, f"etcd got SIGSTOP and, {seconds:.0f} s later, SIGCONT."
    )


def etcd_crash(cluster: Cluster, workload: Workload) -> Truth:
    start = now()
    for member in cluster.members:
        member.process.kill()
    time.sleep(cluster.plan.fault_seconds)
    for member in cluster.members:
        member.process.start()
    return Truth(
        "etcd-unavailable",
        start,
        now(),
        None,
        f"etcd got SIGKILL and was restarted {cluster.plan.fault_seconds:.0f} s later.",
    )


def leader_change(cluster: Cluster, workload: Workload) -> Truth:
    member = leader_of(cluster)
    member_id = cluster.status(member)["header"]["member_id"]
    # SIGTERM makes the leader hand over first; SIGKILL forces an election timeout.
    stop = cluster.plan.by_strength(signal.SIGTERM, signal.SIGKILL, signal.SIGKILL)
    start = now()
    member.process.popen.send_signal(stop)
    time.sleep(cluster.plan.fault_seconds)
    member.process.kill()
    member.process.start()
    return Truth(
        "leader-change",
        start,
        now(),
        member.name,
        f"The leader {member.name} (id {member_id:x}, {member.process.log.name}, {member.url}) "
        f"got {stop.name} at the start of the window and was restarted at its end.",
    )


def quota_exceeded(cluster: Cluster, workload: Workload) -> Truth:
    plan, rng, member = cluster.plan, cluster.plan.rng("quota"), leader_of(cluster)
    api = Api(cluster, plan.importer)
    collection = f"/api/v1/namespaces/{plan.bulk_namespace}/{plan.bulk_resource}"
    api.create(collection, data_object("state", 100, rng))
    for _ in range(200):
        start = now()
        _, answer = api.call("PUT", f"{collection}/state", data_object("state", 300_000, rng))
        if b"database space exceeded" in answer or "NOSPACE" in cluster.etcdctl(member, "alarm", "list"):
            break
        time.sleep(0.1)
    else:
        raise RuntimeError("etcd never reached its quota")
    time.sleep(plan.fault_seconds)
    cluster.etcdctl(member, "compact", "--physical", str(cluster.status(member)["header"]["revision"]))
    cluster.etcdctl(member, "defrag")
    cluster.etcdctl(member, "alarm", "disarm")
    return Truth(
        "quota-exceeded",
        start,
        now(),
        None,
        f"{plan.importer.agent} rewrote a 300 kB object until the {SMALL_QUOTA_BYTES >> 20} MiB "
        "quota raised NOSPACE (start); compact, defrag and alarm disarm cleared it (end).",
    )
