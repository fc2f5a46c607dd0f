"""The control plane's programs: their versions, starts and notable flags."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cplx.deferred import regex
from cplx.explain.lives.settings import FLAG_LINES, VERSION_LINES, kubernetes_flags_in, version_in
from cplx.explain.overview.history import Start
from cplx.explain.overview.logs import PROGRAMS, Log
from cplx.model import ETCD, Event
from cplx.query.editing import equals, in_cluster
from cplx.query.syntax import quote
from cplx.store.reading import events
from cplx.store.values import as_text

# The flags that bear on speed and failures, with their defaults in any release; only other values are shown.
_ETCD_FLAGS = {
    "heartbeat-interval": ("100ms",),
    "election-timeout": ("1s", "1000ms"),
    "snapshot-count": ("10000", "100000"),
    "quota-backend-bytes": ("0", "2147483648"),
    "max-request-bytes": ("1572864",),
    "auto-compaction-retention": ("0s", "0"),
    "force-new-cluster": ("false",),
    "unsafe-no-fsync": ("false",),
}
_KUBERNETES_FLAGS = {
    "max-requests-inflight": ("400",),
    "max-mutating-requests-inflight": ("200",),
    "enable-priority-and-fairness": ("true",),
    "request-timeout": ("1m0s",),
    "watch-cache": ("true",),
    "goaway-chance": ("0",),
    "event-ttl": ("1h0m0s",),
    "etcd-compaction-interval": ("5m0s",),
    "etcd-prefix": ("/registry",),
    "etcd-servers-overrides": ("[]",),
    "encryption-provider-config": ("",),
    "audit-log-mode": ("blocking",),
    "audit-webhook-mode": ("batch",),
    "leader-elect": ("true",),
    "leader-elect-lease-duration": ("15s",),
    "leader-elect-renew-deadline": ("10s",),
    "kube-api-qps": ("5", "20", "50"),
    "feature-gates": ("",),
    "v": ("0",),
}
_CAPNSLOG_FLAGS = {
    "heartbeat": "heartbeat-interval",
    "election": "election-timeout",
    "snapshot count": "snapshot-count",
}
_CAPNSLOG_FLAG = regex(rf"({'|'.join(_CAPNSLOG_FLAGS)}) = (\S+)")
_STARTS_READ = 8  # at each end of a log, for their versions
_ETCD_FLAG_LINES = 30  # that lie about a start


@dataclass(frozen=True)
class Process:
    component: str
    member: str | None
    node: str | None
    version: str | None  # at its latest start
    starts: tuple[int, ...]
    earlier_versions: tuple[str, ...]
    flags: dict[str, str]  # the notable ones that differ from their defaults
    etcd: str | None  # the id of the etcd that a member belongs to
    sources: tuple[str, ...]
    query: str  # selects its events


def processes(
    logs: Sequence[Log], etcd_ids: dict[Log, str | None], starts: dict[Log, list[Start]]
) -> tuple[Process, ...]:
    """The logs of one member or node are one process's, however many files they fill."""
    together: dict[tuple[str, str | None, str], list[Log]] = defaultdict(list)
    for log in logs:
        together[
            log.writer.component, etcd_ids.get(log), log.writer.member or log.writer.node or log.source
        ].append(log)
    order = sorted(together, key=lambda key: (PROGRAMS.index(key[0]), key[2], together[key][0].source))
    names = Counter((component, name) for component, _, name in order)
    return tuple(_process(together[key], key[1], starts, is_named=names[key[::2]] == 1) for key in order)


def _process(
    logs: list[Log], etcd_id: str | None, starts: dict[Log, list[Start]], *, is_named: bool
) -> Process:
    snapshot, writer = logs[0].snapshot, logs[0].writer
    read = [
        (log, row)
        for log in logs
        for row in {*log.announcements[:_STARTS_READ].tolist(), *log.announcements[-_STARTS_READ:].tolist()}
    ]
    read.sort(key=lambda start: snapshot.time[start[1]])
    versions = [
        version for log, row in read if (version := version_in(snapshot, log.around(row, 0, VERSION_LINES)))
    ]
    sources = tuple(sorted({log.source for log in logs}))
    if is_named and (writer.member or writer.node):
        query = equals("member", [writer.member]) if writer.member else equals("node", [writer.node or ""])
    else:
        query = " or ".join(f"source:{quote(source)}" for source in sources)
    query = f"({query})" if len(sources) > 1 and query.startswith("source:") else query
    return Process(
        component=writer.component,
        member=writer.member,
        node=next(filter(None, (log.writer.node for log in logs)), None),
        version=versions[-1] if versions else None,
        starts=tuple(sorted(time for log in logs for time in _shown_starts(log, starts[log]))),
        earlier_versions=tuple(one for one in dict.fromkeys(versions) if one != versions[-1]),
        flags=_flags(*read[-1]) if read else {},
        etcd=etcd_id,
        sources=sources,
        query=in_cluster(
            f"{equals('component', [writer.component])} {query}", writer.cluster, snapshot.clusters
        ),
    )


def _shown_starts(log: Log, starts: list[Start]) -> Iterator[int]:
    """A start is in the view if its first witness is, or the program's own announcement of it."""
    announced = log.snapshot.time[log.shown(log.announcements)]
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        first, last = announced.searchsorted((start.time, following.time if following else np.iinfo(int).max))
        if log.is_shown[start.row] or first < last:
            yield start.time


def _flags(log: Log, start: int) -> dict[str, str]:
    if log.writer.component == ETCD:
        near = events(log.snapshot, log.around(start, _ETCD_FLAG_LINES, _ETCD_FLAG_LINES), numbered=False)
        found, defaults = dict(pair for one in near for pair in _etcd_flags(one)), _ETCD_FLAGS
    else:
        found = kubernetes_flags_in(log.snapshot, log.around(start, FLAG_LINES, 0))
        defaults = _KUBERNETES_FLAGS
    return {name: found[name] for name, usual in defaults.items() if found.get(name, usual[0]) not in usual}


def _etcd_flags(event: Event) -> Iterator[tuple[str, str]]:
    if "etcd-version" in event.fields:
        yield from ((name, as_text(value)) for name, value in event.fields.items())
    elif isinstance(arguments := event.fields.get("args"), list):
        # The only notable flag that the start line leaves out.
        yield (
            "unsafe-no-fsync",
            as_text(any(one in ("--unsafe-no-fsync", "--unsafe-no-fsync=true") for one in arguments)),
        )
    elif match := _CAPNSLOG_FLAG.match(event.message):
        yield _CAPNSLOG_FLAGS[match[1]], match[2]
