import pytest

from streamsift.formats.names import fold


@pytest.mark.parametrize("header", ["Date of Loss", " DATE-OF-LOSS ", "date__of - loss", "Date\u00a0of\nLoss"])
def test_case_and_joints_do_not_matter(header):
    assert fold(header) == "date_of_loss"


def test_composed_and_decomposed_letters_agree():
    assert fold("Citta\u0300") == fold("CITTÀ")


@pytest.mark.parametrize(("one", "other"), [("_id", "id"), ("a.b", "a_b"), ("ab", "a b"), ("rh-", "rh")])
def test_different_names_stay_apart(one, other):
    assert fold(one) != fold(other)
