"""jsonl and csv."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from cplx.arrays import Array
from cplx.export import shapes
from cplx.export.bulk.table import Merged, Table, columns_by_code, picked, written_times
from cplx.formats.keys import split_key
from cplx.formats.record import Json
from cplx.model import Level
from cplx.store.reading import Batch

_LEVELS = [level.label for level in Level]
_split_key = lru_cache(maxsize=1024)(split_key)


def as_jsonl(batch: Batch) -> bytes:
    merged = Merged[Json](batch)
    for places, columns in _columns(batch):
        events = (
            {
                "time": time, "level": level, "component": component, "node": node, "source": source,
                "line": line, "lines": count, "message": message, "caller": caller, "duration_ms": duration,
                "key": key, "verb": verb, "resource": resource, "namespace": namespace, "status": status,
                "client": client, "user": user, "ip": ip, "trace": trace, "fields": fields, "raw": raw,
                "cluster": cluster, "member": member,
            }
            for (
                time, level, component, node, source, line, count, message, caller, duration, key, verb,
                resource, namespace, status, client, user, ip, trace, fields, raw, cluster, member,
            ) in zip(*columns, strict=True)
        )  # fmt: skip
        merged.put(places, events)
    written = bytearray()  # each of orjson's results holds far more memory than it fills
    for event in merged.completed(shapes.as_json):
        written += orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
    return bytes(written)


def as_csv(batch: Batch) -> bytes:
    merged = Merged[str](batch)
    for places, columns in _columns(batch):
        merged.put(places, map(",".join, zip(*map(_cells, shapes.COLUMNS, columns), strict=True)))
    rows = merged.completed(lambda event: ",".join(map(_written, shapes.as_cells(event))))
    return "\r\n".join([*rows, ""]).encode()


def _cells(name: str, values: list[Any]) -> list[str]:
    if name == "time":
        return values
    if name in ("trace", "fields"):
        texts = ("" if value is None else orjson.dumps(value).decode() for value in values)
        return [_quoted(text) if text.isprintable() else _cell(text) for text in texts]
    if name in ("line", "duration_ms"):
        return ["" if value is None else str(value) for value in values]
    if name == "raw":  # these records are tidy, and so printable
        return list(map(_quoted, map(shapes.as_no_formula, values)))
    cells = {value: _cell(value) for value in set(values)}
    return list(map(cells.__getitem__, values))


def _cell(value: object) -> str:
    return _written(shapes.as_cell(value))


def _written(cell: object) -> str:
    return "" if cell is None else _quoted(str(cell))


def _quoted(text: str) -> str:
    if '"' in text:
        return '"' + text.replace('"', '""') + '"'
    return f'"{text}"' if "," in text or "\n" in text or "\r" in text else text


def _columns(batch: Batch) -> Iterator[tuple[Array, list[Any]]]:
    """Places in the batch, and their values in the order of `shapes.COLUMNS`."""
    table = Table(batch)

    def named_by_index(code: int) -> tuple[Any, ...]:
        key, request = batch.keys[code >> 32], batch.requests[code & 0xFFFFFFFF]
        resource, namespace = _split_key(key) if key else (request.resource, request.namespace)
        return (
            key or None,
            request.verb,
            resource,
            namespace,
            request.status,
            request.client,
            request.user,
            request.ip,
        )

    def writer(origin: int) -> tuple[Any, ...]:
        one = batch.writers[origin]
        return one.component, one.node, one.cluster, one.member

    for places, parts in table.read(np.arange(len(batch))):
        rows, raw = table.columns.take(places), picked(table.raw, places)
        message, caller, fields, trace = zip(*parts, strict=True)
        component, node, cluster, member = columns_by_code(rows.origin, writer)
        durations = rows.duration.astype(object)
        durations[np.isnan(rows.duration)] = None
        yield places, [
            written_times(table.times[places], "T", 6, "Z"),
            picked(_LEVELS, rows.level),
            component,
            node,
            picked(batch.sources, places),
            picked(batch.lines, places),
            [text.count("\n") + 1 if "\n" in text else 1 for text in raw],
            message,
            caller,
            durations.tolist(),
            *columns_by_code(rows.key.astype(np.int64) << 32 | rows.request, named_by_index),
            trace,
            fields,
            raw,
            cluster,
            member,
        ]  # fmt: skip
