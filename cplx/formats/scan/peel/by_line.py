"""The lines that no template and no wrapper took: rare prefixes, quoted records, and those in no envelope."""

import numpy as np

from cplx.arrays import Array, Table
from cplx.formats.envelopes.kinds import Prefix
from cplx.formats.plain import fitting
from cplx.formats.plain.fitting import WriterKey
from cplx.formats.record import Payload
from cplx.formats.scan.line_kinds import LineKind, LineKinds
from cplx.formats.scan.peel.block import LayerKind, PeelingBlock
from cplx.formats.scan.peel.prefixes import Forms, peel_prefixes
from cplx.formats.text import parse_object


def peel_by_line(block: PeelingBlock, which: Array, line_kinds: LineKinds, forms: Forms) -> None:
    lines, is_wrapped, is_bare = block.lines, np.zeros(len(which), bool), block.wrapping[which] == 0
    for places, bare in ((is_bare, True), (~is_bare, False)):
        if len(some := which[places]):
            found = line_kinds.of(lines, block.starts[some], lines.ends[some], is_bare=bare)
            block.kinds[some], block.levels[some], block.is_indented[some], is_wrapped[places] = found[:4]
            if found.time_places.any():
                block.time_places[some] = found.time_places
    block.is_stray |= block.kinds == LineKind.STRAY
    # A prefix that few lines have, as in one section of a dump, was hard to meet among all the text.
    if len(left := peel_prefixes(block, which[is_wrapped], forms)):
        _peel(block, left)


def _peel(block: PeelingBlock, which: Array) -> None:
    kinds, found, quoted, lessons = Table[LayerKind](), [], {}, set()
    spans = block.lines.spans(block.starts[which], block.lines.ends[which])
    for line, span in zip(which.tolist(), spans, strict=True):
        text = span.decode(errors="surrogateescape").removesuffix("\r")
        layer = fitting.outer_layer(Payload(text, parse_object(text)), (), taught := set[WriterKey]())
        if not layer:
            continue
        if (lesson := (block.wrapping[line], frozenset(taught))) not in lessons and taught:
            lessons.add(lesson)  # One writer's prefix may have several forms, such as with more padding.
            block.teachers.append(line)
        found.append((line, kinds[LayerKind.of(layer)], layer.stamp.micros if layer.stamp else 0))
        if not isinstance(layer.envelope, Prefix) or layer.envelope.closing:
            quoted[line] = layer.payload
        elif text.endswith(layer.payload):
            block.starts[line] += len(text[: len(text) - len(layer.payload)].encode(errors="surrogateescape"))
        else:
            block.is_stray[line] = True
    if found:
        lines, kind, times = np.array(found, np.int64).T
        block.enter(lines, kinds.items_by_code, kind, times)
    if quoted:
        block.replace(np.array(list(quoted)), list(quoted.values()))
