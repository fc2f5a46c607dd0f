"""k0s quotes each line of its children inside a logrus line of its own."""

from cplx.formats import gotext
from cplx.formats.clocks import parse_dated
from cplx.formats.record import Envelope, Layer, Payload
from cplx.model import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER

_CHILDREN = {ETCD, APISERVER, CONTROLLER_MANAGER, SCHEDULER, KUBELET, "kine", "konnectivity", "containerd"}
_KEYS = {"time", "level", "msg", "component", "stream", "chunk"}
# Only its length tells the last piece of a long line. A piece ends up to 3 bytes early, between characters.
_PIECE_BYTES = 16 * 1024 - 3


def _peel(line: Payload) -> Layer | None:
    if not line.text.startswith('time="') or " component=" not in line.text:
        return None
    fields = gotext.pairs(line.text.rstrip()) or {}
    child, text = fields.get("component"), fields.get("msg", "")
    if (
        fields.get("level") != "info"
        or fields.keys() - _KEYS
        or not (child in _CHILDREN or "stream" in fields)
    ):
        return None
    is_partial = "chunk" in fields and len(text.encode(errors="replace")) >= _PIECE_BYTES
    writer = f"{child} {fields.get('stream')}"
    return Layer(text, writer, parse_dated(fields["time"]), program=child, is_partial=is_partial)


K0S = Envelope(
    "k0s",
    _peel,
    samples=(
        'time="2026-03-14 09:26:54" level=info msg="{json}" component=kube-apiserver stream=stderr',
        'Mar 14 09:26:54 cp-1 k0s[9]: time="2026-03-14 09:26:54" level=info msg="{json}" component=etcd',
    ),
)
