"""A block's lines as arrays, and the ways to read many places of it at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, reduce
from operator import iand

import numpy as np
import stringzilla

from cplx.arrays import Array, Mask

WIDEST_WINDOW = 512

_PADDING = 2 * WIDEST_WINDOW  # lets every read run past the last line
_PORTION = 2048
_BYTES_AT_ONCE = 1 << 18  # the temporary arrays then stay in the processor's cache
_SAMPLE_BYTES = 2048  # tell which bytes of a needle are rare
_FEW, _RARE = 32, 1500  # a needle is rare if it comes once in so many bytes
_LOWER_CASE = bytes(range(256)).lower()
_CONTROLS = bytes(range(1, ord(" "))).replace(b"\n", b"")
_ONE = np.uint64(1)
_HIGH_BITS = np.uint64(0x8080808080808080)
#: Keeps the first n bytes of a word.
FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


class Lines:
    def __init__(self, data: bytes) -> None:
        self.data = data + bytes(_PADDING - len(data) % 8)
        self.bytes = np.frombuffer(self.data, np.uint8)
        #: The eight bytes from each position, as one little-endian number.
        self.words: Array = np.ndarray((len(self.data) - 7,), "<u8", self.data, strides=(1,))
        controls = where_true(0, len(data), lambda first, last: self.bytes[first:last] < ord(" "))
        is_newline = self.bytes.take(controls) == ord("\n")
        #: The places of all control characters but the newline.
        self.controls, self.ends = controls.compress(~is_newline), controls.compress(is_newline)
        if not data.endswith(b"\n"):
            self.ends = np.append(self.ends, len(data))
        self.starts = np.concatenate(([0], self.ends[:-1] + 1))
        self._holding: dict[bytes, Array] = {}

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def text_ends(self) -> Array:
        """As `ends`, but before a carriage return."""
        found: Array = self.ends - (self.bytes.take(self.ends - 1) == ord("\r"))
        return found

    def window(self, at: Array, width: int) -> Array:
        """A row of `width` bytes for each position."""
        windows: Array = np.ndarray((len(self.data) - width + 1,), f"V{width}", self.data, strides=(1,))
        return windows[at].view(np.uint8).reshape(-1, width)

    def padded(self, at: Array, lengths: Array, width: int) -> Array:
        """A row of 32-bit words for each span, filled up to `width` bytes with zeros."""
        words = self.window(at, width).view(np.uint32)
        words &= _first_bytes_of_row(width).take(lengths, axis=0, mode="clip")
        return words

    def find(self, at: Array, literal: bytes, within: int) -> Array:
        """Where these one or two bytes next come; the position itself if that is out of reach."""
        width = max(64, within + len(literal) - 1)
        if len(at) > (step := 2 * _BYTES_AT_ONCE // width):
            parts = [
                self.find(at[first : first + step], literal, within) for first in range(0, len(at), step)
            ]
            return np.concatenate(parts)
        values = self.window(at, width).ravel()
        is_hit = values == literal[0]
        if len(literal) > 1:
            is_hit[:-1] &= values[1:] == literal[1]
        if width > 64:
            distances = is_hit.reshape(-1, width).argmax(axis=1)
        else:  # counting the zeros below a row's lowest bit takes a third of the time of `argmax`
            bits = np.packbits(is_hit, bitorder="little").view(np.uint64)
            distances = np.bitwise_count(~bits & (bits - _ONE))
        found: Array = at + distances * (distances < within)
        return found

    def holding(self, literal: bytes) -> Array:
        """The lines that hold these bytes. A line comes once for each time that it does."""
        if literal not in self._holding:
            # The search for one byte is four times as fast, and many blocks lack it.
            is_absent = not len(self.controls) if literal[0] in _CONTROLS else literal[:1] not in self.data
            end = 0 if is_absent else len(self.data)
            places = occurrences(self.data, literal, 0, end)
            self._holding[literal] = self.ends.searchsorted(places)
        return self._holding[literal]

    def has(self, at: Array, literal: bytes) -> Array:
        width = len(literal)
        found: Array = self.bytes.take(at) == literal[0]  # A byte is gathered five times as fast as a word.
        may_differ = width > 1 and np.count_nonzero(found)
        if may_differ and width <= 8:
            words = self.words[at] if width == 8 else self.words[at] & FIRST_BYTES[width]
            found = words == int.from_bytes(literal, "little")
        elif may_differ:
            texts: Array = np.ndarray((len(self.data) - width + 1,), f"S{width}", self.data, strides=(1,))
            own = texts[at]
            # Mostly all of them have it, and to see that takes a tenth of the time of comparing each.
            found = found if own.tobytes() == literal * len(own) else own == literal
        return found

    def spans(self, starts: Array, ends: Array) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def joined(self, starts: Array, ends: Array) -> bytes | memoryview:
        """The spans, with a newline between. Whole lines in a row are not copied."""
        is_apart = (starts[1:] != ends[:-1] + 1) | (self.bytes.take(ends[:-1]) != ord("\n"))
        firsts, lasts = starts[np.append(True, is_apart)], ends[np.append(is_apart, True)]
        if len(firsts) == 1:
            return memoryview(self.data)[firsts[0] : lasts[0]]
        return b"\n".join(self.spans(firsts, lasts))


class Literals:
    """Short texts, of which each place is expected to have a particular one."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self.lengths = np.array(list(map(len, texts)))
        self._width = -(-int(self.lengths.max()) // 8) * 8
        self._words = np.array(texts, f"S{self._width}")[:, None].view(np.uint64)
        self._masks = _first_bytes_of_row(self._width)[self.lengths].view(np.uint64)

    def are_at(self, lines: Lines, at: Array, numbers: Array) -> Mask:
        words = lines.window(at, self._width).view(np.uint64)
        words &= self._masks.take(numbers, axis=0)
        words ^= self._words.take(numbers, axis=0)
        found: Array = reduce(np.bitwise_or, words.T) == 0
        return found


def lowered(data: bytes) -> bytes:
    """As `bytes.lower`, and several times as fast."""
    found: bytes = stringzilla.translate(data, _LOWER_CASE)
    return found


def occurrences(data: bytes, needle: bytes, start: int, end: int) -> Array:
    """Where the needle lies between `start` and `end`."""
    # To find them one by one is five times as quick as a pass of numpy, unless they are many.
    found, end = list[int](), min(end, len(data))
    at = stringzilla.find(data, needle, start, end) if start < end else -1
    while at >= 0 and len(found) < _FEW + (at - start) // _RARE:
        found.append(at)
        at = stringzilla.find(data, needle, at + 1, end) if at + 1 < end else -1
    return np.array(found, np.intp) if at < 0 else _many_occurrences(data, needle, start, end)


def _many_occurrences(data: bytes, needle: bytes, start: int, end: int) -> Array:
    values = np.frombuffer(data, np.uint8)

    def may_begin(first: int, last: int) -> Mask:
        fits: list[Mask] = [values[first + at : last + at] == needle[at] for at in order[:2]]
        return reduce(iand, fits)

    order = list(range(len(needle)))
    if len(needle) > 2:  # the two rarest bytes sift the places
        counts = np.bincount(values[start : end : (end - start) // _SAMPLE_BYTES | 1], minlength=256)
        order.sort(key=lambda at: counts[needle[at]])
    places = where_true(start, end - len(needle) + 1, may_begin)
    for at in order[2:]:
        places = places.compress(values.take(places + at) == needle[at])
    return places


def where_true(start: int, end: int, mask_of: Callable[[int, int], Array]) -> Array:
    """As `nonzero` for a sparse mask that is made in parts, but in a third of the time."""
    bits = np.empty(-(-(end - start) // 8), np.uint8)
    for first in range(start, end, _BYTES_AT_ONCE):
        some = np.packbits(mask_of(first, min(first + _BYTES_AT_ONCE, end)), bitorder="little")
        bits[(first - start) // 8 :][: len(some)] = some
    found = (bits != 0).nonzero()[0]
    bits = bits.take(found)
    if (bits & (bits - 1)).any():  # two lie within eight places
        within = np.unpackbits(bits, bitorder="little").view(bool).nonzero()[0]
        places: Array = found.take(within >> 3) * 8 + (within & 7)
    else:
        places = found * 8 + np.bitwise_count(bits - 1)
    places += start
    return places


def in_portions(which: Array) -> Iterator[Array]:
    """For work that makes Python objects of lines: a whole block's would not fit in the CPU's cache."""
    return (which[at : at + _PORTION] for at in range(0, len(which), _PORTION))


def words_of(window: Array, at: int) -> Array:
    """The eight bytes from that column of each row, as one number."""
    return window[:, at : at + 8].view(np.uint64)[:, 0]


@cache
def _first_bytes_of_row(width: int) -> Array:
    """Row n keeps n bytes."""
    return (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint32)


@cache
def _masks(shape: bytes) -> tuple[np.uint64, np.uint64, np.uint64]:
    def word(values: Iterable[int]) -> np.uint64:
        return np.uint64(int.from_bytes(bytes(values), "little"))

    kept = word(0 if byte == ord("?") else 255 for byte in shape)
    return word(shape), kept, word(127 - 9 if byte == ord("0") else 127 for byte in shape)


def digits(words: Array, shape: bytes) -> tuple[Array, Array]:
    """Checks words against a shape such as `00:00:00`, in which `0` is any digit and `?` anything.

    Also returns, in each byte, the two-digit number that starts there: see `pair`.
    """
    literal, kept, headroom = _masks(shape)
    values = (words ^ literal) & kept
    fits = ((values + headroom) | values) & _HIGH_BITS == 0
    return fits, (values * np.uint64(10) + (values >> np.uint64(8))).view(np.uint8)


def pair(pairs: Array, at: int) -> Array:
    return pairs[at::8].astype(np.int64)
