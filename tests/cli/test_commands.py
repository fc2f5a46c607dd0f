import json
import os
import signal
import subprocess
import sys
import time

import pytest

from cplx import __version__
from cplx.cli.main import crash_report
from cplx.display import command_line
from tests.support import COMMAND, DEMO, exported, run, zap

ETCD = DEMO / "etcd.log"


def report(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_version_and_help():
    assert run("--version").stdout.decode() == f"cplx {__version__}\n"
    assert b"cplx demo" in run("--help").stdout and b"--log-tz" in run("view", "--help").stdout


def test_into_a_pipe_the_explorer_acts_as_export():
    assert run(ETCD, "-l", "warn").stdout == run("export", ETCD, "-l", "WARNING").stdout != b""


def test_the_demo_has_every_layer():
    assert {
        line.split()[3]
        for line in run("demo", "-q", "is:request").stdout.decode().splitlines()
        if line[0] != " "
    } == {"audit", "apiserver", "etcd"}


@pytest.mark.parametrize(
    "arguments",
    [["--form", "raw"], ["-l", "loud"], ["-q", "(a"], ["--since", "noon"], ["--tz", "Mars"], ["--log-tz", "../x"], ["--year", "7"], ["-f", "--format", "markdown"]],
)  # fmt: skip
def test_a_wrong_call_is_refused_in_words(arguments):
    done = run("export", ETCD, *arguments, status=2)
    assert done.stderr.startswith(b"cplx: ") and not done.stdout


def test_a_query_may_start_with_a_dash_and_repeats_must_all_hold():
    found = exported(
        DEMO, "-q", "-component:audit", "-q", "level=warn or level=error", "-c", "apiserver", "-c", "audit"
    )
    assert {(event["component"], event["level"]) for event in found} == {
        ("kube-apiserver", "warn"),
        ("kube-apiserver", "error"),
    }


def test_since_and_until_are_typed_in_the_shown_zone():
    found = exported(ETCD, "--tz", "Asia/Tokyo", "--since", "19:04:30", "--until", "19:04:40")
    assert {event["time"][11:18] for event in found} == {"10:04:3"}


def test_when_nothing_is_left_it_says_when_the_logs_begin_and_end():
    done = run("export", ETCD, "--until", "2001-01-01")
    assert not done.stdout and b"the logs begin at 2026-12-25 10:0" in done.stderr


def test_the_json_shapes_of_the_reports():
    trace_id = exported(DEMO, "-q", "trace=Get")[0]["trace"]["id"]
    assert report("keys", "schedular", DEMO)[0].keys() >= {"key", "score", "events"}
    assert report("top", DEMO)[0].keys() >= {
        "name",
        "component",
        "operations",
        "max_ms",
        "p50_ms",
        "p99_ms",
        "total_ms",
    }
    assert report("sources", ETCD)[0].keys() >= {
        "source",
        "format",
        "component",
        "node",
        "events",
        "unparsed",
        "first",
        "last",
    }
    found = report("trace", trace_id, DEMO)
    assert found["event"]["trace"]["id"] == trace_id and {one["component"] for one in found["linked"]} == {
        "audit",
        "etcd",
    }
    assert report("trace", "1", ETCD) == {"event": None, "linked": []}


@pytest.mark.parametrize("command", [["top"], ["top", "--by", "pattern"], ["keys", "x"], ["trace", "1"], ["sources"], ["explain"], ["export", "--format", "markdown"]])  # fmt: skip
def test_every_command_takes_an_empty_log_and_a_name_that_is_not_utf8(tmp_path, command):
    (tmp_path / "empty.log").touch()
    run(*command, tmp_path / "empty.log")
    odd = tmp_path / os.fsdecode(b"\xff\x1b[2J.log")
    odd.write_text("hello\n")
    done = run(*command, odd, *(["--json"] * (command[0] != "export")))
    assert b"\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("locale", "is_ascii"),
    [({"LC_ALL": "C"}, True), ({"LANG": "C"}, True), ({"LANG": "C.UTF-8"}, False), ({}, False)],
)
def test_reports_are_plain_ascii_where_the_locale_is(locale, is_ascii):
    others = {name: value for name, value in os.environ.items() if not name.startswith(("LC_", "LANG"))}
    assert run("top", ETCD, env=others | locale | {"TERM": "xterm"}).stdout.isascii() == is_ascii


def test_the_repeating_command_is_safe_to_paste():
    words = ["a b", "$(touch x)", "it's \x1b\n\\"]
    echoed = subprocess.run(
        ["bash", "-c", "cplx() { printf '%s\\0' \"$@\"; }; " + command_line(words, "")],
        capture_output=True,
        text=True,
    )
    assert echoed.stdout.split("\0")[:-1] == words


def test_a_crash_report_shows_no_log_content():
    try:
        int("secret" + " from the log")
    except ValueError as error:
        assert "ValueError" in crash_report(error) and "secret" not in crash_report(error)


def test_headless_commands_never_import_the_explorer():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "top", ETCD], capture_output=True, text=True
    ).stderr
    assert "numpy" in imports and "textual" not in imports


def test_shell_completion():
    def completions(line):
        environment = {
            "_CPLX_COMPLETE": "bash_complete",
            "COMP_WORDS": line,
            "COMP_CWORD": str(len(line.split(" ")) - 1),
        }
        return [
            row.partition(",")[2] for row in run(env=os.environ | environment).stdout.decode().splitlines()
        ]

    assert completions("cplx ex") == ["export", "explain"]
    assert completions("cplx top --by c") == ["client", "component"]
    assert completions("cplx -l w") == ["warn"]
    assert "--since" in completions("cplx --si")


@pytest.fixture
def following(tmp_path):
    children = []

    def start(*arguments, **options):
        command = [*COMMAND, "export", "-f", "--format", "jsonl", *map(str, arguments)]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.communicate()


def next_message(child):
    return json.loads(child.stdout.readline())["message"]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_follow_orders_what_arrives_together_and_prints_late_lines_late(tmp_path, following, number):
    one, other = tmp_path / "a.log", tmp_path / "b.log"
    one.write_text(zap("old", "09:00:00"))
    other.touch()
    child = following(one, other, "-q", "-skipped")
    assert next_message(child) == "old"
    child.send_signal(signal.SIGSTOP)  # so that both have arrived when it looks, however busy the machine is
    append(one, zap("third", "09:00:03") + zap("skipped", "09:00:03"))
    append(other, zap("second", "09:00:02"))
    child.send_signal(signal.SIGCONT)
    assert [next_message(child), next_message(child)] == ["second", "third"]
    append(other, zap("late", "09:00:01"))
    assert next_message(child) == "late"
    child.send_signal(number)
    assert (child.wait(), child.stderr.read()) == (128 + number, b"")


def test_follow_waits_for_the_end_of_a_trace(following):
    child = following("-", stdin=subprocess.PIPE, bufsize=0)
    child.stdin.write(
        zap("ready", "09:00:00").encode()
        + b'I0314 09:26:54.000000       1 trace.go:1] Trace[7]: "Get" (total time: 9ms):\n'
    )
    assert next_message(child) == "ready"
    time.sleep(0.5)
    child.stdin.write(b"Trace[7]: [9ms] [9ms] END\n")
    assert json.loads(child.stdout.readline())["lines"] == 2


def test_past_the_memory_bound_a_pipe_says_what_it_dropped():
    done = run("sources", "-", "--max-memory", "1", stdin=zap("x").encode() * 60_000, status=1)
    assert b"dropped the oldest" in done.stderr and b"--max-memory" in done.stderr


@pytest.mark.parametrize(
    ("since", "until", "messages"),
    [("23:50", "00:10", ["b", "c"]), ("00:06", "00:04", []), ("2026-03-13", "00:10", ["a", "b", "c"])],
)
def test_a_time_of_day_that_ends_a_span(since, until, messages):
    earlier = (zap("a", "23:40:00") + zap("b", "23:55:00")).replace("03-14", "03-13")
    text = earlier + zap("c", "00:05:00") + zap("d", "00:20:00")
    found = exported("-", "--since", since, "--until", until, stdin=text.encode())
    assert [event["message"] for event in found] == messages


def test_a_mistyped_command_gets_a_hint(tmp_path):
    assert b"`cplx explain`" in run("explian", status=1, cwd=tmp_path).stderr
    (tmp_path / "explian").write_text("hello\n")
    assert b"`cplx explain`" not in run("explian", cwd=tmp_path).stderr


@pytest.mark.parametrize("command", [["explain"], ["export", "--redact", "-c", "audit", "--format", "raw"]])
def test_the_same_logs_give_the_same_output(command):
    assert len({run(*command, DEMO).stdout for _ in range(3)}) == 1
