"""The scan of etcd's zap JSON."""

import re
from itertools import repeat

import numpy as np

from cplx.formats.keys import range_key
from cplx.formats.record import host_of
from cplx.formats.records import etcd, zap
from cplx.formats.rows import Array, Request, Tables
from cplx.formats.scan.lines import Memo
from cplx.formats.scan.members import ABSENT, Members
from cplx.formats.scan.sheet import OriginCode, Sheet
from cplx.formats.scan.values import durations, iso_times
from cplx.model import Level, Role

_TEXT = rb"([ !#-\[\]-~]*)"  # printable, with nothing to unescape
_SITE = re.compile(rb'(?:,"logger":"%s")?,"caller":"%s","msg":"%s' % (_TEXT, _TEXT, _TEXT))
_REQUEST = re.compile(
    rb'(?:header:<ID:\d+ (?:username:\\"%s\\" )?(?:auth_revision:\d+ )?> )?'
    rb'(?:((?:txn:<)?compare:<target:MOD |)key:\\"%s\\" (?:range_end:\\"%s\\"|(?! *range_end))'
    rb'|(lease_grant|lease_revoke|compaction):<[^"\\]*"|")' % (_TEXT, _TEXT, _TEXT)
)
_RANGE = re.compile(rb"\{range_begin:([ !#-:<-\[\]-~]*); range_end:([ !#-:<-\[\]-~]*);")
_CALL = re.compile(rb',"remote":"%s","response type":"%s"$' % (_TEXT, _TEXT))
_KEYLESS_DETAILS = (b"{read_only:", b"{readStateIndex:")
_LEVELS = {b'info",': Level.INFO, b'warn",': Level.WARN, b'error",': Level.ERROR, b'debug",': Level.DEBUG}
_UNSURE, _SURE = 0, 1


class ZapScan:
    def __init__(self, tables: Tables, origin_code: OriginCode) -> None:
        self._tables, self._origin_code = tables, origin_code
        self._sites = Memo(self._read_site, 3)
        self._operations = Memo(self._read_operation, 3)
        self._askers = Memo(self._read_asker, 1)
        self._calls = Memo(self._read_call, 2)

    def scan(self, sheet: Sheet, members: Members, which: Array) -> None:
        lines, rows = sheet.lines, sheet.rows
        starts, first = sheet.starts[which], members.first[which]
        sure = np.zeros(len(which), bool)
        for name, level in _LEVELS.items():
            matches = lines.has(starts + 9, b'"' + name)
            rows.level[which[matches]] = level
            sure |= matches
        stamp, site = members.at[first], members.at[first + 1]
        sure &= lines.has(stamp, b',"ts":"') & (lines.bytes[site - 1] == ord('"'))
        sheet.begins[which] = (
            sure & members.is_single[which] & (lines.bytes[sheet.ends[which] - 1] == ord("}"))
        )
        is_time, rows.clock[which] = iso_times(lines, stamp + 7, site - 1)
        message = first + 2 + lines.has(site, b',"logger')
        is_string, text_starts, text_ends = members.string(b"msg", message, which)
        is_trace = lines.has(text_starts, b"trace[")
        site_ends = np.where(is_trace, text_starts, np.minimum(text_ends, text_starts + etcd.OPENING))
        is_site, rows.origin[which], roles = self._sites.columns(lines.spans(site, site_ends), len(which))
        rows.role[which] = roles
        sure = sheet.begins[which] & is_time & is_string & (is_site == _SURE)
        sheet.is_known[which] = sure
        is_stats = roles == Role.ETCD_STATS
        self._durations(sheet, members, which[sure & ~is_trace & ~is_stats], b"took")
        self._applies(sheet, members, which[sure & (roles == Role.ETCD_APPLY)])
        self._stats(sheet, members, which[sure & is_stats])
        is_trace &= sure
        self._traces(sheet, members, which[is_trace], text_starts[is_trace], text_ends[is_trace])

    def _read_site(self, span: bytes) -> tuple[int, ...]:
        match = _SITE.fullmatch(span)
        if not match or match[3] == b"failed to apply request":
            return _UNSURE, 0, 0
        logger, caller, message = (part.decode() for part in match.groups(b""))
        roles = {etcd.SLOW_APPLY: Role.ETCD_APPLY, etcd.REQUEST_STATS: Role.ETCD_STATS}
        origin = self._origin_code(zap.ZAP_JSON.name, *zap.writer_of(logger, caller))
        return _SURE, origin, roles.get(message) or etcd.role_of(message)

    @staticmethod
    def _durations(sheet: Sheet, members: Members, which: Array, name: bytes) -> None:
        found = members.named(name, which)
        which, found = which[found != ABSENT], found[found != ABSENT]
        is_string, starts, ends = members.string(name, found, which)
        sheet.is_known[which] &= is_string
        sheet.rows.duration[which] = durations(sheet.lines, starts, ends)

    def _requests(self, sheet: Sheet, members: Members, which: Array, name: bytes) -> list[tuple[bytes, ...]]:
        """Fills in the keys, and returns what else each request says."""
        is_string, starts, _ = members.string(name, members.named(name, which), which)
        matches = list(map(_REQUEST.match, repeat(sheet.lines.data), starts.tolist()))
        sheet.is_known[which] &= is_string & np.fromiter(map(bool, matches), bool, len(which))
        parts = [match.groups(b"") if match else (b"",) * 5 for match in matches]
        sheet.rows.key[which] = self._key_codes([part[2:4] for part in parts])
        return parts

    def _key_codes(self, ranges: list[tuple[bytes, ...]]) -> list[int]:
        keys = self._tables.keys
        return [
            keys[range_key(begin.decode(), end.decode()) if end else begin.decode()] for begin, end in ranges
        ]

    def _applies(self, sheet: Sheet, members: Members, which: Array) -> None:
        parts = self._requests(sheet, members, which, b"request")
        sheet.is_known[which] &= np.fromiter((bool(part[2] or part[4]) for part in parts), bool, len(which))
        askers = ((user, compare or other) for user, compare, _, _, other in parts)
        sheet.rows.request[which] = self._askers.columns(askers, len(which))[0]

    def _read_asker(self, asker: tuple[bytes, bytes]) -> tuple[int, ...]:
        user, operation = asker
        verb = "txn" if b"compare" in operation else operation.decode() or "range"
        return (self._tables.requests[Request(verb, user=user.decode() or None)],)

    def _stats(self, sheet: Sheet, members: Members, which: Array) -> None:
        parts = self._requests(sheet, members, which, b"request content")
        remote = members.named(b"remote", which)
        calls = sheet.lines.spans(members.at[remote], members.at[remote + 2])
        is_call, sheet.rows.request[which] = self._calls.columns(calls, len(which))
        names_user = np.fromiter((bool(part[0]) for part in parts), bool, len(which))
        sheet.is_known[which] &= (is_call == _SURE) & (remote != ABSENT) & ~names_user
        self._durations(sheet, members, which, b"time spent")

    def _read_call(self, span: bytes) -> tuple[int, ...]:
        match = _CALL.match(span)
        verb = etcd.verb_of_method(match[2].decode()) if match else None
        if not match or verb in etcd.STREAMS:
            return _UNSURE, 0
        return _SURE, self._tables.requests[Request(verb, ip=host_of(match[1].decode()) or None)]

    def _traces(self, sheet: Sheet, members: Members, which: Array, starts: Array, ends: Array) -> None:
        lines, rows = sheet.lines, sheet.rows
        id_ends = lines.find(starts + 6, b"]", 16)
        id_text = lines.window(starts + 6, 16) - np.uint8(ord("0"))
        is_id = ((id_text > 9).argmax(axis=1) == id_ends - starts - 6) & (id_ends > starts + 6)
        is_operation, rows.role[which], rows.request[which] = self._operations.columns(
            lines.spans(id_ends, ends), len(which)
        )
        is_string, details, _ = members.string(b"detail", members.named(b"detail", which), which)
        is_range = lines.has(details, b"{range_b")
        is_keyless = np.logical_or.reduce([lines.has(details, opening) for opening in _KEYLESS_DETAILS])
        sheet.is_known[which] &= is_id & (is_operation == _SURE) & is_string & (is_range | is_keyless)
        matches = list(map(_RANGE.match, repeat(lines.data), details[is_range].tolist()))
        sheet.is_known[which[is_range]] &= np.fromiter(map(bool, matches), bool, len(matches))
        rows.key[which[is_range]] = self._key_codes(
            [match.groups() if match else (b"", b"") for match in matches]
        )
        self._durations(sheet, members, which, b"duration")

    def _read_operation(self, span: bytes) -> tuple[int, ...]:
        if not re.fullmatch(rb"\] \w+", span):
            return _UNSURE, 0, 0
        role, verb = etcd.trace_meaning(span[2:].decode())
        return _SURE, role, self._tables.requests[Request(verb)]
