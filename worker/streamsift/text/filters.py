"""Filters that need no list of words."""

from streamsift.text.memo import Memo


def _mask_character(code: int) -> int:
    character = chr(code)
    return ord("A") if character.isalpha() else ord("N") if character.isdigit() else code


_MASKS = Memo(_mask_character)


def mask(text: str) -> str:
    """The shape of a value: `SW10 8BP` is `AANN NAA`."""
    return text.translate(_MASKS)
