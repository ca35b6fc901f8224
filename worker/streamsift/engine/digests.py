"""Versions are short hashes of content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_LENGTH = 12


def digest_of(path: Path) -> str:
    """A hash of a file's bytes, or of the names in a folder. What cannot be read is for its reader to refuse."""
    try:
        if path.is_dir():
            return combined(sorted(entry.name for entry in path.iterdir()))
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
    except OSError:
        return "unreadable"


def combined(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:_LENGTH]
