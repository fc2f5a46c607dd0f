"""Picks the symptoms out of the logs: from the columns where they tell, else from one pass over the bytes."""

import re
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from cplx.analysis.same_request import starts_of
from cplx.arrays import Array, Mask, RowNumbers, Table, distinct, factorized
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.common.time_breakdown import slow_webhooks
from cplx.explain.symptoms import SymptomKind, SymptomTable
from cplx.model import API_REQUESTS, API_WRITES, REQUESTS, SECOND, STATUS, STORAGE_REQUESTS, Level, Role
from cplx.parallel import ordered_map
from cplx.store.harmless import HARMLESS
from cplx.store.known_line import Line
from cplx.store.matching import Matches, matcher_for
from cplx.store.search import contains
from cplx.store.snapshot import Snapshot, role_table, slices, slices_to_read
from cplx.store.text import unpacked

SLOW_MS = 300
_LONG_WAIT_MS = 2000
# The API server holds back the first write of a new custom resource for 2 s, on purpose.
_NEW_RESOURCE_MS = (2000, 2200)
_IS_API, _IS_REQUEST, _IS_STORAGE = map(role_table, (API_REQUESTS, REQUESTS, STORAGE_REQUESTS))
_HAS_NO_WORDS = role_table({Role.HTTP_LINE, Role.AUDIT_START})
_IS_LEASE = regex(r"/[^/]+/(?:master)?leases/")
_IS_CUSTOM = regex(r"/[^/]+/[^/]+\.[^/]+/")
_BY_ROLE = {
    Role.DEFRAGMENT: kind.DEFRAGMENT,
    Role.START: kind.START,
    Role.CRASH: kind.CRASH,
}
# What the columns alone say of a row. 0 is nothing.
_MEASURED = Table[SymptomKind | None](None, *kind.ALL)
# Numbers of kinds, each with its culprit: a form that a worker can send back.
_Meaning = tuple[tuple[int, str], ...]
_ROWS_PER_JOB = 1 << 15
# No built-in cause asks for more lines than this.
_KEPT_OF_A_FLOOD = 20


def statuses_of(snapshot: Snapshot) -> Array:
    """The HTTP status for each code in the column of requests, or 0 where there is none."""
    return np.array([request.status or 0 for request in snapshot.requests], np.uint16)


class Gatherer:
    def __init__(self, snapshot: Snapshot, kinds: Sequence[SymptomKind], ignored: Sequence[Line]) -> None:
        """`kinds` are those of the causes. Lines that a site has `ignored` show nothing."""
        self._snapshot, self._ignored = snapshot, frozenset(ignored)
        self._kind_by_line = {one: of for of in (*kind.ALL, *kinds) for one in of.lines}
        searched = [one for one, of in self._kind_by_line.items() if of.is_searched]
        self._matcher = matcher_for((*self._kind_by_line, *HARMLESS, *ignored), tuple(searched))
        self._kinds = Table(*kind.ALL, *kinds)
        self._is_witness = snapshot.component_table("systemd", STATUS)
        self._last_words: RowNumbers = np.zeros(0, np.uint32)
        requests = list(snapshot.requests)  # it grows while logs are followed
        self._status = statuses_of(snapshot)
        self._is_list = np.array([request.verb == "list" for request in requests])
        self._is_write = np.array([request.verb in API_WRITES for request in requests])
        self._is_create = np.array([request.verb == "create" for request in requests])

    def with_last_words(self, table: SymptomTable, rows: RowNumbers) -> SymptomTable:
        """Reads these rows again as crashes: only the exit that follows shows that they were last words."""
        if not len(rows):
            return table
        self._last_words = rows
        extra, is_kept = self.gather(rows), ~np.isin(table.rows, rows)
        self._last_words = rows[:0]
        columns = (
            np.concatenate((old[is_kept], new))
            for old, new in (
                (table.rows, extra.rows),
                (table.start, extra.start),
                (table.end, extra.end),
                (table.meaning, extra.meaning.astype(np.uint32) + len(table.meanings)),
            )
        )
        all_rows, start, end, meaning = columns
        order = np.lexsort((all_rows, end))
        meanings = [*table.meanings, *extra.meanings]
        return SymptomTable(
            self._snapshot, all_rows[order], start[order], end[order], meaning[order], meanings
        )

    def gather(self, rows: RowNumbers) -> SymptomTable:
        """The rows must be in the order of loading, so that each block is read once."""
        found = [(np.zeros(0, np.uint32), np.zeros(0, np.uint32))]
        meanings = Table[_Meaning](())
        jobs = slices_to_read(self._snapshot, len(rows), _ROWS_PER_JOB)
        parts = ordered_map(lambda part: self._symptoms(rows[part]), jobs)
        with closing(parts):
            for own_rows, places, own_meanings in parts:
                found.append((own_rows, np.array([meanings[one] for one in own_meanings], np.uint32)[places]))
        rows, codes = map(np.concatenate, zip(*found, strict=True))
        del found
        # A flood may reach across parts, and the result must not depend on where they were cut.
        rows, codes = self._thinned(rows, codes, meanings.items_by_code)
        codes = codes.astype(np.min_scalar_type(len(meanings)))
        order = np.argsort(self._snapshot.time[rows], kind="stable")
        rows, codes = rows[order], codes[order]
        del order
        end = self._snapshot.time[rows]
        start = np.empty_like(end)
        for part in slices(len(rows)):
            start[part] = starts_of(self._snapshot, rows[part])
        named = [{self._kinds.items_by_code[of]: culprit for of, culprit in one} for one in meanings]
        return SymptomTable(self._snapshot, rows, start, end, codes, named)

    def _symptoms(self, rows: RowNumbers) -> tuple[Array, Array, list[_Meaning]]:
        """The rows that show something, and the place of each one's meaning in the list."""
        rows = rows.astype(np.intp)  # numpy would convert them for each column
        columns, measured = self._snapshot.columns, self._measure(rows)
        role, status = columns.role[rows], self._status[columns.request[rows]]
        is_telling = np.where(_IS_REQUEST[role], (status >= 429) & (measured != 0), measured != 0)
        is_telling |= self._is_witness[columns.origin[rows]]
        matches, worded = np.zeros(len(rows), np.int64), ~_HAS_NO_WORDS[role]
        matches[worded] = self._matcher.codes(self._snapshot, rows[worded], is_telling[worded])
        webhooks = Table("")
        named = self._find_slow_webhooks(rows, measured, matches, webhooks)
        unpacked.cache_clear()  # the pass reads no block twice, and each worker would keep its own
        kinds = (matches * len(webhooks) + named) * len(_MEASURED) + measured
        rows, (known, places) = rows[kinds != 0], factorized(kinds[kinds != 0])
        codes = np.unravel_index(known, (len(self._matcher.matches), len(webhooks), len(_MEASURED)))
        meanings = [
            self._meaning(lines, what, webhooks.items_by_code[name])
            for lines, name, what in np.transpose(codes).tolist()
        ]
        shows = np.array(list(map(bool, meanings)), bool)[places]
        return *self._thinned(rows[shows].astype(np.uint32), places[shows], meanings), meanings

    def _thinned(self, rows: RowNumbers, places: Array, meanings: Sequence[_Meaning]) -> tuple[Array, Array]:
        """Of a flood, such as one line for each broken watch, keeps the first and last lines of each second.

        Only lines that a cause knows are thinned, and no request or other line that is counted.
        """
        snapshot, reach, kinds = self._snapshot, _KEPT_OF_A_FLOOD, self._kinds.items_by_code
        is_known = [
            any(of >= len(kind.ALL) for of, _ in one) and not any(kinds[of].is_counted for of, _ in one)
            for one in meanings
        ]
        known = np.flatnonzero(np.array(is_known, bool)[places])
        known = known[~snapshot.is_request(rows[known])]
        labels = (snapshot.time[rows[known]] // SECOND, places[known], snapshot.columns.origin[rows[known]])
        order = np.lexsort(labels)
        is_inside = np.logical_and.reduce(
            [one[order[: -2 * reach]] == one[order[2 * reach :]] for one in labels]
        )
        surplus = known[order[reach:-reach][is_inside]]
        return np.delete(rows, surplus), np.delete(places, surplus)

    def _measure(self, rows: RowNumbers) -> Array:
        columns, measured = self._snapshot.columns, np.zeros(len(rows), np.uint8)
        role, level = columns.role[rows], columns.level[rows]
        measured[(level == Level.WARN) & ~_IS_REQUEST[role]] = _MEASURED[kind.WARNING]
        measured[(level >= Level.ERROR) & ~_IS_REQUEST[role]] = _MEASURED[kind.ERROR]
        measured[self._is_witness[columns.origin[rows]]] = 0
        measured[level == Level.FATAL] = _MEASURED[kind.CRASH]
        for one, of in _BY_ROLE.items():
            measured[role == one] = _MEASURED[of]
        measured[np.isin(rows, self._last_words)] = _MEASURED[kind.CRASH]
        is_slow = columns.duration[rows] > SLOW_MS
        measured[is_slow & _IS_STORAGE[role]] = _MEASURED[kind.SLOW_STORAGE]
        api = np.flatnonzero(_IS_API[role] & (is_slow | (self._status[columns.request[rows]] > 400)))
        measured[api] = self._measure_api_requests(rows[api])
        return measured

    def _measure_api_requests(self, rows: RowNumbers) -> Array:
        columns, measured = self._snapshot.columns, np.zeros(len(rows), np.uint8)
        role, duration, request, key = (
            column[rows] for column in (columns.role, columns.duration, columns.request, columns.key)
        )
        status, is_create = self._status[request], self._is_create[request]
        status[(role == Role.AUDIT_START) & (status != 401)] = 0  # only a 401 has no later stage
        # Health checks and aggregated APIs have no key, and are slow or fail for reasons of their own.
        is_stored = (key != 0) | is_create | (role == Role.INNER_TRACE)
        is_held_back = is_create & (duration >= _NEW_RESOURCE_MS[0]) & (duration < _NEW_RESOURCE_MS[1])
        is_held_back[is_held_back] = self._keys_match(_IS_CUSTOM, key[is_held_back])
        is_slow = is_stored & (duration > SLOW_MS) & ~is_held_back
        is_write = is_slow & self._is_write[request]
        is_write[is_write] = ~self._keys_match(_IS_LEASE, key[is_write])
        has_failed = status >= 500
        # An httplog line gives no reason. Nothing times out in so short a time, so the client hung up.
        is_abandoned = (role == Role.HTTP_LINE) & (status == 504) & (duration < _LONG_WAIT_MS / 2)
        has_resource = np.array(
            [bool(self._snapshot.requests[one].resource) for one in request[has_failed]], bool
        )
        is_unavailable = has_failed.copy()
        is_unavailable[has_failed] = has_resource | is_stored[has_failed]
        # 503 is what an aggregated API, or a server that is starting, answers.
        has_failed &= is_stored & (status != 503)
        for is_so, of in (
            (is_slow, kind.SLOW_PLAIN),
            (is_slow & self._is_list[request], kind.SLOW_LIST),
            (is_write, kind.SLOW_WRITE),
            (is_unavailable, kind.UNAVAILABLE),
            (has_failed, kind.FAILED),
            (has_failed & (duration > _LONG_WAIT_MS), kind.TIMED_OUT),
            (is_abandoned, kind.ABANDONED),
            (status == 429, kind.REJECTED),
            (status == 401, kind.UNAUTHORIZED),
        ):
            measured[is_so] = _MEASURED[of]
        measured[self._are_not_flow_control(rows, (status == 429) & (role == Role.HTTP_LINE))] = 0
        return measured

    def _are_not_flow_control(self, rows: RowNumbers, is_asked: Mask) -> Mask:
        """An httplog line shows a refused eviction or a starting cache only by having been let in."""
        found = is_asked.copy()
        found[is_asked] = contains(self._snapshot, rows[is_asked], "/eviction", "apf_execution_time")
        return found

    def _keys_match(self, pattern: re.Pattern[str], keys: Array) -> Array:
        known, places = factorized(keys)
        found: Array = np.array(
            [bool(pattern.match(self._snapshot.keys[one])) for one in known.tolist()], bool
        )[places]
        return found

    def _find_slow_webhooks(
        self, rows: RowNumbers, measured: Array, matches: Array, names: Table[str]
    ) -> Array:
        """Corrects `measured`, and returns each row's code in `names`."""
        is_slow = (measured == _MEASURED[kind.SLOW_WRITE]) | (measured == _MEASURED[kind.SLOW_PLAIN])
        telling = [
            code
            for code in distinct(matches[is_slow]).tolist()
            if kind.NAMES_WEBHOOK_TIME in self._kinds_of(self._matcher.matches.items_by_code[code])
        ]
        places, named = np.flatnonzero(is_slow & np.isin(matches, telling)), np.zeros(len(rows), np.int64)
        for at, name in zip(places.tolist(), slow_webhooks(self._snapshot, rows[places]), strict=True):
            if name is not None:
                measured[at], named[at] = _MEASURED[kind.SLOW_WEBHOOK], names[name]
        return named

    def _kinds_of(self, matches: Matches) -> dict[SymptomKind, str]:
        found: dict[SymptomKind, str] = {}
        for one, culprit in matches:
            if of := self._kind_by_line.get(one):
                found[of] = found.get(of) or culprit
        return found

    def _meaning(self, matches_code: int, measured_code: int, webhook: str) -> _Meaning:
        matches, measured = (
            self._matcher.matches.items_by_code[matches_code],
            _MEASURED.items_by_code[measured_code],
        )
        if any(one in self._ignored for one, _ in matches):
            return ()
        meaning = self._kinds_of(matches)
        is_harmless = any(one not in self._kind_by_line for one, _ in matches)
        if kind.CANCELED in meaning and measured is kind.FAILED:
            measured = kind.ABANDONED
        elif kind.CANCELED in meaning and measured is kind.CRASH:
            measured = kind.ORDERED_STOP  # how k3s and RKE2 answer SIGTERM
        elif (
            (kind.NOT_FLOW_CONTROL in meaning and measured is kind.REJECTED)
            or (is_harmless and measured is kind.ERROR)
            or (measured is kind.WARNING and (is_harmless or meaning.keys() - kind.QUALIFIERS))
        ):
            measured = None
        if measured:
            meaning.setdefault(measured, webhook)
        if any(of.is_fatal for of in meaning):
            meaning.setdefault(kind.CRASH, "")
        if meaning.keys() & {kind.ORDERED_STOP, kind.LEASE_LOST}:
            meaning.pop(kind.CRASH, None)  # an exit on purpose
        if kind.CRASH not in meaning:
            meaning = {of: culprit for of, culprit in meaning.items() if not of.only_at_exit}
        # What every start logs for a moment is still a complaint if it can mean that the start never ends.
        vague = kind.QUALIFIERS | ({kind.START_UP_NOISE} if kind.STUCK in meaning else set())
        if is_harmless or len(meaning.keys() - vague) > 1:
            meaning.pop(kind.COMPLAINT, None)  # a rule knows better what the line says
        if kind.API_UNREACHABLE not in meaning:
            meaning.pop(kind.NO_PATH, None)
        for qualifier in (kind.CANCELED, kind.NOT_FLOW_CONTROL, kind.NAMES_WEBHOOK_TIME):
            meaning.pop(qualifier, None)
        if meaning.keys() <= kind.QUALIFIERS:
            return ()
        return tuple((self._kinds[of], culprit) for of, culprit in meaning.items())
