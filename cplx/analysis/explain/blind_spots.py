"""What the loaded logs could not have shown."""

import numpy as np

from cplx.model import APISERVER, AUDIT, CONTROLLER_MANAGER, ETCD, SCHEDULER, Role
from cplx.store.snapshot import View, slices


def blind_spots(view: View) -> tuple[str, ...]:
    snapshot = view.snapshot
    origins, roles = np.zeros(len(snapshot.writers), bool), np.zeros(len(Role), bool)
    for part in slices(len(view)):
        origins[snapshot.columns.origin[view.rows[part]]] = True
        roles[snapshot.columns.role[view.rows[part]]] = True
    present = {snapshot.writers[origin].component for origin in np.flatnonzero(origins)}
    has_requests = AUDIT in present or roles[Role.HTTP_LINE]
    controllers = " or ".join(name for name in (CONTROLLER_MANAGER, SCHEDULER) if name not in present)
    spots = (
        (
            len(view) < len(snapshot),
            f"The filter hides {len(snapshot) - len(view):,} of {len(snapshot):,} events. "
            "A cause can be among them.",
        ),
        (
            ETCD not in present and not roles[Role.SLOW_SQL],
            "No etcd log: slow disks, elections and defragmentation show only there.",
        ),
        (
            APISERVER not in present,
            "No kube-apiserver log: expired certificates, calls that never reached etcd and webhooks that "
            "fail open show only there.",
        ),
        (
            not has_requests,
            "No audit log: requests rejected by priority and fairness (429) show only there, or at -v=3.",
        ),
        (
            APISERVER in present and not roles[Role.HANDLER_TRACE],
            "No API server traces: either no request took over 500 ms, or this is Kubernetes 1.31 or later, "
            "which needs -v=2 for them. "
            + (
                "Only a trace names a slow validating webhook."
                if has_requests
                else "Without them, slow webhooks and lists served from the cache leave no line."
            ),
        ),
        (bool(controllers), f"No log of {controllers}: lost leases and crashes there would not show."),
        (
            ETCD in present,
            "etcd logs no operation under 100 ms and no disk sync under 1 s; shorter syncs already hurt.",
        ),
    )
    return tuple(text for applies, text in spots if applies)
