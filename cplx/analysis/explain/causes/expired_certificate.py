"""A certificate ran out: a client's, a webhook's or a server's."""

import re
from collections.abc import Iterator

from cplx.analysis.explain.causes.webhook_down import next_steps
from cplx.analysis.explain.scene import FAILURE_GAP, GAP, Finding, Scene
from cplx.analysis.explain.signs import FALLOUT, RESTARTS, Sign, error_text, sign_of
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import APISERVER, ETCD, SECOND

_DATES = re.compile(r"current time \S+ is (after|before) ([\dTZ:+-]+)")
_KUBEADM = "On each control-plane node: kubeadm certs check-expiration"


def find(scene: Scene) -> Iterator[Finding]:
    expired = scene.open(Sign.EXPIRED)
    for of_one in expired.grouped(expired.subjects):
        for proof in of_one.episodes(FAILURE_GAP):
            if len(proof) > 1:
                yield _finding(scene, proof)


def _finding(scene: Scene, proof: Symptoms) -> Finding:
    first = proof.sample(1)[0]
    text, culprit = error_text(first), sign_of(first)[1] or None
    dates = _DATES.search(text)
    state = "has expired"
    if dates:
        state = f"expired at {dates[2]}" if dates[1] == "after" else f"is not valid before {dates[2]}"
    if culprit:
        why = f"The certificate of webhook {culprit} {state}, so the API server cannot call it."
        step = f"Renew its serving certificate. {next_steps(culprit)[0]}"
        fallout = scene.fallout(proof, Sign.FAILED)
    elif "authenticate" in text:
        refused = scene.during(proof.start - SECOND, proof.end + SECOND, Sign.UNAUTHORIZED)
        culprit = _refused_client(scene, proof, refused)
        whose = f"The client certificate of {culprit}" if culprit else "A client's certificate"
        why = f"{whose} {state}, so the API server refuses its requests."
        why += "" if culprit else " The 401s in an audit log would name the client."
        step = "Check the client's certificate, then renew it: openssl x509 -noout -serial -enddate -in FILE"
        own = scene.fallout(proof, Sign.LEASE_REFUSED, Sign.LEASE_LOST, *RESTARTS, after=GAP).written_by(
            culprit or ""
        )
        fallout = own | (refused.asked_by(culprit) if culprit else refused)
    else:
        why = f"A certificate {state}, and connections of {first.component} fail on it."
        step = (
            "Check the server's: openssl s_client -connect HOST:PORT </dev/null | openssl x509 -noout -dates"
        )
        # An API server that cannot trust etcd has no storage. Its other peers matter less.
        is_etcd = first.component == ETCD or (first.component == APISERVER and "grpc" in text)
        signs = (*FALLOUT, *RESTARTS) if is_etcd else (Sign.LEASE_LOST,)
        fallout = scene.fallout(proof, *signs)
    steps = (step, _KUBEADM, "Rule out a wrong clock: timedatectl")
    return Finding("expired-certificate", culprit, why, steps, proof, fallout)


def _refused_client(scene: Scene, proof: Symptoms, refused: Symptoms) -> str | None:
    """The API server names nobody, but the client that gets a 401 at the same moments is the one."""
    clients = refused.clients()
    for name, count in clients.most_common(1):
        if 2 * count > clients.total():
            return name
    for origin in scene.fallout(proof, Sign.LEASE_REFUSED).origins[:1]:
        return scene.snapshot.writers[int(origin)].component
    return None
