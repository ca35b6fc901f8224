import gzip
import json
import random

import pytest

from streamsift.formats.inputs import read_input
from streamsift.model import MAX_RECORD_BYTES
from tests.formats.reading import numbered, records

RECORDS = [{"id": 1, "name": 'Zoë "]},{" \\'}, {"id": 2, "parts": [{"a": []}, {}]}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
PRETTY = json.dumps(RECORDS, indent=2, ensure_ascii=False)
SAVED_AS = {
    "lines": LINES,
    "crlf": LINES.replace("\n", "\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "blank lines": "\n" + LINES.replace("\n", "\n \t\n"),
    "no last line end": LINES.rstrip(),
    "joined files with marks": "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)),
    "utf-16": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode()),
    "array on one line": json.dumps(RECORDS),
    "pretty array": PRETTY,
    "pretty array, crlf and mark": "\ufeff" + PRETTY.replace("\n", "\r\n"),
    "pretty array in utf-16": PRETTY.encode("utf-16-le"),
    "array with a last comma": PRETTY[:-2] + ",\n]",
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.log"])
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_clean_result_on_one_line_each(save, name, content):
    path = save(name, content)
    assert records(path) == RECORDS
    assert not any(b"\n" in value or b"\r" in value for batch in read_input(str(path)) for value in batch.values)


@pytest.mark.parametrize("content", ['{\n  "a": [\n1\n]\n}', '{"a":\n  [1]}', '{"a": [\n1]}'])
def test_a_lone_object_may_span_lines(save, content):
    assert numbered(save("a.json", content)) == [(1, {"a": [1]})]


@pytest.mark.parametrize("first", ['{"a": ', '{"a": [', "{", "[3, 4]", '[{"a": 0}]', "[INFO] started", "// note"])
def test_a_first_line_that_is_no_record_does_not_take_the_others_with_it(save, first):
    (_, raw), *rest = records(save("a.jsonl", first + '\n{"a": 1}\n{"a": 2}\n'))
    assert (raw, rest) == (first.encode(), [{"a": 1}, {"a": 2}])


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("indent", [None, 1])
def test_elements_are_found_wherever_chunks_end(save, indent):
    draw = random.Random(7)

    def value(depth):
        text = "".join(draw.choices('ab[]{},:"\\\né ', k=draw.choice([0, 3, 150])))
        if depth and draw.random() < 0.6:
            return draw.choice([[value(depth - 1), value(depth - 1)], {text: value(depth - 1), "b": {}}])
        return draw.choice([text, 12345, None])

    elements = [{"v": value(3)} for _ in range(200)]
    texts = [json.dumps(element, indent=indent, ensure_ascii=False) for element in elements]
    joint = ",\n" if indent else ","
    lines = [1 + sum((text + joint).count("\n") for text in texts[:at]) for at in range(len(texts))]
    assert numbered(save("a.json", "[" + joint.join(texts) + "]")) == list(zip(lines, elements, strict=True))


def test_a_broken_element_is_dead_as_it_was_written_and_the_rest_are_read(save):
    content = '[\n{"a": NaN},\n7, "x,y", [1, 2],\n{"a": "open\n},\n{"a": 1,\n{"a": 2}\n]'
    assert numbered(save("a.json", content)) == [
        (2, ("undecodable", b'{"a": NaN}')),
        (3, ("not_an_object", b"7")),
        (3, ("not_an_object", b'"x,y"')),
        (3, ("not_an_object", b"[1, 2]")),
        (4, ("undecodable", b'{"a": "open\n}')),
        (6, ("undecodable", b'{"a": 1')),
        (7, {"a": 2}),
    ]


@pytest.mark.parametrize("rest", ["", '{"a": [2'])
def test_an_array_that_was_cut_short_says_so(save, rest):
    assert records(save("a.json", '[{"a": 1},\n' + rest)) == [{"a": 1}, ("undecodable", rest.encode())]


def test_numbers_in_an_array_keep_their_spelling(save):
    (batch,) = read_input(str(save("a.json", '[{"a": 1.10,\n "b": 1e3, "c": ' + "9" * 5000 + "}]")))
    assert batch.values == [b'{"a":1.10,"b":1e3,"c":' + b"9" * 5000 + b"}"]


def test_json_is_never_read_as_windows_1252(save):
    line = '{"name": "Zoë"}'.encode("cp1252")
    assert records(save("a.jsonl", line)) == records(save("a.json", b"[" + line + b"]")) == [("undecodable", line)]


@pytest.mark.parametrize(("name", "shape"), [("a.jsonl", b'%s\n{"a": 1}\n'), ("a.json", b'[%s,\n{"a": 1}]')])
def test_a_value_past_the_size_limit_keeps_its_bytes(save, name, shape):
    large = b'{"a": "' + b"x" * MAX_RECORD_BYTES + b'"}'
    assert numbered(save(name, shape % large)) == [(1, ("too_large", large)), (2, {"a": 1})]
