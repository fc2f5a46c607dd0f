"""Finds storage keys despite typos, in any order of words."""

import re
from dataclasses import dataclass

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel, LCSseq

from cplx.arrays import Array
from cplx.display import short_key
from cplx.query.editing import equals, in_cluster
from cplx.store.snapshot import Snapshot, View, by_cluster, slices

LEAST_SCORE = 75
_SHORTEST_FUZZY_WORD = 4  # a typo in a shorter word leaves nothing to go by
_SHORTLIST = 300
_SEPARATORS = b"/-_.:"


@dataclass(frozen=True)
class KeyMatch:
    key: str
    score: float  # 0 to 100
    events: int
    worst_ms: float | None
    letters: frozenset[int]  # the matched positions in `key`
    cluster: str | None
    query: str  # selects the key's events


class KeyFinder:
    """Made once for a view, and asked at every key press."""

    def __init__(self, view: View) -> None:
        snapshot = view.snapshot
        self._keys: list[str] = []  # a key is here once for each cluster that has it
        self._clusters: list[str | None] = []
        self._snapshot, events, worst = snapshot, [np.zeros(0, np.int64)], [np.zeros(0)]
        for rows in by_cluster(snapshot, view.rows):
            present, *figures = _count_keys(snapshot, rows)
            self._keys += [snapshot.keys[code] for code in present.tolist()]
            self._clusters += [snapshot.writer(rows[0]).cluster] * len(present)
            events.append(figures[0])
            worst.append(figures[1])
        self._events, self._worst = np.concatenate(events), np.concatenate(worst)
        self._squeezed = [_squeeze(short_key(key)) for key in self._keys]
        self._scores: dict[str, Array] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def search(self, text: str, limit: int = 20) -> list[KeyMatch]:
        """Best first. Without text, the slowest keys."""
        words = [word for part in re.split(r"[\s/]+", short_key(text.strip())) if (word := _squeeze(part))]
        self._scores = {word: self._score(word) for word in words}
        if not words:
            return [
                self._match(at, 100, []) for at in np.argsort(-self._worst, kind="stable")[:limit].tolist()
            ]
        scores = np.array([self._scores[word] for word in words])
        found = np.flatnonzero(scores.min(axis=0) > 0)
        means = scores[:, found].mean(axis=0)
        best = np.lexsort((-self._events[found], -means))[: max(limit, _SHORTLIST)]
        ranked = [
            self._with_closeness(at, mean, "".join(words))
            for at, mean in zip(found[best].tolist(), means[best].tolist(), strict=True)
        ]
        ranked.sort(key=lambda one: (-one[1], -self._events[one[0]]))
        return [self._match(at, score, words) for at, score in ranked[:limit]]

    def _score(self, word: str) -> Array:
        if word in self._scores:
            return self._scores[word]
        if len(word) < _SHORTEST_FUZZY_WORD:
            return np.array([100 * (word in key) for key in self._squeezed], np.float32)
        # The longest common subsequence is many times quicker, and no key that fails it can pass.
        common = process.cdist([word], self._squeezed, scorer=LCSseq.similarity, dtype=np.uint16)[0]
        hopeful = np.flatnonzero(common * 100 >= LEAST_SCORE * len(word))
        choices = [self._squeezed[at] for at in hopeful.tolist()]
        scores = np.zeros(len(self), np.float32)
        scores[hopeful] = process.cdist([word], choices, scorer=fuzz.partial_ratio, score_cutoff=LEAST_SCORE)[
            0
        ]
        return scores

    def _with_closeness(self, at: int, score: float, typed: str) -> tuple[int, float]:
        """Among keys that hold the words equally well, the one that is nothing else comes first."""
        name = _squeeze(self._keys[at].rstrip("/").rpartition("/")[2])
        closeness = max(fuzz.ratio(typed, name), fuzz.ratio(typed, self._squeezed[at]))
        return at, round(0.9 * score + 0.1 * closeness, 1)

    def _match(self, at: int, score: float, words: list[str]) -> KeyMatch:
        key, squeezed, letters = self._keys[at], self._squeezed[at], set[int]()
        skipped = len(key) - len(short_key(key))
        places = [place for place in range(skipped, len(key)) for _ in _squeeze(key[place])]
        for word in words:
            if window := fuzz.partial_ratio_alignment(word, squeezed):
                start = max(0, window.dest_start - 1)
                if word in squeezed:
                    start = squeezed.index(word)
                for block in Indel.opcodes(word, squeezed[start : window.dest_end + 1]).as_matching_blocks():
                    letters.update(places[start + block.b : start + block.b + block.size])
        worst = float(self._worst[at])
        events, cluster = int(self._events[at]), self._clusters[at]
        query = in_cluster(equals("key", [key]), cluster, self._snapshot.clusters)
        return KeyMatch(key, score, events, None if worst < 0 else worst, frozenset(letters), cluster, query)


def _count_keys(snapshot: Snapshot, rows: Array) -> tuple[Array, Array, Array]:
    """The codes of the keys that occur, their events, and their longest duration or -1."""
    columns, count = snapshot.columns, len(snapshot.keys)
    events, worst = np.zeros(count, np.int64), np.full(count, -1.0)
    for part in slices(len(rows)):
        keyed = rows[part][columns.key[rows[part]] != 0]
        keys = columns.key[keyed].astype(np.intp)
        np.add.at(events, keys, 1)
        np.maximum.at(worst, keys, np.nan_to_num(columns.duration[keyed], nan=-1.0))
    present = np.flatnonzero(events)
    return present, events[present], worst[present]


def _squeeze(text: str) -> str:
    """Bytes drop characters five times as fast as text does."""
    return (
        text.lower()
        .encode(errors="surrogatepass")
        .translate(None, _SEPARATORS)
        .decode(errors="surrogatepass")
    )
