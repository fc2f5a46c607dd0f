"""Each etcd that the logs are of: its members, its leaders over time, and its database's size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import numpy as np

from cplx.deferred import regex
from cplx.explain.advice.etcd_setup import EtcdSetup
from cplx.explain.lives.changes import Election
from cplx.explain.overview.logs import Log
from cplx.formats.record import text_of
from cplx.model import ETCD, Event

_OWN_CLUSTER = regex(r"(?:starting member \w+ in|published \{.*\} to|added member .* to) cluster ([0-9a-f]+)")
# The names of the database's size, and of the part in use.
_SIZES = (
    ("current-db-size-bytes", "current-db-size-in-use-bytes"),
    ("backend-size-bytes", "backend-size-in-use-bytes"),
)
_QUOTAS = ("quota-size-bytes", "quota-backend-bytes")
_MOST_TRIED = 100  # of the lines that hold a phrase, but may not have the field


@dataclass(frozen=True)
class Leader:
    time: int  # when a member first knew of it
    member: str
    term: int


@dataclass(frozen=True)
class Etcd:
    id: str | None  # None if the logs do not say
    members: tuple[str, ...]  # whose logs are loaded
    leaders: tuple[Leader, ...]
    size_bytes: int | None
    in_use_bytes: int | None
    measured: int | None  # the time of those two
    quota_bytes: int | None
    other_members: tuple[
        str, ...
    ] = ()  # whose logs are not loaded: each by its name, or else its peer address


def etcds(ids: dict[Log, str | None], elections: Sequence[Election]) -> tuple[Etcd, ...]:
    together: dict[str | None, list[Log]] = defaultdict(list)
    for log, etcd_id in ids.items():
        together[etcd_id].append(log)
    return tuple(
        _etcd(etcd_id, together[etcd_id], elections)
        for etcd_id in sorted(together, key=lambda one: one or "~")
    )


def etcd_ids(logs: Sequence[Log]) -> dict[Log, str | None]:
    """A log that names no etcd is of the same as its member's other logs, else of the only one there is."""
    stated = {log: _stated_id(log) for log in logs if log.writer.component == ETCD}
    every, by_member = set(filter(None, stated.values())), defaultdict(set)
    for log, etcd_id in stated.items():
        if etcd_id and log.writer.member:
            by_member[log.writer.member].add(etcd_id)

    def likely(log: Log) -> str | None:
        ids = by_member.get(log.writer.member or "") or every
        return min(ids) if len(ids) == 1 else None

    return {log: etcd_id or likely(log) for log, etcd_id in stated.items()}


def _stated_id(log: Log) -> str | None:
    for phrase in ("cluster-id", " cluster "):  # in zap's fields, and in capnslog's sentences
        if found := next(filter(None, map(_id_in, islice(log.latest(log.rows, phrase), _MOST_TRIED))), None):
            return found
    return None


def _id_in(event: Event) -> str | None:
    match = _OWN_CLUSTER.search(event.message)
    found = text_of(event.fields.get("cluster-id") or event.fields.get("local-member-cluster-id"))
    return match[1] if match else found if found.strip("0") else None


def _etcd(etcd_id: str | None, logs: list[Log], elections: Sequence[Election]) -> Etcd:
    members = tuple(sorted({log.writer.member for log in logs if log.writer.member}))
    sizes = [found for log in logs for found in islice(_sizes(log), 1)]
    measured, size, in_use = max(sizes, key=lambda found: found[0], default=(None, None, None))
    quota = max((found for log in logs for found in islice(_quotas(log), 1)), default=(0, None))[1]
    return Etcd(
        etcd_id, members, _leaders(logs, elections), size, in_use, measured, quota, _others(logs, members)
    )


def _others(logs: list[Log], members: tuple[str, ...]) -> tuple[str, ...]:
    """The members that these logs added or recovered, and have not removed since."""
    snapshot, cluster = logs[0].snapshot, logs[0].writer.cluster
    lines = [one for log in logs for one in islice(log.latest(log.rows, "ed member"), _MOST_TRIED)]
    setup = EtcdSetup(sorted(lines, key=attrgetter("time"), reverse=True)[::-1], ())
    own = {text_of(one.fields.get("local-member-id")) for one in lines}
    found = {
        name if (name := snapshot.member_name(cluster, member_id)) != member_id else url.partition("//")[2]
        for urls in setup.peer_urls.values()
        for member_id, url in urls.items()
        if member_id not in own and member_id not in members
    }
    return tuple(sorted(found - set(members))) if members else ()


def _leaders(logs: list[Log], elections: Sequence[Election]) -> tuple[Leader, ...]:
    """The elections that these logs tell of in a line that is shown."""
    origins = [origin for log in logs for origin in log.origins]
    return tuple(
        Leader(int(lines.ends[0]), leader, term)
        for leader, term, lines in elections
        if term is not None and len(logs[0].shown(lines.rows[np.isin(lines.origins, origins)]))
    )


def _sizes(log: Log) -> Iterator[tuple[int, int, int | None]]:
    for event in islice(log.latest(log.shown(log.rows), "size-in-use-bytes"), _MOST_TRIED):
        for whole, in_use in _SIZES:
            if size := _bytes(event, whole):
                yield event.time, size, _bytes(event, in_use)


def _quotas(log: Log) -> Iterator[tuple[int, int]]:
    for event in islice(log.latest(log.rows, "quota-"), _MOST_TRIED):
        yield from ((event.time, quota) for name in _QUOTAS if (quota := _bytes(event, name)))


def _bytes(event: Event, field: str) -> int | None:
    value = event.fields.get(field)
    return value if type(value) is int and value > 0 else None
