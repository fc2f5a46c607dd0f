"""How a rule describes a line that it knows."""

import re
from dataclasses import dataclass
from functools import cached_property

from cplx.formats.gotext import plain_part, usually_plain_part

SHORTEST_KEYWORD = 3
_NUMBER = re.compile(r"(?<![\w{,])\d+(?![\w},])")


@dataclass(frozen=True, eq=False)
class Line:
    """A line that holds one of `phrases` as whole words, in any case. The rest are regular expressions."""

    phrases: tuple[str, ...]
    also: str = ""
    unless: str = ""
    culprit: str = ""  # its first group that matches names the culprit

    def match(self, text: str) -> str | None:
        """The culprit, "" if the text names none, or None if it is not this line."""
        if not self._phrase.search(text) or (self.also and not _search(self.also, text)):
            return None
        if self.unless and _search(self.unless, text):
            return None
        named = _search(self.culprit, text) if self.culprit else None
        return next(filter(None, named.groups()), "") if named else ""

    @cached_property
    def _phrase(self) -> re.Pattern[str]:
        whole = (
            r"\b" * phrase[0].isalnum()
            + r"\s".join(map(re.escape, phrase.split(" ")))
            + r"\b" * phrase[-1].isalnum()
            for phrase in self.phrases
        )
        return re.compile("|".join(whole), re.IGNORECASE)

    @cached_property
    def keywords(self) -> list[bytes]:
        """Of each phrase, the longest part that no envelope escapes."""
        return [_keyword(phrase).lower().encode() for phrase in self.phrases]

    @property
    def depends_on_numbers(self) -> bool:
        has_digit = any(map(str.isdigit, "".join(self.phrases)))
        return has_digit or any(map(_NUMBER.search, (self.also, self.unless)))


def line(*phrases: str, also: str = "", unless: str = "", culprit: str = "") -> Line:
    return Line(phrases, also, unless, culprit)


def _keyword(phrase: str) -> str:
    plain = plain_part(phrase)
    return plain if len(plain) >= SHORTEST_KEYWORD else usually_plain_part(phrase)


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
