"""Stand-ins for the names of hosts and users, wherever they occur once they are known."""

import re
from collections import Counter
from urllib.parse import quote

from cplx.export.redact.secrets import ESCAPE, QUOTE

# Replacing these would garble the story, and they identify nobody.
_COMMON_WORDS = (
    "etcd|kubelet|kubernetes|kube-(?:apiserver|controller-manager|scheduler|proxy|system)|apiserver|audit"
    "|default|localhost|status|true|false|null|nil|unknown|debug|info|warn|error|fatal|get|list|watch|create"
    "|update|patch|delete|stdout|stderr|tcp|docker|containerd|github\\.com|REDACTED"
)
_PUBLIC = {
    "host": re.compile(
        rf"{_COMMON_WORDS}|[\d.]+|0x\w+|.*:.*|.*\.svc|(?:.*\.)?cluster\.local|.*\bk8s\.io|kubernetes\.default"
    ),
    "user": re.compile(rf"{_COMMON_WORDS}|system:.*|kube-.*|kubernetes-admin|<\w+>"),
}
_WORD = re.compile(rf"{ESCAPE}|([^\W_]+)")
_FIRST_WORD = re.compile(r"[^\W_]+")
# A JSON member's name and a source file's stay, so that the record still reads.
_GOES_ON = re.compile(rf"[^\W_]|{QUOTE}:|\.go:")
_LONGEST_NAME = 512


class Names:
    """Looks names up by their first word: one pattern for all would be compiled anew for each new name."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._lengths: dict[str, list[int]] = {}  # by first word, longest first
        self._counts: Counter[str] = Counter()

    def add(self, kind: str, name: str) -> None:
        """`kind` is `host` or `user`."""
        if name in self._stand_ins or not _FIRST_WORD.search(name) or _PUBLIC[kind].fullmatch(name):
            return
        self._counts[kind] += 1
        stand_in = f"{kind}-{self._counts[kind]}"
        spellings = [name, quote(name, safe="", errors="replace")]
        spellings += [name.replace("\\", "\\" * times) for times in (2, 4)]
        short = name.partition(".")[0]
        if kind == "host" and not short.isalpha() and not _PUBLIC[kind].fullmatch(short):
            spellings.append(short)
        for spelling in spellings:
            self._know(spelling[:_LONGEST_NAME], stand_in)

    def _know(self, name: str, stand_in: str) -> None:
        if first := _FIRST_WORD.search(name):
            name = name[first.start() :]
            self._stand_ins.setdefault(name, stand_in)
            self._lengths[first[0]] = sorted({*self._lengths.get(first[0], ()), len(name)}, reverse=True)

    def replaced(self, text: str) -> str:
        if self._lengths.keys().isdisjoint(_WORD.findall(text)):
            return text
        kept, done = [], 0
        for word in _WORD.finditer(text):
            if word[1] in self._lengths and word.start() >= done and (name := self._name_at(word)):
                kept += [text[done : word.start()], self._stand_ins[name]]
                done = word.start() + len(name)
        return "".join([*kept, text[done:]])

    def _name_at(self, word: re.Match[str]) -> str | None:
        text, start = word.string, word.start()
        for length in self._lengths[word[1]]:
            name = text[start : start + length]
            if name in self._stand_ins and not _GOES_ON.match(text, start + length):
                could_be_a_number = name.isdigit() and len(name) < 7 and text[start - 1 : start] not in '"'
                return None if could_be_a_number else name
        return None
