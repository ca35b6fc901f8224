import gzip
import os
import sys
import tracemalloc

import pytest

from streamsift.formats import source
from streamsift.formats.inputs import read_input
from streamsift.model import BATCH_SIZE, ConfigError
from tests.formats.reading import records


@pytest.fixture
def pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield feed


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("first", "second"),
    [(b'{"a":"1"}\n', b'{"a":"2"}\n'), (b"a\r\n1\r\n", b"2\r\n"), (b'[{"a":"1"},\n', b'{"a":"2"}]\n')],
)
def test_a_record_from_a_pipe_is_handed_on_as_it_arrives(pipe, first, second):
    batches = read_input("-")
    pipe.write(first)
    assert next(batches).values == [b'{"a":"1"}']
    pipe.write(second)
    batch = next(batches)
    assert (batch.values, batch.progress) == ([b'{"a":"2"}'], None)
    pipe.close()
    assert list(batches) == []


def test_a_pipe_may_be_gzipped(pipe):
    pipe.write(gzip.compress(b"a;b\n1;2\n"))
    pipe.close()
    assert records("-") == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [("a.jsonl", "", '{"a":"%s"}\n'), ("a.json", "[", '{"a":"%s"},'), ("a.csv", "a\n", "%s\n")],
)
def test_memory_does_not_grow_with_the_file_and_progress_does(save, monkeypatch, name, start, row):
    monkeypatch.setattr(source, "CHUNK_BYTES", 8192)
    path = save(name, start + row % ("x" * 500) * 4000)
    tracemalloc.start()
    progress = [batch.progress for batch in read_input(str(path))]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5
    assert progress == sorted(progress)
    assert (progress[0] < 0.1, progress[-1]) == (True, 1)


def test_an_absent_file_and_a_folder_are_refused_by_name(tmp_path):
    with pytest.raises(ConfigError, match=r"gone\.csv: cannot read the file: No such file"):
        records(tmp_path / "gone.csv")
    with pytest.raises(ConfigError, match="directory"):
        records(tmp_path)


def test_batches_are_small_and_each_knows_its_own_dead_rows(save):
    path = save("a.csv", "a\n" + "1\n" * (BATCH_SIZE + 2) + "1,2\n")
    assert [(len(batch.values), list(batch.dead)) for batch in read_input(str(path))] == [(BATCH_SIZE, []), (3, [2])]
