from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsift.model import Bad
from streamsift.text.distances import address_words_apart, birth_date, jaro_winkler, words_apart

words = st.lists(st.text("AB", min_size=1, max_size=4) | st.sampled_from(["A1", "AAB1", "1"]), max_size=6)


def most_pairs(left, right):
    """Tries every way of pairing."""
    if not left:
        return 0
    word, rest = left[0], left[1:]
    alike = [
        n
        for n, other in enumerate(right)
        if "1" not in word + other and (word.startswith(other) or other.startswith(word) or word[:3] == other[:3])
    ]
    return max([most_pairs(rest, right), *(1 + most_pairs(rest, right[:n] + right[n + 1 :]) for n in alike)])


@settings(max_examples=300)
@given(words, words)
def test_word_distances_equal_their_definitions(left, right):
    mine, theirs = list((Counter(left) - Counter(right)).elements()), list((Counter(right) - Counter(left)).elements())
    apart, pairs = max(len(mine), len(theirs)), most_pairs(mine, theirs)
    assert words_apart(left, right) == apart
    assert address_words_apart(left, right) == address_words_apart(right, left) == (apart - pairs, pairs)


def test_an_initial_is_kept_for_the_word_that_has_no_other_partner():
    assert address_words_apart(["S", "STR"], ["STREET", "SOUTH"]) == (0, 2)


def test_jaro_winkler_is_free_of_binary_noise():
    assert jaro_winkler("DWAYNE", "DUANE") == Decimal("0.16")


@pytest.mark.parametrize(
    ("code", "first_year", "born"),
    [
        ("ZZZQQQ71D09Z999A", 1930, date(1971, 4, 9)),
        (" zzzqqq71d49z999a ", 1930, date(1971, 4, 9)),
        ("ZZZQQQTMDQVZVVVA", 1930, date(1971, 4, 9)),
        ("ZZZQQQ29T31Z999A", 1930, date(2029, 12, 31)),
        ("ZZZQQQ30A01Z999A", 1930, date(1930, 1, 1)),
        ("ZZZQQQ29T71Z999A", 1900, date(1929, 12, 31)),
        ("ZZZQQQ00B29Z999A", 1930, date(2000, 2, 29)),
    ],
)
def test_birth_dates(code, first_year, born):
    assert birth_date(code, first_year) == born


@pytest.mark.parametrize("middle", ["71F09", "71D00", "71D31", "71D40", "71A72", "01B29", "7ID09", "71D9", "٧١D09"])
def test_a_code_with_no_real_date_is_unparsable(middle):
    result = birth_date(f"ZZZQQQ{middle}Z999A", 1930)
    assert isinstance(result, Bad)
    assert result.code == "unparsable"
