"""One module for each cause. A rule sees only the symptoms that no rule before it has accounted for."""

from cplx.analysis.explain.causes import (
    apf_rejection,
    blocking_defrag,
    crash_loop,
    etcd_unavailable,
    expensive_list,
    expired_certificate,
    leader_change,
    quota_exceeded,
    slow_disk,
    slow_etcd,
    slow_webhook,
    unknown,
    webhook_down,
)
from cplx.analysis.explain.scene import Rule

# Roots come before what they can set off, and plain statements before inferences.
RULES: tuple[Rule, ...] = (
    expired_certificate.find,
    quota_exceeded.find,
    webhook_down.find,
    blocking_defrag.find,
    crash_loop.find_in_etcd,
    leader_change.find,
    apf_rejection.find,
    expensive_list.find,
    slow_webhook.find,
    etcd_unavailable.find,
    slow_disk.find,
    crash_loop.find,
    slow_webhook.find_by_elimination,
    slow_etcd.find,
    unknown.find,
)
