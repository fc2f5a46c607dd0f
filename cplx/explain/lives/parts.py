"""The parts of one cluster, and which part each line is about."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from cplx.arrays import Array, distinct, factorized
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.context import Context
from cplx.explain.logs import RUNTIMES, Logs
from cplx.explain.symptoms import Symptoms
from cplx.formats.components import component_named
from cplx.model import APISERVER, AUDIT, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER, SECOND
from cplx.store.snapshot import Writer, where
from cplx.store.understood import is_undated

# These programs run the whole control plane in one process, so all of it starts and dies with them.
ALL_IN_ONE = ("k3s", "kubelite", "microshift")
# These programs start the components as processes or pods of their own.
SUPERVISORS = ("rke2", "k0s")
_PROGRAMS = (
    ETCD,
    APISERVER,
    CONTROLLER_MANAGER,
    SCHEDULER,
    KUBELET,
    *ALL_IN_ONE,
    *SUPERVISORS,
    *RUNTIMES,
    "dqlite",
)
# How systemd describes a unit, and how the kernel cuts a process's name to 15 characters.
_NAME_PATTERNS = tuple(
    (re.compile(pattern, re.IGNORECASE), component)
    for pattern, component in (
        (r"k3s|Lightweight Kubernetes", "k3s"),
        (r"kubelite", "kubelite"),
        (r"microshift", "microshift"),
        (r"rke2|Rancher Kubernetes Engine", "rke2"),
        (r"k0s", "k0s"),
        (r"containerd(?!-shim)", "containerd"),
        (r"\bcri-?o\b", "crio"),
        (r"dqlite", "dqlite"),
        (r"Kubernetes API Server", APISERVER),
        (r"Controller.Manager|^kube-controller$", CONTROLLER_MANAGER),
        (r"Kubernetes Scheduler", SCHEDULER),
    )
)
_HELPER = regex(rf"(?:{kind.CONTROL_PLANE_UNIT})[-_ ](?:{kind.HELPER})", re.IGNORECASE)
# Where a log's clock goes back so far, another server's log begins, as after `cat`.
_JUMP = 10 * SECOND


def program_named(name: str) -> str | None:
    """The component behind the name of a unit, a process or a log, if it is one that cplx knows."""
    if _HELPER.search(name):
        return None
    found = next((component for pattern, component in _NAME_PATTERNS if pattern.search(name)), None)
    return found or component_named(name)


@dataclass(eq=False)
class Part:
    """One component on one machine, across all its runs."""

    component: str  # or the name of a log that does not tell its component
    node: str | None
    member: str | None = None
    log: str | None = None  # the name of its file, if nothing tells its component
    origins: list[int] = field(default_factory=list)  # of its own lines

    @property
    def instance(self) -> str | None:
        return self.member or self.node

    @property
    def is_known(self) -> bool:
        return self.component in _PROGRAMS

    @property
    def title(self) -> str:
        """The part in a sentence."""
        return f"the program that wrote {self.log}" if self.log else self.component


class Parts:
    def __init__(self, context: Context) -> None:
        self._context, self._logs = context, context.logs
        self.all: list[Part] = []
        self._own = np.full(len(self._logs.snapshot.writers), -1, np.intp)  # by origin
        self._named: dict[tuple[str, str | None], int] = {}
        self._rows: dict[Part, tuple[Array, Array]] = {}
        self._with_jumps: set[Part] = set()  # whose clock goes far back, as `own_lines` has found
        self._times_seen: dict[Part, Array] = {}
        self._add_writers(self._logs)

    def _add_writers(self, logs: Logs) -> None:
        writers = logs.snapshot.writers
        present = [at for at in np.argsort(logs.firsts, kind="stable").tolist() if logs.counts[at]]
        hosts = {
            _machine(writers[at]): name
            for at in present
            if (name := program_named(writers[at].component)) in ALL_IN_ONE
        }
        numbers: dict[tuple[str, object], int] = {}
        for at in present:
            writer = writers[at]
            name = program_named(writer.component) or writer.component
            if name == AUDIT or not logs.is_ours[at] or (logs.is_witness[at] and name not in RUNTIMES):
                continue
            if name not in RUNTIMES:
                name = hosts.get(_machine(writer)) or name
            member = writer.member if name == ETCD else None
            key = name, member or _machine(writer)
            if key not in numbers:
                stream = logs.snapshot.texts[writer.stream].stream
                log = (
                    PurePosixPath(stream.name).name if logs.is_unnamed[at] and name not in _PROGRAMS else None
                )
                relay = None if member or writer.node else self._predecessor(name, int(logs.firsts[at]))
                numbers[key] = self._add(Part(name, writer.node, member, log)) if relay is None else relay
            part = self.all[numbers[key]]
            part.origins.append(at)
            part.node = part.node or writer.node
            self._own[at] = numbers[key]

    def _add(self, part: Part) -> int:
        self.all.append(part)
        return len(self.all) - 1

    def _predecessor(self, component: str, first: int) -> int | None:
        """A nameless log that begins after another one of its component has ended is that part's next run."""
        return next(
            (
                number
                for number, part in enumerate(self.all)
                if (part.component, part.instance) == (component, None)
                and self._logs.lasts[part.origins].max() <= first
            ),
            None,
        )

    def _number_of(self, name: str, node: str | None) -> int:
        """The part that another program means when it names a component on its own node."""
        if (name, node) not in self._named:
            self._named[name, node] = self._find(program_named(name), node)
        return self._named[name, node]

    def _find(self, component: str | None, node: str | None) -> int:
        if component is None:
            return -1
        wanted = (component,) if component in RUNTIMES else (component, *ALL_IN_ONE)
        alike = [(number, part) for number, part in enumerate(self.all) if part.component in wanted]
        here = [number for number, part in alike if node and _short(part.node or part.member) == _short(node)]
        anywhere = [number for number, part in alike if not (node and part.node)]
        if here or len(anywhere) == 1:
            return (here or anywhere)[0]
        return self._add(Part(component, node))

    @cached_property
    def _by_runtime_id(self) -> dict[str, str]:
        found = {}
        for runtime_id, lines in self._context.of(kind.RUNTIME_ID).by_culprit(kind.RUNTIME_ID).items():
            if name := lines.culprit(kind.CONTAINER_CREATED, kind.ABOUT_A_POD):
                found[runtime_id] = name
        return found

    @cached_property
    def _numbers(self) -> Array:
        """For each symptom in the table, the number of the part that it is about, or -1."""
        table = self._context.table
        origins = table.snapshot.columns.origin[table.rows]
        numbers: Array = self._own[origins].astype(np.int32)
        names = [self._name_in(code) for code in range(len(table.meanings))]
        places = np.flatnonzero(np.array([name is not None for name in names], bool)[table.meaning])
        pairs = table.meaning[places].astype(np.int64) * len(self._own) + origins[places]
        known, inverse = factorized(pairs)
        found = [
            self._number_of(names[code] or "", table.snapshot.writers[origin].node)
            for code, origin in (divmod(pair, len(self._own)) for pair in known.tolist())
        ]
        numbers[places] = np.array(found, np.int32)[inverse]
        self._attribute_nameless_lines(numbers)
        return numbers

    def _attribute_nameless_lines(self, numbers: Array) -> None:
        """In a log of several components, a klog line of no known one goes with the latest start before it.

        Only the API server announces its stop in such a line.
        """
        context, logs = self._context, self._logs
        streams = logs.snapshot.stream_by_origin
        starts = context.of(kind.START).written_by(APISERVER, CONTROLLER_MANAGER, SCHEDULER, KUBELET)
        signs = context.of(kind.SERVING, kind.CRASH, kind.ORDERED_STOP)
        signs = signs[(logs.is_unnamed & (logs.snapshot.format_by_origin == "klog"))[signs.origins]]
        for own in signs.grouped(streams[signs.origins]):
            before = starts[streams[starts.origins] == streams[own.origins[0]]]
            for lines, known in (
                (own.without(kind.ORDERED_STOP), before),
                (own.of(kind.ORDERED_STOP), before.written_by(APISERVER)),
            ):
                if lines and known:
                    latest = np.maximum(known.places.searchsorted(lines.places) - 1, 0)
                    numbers[lines.places] = numbers[known.places[latest]]

    def told_apart(self, part: Part) -> str:
        """The part in a sentence, with its machine or its log if there are more of its component."""
        if sum(one.component == part.component for one in self.all) < 2 or part.log:
            return part.title
        if part.instance or not part.origins:
            return f"{part.title} on {part.instance}" if part.instance else part.title
        snapshot = self._logs.snapshot
        stream = snapshot.texts[snapshot.writers[part.origins[-1]].stream].stream
        return f"the {part.title} that wrote {PurePosixPath(stream.name).name}"

    def is_several_members(self, part: Part) -> bool:
        """Whether a part stands for the lines of several etcd members, which one file holds intermixed."""
        names = self.split(self._context.of(kind.MEMBER_NAME)).get(part, self._context.nothing)
        return part.member is None and len(names.by_culprit(kind.MEMBER_NAME)) > 1

    def _name_in(self, code: int) -> str | None:
        """The component that lines of one meaning are about, or None if they are about their writer."""
        meaning = self._context.table.meanings[code]
        for of in (kind.RUNTIME_OOM, kind.RUNTIME_STOP):
            if of in meaning:
                return self._by_runtime_id.get(meaning[of], "")
        about = kind.ABOUT_ANOTHER if kind.CRASH in meaning else (*kind.ABOUT_ANOTHER, kind.ABOUT_A_POD)
        if kind.API_UNREACHABLE in meaning:
            about = kind.ABOUT_ANOTHER
        return next(filter(None, map(meaning.get, about)), None)

    def split(self, symptoms: Symptoms) -> dict[Part, Symptoms]:
        """Groups lines by the part that they are about, and leaves out those about none."""
        numbers = self._numbers.take(symptoms.places)
        known = symptoms[numbers >= 0]
        groups = known.grouped(numbers[numbers >= 0])
        return {self.all[self._numbers[group.places[0]]]: group for group in groups}

    def main(self, symptoms: Symptoms) -> Part | None:
        """The part that most of the lines are about."""
        groups = self.split(symptoms)
        return max(groups, key=lambda part: len(groups[part]), default=None)

    def own_lines(self, part: Part) -> tuple[Array, Array]:
        """The rows that a part wrote itself, and their times, in time order."""
        if part not in self._rows:
            snapshot = self._logs.snapshot
            rows = self._logs.rows_of(np.isin(np.arange(len(self._own)), part.origins))
            times = snapshot.time.take(rows)
            back = np.flatnonzero(times[1:] < times[:-1])
            if (times[back] - times[back + 1] > _JUMP).any():
                self._with_jumps.add(part)
            if len(back):
                order = np.argsort(times, kind="stable")
                rows, times = rows.take(order), times.take(order)
            self._rows[part] = rows, times
        return self._rows[part]

    def times_seen(self, part: Part) -> Array:
        """When a part is known to have run: the times of its own lines that have a clock."""
        if part not in self._times_seen:
            rows, times = self.own_lines(part)
            undated = is_undated(self._logs.snapshot, rows)
            self._times_seen[part] = times[~undated] if undated.any() else times
        return self._times_seen[part]

    def servers_in(self, part: Part, lines: Symptoms) -> list[Symptoms]:
        """Splits a nameless part's lines where its log turns out to be several servers' logs, joined."""
        if part.instance or len(part.origins) == 0 or len(lines.of(kind.START)) < 2:
            return [lines]
        snapshot = self._logs.snapshot
        if len(distinct(snapshot.stream_by_origin[part.origins])) > 1:
            return [lines]
        rows, _ = self.own_lines(part)
        if part not in self._with_jumps:
            return [lines]
        rows = where(np.sort(rows), lambda some: ~is_undated(snapshot, some))
        times = snapshot.time.take(rows)
        if not len(jumps := np.flatnonzero(np.diff(times) < -_JUMP) + 1):
            return [lines]
        spans = sorted((own.min(), own.max()) for own in np.split(times, jumps))
        if all(earlier[1] <= later[0] + _JUMP for earlier, later in pairwise(spans)):
            return [lines]  # one server's runs, in another order
        return lines.grouped(rows[jumps].searchsorted(lines.rows, side="right"))


def _machine(writer: Writer) -> str | int:
    return writer.node or writer.stream


def _short(node: str | None) -> str | None:
    """The journal may give a node's name without its domain."""
    return node and (node if node[0].isdigit() else node.partition(".")[0].lower())


def parts_of(context: Context) -> Parts:
    return context.everything.once(Parts)


def by_component(context: Context, symptoms: Symptoms) -> dict[str, Symptoms]:
    """Groups lines by the component that they name, or else by the one that wrote them."""
    groups: dict[str, list[Symptoms]] = {}
    for name, named in symptoms.by_culprit(*kind.ABOUT_ANOTHER).items():
        for own in [named] if name else named.grouped(named.origins):
            known = name or context.logs.snapshot.writers[own.origins[0]].component
            groups.setdefault(program_named(known) or known, []).append(own)
    return {name: context.nothing.joined(groups[name]) for name in sorted(groups)}


def same_node(context: Context, symptoms: Symptoms, others: Symptoms) -> Symptoms:
    """Leaves out the symptoms that are known to be from another node than the others."""
    nodes = [_short(writer.node) for writer in context.logs.snapshot.writers]
    theirs = {nodes[origin] for origin in distinct(others.origins).tolist()}
    if None in theirs:
        return symptoms
    return symptoms[np.array([node is None or node in theirs for node in nodes], bool)[symptoms.origins]]
