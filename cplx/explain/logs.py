"""Whose logs are at hand for one cluster, and which times they cover."""

import time
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from cplx.arrays import Array, Mask, RowNumbers, longest_gap
from cplx.explain.question import Question
from cplx.explain.symptoms import Symptoms
from cplx.formats.components import hosts_other_programs
from cplx.model import (
    APISERVER,
    AUDIT,
    CONTROLLER_MANAGER,
    ETCD,
    KUBELET,
    MINUTE,
    QUIET_ETCD,
    SCHEDULER,
    SECOND,
    STATUS,
)
from cplx.store.snapshot import Snapshot, Writer, indexes, rows_from, where
from cplx.store.understood import is_undated

_COMPONENTS = (ETCD, APISERVER, CONTROLLER_MANAGER, SCHEDULER, KUBELET, AUDIT)
RUNTIMES = ("containerd", "crio")
# These programs tell of the control plane too, but their lines do not show that it works.
WITNESSES = ("systemd", "systemd-logind", "kernel", "talos", STATUS, *RUNTIMES)
# These run beside the control plane, and their errors are mostly about workloads or about the host.
_BYSTANDERS = ("dockerd", "minikube")
_KUBERNETES_FORMATS = (
    "klog",
    "klog-json",
    "zap",
    "zap-console",
    "capnslog",
    "logrus",
    "panic",
    "audit",
    "cplx",
)
# Fewer lines are an excerpt. Beside more, a log of no known component is taken for another program's.
_WHOLE_LOG = 200
# Fewer lines than this cannot show that trouble has passed, or that it has lasted.
FEW_LINES = 20
# A clock that is this far ahead of this machine's is wrong, or was read in the wrong zone.
_AHEAD = 2 * MINUTE


def _is_control_plane(component: str) -> bool:
    is_host = hosts_other_programs(component) and component not in _BYSTANDERS
    return component in _COMPONENTS or is_host or "dqlite" in component


def _is_unnamed(snapshot: Snapshot, writer: Writer) -> bool:
    """Whether a writer goes by the name of its file, as a pasted excerpt does."""
    stream = snapshot.texts[writer.stream].stream
    if writer.format.endswith("cplx"):  # an export keeps the name, but not where it came from
        return writer.node is None
    stem = PurePosixPath(stream.name).name.partition(".")[0].strip("-")
    return stream.component is None and writer.component.partition(".")[0] in (stem, "unknown")


class Logs:
    """A *machine* is known by its etcd member, else by its node, else by its log."""

    def __init__(self, snapshot: Snapshot, rows: RowNumbers, cluster: str | None, question: Question) -> None:
        self.snapshot, self.cluster, self.question = snapshot, cluster, question
        self.rows, writers = rows, snapshot.writers
        if (until := question.until) is not None:
            self.rows = where(rows, lambda part: snapshot.time[part] < until)
        # These arrays are indexed by origin.
        self.firsts, self.lasts = snapshot.spans_by_origin(self.rows)
        self.counts, undated, self.last_rows = np.zeros((3, len(writers)), np.int64)
        for some, index in indexes(self.rows):
            origins = snapshot.columns.origin[index].astype(np.intp)
            self.last_rows[origins] = some
            self.counts += np.bincount(origins, minlength=len(writers))
            undated += np.bincount(origins[is_undated(snapshot, index)], minlength=len(writers))
        self.has_clock = self.counts > undated
        self.is_control_plane = np.array([_is_control_plane(one.component) for one in writers], bool)
        self.is_witness = snapshot.component_table(*WITNESSES)
        self.has_status = bool(self.counts[snapshot.component_table(STATUS)].any())
        self.is_unnamed = np.array([_is_unnamed(snapshot, one) for one in writers], bool)
        self.is_unnamed &= ~self.is_control_plane & ~self.is_witness & ~snapshot.component_table(*_BYSTANDERS)
        # So few lines were picked by somebody, and what is not among them may still have happened.
        self.is_excerpt = len(self.rows) < _WHOLE_LOG
        self.is_ours = self.is_control_plane | self.is_witness | self._are_pasted()
        self.own_lines = int(self.counts[self.is_ours & ~self.is_witness].sum())  # of the parts themselves
        self.is_ahead = self.has_clock & (self.lasts > time.time() * SECOND + _AHEAD)
        self.first, self.last = self._span(self._timekeepers())
        if until is not None and len(self.rows) and (snapshot.spans_by_origin(rows)[1] >= until).any():
            self.last = until
        self.now = self._now()
        self._spans: dict[tuple[bytes, bool], tuple[int, int]] = {}
        self._is_etcd = snapshot.component_table(ETCD) & (self.counts > 0)
        numbers: dict[object, int] = {}
        self.machine_by_origin = np.array(
            [
                numbers.setdefault((ETCD, one.member) if one.member else one.node or one.stream, at)
                for at, one in enumerate(writers)
            ],
            np.intp,
        )

    def _are_pasted(self) -> Mask:
        """Tells which logs of no known component are taken for pasted lines of the control plane."""
        named = self.is_control_plane & self.has_clock
        if not named.any():
            return self.is_unnamed
        streams = self.snapshot.stream_by_origin
        looks_like_ours = np.isin(self.snapshot.format_by_origin, _KUBERNETES_FORMATS)
        looks_like_ours &= self.counts[named].sum() < _WHOLE_LOG
        found: Array = self.is_unnamed & (looks_like_ours | np.isin(streams, streams[named]))
        return found

    def _timekeepers(self) -> Array:
        """The logs that show how long the control plane went on. Another program's log does not show that."""
        has_lines = self.counts > 0
        is_status = self.snapshot.component_table(STATUS)
        named = (self.is_control_plane | self.is_witness) & ~is_status & has_lines
        for chosen in (named & ~self.is_ahead, named, self.is_ours & has_lines):
            if (chosen & self.has_clock).any():
                streams = self.snapshot.stream_by_origin
                in_same_file = self.is_ours & ~is_status & np.isin(streams, streams[chosen])
                found: Array = chosen | (in_same_file & has_lines & self.is_excerpt)
                return found
        return has_lines

    def _now(self) -> int:
        """The end of the period that is judged."""
        if not len(self.rows):
            return self.last
        if self.question.watch:
            return self.last + self.question.watch.silence(self.cluster, self.last)
        return max(self.last, int(time.time() * SECOND)) if self.question.ends_now else self.last

    def _span(self, is_chosen: Mask) -> tuple[int, int]:
        """When a file without a clock was saved does not show that the logs went on until then."""
        if (is_chosen & self.has_clock).any():
            is_chosen = is_chosen & self.has_clock
        limits = np.iinfo(np.int64)
        firsts, lasts = self.firsts[is_chosen], self.lasts[is_chosen]
        return int(firsts.min(initial=limits.max)), int(lasts.max(initial=limits.min))

    def rows_of(self, is_chosen: Mask) -> RowNumbers:
        """The rows of some origins, in the order of loading."""
        return rows_from(self.snapshot, is_chosen, self.rows)

    def machines(self, symptoms: Symptoms) -> Array:
        return self.machine_by_origin.take(symptoms.origins)

    def by_machine(self, symptoms: Symptoms) -> list[Symptoms]:
        return symptoms.grouped(self.machines(symptoms))

    def span_of(self, symptoms: Symptoms) -> tuple[int, int]:
        """When the logs of the machines that wrote them begin and end."""
        return self._span_alike(symptoms, of_components=False)

    def span_of_node(self, node: str) -> tuple[int, int]:
        """When the logs of all that runs on a node begin and end."""
        return self._span(np.array([one.node == node for one in self.snapshot.writers]) & (self.counts > 0))

    def span_of_writers(self, symptoms: Symptoms) -> tuple[int, int]:
        """When the logs of the components that wrote them begin and end, on those machines."""
        return self._span_alike(symptoms, of_components=True)

    def _span_alike(self, symptoms: Symptoms, *, of_components: bool) -> tuple[int, int]:
        origins = np.bincount(symptoms.origins).nonzero()[0]
        if (key := (origins.tobytes(), of_components)) not in self._spans:
            is_chosen = np.isin(self.machine_by_origin, self.machine_by_origin[origins])
            if of_components:
                is_chosen &= self.snapshot.component_table(
                    *{self.snapshot.writers[at].component for at in origins}
                )
            self._spans[key] = self._span(is_chosen)
        return self._spans[key]

    def busiest(self, symptoms: Symptoms) -> Symptoms:
        """The symptoms from the machine that wrote most of them."""
        machines = self.machines(symptoms)
        return symptoms[machines == np.bincount(machines).argmax()]

    def member(self, symptoms: Symptoms) -> str | None:
        """The name of the etcd member that wrote most of them."""
        writer = self.snapshot.writers[int(self.busiest(symptoms).origins[0])]
        return writer.member or writer.node

    def member_in_words(self, symptoms: Symptoms) -> str:
        name = self.member(symptoms)
        log = self.snapshot.texts[self.snapshot.writers[self.busiest(symptoms).origins[0]].stream].stream.name
        return f"etcd member {name}" if name else f"the etcd member that wrote {PurePosixPath(log).name}"

    def member_id(self, name: str | None) -> str | None:
        """The hex id of the etcd member with this name, if the logs tell it."""
        return self._member_ids.get(name)

    @cached_property
    def _member_ids(self) -> dict[str | None, str]:
        known = reversed(list(self.snapshot.member_ids.items()))
        return {name: its_id for (cluster, its_id), name in known if cluster == self.cluster}

    def member_named(self, member_id: str) -> str:
        return self.snapshot.member_name(self.cluster, member_id)

    def written_by_member(self, symptoms: Symptoms, member_id: str) -> Symptoms:
        name = self.member_named(member_id)
        return symptoms[
            np.array([writer.member == name for writer in self.snapshot.writers])[symptoms.origins]
        ]

    def members_logging(self, start: int, end: int) -> int:
        """How many etcd members' logs reach into this time."""
        return len(
            set(self.machine_by_origin[self._is_etcd & (self.firsts <= end) & (self.lasts >= start)].tolist())
        )

    @cached_property
    def member_count(self) -> int:
        return self.members_logging(self.first, self.last)

    @cached_property
    def _etcd_times(self) -> Array:
        return np.sort(self.snapshot.time[self.rows_of(self._is_etcd)])

    def has_etcd_log(self, start: int, end: int) -> bool:
        return self.members_logging(start - QUIET_ETCD, end) > 0

    def etcd_silence(self, start: int, end: int) -> int:
        """The longest time between these two in which no member logged anything."""
        return longest_gap(self._etcd_times, start, end)
