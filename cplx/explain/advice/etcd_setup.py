"""How etcd is set up, from its start-up lines and its manifests: each member's flags, and who is a member."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cplx.deferred import regex
from cplx.explain.advice.template import is_usable
from cplx.model import Event

# Every line that `EtcdSetup` learns from holds one of these, in zap's wording or in that of etcd 3.4.
PHRASES = (
    "starting an etcd server", "Running: ", "TLS: cert = ", "tls-info", "etcd Version: ", "name = ",
    "data dir = ", "advertise client URLs = ", "ed member", "switched to configuration",
)  # fmt: skip

_FLAG = regex(r"(?:^| )--([\w-]+)=(\S+)")
_TLS = regex(r"cert = ([^,]+), key = ([^,]+),.*trusted-ca = ([^,]+),")
_PLAIN_SETTINGS = {
    "etcd-version": re.compile(r"etcd Version: (\S+)"),
    "name": re.compile(r"^(?:embed: )?name = (\S+)"),
    "data-dir": re.compile(r"^(?:embed: )?data dir = (\S+)"),
    "advertise-client-urls": re.compile(r"^(?:embed: )?advertise client URLs = (\S+)"),
}
_PLAIN_CHANGE = regex(r"(added|removed|updated) member ([0-9a-f]+) (?:\[(\S+?)\] )?\w+ cluster (\w+)")
_PEER_ID = regex(r"(added|recovered|removed|updated)-(?:remote-)?peer-id")
_VOTERS = regex(r"switched to configuration voters=\(([\d ]{1,400})\)")
_VERSION = regex(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})")


class StatedManifest(NamedTuple):
    """That of a static pod."""

    part: str
    node: str | None
    path: str
    image: str
    command: str


@dataclass
class Member:
    """What is known of one member's start. The flags are named without their dashes."""

    node: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    manifest: StatedManifest | None = None

    @property
    def version(self) -> tuple[int, ...] | None:
        tag = self.manifest.image.rpartition(":")[2] if self.manifest else ""
        found = _VERSION.search(self.flags.get("etcd-version", tag))
        return tuple(map(int, found.groups())) if found else None

    @property
    def peer_url(self) -> str | None:
        return self.url("initial-advertise-peer-urls")

    def url(self, flag: str) -> str | None:
        """One of the flag's URLs. A loopback address is preferred, since it outlives a change of address."""
        urls = [url.replace("//0.0.0.0:", "//127.0.0.1:") for url in self.flags.get(flag, "").split(",")]
        return min(filter(_is_url, urls), key=lambda url: "//127.0.0.1:" not in url, default=None)

    def path(self, flag: str) -> str | None:
        """A relative path is of no use, because etcd's working folder is not known."""
        value = self.flags.get(flag, "")
        return value if value.startswith("/") and value.strip("/") else None


class EtcdSetup:
    def __init__(self, lines: Iterable[Event], manifests: Iterable[StatedManifest]) -> None:
        """`lines` are etcd's own, oldest first."""
        self.members: dict[str, Member] = defaultdict(Member)  # by name; failing that, by node or source
        self.peer_urls: dict[str, dict[str, str]] = defaultdict(dict)  # by cluster id, then by member id
        self.voters: frozenset[str] = frozenset()  # their ids, as raft last listed them
        for line in lines:
            if flags := _usable(_flags_in(line)):
                member = self.members[line.member or line.node or line.source]
                member.node = line.node
                member.flags.update(flags)
            self._follow_membership(line)
        for manifest in manifests:
            flags = _usable(_FLAG.findall(manifest.command))
            member = self.members[flags.get("name") or manifest.node or manifest.path]
            member.node, member.manifest = manifest.node, manifest
            member.flags.update(flags)
        self.members = dict(self.members)

    def near(self, node: str | None, name: str | None = None) -> Member:
        """The member with that name or on that node. Any other will do, as members are set up alike."""
        on_node = (one for one in self.members.values() if node and one.node == node)
        best_known = max(self.members.values(), key=lambda one: len(one.flags), default=Member())
        return self.members.get(name or "") or next(on_node, best_known)

    def peer_url_of(self, member_id: str) -> str | None:
        return next((urls[member_id] for urls in self.peer_urls.values() if member_id in urls), None)

    def largest_cluster_with(self, peer_url: str) -> dict[str, str]:
        """Peer URLs by member id. A stray member is also in a smaller cluster of its own."""
        return max((one for one in self.peer_urls.values() if peer_url in one.values()), key=len, default={})

    def peers_of(self, peer_url: str) -> list[str]:
        """The peer URLs of the other members, those that the cluster itself lists first."""
        urls = [*self.largest_cluster_with(peer_url).values()]
        for member in self.members.values():
            listed = member.flags.get("initial-cluster", "").split(",")
            urls += [member.peer_url or "", *(one.partition("=")[2] for one in listed)]
        return [url for url in dict.fromkeys(urls) if _is_url(url) and url != peer_url]

    def is_name(self, name: str) -> bool:
        return name in self.members and self.members[name].flags.get("name") == name

    def shows_others(self, peer_url: str) -> bool:
        """False does not prove a member to be alone: kubeadm's first node is never told of later ones."""
        return bool(self.peers_of(peer_url)) or len(self.voters) > 1 or len(self.members) > 1

    def _follow_membership(self, line: Event) -> None:
        if voters := _VOTERS.search(line.message):
            self.voters = frozenset(f"{int(one):x}" for one in voters[1].split())
        for change, member_id, url, cluster_id in _changes_in(line):
            if change == "removed":
                self.peer_urls[cluster_id].pop(member_id, None)
            elif _is_url(url) and is_member_id(member_id):
                self.peer_urls[cluster_id][member_id] = url


def is_member_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{1,16}", text))


def _is_url(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[\w.:\[\]-]+", text, re.ASCII))


def _usable(flags: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name: value for name, value in flags if is_usable(value)}


def _joined(value: object, separator: str = ",") -> str:
    return separator.join(map(str, value)) if isinstance(value, list) else str(value)


def _flags_in(line: Event) -> Iterator[tuple[str, str]]:
    if line.message == "starting an etcd server":  # its fields are named as the flags are
        yield from ((name, _joined(value)) for name, value in line.fields.items())
    elif line.message.startswith("Running:"):
        yield from _FLAG.findall(_joined(line.fields.get("args", ""), " "))
    elif tls := _TLS.search(str(line.fields.get("tls-info", line.message))):
        side = "peer-" if "peer" in line.message.partition("TLS")[0].lower() else ""
        yield from zip(
            (f"{side}cert-file", f"{side}key-file", f"{side}trusted-ca-file"), tls.groups(), strict=True
        )
    else:
        for name, pattern in _PLAIN_SETTINGS.items():
            if found := pattern.search(line.message):
                yield name, found[1]


def _changes_in(line: Event) -> Iterator[tuple[str, str, str, str]]:
    """What happened to a member, its id, its peer URL, and the id of its cluster."""
    if plain := _PLAIN_CHANGE.search(line.message):
        yield plain[1], plain[2], plain[3] or "", plain[4]
    elif "cluster-id" in line.fields:
        for name, member_id in line.fields.items():
            if change := _PEER_ID.fullmatch(name):
                stem = name.removesuffix("-id")
                urls = line.fields.get(f"{stem}-urls") or line.fields.get(f"{stem}-peer-urls") or ""
                yield (
                    change[1],
                    str(member_id),
                    _joined(urls).partition(",")[0],
                    str(line.fields["cluster-id"]),
                )
