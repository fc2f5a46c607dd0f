"""Clocks disagree, so that certificates and tokens are not valid yet, or etcd's members drift apart."""

from collections.abc import Iterator

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.common.certificates import (
    NOT_THE_CONTROL_PLANES,
    PARTY,
    certificate_finding,
)
from cplx.explain.context import FAILURE_GAP, GAP, LONGEST_BACK_OFF, Context
from cplx.explain.incident import Severity
from cplx.explain.symptoms import SymptomKind, Symptoms
from cplx.explain.wording import root_error
from cplx.formats.gotext import duration_ms
from cplx.model import MINUTE
from cplx.store.known_line import line
from cplx.store.matching import own_words

EARLY_CERTIFICATE = SymptomKind(
    line("not yet valid", also="is before", unless=NOT_THE_CONTROL_PLANES, culprit=PARTY),
    line("the certificate is not valid yet"),  # kubeadm
)
EARLY_TOKEN = SymptomKind(
    line("token is not valid yet", "token not valid yet", "used before issued", "issued in the future")
)
NO_TIME = SymptomKind(line("server time isn't set properly"))
_DRIFT = regex(r"clock-drift=(\S+)|too high \[(\S+)")
_ROUND_TRIP = regex(r"\brtt=(\S+)")


def _find(context: Context) -> Iterator[Finding]:
    yield from certificate_finding(
        context, EARLY_CERTIFICATE, lambda text: "is not valid yet by this node's clock"
    )
    for evidence in context.of(NO_TIME).episodes(LONGEST_BACK_OFF):
        yield Finding(evidence, f"The node's clock has never been set: {root_error(evidence.sample(1)[0])}.")
    for evidence in context.of(EARLY_TOKEN).episodes(LONGEST_BACK_OFF):
        summary = f"Tokens came from a clock that is ahead of this one: {root_error(evidence.sample(1)[0])}."
        drifts = context.around(evidence, kind.CLOCK_DRIFT, before=FAILURE_GAP, after=FAILURE_GAP)
        peer = drifts.culprit(kind.CLOCK_DRIFT)
        yield Finding(
            evidence, summary, peer and context.logs.member_named(peer), breaks=("auth", "certificates")
        )
    for evidence in context.of(kind.CLOCK_DRIFT).episodes(2 * MINUTE):
        effects = context.around(
            evidence, *kind.TIMEOUTS, *kind.ELECTION, before=FAILURE_GAP, after=FAILURE_GAP
        )
        peer = evidence.culprit(kind.CLOCK_DRIFT)
        is_away = context.around(evidence, kind.PEER_UNREACHABLE, before=GAP, after=GAP)
        has_hurt = effects.of(*kind.TIMEOUTS, kind.LEADER_LOST) and not is_away
        if (has_hurt or evidence.moments(GAP) > 1) and _is_steady(context.logs.busiest(evidence)):
            culprit = peer and context.logs.member_named(peer)
            summary = f"The clock of etcd member {culprit} is steadily off by over a second"
            yield Finding(
                evidence,
                summary + (", and calls failed meanwhile." if has_hurt else ". No call failed meanwhile."),
                culprit,
                effects if has_hurt else None,
                breaks=("election", "storage-speed") if has_hurt else (),
                needs=("peer-network", "etcd"),
                severity=None if has_hurt else Severity.MINOR,
            )


def _is_steady(drifts: Symptoms) -> bool:
    """A peer that answers slowly fakes a drift, which varies."""
    texts = [own_words(event) for event in next(iter(drifts.by_culprit(kind.CLOCK_DRIFT).values())).sample()]
    offsets = [duration_ms(found[1] or found[2]) or 0 for found in map(_DRIFT.search, texts) if found]
    trips = [duration_ms(found[1]) or 0 for found in map(_ROUND_TRIP.search, texts) if found]
    return bool(offsets) and min(offsets) >= 0.8 * max(offsets) and 10 * max(trips, default=0) < min(offsets)


CAUSE = Cause(
    "clock-skew",
    severity=Severity.MAJOR,
    kinds=(EARLY_CERTIFICATE, EARLY_TOKEN, NO_TIME),
    find=_find,
    samples=(
        'E0314 09:26:54.000000 1 authentication.go:73] "Unable to authenticate the request" err="x509: certificate has expired or is not yet valid: current time 2026-03-14T09:26:54Z is before 2026-03-14T10:00:00Z"',
        'E0314 09:26:54.000000 1 authentication.go:73] "Unable to authenticate the request" err="[invalid bearer token, service account token is not valid yet]"',
        "2026-03-14 09:26:54.148924 W | rafthttp: the clock difference against peer 5bd0394181f126dd is too high [10.44s > 1s]\n"
        '2026-03-14 09:26:58.148924 W | etcdserver: failed to revoke 1a2b ("etcdserver: request timed out")',
    ),
    look_alikes=(
        "2026-03-14 09:26:54.148924 W | rafthttp: the clock difference against peer 5bd0394181f126dd is too high [1.44s > 1s]",
    ),
)
