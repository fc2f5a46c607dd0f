import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cplx.display import UTC, rfc3339
from cplx.model import Level, UsageError
from cplx.query import expressions
from cplx.query.filter import Filter
from cplx.query.masks import as_bytes
from cplx.query.syntax import QueryError, all_of, parse, quote
from cplx.query.times import as_typed, parse_time, resolve_time
from cplx.store.patterns import pattern_of
from cplx.store.reading import events
from tests.analysis.audit_events import audit_event
from tests.support import DEMO, index_of, load, matching, zap


@pytest.fixture(scope="module")
def demo():
    snapshot = load(DEMO)
    return snapshot, matching(snapshot)


def slow(event, ms):
    return (event.duration_ms or 0) > ms


def has(event, text):
    return text in event.raw.lower()


QUERIES = {
    "level>=warn": lambda e: e.level >= Level.WARN,
    "level=WARNING,error component:api": lambda e: e.level in (Level.WARN, Level.ERROR) and e.component == "kube-apiserver",
    "component!=audit,etcd": lambda e: e.component not in ("audit", "etcd"),
    "duration>1.5s -client:scheduler": lambda e: slow(e, 1500) and "scheduler" not in (e.client or ""),
    "duration<=2": lambda e: e.duration_ms is not None and e.duration_ms <= 2,
    "client!=kube-apiserver": lambda e: e.client not in (None, "kube-apiserver"),
    "key~'leases/.*-manager$'": lambda e: "/leases/" in (e.key or "") and e.key.endswith("-manager"),
    "resource=leases namespace=kube-system verb=update,txn": lambda e: (e.resource, e.namespace) == ("leases", "kube-system") and e.verb in ("update", "txn"),
    "status>=500": lambda e: (e.status or 0) >= 500,
    "user=config-sync ip:127.": lambda e: e.user == "config-sync",
    "has:trace and not has:key": lambda e: e.trace and not e.key,
    "trace=Update": lambda e: e.trace and e.trace.name == "Update",
    "TXN call": lambda e: has(e, "txn") and has(e, "call"),
    '"slow fdatasync" or level=error duration>4s': lambda e: has(e, "slow fdatasync") or (e.level is Level.ERROR and slow(e, 4000)),
    "-(component=audit or level=info)": lambda e: e.component != "audit" and e.level is not Level.INFO,
    "watch=true": lambda e: has(e, "watch=true"),
    "--data-dir": lambda e: has(e, "--data-dir"),
    "text~'Skipping API [a-c]'": lambda e: any(f"Skipping API {letter}" in e.raw for letter in "abc"),
    '."response size">500': lambda e: e.fields.get("response size", 0) > 500,
    ".took>1s": lambda e: "took" in e.fields and slow(e, 1000),
    ".objectRef.subresource=status": lambda e: e.fields.get("objectRef", {}).get("subresource") == "status",
    ".user.groups=workloads": lambda e: e.component == "audit" and "workloads" in e.fields["user"].get("groups", []),
    """.annotations."authorization.k8s.io/decision"=allow""": lambda e: '"authorization.k8s.io/decision":"allow"' in e.raw,
    "duration>.5S": lambda e: slow(e, 500),
    "has:.err": lambda e: "err" in e.fields,
    "message='slow fdatasync' caller:wal": lambda e: e.message == "slow fdatasync",
    "source:scheduler line<3": lambda e: "scheduler" in e.source and e.line < 3,
    "@member=CP-1 has:@member -has:@cluster": lambda e: e.component == "etcd",
    "@size>=1kB component=etcd verb=txn has:.remote": lambda e: max(e.fields.get("request size", 0), e.fields.get("response size", 0)) >= 1000 and e.verb == "txn",
    "is:harmless 'Skipping API'": lambda e: "Skipping API" in e.message,
    "lines>3": lambda e: e.lines > 3,
    "pattern:'Skipping API'": lambda e: e.message.startswith("Skipping API"),
    "time>=10:05 time<2026-12-25T11:05:10+01:00": lambda e: "10:05:00" <= rfc3339(e.time)[11:19] < "10:05:10",
    "is:notable level=info component=etcd -is:request": lambda e: e.component == "etcd" and any(text in e.message for text in ("starting an etcd server", "became leader", "new election", "elected leader")),
}  # fmt: skip


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_selects_what_it_says(demo, query):
    snapshot, everything = demo
    wanted = [event for event in everything if QUERIES[query](event)]
    assert 0 < len(wanted) < len(everything)
    assert matching(snapshot, query) == wanted


def test_each_events_pattern_selects_it(demo):
    snapshot, _ = demo
    for row in snapshot.order[::97]:
        (event,) = events(snapshot, [row])
        assert Filter(f"pattern={quote(pattern_of(event))}").mask(snapshot)[row]


@pytest.mark.parametrize(
    ("query", "column"),
    [("a (webhook", 2), ("a)", 1), ("duration>soon", 9), ("key~'('", 4), ("level>=loud", 7), ('a "b', 2), ("a or", 4), ("key=", 4), ("is:slow", 3), ("has:nothing", 4), ("@later=1", 0), ("@size>big", 6), ("@member>a", 8), ("text~'.{3000000}'", 5), ("key>a", 4), ("time>noon", 5), ("(" * 99, 51)],
)  # fmt: skip
def test_an_error_points_at_its_column(query, column):
    with pytest.raises(QueryError) as raised:
        Filter(query)
    assert raised.value.column == column and str(raised.value).endswith("\n  " + " " * column + "^")


@pytest.mark.parametrize("phrase", ['key:"/a"', r"key:\"/a\"", "<nil> & µ", "É"])
def test_text_matches_as_written_or_unescaped(phrase):
    line = zap('key:"/a" <nil> & µ é')
    wrapped = json.dumps({"log": line, "stream": "stderr"}).replace("<", "\\u003c")
    for text in (line, wrapped):
        assert len(matching(index_of(text, zap("other")).snapshot(), quote(phrase, always=True))) == 1


HIDDEN_BY_ESCAPES = {
    **dict.fromkeys(
        ("timeout=5s", "a+b", "'`c`'", "message:timeout=5s", "text~'t=5'"), zap("timeout=5s a+b `c`")
    ),
    "@size:4100": zap("apply request took too long", took="1s", request='key:"/a"', response="size:4100"),
    "@size:77": zap("request stats", **{"time spent": "1s", "request size": 77}),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("escaped", ["<>&'=", "<>&'+`\""], ids=["Gson", ".NET"])
@pytest.mark.parametrize("query", HIDDEN_BY_ESCAPES)
def test_a_search_sees_through_what_other_encoders_escape(query, escaped, indent):
    line = HIDDEN_BY_ESCAPES[query]
    written = "".join(f"\\u{ord(one):04X}" if one in escaped else json.dumps(one)[1:-1] for one in line)
    entry = json.dumps({"log": "LINE", "stream": "stderr", "time": "2026-03-14T09:26:54Z"}, indent=indent)
    snapshot = index_of((entry.replace("LINE", written) + "\n") * 40, zap("other")).snapshot()
    assert len(matching(snapshot, query)) == 40


def test_text_matches_across_split_lines_and_colours():
    prefix = "2026-03-14T09:26:54Z stderr"
    assert (
        len(
            matching(
                index_of(f"{prefix} P nee\n{prefix} F dle\n", "ne\x1b[1med\x1b[mle\n", "other\n").snapshot(),
                "needle",
            )
        )
        == 2
    )


@pytest.mark.parametrize(
    "line",
    [
        "a ne\x1b[1med\x1b[mle",
        "\x1b[32mcp-1\x1b[0m a\xa0needle",
        "\x1b[1ma \x1b[0mneedle",
        '\x1b[1m{"msg":"a \\u006eeedle"}',
    ],
)
def test_text_matches_in_a_log_that_is_coloured_throughout(line):
    snapshot = index_of(f"{line}\n\x1b[32ma noodle\x1b[0m\n" * 40).snapshot()
    assert len(matching(snapshot, '"a needle"')) == 40


def test_hints():
    assert "did you mean level" in Filter("levl:warn").hints(found_nothing=False)[0]
    assert Filter("not found").hints(found_nothing=True)[0].endswith('"not found"')
    assert Filter("level >= warn").hints(found_nothing=True)[0].endswith("did you mean level>=?")
    assert Filter("verb==get").hints(found_nothing=True)[0].endswith("did you mean verb=?")
    assert Filter("watch=true").hints(found_nothing=False) == []


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("size>1000000", "@size>1000000"), ("member=cp-1", "@member=cp-1"), ("Level=warn", "level=warn"),
        ("name=settings-7", ".objectRef.name=settings-7"), ("subresource=status", ".objectRef.subresource=status"),
        ("latency>1s", "duration>1s"), ("ns=shop", "namespace=shop"), (".msg:fdatasync", "message:fdatasync"),
        (".tok>1s", ".took>1s"), ("-stage=RequestReceived", ".stage=RequestReceived"),
        ("slow or code=500", "status=500"), ("component=apiserver", "component:apiserver"),
        ("verb=udpate", "verb=update"), ("key:*lease*", "key:lease"), ("status=5xx", "status>=500 status<600"),
        ("duration>1 s", "1s"), ("slow || sync", "mean or"), ("!audit", "-audit"), ("size > 5", "@size>"),
    ],
)  # fmt: skip
def test_a_mistyped_query_gets_what_was_meant(demo, query, meant):
    chosen, snapshot = Filter(query), demo[0]
    (hint,) = chosen.hints(found_nothing=not len(chosen.view(snapshot)), snapshot=snapshot)
    assert meant in hint.partition(";")[2]


@pytest.mark.parametrize(
    "query", ["watch=true", "-watch=true", "127.0.0.1:2379", "https://127", "verb=get or .took>9h"]
)
def test_a_query_that_means_what_it_says_gets_no_hint(demo, query):
    assert (
        len(Filter(query).view(demo[0])) and Filter(query).hints(found_nothing=False, snapshot=demo[0]) == []
    )


@pytest.mark.parametrize(
    "pattern", ["a{5000000}", "(a{1000}){1000}", "((ab){99}[)]{9}){999,}", "(?x) a { 3 000 000 }", "(?R)"]
)
def test_a_regular_expression_that_wants_gigabytes_is_refused(pattern):
    with pytest.raises(UsageError, match=r"too much memory|took over"):
        matching(index_of(zap("a")).snapshot(), f"message~'{pattern}'")


def test_ordinary_counts_and_recursion_are_not_refused():
    snapshot = index_of(zap("(a(b)) 0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f")).snapshot()
    for pattern in (r"\w{8}(-\w{4}){3}-\w{12}", r"\((?:[^()]|(?R))*\)", "a.{0,3000000}f"):
        assert matching(snapshot, f"message~'{pattern}'")


def test_a_runaway_regular_expression_is_stopped(monkeypatch):
    monkeypatch.setattr(expressions, "_SECONDS", (0.01, 0.05))
    with pytest.raises(UsageError, match="took over"):
        matching(index_of(zap("a" * 5000 + "!")).snapshot(), "message~'(a|aa)+$'")


def test_repeated_queries_must_all_hold():
    assert all_of("a or b", "", "c") == "(a or b) c"


def test_a_time_of_day_is_its_latest_occurrence_in_the_logs():
    earlier = (zap("a", "05:00:00") + zap("b", "05:10:00")).replace("03-14", "03-01")
    snapshot = index_of(earlier, zap("c", "03:00:00"), zap("d", "03:30:00")).snapshot()
    assert rfc3339(resolve_time("05:02", UTC, snapshot)).startswith("2026-03-01T05:02")
    assert rfc3339(resolve_time("04:10", ZoneInfo("Europe/Berlin"), snapshot)).startswith("2026-03-14T03:10")


@given(
    st.integers(0, 4 * 10**15), st.sampled_from([UTC, ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Kolkata")])
)
def test_a_time_written_into_a_query_reads_back_in_any_zone(micros, zone):
    assert parse_time(as_typed(micros, zone), ZoneInfo("Asia/Tokyo")) == micros


@given(st.text(min_size=1), st.sampled_from(["key=", "key:", "key!="]))
def test_a_quoted_value_reads_back(value, opening):
    assert parse(opening + quote(value)).operands[0].values == (value,)


PIECES = ["key", "level", "duration", "time", "has", "is", "text", "fields", ".a", *":=~<>()-,\"'\\ ", "!=", " or ", "not ", "warn", "1s", "05:02", "é"]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_query_runs_or_is_refused_in_words(query):
    try:
        assert len(matching(index_of(zap("warn", took="1s")).snapshot(), query)) <= 1
    except QueryError as error:
        assert 0 <= error.column <= len(query)


@pytest.mark.parametrize(
    ("query", "messages"),
    [
        ("message!=alpha", ["beta", "fn(x)"]),
        (".n>5", ["beta"]),
        (".n!=1", ["beta"]),
        (".took>1s", ["beta"]),
        ("(message:fn(x) or alpha)", ["alpha", "fn(x)"]),
        ("(message:fn(x))", ["fn(x)"]),
        ("message=al.ha,beta", ["beta"]),
        ("message=alpha,beta", ["alpha", "beta"]),
    ],
)
def test_a_record_is_found_although_it_lacks_the_words_of_the_value(query, messages):
    snapshot = index_of(zap("alpha", n=1) + zap("beta", n=7, took="2000ms") + zap("fn(x)")).snapshot()
    assert [one.message for one in matching(snapshot, query)] == messages


def test_not_equal_must_hold_for_the_text_as_written_and_as_unescaped():
    record = zap('say "hi"')
    snapshot = index_of(record + zap("other")).snapshot()
    assert [one.message for one in matching(snapshot, f"text!={quote(record.strip())}")] == ["other"]


@pytest.mark.parametrize(
    ("query", "problem"), [("duration>nan", "not a duration"), ("not " * 60 + "a", "nested")]
)
def test_a_query_that_could_mean_nothing_is_refused(query, problem):
    with pytest.raises(QueryError, match=problem):
        Filter(query)


def test_matches_come_in_the_order_of_time_not_of_loading():
    snapshot = index_of(zap("b", "09:00:02") + zap("a", "09:00:01")).snapshot()
    assert Filter("level=info").view(snapshot).rows.tolist() == [1, 0]
    assert Filter("level=info").view(snapshot, by_time=False).rows.tolist() == [0, 1]


@pytest.mark.parametrize(("query", "messages"), [("level:ar", ["w"]), ("level:warning", ["w"]), ("level:o", ["i", "e"])])  # fmt: skip
def test_a_level_is_found_by_a_part_of_its_name_or_by_another_name(query, messages):
    snapshot = index_of(zap("i") + zap("w", level="warn") + zap("e", level="error")).snapshot()
    assert [event.message for event in matching(snapshot, query)] == messages


def test_an_object_and_its_opposite_divide_the_events_that_have_one(demo):
    name = "leases/kube-system/kube-scheduler"
    own, others = (matching(demo[0], f"@object{symbol}{name}") for symbol in ("=", "!="))
    assert {event.object for event in own} == {name} and name not in {event.object for event in others}
    assert len(own) + len(others) == sum(bool(event.object) for event in demo[1])


@pytest.mark.parametrize(
    ("text", "size"), [("1kB", 1000), ("1KiB", 1024), ("1.5MiB", 1_572_864), ("2G", 2e9)]
)
def test_a_size_is_decimal_unless_its_unit_has_an_i(text, size):
    assert as_bytes(text) == size


@pytest.mark.parametrize(
    ("pattern", "words"),
    [("disk|syncs?", [["disk"], ["sync"]]), ("a(bc|de)fg|hi", [["a", "fg"], ["hi"]]), ("(ab)cd", [["cd"]])],
)
def test_a_regular_expression_is_narrowed_by_the_letters_outside_its_groups(pattern, words):
    assert [text.split() for text in expressions.fixed_texts(pattern)] == words


def test_counts_multiply_through_a_group_whatever_it_holds():
    with pytest.raises(UsageError, match="too much memory"):
        Filter("text~'(a{400}!){400}'")


@pytest.mark.parametrize(("count", "has_more"), [(2, False), (5, False), (6, True)])
def test_a_hint_lists_five_values_and_shows_that_there_are_more(count, has_more):
    snapshot = index_of("".join(audit_event("get", "pods", user=f"u{at}") for at in range(count))).snapshot()
    [hint] = Filter("user=nobody").hints(found_nothing=True, snapshot=snapshot)
    assert sum(f"u{at}" in hint for at in range(count)) == min(count, 5) and hint.endswith("...") == has_more


def test_only_an_equals_sign_before_a_tilde_is_taken_for_another_language():
    assert "did you mean key~?" in Filter("key=~lease").hints(found_nothing=False)[0]
    assert Filter("key:~lease").hints(found_nothing=False) == []


def test_a_search_of_long_records_can_be_cancelled_after_a_few_megabytes():
    line = "E0314 09:26:54.000000 1 a.go:1] " + "word " * 20_000 + "\n"
    snapshot = index_of(line * 400).snapshot()
    shares = [share for share, _ in Filter("word").steps(snapshot)]
    assert len(shares) >= 3 and Filter("word").mask(snapshot).all()
