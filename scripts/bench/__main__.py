"""Times cplx beside lnav, jq and ripgrep on a corpus made from sample_logs/, and checks its results.

Time is the best of several runs with a warm page cache; memory is the peak proportional set size of the
process tree, in a run of its own. A tool that is neither on PATH nor named by $LNAV is left out.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import corpus

WORK = Path(tempfile.gettempdir()) / "cplx-bench"
OUT = WORK / "out"
CPLX, LNAV = os.environ.get("CPLX", "cplx"), os.environ.get("LNAV", "lnav")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def start(command: list[str]) -> subprocess.Popen[bytes]:
    with OUT.open("wb") as out:
        quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, stdout=out, env=os.environ | {"HOME": str(WORK)}, **quiet)


def kilobytes(pid: int) -> int:
    """With its children, and with shared pages counted once."""
    try:
        own = re.search(r"\nPss: *(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return (int(own[1]) if own else 0) + sum(kilobytes(int(child)) for child in children)


def measure(command: list[str], runs: int) -> Cost:
    child, peak, times = start(command), 0, []
    while child.poll() is None:
        peak = max(peak, kilobytes(child.pid))
        time.sleep(0.01)
    for _ in range(runs):
        began = time.perf_counter()
        if start(command).wait():
            sys.exit(f"failed: {' '.join(command[:2])}")
        times.append(time.perf_counter() - began)
    return Cost(min(times), max(peak, 1) / 1024)


def occurrences(pattern: bytes, *paths: str | Path) -> int:
    compiled, count = re.compile(pattern), 0
    for path in paths:
        with open(path, "rb") as file:
            count += sum(1 for line in file if compiled.search(line))
    return count


class Table:
    def __init__(self, runs: int) -> None:
        self.runs = runs
        print("| Job | cplx | Beside | Its cost | Time ratio | Memory ratio |\n" + "| --- " * 6 + "|")

    def row(self, job, arguments, check, *rivals) -> Cost:
        """A rival is a name with a command, or with a cost that is already known."""
        ours = measure([CPLX, *arguments], self.runs)
        if not check():
            sys.exit(f"wrong result: {job}")
        cells = f"| {job} | {ours.seconds:.2f} s, {ours.megabytes:.0f} MB |"
        rivals = [
            (name, rival) for name, rival in rivals if isinstance(rival, Cost) or shutil.which(rival[0])
        ]
        for name, rival in rivals:
            theirs = rival if isinstance(rival, Cost) else measure(rival, self.runs)
            ratios = f"{ours.seconds / theirs.seconds:.2f} | {ours.megabytes / theirs.megabytes:.2f}"
            print(
                f"{cells} {name} | {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB | {ratios} |", flush=True
            )
            cells = "| | |"
        if not rivals:
            print(cells + " |" * 4, flush=True)
        return ours


def report():
    return json.loads(OUT.read_bytes())


def counts(events: int):
    return lambda: sum(source["events"] for source in report()) == events


def keeps_all(pattern: bytes, files: list[str]):
    return lambda: occurrences(pattern, OUT) == occurrences(pattern, *files) > 0


def control_plane(table: Table, megabytes: int) -> tuple[Cost, int]:
    files, events = corpus.build(WORK / f"{megabytes}", corpus.CONTROL_PLANE, megabytes)
    raw, lnav_opens = ["export", "--format", "raw", *files], ("lnav", [LNAV, "-n", "-q", *files])

    def lnav(command: str):
        return "lnav", [LNAV, "-n", "-c", command, *files]

    opening = table.row(f"open {events:,} events", ["sources", "--json", *files], counts(events), lnav_opens)
    for name, prefix in (("CRI", corpus.CRI), ("journalctl", corpus.JOURNAL)):
        wrapped, fewer = corpus.build(WORK / f"{megabytes}-{name}", corpus.CONTROL_PLANE, megabytes, prefix)
        rival = "lnav", [LNAV, "-n", "-q", *wrapped]
        table.row(f"open, with {name}'s prefix", ["sources", "--json", *wrapped], counts(fewer), rival)
    warnings = keeps_all(rb'^(?:[WEF]\d{4} |\{"level":"(?:warn|error))', files)
    table.row("export warnings and worse", [*raw, "-l", "warn"], warnings, lnav(":set-min-log-level warning"))
    ripgrep = "ripgrep", ["rg", "-iFN", "credentials-7", *files]
    found = keeps_all(b"credentials-7", files)
    table.row("text search", [*raw, "-q", "credentials-7"], found, lnav(":filter-in credentials-7"), ripgrep)
    fuzzy = ["keys", "team-77 credentails", "--json", *files]
    table.row(
        "fuzzy key search", fuzzy, lambda: "team-77/credentials" in report()[0]["key"], ("opening", opening)
    )
    for command in (["top"], ["top", "--by", "pattern"], ["explain"]):
        table.row(" ".join(command), [*command, "--json", *files], report, ("opening", opening))
    return opening, events


def audit(table: Table, megabytes: int, opening: Cost) -> None:
    (log,), events = corpus.build(WORK / f"{megabytes}-audit", corpus.AUDIT, megabytes)
    plain = table.row("open an audit log", ["sources", "--json", log], counts(events), ("opening", opening))
    by_user = ["export", "--format", "raw", log, "-q", "user=config-sync"]
    jq = "jq", ["jq", "-c", 'select(.user.username == "config-sync")', log]
    table.row("audit log by user", by_user, keeps_all(b'"username":"config-sync"', [log]), jq)
    packed = corpus.gzipped(log)
    unpacking = measure(["sh", "-c", 'gzip -dc "$0" >/dev/null', packed], table.runs)
    both = "plain + gzip -dc", Cost(plain.seconds + unpacking.seconds, plain.megabytes)
    table.row("audit log, gzipped", ["sources", "--json", packed], counts(events), both)
    last_hour = ["export", "--format", "raw", log, "--since", "2026-07-01 23:00"]
    check = keeps_all(b'"stageTimestamp":"2026-07-01T23', [log])
    table.row("audit log, last of 24 hours", last_hour, check, ("all of it", plain))


def tenfold(table: Table, megabytes: int, opening: Cost, events: int) -> None:
    files, more = corpus.build(WORK / f"{10 * megabytes}", corpus.CONTROL_PLANE, 10 * megabytes)
    large = table.row(
        "open ten times as much", ["sources", "--json", *files], counts(more), ("opening", opening)
    )
    each = (large.megabytes - opening.megabytes) * 2**20 / (more - events)
    print(f"\n{each:.0f} bytes for each further event")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--mb", type=int, default=256, help="at least 64: less may lack the key to be found")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tenfold", action="store_true", help="also ten times the data")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    table = Table(options.runs)
    opening, events = control_plane(table, options.mb)
    audit(table, options.mb, opening)
    if options.tenfold:
        tenfold(table, options.mb, opening, events)
    print(f"\nThe corpus stays in {WORK}.")


main()
