"""An admission webhook refuses connections, is missing, or answers with an error."""

import shlex
from collections.abc import Iterator

from cplx.analysis.explain.scene import FAILURE_GAP, Finding, Scene, last_words
from cplx.analysis.explain.signs import Sign, error_text, sign_of
from cplx.model import MILLISECOND


def find(scene: Scene) -> Iterator[Finding]:
    failures = scene.open(Sign.WEBHOOK_FAILED)
    for of_one in failures.grouped(failures.subjects):
        for proof in of_one.episodes(FAILURE_GAP):
            if proof.moments(100 * MILLISECOND) < 2:
                continue
            sample = proof.sample(4)
            name, texts = sign_of(sample[0])[1], [error_text(event) for event in sample]
            why = f"The API server could not call webhook {name}: {last_words(texts[0], 80)}."
            if any("failing open" in text for text in texts):
                why += " It fails open, so the requests went on unchecked."
            # A pod that goes away leaves some calls hanging before the others are refused.
            hanging = scene.fallout(proof, Sign.WEBHOOK_TIMEOUT)
            hanging = hanging[hanging.subjects == proof.subjects[0]]
            if len(hanging) <= len(proof):
                fallout = hanging | scene.fallout(proof, Sign.FAILED)
                yield Finding("webhook-down", name, why, next_steps(name), proof, fallout)


def next_steps(name: str | None) -> tuple[str, ...]:
    listing = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations"
    return (
        f"Find its service: {listing} -o yaml | grep -F -B20 -e {shlex.quote(name)}"
        if name
        else f"List the webhooks: {listing}",
        "Check the pods behind that service, and their logs: kubectl -n NAMESPACE get endpointslices,pods",
    )
