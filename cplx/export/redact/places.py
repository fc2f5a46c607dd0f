"""The places in log text where a name is recognisably a host's or a user's."""

import re
import string
from collections.abc import Iterator

from cplx.export.redact.secrets import ESCAPE, QUOTE
from cplx.formats.envelopes.kubectl import STATIC_COMPONENT

_LABEL = r"([A-Za-z0-9](?:[\w.-]{0,251}[A-Za-z0-9])?)"
_IS = rf"(?:{QUOTE})?[=:] ?"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Each pattern begins with fixed text, which Python finds many times quicker than an alternative.
_HOSTS = [
    re.compile(pattern)
    for pattern in (
        rf'://(?:[^/\s"]{{0,512}}@)?{_LABEL}',
        rf"@tcp\({_LABEL}",
        rf"lookup {_LABEL}(?::| on )",
        rf"dial tcp {_LABEL}:\d",
        rf"/(?:minions|nodes|csinodes|ciliumnodes)/{_LABEL}",
        rf"leases/kube-node-lease/{_LABEL}",
        rf"kube-node-lease/leases/{_LABEL}",
        rf"pod(?:s/|={QUOTE})kube-system/{STATIC_COMPONENT}-{_LABEL}",
        rf"kube-system/pods/{STATIC_COMPONENT}-{_LABEL}",
        rf"system:node:{_LABEL}",
        rf"Running on machine: {_LABEL}",
        rf"ode(?<=\b[Nn]ode)(?:s? {QUOTE}|{_IS}(?:\{{{QUOTE}name{QUOTE}: ?)?{QUOTE}){_LABEL}",
        rf"Node {_LABEL} status is now",
        rf"odeName(?:{_IS}{QUOTE}|[=:]|%3D){_LABEL}",
        rf"host(?:name(?:-override)?=|(?:name|-?override)?{_IS}{QUOTE}){_LABEL}",
        rf"HOSTNAME{_IS}{QUOTE}{_LABEL}",
        rf"ServerName{_IS}{QUOTE}{_LABEL}",
        rf"member-initialized{QUOTE}:\w+,{QUOTE}name{QUOTE}:{QUOTE}{_LABEL}",
        rf"\{{Name:{_LABEL} ClientURLs",
        rf"--name={_LABEL}",
    )
]
_HOST_LISTS = re.compile(r"certificate is valid for ([\w.*, -]{1,4096})")
# These follow a name: etcd's list of members, a lease's holder, a port, a private domain.
_AFTER_MEMBER = re.compile(r"=https?://[^\s,\"]{1,256}:2380")
_AFTER_HOLDER = re.compile(rf"_{_UUID}")
_ENDINGS = re.compile(
    r"\.(?:(?:com|net|org|edu|gov|dev|cloud|example|test|(?!go|py|rs|js|cc|sh|gz|xz)[a-z]{2})(?=:\d{2,5}\b)"
    r"|(?:internal|local|localdomain|lan|corp|intranet|amazonaws\.com)(?![\w-]|\.\w))"
)
_DASHED_ADDRESS = re.compile(r"-\d{1,3}-\d{1,3}-\d{1,3}(?![\d:-])")
_DASHED_HOST = re.compile(r"(?:ip|ec2)(?:-\d{1,3}){4}$|(?<![\w-])\d{1,3}(?:-\d{1,3}){3}$")

_QUOTED_NAME = rf'{QUOTE}((?:[^"\\\n]|\\{{1,16}}(?=[^"\\])){{1,256}}){QUOTE}'
_USERS = [
    re.compile(pattern)
    for pattern in (
        rf"ser(?<=\b[Uu]ser)(?:[Nn]ame)?(?:{_IS}| ){_QUOTED_NAME}",
        r"ser(?<=\b[Uu]ser)(?:name)?=([\w.@:-]{1,256})",
        rf" as={_QUOTED_NAME}",
        r'CN=([^\s,/"\\]{1,64})',
        r"://([\w.-]{1,64})(?::[^/\s\"]{0,256})?@",
        r"/home/([\w.-]{1,64})/",
    )
]
_MAIL_DOMAINS = [
    re.compile(rf"{at}[a-zA-Z][\w-]{{0,63}}(?:\.[a-zA-Z][\w-]{{0,63}}){{1,8}}") for at in ("@", "%40")
]
_ESCAPE = re.compile(ESCAPE)
_IN_HOST = string.ascii_letters + string.digits + ".-"


def hosts_in(text: str) -> Iterator[str]:
    for pattern in _HOSTS:
        yield from dict.fromkeys(pattern.findall(text))
    for names in dict.fromkeys(_HOST_LISTS.findall(text)):
        yield from (name.split()[0].strip("*.") for name in re.split(", (?:not )?", names) if name.strip())
    for found in _AFTER_MEMBER.finditer(text):
        if not (name := _word_before(found, _IN_HOST + "_")).startswith("-"):  # a flag
            yield name
    for found in _AFTER_HOLDER.finditer(text):
        if text[found.start() - len(name := _word_before(found, _IN_HOST)) - 1] != "_":  # a pod's folder
            yield name
    for found in _ENDINGS.finditer(text):
        if name := _word_before(found, _IN_HOST):
            yield name + found[0]
    for found in _DASHED_ADDRESS.finditer(text):
        if host := _DASHED_HOST.search(text, max(0, found.start() - len("ec2-255")), found.end()):
            yield host[0]


def users_in(text: str) -> Iterator[str]:
    for pattern in _USERS:
        yield from dict.fromkeys(pattern.findall(text))
    for pattern in _MAIL_DOMAINS:
        for found in pattern.finditer(text):
            name = _word_before(found, _IN_HOST + "_+")
            if name and not text.endswith("://", 0, found.start() - len(name)):
                yield name + found[0].replace("%40", "@")


def _word_before(found: re.Match[str], characters: str) -> str:
    before = found.string[max(0, found.start() - 256) : found.start()]
    start = len(before.rstrip(characters))
    escape = _ESCAPE.match(before, start - 1) if start else None
    return before[escape.end() if escape else start :]
