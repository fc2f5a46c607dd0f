"""A component exits again and again."""

import shlex
from collections.abc import Iterator

import numpy as np

from cplx.analysis.explain.scene import GAP, Finding, Scene, last_words
from cplx.analysis.explain.signs import ELECTION, FALLOUT, RESTARTS, Sign, error_text
from cplx.analysis.explain.symptoms import Symptoms
from cplx.model import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, MINUTE, SCHEDULER, SECOND

_FEWEST_EXITS = 3
# The kubelet's back-off grows to five minutes.
_LONGEST_BACK_OFF = 6 * MINUTE
_SAME_START = SECOND // 2
_LEAVES = (CONTROLLER_MANAGER, SCHEDULER, KUBELET)


def find_in_etcd(scene: Scene) -> Iterator[Finding]:
    """The root of the outages and elections that come with it, so it is looked for before them."""
    return _loops(scene, ETCD)


def find(scene: Scene) -> Iterator[Finding]:
    others = {writer.component for writer in scene.snapshot.writers} - {ETCD}
    for component in sorted(others, key=lambda name: (name in _LEAVES, name == APISERVER, name)):
        yield from _loops(scene, component)


def _loops(scene: Scene, component: str) -> Iterator[Finding]:
    lines = scene.open(*RESTARTS).written_by(component)
    for of_node in lines.grouped(scene.members.of(lines)):
        restarts = _after_first_start(scene, of_node)
        unplanned = restarts and _without_lost_leases(scene, restarts, component)
        for proof in unplanned.episodes(_LONGEST_BACK_OFF):
            exits = _exits(proof)
            # In k3s etcd starts with everything else, and the process that holds them all is the culprit.
            if exits >= _FEWEST_EXITS and not (component == ETCD and _is_embedded(scene, proof)):
                yield _finding(scene, proof, component, exits)


def _after_first_start(scene: Scene, lines: Symptoms) -> Symptoms:
    """A log that opens with a start shows no exit before it."""
    is_first = (lines.signs == Sign.START) & (lines.ends <= lines.ends[0] + _SAME_START)
    return lines[~is_first] if lines.ends[0] <= scene.members.first_line(lines) + 5 * SECOND else lines


def _without_lost_leases(scene: Scene, lines: Symptoms, component: str) -> Symptoms:
    """A controller that loses its lease exits on purpose, so its next start is no crash."""
    lost = scene.during(lines.start - _LONGEST_BACK_OFF, lines.end, Sign.LEASE_LOST, accounted=True)
    lost = lost.written_by(component)
    lost = lost[scene.members.of(lost) == scene.members.of(lines[:1])]
    both = lines | lost
    follows_loss = np.append(False, both.signs[:-1] == Sign.LEASE_LOST)
    return both[~follows_loss].of(*RESTARTS)


def _exits(proof: Symptoms) -> int:
    """A start counts as an exit unless one was logged before it."""
    is_start = proof.signs == Sign.START
    is_echo = (np.diff(proof.ends) < _SAME_START) & (is_start[1:] == is_start[:-1])
    is_announced = is_start[1:] & ~is_start[:-1]
    return 1 + int(np.count_nonzero(~is_echo & ~is_announced))


def _is_embedded(scene: Scene, proof: Symptoms) -> bool:
    streams = scene.snapshot.stream_by_origin
    others = scene.fallout(proof, Sign.START).written_by(APISERVER)
    return bool(np.isin(streams[others.origins], streams[proof.origins]).any())


def _finding(scene: Scene, proof: Symptoms, component: str, exits: int) -> Finding:
    why = f"{component} exited {exits} times."
    if last := proof.of(Sign.STOP, Sign.CRASH)[-1:].sample():
        words = error_text(last[0]).partition("\n")[0]
        why += f" Its last words: {last_words(words).rstrip('.')}."
    else:
        why += " It logged no reason, as when it is killed for its memory or by a failed liveness probe."
    # A crash dump has no clock, and takes that of the line before it, which may be far older.
    row = int(proof.rows[0])
    if proof.signs[0] == Sign.CRASH and scene.snapshot.time[row] == scene.snapshot.time[row - 1]:
        proof = proof[1:]
    if component in _LEAVES:
        fallout = proof
    else:
        signs = (*FALLOUT, *RESTARTS, *ELECTION, Sign.ETCD_UNREACHABLE, Sign.PEER_LOST)
        fallout = scene.fallout(proof, *signs, after=GAP // 2)
    steps = (
        f"See its exit codes and last output: crictl ps -a --name {shlex.quote(component)}; crictl logs ID",
        "Look for OOM kills and failed probes: journalctl -k -g oom; journalctl -u kubelet -g 'probe failed'",
        "See what changed last: ls -lt /etc/kubernetes /etc/kubernetes/manifests",
    )
    return Finding("crash-loop", component, why, steps, proof, fallout)
