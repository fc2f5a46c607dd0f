"""The repairs of etcd: a full database, a member that must be replaced, and the restore of an only member.

Each command is a chain that stops at its first error, in a subshell that leaves the operator's shell as it
was. It first checks that it runs on the right node and that the fault is still there. None deletes data.
"""

import posixpath
import re
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from cplx.deferred import regex
from cplx.explain.advice.case import Case, Step
from cplx.explain.advice.etcd_setup import Member
from cplx.explain.advice.etcdctl import Etcdctl, tls_options
from cplx.explain.advice.situation import Situation
from cplx.explain.advice.template import is_usable
from cplx.model import ETCD

_DEFAULT_QUOTA = 2 << 30
_QUOTA = regex(r'quota-(?:size|backend)-bytes"?[:=] ?([1-9]\d{0,17})\b')
_COMPARES_PEERS = regex(r"hash mismatch|peer-ids")
_BACKUP = "snapshot save ~/etcd-$(date +%s).db"
_CURL = "curl -fsSg -m 5 --noproxy '*' --http1.1"  # etcd's peer port breaks off plain requests in HTTP/2
_HAS_LOST_DATA = "Only if {} has lost its data"
# When a member may be replaced, by the cause that it is proved to be behind.
_REASONS = {
    "member-down": _HAS_LOST_DATA,
    "member-list-mismatch": _HAS_LOST_DATA,
    "member-removed": "If {} should be a member again",
    "cluster-id-mismatch": "To replace the stray member {}",
    "corrupt-data": "To replace the damaged member {}",
}


class _Target(NamedTuple):
    """The member that the lines prove to be at fault."""

    id: str | None
    name: str
    peer_url: str | None
    setup: Member  # its own if its log or manifest is loaded, else another member's
    data_dir: str | None
    manifest: str | None  # None unless etcd is a static pod


def repairs(situation: Situation) -> Iterator[Step]:
    if not situation.offers >= {"ongoing", "node", "etcd"}:
        return
    cause, distribution = situation.case.cause, situation.distribution.name
    has_quorum = "quorum" in situation.offers
    if cause == "quota-exceeded" and has_quorum and distribution != "openshift":
        yield from _free_space(situation)
    # The other distributions manage their members themselves, so their steps are in steps/etcd.toml.
    elif cause in _REASONS and situation.proven_member and distribution in ("kubeadm", "unknown"):
        target = _target(situation, situation.proven_member)
        has_others = situation.setting.etcd.shows_others(target.peer_url or "")
        if cause == "corrupt-data" and not (has_others or _COMPARES_PEERS.search(situation.evidence)):
            yield from _restore(situation, target)
        elif has_quorum:
            yield from _replace(situation, target)


def _chain(*commands: str, define: str = "") -> str:
    """`define` is a command that the chain calls by the short name `e`."""
    definition = f'e() {{ {define} "$@"; }}; ' if define else ""
    return f"({definition}{' && '.join(commands)})"


def _check(condition: str, otherwise: str) -> str:
    return f"{{ {condition} || ! echo {quote(f'Stopped: {otherwise}')}; }}"


def _free_space(situation: Situation) -> Iterator[Step]:
    etcdctl = situation.etcdctl
    if (quota := _quota(situation)) < _DEFAULT_QUOTA:
        yield Step(
            f"The quota is set to only {quota:,} bytes, and the default is 2 GiB. If that is a mistake, "
            "raise --quota-backend-bytes on each member first.",
            changes=True,
        )
    define, local = f"{etcdctl.program} --endpoints", f"e {quote(etcdctl.endpoint)}"
    has_alarm = _check(f"{local} alarm list | grep NOSPACE", "no NOSPACE alarm was found.")
    patiently = "e $m --command-timeout 10m"
    # From the second member on, the answer is "has been compacted", but --physical still waits until that
    # member has dropped the revisions. Defragmenting any earlier would free nothing.
    compact = _check(f"{patiently} compact --physical $rev 2>&1 | grep -o compacted", "compacting failed.")
    yield Step(
        "As root on an etcd node, save a snapshot in the home folder, drop the old revisions, and "
        "defragment one member at a time",
        _chain(
            has_alarm,
            f"all=$({local} endpoint status --cluster)",
            f"{local} {_BACKUP}",
            f"""rev=$({local} endpoint status -w fields | awk '/^"Revision"/ {{print $3}}')""",
            f'for m in $(echo "$all" | cut -d, -f1); do {compact} && {patiently} defrag || exit; done',
            define=define,
        ),
        changes=True,
    )
    limit = quota * 9 // 10
    is_small = f"""awk '/^"DBSize" / && $3 > {limit} {{exit 1}}'"""
    yield Step(
        "Then disarm the alarm, if every database is now under 90% of the quota",
        _chain(
            has_alarm,
            f"all=$({local} endpoint status --cluster -w fields)",
            _check(
                f'echo "$all" | {is_small}',
                f"a database still has over {limit} bytes. Raise --quota-backend-bytes, then disarm.",
            ),
            f"{local} alarm disarm",
            define=define,
        ),
        changes=True,
    )


def _quota(situation: Situation) -> int:
    flags = " ".join(f"{name}={value}" for name, value in situation.member.flags.items())
    stated = _QUOTA.search(flags) or _QUOTA.search(situation.evidence)
    return int(stated[1]) if stated else _DEFAULT_QUOTA


def _target(situation: Situation, proven: str) -> _Target:
    etcd, distribution = situation.setting.etcd, situation.distribution
    member_id = None if etcd.is_name(proven) else proven
    name = situation.setting.member_name(proven)
    own = etcd.members.get(name)
    peer_url = (own and own.peer_url) or etcd.peer_url_of(proven)
    if peer_url and situation.case.cause == "cluster-id-mismatch":
        # In its own cluster the stray may have another id than the one by which the others know it.
        known_as = (one for one, url in etcd.largest_cluster_with(peer_url).items() if url == peer_url)
        member_id = next(known_as, member_id)
    setup = own or situation.member
    is_pod = distribution.manifests and not situation.setting.is_in_journal(ETCD)
    usual_manifest = f"{distribution.manifests}/etcd.yaml" if is_pod else None
    manifest = setup.manifest.path if setup.manifest else usual_manifest
    data_dir = setup.path("data-dir") or distribution.etcd_data
    # With the write-ahead log in a folder of its own, moving the data folder would leave half the data.
    is_movable = is_usable(manifest) and not setup.flags.get("wal-dir")
    shown_name = name if is_usable(name) else proven
    return _Target(member_id, shown_name, peer_url, setup, data_dir, manifest if is_movable else None)


def _replace(situation: Situation, target: _Target) -> Iterator[Step]:
    cause = situation.case.cause
    others = [one for name, one in situation.setting.etcd.members.items() if name != target.name]
    helper = others[0] if others else target.setup
    peers = situation.setting.etcd.peers_of(target.peer_url or "")
    changes = _add(target, peers) if cause == "member-removed" else _remove_and_add(situation.case, target)
    if changes is None:
        return
    etcdctl = Etcdctl(situation.distribution, helper)
    where = helper.node if others and is_usable(helper.node) else "a healthy member's node"
    what = "add the member" if cause == "member-removed" else "remove the member and add it again"
    yield Step(
        f"{_REASONS[cause].format(target.name)}, log in to {where} as root, save a snapshot, then {what}",
        _chain(*changes, define=etcdctl.command),
        changes=True,
    )
    yield _rejoin(situation, target, peers)
    if cause == "cluster-id-mismatch":
        yield Step("Last, restart that node's API server, which has cached the stray's data.", changes=True)


def _list_members(fewest: int) -> list[str]:
    """With fewer members, the cluster would have no quorum while it awaits the new one."""
    has_enough = f'[ $(echo "$all" | grep -c ", started,") -ge {fewest} ]'
    return ["all=$(e member list)", _check(has_enough, "too few members are listed here.")]


def _add(target: _Target, peers: list[str]) -> list[str] | None:
    if not (target.peer_url and peers):
        return None
    return [
        *_list_members(fewest=2),
        _check(f'echo "$all" | grep -qF {quote(peers[0])}', "this is another cluster."),
        f"e {_BACKUP}",
        f"e member add --peer-urls {quote(target.peer_url)} -- {quote(target.name)}",
    ]


def _remove_and_add(case: Case, target: _Target) -> list[str] | None:
    if not (target.id or target.peer_url):
        return None
    listed_as = f"'^{target.id},'" if target.id else f"-F {quote(f', {target.peer_url},')}"
    is_down = _check('! e endpoint status --cluster 2>&1 | grep ", $id,"', "that member answers.")
    # A peer URL, unlike an id, passes to the new member, which a second paste must leave alone.
    # A member that died of its own damage cannot answer, so one that does was misjudged or has been repaired.
    has_diverged = case.cause == "corrupt-data" and case.facts.get("proven_by") == "culprit"
    must_be_down = not (target.id and (has_diverged or case.cause == "cluster-id-mismatch"))
    return [
        *_list_members(fewest=3),
        _check(f'm=$(echo "$all" | grep {listed_as})', "that member is not listed."),
        "id=${m%%,*}",
        _check("e endpoint status | grep -vw $id", "run this where another member is healthy."),
        *([is_down] if must_be_down else []),
        f"e {_BACKUP}",
        "e member remove $id",
        # etcd refuses a new member until all the others have been connected for 5 seconds.
        "sleep 6",
        """e member add $(echo "$m" | awk -F', ' '{print $3, "--peer-urls", $4}')""",
        *(["e alarm disarm"] if has_diverged else []),
    ]


def _rejoin(situation: Situation, target: _Target, peers: list[str]) -> Step:
    if not (target.manifest and target.data_dir and target.peer_url and peers):
        return Step(
            f"Only after that worked, stop etcd on the node of {target.name}, rename its data folder, and "
            "start it with the ETCD_INITIAL_CLUSTER settings that `member add` printed.",
            changes=True,
        )
    credentials = Etcdctl(situation.distribution, target.setup).peer_credentials
    ask_peer = " ".join((_CURL, *tls_options(credentials), quote(f"{peers[0]}/members")))
    parked = _parked(target.manifest)
    # A member that has been added, but has never started, is listed without a name.
    awaited = quote(f'["{target.peer_url}"]}}')
    others = r"""$(echo "$all" | tr '{' '\n' | awk -F'"' '$8 == "name" {printf "%s=%s,", $10, $6}')"""
    name = f"$(sed -n 's/.*- --name=//p' {parked})"
    edit = r'"s|^\( *- --initial-cluster\)=.*|\1=$list\n\1-state=existing|"'
    return Step(
        f"Then, as root on the node of {target.name}, stop etcd, set its data aside, and let it join anew",
        _chain(
            _is_the_node_of(target, target.manifest),
            _check(
                f"grep -qe '- --initial-cluster=' {quote(target.manifest)}", "--initial-cluster is not set."
            ),
            f"all=$({ask_peer})",
            _check(f'echo "$all" | grep -qF {awaited}', "the cluster does not await this member."),
            *_stop_and_set_aside(target.manifest, target.data_dir),
            f"list={others}{name}={quote(target.peer_url)}",
            f"sed -i.before -e /--initial-cluster-state=/d -e /--force-new-cluster/d -e {edit} {parked}",
            f"mv {parked} {quote(target.manifest)}",
        ),
        changes=True,
    )


def _restore(situation: Situation, target: _Target) -> Iterator[Step]:
    setup, name = target.setup, target.setup.flags.get("name")
    if not (target.manifest and target.data_dir and target.peer_url and name):
        return
    version = setup.version or (3, 6, 0)
    # etcd 3.4 has no etcdutl, and the images of 3.5 do not all have it. From 3.6 only etcdutl can restore.
    tool = "etcdutl" if version >= (3, 6) else "etcdctl"
    can_bump = version >= (3, 5, 10) or (3, 4, 27) <= version < (3, 5)
    if setup.manifest and re.fullmatch(r"\w[\w./:@-]+", setup.manifest.image, re.ASCII):
        image = setup.manifest.image
        yield Step(
            f"If the node of {target.name} has no {tool}, take it from etcd's image",
            f"d=$(mktemp -d) && ctr -n k8s.io images mount {image} $d && PATH=$PATH:$d/usr/local/bin",
            changes=True,
        )
    etcdctl = Etcdctl(situation.distribution, setup)
    ask_health = " ".join((_CURL, *tls_options(etcdctl.credentials), quote(f"{etcdctl.endpoint}/health")))
    # The logs may not show the other members, but the member's own files name every peer that it has had.
    files = quote(f"{target.data_dir}/member")
    peer_urls = (
        rf"""$(LC_ALL=C grep -rahoE 'peerURLs[\\":[]+http[^\\"]+' {files} | sed 's/.*"//' | sort -u)"""
    )
    yield Step(
        f"If {target.name} is the only member, set SNAPSHOT to the last backup's path, and restore that as "
        "root on its node. Whatever changed after the backup is lost",
        _chain(
            _is_the_node_of(target, target.manifest),
            _check(f"! {ask_health} 2>&1 | grep '\"true\"'", "etcd is healthy."),
            _check(
                f'[ "{peer_urls}" = {quote(target.peer_url)} ]',
                "its data does not show it to be alone. Give cplx the logs of any other members.",
            ),
            # A failed attempt leaves its folder behind, so each one gets a new name.
            f"new=$(mktemp -u {quote(f'{target.data_dir}/restored.XXXX')})",
            f'{tool} snapshot restore "${{SNAPSHOT:?}}" --data-dir "$new" --name={quote(name)} '
            f"--initial-cluster={quote(f'{name}={target.peer_url}')} "
            f"--initial-advertise-peer-urls {quote(target.peer_url)}"
            + (" --bump-revision 1000000000 --mark-compacted" if can_bump else ""),
            *_stop_and_set_aside(target.manifest, target.data_dir),
            f'mv -T "$new"/member {quote(f"{target.data_dir}/member")}',
            'rmdir "$new"',
            f"mv {_parked(target.manifest)} {quote(target.manifest)}",
        ),
        changes=True,
    )
    if not can_bump:
        yield Step(
            "Then restart the API server, the controllers and the kubelets, whose caches are newer than "
            "the backup.",
            changes=True,
        )


def _is_the_node_of(target: _Target, manifest: str) -> str:
    """A host's name need not be its node's, so the manifest says whose node this is."""
    flags = (f"--initial-advertise-peer-urls={target.peer_url}", f"--data-dir={target.data_dir}")
    wanted = " ".join(f"-e {quote(flag)}" for flag in flags)
    matches = f"$(sed 's/^ *- //' {quote(manifest)} | grep -cxF {wanted})"
    return _check(f"[ {matches} = 2 ]", f"this is not the node of {target.name}.")


def _parked(manifest: str) -> str:
    """The manifest's place while etcd is stopped, outside the folder that the kubelet reads."""
    return quote(posixpath.join(posixpath.dirname(posixpath.dirname(manifest)), "etcd.yaml.stopped"))


def _stop_and_set_aside(manifest: str, data_dir: str) -> list[str]:
    """The data stays inside its folder, which may be a disk of its own. Renaming it needs no room."""
    data = quote(f"{data_dir}/member")
    return [
        f"mv {quote(manifest)} {_parked(manifest)}",
        "sleep 5",  # so that the kubelet starts no further run
        # etcd locks its database for as long as it runs.
        _check(
            f"[ ! -e {data} ] || flock -w 120 {data}/snap/db mv -T {data} {data}.$(date +%s)",
            f"the data was not moved. The manifest is now {_parked(manifest)}.",
        ),
    ]
