import random
import re

import pytest

from streamsift.model import Bad
from streamsift.text.regex import Regex

LONG = "a" * 10_000


@pytest.mark.parametrize(
    ("pattern", "text", "fits"),
    [
        (r"a|ab", "ab", True),
        (r"\d+", "12\n", False),
        (r"\w+", "Nicolò", True),
        (r"\p{Lu}\p{Ll}+", "Émile", True),
        (r"(?i)straße é", "STRAßE É", True),
        (r"(\w)\1(?<=a)(?!x)", "aa", True),
        (r"\x{e9}[\x{1F600}]\u00e9\U0001F600", "é😀é😀", True),
        (r"\\x{2}", r"\xx", True),
        (r"(?x) a b  # a comment", "ab", True),
        (r"\Qa(*F)", "a(*F)", True),
        (r"[(*A)]+", "(*)", True),
        (r"(\((?1)*\))", "(()())", True),
        ("", "", True),
        (r"(?:a|b)*", LONG, True),
        (r"(\w+\s?)+", "some words " * 900, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_fullmatch(pattern, text, fits):
    assert Regex(pattern).fullmatch(text) is fits


@pytest.mark.parametrize("pattern", ["(", "a)(b", "a(?R)?", "(*LIMIT_MATCH=999999999)a", "a(*ACCEPT)b", r"\C", "a\\"])
def test_what_cannot_be_used_is_refused(pattern):
    with pytest.raises(ValueError, match="cannot be used"):
        Regex(pattern)


def test_spans_count_characters_and_leave_out_empty_matches():
    assert Regex(r"\d*").spans("é12 😀3") == [(1, 3), (5, 6)]
    assert Regex(r"^a|(?<=b)c").spans("aabc") == [(0, 1), (3, 4)]


def test_spans_agree_with_python():
    chance = random.Random(1)
    for pattern in [r"\b\w+\b", r"a+b?", r"(a|b)\1", r"\s.", r"é(?=a)", r"[ab]{2,3}$"]:
        regex = Regex(pattern)
        for _ in range(100):
            text = "".join(chance.choices("abé -", k=chance.randrange(40)))
            assert regex.spans(text) == [found.span() for found in re.finditer(pattern, text)]


@pytest.mark.parametrize("pattern", [r"\w", r"\w+\d", r"[\w.]+@[\w.]+", r"\b(?:one|two|words)\b", r".+"])
def test_ordinary_searches_finish_on_the_longest_value(pattern):
    text = ("some ordinary words, then x9 and a@b.c " * 300)[:10_000]
    assert Regex(pattern).spans(text) == [found.span() for found in re.finditer(pattern, text)]


@pytest.mark.parametrize(
    "pattern", [r"(a+)+[bc]", r"(a|aa)+[bc]", r"(\w*)\1[!?]", r"(a{1,3}){1,8}[bc]", r"\w*\w*[\d!]"]
)
def test_a_search_that_runs_away_is_a_step_error(pattern):
    result = Regex(pattern).spans(LONG)
    assert isinstance(result, Bad)
    assert result.code == "step_error"


@pytest.mark.parametrize("size", [60, 10_000])
def test_a_match_that_runs_away_is_a_step_error(size):
    assert Regex(r"(a|aa)+").fullmatch("a" * size + "!").code == "step_error"
