"""Where the short words of a US address mean what `us_addresses` lists. In doubt, a word stays as it is.

Earlier entries may have expanded a word's neighbours already, so each set here holds both spellings.
"""

import re
from collections.abc import Sequence

from streamsift.text.expansions import Guard, Place
from streamsift.text.lists import read_list


def _classed(*kinds: str) -> frozenset[str]:
    return frozenset(value for value, _, kind in read_list("us_address") if kind in kinds)


_TYPES, _DIRECTIONS = _classed("T"), _classed("D")
_UNITS = _classed("U", "B") | {"#"}
_SAINTS = frozenset(name for [name] in read_list("us_saints"))
_CONNECTICUT = frozenset(name for [name] in read_list("connecticut_towns"))
_ROUTES = frozenset(("HWY", "HIGHWAY", "RT", "RTE", "ROUTE", "US", "SR", "INTERSTATE"))
_ROADS = _ROUTES | {"RD", "ROAD"}
_OWNERS = frozenset(("COUNTY", "CO", "CNTY", "STATE", "TOWNSHIP", "TWP", "FARM", "RANCH"))
_NUMBERED = _UNITS | _TYPES | _ROUTES | {"RFD", "HCR", "PMB", "EXIT", "MILE", "PIER", "STOP", "TOWER", "LEVEL"}
"""What a number belongs to when it is no house number."""
_COUNTRY = frozenset(("US", "USA", "U", "UNITED"))
_BEFORE_PERSON = frozenset(("ATTN", "ATTENTION", "O", "OF", "TO", "FOR", "AND", "REV", "REVEREND", "PROF"))
_BREAKS = ("", ",")

_is_zip = re.compile(r"\d{5}(?:\d{4})?").fullmatch
_is_number = re.compile(r"\d+[A-Z]?").fullmatch


def _is_house_number(before: Sequence[str]) -> bool:
    """Whether the first of these is a number that belongs to nothing before it, as in `BOX 12` or `I-80`."""
    owner = before[2] if before[1] == "-" else before[1]
    return bool(_is_number(before[0])) and owner not in _NUMBERED and not (owner.isalpha() and len(owner) <= 2)


def _opens_name(before: Sequence[str]) -> bool:
    """Whether the name of a street or town would start here, so that what comes next is no street type."""
    if before[0] in _DIRECTIONS:
        before = before[1:]
    return before[0] in _BREAKS or (_is_house_number(before) and not _is_number(before[1]))


def _street_name(before: Sequence[str]) -> list[str]:
    """The words back to the house number, nearest first. Empty if there is none, or the street has ended."""
    for distance, word in enumerate(before):
        if distance and _is_house_number(before[distance:]):
            return list(before[: distance - (before[distance - 1] in _DIRECTIONS)])
        if not word[:1].isalnum() or word in _UNITS or (distance and word in _TYPES):
            break
    return []


def _ends_street(word: str) -> bool:
    return word in _BREAKS or word in _UNITS or word in _DIRECTIONS or bool(_is_zip(word))


def _next_word(place: Place) -> str:
    return place.after[place.after[0] == ","]


def _is_saint(word: str) -> bool:
    return word in _SAINTS or word.removesuffix("S").removesuffix("'") in _SAINTS


def _not_unit(place: Place) -> bool:
    """Not the letters of `APT LK`, `4-LK` or `LK-4`."""
    before, after = place.before, place.after
    return not (
        before[0] in _UNITS
        or (before[0] == "-" and place.line.attached(place.start - 1))
        or (after[0] == "-" and after[1][:1].isdigit() and len(after[1]) < 5)
    )


def _saint(place: Place) -> bool:
    """In `12 MAIN ST LOUIS` either is possible, so a saint needs a known name and no street left open before it."""
    before = place.before
    return _is_saint(place.after[0]) and (
        _opens_name(before)
        or before[0] in _DIRECTIONS
        or before[0] in ("PORT", "MOUNT", "MT", "OLD")
        or (before[0] in _TYPES and not _opens_name(before[1:]))
        or (before[0][:1].isdigit() and before[1] in _NUMBERED)
    )


def _street(place: Place) -> bool:
    """Not `ST RT 5` (state), `21 ST AVE` (first), or `ELM AVE ST 300` (suite)."""
    before, after = place.before, place.after
    if _is_saint(after[0]) or (after[0] in _ROADS and after[1][:1].isdigit()) or not _not_unit(place):
        return False
    if before[0].isdigit():
        return after[0] not in _TYPES and (bool(_street_name(before)) or _ends_street(after[0]))
    return before[0][:1].isalnum() and (before[0] not in _TYPES or _opens_name(before[1:]) or not after[0])


def _road(place: Place) -> bool:
    """Not `3 RD AVE` (third), or `RD 2 BOX 5` (rural delivery)."""
    before, after = place.before, place.after
    is_third = before[0].isdigit() and before[0].endswith("3") and (after[0] in _TYPES or after[0] in _UNITS)
    is_rural = before[0] in _BREAKS and "BOX" in after[1:4]
    return not (is_third or is_rural) and _not_unit(place)


def _avenue(place: Place) -> bool:
    return place.after[0] != "MARIA"


def _after_name(place: Place) -> bool:
    """`ELM DR`, but not `12 DR KING BLVD` or `ATTN DR KING`."""
    before, after = place.before, place.after
    if not before[0][:1].isalnum() or before[0] in _BEFORE_PERSON or not _not_unit(place):
        return False
    if _ends_street(after[0]) and (len(after[0]) != 1 or not after[1].isalpha() or _street_name(before)):
        return not before[0].isdigit() or bool(_street_name(before))
    is_closed = before[0] in _TYPES and not _opens_name(before[1:])
    return bool(_street_name(before)) and not is_closed and after[0] not in ("MARTIN", "MLK")


def _in_street(place: Place) -> bool:
    """After the house number and a name, and last in the street or before its type."""
    ends = _ends_street(place.after[0]) or place.after[0] in _TYPES
    return ends and place.before[0] not in _TYPES and bool(_street_name(place.before))


def _street_end(place: Place) -> bool:
    return _in_street(place) and place.after[0] not in _TYPES


def _not_state(place: Place) -> bool:
    """`12 OAK KY`. With more words before it, the last could be a town: `12 BROADWAY PARIS KY`."""
    return len(_street_name(place.before)) == 1 and not _next_word(place)[:1].isdigit() and _street_end(place)


def _court(place: Place) -> bool:
    """Connecticut's towns are few enough to list, so `12 CEDAR CREST CT` need not stay."""
    name = _street_name(place.before)
    if not name or _is_zip(_next_word(place)) or place.after[0] in _COUNTRY:
        return False
    return not any(" ".join(reversed(name[:length])) in _CONNECTICUT for length in range(1, len(name)))


def _before_name(place: Place) -> bool:
    """`FT MYERS`, but not `BILLINGS MT USA`, `ROCKY MT RD` or `900 SQ FT`."""
    before, name = place.before, place.after[0]
    is_name = name.isalpha() and len(name) > 2 and name not in _TYPES and name not in _UNITS and name not in _COUNTRY
    opens = (
        _opens_name(before) or before[0] in _DIRECTIONS or (before[0] in _TYPES and before[0] not in ("SQ", "SQUARE"))
    )
    return is_name and opens and name not in ("ATTN", "PHONE", "TEL", "WIDE", "LONG", "FROM")


def _before_id(place: Place) -> bool:
    """`STE 4` and `STE B`, but not `STE GENEVIEVE`."""
    word = place.after[0]
    return word == "#" or (word.isalnum() and (len(word) == 1 or not word.isalpha()))


def _floor(place: Place) -> bool:
    """`FL 2` and `2ND FL`, but not `MIAMI FL`, or the highway `FL 50`."""
    before, after = place.before, place.after
    if before[0][:1].isdigit() and before[0][-2:] in ("ST", "ND", "RD", "TH"):
        return not _is_zip(after[0]) and not (_opens_name(before[1:]) and before[1] not in _BREAKS)
    number = after[after[0] == "#"]
    previous = before[before[0] == ","]
    follows_street = previous in _TYPES or previous in _DIRECTIONS or before[1] in _UNITS or not previous
    return number.isdigit() and len(number) <= 2 and follows_street and previous not in _ROUTES


def _direction(place: Place) -> bool:
    if not _not_unit(place) or (place.word == "NE" and _next_word(place).startswith(("68", "69"))):
        return False
    return _before_street(place) or _after_street(place)


def _before_street(place: Place) -> bool:
    """`12 N MAIN`, but not the lettered `12 N ST`, the initials in `12 W E B DUBOIS AVE`, or the unit in `4 E, …`."""
    before, after = place.before, place.after
    name, typed = after[0], _has_type(after)
    if _is_house_number(before):
        earlier = before[3:] if before[1] in ("-", "/") else before[1:]
        if not typed and any(word[:1].isdigit() for word in earlier[before[1] == "/" :]):
            return False
    elif before[0] not in _BREAKS or not typed or (place.word == "NE" and before[0]):
        return False
    if name in _TYPES:
        is_route = name in _ROADS and after[1][:1].isdigit()
        is_avenue = name in ("AVE", "AVENUE") and len(after[1]) == 1 and after[1].isalpha()
        is_compound = len(place.word) == 2 and place.end - place.start == 1
        is_name = after[1] in _TYPES and name not in ("ST", "STREET", "AVE", "AVENUE", "RD", "ROAD")
        return is_route or (is_avenue and after[1] not in _DIRECTIONS) or is_name or is_compound
    if name.isdigit():
        return after[1] in _TYPES or after[1] in _DIRECTIONS
    if len(name) == 1:
        return after[:2] == ["U", "S"] or (name.isalpha() and after[1] in _TYPES and name not in _DIRECTIONS)
    return name[:1].isalnum() and name != "AND" and name not in _UNITS


def _has_type(after: Sequence[str]) -> bool:
    for word in after:
        if word in _TYPES or word in _BREAKS:
            return word in _TYPES
    return False


def _after_street(place: Place) -> bool:
    """`MAIN ST N` and `HWY 15 N`, but not `AVENUE N`, `COUNTY ROAD N`, or the unit in `MAIN ST E 4`."""
    before, after = place.before, place.after
    if before[0].isdigit():
        is_grid = before[1] in _DIRECTIONS and _is_house_number(before[2:])
        return (before[1] in _ROUTES or is_grid) and not after[0].isdigit()
    if len(place.word) == 2:
        rest = before[before[0] == "," :]
        if place.word == "NE":
            return (
                rest[0] in _TYPES and bool(_street_name(rest) or not after[0]) and rest[0] not in ("CROSSING", "XING")
            )
        return rest[0] in _TYPES or bool(_street_name(before))
    is_named = before[1][:1].isalnum() and before[1] not in _OWNERS and not _opens_name(before[1:])
    is_continued = (after[0].isdigit() and not _is_zip(after[0])) or (len(after[0]) == 1 and after[0] not in ",#")
    return before[0] in _TYPES and before[0] not in _ROUTES and is_named and not is_continued


US_GUARDS: dict[str, Guard] = {
    "not_unit": _not_unit,
    "saint": _saint,
    "street": _street,
    "road": _road,
    "avenue": _avenue,
    "court": _court,
    "after_name": _after_name,
    "in_street": _in_street,
    "street_end": _street_end,
    "not_state": _not_state,
    "before_name": _before_name,
    "before_id": _before_id,
    "floor": _floor,
    "direction": _direction,
}
