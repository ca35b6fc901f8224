"""Writes a small project to start from."""

from importlib.resources import files
from pathlib import Path

from streamsift.model import ConfigError, RunError


def write_starter(folder: Path) -> list[Path]:
    """Writes every file or, if one of them is there already, none."""
    starter = {folder / file.name: file for file in files("streamsift.tools").joinpath("starter").iterdir()}
    for path in starter:
        if path.exists():
            raise ConfigError("is there already, and init overwrites nothing; choose another folder", path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, file in starter.items():
            path.write_bytes(file.read_bytes())
    except OSError as error:
        raise RunError(f"{error.filename}: {error.strerror}") from error
    return sorted(starter)
