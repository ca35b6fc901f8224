import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsift.text.dictionaries import SubstringDictionary, WordDictionary


def found(kind, entries, text, case_sensitive=False):
    return [text[start:end] for start, end in kind(entries, case_sensitive).spans(text)]


entry_lists = st.lists(st.text("ab-", min_size=1, max_size=4), min_size=1, max_size=5)


@given(entry_lists, st.text("abAB- ", max_size=12))
def test_both_kinds_agree_with_a_regex_of_the_longest_first(entries, text):
    choices = "|".join(sorted(entries, key=len, reverse=True))
    edge = r"(?:(?<!\w)|(?!\w))"
    assert found(SubstringDictionary, entries, text) == re.findall(f"(?i){choices}", text)
    assert found(WordDictionary, entries, text) == re.findall(f"(?i){edge}(?:{choices}){edge}", text)


@pytest.mark.parametrize("kind", [WordDictionary, SubstringDictionary])
def test_folding_that_changes_the_length_keeps_positions_right(kind):
    text = "ßß İ ﬁn Straße cafe\u0301 CAFÉ"
    assert found(kind, ["STRASSE", "fin", "café"], text) == ["ﬁn", "Straße", "cafe\u0301", "CAFÉ"]


@pytest.mark.parametrize("kind", [WordDictionary, SubstringDictionary])
def test_a_match_never_takes_part_of_a_character(kind):
    assert found(kind, ["S", "CAFE"], "ß café cafe\u0301") == []


@pytest.mark.parametrize("kind", [WordDictionary, SubstringDictionary])
def test_letter_case_can_count_and_a_dictionary_can_be_empty(kind):
    assert found(kind, ["IT"], "it IT", case_sensitive=True) == ["IT"]
    assert found(kind, [], "it") == []


def test_any_white_space_separates_the_words_of_an_entry():
    assert found(WordDictionary, ["NEW YORK"], "New \t York") == ["New \t York"]
