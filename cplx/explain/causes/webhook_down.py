"""An admission webhook refuses connections, is missing, or answers with an error."""

from collections.abc import Iterator

from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.cause import Cause, Finding
from cplx.explain.circumstances import WEBHOOK_CONFIGURATIONS
from cplx.explain.context import FAILURE_GAP, GAP, LONGEST_BACK_OFF, SAME_CALL, Context
from cplx.explain.incident import Severity
from cplx.explain.symptoms import SymptomKind, Symptoms
from cplx.explain.wording import root_error, took
from cplx.model import MINUTE
from cplx.store.known_line import line
from cplx.store.matching import own_words

CALL_FAILED = SymptomKind(
    # A caller that left says nothing about the webhook.
    line(*kind.CALLS_WEBHOOK, unless="context canceled", culprit=kind.WEBHOOK),
    line("failed-open.", culprit=r"failed-open\.\S+=(\S+)"),
)
_SERVICE = regex(r"https://([\w-]+)\.([\w-]+)")
_INSTALLATION = 3 * MINUTE


def _find(context: Context) -> Iterator[Finding]:
    failures = context.of(CALL_FAILED).without(kind.WEBHOOK_TIMEOUT, kind.SLOW_WEBHOOK)
    for name, own in failures.by_culprit(CALL_FAILED).items():
        hanging = context.of(kind.WEBHOOK_TIMEOUT).by_culprit(kind.WEBHOOK_TIMEOUT).get(name, context.nothing)
        for evidence in own.episodes(LONGEST_BACK_OFF):
            # A pod that goes away leaves some calls hanging before the others are refused.
            timeouts = hanging.during(evidence.start - FAILURE_GAP, evidence.end + FAILURE_GAP)
            if len(timeouts) <= len(evidence):
                yield _finding(context, evidence, timeouts, name)


def _finding(context: Context, evidence: Symptoms, timeouts: Symptoms, name: str) -> Finding:
    sample = evidence.sample(4)
    texts = [own_words(event) for event in sample]
    summary = f"The API server could not call webhook {name}"
    summary += "." if "failed-open." in texts[0] else f": {root_error(sample[0])}."
    if any("failing open" in text or "failed-open." in text for text in texts):
        summary += " It fails open, so the requests went on unchecked."
    if is_new := _is_being_installed(context, evidence, texts[0]):
        summary += f" It failed only while it was being installed, for {took(evidence.span)}, as is usual until its pod is ready."
    fails_closed = any("failing open" not in text and "failed-open." not in text for text in texts)
    service = _SERVICE.search(texts[0])
    along = context.around(evidence, kind.FAILED, kind.SLOW_WRITE, kind.SLOW_WEBHOOK).near(
        evidence, SAME_CALL, SAME_CALL
    )
    return Finding(
        evidence,
        summary,
        name or None,
        timeouts | (along.of(kind.FAILED) if is_new else along),
        breaks=("admission",) if fails_closed and not is_new else (),
        is_ongoing=False if is_new else None,
        severity=Severity.MINOR if is_new else Severity.MAJOR if fails_closed else None,
        facts={"service": service[1], "namespace": service[2]} if service else {},
    )


def _is_being_installed(context: Context, evidence: Symptoms, text: str) -> bool:
    """It failed briefly, about when its service was created, and the logs go on without it."""
    if evidence.span > _INSTALLATION or context.logs.last - evidence.end < GAP:
        return False
    service = _SERVICE.search(text)
    created = context.around(evidence, kind.NEW_SERVICE, before=FAILURE_GAP).by_culprit(kind.NEW_SERVICE)
    return bool(service and service[1] in created)


CAUSE = Cause(
    "webhook-down",
    breaks=("admission",),
    needs=("extensions", "admission"),
    kinds=(CALL_FAILED,),
    find=_find,
    changed_by=WEBHOOK_CONFIGURATIONS,
    samples=(
        'W0314 09:26:54.000000 1 dispatcher.go:217] Failed calling webhook, failing closed a.example.com: failed calling webhook "a.example.com": failed to call webhook: Post "https://a.b.svc:443/v?timeout=3s": no endpoints available for service "a"',
        '{"ts":1773480414000.5,"caller":"validating/dispatcher.go:217","msg":"Failed calling webhook, failing closed a.example.com: dial tcp 192.0.2.9:443: connect: connection refused","v":0}',
        'E0314 09:26:54.000000 1 replica_set.go:450] Sync "shop/web" failed with Internal error occurred: failed calling admission webhook "a.example.com": service "a" not found',
    ),
    look_alikes=(
        'W0314 09:26:54.000000 1 dispatcher.go:217] Failed calling webhook, failing closed a.example.com: Post "https://a.b.svc:443/v": context canceled',
        'W0314 09:26:54.000000 1 dispatcher.go:225] rejected by webhook "a.example.com": admission webhook "a.example.com" denied the request',
    ),
)
