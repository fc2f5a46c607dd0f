"""Replays the records of sample_logs/ with fresh times, ids and names, the same bytes on every run."""

import gzip
import random
import re
import shutil
import uuid
from datetime import datetime, timedelta
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[2] / "sample_logs"
START, SPAN = datetime(2026, 7, 1), timedelta(days=1)
CONTROL_PLANE = {
    **{f"etcd-{number}.log": "etcd.log" for number in (1, 2)},
    **{f"kube-apiserver-{number}.log": "kube-apiserver.log" for number in (1, 2)},
    "kube-controller-manager.log": "kube-controller-manager.log",
}
CRI, JOURNAL = "{iso}123Z stderr F ", "{iso}+0000 cp-1 k3s[812]: "
AUDIT = {"audit.log": "audit.log.gz"}

_VARIABLES = (
    (r'(?<="requestReceivedTimestamp":")[^"]+', "{received}Z"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "{iso}Z"),
    (r"(?<=^[IWEF])\d{4} [\d:.]+", "{klog}"),
    (r"\(\d\d-\w{3}-\d{4} [\d:.]+\)", "({date} {clock})"),
    (r"\(\d\d:\d\d:\d\d\.\d{3}\)", "({clock})"),
    (r"(?<=race\[)\d+", "{trace}"),
    (r'(?:(?<=audit-id:)|(?<="auditID":"))[0-9a-f-]{36}', "{audit}"),
    (r'(?<="resourceVersion":")\d+', "{version}"),
    (r"\bshop\b", "{namespace}"),
)


def _templates(name: str) -> list[str]:
    data = (SAMPLES / name).read_bytes()
    text = (gzip.decompress(data) if name.endswith(".gz") else data).decode()
    records = re.split(r"\n(?=[IWEF]\d{4} |\{)", text.rstrip().replace("{", "{{").replace("}", "}}"))
    records = [record for record in records if not re.search(r"\n\d{4}/", record)]  # gRPC's have fixed dates
    for pattern, field in _VARIABLES:
        records = [re.sub(pattern, field, record) for record in records]
    return records


def _write(sample: str, target: Path, size: int, prefix: str) -> int:
    rng, records = random.Random(target.name), _templates(sample)
    written = count = 0
    with target.open("wb") as out:
        while written < size:
            now = START + SPAN * (written / size)
            iso = now.isoformat(timespec="microseconds")
            took = timedelta(seconds=rng.uniform(0.5, 2) if rng.random() < 0.1 else 0.003)
            text = records[count % len(records)].format(
                iso=iso,
                received=(now - took).isoformat(timespec="microseconds"),
                klog=f"{iso[5:7]}{iso[8:10]} {iso[11:]}",
                date=f"{iso[8:10]}-Jul-{iso[:4]}",
                clock=iso[11:23],
                trace=rng.randrange(1 << 31),
                audit=uuid.UUID(int=rng.getrandbits(128)),
                version=count,
                namespace=f"team-{rng.randrange(1500)}",
            )
            if prefix:
                text = re.sub("(?m)^", prefix.format(iso=iso), text)
            written += out.write(text.encode() + b"\n")
            count += 1
    return count


def build(folder: Path, samples: dict[str, str], megabytes: int, prefix: str = "") -> tuple[list[str], int]:
    """The files and their number of events. A folder that is complete is used again."""
    counted = folder / "events"
    if not counted.exists():
        folder.mkdir(parents=True, exist_ok=True)
        size = megabytes * 10**6 // len(samples)
        counted.write_text(
            str(sum(_write(sample, folder / name, size, prefix) for name, sample in samples.items()))
        )
    return [str(folder / name) for name in samples], int(counted.read_text())


def gzipped(path: str) -> str:
    target = Path(path + ".gz")
    if not target.exists():
        draft = target.with_suffix(".part")
        with open(path, "rb") as plain, gzip.open(draft, "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)
        draft.rename(target)
    return str(target)
