"""Times cplx beside lnav on a corpus made from sample_logs/, and checks its results.

Time is the best of several runs with a warm page cache; memory is the peak proportional set size of the
process tree, in the first run. A rival that is neither on PATH nor named by $LNAV is left out.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import corpus
import measure
from corpus import Corpus
from measure import OUT, WORK, Command, Cost

CPLX, LNAV = os.environ.get("CPLX", "cplx"), os.environ.get("LNAV", "lnav")
DOCS = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
WARNING = rb'(?:[WEF]\d{4} |\{"level":"(?:warn|error))'

Check = Callable[[], object]


def report():
    return json.loads(OUT.read_bytes())


def lines_with(pattern: bytes, *paths: str) -> int:
    finder = re.compile(rb"^%s" % pattern, re.MULTILINE)
    return sum(len(finder.findall(Path(path).read_bytes())) for path in paths)


def keeps_all(pattern: bytes, logs: Corpus) -> Check:
    return lambda: lines_with(pattern, str(OUT)) == lines_with(pattern, *logs.files) > 0


def has_lines(count: int) -> Check:
    def check() -> bool:
        with OUT.open("rb") as file:
            return sum(1 for _ in file) >= count

    return check


class Bench:
    def __init__(self, megabytes: int, runs: int) -> None:
        self.runs = runs
        self.corpora = corpus.build_all(WORK, megabytes)
        self.bare = self.corpora["bare"]
        self._costs: dict[Command, Cost] = {}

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

    def beside_lnav(self) -> Iterator[str]:
        yield from heading("Job", "cplx", "lnav", "Time ratio", "Memory ratio")
        logs = self.bare
        raw, opens, prints = ("export", "--format", "raw", *logs.files), self.lnav("-q"), self.lnav()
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
            yield compared(f"Every event as {name}", everything, prints)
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
        yield from heading("Command", "Cost", "Times opening", "Bytes for a further event")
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
            yield row(f"`{' '.join(command)}`", cost, f"{cost.seconds / opening.seconds:.2f}", f"{each:.0f}")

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


def compared(job: str, ours: Cost, theirs: Cost | None) -> str:
    if not theirs:
        return row(job, ours, "", "", "")
    return row(job, ours, theirs, *(f"{one / other:.2f}" for one, other in zip(ours, theirs, strict=True)))


def put_in_docs(title: str, table: list[str]) -> None:
    """In the place of the first table under that heading."""
    before, heading_line, rest = DOCS.read_text().partition(f"## {title}\n")
    lines = "".join(line + "\n" for line in table)
    DOCS.write_text(before + heading_line + re.sub(r"(?m)(?:^\|.*\n)+", lambda _: lines, rest, count=1))


def main() -> None:
    tables = {
        "Beside lnav": Bench.beside_lnav,
        "Reports": Bench.beside_opening,
        "Other inputs": Bench.other_inputs,
        "Start-up": Bench.start_up,
    }
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--mb", type=int, default=256, help="at least 64: less may lack the key to be found")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=tables, action="append", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--update-docs", action="store_true", help=f"put the tables in docs/{DOCS.name}")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    bench = Bench(options.mb, options.runs)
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
