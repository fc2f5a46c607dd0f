"""A certificate ran out: a client's, a webhook's or a server's."""

from collections.abc import Iterator
from dataclasses import replace

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.common.certificates import (
    CONTROL_PLANES_OWN,
    NOT_THE_CONTROL_PLANES,
    PARTY,
    certificate_finding,
)
from cplx.explain.context import FAILURE_GAP, GAP, Context
from cplx.explain.incident import Severity
from cplx.explain.stated import seen_sound
from cplx.explain.symptoms import SymptomKind
from cplx.explain.wording import listed
from cplx.model import STATUS
from cplx.store.known_line import line

EXPIRED = SymptomKind(
    line(
        "certificate has expired",
        unless=rf"is before|not_after=|{NOT_THE_CONTROL_PLANES}",
        culprit=PARTY,
    ),
    line("is expired", also=r"certificate (?:in \S+ )?is expired", unless=NOT_THE_CONTROL_PLANES),
    line("tls: expired certificate", culprit=PARTY),
)
# Nothing checks the certificate that the kubelet makes for itself, and it often runs out unnoticed.
EXPIRED_FILE = SymptomKind(
    line("Certificate has expired", also="not_after=", unless=r"/kubelet\.crt\b", culprit=r"\bpath=(\S+)")
)
_MOST_NAMED = 3
_DATE = regex(r"(?:is after|is expired:) (\d{4}[\d: TZ+-]*[\dZ])")


def _find(context: Context) -> Iterator[Finding]:
    def state(text: str) -> str:
        date = _DATE.search(text)
        return f"expired at {date[1]}" if date else "has expired"

    files = context.of(EXPIRED_FILE).written_by(STATUS)
    by_path = files.by_culprit(EXPIRED_FILE)
    # A follow sees a file expire, and later sees it renewed.
    renewals = {path: seen_sound(context, path, facts) for path, facts in by_path.items()}
    paths = [path for path in by_path if not renewals[path]] or list(by_path)
    is_unrenewed = not all(renewals.values())
    on_the_node = (
        f"On the node, {listed(paths[:_MOST_NAMED])} {'has' if len(paths) == 1 else 'have'} expired."
    )
    found = [_until_renewed(context, one) for one in certificate_finding(context, EXPIRED, state)]
    own = [one for one in found if one.identity == CONTROL_PLANES_OWN]
    yield from (one for one in found if not (files and one in own))
    if files and not own:
        summary = f"{on_the_node} Every new connection that uses it will fail."
        yield Finding(
            files,
            summary,
            paths[0],
            breaks=("certificates",),
            is_ongoing=is_unrenewed,
            facts={"path": paths[0]},
        )
    for one in own if files else ():
        # The files tell which certificate it is, and that nobody has renewed it yet.
        summary = f"{on_the_node} {one.words()}"
        one = replace(one, summary=summary, culprit=paths[0], facts={"path": paths[0]})
        yield replace(one, is_ongoing=True) if is_unrenewed else one


def _until_renewed(context: Context, finding: Finding) -> Finding:
    """No certificate renews itself, so a short quiet only shows that the callers wait before a new try."""
    last = finding.evidence.end
    is_recent = context.logs.now - last < FAILURE_GAP and finding.identity == CONTROL_PLANES_OWN
    has_restarted = context.everything.during(last - GAP, context.logs.last, kind.START, kind.SERVING)
    return replace(finding, is_ongoing=True) if is_recent and not has_restarted else finding


CAUSE = Cause(
    "expired-certificate",
    severity=Severity.MAJOR,
    kinds=(EXPIRED, EXPIRED_FILE),
    find=_find,
    samples=(
        'E0314 09:26:54.000000 1 authentication.go:73] "Unable to authenticate the request" err="x509: certificate has expired or is not yet valid: current time 2026-03-14T09:26:54Z is after 2026-03-01T10:00:00Z"',
        "E0314 09:26:54.042157 88 bootstrap.go:265] part of the existing bootstrap client certificate is expired: 2026-02-27 11:40:12 +0000 UTC\n"
        "F0314 09:26:54.042380 88 server.go:271] failed to run Kubelet: unable to load bootstrap kubeconfig: stat /etc/kubernetes/bootstrap-kubelet.conf: no such file or directory",
    ),
    look_alikes=(
        'E0314 09:26:54.000000 1 remote_image.go:180] "PullImage from image service failed" err="x509: certificate has expired or is not yet valid"',
    ),
)
