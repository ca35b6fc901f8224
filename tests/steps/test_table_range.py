import pytest

from tests.support import codes

RANGE = "value: v, start: low, end: high"


def rules(options):
    return f"tables: {{t: t.csv}}\nsteps:\n  - table_range: {{table: t, {options}}}"


def outcomes(project, options, table, records):
    """For each record, what it was recoded to, or its errors with their fields or lines."""
    verdicts = project.judge(rules(options), records, {"t.csv": table.replace(" / ", "\n")})
    return [
        " ".join(f"{error['code']}:{error.get('line', error['field'])}" for error in verdict.errors)
        or verdict.record.get("is")
        for verdict in verdicts
    ]


def test_keys_are_text_without_case_or_outer_spaces(project):
    table = "a,b,is / Straße,12,one / x,true,two / xt,rue,three / ,12,blank"
    pairs = [(" STRASSE ", 12.0), ("X", True), ("straße", "12.0"), (None, 12), (" ", [12]), ("x\0true", "")]
    assert outcomes(project, "keys: [a, b], recode: [is]", table, [{"a": a, "b": b} for a, b in pairs]) == [
        "one", "two", "key_not_found:a", "missing:a", "missing:a unparsable:b", "missing:b",
    ]  # fmt: skip


def test_case_sensitive_keys_and_masks(project):
    options = "keys: [a, b], masks: b, case_sensitive: true, recode: [is]"
    records = [{"a": "x", "b": "é1"}, {"a": "X", "b": 77}, {"a": "X", "b": "é1"}]
    assert outcomes(project, options, "a,b,is / x,AN,one / X,NN,two", records) == ["one", "two", "key_not_found:a"]


def test_each_cause_is_reported_once(project):
    records = [
        {},
        {"k": "zz", "v": "soon"},
        {"k": "a", "v": {}},
        {"k": "a", "v": 20210405},
        {"k": "a", "v": "2021-06-01"},
    ]
    table = "k,low,high,is / a,2021-04-01,2021-04-30,april / a,2021-06-02,,later"
    assert outcomes(project, f"keys: k, {RANGE}, as: date, recode: is", table, records) == [
        "missing:k missing:v", "unparsable:v", "unparsable:v", "april", "out_of_range:3",
    ]  # fmt: skip


def test_a_format_applies_to_text_and_not_to_json_numbers(project):
    table = "low;high;is / 0;1,5;small / 1.000;2.000;large"
    records = [{"v": "1.250"}, {"v": 1.25}, {"v": "1.25"}, {"v": True}, {"v": 1e300}]
    assert outcomes(project, f'{RANGE}, as: number, format: "1.234,56", recode: is', table, records) == [
        "large", "small", "unparsable:v", "unparsable:v", "out_of_range:3",
    ]  # fmt: skip


def test_a_zone_serves_both_sides_and_an_end_takes_in_its_day(project):
    options = f"{RANGE}, as: datetime, table_format: DD.MM.YYYY, zone: Asia/Tokyo, recode: is"
    times = ["2021-04-04T15:00:00Z", "2021-04-05 23:59:59.999999", "2021-04-05T15:00:00Z", 1617616800]
    assert outcomes(project, options, "low,high,is / 05.04.2021,05.04.2021,in", [{"v": v} for v in times]) == [
        "in", "in", "out_of_range:2", "in",
    ]  # fmt: skip


def test_the_longest_prefix_wins_and_a_miss_names_the_nearest(project):
    table = "low,is / 1,nanp / 1242,bahamas / 44,uk / 7,russia / SW1,london"
    records = [{"v": v} for v in [12425550100, "124", "4", "49301", "68", " sw1a"]]
    assert outcomes(project, "value: v, start: low, as: prefix, recode: is", table, records) == [
        "bahamas", "nanp", "out_of_range:4", "out_of_range:4", "out_of_range:5", "london",
    ]  # fmt: skip


def test_a_blocklist_passes_what_it_does_not_hold_but_not_a_blank(project):
    records = [{"k": "A"}, {"k": "c"}, {"k": " "}, {"k": ["a"]}]
    assert outcomes(project, "keys: k, expect: absent", "k / b / a", records) == [
        "listed:3", None, "missing:k", "unparsable:k",
    ]  # fmt: skip


@pytest.mark.parametrize(("key", "loser"), [(1821, "the record"), ("02134", "the table"), ("7777", None)])
def test_a_miss_tells_of_lost_leading_zeros(project, key, loser):
    [verdict] = project.judge(rules("keys: [k, zip]"), [{"k": "a", "zip": key}], {"t.csv": "k,zip\na,01821\na,2134\n"})
    assert codes(verdict) == ["key_not_found"]
    message = verdict.errors[0]["message"]
    assert message.endswith(f"zip has lost leading zeros in {loser}" if loser else "has this k and zip")
    assert str(key) not in message


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("value: v, as: date", "lacks start and end"),
        (RANGE, "lacks as"),
        ("keys: k, masks: kk", "did you mean 'k'"),
        ("keys: k, format: DD/MM/YYYY", "'format' goes only with"),
        ("keys: k, expect: absent, recode: low", "no row to recode"),
        (f"{RANGE}, as: datetime, zone: Mars", "unknown time zone"),
        (f"{RANGE}, as: date, table_format: DD", "lacks the year"),
        (f"{RANGE}, as: date", "t.csv:3: table 't': cannot read '02/03/2021' in the column 'high': the order of day"),
    ],
)
def test_refusals(project, options, says):
    assert says in project.refusal(rules(options), {"t.csv": "k,low,high\na,,\nb,,02/03/2021\n"})
