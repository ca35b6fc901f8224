"""Filters that need no list of words. Each turns a column of texts into another."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from unicodedata import normalize

from streamsift.model import Bad
from streamsift.text.columns import translate_all
from streamsift.text.memo import Memo
from streamsift.text.words import is_letter

Filter: TypeAlias = Callable[[list[str]], list[Any]]
"""Each result is a text or a `Bad`."""


def chain(filters: Sequence[Filter]) -> Filter:
    """Applies filters in order. A value that one fails is not shown to the rest."""
    first, *others = filters
    if not others:
        return first
    rest = chain(others)

    def apply(texts: list[str]) -> list[Any]:
        results = first(texts)
        if Bad not in set(map(type, results)):
            return rest(results)
        finished = iter(rest([result for result in results if type(result) is not Bad]))
        return [result if type(result) is Bad else next(finished) for result in results]

    return apply


def upper(texts: list[str]) -> list[str]:
    return list(map(str.upper, texts))


def lower(texts: list[str]) -> list[str]:
    return list(map(str.lower, texts))


def trim(texts: list[str]) -> list[str]:
    return list(map(" ".join, map(str.split, texts)))


def to_ascii(texts: list[str]) -> list[str]:
    return [text if text.isascii() else _transliterate(text) for text in texts]


def _transliterate(text: str) -> str:
    from anyascii import anyascii

    # One capital may become several letters, which come back in title case: ÆSIR would be AeSIR.
    return anyascii(text).upper() if text.isupper() else anyascii(text)


def _mask_character(code: int) -> int:
    character = chr(code)
    return ord("A") if is_letter(character) else ord("N") if character.isdigit() else code


_MASKS = Memo(_mask_character)


def mask(text: str) -> str:
    """The shape of a value: `SW10 8BP` is `AANN NAA`."""
    return normalize("NFC", text).translate(_MASKS)


def mask_all(texts: list[str]) -> list[str]:
    return translate_all(texts, _MASKS) if all(map(str.isascii, texts)) else list(map(mask, texts))


def remove_characters(characters: str) -> Filter:
    return find_replace([(character, "") for character in dict.fromkeys(characters)])


def find_replace(pairs: Sequence[tuple[str, str]]) -> Filter:
    def apply(texts: list[str]) -> list[str]:
        for old, new in pairs:
            texts = [text.replace(old, new) for text in texts]
        return texts

    return apply


def e164(region: str) -> Filter:
    """Writes telephone numbers in international form. One with no country code is dialled from `region`.

    Only the length is checked. Which ranges are in use changes every month, and a new one must not be refused.
    """
    import phonenumbers

    home = region.upper()
    if home == "UK":
        raise ValueError("unknown region 'UK'; did you mean 'GB'?")
    if home not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError(f"unknown region '{region}'; give a two-letter country code, such as US, GB or IT")
    bad = Bad("unparsable", f"is not a whole telephone number, as dialled from {home}")

    def read(text: str) -> str | Bad:
        if not text.strip():
            return text
        try:
            number = phonenumbers.parse(text, home)
        except phonenumbers.NumberParseException:
            return bad
        if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
            return bad
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

    return lambda texts: list(map(read, texts))
