"""A client keeps listing a large collection."""

import shlex
from collections.abc import Iterator

import numpy as np

from cplx import display
from cplx.analysis.explain.describe import longest
from cplx.analysis.explain.scene import GAP, START_UP, Finding, Scene
from cplx.analysis.explain.signs import FALLOUT, SLOW_API, Sign
from cplx.analysis.explain.spent import has_large_response
from cplx.analysis.explain.symptoms import RUN_LENGTH, Symptoms
from cplx.query.syntax import quote

_REMEDY = (
    "Make the client page (limit=500), use a selector, or watch in place of listing again. Until then, "
    "confine it with a FlowSchema and a small priority level."
)
_MOST_CLIENTS = 5


def find(scene: Scene) -> Iterator[Finding]:
    for lists in scene.open(Sign.SLOW_LIST).episodes(GAP):
        if len(lists) < RUN_LENGTH:
            continue
        for client, _ in lists.clients().most_common(_MOST_CLIENTS):
            for proof in lists.still_open().asked_by(client).episodes(GAP):
                if _is_repeated(scene, proof, client) and _is_costly(scene, proof):
                    yield _finding(scene, proof, client)
    storage = scene.open(Sign.SLOW_STORAGE)
    is_prefix = np.array([key.endswith("/") for key in list(scene.snapshot.keys)])
    for proof in storage[is_prefix[scene.snapshot.columns.key[storage.rows]]].in_runs().episodes(GAP):
        if not scene.is_start_up(proof) and not scene.fallout(proof, Sign.SLOW_SYNC) and _is_large(proof):
            yield _finding(scene, proof, None)


def _is_repeated(scene: Scene, proof: Symptoms, client: str) -> bool:
    """A controller that starts lists everything once, and that is no fault."""
    lists = proof.once_each()
    if len(lists) < RUN_LENGTH or scene.is_start_up(proof):
        return False
    started = scene.during(proof.end - START_UP, proof.start, Sign.START, Sign.LEASE_WON, accounted=True)
    return not started.written_by(client)


def _is_costly(scene: Scene, proof: Symptoms) -> bool:
    """Whether the lists were slow by themselves, and not just waiting like everything else."""
    if scene.fallout(proof, Sign.SLOW_SYNC):
        return False
    if _is_large(proof):
        return True
    lists, requests = proof.once_each(), scene.fallout(proof, *SLOW_API, Sign.TIMED_OUT, after=0).once_each()
    in_storage = scene.fallout(proof, Sign.SLOW_STORAGE, after=0).once_each()
    return bool(2 * lists.waits.sum() > max(requests.waits.sum(), in_storage.waits.sum()))


def _is_large(proof: Symptoms) -> bool:
    sample = proof.sample()
    return 3 * sum(map(has_large_response, sample)) >= len(sample)


def _finding(scene: Scene, proof: Symptoms, client: str | None) -> Finding:
    key = scene.snapshot.keys[int(np.bincount(scene.snapshot.columns.key[proof.rows]).argmax())]
    lists = f"{display.count(len(proof.once_each()), 'slow list')}, mostly of {display.short_key(key)}"
    if client:
        why = f"{client} made {lists}, which took up to {longest(proof)}."
        query = shlex.quote(f"verb=list client={quote(client)}")
        step = f"See its user, address and URLs, on the same logs: cplx export --format jsonl -q {query}"
    else:
        why = f"etcd served {lists}, with very large responses. An audit log or traces would name the client."
        step = "Add the audit log, then: cplx top --by client -q verb=list"
    fallout = scene.fallout(proof, *FALLOUT, Sign.LATE_HEARTBEAT)
    # On a starved node a few webhook calls are slow too.
    hooks = scene.fallout(proof, Sign.SLOW_WEBHOOK)
    fallout |= hooks if len(hooks) < len(proof) else hooks[:0]
    return Finding("expensive-list", client, why, (step, _REMEDY), proof, fallout)
