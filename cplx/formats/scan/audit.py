"""The scan of audit events, as the API server writes them."""

import zlib

import numpy as np

from cplx.formats.record import Record
from cplx.formats.records import audit
from cplx.formats.rows import Array, Tables
from cplx.formats.scan.members import ABSENT, Members
from cplx.formats.scan.memo import Memo
from cplx.formats.scan.sheet import OriginCode, Sheet
from cplx.formats.scan.values import iso_times
from cplx.formats.text import parse_object
from cplx.model import AUDIT, MILLISECOND, Level, Role


class AuditScan:
    def __init__(self, tables: Tables, origin_code: OriginCode) -> None:
        self._tables, self._origin_code = tables, origin_code
        self._requests = Memo(self._read_request, 5)

    def scan(self, sheet: Sheet, members: Members, which: Array) -> None:
        lines, rows, at = sheet.lines, sheet.rows, members.at
        id_member = members.first[which] + 2
        sure = members.is_single[which] & (lines.bytes[sheet.ends[which] - 1] == ord("}"))
        for step, name in enumerate((b',"auditID":"', b',"stage":"', b',"requestURI":"', b',"verb":"')):
            sure &= lines.has(at[id_member + step], name)
        received_member = members.named(b"requestReceivedTimestamp", which)
        is_received, received = self._times(
            members, b"requestReceivedTimestamp", received_member, which, sheet
        )
        is_stage, rows.clock[which] = self._times(
            members, b"stageTimestamp", received_member + 1, which, sheet
        )
        sure &= is_received & is_stage & lines.has(at[received_member + 1], b',"stageT')
        which, id_member, received = which[sure], id_member[sure], received[sure]
        sheet.begins[which] = True

        is_request, is_timed, rows.level[which], rows.key[which], rows.request[which] = (
            self._requests.columns(
                self._request_texts(sheet, members, which, id_member + 3, received_member[sure]), len(which)
            )
        )
        stage = at[id_member + 1] + len(b',"stage":"')
        is_last = np.logical_or.reduce([lines.has(stage, name.encode() + b'"') for name in audit.LAST_STAGES])
        rows.role[which] = np.where(is_last, Role.AUDIT_END, Role.AUDIT_START)
        took = np.maximum(0, rows.clock[which] - received) / MILLISECOND
        rows.duration[which] = np.where(is_last & (is_timed == 1), took, np.nan)
        rows.origin[which] = self._origin_code(audit.AUDIT_JSON.name, AUDIT, True)
        is_id, id_starts, id_ends = members.string(b"auditID", id_member, which)
        rows.audit[which] = np.fromiter(
            map(zlib.crc32, lines.spans(id_starts, id_ends)), np.uint32, len(which)
        )
        is_id &= (id_ends - id_starts <= 48) & (lines.find(id_starts, b"\\", 48) == id_starts)
        sheet.is_known[which] = is_id & (lines.bytes[id_starts] != ord("\\")) & (is_request == 1)

    @staticmethod
    def _times(
        members: Members, name: bytes, found: Array, which: Array, sheet: Sheet
    ) -> tuple[Array, Array]:
        is_string, starts, ends = members.string(name, found, which)
        is_time, times = iso_times(sheet.lines, starts, ends)
        return is_string & is_time, times

    @staticmethod
    def _request_texts(
        sheet: Sheet, members: Members, which: Array, verb: Array, received: Array
    ) -> "zip[tuple[bytes, bytes]]":
        """The members from `verb` to the status, less the object's version, which every write changes."""
        at, end = members.at, received
        for name in (b"requestObject", b"responseObject"):
            body = members.named(name, which)
            end = np.where((body != ABSENT) & (body < end), body, end)
        version = members.named(b"resourceVersion", which)
        has_version = (version > verb) & (version < end)
        after = at[np.where(has_version, version + 1, end)]
        after -= has_version & (sheet.lines.bytes[after - 1] == ord("}"))
        before = sheet.lines.spans(at[verb] + 1, at[np.where(has_version, version, end)])
        return zip(before, sheet.lines.spans(after, at[end]), strict=True)

    def _read_request(self, texts: tuple[bytes, bytes]) -> tuple[int, ...]:
        event = parse_object((b"{%s%s}" % texts).decode(errors="surrogateescape"))
        record = Record("", level=Level.INFO, duration_ms=0)
        audit.describe(record, event)
        return bool(event), record.duration_ms is not None, record.level or 0, *self._tables.codes(record)
