"""An etcd member belongs to another cluster than its peers, which ignore it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from cplx.deferred import regex
from cplx.explain.cause import Cause, Finding
from cplx.explain.context import LONGEST_BACK_OFF, Context
from cplx.explain.incident import Severity
from cplx.explain.symptoms import SymptomKind, Symptoms
from cplx.explain.wording import listed
from cplx.store.known_line import line
from cplx.store.matching import own_words

MISMATCH = SymptomKind(
    line(
        "cluster ID mismatch",
        culprit=r"(?:remote-peer-id|remote-peer-server-name)=(\w+)|(?:peer|remote)\[(\w+)\]|\(got (\w+)",
    )
)


_OWN = regex(r"local-member-id=(\w+)|local\[(\w+)\]")
_OWN_CLUSTER = regex(r"local-member-cluster-id=(\w+)|want (\w+)|local=(\w+)")
_PEER = regex(r"(?:remote-peer-id|remote-peer-server-name)=(\w+)|(?:peer|remote)\[(\w+)\]")
_PEER_CLUSTER = regex(r"remote-peer-cluster-id=(\w+)|got (\w+)|(?:peer|remote)\[\w+\]=(\w+)")
_MOST_READ = 8  # of the lines that one log has about one peer


def _find(context: Context) -> Iterator[Finding]:
    for evidence in context.of(MISMATCH).episodes(LONGEST_BACK_OFF):
        if stray := _stray(context, evidence):
            name = context.logs.member_named(stray)
            summary = f"etcd member {name} has another cluster id than its peers, which ignore it."
            summary += " It was probably started with empty data as a new cluster."
            yield Finding(evidence, summary, name, proven_member=stray)
        else:
            accused = listed(
                sorted({context.logs.member_named(name) for name in evidence.by_culprit(MISMATCH) if name})
            )
            summary = (
                f"An etcd member and {accused or 'a peer'} have different cluster ids, and ignore each other."
            )
            yield Finding(evidence, f"{summary} These lines do not prove which side is the stray one.")


def _stray(context: Context, evidence: Symptoms) -> str | None:
    """The one member that stands alone against two or more that agree.

    Each side accuses the other, so the member that is named most may well be sound.
    """
    clusters: dict[str, set[str]] = defaultdict(set)
    for lines in context.logs.by_machine(evidence):
        writer = context.logs.member_id(context.logs.member(lines))
        for event in (
            event for own in lines.by_culprit(MISMATCH).values() for event in own.sample(_MOST_READ)
        ):
            own, own_cluster, peer, peer_cluster = (
                _first(pattern, own_words(event)) for pattern in (_OWN, _OWN_CLUSTER, _PEER, _PEER_CLUSTER)
            )
            for member, cluster in ((own or writer, own_cluster), (peer, peer_cluster)):
                if member and cluster:
                    clusters[cluster].add(member)
    if len(clusters) != 2:
        return None
    few, many = sorted(clusters.values(), key=len)
    return min(few) if len(few) == 1 and len(many - few) > 1 else None


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return next(filter(None, found.groups())) if found else None


CAUSE = Cause(
    "cluster-id-mismatch",
    breaks=("etcd-member",),
    severity=Severity.MAJOR,
    kinds=(MISMATCH,),
    find=_find,
    samples=(
        '{"level":"warn","ts":"2026-03-14T09:26:54.5Z","caller":"rafthttp/stream.go:653","msg":"request sent was ignored by remote peer due to cluster ID mismatch","remote-peer-id":"b41c77d09e3a5f12","error":"cluster ID mismatch"}',
        "2026-03-14 09:26:54.148924 E | rafthttp: request cluster ID mismatch (got 59a8a5efa102 want 7e27652122e8b2ae)",
    ),
)
