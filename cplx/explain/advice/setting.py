"""What the logs say about one cluster. Each fact is worked out when a step first needs it."""

import re
from functools import cached_property

import numpy as np

from cplx.arrays import Array, RowNumbers, distinct, runs
from cplx.explain.advice.distributions import Distribution, distribution_of
from cplx.explain.advice.etcd_setup import PHRASES, EtcdSetup, StatedManifest
from cplx.formats.record import text_of
from cplx.model import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER, STATUS, Role
from cplx.store.reading import events, records
from cplx.store.search import contains
from cplx.store.snapshot import Snapshot, Writer, indexes, rows_from, where

STATIC_PODS = (ETCD, APISERVER, CONTROLLER_MANAGER, SCHEDULER)

_MANIFEST = "Manifest is present"
# These bound the work, however long the logs are.
_MOST_LOGS, _SAMPLED_LINES, _SAMPLED_REQUESTS, _LONGEST_SAMPLE = 40, 40, 5_000, 4_000
_MOST_SEARCHED, _LINES_OF_A_START, _MOST_STARTS, _MOST_DECODED = 10_000, 100, 30, 600
_MOST_OF_ONE_LOG = 100


class Setting:
    def __init__(self, snapshot: Snapshot, rows: RowNumbers) -> None:
        self._snapshot, self._rows = snapshot, rows

    @cached_property
    def distribution(self) -> Distribution:
        stated = [manifest.path for manifest in self.manifests]
        stated += [value for member in self.etcd.members.values() for value in member.flags.values()]
        return distribution_of(self._sources, "\n".join((self._sample, *stated)))

    @cached_property
    def uses_sql(self) -> bool:
        """Whether kine stands in for etcd. k3s and MicroK8s use it unless they are told otherwise."""
        if any(writer.component == ETCD for writer in self._writers):
            return False
        roles = self._snapshot.columns.role[self._rows[-_MOST_SEARCHED:]]
        shows_kine = (roles == Role.SLOW_SQL).any() or re.search(r"kine\.sock|=kine\b", self._sample)
        return bool(shows_kine) or self.distribution.name in ("k3s", "microk8s")

    @cached_property
    def runtime_unit(self) -> str:
        # Every kubelet tries CRI-O's socket as it starts, and logs that its "container factory" failed.
        names_crio = re.search(r"(?m)^(?!.*container factory).*(?:crio\.sock|cri-o://)", self._sample)
        is_crio = "program crio" in self._sources or names_crio
        return self.distribution.runtime_unit or ("crio" if is_crio else "containerd")

    @cached_property
    def manifests(self) -> list[StatedManifest]:
        rows = self._written_by(STATUS)[-_MOST_SEARCHED:]
        rows = rows[contains(self._snapshot, rows, _MANIFEST)][-_MOST_DECODED:]
        latest = {}
        for line in events(self._snapshot, rows, numbered=False):
            part, path, image, command = (
                text_of(line.fields.get(name)) for name in ("part", "path", "image", "command")
            )
            if line.message == _MANIFEST and path.startswith("/"):
                latest[line.node, part] = StatedManifest(part, line.node, path, image, command)
        return list(latest.values())

    @cached_property
    def etcd(self) -> EtcdSetup:
        """It is learned from the latest lines, and from those around the latest starts."""
        snapshot, rows = self._snapshot, self._written_by(ETCD)
        starts = np.flatnonzero(snapshot.columns.role[rows] == Role.START)
        starts = starts[np.argsort(snapshot.time[rows[starts]], kind="stable")][-_MOST_STARTS:]
        around = [rows[max(0, at - _LINES_OF_A_START) : at + _LINES_OF_A_START] for at in starts.tolist()]
        rows = distinct(np.concatenate([rows[-_MOST_SEARCHED:], *around]))
        # A member that keeps restarting must not crowd out what the others said.
        logs = self._by_log(snapshot.sorted(rows[contains(snapshot, rows, *PHRASES)]))
        rows = snapshot.sorted(np.concatenate([rows[:0], *(log[-_MOST_OF_ONE_LOG:] for log in logs)]))
        lines = events(snapshot, rows[-_MOST_DECODED:], numbered=False)
        return EtcdSetup(lines, [one for one in self.manifests if one.part == ETCD])

    def manifest_of(self, part: str | None, node: str | None) -> StatedManifest | None:
        own = [one for one in self.manifests if one.part == part]
        return min(own, key=lambda one: one.node != node, default=None)

    def is_in_journal(self, component: str) -> bool:
        """Whether the component logs to the journal, as a systemd unit does and a pod does not."""
        own = (writer for writer in self._writers if writer.component == component)
        return any(re.match("syslog|journal", writer.format) for writer in own)

    def member_name(self, member_id: str) -> str:
        return self._snapshot.member_name(self._writers[0].cluster if self._writers else None, member_id)

    def text_of(self, rows: tuple[int, ...]) -> str:
        """The first and last of these lines as they were written, less the backslashes that escape quotes."""
        some = (
            rows
            if len(rows) <= _SAMPLED_LINES
            else rows[: _SAMPLED_LINES // 2] + rows[-_SAMPLED_LINES // 2 :]
        )
        return self._text(np.array(some, np.intp))

    def _text(self, rows: RowNumbers) -> str:
        lines = (record[:_LONGEST_SAMPLE] for record in records(self._snapshot, rows) if record)
        return b"\n".join(lines).decode(errors="replace").replace("\\", "")

    @cached_property
    def _origins(self) -> list[int]:
        is_present = np.zeros(len(self._snapshot.writers), bool)
        for _, index in indexes(self._rows):
            is_present[self._snapshot.columns.origin[index].astype(np.intp)] = True
        return [int(origin) for origin in np.flatnonzero(is_present)]

    @cached_property
    def _writers(self) -> list[Writer]:
        return [self._snapshot.writers[origin] for origin in self._origins]

    @cached_property
    def _sources(self) -> str:
        """One line for each source, envelope, program and user, such as "program k3s"."""
        snapshot, lines = self._snapshot, set()
        for origin, writer in zip(self._origins, self._writers, strict=True):
            stream = snapshot.texts[writer.stream].stream
            if not stream.is_workload:
                program = snapshot.origins[origin].program if snapshot.origins else None
                lines |= {f"source {stream.name}", f"program {program}", f"program {writer.component}"}
            lines |= {f"envelope {name}" for name in writer.format.split("+")}
        requests = distinct(snapshot.columns.request[self._rows[-_SAMPLED_REQUESTS:]])
        lines |= {f"user {snapshot.requests[code].user}" for code in requests.tolist()}
        return "\n".join(sorted(lines))

    @cached_property
    def _sample(self) -> str:
        """The first and last lines of the control plane's own logs, where it names its files and version."""
        rows = self._written_by(*STATIC_PODS, KUBELET)
        rows = rows if len(rows) else self._rows  # Pasted lines may not tell their component.
        rows = np.delete(rows, np.s_[10 * _MOST_SEARCHED : -10 * _MOST_SEARCHED])
        logs = self._by_log(rows)[-_MOST_LOGS:]
        ends = [np.delete(log, np.s_[_SAMPLED_LINES:-_SAMPLED_LINES]) for log in logs]
        return self._text(np.concatenate([rows[:0], *ends]))

    def _by_log(self, rows: RowNumbers) -> list[Array]:
        origins = self._snapshot.columns.origin
        return runs(rows[np.argsort(origins[rows], kind="stable")], origins)

    def _written_by(self, *components: str) -> Array:
        """Requests are left out: they are most of a log, and a client chooses their words."""
        snapshot, is_wanted = self._snapshot, self._snapshot.component_table(*components)
        if not is_wanted.any():
            return self._rows[:0]
        return where(rows_from(snapshot, is_wanted, self._rows), lambda some: ~snapshot.is_request(some))
