"""The scenarios. Each fault blocks for its window, undoes itself and says what it did."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from clock import now
from cluster import Cluster
from workload import Workload

from . import certificates, crashes, disk, etcd, flood, lists, webhooks
from .truth import Truth


@dataclass(frozen=True)
class Scenario:
    inject: Callable[[Cluster, Workload], Truth]
    # Runs once the API server is up, before the controllers and the steady traffic start.
    prepare: Callable[[Cluster, Workload], None] | None = None
    min_members: int = 1
    quota_bytes: int = 0
    client_certificates: bool = False


def healthy(cluster: Cluster, workload: Workload) -> Truth:
    start = now()
    time.sleep(cluster.plan.fault_seconds)
    return Truth("none", start, now(), None, "No fault; the window is a stretch of steady workload.")


SCENARIOS = {
    "healthy": Scenario(healthy),
    "slow-disk": Scenario(disk.slow_disk),
    "slow-follower": Scenario(disk.slow_follower, min_members=3),
    "stalled-disk": Scenario(disk.stalled_disk),
    "blocking-defrag": Scenario(disk.blocking_defrag),
    "etcd-unavailable": Scenario(etcd.etcd_unavailable),
    "etcd-crash": Scenario(etcd.etcd_crash),
    "leader-change": Scenario(etcd.leader_change, min_members=3),
    "quota-exceeded": Scenario(etcd.quota_exceeded, quota_bytes=etcd.SMALL_QUOTA_BYTES),
    "slow-webhook": Scenario(webhooks.slow_webhook),
    "webhook-timeout": Scenario(webhooks.webhook_timeout),
    "webhook-down": Scenario(webhooks.webhook_down),
    "expensive-list": Scenario(lists.expensive_list, prepare=lists.load_bulk_objects),
    "apf-rejection": Scenario(flood.apf_rejection, prepare=flood.limit_client),
    "crash-loop": Scenario(crashes.crash_loop),
    "expired-certificate": Scenario(
        certificates.expired_certificate, prepare=certificates.issue_short_lived, client_certificates=True
    ),
}
