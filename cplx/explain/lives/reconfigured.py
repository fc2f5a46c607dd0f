"""Finds where a part's version, flags or manifest changed, and the audited writes to its configuration."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cplx import display
from cplx.arrays import Array, Mask, RowNumbers
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.context import Context
from cplx.explain.lives import settings
from cplx.explain.lives.parts import Part, parts_of
from cplx.explain.lives.runs import LONGEST_STOP, Life, Run, lives_of
from cplx.explain.logs import RUNTIMES
from cplx.formats.clocks import parse_any
from cplx.formats.record import text_of
from cplx.model import APISERVER, ETCD, HOUR, KUBELET, MINUTE, STATUS, Event, Role
from cplx.store.api_requests import is_write
from cplx.store.labels import has_label
from cplx.store.reading import event, events
from cplx.store.search import contains
from cplx.store.snapshot import Snapshot, where

_STATIC_PODS = kind.CONTROL_PLANE_POD.split("|")
# A static pod's id is a hash of its manifest. It is in the runtime's log, and in the path of the pod's log.
_SANDBOX = regex(rf"Name:({kind.CONTROL_PLANE_POD})-[^,]+,Uid:([0-9a-f]{{32}}),")
_POD_FOLDER = regex(r"_([0-9a-f]{32})/[^/]+/\d+\.log")
_CONFIGURATION = (
    "mutatingwebhookconfigurations", "validatingwebhookconfigurations", "apiservices", "flowschemas",
    "prioritylevelconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
    "mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
)  # fmt: skip
# Of these resources, only the objects with such keys configure the control plane.
_PARTLY_CONFIGURATION = ("configmaps", "clusterroles", "clusterrolebindings")
_OWN_KEYS = regex(
    r"/configmaps/kube-system/(?:kubeadm-config|kubelet-config[^/]*)$"
    r"|/clusterrole(?:binding)?s/system:(?:kube-scheduler|kube-controller-manager|volume-scheduler|node)$"
)
# A controller may write the same object again and again. A write after so long a pause is news.
_PAUSE_BETWEEN_WRITES = 10 * MINUTE
# Of a crash loop's starts so many are compared, and then those between two that differ.
_MOST_STARTS_READ = 32
_MOST_FLAGS_NAMED, _LONGEST_VALUE = 3, 60


Moments = Collection[tuple[Part, int]]


class Reconfiguration(NamedTuple):
    time: int
    component: str
    instance: str | None
    row: int
    words: Callable[[], str]


class _Settings(NamedTuple):
    version: str | None
    flags: dict[str, str]


class _Sign(NamedTuple):
    """One witness of a part's reconfiguration. `detail` is empty if it does not tell what changed."""

    time: int
    row: int
    detail: str = ""


def reconfigurations(context: Context, near: Moments | None = None) -> Iterator[Reconfiguration]:
    """All witnesses between the same two starts tell of one change.

    Reading a start's settings is costly, so `near` limits the comparison to some parts and times.
    """
    of_settings = {life: list(_between_starts(context, life, near)) for life in lives_of(context)}
    kubelets = (life for life in of_settings if life.part.component == KUBELET)
    manifests = _Manifests(
        context, [(life.part.node, sign.time) for life in kubelets for sign in of_settings[life]]
    )
    for life, stated in of_settings.items():
        starts = [run.began for run in life.runs]
        between: dict[int, list[_Sign]] = {}
        for sign in (*_restores(context, life), *stated, *manifests.signs_for(life.part)):
            between.setdefault(bisect_left(starts, sign.time), []).append(sign)
        for following, signs in between.items():
            best = next((sign for sign in signs if sign.detail), signs[0])
            words = f"was reconfigured: {best.detail}" if best.detail else "got a changed manifest"
            time = min(sign.time for sign in signs) - 1  # It comes before the start that shows it.
            # The kubelet stops the old pod because of the change, so the change came before that too.
            last = life.runs[following - 1] if following and life.part.component in _STATIC_PODS else None
            if last and last.order is not None and last.ended and 0 <= time - last.ended <= LONGEST_STOP:
                time = time if last.is_ordered_by_systemd else last.ended - 1
            yield Reconfiguration(
                time, life.part.component, life.part.instance, best.row, partial(str, words)
            )
    yield from _of_audited_writes(context)


def version_of(context: Context, part: Part, run: Run, following: Run | None) -> str | None:
    row = _announcement(context, part, run, following)
    return None if row is None else settings.version_in(context.logs.snapshot, _around(context, part, row)[1])


def _announcement(context: Context, part: Part, run: Run, following: Run | None) -> int | None:
    """The row in which the process itself says that it starts."""
    if run.start is None:
        return None
    line = context.at([run.start])
    if not line.of(kind.START):
        line = context.during(run.began, following.began - 1 if following else context.logs.last, kind.START)
    line = line[np.isin(line.origins, part.origins)]
    # The programs inside k3s announce their own versions, which are not that of the part.
    line = line if part.component == ETCD or not line.written_by(ETCD) else line - line.written_by(ETCD)
    return int(line.rows[0]) if line else None


def _around(context: Context, part: Part, row: int) -> tuple[Array, Array]:
    """The part's own rows before this one, and those from it on."""
    rows, times = parts_of(context).own_lines(part)
    time = context.logs.snapshot.time[row]
    first, last = times.searchsorted(time), times.searchsorted(time, side="right")
    at = int(first + np.argmax(rows[first:last] == row))
    return rows[max(0, at - settings.FLAG_LINES) : at], rows[at : at + settings.VERSION_LINES]


def _restores(context: Context, life: Life) -> Iterator[_Sign]:
    lines = parts_of(context).split(context.of(kind.RESTORED)).get(life.part, context.nothing)
    # The line comes again at each start, until the member has seen an election.
    for spell in lines.episodes(HOUR):
        at = bisect_right(life.runs, spell.start, key=attrgetter("began"))
        time = life.runs[at - 1].began if at else spell.start
        yield _Sign(time, int(spell.rows[0]), "its data was restored from a snapshot")


def _between_starts(context: Context, life: Life, near: Moments | None) -> Iterator[_Sign]:
    snapshot, part = context.logs.snapshot, life.part
    # A new kubelet gives every static pod a new id, which must not be taken for a changed manifest.
    times = [time for one, time in near or () if one is part or part.component == KUBELET]
    if near is not None and not times:
        return
    pairs = [
        pair for pair in zip(life.runs, [*life.runs[1:], None], strict=True) if pair[0].start is not None
    ]
    if near is not None:
        following = np.searchsorted([run.began for run, _ in pairs], times, side="right").tolist()
        pairs = [
            pairs[at]
            for at in sorted({at + step for at in following for step in (-2, -1, 0)})
            if 0 <= at < len(pairs)
        ]
    starts = [
        (run, row) for run, after in pairs if (row := _announcement(context, part, run, after)) is not None
    ]

    @cache
    def read(at: int) -> _Settings:
        before, after = _around(context, part, starts[at][1])
        flags_in = settings.etcd_arguments_in if part.component == ETCD else settings.kubernetes_flags_in
        return _Settings(settings.version_in(snapshot, after), flags_in(snapshot, before))

    def changes(first: int, last: int) -> Iterator[_Sign]:
        if not (detail := _difference(read(first), read(last), lists_defaults=part.component != ETCD)):
            return
        if last - first == 1:
            yield _Sign(starts[last][0].began, starts[last][1], detail)
        else:
            yield from changes(first, (first + last) // 2)
            yield from changes((first + last) // 2, last)

    for first, last in pairwise(np.linspace(0, len(starts) - 1, min(len(starts), _MOST_STARTS_READ))):
        yield from changes(round(first), round(last))


def _difference(old: _Settings, new: _Settings, *, lists_defaults: bool = False) -> str:
    """Where a program lists its defaults too, a flag that is absent was only cut from the log."""
    # A log that mixes k3s and its etcd states the versions of both.
    is_same_program = ("+k3s" in (old.version or "")) == ("+k3s" in (new.version or ""))
    if old.version and new.version and is_same_program and old.version != new.version:
        return f"version {old.version} became {new.version}"
    if not (old.flags and new.flags):
        return ""
    names = old.flags.keys() & new.flags.keys() if lists_defaults else old.flags.keys() | new.flags.keys()
    changed = sorted(name for name in names if old.flags.get(name) != new.flags.get(name))
    told = [_flag_change(name, old.flags.get(name), new.flags.get(name)) for name in changed]
    more = len(told) - _MOST_FLAGS_NAMED
    return "; ".join(told[:_MOST_FLAGS_NAMED]) + (f"; and {more:,} more" if more > 0 else "")


def _flag_change(name: str, old: str | None, new: str | None) -> str:
    before, after = (display.cut(value or '""', _LONGEST_VALUE, "middle") for value in (old, new))
    if new is None:
        return f"--{name} was removed"
    return f"--{name}={after} was added" if old is None else f"--{name}={before} became {after}"


class _Manifests:
    """What the runtime, the paths of the pods' logs and the status say about the static pods' manifests."""

    def __init__(self, context: Context, new_kubelets: list[tuple[str | None, int]]) -> None:
        """`new_kubelets` has the node and the time of each change to a kubelet."""
        self._context, self._new_kubelets = context, new_kubelets
        self._sandboxes = self._lines("RunPodSandbox for", *RUNTIMES, also="kube-system")
        self._facts = self._lines("Manifest is present", STATUS)

    def _lines(self, phrase: str, *components: str, also: str = "") -> list[tuple[int, Event]]:
        logs, snapshot = self._context.logs, self._context.logs.snapshot
        if not (is_wanted := snapshot.component_table(*components)).any():
            return []
        rows = logs.rows_of(is_wanted)
        for words in filter(None, (phrase, also)):
            rows = rows[contains(snapshot, rows, words)]
        rows = snapshot.sorted(rows)
        return list(zip(rows.tolist(), events(snapshot, rows, numbered=False), strict=True))

    def signs_for(self, part: Part) -> list[_Sign]:
        if part.component not in _STATIC_PODS:
            return []
        facts = [
            (row, one)
            for row, one in self._facts
            if one.fields.get("part") == part.component and one.node == part.node
        ]
        signs = list(self._new_pods(part))
        # A twin is listed at the same moment as the manifest itself, and is no change of it.
        latest: dict[object, Event] = {}
        for row, fact in facts:
            earlier, latest[fact.fields.get("path")] = latest.get(fact.fields.get("path")), fact
            stamp = parse_any(fact.fields.get("changed"))
            time = stamp.micros if stamp else fact.time
            if earlier and (detail := _difference(_stated(earlier), _stated(fact))):
                signs.append(_Sign(time if time > earlier.time else fact.time, row, detail))
            # A file may be written long before it is moved into place, so a new pod tells the time better.
            elif stamp and all(sign.time < time for sign in signs) and self._ran_before(part, time):
                signs.append(_Sign(time, row))
        return signs

    def _new_pods(self, part: Part) -> Iterator[_Sign]:
        logs = self._context.logs
        seen = [
            (one.time, row, match[2])
            for row, one in self._sandboxes
            if one.node == part.node
            and (match := _SANDBOX.search(one.message))
            and match[1] == part.component
        ]
        for origin in part.origins:
            name = logs.snapshot.texts[logs.snapshot.writers[origin].stream].stream.name
            if match := _POD_FOLDER.search(name):
                rows, times = parts_of(self._context).own_lines(part)
                first = times.searchsorted(logs.firsts[origin])
                seen.append((int(times[first]), int(rows[first]), match[1]))
        for (_, _, old), (time, row, new) in pairwise(sorted(seen)):
            # Another release of the kubelet works out another hash of the same manifest.
            is_rehashed = any(
                node == part.node and 0 <= time - since < MINUTE for node, since in self._new_kubelets
            )
            if old != new and not is_rehashed:
                yield _Sign(time, row)

    def _ran_before(self, part: Part, time: int) -> bool:
        """Tells a change from a node's first manifests, and from those written before the logs begin."""
        firsts = {
            life.part: life.runs[0]
            for life in lives_of(self._context)
            if life.runs and life.part.component in _STATIC_PODS and life.part.node == part.node
        }
        # A part that already runs as the logs begin has long had its manifest.
        runs_already = part in firsts and firsts[part].start is None and bool(part.origins)
        is_recent = time >= self._context.logs.first - (0 if runs_already else MINUTE)
        return is_recent and any(run.start is None or run.began < time for run in firsts.values())


def _stated(fact: Event) -> _Settings:
    image, command = (text_of(fact.fields.get(name)) for name in ("image", "command"))
    return _Settings(image.rpartition("/")[2], settings.flags_of(command.split()))


def audited_writes(snapshot: Snapshot, rows: RowNumbers, resources: Collection[str]) -> Array:
    """Those of the rows in which somebody changed one of these resources, in time order."""
    return _changes_among(snapshot, _audited(snapshot, rows, resources))


def _audited(snapshot: Snapshot, rows: RowNumbers, resources: Collection[str]) -> Array:
    def is_of_a_resource(some: Array) -> Mask:
        is_wanted: Mask = snapshot.columns.role.take(some) == Role.AUDIT_END.value
        is_wanted[is_wanted] = has_label(snapshot, "resource", some[is_wanted], resources.__contains__)
        return is_wanted

    return where(rows, is_of_a_resource)


def _changes_among(snapshot: Snapshot, rows: RowNumbers) -> Array:
    """Finding the dry runs means reading records, so pass only the rows that the columns cannot rule out."""
    # The API server keeps its own flow schemas and APIServices up to date.
    rows = rows[~has_label(snapshot, "user", rows, "system:apiserver".__eq__)]
    rows = rows[~has_label(snapshot, "subresource", rows, "status".__eq__)]
    return snapshot.sorted(rows[is_write(snapshot, rows)])


def _of_audited_writes(context: Context) -> Iterator[Reconfiguration]:
    snapshot, columns = context.logs.snapshot, context.logs.snapshot.columns
    rows = _audited(snapshot, context.logs.rows, (*_CONFIGURATION, *_PARTLY_CONFIGURATION))
    is_wanted = has_label(snapshot, "resource", rows, _CONFIGURATION.__contains__)
    is_wanted |= has_label(snapshot, "key", rows, lambda key: bool(_OWN_KEYS.search(key)))
    latest: dict[tuple[int, int], int] = {}
    for row in _changes_among(snapshot, rows[is_wanted]).tolist():
        time, what = int(snapshot.time[row]), (int(columns.key[row]), int(columns.request[row]))
        if time - latest.get(what, 0) > _PAUSE_BETWEEN_WRITES:
            yield Reconfiguration(
                time, APISERVER, snapshot.writer(row).node, row, partial(_write, snapshot, row)
            )
        latest[what] = time


def _write(snapshot: Snapshot, row: int) -> str:
    one = event(snapshot, row)
    who = one.user or one.client
    return f"was reconfigured: {display.headline(one)[0]}" + (f", by {who}" if who else "")
