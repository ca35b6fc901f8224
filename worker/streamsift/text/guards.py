"""The built-in expansions, and the guards that their `where` column names.

A short form that has a second meaning is expanded only where its neighbours settle which is meant.
"""

from streamsift.text.expansions import Expansion, Guard, Place
from streamsift.text.lists import read_list
from streamsift.text.us_guards import US_GUARDS

_TITLES = frozenset(("MR", "MRS", "MS", "MISS", "DR", "PROF", "REV"))
_JOINERS = frozenset("./\\@:-=")


def built_in_expansions(name: str) -> list[Expansion]:
    return [Expansion(short, long, _GUARDS[where] if where else None) for short, long, where in read_list(name)]


def _first(place: Place) -> bool:
    """`V. Roma` is a street, but in `Via V. Veneto` and `Scala V` the letter is not."""
    return not place.before[0] and len(place.after[0]) > 1 and place.after[0][0].isalpha()


def _before_word(place: Place) -> bool:
    return place.after[0][:1].isalpha()


def _before_number(place: Place) -> bool:
    """Five digits would be a postcode, which may follow a province's code."""
    return place.after[0][:1].isdigit() and len(place.after[0]) < 5


def _given_name(place: Place) -> bool:
    """`Bill Ames` and `Ames, Bill`, but not `Anna Bill`, `Mr Bill` or `Bill, Anna`, where it is the family name."""
    before, after = place.before[0], place.after[0]
    if before == ",":
        return after != "-"
    opens = not before or before in _TITLES or before in ("AND", "&")
    return opens and (after[:1].isalpha() or not (before or after))


def _in_prose(place: Place) -> bool:
    """Not a unit after a number (`30 dB`), nor part of a file name, address or option (`app.db`, `--db`)."""
    line, start, end = place.line, place.start, place.end
    if place.before[0][:1].isdigit() or (line.attached(start - 1) and line.keys[start - 1] in _JOINERS):
        return False
    return not (line.attached(end - 1) and line.keys[end] in _JOINERS and line.attached(end))


_GUARDS: dict[str, Guard] = {
    "first": _first,
    "before_word": _before_word,
    "before_number": _before_number,
    "given_name": _given_name,
    "in_prose": _in_prose,
    **US_GUARDS,
}
