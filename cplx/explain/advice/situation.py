"""One incident in its cluster: what is possible at that moment, and the values of the placeholders."""

import posixpath
import re
import shlex
from functools import cached_property

from cplx.deferred import regex
from cplx.explain.advice.case import Case
from cplx.explain.advice.etcd_setup import Member, is_member_id
from cplx.explain.advice.etcdctl import Etcdctl
from cplx.explain.advice.setting import STATIC_PODS, Setting
from cplx.explain.advice.template import Shell, Values, is_usable
from cplx.model import APISERVER, ETCD, KUBELET

_SERVICE = regex(r"//(?P<service>[a-z0-9-]{1,63})\.(?P<namespace>[a-z0-9-]{1,63})\.svc\b")
_ADDRESS = regex(r"(?:\w+://)?(?P<host>\[[0-9a-fA-F:]+\]|\w[\w.-]*):(?P<port>\d{1,5})/?", re.ASCII)
_DIALLED = regex(r"dial tcp (\S+:\d+)")
_IP = regex(r"\d{1,3}(?:\.\d{1,3}){3}")
_SQL = regex(r"disk image is malformed|sqlite|Slow SQL|database is locked", re.IGNORECASE)
_ONLY_ETCD_HAS = frozenset({"quota-exceeded", "quorum-lost", "cluster-id-mismatch", "member-removed"})
_RUNTIMES = ("containerd", "crio", "cri-o")
_RKE2_KUBELET_LOG = "/var/lib/rancher/rke2/agent/logs/kubelet.log"
# kubeadm issues these again from their authority. Any other file may be an authority, whose key must stay.
_KUBEADM_LEAVES = {
    f"/etc/kubernetes/pki/{file}.crt": file.replace("/", "-")
    for file in (
        *("apiserver", "apiserver-etcd-client", "apiserver-kubelet-client", "front-proxy-client"),
        *("etcd/server", "etcd/peer", "etcd/healthcheck-client"),
    )
}


class Situation:
    def __init__(self, case: Case, setting: Setting) -> None:
        self.case, self.setting, self.distribution = case, setting, setting.distribution

    @cached_property
    def evidence(self) -> str:
        return self.setting.text_of(self.case.evidence)

    @cached_property
    def component(self) -> str | None:
        """The culprit of some causes, such as `crash-loop`, is the component that failed."""
        case = self.case
        is_a_part = case.culprit in (*STATIC_PODS, KUBELET, *_RUNTIMES)
        return case.culprit if is_a_part else case.component

    @cached_property
    def proven_member(self) -> str | None:
        """Its id, or else the name under which its own log or manifest starts it."""
        proven = self.case.proven_member or ""
        return proven if is_member_id(proven) or self.setting.etcd.is_name(proven) else None

    @cached_property
    def member(self) -> Member:
        return self.setting.etcd.near(self.case.node, self.case.culprit)

    @cached_property
    def etcdctl(self) -> Etcdctl:
        return Etcdctl(self.distribution, self.member)

    @cached_property
    def offers(self) -> frozenset[str]:
        """Those of a step's `needs` that are met."""
        case = self.case
        uses_sql = self.setting.uses_sql or bool(_SQL.search(self.evidence))
        uses_sql = uses_sql and case.cause not in _ONLY_ETCD_HAS
        has_quorum = case.has_quorum and not (case.cause == "quorum-lost" and case.is_ongoing)
        is_met = {
            "api": has_quorum and not case.is_api_down,
            "node": self.distribution.has_shell,
            "quorum": has_quorum,
            "etcd": not uses_sql,
            "sql": uses_sql,
            "managed": self.distribution.is_managed,
            "ongoing": case.is_ongoing,
        }
        return frozenset(need for need, holds in is_met.items() if holds)

    @cached_property
    def values(self) -> Values:
        case, proven = self.case, self.proven_member
        return {
            **self._named_in_the_lines(),
            **(self._on_the_node() if self.distribution.has_shell else {}),
            "culprit": case.culprit,
            "member": case.facts.get("member_host") or case.culprit,
            "component": self.component,
            "node": case.node,
            "proven_member": proven and self.setting.member_name(proven),
            "kubectl": Shell(self.distribution.kubectl),
            "talosctl": self._talosctl(),
        }

    def _named_in_the_lines(self) -> Values:
        """The diagnosis has the last word. The rest is taken from the culprit and the evidence."""
        culprit, found = self.case.culprit or "", dict[str, str]()
        # A webhook's evidence may show other webhooks too, so a service is taken only if there is just one.
        if len(services := set(_SERVICE.findall(self.evidence))) == 1:
            found["service"], found["namespace"] = services.pop()
        if culprit.removeprefix("unix://").startswith("/"):
            found["path"] = culprit.removeprefix("unix://")
        if culprit.startswith("-"):
            found["flag"] = culprit
        if _ADDRESS.fullmatch(culprit):
            found["address"] = culprit
        elif _IP.fullmatch(culprit):
            found["host"] = culprit
        elif culprit.isdecimal():
            found["port"] = culprit
        elif len(dialled := set(_DIALLED.findall(self.evidence))) == 1:
            found["address"] = dialled.pop()
        found |= self.case.facts
        if address := _ADDRESS.fullmatch(found.pop("address", "")):
            host, port = address["host"], address["port"]
            found |= {"address": f"{host}:{port}", "host": host.strip("[]"), "port": port}
        if found.get("path", "").startswith("/"):
            found["folder"] = posixpath.dirname(found["path"])
        if leaf := _KUBEADM_LEAVES.get(found.get("path", "")):
            found["kubeadm_leaf"] = leaf
        return found

    def _on_the_node(self) -> Values:
        distribution, component = self.distribution, self.component
        manifest = self.setting.manifest_of(component, self.case.node)
        usual_manifest = f"{distribution.manifests}/{component}.yaml" if self._is_pod(component) else None
        etcd_data = self.member.path("data-dir") or distribution.etcd_data
        return {
            "manifest": manifest.path if manifest else distribution.manifests and usual_manifest,
            "image": manifest and manifest.image,
            "manifests": distribution.manifests,
            "certificates": distribution.certificates,
            "settings": Shell(" ".join(distribution.settings)),
            "data_dir": distribution.sql_data if "sql" in self.offers else etcd_data,
            "metrics_url": self.member.url("listen-metrics-urls") or distribution.etcd_metrics,
            "unit": self._unit_of(component),
            "kubelet_unit": distribution.kubelet_unit,
            "runtime_unit": self.setting.runtime_unit,
            "etcdctl": Shell(self.etcdctl.command) if "etcd" in self.offers else None,
            "last_lines": self._last_lines(component),
            "api_lines": self._last_lines(APISERVER),
            "etcd_lines": self._last_lines(ETCD),
            "kubelet_lines": self._last_lines(KUBELET),
        }

    def _is_pod(self, component: str | None) -> bool:
        has_pods = self.distribution.manifests or self.distribution.name == "openshift"
        return bool(has_pods) and component in STATIC_PODS and not self.setting.is_in_journal(component or "")

    def _unit_of(self, component: str | None) -> str | None:
        """The systemd unit that runs the component, unless it is a pod."""
        if component == KUBELET:
            return self.distribution.kubelet_unit
        if component in _RUNTIMES:
            return self.setting.runtime_unit
        if self._is_pod(component):
            return None
        if component in STATIC_PODS and self.setting.is_in_journal(component):
            return self.distribution.server_unit or component
        return self.distribution.server_unit

    def _last_lines(self, component: str | None) -> Shell | None:
        """A command that prints the end of the component's log, with no need for crictl or the API."""
        if self._is_pod(component):
            namespace = f"openshift-{component}" if self.distribution.name == "openshift" else "kube-system"
            runs = f"/var/log/pods/{namespace}_{component}-*/{component}/*.log"
            # The kubelet deletes a pod's logs when its manifest changes or goes.
            ends = f"ls -t {runs} 2>/dev/null | head -n 2 | xargs -r tail -n 10"
            return Shell(f"{ends} | grep . || echo 'It has no log.'")
        if component == KUBELET and self.distribution.name == "rke2":
            return Shell(f"tail -n 30 {_RKE2_KUBELET_LOG}")
        unit = self._unit_of(component)
        return Shell(f"journalctl -u {unit} -n 30 --no-pager") if unit else None

    def _talosctl(self) -> Shell | None:
        node = self.case.node or ""
        if self.distribution.name != "talos":
            return None
        return Shell(f"talosctl --nodes={shlex.quote(node)}" if is_usable(node) else "talosctl")
