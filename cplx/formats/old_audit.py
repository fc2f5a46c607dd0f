"""Recognises audit events from before a given time, at a tenth of the cost of indexing them."""

from datetime import datetime, timedelta
from functools import partial

import numpy as np

from cplx.arrays import Array
from cplx.formats.vector.lines import where_true
from cplx.sources.base import Unwanted

_OPENING = b'{"kind":"Event","apiVersion":"audit.k8s.io/'
_NAME = b',"stageTimestamp":"'
_NAME_WORD = int.from_bytes(_NAME[:8], "little")
_TIME_BYTES = len("2026-03-14T09:26:54.305000")  # as the API server writes it, followed by `Z`
_MEMBER_BYTES = len(_NAME) + _TIME_BYTES
_COMMON_BITS = 255 ^ ord("\n") ^ ord("Z")


def audit_events_before(time: int) -> Unwanted:
    moment = datetime(1970, 1, 1) + timedelta(microseconds=max(0, time))
    return Unwanted(_OPENING, partial(_count, moment.isoformat(timespec="microseconds").encode()))


def _count(limit: bytes, lines: memoryview) -> int:
    """The number of lines if each is an audit event with exactly one time, which is earlier; else 0."""
    values = np.frombuffer(lines, np.uint8)

    def texts(places: Array, width: int) -> Array:
        return np.ndarray((len(lines) - width + 1,), f"S{width}", lines, strides=(1,))[places]

    def all_have(places: Array, literal: bytes) -> bool:
        return texts(places, len(literal)).tobytes() == literal * len(places)

    # One pass finds both the newlines and the `Z` after each time, along with two rare bytes.
    marks = where_true(0, len(values), lambda first, last: values[first:last] & _COMMON_BITS == ord("\n"))
    found = values.take(marks)
    ends, members = marks.compress(found == ord("\n")), marks.compress(found == ord("Z")) - _MEMBER_BYTES
    starts = np.append(0, ends[:-1] + 1)
    if (ends - starts).min() < _MEMBER_BYTES or not all_have(starts, _OPENING):
        return 0
    members = members.compress(texts(np.maximum(members, 0), 8).view("<u8") == _NAME_WORD)
    if len(members) != len(ends) or ((members < starts) | (members > ends)).any():
        return 0
    are_early = all_have(members, _NAME) and (texts(members + len(_NAME), _TIME_BYTES) < limit).all()
    return len(ends) if are_early else 0
