"""Small inputs in the shapes of public bug reports. Their expected events are model-labelled."""

import gzip
import json

import pytest

from cplx.export.shapes import as_json
from tests.support import DATA, load, matching, parse

CASES = sorted((DATA / "cases").iterdir())
WHOLE = sorted((DATA / "versions").glob("*/*.log*"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    expected = json.loads((case / "expect.json").read_text())
    year = int(expected["args"][1]) if "args" in expected else None
    found = [as_json(event) for event in parse((case / "input.log").read_bytes(), year=year)]
    assert len(found) == len(expected["events"]), expected["about"]
    for event, wanted in zip(found, expected["events"], strict=True):
        assert wanted.pop("message_has", "") in event["message"]
        if "key" in wanted:
            assert event["key"].rstrip("/") == wanted.pop("key").rstrip("/")
        assert {name: event[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("path", WHOLE, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_line_of_a_real_log_is_in_one_event_of_its_component(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    found = parse(data, name="000_042d84ac.txt")
    assert sum(event.lines for event in found) == sum(bool(line.strip()) for line in data.split(b"\n"))
    assert {event.component for event in found} == {path.name.partition(".")[0]}


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "double-spaced": lambda text: text.replace("\n", "\n\n").encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "indented": lambda text: ("    " + text.replace("\n", "\n    ")).encode(),
    "from-a-web-page": lambda text: text.replace(" ", "\xa0").encode(),
    "coloured": lambda text: text.replace("e", "\x1b[01;31m\x1b[Ke\x1b[m\x1b[K").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("name", ["etcd.log", "kube-apiserver.log", "kube-scheduler.log"])
def test_a_file_as_people_save_it(tmp_path, name, save):
    def gist(path):
        return [
            (e.time, e.level, e.duration_ms, e.key, e.message, e.trace, e.lines)
            for e in matching(load(path, year=2026))
        ]

    clean = DATA / "versions" / "goroutine-dump" / name
    (tmp_path / name).write_bytes(save(clean.read_text()))
    assert gist(tmp_path / name) == gist(clean)
