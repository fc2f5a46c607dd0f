"""Finds an event's steps, and judges whether each was spent waiting for others or working."""

from cplx.deferred import regex
from cplx.formats.gotext import duration_ms
from cplx.formats.record import object_of, text_of
from cplx.model import Event, TraceStep

_ANNOTATION = "apiserver.latency.k8s.io/"
# The parts are in the order in which a request meets them.
_AUDIT_PARTS = (
    "authentication", "impersonation", "apf-queue-wait", "authorization", "mutating-webhook",
    "validating-webhook", "etcd", "decode-response-object", "transform-response-object",
    "serialize-response-object", "response-write",
)  # fmt: skip
_WAITING = regex(
    r"process raft request|agreement among raft|read index received|applied index is now|compare"
    r"|check requests|Txn call|Transaction (?:committed|prepared)|(?:initial|Retry) value restored"
    r"|About to write a response|About to Encode|Object (?:stored in|deleted from) database"
    r"|Write to database|watchCache|Call \w+ webhook|etcd$|apf-queue-wait|\w+-webhook$"
)
_WORKING = regex(
    r"range keys from|count revisions|filter and sort|assemble the response|marshal mvccpb|store kv pair"
    r"|Writing http response|Write call|Conversion done|limitedReadBody|Listed items|Filtered items"
    r"|Resized result|SerializeObject|\w+-response-object$|response-write$"
)
_RESPONSE_COUNT = regex(r"response_count:(\d{1,9})")
_FEW_OBJECTS = 100


def steps_of(event: Event) -> tuple[TraceStep, ...]:
    """Returns a trace's steps, or an audit event's latency annotations, which are laid end to end."""
    if event.trace:
        return event.trace.steps
    annotations = object_of(event.fields.get("annotations"))
    steps: list[TraceStep] = []
    for part in _AUDIT_PARTS:
        took, total = duration_ms(text_of(annotations.get(_ANNOTATION + part))), event.duration_ms or 0
        if took and took >= total / 100:
            start = max(0.0, min(steps[-1].end_ms if steps else 0.0, total - took))
            steps.append(TraceStep(part, took, (), start, start + took))
    return tuple(steps)


def waiting_and_working(event: Event) -> tuple[float, float]:
    """Returns the milliseconds spent waiting and working. A step that could be either is left out."""
    count = _RESPONSE_COUNT.search(text_of(event.fields.get("detail")))
    # A small read that is slow in the index was waiting for its lock.
    is_small_read = bool(count and int(count[1]) < _FEW_OBJECTS)
    waiting = working = 0.0
    pending = list(steps_of(event))
    while pending:
        step = pending.pop()
        pending += step.steps
        took = 0 if step.steps else step.end_ms - step.start_ms
        # For a list, time in etcd is as likely its own doing.
        if step.name == "etcd" and event.verb == "list":
            continue
        if _WAITING.match(step.name) or (is_small_read and _WORKING.match(step.name)):
            waiting += took
        elif _WORKING.match(step.name):
            working += took
    return waiting, working
