"""What the operators mean for one value."""

import operator
from collections.abc import Callable
from typing import Any

import orjson

from cplx.formats.gotext import duration_ms
from cplx.model import UsageError

ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
REGEX_SECONDS = 1.0  # for one record

Test = Callable[[str], bool]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def as_number(text: str) -> float | None:
    """A number, or a duration in milliseconds."""
    try:
        return float(text)
    except ValueError:
        return duration_ms(text)


def text_test(symbol: str, values: tuple[str, ...]) -> Test:
    if symbol == "~":
        return _regex_test(values[0])
    if symbol in ORDERINGS:
        return _ordering_test(ORDERINGS[symbol], values[0])
    wanted = [value.lower() for value in values]
    if symbol == ":":
        return lambda text: wanted[0] in text.lower()
    return lambda text: (text.lower() in wanted) == (symbol == "=")


def _ordering_test(compare: Callable[[float, float], bool], value: str) -> Test:
    limit = as_number(value)
    if limit is None:
        raise UsageError(f"{value!r} is not a number or a duration")
    return lambda text: (number := as_number(text)) is not None and compare(number, limit)


def _regex_test(pattern: str) -> Test:
    import regex  # unlike `re` it can be stopped, but it takes 20 ms to import

    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise UsageError(f"bad regular expression: {error}") from None

    def test(text: str) -> bool:
        try:
            return compiled.search(text, timeout=REGEX_SECONDS) is not None
        except TimeoutError:
            raise UsageError(f"the regular expression took over {REGEX_SECONDS:g} s on one record") from None

    return test
