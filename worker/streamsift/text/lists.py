"""The built-in lists, read from the files in `data/`."""

import csv
from functools import cache
from importlib.resources import files

CLASS_TABLES = ("us_address", "italian_address", "person_name")


@cache
def read_list(name: str) -> list[list[str]]:
    """The rows under the header. Callers share them, and must not change them."""
    lines = files("streamsift.text").joinpath("data", f"{name}.csv").read_text("utf-8").splitlines()
    return list(csv.reader(line for line in lines if line and not line.startswith("#")))[1:]
