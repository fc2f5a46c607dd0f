"""The scan of each format gives the decoder's rows, and takes nearly every line."""

import json
import random
import re

import pytest

from cplx.formats import zones
from cplx.formats.envelopes.samples import wrap
from cplx.formats.records import FORMATS, httplog
from cplx.formats.records.audit import AUDIT_JSON
from cplx.formats.records.capnslog import CAPNSLOG
from cplx.formats.records.generic import TIMESTAMPED
from cplx.formats.records.klog import KLOG, KLOG_JSON
from cplx.formats.records.logrus import LOGRUS
from cplx.formats.records.zap import ZAP_JSON
from cplx.formats.scan import Scanner
from cplx.model import MINUTE
from tests.formats.corpus import cut, name_of, rows_of
from tests.support import index_of, matching

WITH_BODY = AUDIT_JSON.samples[1].replace(
    ',"requestReceived', ',"requestObject":{"kind":"Lease"},"requestReceived'
)


@pytest.mark.parametrize("width", [1, 6])
def test_a_damaged_audit_event_is_selected_by_what_it_shows(width):
    lines = [WITH_BODY[:at] + WITH_BODY[at + width :] for at in range(len(WITH_BODY))]
    snapshot = index_of("".join(f"{line}\n{WITH_BODY}\n" for line in lines)).snapshot()
    with_user = [event.line for event in matching(snapshot) if event.user]
    assert [event.line for event in matching(snapshot, "has:user")] == with_user
    assert len(lines) < len(with_user) < 2 * len(lines)


@pytest.mark.parametrize("known", [one for one in FORMATS if not one.is_json], ids=lambda known: known.name)
def test_a_text_format_declares_how_its_lines_open(known):
    assert known.opening and all(re.match(known.opening, sample) for sample in known.samples)


TEXT = [
    "worker 7 took job 12",
    "ERROR queue is full",
    "job [warn] slow",
    "café: closed",
    "sync duration of 1.3s, expected less",
]
WRAPPINGS = [
    "{line}",
    "2026-03-14T09:26:{second}.901762123Z stderr F {line}",
    "Mar 14 09:26:{second} cp-1 etcd[812]: {line}",
    '{"MESSAGE":"{json}","__REALTIME_TIMESTAMP":"17734804{second}000000","PRIORITY":"3","_PID":"812"}',
]
ONE_LINE = {
    known.name: [one for one in known.samples if "\n" not in one]
    for known in (LOGRUS, CAPNSLOG, KLOG_JSON, TIMESTAMPED)
}


def wrapped(lines, next_template):
    """With a clock that goes forward."""
    templates = (next_template().replace("{second}", f"{at // 5:02}") for at in range(len(lines)))
    return "".join(map(wrap, lines, templates)).encode()


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
@pytest.mark.parametrize("name", [*ONE_LINE, "text"])
def test_the_scan_takes_a_whole_log_of_each_format(name, template):
    data = wrapped(ONE_LINE.get(name, TEXT) * 30, lambda: template)
    assert len(Scanner(False).scan(data).left) <= 4
    assert rows_of([data]) == rows_of([data], scan=False)


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
def test_text_joins_the_same_records_as_in_the_decoder(template):
    rng = random.Random(template)
    others = [KLOG.samples[0], ZAP_JSON.samples[4], *ONE_LINE["logrus"], "panic: boom", "  indented", "", "}"]
    others += [
        KLOG.samples[0][:40],
        *[AUDIT_JSON.samples[1]] * 3,
        AUDIT_JSON.samples[1].replace('"op"', '"op'),
    ]
    writers = [template, template.replace("812", "813").replace("stderr", "stdout")]
    for _ in range(6):
        lines = [rng.choice(TEXT if rng.random() < 0.85 else others) for _ in range(240)]
        data = wrapped(lines, lambda: writers[rng.random() < 0.2])
        blocks = cut(data, [80, 160])
        assert rows_of(blocks) == rows_of(blocks, scan=False)


STACK = ["goroutine 7 [running]:", "main.run(0x0)", "\t/src/a.go:5 +0x1", "", "created by main.start"]
PARTS = [
    *[[KLOG.samples[0]], [ZAP_JSON.samples[4]], ONE_LINE["logrus"][:1], ONE_LINE["capnslog"][:1]] * 2,
    *[[line] for line in TEXT],
    *[["  indented"], ["\tat worker 3", "\tat worker 4"], [""], ["  }"], ["}"], ['"name": 1,']],
    *[STACK, ["panic: boom", *STACK], ["panic: boom [recovered]", "\tpanic: boom", *STACK], ["panic: again"]],
    [KLOG.samples[0].replace("W", "F", 1), *STACK],
    KLOG.samples[2].split("\n"),
    ["Error: no such file", "Usage:", "  kube-scheduler [flags]", "", "      --bind-address ip"],
    ["Error: unknown flag: --x"],
    ["{", '  "kind": "Pod",', '  "spec": {', '    "a": [', "    ]", "  }", "}"],
    ['{"level":"warning","message":"no time"}'],
    TIMESTAMPED.samples[2].split("\n"),
    ["  2026/03/14 09:26:53 quoted"],
    ["==== START logs for container etcd of pod kube-system/etcd-cp-1 ===="],
    ["==== END logs for container etcd of pod kube-system/etcd-cp-1 ===="],
    ["==> kubelet <=="],
]
RARE_PARTS = [
    [f"stdout: {KLOG.samples[0]}"],
    ["stdout: text"],
    ["\x1b[31mred\x1b[0m"],
    [f"  {KLOG.samples[0]}"],
]


def mixed_log(rng, template, count):
    """Three writers interleave their lines, and one of them is seldom heard."""
    queues, lines = {"812": [], "813": [], "814": []}, []
    pid = "812"
    for at in range(count):
        if rng.random() < 0.2 and template != "{line}":
            (pid,) = rng.choices(list(queues), [100, 20, 0.5])
        if not queues[pid]:
            queues[pid] += rng.choice(RARE_PARTS if rng.random() < 0.003 else PARTS)
        own = template.replace("{second}", f"{at * 60 // count:02}").replace("812", pid)
        own = own if pid == "812" else own.replace("stderr", "stdout").replace("etcd", "app")
        lines.append(wrap(queues[pid].pop(0), own))
    return "".join(lines).encode()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
def test_stacks_documents_and_sections_are_grouped_as_in_the_decoder(template, seed):
    rng = random.Random(f"{template}{seed}")
    blocks = cut(mixed_log(rng, template, 3000), [rng.randrange(3000), rng.randrange(3000)])
    assert sum(len(Scanner(False).scan(block).left) for block in blocks) < 1500
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
def test_a_heading_or_a_stack_leaves_only_its_own_lines_in_doubt(template):
    heading = "==== START logs for container etcd of pod kube-system/etcd-cp-1 ===="
    lines = [KLOG.samples[0]] * 50 + [heading, KLOG.samples[0], *STACK * 20] + [KLOG.samples[0]] * 50
    left = Scanner(False).scan(wrapped(lines, lambda: template)).left.tolist()
    may_split_lines = template.startswith(("2026", '{"'))  # The first line may then complete an earlier one.
    assert left == [0] * may_split_lines + [50, len(lines) - 1]


def test_the_scan_reads_requests_for_no_resource_as_the_decoder_does():
    paths = ["/", "/readyz", "/api", "/api/", "/api/v1", "/api/v1/", "/apis", "/apis/apps", "/apis/apps/v1"]
    paths += ["/apis/apps/v1/deployments", "/apix/v1/pods", "/openapi/v3/apis/apps/v1", "/api/v1/watch/pods"]
    queries = ["", "?timeout=32s", "?watch=true"]
    lines = [
        re.sub('URI="[^"]*"', f'URI="{path}{query}"', httplog.SAMPLES[0])
        for path in paths
        for query in queries
    ]
    data = wrapped(lines * 2, lambda: "{line}")
    assert rows_of([data]) == rows_of([data], scan=False)


PREFIXES = [
    "2026-03-{day}T09:26:{second}.305412+0000 {host} {program}[{pid}]: {line}",
    "Mar {day} 09:26:{second} {host} {program}[{pid}]: {line}",
    "[pod/{program}-{host}/{program}] 2026-03-{day}T09:26:{second}.3Z {line}",
    "{program}-{pid}  | {line}",
    "{host}: 2026-03-{day}T09:26:{second}.3Z stderr F {line}",
]


@pytest.mark.parametrize("template", PREFIXES, ids=name_of)
def test_the_scan_tells_apart_writers_whose_names_differ_in_length(template):
    rng = random.Random(template)
    programs = ["etcd", "kubelet", "k3s", "kube-apiserver", "a-program-with-a-long-name" * 3]
    lines = []
    for at in range(600):
        parts = {"day": 14 + at // 250, "second": f"{at // 10:02}", "host": rng.choice(["cp-1", "cp-22"])}
        parts |= {"program": rng.choice(programs), "pid": rng.choice([7, 812, 813, 40001])}
        lines.append(template.format(**parts, line=rng.choice([KLOG.samples[0], ZAP_JSON.samples[4]])))
    blocks = cut("\n".join(lines).encode(), [300])
    assert len(Scanner(False).scan(blocks[0]).left) < 100
    assert rows_of(blocks) == rows_of(blocks, scan=False)


ENTRIES = {
    "csv": (
        "@timestamp,@message,@logStream\n",
        f'2026-03-14 09:26:{{second}}.305,"{{csv}}",etcd-{"0" * 29}812',
    ),
    "export": ("", "__CURSOR=s=1\n__REALTIME_TIMESTAMP=17734804{second}000000\nMESSAGE={line}\n_PID=812\n"),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ENTRIES)
def test_the_scan_takes_the_entries_of_a_table_or_of_the_journals_export(name, seed):
    rng, (header, template) = random.Random(seed), ENTRIES[name]
    lines = (header.encode() + mixed_log(rng, template, 900)).split(b"\n")
    for harm in (b"", b"stray text", b'"', b"==> etcd <=="):
        lines.insert(rng.randrange(1, len(lines)), harm)
    blocks = cut(b"\n".join(lines), [len(lines) // 2 + rng.randrange(9)])
    assert len(Scanner(False).scan(blocks[0]).rows) > 50
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
@pytest.mark.parametrize("head", [KLOG.samples[0], "panic: boom", ZAP_JSON.samples[4], "text"], ids=name_of)
def test_a_stack_that_spans_blocks_is_grouped_as_in_the_decoder(head, template):
    lines = [KLOG.samples[0], head, *STACK[1:] * 30, "a=<", "\tb", *STACK * 30, KLOG.samples[0], "last"]
    blocks = cut(wrapped(lines, lambda: template), [60, 121, 190])
    assert rows_of(blocks) == rows_of(blocks, scan=False)


def test_the_worked_block_of_the_architecture_note():
    heading = "==== START logs for container etcd of pod kube-system/etcd-cp-1 ===="
    klog = KLOG.samples[0]
    lines = ["main.run(0x0)", "created by main.start", klog, STACK[0], heading, ZAP_JSON.samples[4]]
    lines += ["first words", "more words", "pasted\xa0words", *[klog] * 50]
    scanned = Scanner(False).scan(wrapped(lines, lambda: "{line}"))
    assert (scanned.left + 1).tolist() == [1, 5, 6, 8, 9, len(lines)] and list(scanned.text_runs) == [0]


OLD_AUDIT = (
    AUDIT_JSON.samples[1]
    .replace('/v1","level":"Metadata"', '/v1beta1","metadata":{"creationTimestamp":null},"level":"Metadata"')
    .replace(',"auditID"', ',"timestamp":"2026-03-14T09:26:53Z","auditID"')
)


@pytest.mark.parametrize("last", ["", "requestReceived", "responseStatus", "objectRef"])
def test_the_scan_reads_audit_events_of_v1beta1_as_the_decoder_does(last):
    event = OLD_AUDIT.partition(f',"{last}')[0] + "}" if last else OLD_AUDIT
    whole = f"{event}\n".encode() * 60
    damaged = "".join(f"{event[:at]}{event[at + 1 :]}\n{event}\n" for at in range(len(event))).encode()
    assert rows_of([whole]) == rows_of([whole], scan=False)
    if last:  # An event with both times is still read if it is damaged where the scan does not look.
        assert rows_of([damaged]) == rows_of([damaged], scan=False)


@pytest.mark.parametrize("event", [AUDIT_JSON.samples[1], OLD_AUDIT], ids=["v1", "v1beta1"])
def test_a_space_between_the_members_of_an_audit_event_changes_nothing(event):
    commas = [at + 1 for at in range(len(event)) if event.startswith(',"', at)]
    data = "".join(f"{event[:at]} {event[at:]}\n{event}\n" * 2 for at in commas).encode()
    assert rows_of([data]) == rows_of([data], scan=False)


TIMED = [
    "2026/03/{day} 09:26:{second} job {number} done",
    "2026-03-{day} 09:26:{second}.{number} +0100 CET m=+0.5 container died",
    "[2026-03-{day} 09:{second}:53,{number}] [WARN] slow",
    "ERROR: 2026/03/{day} {second}:26:53 grpc: closed",
    "[Sat Mar {day} 09:26:{second} 2026] nvme0: timeout",
    "Mar {day} 09:26:{second} ERROR no program",
    "192.0.2.{number} - - [{day}/Mar/2026:09:26:{second} -0500] GET /",
    "2026/03/14 09:26:54 holds I0314 09:26:53.589793 1 a.go:1] a record",
    "2026-03-14T09:26:54.3Z text {number} behind a time",
    "[   {second}.{number}00] text of the kernel",
    "[   {second}.{number}000] cp-1 etcd[812]: text of a program",
]


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
def test_the_scan_reads_the_time_before_text_as_the_decoder_does(template):
    rng, lines = random.Random(template), []
    for _ in range(120):
        form, day = rng.choice([*TIMED, "  indented", "text", KLOG.samples[0]]), rng.choice([14, 15, 32])
        for _ in range(rng.choice([1, 12])):
            lines.append(form.format(day=day, second=f"{rng.randrange(62):02}", number=rng.randrange(999)))
    data = "".join(wrap(line, template.replace("{second}", "54")) for line in lines).encode()
    blocks = cut(data, [len(lines) // 2])
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("first", ["    ops : PWD=/ ; USER=root", "  [", "  {", f"  x {KLOG.samples[0]}"])
def test_a_writer_may_begin_with_an_indented_line(first):
    others = [f"Mar 14 09:26:53 cp-1 kubelet[1]: {KLOG.samples[0]}"] * 1001
    nexts = enumerate(["session opened", "  as deep", "      deeper", "}", ZAP_JSON.samples[4]])
    own = [f"Mar 14 09:26:54 cp-1 sudo[{pid}]: {line}" for pid, after in nexts for line in (first, after)]
    data = "\n".join([*others, *own, *(line.replace(":53 ", ":55 ", 1) for line in others)]).encode()
    assert rows_of([data]) == rows_of([data], scan=False)


@pytest.mark.parametrize("sample", [ZAP_JSON.samples[0], AUDIT_JSON.samples[1]], ids=["zap", "audit"])
def test_json_with_a_control_character_is_read_as_the_decoder_reads_it(sample):
    data = "".join(f"{sample[:at]}\x01{sample[at:]}\n{sample}\r\n" for at in range(len(sample))).encode()
    assert rows_of([data]) == rows_of([data], scan=False)


def test_the_scan_takes_the_traces_of_releases_1_16_to_1_18():
    names = ['"Get" url:/api/v1/nodes/n1,user-agent:kubelet/v1.18.6 (linux/amd64),client:192.0.2.7']
    names.append('"GuaranteedUpdate etcd3" type:*core.Endpoints')
    data = "".join(
        f"I0314 09:26:53.912400       1 trace.go:116] Trace[{at}]: {names[at % 2]} (started: 2026-03-14 "
        f"09:26:53.1 +0000 UTC m=+93.4) (total time: 812.3ms):\nTrace[{at}]: [812.4ms] [1.2ms] END\n"
        for at in range(60)
    ).encode()
    assert len(Scanner(False).scan(data).left) <= 4
    assert rows_of([data]) == rows_of([data], scan=False)


def test_entries_of_the_journal_may_lack_members_that_their_neighbours_have():
    rng, lines = random.Random(1), []
    others = {
        "SYSLOG_IDENTIFIER": "etcd",
        "_COMM": "kubelet",
        "_HOSTNAME": "cp-1",
        "host": "cp-2",
        "_PID": "8",
    }
    for at in range(200):
        members = [("MESSAGE", KLOG.samples[0]), ("__REALTIME_TIMESTAMP", str(1773480414000000 + at))]
        members += [(name, rng.choice([text] * 9 + [None, 7])) for name, text in others.items()]
        lines.append(json.dumps(dict(rng.sample(members, len(members))), separators=(",", ":")))
    data = "\n".join(lines).encode()
    assert len(Scanner(False).scan(data).left) < 40
    assert rows_of([data]) == rows_of([data], scan=False)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("2026-03-14T09:26:53+08:00", [480]),
        ("2026-03-14 09:26:53.123456789 -0330 NST", [-210]),
        ("09:26:53+0545", [345]),
        ("2026-03-14T09:26:53Z 12345678-0100-1000-1000-123456789012", []),
    ],
)
def test_a_stated_offset_is_found_at_either_end_of_a_block(text, minutes):
    found = zones.statements(f"{text}\n{text}".encode())
    assert [(start, one.zone // MINUTE) for start, one in found] == [
        (start, zone) for start in (0, len(text) + 1) for zone in minutes
    ]


def test_a_writers_first_record_in_a_block_can_confirm_its_prefix():
    first = '{"@timestamp":"2026-03-14T09:26:49.3Z","severity":"INFO","message":"hello"}'
    lines = [first, KLOG.samples[0], "panic: boom", "goroutine 1 [running]:", *[KLOG.samples[0]] * 60]
    blocks = ["".join(f"cp-1: {line}\n" for line in lines).encode()]
    assert rows_of(blocks) == rows_of(blocks, scan=False)


def test_a_writers_first_record_in_a_block_takes_the_lines_that_a_reversed_journal_held_back():
    def entry(second, text=None):
        text = text or f"I0314 09:26:{second}.000000       1 a.go:1] plain"
        return f"Mar 14 09:26:{second} cp-1 kubelet[812]: {text}\n"

    later = "".join(entry(second) * 10 for second in range(59, 50, -1))
    stack = entry(50, "\t/a/b.go:12 +0x1") + entry(50, "goroutine 7 [running]:")
    blocks = [(later + stack).encode(), (entry(50) * 300).encode()]
    assert rows_of(blocks) == rows_of(blocks, scan=False)


OTHER_PROGRAMS = [
    '{"level":"error","msg":"Service not found for shop/web","time":"2026-03-14T09:26:{n}Z"}',
    '{"timestamp": "2026-03-14T09:26:{n}+0100", "message": "probe failed", "attempt": {n}1}',
    '{"severity":"INFO","ts":17734804{n}.25,"message":"synced"}',
    "level=warn ts=2026-03-14T09:26:{n}.25Z caller=sync.go:17 msg=stale",
    'time=2026-03-14T09:26:{n}.250+01:00 level=INFO msg="Serving cilium health API"',
]
UNUSUAL = [
    '{"level":"error","msg":"no such day","time":"2026-02-31T09:26:{n}Z"}',
    '{"level":"error","time":"2026-03-14T09:26:{n}Z"}',
    '{"span":{"time":"2026-03-13T01:02:{n}Z"},"msg":"nested","time":"2026-03-14T09:26:{n}Z"}',
    '{"time":"2026-03-14T09:26:{n}Z","msg":"I0314 09:26:53.589793       1 a.go:1] quoted"}',
    '{"time":"2026-03-14T09:26:{n}Z","msg":"cut',
    r'{"time":"2026-03-14T09:26:{n}Z","msg":"escaped","level":"w\u0061rn"}',
    "  \x1b[0m",
    "t=2026-03-13T01:02:{n}Z level=info msg=two time=2026-03-14T09:26:{n}Z",
    'time=2026-03-14T09:26:{n}Z level=fatal msg="cannot start"',
    'time=2026-03-14T09:26:{n}Z level=info msg="Starting k3s v1.31.4+k3s1"',
    'time=2026-03-14T09:26:{n}Z level=info msg="Slow SQL: SELECT 1" duration=1.{n}s',
]


@pytest.mark.parametrize("template", WRAPPINGS, ids=name_of)
def test_the_scan_reads_the_json_and_the_pairs_of_other_programs_without_the_decoder(template, monkeypatch):
    def log_of(samples):
        lines = [one.replace("{n}", str(n)) for n in range(10, 30) for one in samples]
        return wrapped(lines, lambda: template)

    mixed = log_of(OTHER_PROGRAMS + UNUSUAL)
    assert rows_of([mixed]) == rows_of([mixed], scan=False)
    monkeypatch.delattr("cplx.formats.scan.other_lines.decode_record")
    assert len(Scanner(False).scan(log_of(OTHER_PROGRAMS)).rows) >= 98


@pytest.mark.parametrize("prefix", ["* ", "[INFO] plugin/kubernetes: ", "cp-1: ", "7 etcd ", "a.log:", "→ "])
def test_text_behind_a_prefix_from_an_earlier_block_is_read_as_in_the_decoder(prefix):
    taught = [prefix + KLOG.samples[0], ZAP_JSON.samples[4]] * 30
    later = [prefix + TEXT[0], TEXT[1], ZAP_JSON.samples[4], f" {prefix}{TEXT[2]}", OTHER_PROGRAMS[0]] * 20
    blocks = [wrapped(lines, lambda: "{line}") for lines in (taught, later)]
    assert rows_of(blocks) == rows_of(blocks, scan=False)


LEARNED = [
    "cp-1: {line}",
    "etcd-cp-1 etcd {line}",
    "* {line}",
    "pods/etcd/0.log:812:{line}",
    "cp-1: 2026-03-14T09:26:{second}.901762123Z stderr F {line}",
    "\x1b[32metcd-cp-1\x1b[0m \x1b[36metcd\x1b[0m {line}",
    "Mar 14 09:26:{second} cp-1 etcd[812]: \x1b[0;1;31m{line}\x1b[0m",
]


@pytest.mark.parametrize("template", LEARNED, ids=name_of)
def test_the_scan_takes_text_and_stacks_behind_a_learned_or_coloured_prefix(template):
    lines = [KLOG.samples[0], *STACK[:3], ZAP_JSON.samples[4], *TEXT] * 25
    blocks = cut(wrapped(lines, lambda: template), [120])
    assert len(Scanner(False).scan(blocks[0]).left) < 15
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("template", LEARNED, ids=name_of)
def test_any_lines_behind_a_learned_or_coloured_prefix_are_grouped_as_in_the_decoder(template, seed):
    rng = random.Random(f"{template}{seed}")
    blocks = cut(mixed_log(rng, template, 2000), [rng.randrange(2000), rng.randrange(2000)])
    assert rows_of(blocks) == rows_of(blocks, scan=False)


def test_text_has_a_learned_prefix_only_after_a_record_has_confirmed_it():
    lines = [f"cp-{1 + at % 2}: {TEXT[0]}" for at in range(60)]
    lines = [*lines, *[f"cp-1: {KLOG.samples[0]}", f"cp-1: {ZAP_JSON.samples[4]}"] * 10, *lines]
    blocks = [wrapped(lines, lambda: "{line}")]
    assert rows_of(blocks) == rows_of(blocks, scan=False)


@pytest.mark.parametrize("prefix", ["cart-5d78c9869d-x2x9z cart ", "shop cart-x2x9z cart "])
@pytest.mark.parametrize(
    "text", ["Error: unknown flag: --zebra", "order placed", OTHER_PROGRAMS[0].replace("{n}", "10")]
)
def test_an_applications_lines_in_the_output_of_stern_are_its_own(text, prefix):
    data = f"kube-apiserver-cp-1 kube-apiserver {KLOG.samples[0]}\n{prefix}{text}\n".encode() * 40
    assert [event.component for event in matching(index_of(data).snapshot())].count("cart") == 40
    assert rows_of([data]) == rows_of([data], scan=False)
