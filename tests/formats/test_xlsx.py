import gzip
import io
import re
import zipfile
from datetime import date, datetime, time, timedelta

from tests.formats.reading import numbered, records, table, workbook

SHOWN = [
    (12, "12"),
    (12.0, "12"),
    (0.1 + 0.2, "0.3"),
    (1e-7, "0.0000001"),
    (4.1e15, "4100000000000000"),
    ((1821, "00000"), "01821"),
    ((18210042, "00000\\-0000"), "01821-0042"),
    ((1200.5, '"€"#,##0.00;[Red]-#,##0.00'), "1200.50"),
    ((1.2345, "0.00"), "1.2345"),
    ((0.15, "0.0%"), "0.15"),
    ("00501", "00501"),
    (" a_x000D_\nb", " a\r\nb"),
    (True, "true"),
    ("#N/A", "#N/A"),
    (date(2024, 3, 1), "2024-03-01"),
    ((datetime(2024, 3, 1), "[$-F800]dddd, mmmm dd, yyyy"), "2024-03-01"),
    (datetime(2024, 3, 1), "2024-03-01T00:00:00"),
    (datetime(2024, 3, 1, 9, 30), "2024-03-01T09:30:00"),
    (time(9, 30), "09:30:00"),
    (timedelta(hours=26, seconds=5), "26:00:05"),
]


def test_cells_are_read_as_people_see_them(save):
    path = save("a.xlsx", workbook([["v"], *([cell] for cell, _ in SHOWN)]))
    assert [record["v"] for record in records(path)] == [text for _, text in SHOWN]


def test_titles_comments_and_empty_rows_count_as_lines(save):
    rows = [[], ["Rates"], [], ["Code", "Rate"], ["# the cheap ones"], ["#1"], [], ["B", 2]]
    assert table(save("a.xlsx.gz", gzip.compress(workbook(rows)))) == (
        ["Code", "Rate"],
        [(6, ("#1", None)), (8, ("B", "2"))],
    )


def test_a_cell_beyond_the_header_makes_a_row_ragged(save):
    assert numbered(save("a.xlsx", workbook([["a", "b"], [1, 2, "x,y"], [3]]))) == [
        (2, ("ragged", b'1,2,"x,y"')),
        (3, {"a": "3", "b": None}),
    ]


def test_a_table_need_not_start_in_the_first_column(save):
    assert table(save("a.xlsx", workbook([[], [None, "code", "rate"], [None, "A", 1]]))) == (
        ["code", "rate"],
        [(3, ("A", "1"))],
    )


def test_the_first_filled_sheet_is_read_and_the_others_are_named(save, caplog):
    assert records(save("a.xlsx", workbook([], [["a"], [1]], [["a"], [2]]))) == [{"a": "1"}]
    assert "only the sheet 'Sheet1' is read, not 'Sheet2'" in caplog.text


def test_rows_beyond_the_size_that_the_sheet_claims_are_read(save):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook([["a", "b"], [1, 2]]))) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b'<dimension ref="[^"]*"', b'<dimension ref="A1"', old.read(name)))
    assert records(save("a.xlsx", changed.getvalue())) == [{"a": "1", "b": "2"}]


def test_a_sheet_of_notes_gives_way_to_the_data(save):
    path = save("a.xlsx", workbook([["Read me"], ["Ask ops"]], [["code", "rate"], ["A", 1]], [["Id"], [7]]))
    assert table(path)[0] == ["code", "rate"]
    assert records(path, ["id"]) == [{"id": "7"}]
