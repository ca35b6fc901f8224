import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsift.text.expansions import Expander, Expansion, edited


def expand(text, *pairs):
    [result] = Expander(Expansion(*pair) for pair in pairs).expand_all([text])
    return result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("RD. Rd rd rd., (Rd)", "ROAD Road road road, (Road)"),
        ("3RD BIRD RD_1 RD2 O'RD RD'S RD’S RDé RDe\u0301 RD\u0301", None),
        ("'RD' x-rd/rd", "'ROAD' x-road/road"),
        ("rd...", "road..."),
        (" rd\t\trd\n", " road\t\troad\n"),
        ("N.MAIN", "NORTH MAIN"),
        ("7 N Elm", "7 North Elm"),
        ("7 N ELM RD, Avon", "7 NORTH ELM ROAD, Avon"),
        ("Elm N", "Elm North"),
        ("N", "NORTH"),
        ("salt&pepper", "salt and pepper"),
        ("Salt & Pepper", "Salt And Pepper"),
        ("P.O. box, P. O. Box, p o box", "Post Box, Post Box, p o box"),
        ("Mcd MCD mcd", "McDonald MCDONALD mcdonald"),
        ("STRASSE, Straße", "WEG, Weg"),
        ("Cafe\u0301 CAFÉ cafe", "Bar BAR cafe"),
        ("1 1.5 1.", "ONE 1.5 ONE"),
    ],
)
def test_whole_words_are_replaced_in_their_own_case(text, result):
    pairs = [("rd", "road"), ("N", "NORTH"), ("&", "AND"), ("P.O. BOX", "POST BOX"), ("MCD.", "McDonald")]
    assert expand(text, *pairs, ("straße", "weg"), ("café", "bar"), ("1", "one")) == (result or text)


def test_each_entry_works_on_the_result_of_those_before_and_never_on_its_own():
    assert expand("AA BB CC", ("BB", "CC"), ("AA", "BB"), ("CC", "CC DD")) == "BB CC DD CC DD"


def test_a_phrase_may_be_completed_by_an_earlier_entry():
    assert expand("LG BX, LG", ("BX", "BOX"), ("LG BOX", "CRATE")) == "CRATE, LG"


words = st.sampled_from(["AA", "BB", "CC", "DD"])
phrases = st.lists(words, min_size=1, max_size=2).map(" ".join)


@given(st.lists(st.tuples(phrases, phrases), max_size=5), st.lists(words, max_size=6).map(" ".join))
def test_the_index_agrees_with_applying_every_entry(pairs, text):
    expected = text
    for short, long in pairs:
        expected = expected.replace(short, long)
    assert expand(text, *pairs) == expected


@given(
    st.lists(
        st.lists(st.sampled_from([*"N n.,'é&\0\1\t", " ", "Rd", "PO", "BOX"]), max_size=7).map("".join), min_size=1
    )
)
def test_a_value_does_not_depend_on_its_batch(texts):
    expander = Expander(Expansion(*pair) for pair in [("N", "NORTH"), ("RD", "ROAD"), ("PO BOX", "B"), ("&", "AND")])
    assert expander.expand_all(texts) == list(map(expander.expand, texts))


def test_edits_replace_in_place_remove_and_append():
    defaults = [Expansion("A", "1", bool), Expansion("B", "2"), Expansion("A", "3"), Expansion("C", "4")]
    assert edited(defaults, {"d": "5", "a.": "6"}, ["c"]) == [("a.", "6", None), ("B", "2", None), ("d", "5", None)]
