"""Indented JSON is scanned in bulk, and gives the line reader's rows."""

import json
from random import Random

import numpy as np
import pytest

from cplx.formats.envelopes.samples import wrap
from cplx.formats.scan import Scanner
from cplx.store.search import are_obscured
from tests.formats.corpus import RECORDS, cut, real_records, rows_of, with_new_trace_ids
from tests.support import index_of, matching, zap

ENTRIES = {
    "journal": '{"MESSAGE":"{json}","__REALTIME_TIMESTAMP":"1773480414305412","_PID":"8","SYSLOG_IDENTIFIER":"k3s"}',
    "cloudwatch": '{"logStreamName":"etcd-0123456789abcdef0123456789abcdef","timestamp":1773480414000,"message":"{json}"}',
    "gke": '{"logName":"a","resource":{"labels":{"container_name":"etcd"},"type":"k8s_container"},'
    '"labels":[{"a":1},{"b":2}],"textPayload":"{json}","timestamp":"2026-03-14T09:26:54.305412Z"}',
}
LAYOUTS = {
    "journalctl": lambda items: "\n".join(
        json.dumps(one, indent="\t", separators=(",", " : ")) for one in items
    ),
    "jq": lambda items: "\n".join(json.dumps(one, indent=2, ensure_ascii=False) for one in items),
    "gcloud": lambda items: json.dumps(items[::-1], indent=2),
    "aws": lambda items: json.dumps({"events": items, "searchedLogStreams": []}, indent=4),
    "aws on Windows": lambda items: json.dumps({"events": items}, indent=4).replace("\n", "\r\n"),
    "pages": lambda items: "\n".join(
        json.dumps({"events": some}, indent=4) for some in (items[:20], items[20:])
    ),
}


def entries(kind, records):
    if kind == "none":
        return [json.loads(one) for one in records if one.startswith(('{"level":"', '{"kind":"Event"'))]
    return [
        json.loads(line) for line in wrap("\n".join(with_new_trace_ids(records)), ENTRIES[kind]).splitlines()
    ]


def scanned_rows(blocks):
    return sum(len(Scanner(False).scan(block).rows) for block in blocks)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", [*ENTRIES, "none"])
def test_wherever_blocks_end(kind, layout):
    rng = Random(kind + layout)
    items = entries(kind, rng.sample(real_records(), 240))
    data = LAYOUTS[layout](items).encode()
    blocks = cut(data, [data.count(b"\n") // 2 + rng.randrange(12)])
    found = rows_of(blocks)
    assert found == rows_of(blocks, scan=False)
    assert scanned_rows(blocks) > len(found) / 2


@pytest.mark.parametrize("seed", range(24))
def test_with_odd_records_and_a_damaged_line(seed):
    rng = Random(seed)
    records = [rng.choice(rng.choice([real_records(), RECORDS])) for _ in range(60)]
    text = rng.choice(list(LAYOUTS.values()))(entries(rng.choice(list(ENTRIES)), records))
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    lines[at] = rng.choice(
        ["", lines[at][:-3], lines[at].strip(), f" {lines[at]}", "{", "}", "==> etcd [0a1b2c3d4e5f] <=="]
    )
    blocks = cut("\n".join(lines).encode(), [rng.randrange(9999)])
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize(
    "around",
    [
        lambda items: json.dumps({"kind": "List", "things": items}, indent=2),
        lambda items: json.dumps([{"records": [one]} for one in items], indent=2),
        lambda items: json.dumps(items, indent=2) + "\n==> kube-scheduler [0a1b2c3d4e5f] <==\nlast",
    ],
    ids=["inside another object", "each in a list of its own", "before a section"],
)
def test_where_the_objects_are_not_what_they_seem(around):
    data = around(entries("none", real_records())[:40]).encode()
    for blocks in ([data], cut(data, [30])):
        assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("query", ["text~'warn.*a.go'", """'"warn", "ts'"""])
def test_a_search_may_span_the_lines_of_an_entry(query):
    text = json.dumps(json.loads(zap("hi", level="warn", caller="a.go:1")), indent=2) + "\n"
    assert len(matching(index_of(text).snapshot(), query)) == 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_words_are_found_in_the_bytes_unless_these_hide_them(layout):
    texts = [f'I0314 09:26:53.589793       1 a.go:1] line {number} says "/a/b"' for number in range(80)]
    items = entries("journal", texts)
    items[30]["MESSAGE"] = list(texts[30].encode())
    text = LAYOUTS[layout](items).replace('line 50 says \\"/a/b', 'line 50 says \\"\\/a\\/b')
    snapshot = index_of(text).snapshot()
    assert len(matching(snapshot, "'says \"/a/b\"'")) == 80
    assert np.count_nonzero(are_obscured(snapshot, snapshot.order)) == 2
