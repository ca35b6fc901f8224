import pytest

from streamsift.text.token_kinds import TOKEN_KINDS
from streamsift.text.token_labels import Splitter, TokenLabeller, TokenRule

EXAMPLES = {
    "email": ("a@b.co|o'x.y+z@mail.example.org|zoë@bücher.example", "a@b|@b.co|a..b@c.org|a@b.c|a@@b.co|a@b.co,"),
    "url": ("http://x|HTTPS://a.example/b?c=1#d|www.example.org/a|ftp://[::1]/", "http://|example|www.|a@b.co"),
    "phone": (
        "2125550142|(212) 555-0142|+1 212 555 0142|212.555.0142|555-0142|212-555-0142 x12|+44 20 7946 0123"
        "|+44 (0)20 7946 0123|020 7946 0123|06 12 34 56 78|+390612345678",
        "2012-03-01|01-03-2012|01821-1234|078-05-1120|192.0.2.17|12345|3.14159265|+12|01-03-2012 10",
    ),
    "number": ("7|-7.5|+.5|1,300.25|1e-9", "1,30|1.2.3|7a|-|1."),
    "word": ("a|Zoë|Zoe\u0308|O'Neil|well-known|हिन्दी", "a1|-a|a_b|a."),
    "date": (
        "2012-03-01|31/12/2012|12/31/2012|1.3.2012|31/12/12|20120301|1 Mar 2012|March 1, 2012|01-Mar-2012|01-Mar-12",
        "2012-02-30|31/31/2012|20121301|March|2012|1 Marble 2012|1.2.3|12-14",
    ),
    "us_zip": ("01821|01821-1234", "1821|018211|01821-12"),
    "uk_postcode": ("SW10 8BP|sw108bp|M1 1AE|EC1A 1BB|GIR 0AA", "SW10|8BP|QA1 1AA|SW10 8CI"),
    "ipv4": ("192.0.2.17|0.0.0.0|255.255.255.255", "256.0.0.1|1.2.3|1.2.3.4.5|01.2.3.4"),
    "uuid": ("0A1b2c3d-0000-4000-8000-00000000abcd", "0a1b2c3d00004000800000000000abcd|0a1b2c3d-0000-4000-8000"),
    "codice_fiscale": ("AAABBB80A01H501X|aaabbbu0a0mh50mx", "AAABBB80Z01H501X|AAABBB80A01H501"),
}


def label(kind, texts, delimiters=" "):
    return TokenLabeller([TokenRule("X", TOKEN_KINDS[kind]())], Splitter(delimiters)).label_all(texts)


@pytest.mark.parametrize("kind", TOKEN_KINDS)
def test_each_kind_takes_its_own_and_nothing_else(kind):
    own, others = (examples.split("|") for examples in EXAMPLES[kind])
    assert label(kind, [f"? {text} ?" for text in own]) == ["? X ?"] * len(own)
    assert label(kind, own, ";") == ["X"] * len(own)
    assert label(kind, others) == others


@pytest.mark.parametrize("kind", TOKEN_KINDS)
def test_the_longest_values_are_turned_down(kind):
    texts = [(piece * 10_000)[:9_999] + "!" for piece in ("a", "1", "a.", "a@", "+2", "0 ")]
    assert all("X" not in labels for labels in label(kind, texts, ";"))


def test_a_match_spans_only_what_it_could_hold():
    assert label("uk_postcode", ["SW10|8BP"], "|") == ["SW10 8BP"]
    assert label("date", ["March 1, 2012"], " ,") == ["X"]
    assert label("phone", ["212 555 0142 212 555 0143 9"]) == ["X X 9"]
