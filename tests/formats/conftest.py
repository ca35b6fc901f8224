from functools import partial

import pytest

from streamsift.formats import source
from tests.formats.reading import saved


@pytest.fixture
def save(tmp_path):
    return partial(saved, tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a short file span many chunks, as a long one does."""
    monkeypatch.setattr(source, "CHUNK_BYTES", 64)
