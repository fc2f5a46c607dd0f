"""Fluent Bit, Fluentd, Vector, Filebeat and their like, and any other JSON that holds a log line."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import orjson

from cplx.formats.clocks import ISO, parse_any
from cplx.formats.envelopes.kinds import Fit, JsonWrapper, Label, Prefix, first_value
from cplx.formats.envelopes.writers import path_label, pod_label
from cplx.formats.record import Json
from cplx.model import LEVEL_NAMES

_KUBERNETES = {
    "pod": ["pod_name", "pod.name"],
    "container": ["container_name", "container.name"],
    "node": ["host", "pod_node_name", "node.name", "node_name"],
    "cluster": ["cluster", "cluster_name"],
}
_ELSEWHERE = {
    "pod": ["pod", "pod_name", "resource.k8s.pod.name"],
    "container": ["container", "container_name", "resource.k8s.container.name", "systemd.unit", "unit"],
    "node": ["node", "node_name", "resource.k8s.node.name"],
    "cluster": ["orchestrator.cluster.name", "cluster", "cluster_name", "resource.k8s.cluster.name"],
}
_FIELDS = {
    **{
        role: [f"kubernetes.{name}" for name in names] + _ELSEWHERE[role]
        for role, names in _KUBERNETES.items()
    },
    "host": ["hostname", "host", "host.hostname", "host.name"],
    "file": ["file", "log.file.path", "filepath", "path"],
    "stream": ["stream"],
    "tag": ["logtag", "_p", "partial_last"],
    "level": ["level", "severity", "log.level"],
}
_TIMES = ["time", "timestamp", "@timestamp", "date", "_time", "Timestamp", "timeUnixNano", "ts"]
# What a shipper adds to a JSON record whose members it has merged into its own.
_ADDED = {"kubernetes", "docker", "stream", "logtag", "_p", "time", "date", "@timestamp", "source_type"}
_DEEPEST = 3


def _label(
    pod: str, container: str, node: str, cluster: str, host: str, file: str, stream: str, tag: str, level: str
) -> Label:
    label = pod_label(pod, container.removesuffix(".service"), node, f"{host} {file} {stream}", cluster)
    by_path = path_label(file)
    is_shippers_pod = pod or host.startswith(("filebeat-", "fluent", "vector-", "elastic-agent-"))
    return label._replace(
        node=label.node or by_path.node or (None if is_shippers_pod else host or None),
        program=label.program or by_path.program,
        level=LEVEL_NAMES.get(level.lower()),
        is_partial=tag in ("P", "false"),
    )


def _is_record(members: Json) -> bool:
    """etcd's, klog's or an audit event."""
    return "auditID" in members or ("ts" in members and "msg" in members)


def _merged_record(entry: Json) -> str | None:
    members = entry.get("log_processed", entry)
    if not isinstance(members, dict) or not _is_record(members):
        return None
    return orjson.dumps({name: value for name, value in members.items() if name not in _ADDED}).decode()


def _tag_label(tag: str) -> Label:
    """Fluentd makes a tag of a file's path by turning its slashes into dots."""
    file = tag.partition("var.log.containers.")[2]
    return path_label(f"/var/log/containers/{file}" if file else tag)


SHIPPER = JsonWrapper(
    "shipper",
    payload=["log", "message"],
    marks=["kubernetes", "kubernetes.container_name", "stream", "source_type", "@metadata", "log.offset"],
    time=_TIMES,
    fields=_FIELDS,
    label=_label,
    otherwise=_merged_record,
    fit=Fit.LOOSE,
    may_split_lines=True,
    samples=(
        '{"date":1773480414.305412,"stream":"stderr","_p":"F","log":"{json}","kubernetes":{"host":"cp-1",'
        '"container_name":"etcd"}}',
        '{"date":1773480414.8,"log":"2026-03-14T09:26:54.3Z stderr F {json}","kubernetes":{"pod_name":"etcd-cp-1"}}',
        '{"kubernetes":{"container_name":"etcd","pod_node_name":"cp-1"},"message":"{json}",'
        '"source_type":"kubernetes_logs","timestamp":"2026-03-14T09:26:54.305412873Z"}',
        '{"@timestamp":"2026-03-14T09:26:54.305Z","log":{"offset":7},"message":"{json}","kubernetes":{"node":'
        '{"name":"cp-1"},"container":{"name":"etcd"}},"host":{"name":"filebeat-x2x9z"}}',
    ),
)
FLUENTD_FILE = Prefix(
    "fluentd",
    rf"(?P<clock>{ISO})\t(?P<tag>[\w.*@/-]+)\t",
    label=_tag_label,
    fit=Fit.VAGUE,  # zap's console lines look alike
    samples=(
        "2026-03-14T18:26:54+09:00\tkubernetes.var.log.containers.etcd-cp-1_kube-system_etcd-0123456789ab.log\t"
        '{"stream":"stderr","logtag":"F","log":"{json}"}',
    ),
)
FLUENT_BIT_FILE = Prefix(
    "fluent-bit",
    r'(?P<tag>[\w.*@/-]+): \[(?P<clock>1[0-9]{9}\.[0-9]{6})(?P<counter>[0-9]*), (?=\{")',
    label=_tag_label,
    clock=lambda text: parse_any(int(text.replace(".", ""))),
    closing=r"\]",
    samples=(
        "kube.var.log.containers.etcd-cp-1_kube-system_etcd-0123456789ab.log: [1773480414.305412873, "
        '{"stream":"stderr","logtag":"F","log":"{json}"}]',
    ),
)
#: Stands for the wrappers that `by_any_field` makes.
ANY_FIELD = JsonWrapper(
    "json",
    payload=[],
    time=_TIMES,
    fields=_FIELDS,
    fit=Fit.VAGUE,
    may_split_lines=True,
    samples=(
        '{"Timestamp":"2026-03-14T09:26:54.3Z","Body":"{json}","resource":{"k8s.pod.name":"etcd-cp-1"}}',
        '{"when":1,"data":{"text":"{json}"},"host":"cp-1"}',
        '{"_index":"logs","_source":{"@timestamp":"2026-03-14T09:26:54.3Z","log":"{json}","kubernetes":{"host":'
        '"cp-1","container_name":"etcd"}}}',
    ),
)


def by_any_field(
    entry: Json, may_be_record: Callable[[str], object], path: str = "", depth: int = 1
) -> Iterator[JsonWrapper]:
    """A wrapper for each field that might hold the record."""
    for name, value in entry.items():
        is_entry = isinstance(value, dict) and _holds_a_whole_entry(name, value)
        if is_entry or (isinstance(value, str) and may_be_record(value)):
            yield by_field(path + name)
        elif isinstance(value, dict) and depth < _DEEPEST:
            yield from by_any_field(value, may_be_record, f"{path}{name}.", depth + 1)


def _holds_a_whole_entry(name: str, value: Json) -> bool:
    return name == "_source" or _is_record(value) or "kubernetes" in value


@lru_cache(maxsize=1024)
def by_field(path: str) -> JsonWrapper:
    def label(**fields: str) -> Label:
        found = _label(**fields)
        return found._replace(writer=f"{path} {found.writer}")

    def as_text(entry: Json) -> str | None:
        value = first_value(entry, [path], dict)
        return orjson.dumps(value).decode() if value else None

    return replace(ANY_FIELD, payload=[path], label=label, otherwise=as_text)
