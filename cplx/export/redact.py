"""Makes an export fit for a public bug report: stable stand-ins for who and where, and no secrets."""

import ipaddress
import re
from dataclasses import replace
from typing import Any

from cplx.formats.decode import decode_bytes, unwrapped_text
from cplx.formats.text import as_text, undecorated
from cplx.model import Event, Step
from cplx.store.snapshot import Snapshot

REMOVED = "REDACTED"

# An escape such as `\n` or `%2F` ends in a letter or digit, but no word goes on after it.
_START = r"(?:(?<![\w])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00[0-9a-f]{2}))"
_QUOTE = r'\\*"'
_SECRETS = re.compile(
    r"(?P<keep>(?i:\bbearer |\bauthorization: basic |://[^/\s:@\"]+:(?=[^/\s@\"]+@)"
    rf"|(?:token|password|passwd|secret|api[_-]?key|access[_-]?key)(?:=|{_QUOTE}: ?)(?:{_QUOTE})?))"
    r"(?!token\b)[^\s\"\\&,@\]{}\[]{4,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\b(?=[a-z0-9.]*\d)[a-z0-9]{6}\.[a-z0-9]{16}\b(?![\w.-])(?<!/.{23})"
    r"|\bK10[0-9a-f]{64}::[\w:]+|sha256~[\w-]{20,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w+/=\s\\]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = re.compile(rf"{_START}(?<!\d\.)(?:{_OCTET}\.){{3}}{_OCTET}(?!\d|\.\d)")
_IPV6 = re.compile(
    rf"{_START}(?:[0-9a-fA-F]{{1,4}}:){{1,7}}(?::?[0-9a-fA-F]{{1,4}}|:)(?::{{1,2}}[0-9a-fA-F]{{1,4}})*(?!\w)"
)
_DASHED_IP = re.compile(r"\bip-\d{1,3}(?:-\d{1,3}){3}\b")
_EMAIL = re.compile(rf"{_START}[\w.+-]{{1,64}}@[a-zA-Z][\w-]*(?:\.[a-zA-Z][\w-]*)+")
_LABEL = r"[A-Za-z0-9](?:[\w.-]{0,251}[A-Za-z0-9])?"
# Where a host's or a user's name shows, beside the events' own `node` and `user`.
_HOST_PLACES = re.compile(
    r"(?:://|\blookup |/minions/|/nodes/|/csinodes/|kube-node-lease/(?:leases/)?|system:node:"
    rf"|Running on machine: |(?i:\b(?:node|nodeName|host|hostname|ServerName)){_QUOTE}?[=:] ?{_QUOTE}"
    rf"|{_QUOTE}member-initialized{_QUOTE}:\w+,{_QUOTE}name{_QUOTE}:{_QUOTE}|\{{Name:|--name=)({_LABEL})"
)
_USER_PLACES = re.compile(
    rf"(?:\busername{_QUOTE}?: ?{_QUOTE}|\bUser {_QUOTE}|\b(?:user|as)={_QUOTE})([^\"\\\s]+)"
)
_PUBLIC_HOST = re.compile(
    r"localhost|[\d.]+|0x\w+|.*\.svc(?:\.cluster\.local)?|.*\bk8s\.io|kubernetes(?:\.default)?|default"
)
_PUBLIC_USER = re.compile(r"system:.*|kube-.*|kubernetes-admin|<\w+>")
_BODY = re.compile(r"(\\*)\"(?:request|response)Object\1\":\{")
_BODIES = ("requestObject", "responseObject")
_SECRET_NAME = re.compile(r"(?i)(?:token|password|passwd|api[_-]?key|access[_-]?key)$")


class Redactor:
    """Stand-ins are numbered in the order of first sight, so they say nothing of what they replace."""

    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._counts = {"host": 0, "user": 0}
        self._known: re.Pattern[str] | None = None
        self._learned = 0, 0, 0

    def learn(self, snapshot: Snapshot) -> None:
        """Takes in all hosts and users that are loaded, since other records may name them unlabelled."""
        writers, requests, keys = self._learned
        self._learned = len(snapshot.writers), len(snapshot.requests), len(snapshot.keys)
        for writer in snapshot.writers[writers:]:
            self._add("host", writer.node or "")
        for request in snapshot.requests[requests:]:
            self._add("user", request.user or "")
            self._discover(request.user or "")
        self._discover(" ".join(snapshot.keys[keys:]))

    def text(self, text: str) -> str:
        if not text:
            return text
        text = _SECRETS.sub(lambda match: (match["keep"] or "") + REMOVED, _without_bodies(text))
        self._discover(text)
        if self._names:
            text = self._known_names().sub(lambda match: self._names[match[0]], text)
        text = _IPV4.sub(self._address, text)
        return _IPV6.sub(self._address, text) if "::" in text or text.count(":") > 6 else text

    def record(self, data: bytes) -> bytes:
        return self.raw(as_text(data)).encode(errors="replace")

    def raw(self, text: str) -> str:
        """A secret may straddle the pieces of a split line, so such a record leaves its envelope."""
        if (
            " P " in text
            or '"log":' in text
            or "chunk=" in text
            or '"MESSAGE":[' in text
            or "line-max" in text
        ):
            decoded = decode_bytes(text.encode(errors="replace"), set())
            if '"MESSAGE":[' in text or any(len(line.places) > 1 for line in decoded.lines):
                text = unwrapped_text(decoded)
        return self.text(undecorated(text))

    def event(self, event: Event) -> Event:
        raw = self.raw(event.raw)  # first, since it shows the most names
        texts = ("node", "source", "message", "key", "namespace", "client", "user", "ip", "component")
        changes: dict[str, Any] = {name: self.text(getattr(event, name)) for name in texts}
        if trace := event.trace:
            changes["trace"] = replace(trace, name=self.text(trace.name), steps=self._steps(trace.steps))
        return replace(event, raw=raw, fields=self._value(event.fields), **changes)

    def _steps(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(
            replace(step, name=self.text(step.name), steps=self._steps(step.steps), fields=())
            for step in steps
        )

    def _value(self, value: Any, name: str = "") -> Any:
        if name in _BODIES or (isinstance(value, str) and _SECRET_NAME.search(name)):
            return REMOVED
        if isinstance(value, dict):
            return {self.text(key): self._value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _discover(self, text: str) -> None:
        for host in (*_HOST_PLACES.findall(text), *_DASHED_IP.findall(text)):
            self._add("host", host)
        for user in (*_USER_PLACES.findall(text), *(_EMAIL.findall(text) if "@" in text else ())):
            self._add("user", user)

    def _add(self, kind: str, name: str) -> None:
        is_public = (_PUBLIC_HOST if kind == "host" else _PUBLIC_USER).fullmatch(name)
        if name and name not in self._names and not is_public and ":" not in name * (kind == "host"):
            self._counts[kind] += 1
            stand_in = f"{kind}-{self._counts[kind]}"
            self._names[name] = stand_in
            self._names.setdefault(stand_in, stand_in)
            self._known = None

    def _known_names(self) -> re.Pattern[str]:
        if self._known is None:
            names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
            # A JSON member's name stays, so that the record still reads.
            self._known = re.compile(rf"(?:{_START}|(?<=_))(?:{names})(?![A-Za-z0-9]|{_QUOTE}:)")
        return self._known

    def _address(self, match: re.Match[str]) -> str:
        try:
            address = ipaddress.ip_address(match[0])
        except ValueError:
            return match[0]
        if address.is_loopback or address.is_unspecified:
            return match[0]
        number = len(self._addresses) + 1
        first = ipaddress.ip_address("198.18.0.0" if address.version == 4 else "2001:db8::")  # never routed
        return self._addresses.setdefault(str(address), str(first + number))


def _without_bodies(text: str) -> str:
    """Cuts from an audit event's first body to its timestamps, or to the end if it is cut short."""
    while body := _BODY.search(text):
        quote = body[1] + '"'
        line_end = text.find("\n", body.end()) % (len(text) + 1)
        end = text.rfind(f",{quote}requestReceivedTimestamp{quote}:", body.end(), line_end)
        text = f"{text[: body.end() - 1]}{quote}{REMOVED}{quote}{text[line_end if end < 0 else end :]}"
    return text
