"""What must hold for every format, every envelope and any damage."""

import json
import re
from functools import cache
from random import Random

import orjson
import pytest

from cplx.display import UTC
from cplx.export.shapes import as_json, as_line
from cplx.formats.envelopes.samples import wrap
from cplx.formats.record import Payload
from cplx.formats.records import FORMATS
from cplx.formats.scan import Scanner
from cplx.formats.text import is_blank, parse_object
from cplx.store.reading import records
from tests.export.support import as_cells
from tests.formats.corpus import (
    FIRST_TEMPLATES,
    IN_BULK,
    OPENER,
    RECORDS,
    TEMPLATES,
    cut,
    meaning,
    name_of,
    real_records,
    records_of,
    rows_of,
    slow_but_the_first,
    text_of,
    with_new_trace_ids,
)
from tests.support import DEMO, index_of, matching, parse

CRI = "2026-12-25T10:04:25.901762123Z stderr F {line}"  # near the clocks of the demo
EVERY_TEMPLATE = pytest.mark.parametrize("template", TEMPLATES, ids=name_of)


@pytest.mark.parametrize("known", FORMATS, ids=lambda known: known.name)
def test_each_sample_is_one_event_of_its_format(known):
    for sample in known.samples:
        snapshot = index_of(sample).snapshot()
        assert [snapshot.writer(row).format for row in range(len(snapshot))] == [known.name]


@pytest.mark.parametrize("known", [one for one in FORMATS if not one.is_vague], ids=lambda known: known.name)
def test_no_sample_fits_two_formats_that_are_not_vague(known):
    """So only the vague ones depend on their place in the list."""
    for first in (sample.partition("\n")[0] for sample in known.samples):
        line = Payload(first, parse_object(first))
        rivals = (one for one in FORMATS if not one.is_vague and one.is_json == bool(line.json))
        assert [one for one in rivals if one.starts(line)] == [known]


# An export carries the line number of its first reading, and `==> ` and `panic: ` bear on their neighbours.
_APART = with_new_trace_ids([one for one in RECORDS if not one.startswith(('{"time"', "==> "))])
EVERY_RECORD = "\n".join(f"{OPENER}\n{record}" for record in _APART)
EVERY_RECORD = EVERY_RECORD.replace("\n  ", "\n\t")  # logcli's padding would swallow spaces


@cache
def _bare_meaning():
    return meaning(parse(EVERY_RECORD))


@EVERY_TEMPLATE
def test_every_record_means_the_same_in_every_envelope_wherever_blocks_end(template):
    rng = Random(template)
    blocks = cut(wrap(EVERY_RECORD, template).encode(), [rng.randrange(9999) for _ in range(4)])
    assert meaning(parse(*blocks)) == _bare_meaning()


@pytest.mark.parametrize(
    ("text", "size"),
    [(EVERY_RECORD, 37), (f"{OPENER} 5µs 日本", 1)],
    ids=["every record", "inside characters"],
)
def test_lines_split_by_the_runtime_are_rejoined(text, size):
    parts = []
    for line in text.encode().split(b"\n"):
        own = [line[at : at + size] for at in range(0, len(line), size)] or [b""]
        for at, part in enumerate(own, 1):
            parts.append(b"2026-03-14T09:26:54Z stderr %s %s\n" % (b"F" if at == len(own) else b"P", part))
            parts.append(b"2026-03-14T09:26:54Z stdout F stranger\n" * (at < 3))
    found = [event for event in parse(b"".join(parts)) if event.message != "stranger"]
    assert meaning(found) == meaning(parse(text))


def _share_scanned(data):
    scanned = Scanner(False).scan(data)
    return 1 - len(scanned.left) / scanned.lines


@pytest.mark.parametrize(
    "template",
    [
        "{line}",
        *(
            pytest.param(one, marks=pytest.mark.slow)
            for one in ("{line}\r", CRI, CRI.replace("123Z", "+05:30"))
        ),
    ],
    ids=name_of,
)
def test_the_scan_equals_the_decoder_on_real_records(template):
    data = wrap("\n".join([*real_records(), *_APART, *_APART]), template).encode()
    assert _share_scanned(data) > 0.5
    assert rows_of([data]) == rows_of([data], scan=False)


def _with_moving_clock(text, template, rng):
    """Each line's envelope has other digits, and now and then another day or writer."""
    found, second, day, pid = [], 0, 14, 812
    for line in text.split("\n"):
        second += rng.randrange(20)
        day, pid = day + (rng.random() < 0.01), pid + (rng.random() < 0.01)
        own = template.replace(":26:54", f":{second // 60 % 60:02}:{second % 60:02}").replace(
            "-14", f"-{day}"
        )
        own = own.replace("1773480414", str(1773480414 + second)).replace(
            "305412", str(rng.randrange(10**5, 10**6))
        )
        found.append(wrap(line, own.replace("812", str(pid)).replace("608", str(len(found) + 1))))
    return "".join(found).encode()


@pytest.mark.parametrize("template", slow_but_the_first(IN_BULK), ids=name_of)
def test_the_scan_equals_the_decoder_in_every_envelope(template):
    rng = Random(template)
    chosen = with_new_trace_ids([OPENER, *rng.sample(real_records(), 90), *rng.sample(_APART, 20)])
    data = _with_moving_clock("\n".join(chosen), template, rng)
    assert _share_scanned(data) > 0.15 or "\n" in template
    assert rows_of([data]) == rows_of([data], scan=False)


@cache
def _end_of_the_demo():
    logs = (records_of(text_of(DEMO / name)) for name in ("etcd.log", "kube-apiserver.log", "audit.log.gz"))
    return "\n".join(record for log in logs for record in log[-60:])


@pytest.mark.parametrize("template", ["{line}", *(one for one in IN_BULK if "\n" not in one)], ids=name_of)
def test_the_scan_takes_nearly_every_line(template):
    assert _share_scanned(wrap(_end_of_the_demo(), template).encode()) > 0.85


def _damage(lines, rng, kinds):
    for _ in range(len(lines) // 8):
        at = rng.randrange(len(lines))
        line, place = lines[at], rng.randrange(len(lines[at]) + 1)
        harms = {
            "cut": line[:place],
            "beheaded": line[place:],
            "joined": line + rng.choice(lines),
            "digits": re.sub(rb"[0-2]", b"9", line),
            "blank": b"",
            "indented": b"  " + line,
            "moved": rng.choice(lines).replace(b"Trace[", b"Trace[9%d" % at),  # ids never repeat
            "partial": re.sub(rb'([ "])F([ "])', rb"\1P\2", line, count=1).replace(
                b'\\n","stream"', b'","stream"'
            ),
            "other stream": line.replace(b"stderr", b"stdout", 1).replace(b"812", b"813", 1),
            "noise": line[:place] + rng.randbytes(3).replace(b"\n", b"") + line[place:],
        }
        lines[at] = harms[rng.choice(kinds)]
    return b"\n".join(lines) + b"\n"


WHOLE_LINE_HARMS = [
    "cut",
    "beheaded",
    "joined",
    "digits",
    "blank",
    "indented",
    "moved",
    "partial",
    "other stream",
]


def _mixed_lines(rng, template, count):
    chosen = [rng.choice(rng.choice([real_records(), RECORDS])) for _ in range(count)]
    chosen = [record for record in chosen if not record.startswith("==> ")]
    return wrap("\n".join(with_new_trace_ids(chosen)), template).encode().split(b"\n")


@pytest.mark.parametrize(
    "template", [*["{line}", CRI] * 3, *(one for one in FIRST_TEMPLATES if one in IN_BULK)], ids=name_of
)
def test_the_scan_equals_the_decoder_on_damaged_logs(template, request):
    rng = Random(request.node.name)
    blocks = cut(_damage(_mixed_lines(rng, template, 100), rng, WHOLE_LINE_HARMS), [rng.randrange(999)])
    assert rows_of(blocks) == rows_of(blocks, scan=False)


def test_a_prefix_that_is_learned_from_a_damaged_envelope_takes_no_whole_one():
    line = (
        f"EVENTS\t1\t%d773480414305\tetcd-{'0' * 32}\tI0314 09:26:54.305100 1 a.go:1] ready\t1773480414000\n"
    )
    data = "".join(line % (9 if 20 < at < 50 else 1) for at in range(80)).encode()
    assert rows_of([data]) == rows_of([data], scan=False)


@pytest.mark.parametrize("template", ["{line}", *FIRST_TEMPLATES], ids=name_of)
def test_no_damage_loses_a_line_or_raises(template):
    rng = Random(template)
    data = _damage(_mixed_lines(rng, template, 50), rng, [*WHOLE_LINE_HARMS, "noise", "noise"])
    snapshot = index_of(*cut(data, [rng.randrange(999)])).snapshot()
    kept = b"\n".join(records(snapshot, snapshot.order))
    data = data.replace(
        b'"}][{"field"', b'"}]\n[{"field"'
    )  # Two rows that share a line are still two records.
    assert sorted(line for line in kept.split(b"\n") if not is_blank(line)) == sorted(
        line for line in data.split(b"\n") if not is_blank(line)
    )
    for event in matching(snapshot):
        assert json.loads(orjson.dumps(as_json(event)))["time"]
        assert not re.search("[\x00-\x1f\x7f-\x9f]", as_line(event, UTC))
        assert len(as_cells(event)) == len(as_json(event))


REVERSED_JOURNAL = "Dec 25 09:26:54 cp-1 k3s[812]: {line}"


def _backwards(records, template, rng):
    return b"\n".join(_with_moving_clock("\n".join(records), template, rng).split(b"\n")[-2::-1]) + b"\n"


@pytest.mark.parametrize("template", ["{line}", REVERSED_JOURNAL], ids=name_of)
def test_the_scan_takes_the_traces_of_a_log_that_runs_backwards(template):
    chosen = with_new_trace_ids([one for one in real_records() if "\nTrace[" in one][::2][:60])
    data = _backwards(chosen, template, Random(1))
    assert _share_scanned(data) > 0.6
    assert rows_of([data]) == rows_of([data], scan=False)


@pytest.mark.parametrize("seed", range(6))
def test_the_scan_equals_the_decoder_on_damaged_logs_that_run_backwards(seed):
    rng = Random(seed)
    chosen = with_new_trace_ids([OPENER, *rng.sample(real_records(), 60)])
    lines = _backwards(chosen, REVERSED_JOURNAL, rng).split(b"\n")
    blocks = cut(_damage(lines, rng, ["cut", "blank", "moved", "other stream"]), [rng.randrange(999)])
    assert rows_of(blocks) == rows_of(blocks, scan=False)
