"""What a single line can be a sign of."""

import re
from enum import IntEnum, auto

from cplx.formats.record import object_of, text_of
from cplx.model import Event, Role


class Sign(IntEnum):
    NONE = 0
    SLOW_STORAGE = auto()  # in etcd's or kine's own log
    SLOW_LIST = auto()
    SLOW_WRITE = auto()
    SLOW_PLAIN = auto()  # a get or a lease: small, and no webhook stands in its way
    SLOW_WEBHOOK = auto()
    FAILED = auto()  # a 5xx that gives no reason known here
    TIMED_OUT = auto()  # the same after a long wait
    HANDLER_TIMEOUT = auto()  # also logged when a client hangs up
    LEASE_TIMEOUT = auto()
    LEASE_REFUSED = auto()
    LEASE_LOST = auto()
    LEASE_WON = auto()
    ETCD_FAILED = auto()
    ETCD_UNREACHABLE = auto()
    PEER_LOST = auto()
    LEADER_LOST = auto()
    LEADER_ELECTED = auto()
    LEADER_ERROR = auto()
    SLOW_SYNC = auto()
    LATE_HEARTBEAT = auto()
    NO_SPACE = auto()
    DEFRAGMENT = auto()
    WEBHOOK_TIMEOUT = auto()
    WEBHOOK_FAILED = auto()
    EXPIRED = auto()
    UNAUTHORIZED = auto()
    REJECTED = auto()
    START = auto()
    STOP = auto()
    CRASH = auto()


SLOW_API = (Sign.SLOW_LIST, Sign.SLOW_WRITE, Sign.SLOW_PLAIN)
SLOW = (Sign.SLOW_STORAGE, *SLOW_API)
TIMEOUTS = (Sign.TIMED_OUT, Sign.LEASE_TIMEOUT, Sign.ETCD_FAILED)
ELECTION = (Sign.LEADER_LOST, Sign.LEADER_ELECTED, Sign.LEADER_ERROR)
RESTARTS = (Sign.START, Sign.STOP, Sign.CRASH)
# What any trouble with storage can bring about.
FALLOUT = (*SLOW, *TIMEOUTS, Sign.FAILED, Sign.HANDLER_TIMEOUT, Sign.LEASE_LOST, Sign.REJECTED)

_LONGEST_TEXT = 2000
_WEBHOOK = re.compile(r'failed calling (?:admission )?webhook(?:, failing \w+)? \\*"?([\w.-]+)', re.I)
_EXPIRED = "certificate has expired"
_TIMEOUT = re.compile("deadline exceeded|timeout exceeded|handshake timeout|i/o timeout|time allotted")
_OLD_LEADER = re.compile(r"(?:lost leader|changed leader from) (\w+)")
_NEW_LEADER = re.compile(r"elected leader (\w+)")
_BY_ROLE = {
    Role.DISK_SYNC: Sign.SLOW_SYNC,
    Role.DEFRAGMENT: Sign.DEFRAGMENT,
    Role.START: Sign.START,
    Role.STOP: Sign.STOP,
    Role.CRASH: Sign.CRASH,
}
# The first entry with one of its phrases in the lower-case text wins.
_BY_PHRASE = (
    (Sign.NO_SPACE, ("database space exceeded", "nospace", "exceeded backend quota", "etcdserver: no space")),
    (Sign.EXPIRED, (_EXPIRED, "tls: expired certificate")),
    (Sign.LEADER_ERROR, ("etcdserver: leader changed", "due to previous leader failure")),
    (Sign.ETCD_FAILED, ("etcdserver: request timed out", "etcdserver: no leader", "waiting for read index")),
    (Sign.LATE_HEARTBEAT, ("failed to send out heartbeat on time",)),
    (Sign.PEER_LOST, ("became inactive", "tcp streaming connection")),
    (Sign.HANDLER_TIMEOUT, ("http: handler timeout", "timeout or abort while", "post-timeout activity")),
)
# These mean something only in a line that also says why it failed.
_DIALS = ("createtransport failed", "resettransport failed")
_DIAL_ERRORS = ("connection refused", "no route to host", "i/o timeout", "network is unreachable")
_STORAGE_CALLS = ("retrying of unary invoker failed", "not an metav1.status")
_STORAGE_ERRORS = ("deadline exceeded", "code = unavailable")
_LEASE_CALLS = ("resource lock", "lease lock", "update lock", "release lock", "update lease")
_OTHER_429 = ("initializing", "disruption budget")


def error_text(event: Event) -> str:
    """The words of a line, wherever its release put them. Never a URL that a client chose."""
    if event.role in (Role.AUDIT_START, Role.AUDIT_END):
        return text_of(object_of(event.fields.get("responseStatus")).get("message"))[:_LONGEST_TEXT]
    if event.role is Role.HTTP_LINE:
        return ""
    details = (text_of(event.fields.get(name)) for name in ("err", "error", "alarm"))
    return " ".join(part[:_LONGEST_TEXT] for part in (event.message, *details) if part)


def sign_of(event: Event) -> tuple[Sign, str]:
    """Also whom the line is about, if it names a webhook or an etcd leader."""
    text = error_text(event)
    if event.role is Role.ELECTION:
        if old := _OLD_LEADER.search(text):
            return Sign.LEADER_LOST, old[1]
        return (Sign.LEADER_ELECTED if _NEW_LEADER.search(text) else Sign.NONE), ""
    lowered = text.lower()
    if event.role is Role.LEASE:
        return (Sign.LEASE_WON if "acquired" in lowered else Sign.LEASE_LOST), ""
    if event.role in _BY_ROLE:
        return _BY_ROLE[event.role], ""
    if webhook := _WEBHOOK.search(text):
        return _webhook_sign(lowered), webhook[1]
    if event.status == 429:
        return (Sign.NONE if _has(lowered, _OTHER_429) else Sign.REJECTED), ""
    return _by_phrase(lowered) or (Sign.FAILED if event.status else Sign.NONE), ""


def _webhook_sign(text: str) -> Sign:
    if _EXPIRED in text:
        return Sign.EXPIRED
    if "context canceled" in text:  # the caller left, which says nothing about the webhook
        return Sign.HANDLER_TIMEOUT
    # A dial that times out never reached the webhook.
    return Sign.WEBHOOK_TIMEOUT if _TIMEOUT.search(text) and "dial tcp" not in text else Sign.WEBHOOK_FAILED


def _by_phrase(text: str) -> Sign:
    for sign, phrases in _BY_PHRASE:
        if _has(text, phrases):
            return sign
    if _has(text, _DIALS) and _has(text, _DIAL_ERRORS):
        return Sign.ETCD_UNREACHABLE
    if _has(text, _STORAGE_CALLS) and _has(text, _STORAGE_ERRORS):
        return Sign.ETCD_FAILED
    if _has(text, _LEASE_CALLS) and _TIMEOUT.search(text):
        return Sign.LEASE_TIMEOUT
    if _has(text, _LEASE_CALLS) and "unauthorized" in text:
        return Sign.LEASE_REFUSED
    return Sign.NONE


def _has(text: str, phrases: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, phrases))
