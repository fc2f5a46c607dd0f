"""EKS control planes in CloudWatch: `aws logs tail`, the JSON of `aws logs`, and the consoles' CSV."""

import re

import orjson

from cplx.formats.clocks import ISO
from cplx.formats.envelopes.kinds import FurtherLines, JsonWrapper, Label, Layout, Prefix
from cplx.formats.text import RECORD_OPENING, loosely, repair

_STREAM = r"[a-z][a-z0-9-]*-[0-9a-f]{32}"
_GROUP = r"(?:[0-9]+:)?/aws/eks/([^/]+)/cluster"
_HEX = "0123456789abcdef" * 2

_CELL = r'(?:"[^"]*(?:""[^"]*)*"|[^",]*)'
# With a fraction or a zone: `09:26:54,305 ERROR` is no row.
_TIME = r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+Z?|Z)|1[0-9]{12})"
# The time may come after a message of several lines.
_ROW = (
    rf'(?!\{{")(?:"?{_TIME}"?,|(?:{_CELL},){{1,8}}?"?{_TIME}"?(?:,|\s*$)'
    rf'|(?:[\w:/.-]*,){{0,8}}"(?:{RECORD_OPENING}|panic: )[^"]*(?:""[^"]*)*$)'
)


def _label(stream: str, group: str = "") -> Label:
    cluster = re.fullmatch(_GROUP, group)
    program = stream.rpartition("-")[0] if re.fullmatch(_STREAM, stream) else None
    return Label(f"{group} {stream}", program=program, cluster=cluster[1] if cluster else None)


class _Row:
    """A row says by its content what each cell is, so it needs no header, which an export would lack."""

    def __init__(self) -> None:
        self.is_complete = False
        self._lines: list[str] = []
        self._quotes = 0

    def take(self, line: bytes) -> bool:
        text = repair(loosely(line))
        if self._lines and re.match(f"{_TIME},", text):  # the row before was cut short
            return False
        self._lines.append(text)
        self._quotes += text.count('"')
        self.is_complete = self._quotes % 2 == 0
        return True

    def as_json(self) -> str | None:
        cells = re.findall(f"(?:^|,)({_CELL})", "\n".join(self._lines).strip() + '"' * (self._quotes % 2))
        entry: dict[str, str] = {}
        others = []
        for cell in (one[1:-1].replace('""', '"') if one.startswith('"') else one for one in cells):
            named = (("@timestamp", _TIME), ("@logStream", _STREAM), ("@log", _GROUP))
            if name := next((name for name, pattern in named if re.fullmatch(pattern, cell)), None):
                entry.setdefault(name, cell)
            else:
                others.append(cell)
        records = [cell for cell in others if re.match(RECORD_OPENING, cell)]
        is_insights = "@logStream" in entry or len(others) == 1
        if "@timestamp" not in entry or not (records or (others and is_insights)):
            return None
        if " " in entry["@timestamp"] and not entry["@timestamp"].endswith("Z"):
            entry["@timestamp"] += "Z"
        return orjson.dumps(entry | {"@message": max(records or others, key=len)}).decode()


TAIL = Prefix(
    "aws-tail",
    rf"(?P<clock>{ISO}) (?P<stream>{_STREAM})(?: |$)",
    label=_label,
    further_lines=FurtherLines.BARE,
    samples=(f"2026-03-14T09:26:54.000000+00:00 etcd-{_HEX} {{line}}",),
)
JSON = JsonWrapper(
    "cloudwatch",
    payload=["message", "@message"],
    marks=["logStreamName", "logStream", "ingestionTime", "@message"],
    time=["timestamp", "@timestamp"],
    fields={"stream": ["logStreamName", "logStream", "@logStream"], "group": ["@log", "logGroup"]},
    label=_label,
    samples=(f'{{"logStreamName":"etcd-{_HEX}","timestamp":1773480414000,"message":"{{json}}"}}',),
)
CSV = Layout(
    "csv",
    _ROW,
    _Row,
    rewrites=True,
    samples=(
        f'2026-03-14 09:26:54.305,"{{csv}}",etcd-{_HEX}',
        f'etcd-{_HEX},"{{csv}}",2026-03-14 09:26:54.305',
        '1773480414305,"{csv}"',
    ),
)
