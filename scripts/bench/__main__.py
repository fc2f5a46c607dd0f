"""Times cplx beside lnav and DuckDB on logs made from tests/data and sample_logs/, and checks its results.

Time is the best of several runs with a warm page cache; memory is the peak proportional set size of the
process tree, in the first run. lnav is left out if it is neither on PATH nor named by $LNAV, and DuckDB
unless $DUCKDB_PYTHON names a Python that has it.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from statistics import median

import corpus
import measure
import real
from corpus import Corpus
from measure import OUT, WORK, Command, Cost

CPLX, LNAV = os.environ.get("CPLX", "cplx"), os.environ.get("LNAV", "lnav")
ONE_CORE = ("taskset", "-c", str(min(os.sched_getaffinity(0))), CPLX)
DOCS = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
WARNING = rb'(?:[WEF]\d{4} |\{"level":"(?:warn|error))'
USERS_IN_SQL = """
import sys, duckdb
events = duckdb.read_json(sys.argv[1], format="newline_delimited", columns={
    "stage": "TEXT", "user": "STRUCT(username TEXT)",
    "requestReceivedTimestamp": "TIMESTAMP", "stageTimestamp": "TIMESTAMP"})
figures = '"user".username, count(*), quantile_disc(stageTimestamp - requestReceivedTimestamp, 0.99)'
print(events.filter("stage = 'ResponseComplete'").aggregate(figures).fetchall())
"""

# Each command, with a pattern that its output must have. The first only opens the log.
AUDIT_JOBS = {
    "sources": "audit",
    "top -q is:write --by user,verb": "config-sync +update",
    "top -q is:denied --by user,verb": "intern +get",
    "top -q is:deprecated --by client": "kubectl",
    "top -q is:unpaginated --by client": "dashboard",
    "top --by user,verb": "config-sync +update",
    "compare --since 12:00 --by verb": r"update +[\d,]+ /",
    "keys no/wroker-1": "nodes/worker-1",
    "history deploy/prod/web": r"\+ spec.replicas: 0",
    "history lease/kube-scheduler": "update by system:kube-scheduler",
    "export -n 1000 --fields time,user,object": '"object":"',
    "export --fields time,user,object": '"object":"',
    "explain --prometheus": "cplx_verdict{",
    "export --format html": "<svg",
}

Check = Callable[[], object]


def report():
    return json.loads(OUT.read_bytes())


def lines_with(pattern: bytes, *paths: str) -> int:
    finder = re.compile(rb"^%s" % pattern, re.MULTILINE)
    return sum(len(finder.findall(Path(path).read_bytes())) for path in paths)


def keeps_all(pattern: bytes, logs: Corpus) -> Check:
    return lambda: lines_with(pattern, str(OUT)) == lines_with(pattern, *logs.files) > 0


def finds_all(word: bytes, files: Command) -> Check:
    return lambda: (
        0 < OUT.read_bytes().count(word) == sum(Path(one).read_bytes().count(word) for one in files)
    )


def prints(text: bytes) -> Check:
    return lambda: text in OUT.read_bytes()


def last_hour_of(audit_log: str) -> str:
    with open(audit_log, "rb") as file:
        file.seek(-100_000, os.SEEK_END)
        return re.findall(rb'"stageTimestamp":"([^":]+)', file.read())[-1].decode() + ":00:00Z"


def has_lines(count: int) -> Check:
    def check() -> bool:
        with OUT.open("rb") as file:
            return sum(1 for _ in file) >= count

    return check


class Bench:
    def __init__(self, megabytes: int, runs: int, logs: list[Path]) -> None:
        self.runs, self._megabytes, self._logs = runs, megabytes, logs
        self._costs: dict[Command, Cost] = {}

    @cached_property
    def corpora(self) -> dict[str, Corpus]:
        return corpus.build_all(WORK, self._megabytes)

    @property
    def bare(self) -> Corpus:
        return self.corpora["bare"]

    def cost(self, command: Command) -> Cost:
        if command not in self._costs:
            watched = measure.watched(command)
            times = [measure.seconds(command) for _ in range(self.runs - 1)]
            self._costs[command] = watched._replace(seconds=min([watched.seconds, *times]))
        return self._costs[command]

    def checked(self, check: Check, *arguments: str) -> Cost:
        command = (CPLX, *arguments)
        is_new = command not in self._costs
        cost = self.cost(command)
        if is_new and not check():
            sys.exit(f"wrong result: cplx {' '.join(arguments)}")
        return cost

    def opening(self, name: str = "bare") -> Cost:
        logs = self.corpora[name]

        def counts_all() -> bool:
            return sum(source["events"] for source in report()) == logs.events

        return self.checked(counts_all, "sources", "--json", *logs.files)

    def lnav(self, *arguments: str) -> Cost | None:
        return self.cost((LNAV, "-n", *arguments, *self.bare.files)) if shutil.which(LNAV) else None

    def real_logs(self) -> Iterator[str]:
        yield from heading("Job", "Size", "cplx", "On one core", "Rival", "Time ratio", "Memory ratio")
        logs = real.build_all(WORK, self._megabytes)

        def raced(job: str, files: Command, check: Check, command: Command, rival: Command = ()) -> str:
            ours, rival = self.checked(check, *command, *files), (*(rival or (LNAV, "-n", "-q")), *files)
            alone = f"{self.cost((*ONE_CORE, *command, *files)).seconds:.2f} s"
            size = f"{sum(map(os.path.getsize, files)) / 1e6:.0f} MB"
            return row(
                job, size, ours, alone, *beside(ours, self.cost(rival) if shutil.which(rival[0]) else None)
            )

        for name, files in logs.items():
            word = real.KINDS[name].word
            search = ("export", "--format", "raw", "-q", f'"{word}"')
            yield raced(name, files, finds_all(word.encode(), files), search)
        explain = ("explain", "--json")
        yield raced("`explain` on the outages", logs[real.OUTAGES], prints(b"quorum-lost"), explain)
        audit = logs[real.AUDIT]
        since = ("explain", "--since", last_hour_of(audit[0]))
        yield raced("`explain --since` on the audit log's end", audit, prints(b" events of audit"), since)
        duckdb = (os.environ.get("DUCKDB_PYTHON", "no DuckDB"), "-c", USERS_IN_SQL)
        top = ("top", "--by", "user", "--json")
        yield raced(
            "`top --by user` on the audit log, beside DuckDB", audit, prints(b"system:apiserver"), top, duckdb
        )

    def given_logs(self) -> Iterator[str]:
        yield from heading("Log", "Size", "cplx", "lnav", "Repeated", "On one core", "lnav", "Time ratio")

        def opened(log: Path) -> tuple[float, float]:
            ours = self.checked(lambda: sum(one["events"] for one in report()), "sources", "--json", str(log))
            return ours.seconds, self.cost((LNAV, "-n", "-q", str(log))).seconds

        for log in self._logs:
            large = real.repeated(log, WORK, self._megabytes)
            (ours, theirs), alone = opened(large), self.cost((*ONE_CORE, "sources", str(large))).seconds
            times = (f"{seconds:.2f} s" for seconds in (*opened(log), ours, alone, theirs))
            yield row(log.parent.name, f"{log.stat().st_size / 1e6:.1f} MB", *times, f"{ours / theirs:.2f}")
            large.unlink()

    def beside_lnav(self) -> Iterator[str]:
        yield from heading("Job", "cplx", "lnav", "Time ratio", "Memory ratio")
        logs = self.bare
        raw, opens, lists = ("export", "--format", "raw", *logs.files), self.lnav("-q"), self.lnav()
        yield compared(f"Open {logs.events:,} events", self.opening(), opens)
        for name in corpus.ENVELOPES:
            yield compared(f"Open, in {name}", self.opening(name), opens)
        filters = (
            ("Warnings and worse", ("-l", "warn"), WARNING, ":set-min-log-level warning"),
            ("Text search", ("-q", "credentials-7"), b".*credentials-7", ":filter-in credentials-7"),
            (
                "`message:` query",
                ("-q", 'message:"took too long"'),
                b'.*"msg":"[^"]*took too long',
                ":filter-in took too long",
            ),
        )
        for job, options, pattern, command in filters:
            yield compared(
                job, self.checked(keeps_all(pattern, logs), *raw, *options), self.lnav("-c", command)
            )
        field = self.checked(keeps_all(b'.*"prefix":"read-only range', logs), *raw, "-q", ".prefix:read-only")
        yield compared("`.FIELD` query", field, self.lnav("-c", filters[2][3]))
        fuzzy = ("keys", "team-77 credentails", "--json", *logs.files)
        found = self.checked(lambda: re.search("team-77.*/credentials", report()[0]["key"]), *fuzzy)
        yield compared("Fuzzy key search", found, self.lnav("-c", filters[1][3]))
        for name in ("text", "jsonl", "csv"):
            everything = self.checked(has_lines(logs.events), "export", "--format", name, *logs.files)
            yield compared(f"Every event as {name}", everything, lists)
        yield compared("`explain`", self.report("explain"), opens)
        if shutil.which("tmux"):
            ours = Cost(self.first_rows(CPLX), measure.megabytes_on_screen((CPLX, *logs.files), logs.events))
            yield compared(
                "The explorer's first rows", ours, opens and Cost(self.first_rows(LNAV), opens.megabytes)
            )

    def first_rows(self, program: str) -> float:
        return min(measure.seconds_to_first_rows((program, *self.bare.files)) for _ in range(self.runs))

    def report(self, *command: str) -> Cost:
        return self.checked(report, *command, "--json", *self.bare.files)

    def usual_megabytes(self, *arguments: str) -> float:
        """One run's peak can be tens of MB off, which would swamp a difference between two."""
        return median(measure.watched((CPLX, *arguments)).megabytes for _ in range(self.runs))

    def beside_opening(self) -> Iterator[str]:
        yield from heading("Command", "Times opening", "Bytes for a further event")
        large, opening = self.corpora["double"], self.opening()
        for command in (
            ("sources",),
            ("explain",),
            ("overview",),
            ("compare", "-q", "duration>500ms"),
            ("top",),
            ("top", "--by", "pattern"),
        ):
            cost = self.report(*command)
            less, more = (
                self.usual_megabytes(*command, "--json", *logs.files) for logs in (self.bare, large)
            )
            each = (more - less) * 2**20 / (large.events - self.bare.events)
            yield row(f"`{' '.join(command)}`", f"{cost.seconds / opening.seconds:.2f}", f"{each:.0f}")

    def audit_log(self) -> Iterator[str]:
        """In CPU time, which other work on the machine disturbs far less than it does the clock."""
        yield from heading("Command", "CPU time", "Times opening", "Bytes for a further event")
        small, large = corpus.audit_logs(WORK, self._megabytes)
        opening = None
        for words, check in AUDIT_JOBS.items():
            command = (CPLX, *shlex.split(words))
            runs = self.runs if opening else max(self.runs, 3)  # every ratio depends on the first
            less = measure.on_one_core((*command, *small.files)).megabytes
            cpu, more = min(measure.on_one_core((*command, *large.files)) for _ in range(runs))
            with OUT.open(errors="replace") as output:  # a child's peak memory starts at this process's
                beginning = output.read(1 << 20)
            if not re.search(check, beginning):
                sys.exit(f"wrong result: cplx {words}")
            opening = opening or cpu
            each = (more - less) * 2**20 / (large.events - small.events)
            yield row(f"`{words}`", f"{cpu:.2f} s", f"{cpu / opening:.2f}", f"{each:.0f}")

    def other_inputs(self) -> Iterator[str]:
        yield from heading("Job", "Size", "Events", "Cost", "MB a second")

        def rate(job: str, logs: Corpus, cost: Cost) -> str:
            size = sum(map(os.path.getsize, logs.files)) / 1e6
            return row(job, f"{size:.0f} MB", f"{logs.events:,}", cost, f"{size / cost.seconds:.0f}")

        for name in corpus.FORMATS:
            yield rate(f"Open {name}", self.corpora[name], self.opening(name))
        small = self.corpora["quarter"]
        redacted = self.checked(
            has_lines(small.events), "export", "--format", "raw", "--redact", *small.files
        )
        yield rate("Export with `--redact`", small, redacted)
        for logs in (self.bare, self.corpora["double"]):
            yield rate("Follow a pipe, with `--max-memory 32`", logs, self.followed(logs))

    def followed(self, logs: Corpus) -> Cost:
        follow = (CPLX, "export", "-f", "--max-memory", "32", "--format", "raw", "-l", "warn", "-")
        cost = measure.watched(("sh", "-c", f"{shlex.join(['cat', *logs.files])} | {shlex.join(follow)}"))
        if not keeps_all(WARNING, logs)():
            sys.exit("wrong result: cplx export -f")
        return cost

    def start_up(self) -> Iterator[str]:
        yield from heading("Command", "Cost")
        yield row("`cplx --version`", self.checked(has_lines(1), "--version"))
        log = str(corpus.SAMPLES / "etcd.log")
        yield row("`cplx export sample_logs/etcd.log` (120 KB)", self.checked(has_lines(100), "export", log))


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*titles: str) -> list[str]:
    return [row(*titles), row(*["---"] * len(titles))]


def beside(ours: Cost, theirs: Cost | None) -> list[object]:
    """The rival's cost, and the ratios of time and memory."""
    if not theirs:
        return ["", "", ""]
    return [theirs, *(f"{one / other:.2f}" for one, other in zip(ours, theirs, strict=True))]


def compared(job: str, ours: Cost, theirs: Cost | None) -> str:
    return row(job, ours, *beside(ours, theirs))


def put_in_docs(title: str, table: list[str]) -> None:
    """In the place of the first table under that heading."""
    before, heading_line, rest = DOCS.read_text().partition(f"## {title}\n")
    lines = "".join(line + "\n" for line in table)
    DOCS.write_text(before + heading_line + re.sub(r"(?m)(?:^\|.*\n)+", lambda _: lines, rest, count=1))


def main() -> None:
    tables = {
        "Real logs": Bench.real_logs,
        "Public logs": Bench.given_logs,
        "Commands": Bench.beside_lnav,
        "Reports": Bench.beside_opening,
        "An audit log": Bench.audit_log,
        "Other inputs": Bench.other_inputs,
        "Start-up": Bench.start_up,
    }
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--mb", type=int, default=256, help="at least 64: less may lack the key to be found")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=tables, action="append", metavar="TABLE", help=", ".join(tables))
    parser.add_argument(
        "--logs", type=Path, nargs="+", default=[], help="for `Public logs`; each is named after its folder"
    )
    parser.add_argument("--update-docs", action="store_true", help=f"put the tables in docs/{DOCS.name}")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    bench = Bench(options.mb, options.runs, options.logs)
    if not (options.logs and shutil.which(LNAV)):
        if "Public logs" in (options.only or ()):
            parser.error("the table `Public logs` needs --logs and lnav")
        del tables["Public logs"]
    for title in options.only or tables:
        print(f"## {title}\n")
        table = []
        for line in tables[title](bench):
            print(line, flush=True)
            table.append(line)
        print()
        if options.update_docs:
            put_in_docs(title, table)
    print(f"The corpus stays in {WORK}.")


if __name__ == "__main__":
    main()
