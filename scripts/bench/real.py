"""Makes large logs from the captures in tests/data and from given files, each repeated under later clocks."""

import csv
import gzip
import io
import json
import re
import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "tests" / "data"
START, STEP = datetime(2026, 1, 1), timedelta(hours=2)

_NODE_CASES = ("fresh-init", "containerd-stopped", "reboot", "upgrade", "kubelet-flag", "second-node-lost")
_CRASHES = ("corrupt-db", "corrupt-wal", "etcd-port", "missing-file", "wrong-ca")
# The date and the hour in each way that these logs write them, and the start of a request's id.
_VARYING = re.compile(
    r"(?P<iso>\d{4}-\d\d-\d\dT\d\d)(?=:)|(?<=[IWEF])(?P<klog>\d{4} \d\d)(?=:)"
    r"|(?P<capnslog>\d{4}-\d\d-\d\d \d\d)(?=:)|(?P<go>\d{4}/\d\d/\d\d \d\d)(?=:)"
    r"|(?P<syslog>\b[A-Z][a-z]{2} [ \d]\d \d\d)(?=:)"
    r"|(?<=\()(?P<trace>\d\d-\w{3}-\d{4} \d\d)(?=:)|(?:(?<=auditID\":\")|(?<=audit-id:))(?P<id>[0-9a-f]{4})"
)
_LAYOUTS = {
    "iso": "%Y-%m-%dT%H",
    "klog": "%m%d %H",
    "capnslog": "%Y-%m-%d %H",
    "go": "%Y/%m/%d %H",
    "syslog": "%b %d %H",
    "trace": "%d-%b-%Y %H",
}
_SYSLOG = re.compile(r"(\S+) (\S+) ([^\s\[:]+)(?:\[(\d+)\])?: (.*)")

Capture = dict[str, str]  # the text of each file, by its name


def _node(pattern: str) -> list[Capture]:
    """The files of the lab node's captures, each named by the pattern's group."""
    captures = []
    for case in _NODE_CASES:
        with tarfile.open(DATA / "node" / case / "trees.tar.xz") as archive:
            found = ((re.fullmatch(pattern, member.name), member) for member in archive if member.isfile())
            capture: Capture = {}
            for match, member in found:
                if match:
                    name = f"{match[1]}.log"
                    capture[name] = capture.get(name, "") + archive.extractfile(member).read().decode()
            captures += [capture] if capture else []
    return captures


def _faults(cases: tuple[str, ...], pattern: str = "*.log*") -> list[Capture]:
    def text(path: Path) -> str:
        return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()

    folders = (DATA / "faults" / case for case in cases)
    return [{path.name.removesuffix(".gz"): text(path) for path in one.glob(pattern)} for one in folders]


def _rounds(captures: list[Capture]) -> Iterator[Capture]:
    """The captures in turn, without end. Each begins a step after the one before."""
    firsts = [re.search(r"\d{4}-\d\d-\d\dT\d\d", "".join(one.values()))[0] for one in captures]
    for number, (capture, first) in enumerate(cycle(zip(captures, firsts, strict=True))):
        began = datetime.strptime(first, _LAYOUTS["iso"])
        moved = partial(_moved, {}, began, START + number * STEP - began, number)
        yield {name: _VARYING.sub(moved, text) for name, text in capture.items()}


def _moved(
    known: dict[str, str], began: datetime, shift: timedelta, number: int, match: re.Match[str]
) -> str:
    if match["id"]:
        return f"{number % 0x10000:04x}"
    if match[0].startswith("0001"):  # Go's zero time
        return match[0]
    if match[0] not in known:
        known[match[0]], layout = match[0], _LAYOUTS[match.lastgroup]
        with suppress(ValueError):  # Other text may look like a date.
            hour = datetime.strptime(match[0], layout)
            hour = hour if "%Y" in layout else hour.replace(year=began.year)
            known[match[0]] = f"{hour + shift:{layout}}"
    return known[match[0]]


def _journal_entries(capture: Capture) -> Iterator[dict[str, str]]:
    """With the fields that journald adds. Their order changes from entry to entry, as in its JSON."""
    for number, line in enumerate(_SYSLOG.finditer(capture["syslog.log"])):
        time, host, program, pid, message = line.groups("0")
        micros = str(round(datetime.strptime(time, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() * 1e6))
        machine, unit = "9a27371fd9e84ed68d7a7d98f5406f13", f"{program}.service"
        fields = [
            *(("__REALTIME_TIMESTAMP", micros), ("__MONOTONIC_TIMESTAMP", micros[6:]), ("MESSAGE", message)),
            *(("_HOSTNAME", host), ("SYSLOG_IDENTIFIER", program), ("_COMM", program), ("_PID", pid)),
            *(("PRIORITY", "6"), ("SYSLOG_FACILITY", "3"), ("_UID", "0"), ("_GID", "0")),
            *(
                (name, machine)
                for name in ("_BOOT_ID", "_MACHINE_ID", "_STREAM_ID", "_SYSTEMD_INVOCATION_ID")
            ),
            *(("_EXE", f"/usr/bin/{program}"), ("_CMDLINE", f"/usr/bin/{program}"), ("_TRANSPORT", "stdout")),
            *(("_SYSTEMD_UNIT", unit), ("_SYSTEMD_CGROUP", f"/system.slice/{unit}")),
        ]
        turn = number * 7 % len(fields)
        cursor = f"s={machine};i={number:x};b={machine};m={int(micros[6:]):x};t={int(micros):x}"
        yield dict([("__CURSOR", cursor), *fields[turn:], *fields[:turn]])


def _as_journal_json(capture: Capture) -> Capture:
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in _journal_entries(capture))
    return {"journal.json": "".join(lines)}


def _as_journal_export(capture: Capture) -> Capture:
    entries = ("".join(map("{}={}\n".format, one, one.values())) + "\n" for one in _journal_entries(capture))
    return {"journal.export": "".join(entries)}


def _as_csv(capture: Capture) -> Capture:
    """As CloudWatch Logs Insights exports it."""
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    for name, log in capture.items():
        stream = f"{name.removesuffix('.log')}-{'0123456789abcdef' * 2}"
        for time, message in re.findall(r"(?m)^(\S{23})\S* std... F (.*)", log):
            table.writerow((time.replace("T", " "), message, stream))
    return {"insights.csv": text.getvalue()}


def _as_dump(capture: Capture) -> Capture:
    """As `kubectl cluster-info dump` prints the logs of pods."""
    sections = []
    for name, log in capture.items():
        container = re.sub(r"(?:-\d)?\.log", "", name)
        title = f"logs for container {container} of pod kube-system/{name.removesuffix('.log')}-cp1 ====\n"
        sections.append(f"==== START {title}{log}==== END {title}")
    return {"dump.txt": "".join(sections)}


class Kind(NamedTuple):
    captures: Callable[[], list[Capture]]
    word: str  # is on some of its lines, and on no record twice
    rewritten: Callable[[Capture], Capture] = dict
    header: str = ""
    size: float = 1  # times the benchmark's


_JOURNAL = partial(_node, r"tree/var/log/(syslog)")
_PODS = partial(_node, r"tree/var/log/pods/kube-system_[^/]+/(etcd|kube-[a-z-]+)/\d+\.log")
_CRASHING = partial(_faults, _CRASHES, "[ek]*.log*")
_NODE_WORD, _POD_WORD = "Attempting to register node", "starting an etcd server"
OUTAGES, AUDIT = "An outage every two hours", "An audit log"
KINDS = {
    "A node's pods": Kind(_PODS, _POD_WORD),
    "A node's journal": Kind(_JOURNAL, _NODE_WORD),
    "The journal as JSON": Kind(_JOURNAL, _NODE_WORD, _as_journal_json),
    "The journal's export format": Kind(_JOURNAL, _NODE_WORD, _as_journal_export),
    "Crashes, with stacks": Kind(_CRASHING, _POD_WORD),
    "A cluster-info dump": Kind(_CRASHING, _POD_WORD, _as_dump),
    "CSV": Kind(_PODS, _POD_WORD, _as_csv, "@timestamp,@message,@logStream\n"),
    OUTAGES: Kind(partial(_faults, ("quorum-lost",)), "lost leader"),
    AUDIT: Kind(partial(_faults, ("noisy",), "audit.log*"), "/readyz", size=4),
}


def _build(folder: Path, name: str, megabytes: int) -> tuple[str, ...]:
    """A folder that is complete is used again."""
    kind, done = KINDS[name], folder / "done"
    if not done.exists():
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        rounds, begun, written = _rounds(kind.captures()), set(), 0
        while written < megabytes * kind.size * 1e6:
            for file, text in kind.rewritten(next(rounds)).items():
                with (folder / "logs" / file).open("a" if file in begun else "w") as out:
                    written += out.write(text if file in begun else kind.header + text)
                begun.add(file)
        done.touch()
    return tuple(sorted(map(str, (folder / "logs").iterdir())))


def build_all(work: Path, megabytes: int) -> dict[str, tuple[str, ...]]:
    """The files of each kind."""
    folders = [work / f"real-{megabytes}" / re.sub(r"\W+", "-", name) for name in KINDS]
    with ProcessPoolExecutor() as pool:
        return dict(zip(KINDS, pool.map(partial(_build, megabytes=megabytes), folders, KINDS), strict=True))


def repeated(log: Path, work: Path, megabytes: int) -> Path:
    """Writes any log again and again, each time a day later."""
    large, text = work / "repeated" / log.parent.name / log.name, log.read_bytes().decode("latin-1")
    large.parent.mkdir(parents=True, exist_ok=True)
    with large.open("wb") as out:
        for number in range(max(1, megabytes * 10**6 // len(text))):
            moved = partial(_moved, {}, START, timedelta(days=number), number)
            out.write(_VARYING.sub(moved, text).encode("latin-1"))
    return large
