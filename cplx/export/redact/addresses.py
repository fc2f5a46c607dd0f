"""Stand-ins for IP addresses, from ranges that are never routed."""

import ipaddress
import re

_FIRST = {4: ipaddress.ip_address("198.18.0.0"), 6: ipaddress.ip_address("2001:db8::")}

# An escape such as `\n` or `%20` ends in a letter or digit, but no word goes on after it.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00[0-9a-f]{2})"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = re.compile(
    rf"(?=\d{{1,3}}\.\d)(?:(?<![\dv%])(?<!\d\.)|{_AFTER_ESCAPE})(?:{_OCTET}\.){{3}}{_OCTET}(?!\d|\.\d)",
    re.ASCII,
)
_GROUP, _COLON = "[0-9a-fA-F]{1,4}", "(?::|%3A)"
_IPV6 = re.compile(
    rf"(?=[0-9a-fA-F]{{1,4}}[:%])(?:(?<![^\W_])(?<!%)|{_AFTER_ESCAPE}){_GROUP}"
    rf"(?:(?:{_COLON}{_GROUP}){{7}}|(?:{_COLON}{_GROUP}){{0,6}}{_COLON}{{2}}(?:{_GROUP}(?:{_COLON}{_GROUP}){{0,5}})?)"
    r"(?![^\W_])"
)
# Searching for a fixed first character is many times quicker than for the addresses themselves.
_SIGN_OF_IPV4 = re.compile(r"\.\d{1,3}\.\d{1,3}\.\d")
_SIGN_OF_IPV6 = re.compile(rf":(?::|(?:{_GROUP}:){{6}})")


class Addresses:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def replaced(self, text: str) -> str:
        if _SIGN_OF_IPV4.search(text):
            text = _IPV4.sub(self._stand_in, text)
        return _IPV6.sub(self._stand_in, text) if "%3A" in text or _SIGN_OF_IPV6.search(text) else text

    def _stand_in(self, match: re.Match[str]) -> str:
        if known := self._stand_ins.get(match[0]):
            return known
        try:
            address = ipaddress.ip_address(match[0].replace("%3A", ":"))
        except ValueError:
            return match[0]
        if address.is_loopback or address.is_unspecified:
            return match[0]
        following = _FIRST[address.version] + len(self._stand_ins) + 1
        return self._stand_ins.setdefault(str(address), str(following))
