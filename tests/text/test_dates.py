import random
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsift.model import Bad
from streamsift.text.dates import date_reader, iso_time, plain_instants, time_reader

DAY = date(2021, 4, 5)
UNMISTAKABLE = [
    "2021-04-05", " 2021/4/5 ", "20210405", "5 Apr 2021", "05-APR-2021", "5APR2021", "April 5th, 2021",
    "Mon, 5 Apr. 2021", "5\xa0April\xa02021", "2021-04-05T23:30:00-08:00", "20210405T233000Z",
]  # fmt: skip


@pytest.mark.parametrize("format", [None, "DD/MM/YYYY", "%m/%d/%y", "DDMMYYYY", "YYYY-MM-DD hh:mm"])
def test_unmistakable_spellings_are_read_under_any_format(format):
    read = date_reader(format)
    assert {text: read(text) for text in UNMISTAKABLE} == dict.fromkeys(UNMISTAKABLE, DAY)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("DD/MM/YYYY", "5.4.2021"),
        ("DD/MM/YYYY", "05042021"),
        ("DD/MM/YYYY", "05/04/2021 11:59 PM"),
        ("dd/mm/yyyy", "05/04/2021"),
        ("MM/DD/YYYY hh:mm", "4-5-2021"),
        ("DDMMYYYY", "5/4/2021"),
        ("DD-MMM-YY", "05-Apr-21"),
        ("DD/MM/YY", "05/04/2021"),
        ("YYYY-DD-MM", "2021-05-04"),
        ("YYMMDD", "210405"),
        ("%Y%j", "2021095"),
        ("%Y年%m月%d日", "2021年4月5日"),
        ("epoch_days", "18722"),
        ("epoch_ms", "1617667199999"),
        ("epoch_days", "2021-04-05"),
    ],
)
def test_a_format_fixes_the_order(format, text):
    assert date_reader(format)(text) == DAY


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        (None, "05/04/2021", "order of day and month"),
        (None, "25/04/2021", "give a format"),
        (None, "05042021", "order of day and month"),
        (None, "5 Apr 21", "two-digit year"),
        ("DD/MM/YYYY", "05/04/21", "two-digit year"),
        ("DD/MM/YYYY", "04/25/2021", "another order"),
        ("DDMMYYYY", "1122021", "not a date"),
        (None, "2021-02-29", "no such day"),
        (None, "2021-04-05T25:00:00", "no such day or time"),
        (None, "2021-04-05T10:00:00+02:75", "no such day or time"),
        (None, "2021-04-05 10:00 EST", "not a date"),
        (None, "2021-W14-1", "not a date"),
        (None, "44291", "spreadsheet"),
        (None, "18722", "epoch_days"),
        (None, "2021-04-05" + " " * 500 + "x", "not a date"),
        (None, "9" * 100_000, "a number"),
        ("%Y%j", "2021366", "no such day"),
        ("epoch_s", "1617667199999", "another unit"),
        ("epoch_s", "1e999999999", "not a count"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_the_cause(format, text, cause):
    result = date_reader(format)(text)
    assert isinstance(result, Bad)
    assert cause in result.message


def test_strict_reads_only_the_format():
    read = date_reader("DD/MM/YYYY", strict=True)
    assert read("05/04/2021") == DAY
    assert all(isinstance(read(text), Bad) for text in ["5/4/2021", "05-04-2021", "2021-04-05", "05/04/2021 10:00"])
    assert isinstance(date_reader("epoch_days", strict=True)("2021-04-05"), Bad)


@pytest.mark.parametrize(
    ("format", "zone", "text", "utc"),
    [
        (None, None, "2021-04-05", "2021-04-05T00:00:00Z"),
        (None, "Asia/Tokyo", "2021-04-05 10:00:00.000+0530", "2021-04-05T04:30:00Z"),
        (None, None, "2021-04-05 10:00:00-05", "2021-04-05T15:00:00Z"),
        (None, None, "2021-04-05t10:00:00.25z", "2021-04-05T10:00:00.250Z"),
        (None, None, "2021-04-05T10:00:00.123456789+01:00", "2021-04-05T09:00:00.123456789Z"),
        (None, None, "Mon, 05 Apr 2021 10:00:00 GMT", "2021-04-05T10:00:00Z"),
        (None, None, "April 5, 2021 at 12:05 a.m.", "2021-04-05T00:05:00Z"),
        (None, "+02:00", "5 Apr 2021 3pm", "2021-04-05T13:00:00Z"),
        (None, "America/New_York", "2021-11-07T01:30:00", "2021-11-07T05:30:00Z"),
        (None, "Asia/Tokyo", "1617616800", "2021-04-05T10:00:00Z"),
        (None, None, "1617616800.5", "2021-04-05T10:00:00.500Z"),
        (None, None, "1617616800007", "2021-04-05T10:00:00.007Z"),
        (None, "Asia/Tokyo", "Mon Apr  5 10:00:00 UTC 2021", "2021-04-05T10:00:00Z"),
        ("%d.%m.%Y %H:%MZ", "Asia/Tokyo", "05.04.2021 10:00Z", "2021-04-05T10:00:00Z"),
        ("%d.%m.%Y %H:%M UTC", "Asia/Tokyo", "05.04.2021 10:00 UTC", "2021-04-05T10:00:00Z"),
        ("epoch_us", None, "-1", "1969-12-31T23:59:59.999999Z"),
        ("epoch_s", "America/New_York", "1636266600", "2021-11-07T06:30:00Z"),
        ("YYYYMMDDhhmmss", None, "20210405100001", "2021-04-05T10:00:01Z"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSZ", None, "2021-04-05T10:00:01.002-0100", "2021-04-05T11:00:01.002Z"),
        ("DD/MM/YYYY HH:MM", None, "5/4/2021 9:07:08", "2021-04-05T09:07:08Z"),
        ("%d/%b/%Y:%T %z", None, "05/Apr/2021:10:00:00 -0700", "2021-04-05T17:00:00Z"),
        ("%I:%M %p %m/%d/%Y", None, "1:00PM 4/5/2021", "2021-04-05T13:00:00Z"),
    ],
)
def test_times(format, zone, text, utc):
    assert iso_time(time_reader(format, zone)(text), text) == utc


def test_the_end_of_a_day_follows_its_zone_and_a_time_stays_as_it_is():
    read = time_reader(zone="Europe/Rome", end_of_day=True)
    assert iso_time(read("2021-03-28")) == "2021-03-28T21:59:59.999999Z"
    assert iso_time(read("2021-03-28T00:00:00")) == "2021-03-27T23:00:00Z"
    assert read("9999-12-31") > read("2021-03-28")


def test_an_instant_beyond_the_calendar_cannot_be_written():
    assert isinstance(iso_time(time_reader()("9999-12-31T23:00:00-05:00")), Bad)


@pytest.mark.parametrize("format", ["%d/%m/%Y %H:%M:%S", "%Y%m%d%H%M%S", "%A %B %d %Y %I:%M:%S %p", "%S.%M.%H %j %Y"])
@pytest.mark.parametrize("strict", [False, True])
def test_reads_what_strftime_writes(format, strict):
    chance, read = random.Random(2), time_reader(format, strict=strict)
    for _ in range(200):
        moment = datetime(1900, 1, 1) + timedelta(seconds=chance.randrange(6_000_000_000))
        assert iso_time(read(moment.strftime(format))) == moment.isoformat() + "Z"


@pytest.mark.parametrize("format", ["DD/MM", "YYYY-MM-MM", "iso", "epoch", "%Y-%Q", "%", "1.234,56"])
def test_a_bad_format_is_refused(format):
    with pytest.raises(ValueError, match="the format"):
        date_reader(format)


def test_an_unknown_zone_is_refused_with_the_nearest():
    with pytest.raises(ValueError, match="Europe/Rome"):
        time_reader(zone="Europe/Roma")


INSTANTS = st.builds(
    "{}-{}T{}:59:{}{}{}".format,
    st.sampled_from(["0001", "1969", "2024", "9999"]),
    st.sampled_from(["01-01", "02-29", "12-31"]),
    st.sampled_from(["00", "23", "23", "24"]),
    st.sampled_from(["00", "59", "59", "60"]),
    st.sampled_from(["", ".5", ".123456789"]),
    st.sampled_from(["Z", "Z", "+05:30", "-23:59", "+24:00", "+01:60", "", "Z\n2024-01-01T00:00:00Z"]),
)
COUNTS = st.sampled_from([10**12 - 1, 10**12, 1_714_557_600_123, 10**13 - 1, 10**13, 1_714_557_600, True, None])


@given(st.lists(INSTANTS, max_size=2) | st.lists(COUNTS, max_size=2) | st.lists(INSTANTS | COUNTS, max_size=2))
def test_a_plain_column_of_instants_reads_as_each_would_alone(values):
    if (times := plain_instants(values)) is not None:
        assert times == [time_reader(zone="Asia/Tokyo")(str(value)) for value in values]


def test_the_usual_event_times_are_read_as_a_column():
    assert plain_instants(["1970-01-01T00:00:01Z", "1970-01-01 01:00:00.5+01:00"]) == [1_000_000, 500_000]
    assert plain_instants([1_714_557_600_123]) == [1_714_557_600_123_000]
