"""A pass over a joined column must give what each value gives alone."""

from hypothesis import given
from hypothesis import strategies as st

from streamsift.text.classes import Classifier, class_entry
from streamsift.text.columns import translate_all
from streamsift.text.memo import Memo
from streamsift.text.regex import Regex
from streamsift.text.token_kinds import TOKEN_KINDS
from streamsift.text.token_labels import Splitter, TokenDictionary, TokenLabeller, TokenRegex, TokenRule
from streamsift.text.tokeniser import Tokeniser

pieces = st.sampled_from([*"a1.,-/#'é\0\1\t", " ", " ", "po", "BOX", "the", "M1", "1AE", "boxx"])
columns = st.lists(st.lists(pieces, max_size=7).map("".join), min_size=1, max_size=5)
ENTRIES = [("PO BOX", "B", "B"), ("BOX", None, "X", "700"), ("THE", None, "0"), ("A/1", None, "C"), ("#", "NO", "U")]
CLASSIFIERS = [
    Classifier([class_entry(*entry[:3]) for entry in ENTRIES], Tokeniser()),
    Classifier([class_entry(*entry) for entry in ENTRIES], Tokeniser(), [("Z", Regex(r"\d\d"))]),
    Classifier([class_entry(*entry[:3]) for entry in ENTRIES], Tokeniser("x.,", "-1")),
    Classifier([], Tokeniser("", "")),
]


@given(columns)
def test_classes(texts):
    for classifier in CLASSIFIERS:
        readings = list(map(classifier.read, texts))
        assert classifier.patterns(texts) == [reading.pattern for reading in readings]
        assert classifier.standards(texts) == [reading.standard() for reading in readings]


@given(columns, st.sampled_from([" ", " ,", ","]), st.booleans())
def test_token_labels(texts, delimiters, exclusive):
    splitter = Splitter(delimiters)
    dictionary = TokenDictionary([("po box", None), ("a", None)], splitter, case_sensitive=False)
    rules = [
        TokenRule("P", TOKEN_KINDS["uk_postcode"]()),
        TokenRule("D", dictionary, exclusive),
        TokenRule("R", TokenRegex(r"BOX|\d+")),
    ]
    labeller = TokenLabeller(rules, splitter)
    assert labeller.label_all(texts) == [labeller.label(text)[0] for text in texts]


@given(columns, st.dictionaries(st.sampled_from([0, 49, 97]), st.sampled_from([0, 66, 233])))
def test_translation(texts, table):
    assert translate_all(texts, table) == [text.translate(table) for text in texts]


def test_a_memo_is_bounded_in_entries_and_in_bytes():
    memo = Memo(len, limit=10)
    assert [memo["x" * size] for size in range(200)] == list(range(200))
    assert len(memo) <= 10
    assert max(memo.values()) <= 100
