"""Removes what no stand-in can replace: credentials, and the bodies of requests."""

import re
from functools import reduce

REMOVED = "REDACTED"
# A quote, under as many layers of escaping as envelopes add.
QUOTE = r'\\{0,15}"'
# An escape such as `\n` or `%2F` is no part of the word after it.
ESCAPE = r"\\(?:[nrt]|u00[0-9a-f]{2})|%[0-9A-F]{2}"

_BODY_NAMES = ("requestObject", "responseObject", "extra")
_BODIES = [
    re.compile(rf'"(?:{"|".join(_BODY_NAMES)})({QUOTE}) ?: ?(?=[\[{{])'),
    re.compile(rf" Body(?:: |{QUOTE} body={QUOTE})()(?=[\[{{])"),  # client-go at -v=8
]
_STRUCTURE = re.compile(r'\\+"?|["\[\]{}]')

_PASSWORDS = ("password", "passwd", "passphrase", "key-data")
_NAMES = (
    *_PASSWORDS,
    "token",
    "secret",
    "api[_-]?key",
    "access[_-]?key",
    "secret[_-]?key",
    "private[_-]?key",
)
_SECRET_NAME = re.compile(rf"(?i)(?:{'|'.join(_NAMES)}|authorization)$")
_BARE = r"""[^\s"\\&,\]{}\[]"""
_VALUE = rf'(?:(?:=|{QUOTE}: ?){QUOTE}([^"\\\n]+)|=({_BARE}{{4,}}))'
# The secret is the last group that matched, or else all. These search lower-case text, and each begins with
# fixed text, which Python finds many times quicker than an alternative.
_CREDENTIALS = [
    re.compile(pattern)
    for pattern in (
        *(name + _VALUE for name in _NAMES),
        *(rf"{name}: ({_BARE}{{4,}})" for name in _PASSWORDS),
        rf"--(?:password|token) ({_BARE}{{4,}})",
        r"token: (?=[\w.-]{0,40}\d)([\w.+/=-]{12,})",
        rf"bearer(?: |%20)(?!token\b)({_BARE}{{4,}})",
        rf"authorization(?:{QUOTE})?[:=] ?\[?(?:{QUOTE})?(?:basic|token) ({_BARE}+)",
        r'://[^/\s:@"]{0,256}:([^/\s"]{1,256})@',
        r':([^\s:"]{1,256})@tcp\(',  # kine's MySQL address
        r"eyj[\w-]{8,512}\.[\w-]{8,}\.[\w-]*",
        r"k10[0-9a-f]{64}::[\w:]+",
        r"sha256~[\w-]{20,}",
        r"akia[a-z0-9]{16}\b",
        r"gh[opsu]_\w{30,}",
        r"-----begin [a-z ]{0,20}private key-----[\w+/=\s\\]*(?:-----end [a-z ]{1,40}-----)?",
    )
]
# After a slash it is the name of an Event.
_BOOTSTRAP_TOKEN = re.compile(r"(?<![\w/])(?=[a-z.]{0,22}\d)[a-z0-9]{6}\.[a-z0-9]{16}(?![\w.-])")
_END_OF_BOOTSTRAP_TOKEN = re.compile(r"\.[a-z0-9]{16}")


def is_secret(name: str, value: object) -> bool:
    """Whether this field goes as a whole."""
    if isinstance(value, dict | list):
        return name in _BODY_NAMES
    return isinstance(value, str) and bool(value) and bool(_SECRET_NAME.search(name))


def without_secrets(text: str) -> str:
    text = _without_credentials(reduce(_without_bodies, _BODIES, text))
    return _BOOTSTRAP_TOKEN.sub(REMOVED, text) if _END_OF_BOOTSTRAP_TOKEN.search(text) else text


def _without_credentials(text: str) -> str:
    lowered = text.replace("\u0130", "I").lower()  # the one letter that would become two
    matches = [
        match for pattern in _CREDENTIALS if pattern.search(lowered) for match in pattern.finditer(lowered)
    ]
    kept, at = [], 0
    for start, end in sorted(match.span(match.lastindex or 0) for match in matches):
        if start >= at:
            kept += [text[at:start], REMOVED]
        at = max(at, end)
    return "".join([*kept, text[at:]])


def _without_bodies(text: str, opening: re.Pattern[str]) -> str:
    kept, at = [], 0
    while body := opening.search(text, at):
        kept += [text[at : body.end()], body[1], REMOVED, body[1]]
        at = _end_of_value(text, body.end())
    return "".join([*kept, text[at:]])


def _end_of_value(text: str, start: int) -> int:
    """Where a JSON object or array closes, however often it was escaped; the text's end if it is cut."""
    depth, quote_length, in_string = 0, 0, False
    for found in _STRUCTURE.finditer(text, start):
        token = found[0]
        if token[-1] == '"':
            quote_length = quote_length or len(token)
            in_string ^= len(token) % (2 * quote_length) == quote_length
        elif not in_string and token[0] != "\\":
            depth += 1 if token in "[{" else -1
            if not depth:
                return found.end()
    return len(text)
