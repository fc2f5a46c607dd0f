"""The text format: `shapes.as_lines` and `display.headline`, a kind of event at a time."""

from collections.abc import Callable, Iterable
from datetime import timedelta, tzinfo
from operator import itemgetter

import numpy as np

from cplx import display
from cplx.arrays import Array
from cplx.export import shapes
from cplx.export.bulk.table import Merged, Table, by_code, picked, written_times
from cplx.formats.rows import Request
from cplx.model import MINUTE, Event, Level, Role
from cplx.store.readers import Parts, read_klog_message
from cplx.store.reading import Batch
from cplx.store.snapshot import role_table

_IS_API_REQUEST = role_table({Role.HANDLER_TRACE, Role.HTTP_LINE, Role.AUDIT_START, Role.AUDIT_END})
_IS_TRACE = role_table({Role.INNER_TRACE, Role.ETCD_TRACE, Role.ETCD_READ_LOOP, Role.BACKGROUND_TRACE})
_IS_ETCD_REQUEST = role_table({Role.ETCD_APPLY, Role.ETCD_STATS})
_duration_of_step = itemgetter("duration_ms")

Headline = Callable[[Parts, str, Request, int], str]


def as_text(batch: Batch, zone: tzinfo, with_node: bool) -> bytes:
    table, lines = Table(batch), Merged[str](batch)
    columns, openings = table.columns, _openings(table, zone, with_node)

    def write(headline: Headline, groups: Iterable[tuple[Array, list[Parts]]]) -> None:
        for places, parts in groups:
            keys = map(batch.keys.__getitem__, columns.key[places].tolist())
            requests = map(batch.requests.__getitem__, columns.request[places].tolist())
            heads = map(headline, parts, keys, requests, columns.role[places].tolist())
            lines.put(places, map(_line, picked(openings, places), heads, parts))

    has_verb = np.array(by_code(columns.request, lambda code: bool(batch.requests[code].verb)), bool)
    is_api, is_trace = _IS_API_REQUEST[columns.role], _IS_TRACE[columns.role]
    is_etcd = _IS_ETCD_REQUEST[columns.role] & has_verb
    # With a key, a trace's headline is all in the index.
    is_handler = (columns.role == Role.HANDLER_TRACE) & (columns.key != 0) & table.is_in("klog")
    write(_api_request, table.read(np.flatnonzero(is_handler), read_klog_message))
    write(_api_request, table.read(np.flatnonzero(is_api & lines.is_missing)))
    write(_trace, table.read(np.flatnonzero(is_trace)))
    write(_etcd_request, table.read(np.flatnonzero(is_etcd)))
    for places, parts in table.read(np.flatnonzero(~(is_api | is_trace | is_etcd))):
        lines.put(places, map(_other, picked(openings, places), parts))

    def plain(event: Event) -> str:
        return "\n".join(shapes.as_lines(event, zone, with_node=with_node))

    return "\n".join([*lines.completed(plain), ""]).encode()


def _openings(table: Table, zone: tzinfo, with_node: bool) -> list[str]:
    """The time, the level, the writer and the duration."""

    def offset(minute: int) -> int:
        return (display.moment(minute * MINUTE, zone).utcoffset() or timedelta()) // timedelta(microseconds=1)

    def writer(code: int) -> str:
        one = table.batch.writers[code >> 8]
        node = f"{one.node or '-'} " if with_node else ""
        return f" {Level(code & 255).name[0]} {node}{display.short_component(one.component):<9} "

    times, columns = table.times, table.columns
    if zone is not display.UTC:
        times = times + np.array(by_code(times // MINUTE, offset), np.int64)
    clocks = written_times(times, " ", 3)
    writers = by_code(columns.origin.astype(np.int64) << 8 | columns.level, writer)
    durations = [f"{display.duration(ms):>6}" if ms == ms else "      " for ms in columns.duration.tolist()]
    return [f"{a}{b}{c} " for a, b, c in zip(clocks, writers, durations, strict=True)]


def _line(opening: str, headline: str, parts: Parts) -> str:
    line = display.safe(f"{opening}{headline}".rstrip())
    rest = parts[0].partition("\n")[2]
    if not rest:
        return line
    if rest.replace("\n", "").isprintable():
        return line + "\n    " + rest.replace("\n", "\n    ")
    return "\n    ".join([line, *display.safe_lines(rest)])


def _other(opening: str, parts: Parts) -> str:
    message, _, fields, _ = parts
    if "\n" not in message:
        line = f"{opening}{message}  {display.pairs(message, fields)}" if fields else opening + message
        return line.rstrip() if line.isprintable() else display.safe(line.rstrip())
    first, _, rest = message.partition("\n")
    return _line(opening, f"{first}  {display.pairs(first if rest else message, fields)}", parts)


def _api_request(parts: Parts, key: str, request: Request, role: int) -> str:
    if key:
        target = display.short_key(key)
    elif request.resource:
        target = f"{request.resource}/{request.namespace}" if request.namespace else request.resource
    else:
        fields = parts[2]
        target = str(fields.get("requestURI") or fields.get("URI") or fields.get("url") or "").partition("?")[
            0
        ]
    outcome = request.status or ("received" if role == Role.AUDIT_START else None)
    who = request.client or request.user
    details = f"{outcome} {who}" if outcome and who else outcome or who or ""
    return f"{request.verb or ''} {target}".strip() + f"  {details}"


def _trace(parts: Parts, key: str, request: Request, role: int) -> str:
    message, _, fields, trace = parts
    if not trace:
        return message.partition("\n")[0]
    subject = fields.get("webhook") or fields.get("name") or fields.get("type") or ""
    what = f"{request.verb or trace['name'] or 'end of a trace'} {display.short_key(key) if key else subject}"
    return f"{what.strip()}  {max(trace['steps'], key=_duration_of_step)['name'] if trace['steps'] else ''}"


def _etcd_request(parts: Parts, key: str, request: Request, role: int) -> str:
    kind = "took too long" if role == Role.ETCD_APPLY else "request stats"
    return f"{request.verb} {display.short_key(key)}".strip() + f"  {kind} {parts[2].get('error') or ''}"
