"""The matcher's shortcuts give what matching each decoded record gives."""

import json
import random

import numpy as np
import pytest

from cplx.explain.rules import built_in_causes
from cplx.explain.symptom_kinds import ALL
from cplx.store import matching
from cplx.store.harmless import HARMLESS, is_harmless
from cplx.store.known_line import line
from cplx.store.matching import Matcher, own_words
from cplx.store.reading import events
from tests.support import index_of

CAUSES = built_in_causes()
LINES = [one for kind in (*ALL, *(kind for cause in CAUSES for kind in cause.kinds)) for one in kind.lines]
SAMPLES = [text.rstrip("\n") for cause in CAUSES for text in (*cause.samples, *cause.look_alikes)]
WRAPPINGS = {
    "bare": lambda text: text,
    "docker": lambda text: json.dumps(
        {"log": f"{text}\n", "stream": "stderr", "time": "2026-03-14T09:26:54Z"}
    ),
}


def mutated(text, chance, share):
    """Swaps some digits and hexadecimal letters. The header stays, so that the line keeps its format."""
    kinds = chance.choice(["0123456789", "0123456789", "0123456789abcdef"])
    rest = (chance.choice(kinds) if one in kinds and chance.random() < share else one for one in text[30:])
    return text[:30] + "".join(rest)


def assert_same_as_plain(lines, texts, *, singled_out=False):
    snapshot = index_of("".join(f"{text}\n" for text in texts)).snapshot()
    rows, matcher = np.arange(len(snapshot)), Matcher(lines)
    found = [
        matcher.matches.items_by_code[code]
        for code in matcher.codes(snapshot, rows, (rows < 0) | singled_out)
    ]
    for event, matches in zip(events(snapshot, rows), found, strict=True):
        words = own_words(event)
        tried = ((one, one.match(words)) for one in lines)
        assert matches == tuple(pair for pair in tried if pair[1] is not None), event.raw
    return found


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_built_in_lines_match_as_if_each_record_were_decoded(wrap):
    chance = random.Random(7)
    texts = [mutated(one, chance, 0.1) for text in SAMPLES * 4 for one in text.split("\n")[:3]]
    assert any(assert_same_as_plain([*dict.fromkeys(LINES), *HARMLESS], map(wrap, texts)))


EXPRESSIONS = [
    *("db1", "zone-a", "sd[ab]", r"db\d\b", r"\d{2}", "[12]$", r"code 5\d", r"(\d)\1", r"\x31", "[a-c]1?0"),
    *(r"(?P<n>\d) .*(?P=n)", "db[^1]", r"took=1\.5\b", r"[0-9a-f]{2}\b", "", "", ""),
    *("b21", "b21? on", "b2{0,1}1", "(?:b|c)10", "21:?", r"=2\.50?", "1.5", "(?i:41)", "10a*", "b.1"),
]
CULPRITS = [r"(db\d+)", r"on (\S+)", r"code (\d)", r"db1 on (\S+)|code (\d+)", r"took=(\S+)", r"(\w+)$", ""]
PHRASES = ["failed to sync", "sync zone-a", "db1", "on /dev/sda", "code 50", "zone-b db2"]
FORMATS = [
    lambda text, took: f"E0314 09:26:54.000000 1 a.go:1] {text}",
    lambda text, took: f'E0314 09:26:54.000000 1 a.go:1] "failed to sync" err="{text}"',
    lambda text, took: f'{{"level":"warn","ts":"2026-03-14T09:26:54Z","msg":"{text}","took":{took}}}',
]


@pytest.mark.parametrize("seed", range(40))
def test_a_sites_lines_match_as_if_each_record_were_decoded(seed):
    pick = random.Random(seed).choice
    lines = [
        line(pick(PHRASES), also=pick(EXPRESSIONS), unless=pick(EXPRESSIONS), culprit=pick(CULPRITS))
        for _ in range(pick([1, 2, 6]))
    ]
    written, wrap = pick(FORMATS), pick(list(WRAPPINGS.values()))
    texts = [
        f"failed to sync zone-{pick('ab')} db{pick(['1', '2', '10', '21'])} on /dev/sd{pick('abc')}"
        f" code {pick('45')}{pick('015')}"
        for _ in range(200)
    ]
    assert_same_as_plain(lines, [wrap(written(text, pick(["1.50", "1.55", "2.50"]))) for text in texts])


@pytest.mark.parametrize(
    ("rule", "is_shared"),
    [
        (line("failed to sync"), True),
        (line("another thing", unless="aaaa"), True),
        (line("failed to sync", unless="aaaa"), False),
        (line("failed to sync", culprit=r"of (\S+)"), False),
        (line("of aaaaaaaa"), False),
        (line("aaaa"), False),
    ],
)
def test_ids_are_passed_over_only_where_no_rule_can_see_them(monkeypatch, rule, is_shared):
    decoded = []
    monkeypatch.setattr(matching, "own_words", lambda record: decoded.append(record) or own_words(record))
    ids = ["-".join(letter * length for length in (8, 4, 4, 4, 12)) for letter in "b1ac"] + [
        "a" * 16,
        "b" * 64,
    ]
    assert_same_as_plain(
        [rule], [FORMATS[0](f"failed to sync a part of {one}", 0) for one in ids], singled_out=True
    )
    assert len(decoded) == (1 if is_shared else len(ids))


def test_the_built_in_lines_decode_one_of_many_errors_with_other_ids(monkeypatch):
    decoded = []
    monkeypatch.setattr(matching, "own_words", lambda record: decoded.append(record) or own_words(record))
    texts = [FORMATS[0](f'"Could not do it" id="{letter * 16}"', 0) for letter in "abcdef"]
    assert_same_as_plain([*dict.fromkeys(LINES), *HARMLESS], texts, singled_out=True)
    assert len(decoded) == 1


def test_digits_that_spell_a_character_are_told_apart():
    texts = [FORMATS[2](rf"failed to sync zone-\u006{digit}", 1) for digit in "1212"]
    found = assert_same_as_plain([line("failed to sync", unless="zone-b")], texts)
    assert list(map(bool, found)) == [True, False, True, False]


def test_repeats_are_decoded_once_for_each_culprit(monkeypatch):
    decoded = []
    monkeypatch.setattr(matching, "own_words", lambda record: decoded.append(record) or own_words(record))
    texts = [
        f"E0314 09:26:54.{at:06} 1 a.go:1] x509: no answer from db{at % 2} at 10.0.0.1:{30000 + at}"
        for at in range(100)
    ]
    found = assert_same_as_plain([line("no answer", also="x509", culprit=r"from (\S+)")], texts)
    assert [matches[0][1] for matches in found] == ["db0", "db1"] * 50
    assert len(decoded) == 2


def test_a_culprit_whose_digit_is_also_in_the_time_is_decoded_once(monkeypatch):
    decoded = []
    monkeypatch.setattr(matching, "own_words", lambda record: decoded.append(record) or own_words(record))
    texts = [f"E0314 09:26:54.{at:06} 10 a.go:10] leader at term {2 + at % 2}" for at in range(100)]
    found = assert_same_as_plain([line("leader at", culprit=r"term (\d+)")], texts)
    assert [matches[0][1] for matches in found] == ["2", "3"] * 50
    assert len(decoded) == 2


def test_a_culprit_right_after_an_escape_is_not_taken_for_the_same_digits_elsewhere():
    texts = [rf'E0314 09:26:54.000000 33333 a.go:1] "leader at" err="term \u00223333{last}"' for last in "37"]
    assert_same_as_plain([line("leader at", culprit=r'term "?(\d+)')], texts)


@pytest.mark.parametrize("place", [0, 1, 50, 98, 99])
@pytest.mark.parametrize("odd", ["no answer from dc1", "no answer from db2", "no banter from db1"])
def test_one_other_line_of_the_same_length_is_not_lost_in_a_flood(odd, place):
    texts = [FORMATS[0](odd if at == place else "no answer from db1", 0) for at in range(100)]
    found = assert_same_as_plain([line("no answer", culprit=r"from (\S+)")], texts, singled_out=True)
    assert found.count(found[place]) == 1


def test_a_rule_that_names_a_port_does_not_make_every_number_decide(monkeypatch):
    decoded = []
    monkeypatch.setattr(matching, "own_words", lambda record: decoded.append(record) or own_words(record))
    texts = [FORMATS[0](f"no answer on channel {100 + at} from db:{10250 + at % 2}", 0) for at in range(100)]
    found = assert_same_as_plain([line("no answer", also=r":10250|127\.0")], texts)
    assert list(map(bool, found)) == [True, False] * 50
    assert len(decoded) == 2


def test_a_phrase_is_found_where_an_encoder_escaped_its_equals_sign():
    snapshot = index_of(WRAPPINGS["docker"]("quota=exceeded").replace("=", "\\u003d") + "\n").snapshot()
    assert Matcher([line("quota=exceeded")]).codes(snapshot, np.arange(1), np.zeros(1, bool)).all()


def test_a_phrase_matches_whole_words_in_any_case():
    assert line("nospace").match("alarm NOSPACE raised") == ""
    assert line("nospace").match("monospace") is None


def test_harmless_chatter_is_told_from_trouble():
    messages = [
        "Skipping API a/v1 because",
        "TLS handshake error from a: EOF",
        "TLS handshake error: x509: EOF",
        "boom",
    ]
    snapshot = index_of("".join(f"W0314 09:26:54.000000 1 a.go:1] {text}\n" for text in messages)).snapshot()
    assert is_harmless(snapshot, np.arange(4)).tolist() == [True, True, False, False]
