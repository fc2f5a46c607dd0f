"""Where a slow request's time went, as far as its own record says."""

from collections.abc import Iterator

import numpy as np
import orjson

from cplx.analysis.steps import steps_of, waiting_and_working
from cplx.arrays import RowNumbers
from cplx.deferred import regex
from cplx.formats.record import object_of, text_of
from cplx.model import Event, Role, TraceStep
from cplx.store.reading import batches, events, records
from cplx.store.search import are_obscured
from cplx.store.snapshot import Snapshot

_WEBHOOK_CALL = regex(r"Call \w+ webhook")
_STORAGE_STEPS = (
    "etcd",
    "Txn call",
    "Transaction committed",
    "initial value restored",
    "About to write a response",
)
# As the audit log's latency annotations name them.
_EARLY_STAGES = ("authentication", "authorization", "apf-queue-wait")
_RANGE_SIZE = regex(r"range_response_count:(\d{1,12}) size:(\d{1,15})")
# A page of the usual 500 objects is far below this.
_LARGE_BYTES = 16 << 20
# A call's own line runs on to the end of the block; only its one step says how long it took.
_COMPLETED_CALL = regex(
    rb'\]: +\[\\?"Call \w+ webhook\\?" configuration:[^,\n]*,webhook:([\w.-]+),[^\n]*\n'
    rb'[^\n]*?\]: +---\\?"Request completed\\?" (\d{1,9})ms \([\d:.]+\)\]'
)
_MARGIN_MS = 10  # printed times are rounded, and the decoder places a call by its clocks
_UNSURE = "?"


def slow_webhook(event: Event) -> str | None:
    """The webhook that took most of the request's time: "" if it is not named, None if none did."""
    half = (event.duration_ms or 0) / 2
    if event.trace and _WEBHOOK_CALL.match(event.trace.name):
        return text_of(event.fields.get("webhook"))
    calls = [step for step in _steps(event) if _WEBHOOK_CALL.match(step.name)]
    if calls:
        slowest = max(calls, key=lambda call: call.end_ms - call.start_ms)
        return dict(slowest.fields).get("webhook", "") if slowest.end_ms - slowest.start_ms >= half else None
    if _share(event, ("mutating-webhook",)) > 0.5:
        suspects = _failed_open(event, "mutation") or mutating_webhooks(event)
    elif _share(event, ("validating-webhook",)) > 0.5:
        suspects = _failed_open(event, "validating")
    else:
        return None
    return suspects.pop() if len(suspects) == 1 else ""


def _failed_open(event: Event, phase: str) -> set[str]:
    notes = object_of(event.fields.get("annotations")).items()
    return {text_of(name) for note, name in notes if note.startswith(f"failed-open.{phase}.")}


def mutating_webhooks(event: Event) -> set[str]:
    """The webhooks that an audit event lists as called. A validating one shows only if it failed open."""
    names = set()
    for name, value in object_of(event.fields.get("annotations")).items():
        if name.startswith("mutation.webhook."):
            try:
                names.add(text_of(object_of(orjson.loads(text_of(value))).get("webhook")))
            except orjson.JSONDecodeError:
                continue
    return names - {""}


def slow_stage(event: Event) -> str | None:
    """The stage before storage and admission in which a request spent most of its time, if there is one."""
    return next((stage for stage in _EARLY_STAGES if _share(event, (stage,)) > 0.5), None)


def waited_for_storage(event: Event) -> bool:
    is_storage_call = event.role is Role.INNER_TRACE and event.trace and "etcd3" in event.trace.name
    return bool(is_storage_call and not steps_of(event)) or _share(event, _STORAGE_STEPS) > 0.5


def has_large_response(event: Event) -> bool:
    """Whether a list was slow for its own size. Encoding and sending a small one takes no time."""
    if size := _RANGE_SIZE.search(text_of(event.fields.get("response")) or event.message):
        return int(size[2]) >= _LARGE_BYTES
    return waiting_and_working(event)[1] > (event.duration_ms or 0) / 4


def has_breakdown(event: Event) -> bool:
    return bool(steps_of(event))


def _share(event: Event, names: tuple[str, ...]) -> float:
    """How much of the request's time went to steps whose names begin like these."""
    took = sum(step.duration_ms for step in _steps(event) if step.name.startswith(names))
    return took / (event.duration_ms or 1)


def _steps(event: Event) -> Iterator[TraceStep]:
    waiting = list(steps_of(event))
    while waiting:
        step = waiting.pop()
        waiting += step.steps
        yield step


def slow_webhooks(snapshot: Snapshot, rows: RowNumbers) -> list[str | None]:
    """Gives `slow_webhook` of each row. Most traces show it without being decoded."""
    found: list[str | None] = []
    for part in batches(snapshot, rows):
        is_plain = (snapshot.columns.role[part] == Role.HANDLER_TRACE) & ~are_obscured(snapshot, part)
        names = np.full(len(part), _UNSURE, object)
        plain = part[is_plain]
        names[is_plain] = list(map(_at_a_glance, records(snapshot, plain), snapshot.columns.duration[plain]))
        unsure = np.flatnonzero(names == _UNSURE)
        names[unsure] = list(map(slow_webhook, events(snapshot, part[unsure], numbered=False)))
        found += names.tolist()
    return found


def _at_a_glance(record: bytes | None, total_ms: float) -> str | None:
    calls = _COMPLETED_CALL.findall(record or b"")
    if not (record and calls and len(calls) == record.count(b'"Call ')):
        return _UNSURE
    *others, (took, name) = sorted((int(took), name) for name, took in calls)
    if abs(took - total_ms / 2) < _MARGIN_MS:
        return _UNSURE
    if took < total_ms / 2:
        return None
    return _UNSURE if others and took - others[-1][0] < _MARGIN_MS else str(name.decode())
