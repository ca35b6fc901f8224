from decimal import Decimal

import pytest

from streamsift.model import Bad
from streamsift.text.numbers import number_reader


@pytest.mark.parametrize(
    ("format", "text", "number"),
    [
        (None, "007", 7),
        (None, " +12 ", 12),
        (None, "−3.50", Decimal("-3.50")),
        (None, ".5", Decimal("0.5")),
        (None, "-.5", Decimal("-0.5")),
        (None, "5.", 5),
        (None, "1.5E3", 1500),
        (None, "25e-3", Decimal("0.025")),
        (None, "2,400.75", Decimal("2400.75")),
        (None, "0." + "1" * 60, Decimal("0." + "1" * 60)),
        ("1.234,56", "1.234", 1234),
        ("1.234,56", "-1234,5", Decimal("-1234.5")),
        ("1,234.56", "2,000,000", 2_000_000),
        ("1,234,567", "2,000.5", Decimal("2000.5")),
        ("1 234,56", "12\u202f000,1", Decimal("12000.1")),
        ("1'234.56", "12’000", 12_000),
        ("1,23,456.78", "12,34,567", 1_234_567),
        ("#,##0.00", "1,000", 1000),
        ("0,5", "1,250", Decimal("1.250")),
    ],
)
def test_reads_exactly(format, text, number):
    assert repr(number_reader(format)(text)) == repr(number)


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        *[(None, text, "not a number") for text in ["", "-", ".", "e5", "NaN", "inf", "1_000", "0x1F", "²", "$5"]],
        *[(None, text, "decimal comma") for text in ["1,5", "1,250", "1,000,000", "1.234,56", "12,34.5"]],
        *[(None, text, "digits") for text in ["1e999999999", "1e-99999", "9" * 5000, "9" * 1_000_000]],
        (None, "(3.5)", "minus sign"),
        (None, "1,200.50 €", "currency"),
        (None, "１２", "plain 0 to 9"),
        (None, "1 000", "give a format"),
        *[("1.234,56", text, "do not fit") for text in ["1.5", "0.500", "1,234.56", "1234.567"]],
        ("1,234.56", "1,5", "do not fit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_the_cause(format, text, cause):
    result = number_reader(format)(text)
    assert isinstance(result, Bad)
    assert cause in result.message


@pytest.mark.parametrize("format", ["", "1234", "1,234", "1.234.56", "DD/MM/YYYY", "1x234.5"])
def test_a_format_that_shows_nothing_certain_is_refused(format):
    with pytest.raises(ValueError, match="format"):
        number_reader(format)
