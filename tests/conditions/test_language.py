import pytest

from streamsift.conditions import compile_expression
from streamsift.model import Bad
from tests.conditions.support import batch_of, json_of, results

RECORD = r"""{
  "n": 7, "price": 1.10, "cell": "12.50", "word": "Leeds", "yes": "Yes", "flag": true, "gap": " ", "huge": 1e999999999,
  "day": "2021-04-05", "at": "2021-04-05T23:30:00-02:00", "millis": 1617616800000, "valid": "field", "class": "A",
  "from": {"in": 3}, "in": {"x": 4}, "µ": 5, "Odd Name": 6, "a.b": 8, "date": "d", "tags": ["red", "7"],
  "items": [{"sku": "A", "total": 0.1}, {"sku": "B", "total": "0.2"}, {"sku": "C"}], "path": "a\\b"
}"""


@pytest.mark.parametrize(
    "text",
    [
        "cell > 9 and 9 < cell and cell == 12.5 and cell != '12.5'",
        "'9' < '10' and '9 Mar 2021' < day and 'Z' < 'a' and '9x' > '10x'",
        "at > '2021-04-06T01:00:00Z' and at > day",
        "yes == true and flag == 'TRUE' and flag == 1 and flag is True and word != false",
        "1 < n <= 7 != 8 and not 1 < n < 7",
        "not (word < 1 or word >= 1 or nothing < 1 or nothing >= nothing or tags < tags)",
        "nothing == null and nothing is None and gap is not None and nothing != 0 and nothing != ''",
        "not gap and not 'No' and not ' 0' and not 'false' and not [] and not 0.0 and word and yes",
        "n in ['7'] and cell in (1, 12.5) and cell not in ['12.5'] and nothing in {1, null} and yes in [true]",
        "n in tags and 'eed' in word and 'x' in in.y or 'in' in from",
        "nothing not in word and word not in nothing and 'B' in items.sku",
        "tags == ['red', 7] and from == from and tags != ['red']",
        "at == date('2021-04-05') and at <= date(day) and day in [date('5 Apr 2021')]",
        "at > date('2021-04-06T01:00:00Z') and day < now() and millis < now() and _kafka.timestamp == now()",
        "class == 'A' and from.in == 3 and in.x == 4 and µ == 5 and field('Odd Name') == 6 and a.b == 8",
        "valid and field('valid') == 'field' and date == 'd'",
        "_kafka.key == 'k1' and _kafka.headers['trace-id'] == field('_kafka.headers.trace-id') == 't'",
        r"matches(word, '\bLe\w+') and matches(word, '\\w+') and matches(word, r'L(e)\1ds') and matches(n, '\d')",
        r"path == 'a\\b' == r'a\b' and '\u00e9\n' != 'é' and len('\n') == 1",
        "startswith(word, ['X', 'Le']) and endswith(price, '10') and blank(gap) and not blank(0)",
        "is_valid('79927398713', 'luhn') and is_valid(79927398713, 'luhn') and not is_valid(tags, 'luhn')",
        "is_valid('ACUPA7085R', 'in.pan') and is_valid('00743110157', 'it.vat') and not is_valid(word, 'eu.vat')",
        "huge > n and huge not in [1] and\n  n == 7  # over two lines",
        " or ".join(f"n == {number}" for number in range(2000, 0, -1)),
    ],
    ids=lambda text: text[:40],
)
def test_is_true(text):
    assert json_of(f"true if ({text}\n) else false", RECORD) == "true"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("price", "1.10"),
        ("price * 3 + cell", "15.80"),
        ("flag + 'true' + 7 * (n > 1)", "9"),
        ("[100 / 0.1, 0.0000001 * 1, -0.5 * 0, 1_000, 1e3]", "[1000,0.0000001,0.0,1000,1000]"),
        ("1 / 3", "0." + "3" * 28),
        (f"{10**40 + 1} / 2", f"{10**40 // 2}.5"),
        (f"{10**40} + 0.1", f"{10**40}.1"),
        ("[-n % 3, -7.5 % 2, n % -2]", "[2,0.5,-1]"),
        ("[round(2.5), round(-0.125, 2), round(1250, -2), round(cell, 1), abs('-3')]", "[3,-0.13,1300,12.5,3]"),
        ("[sum(items.total), min(items.total), max(items.sku), sum([]), max('9', '10')]", '[0.3,0.1,"C",0,10]'),
        ("[items[1].sku, items.1.sku, items[-1].sku, items[n - 7]['sku'], items.sku[2]]", '["B","B","C","A","C"]'),
        ("[word[0], word[-2:], millis[:4], tags[1:], len(price), len(items)]", '["L","ds","1617",["7"],4,3]'),
        ("concat(word, nothing, price, flag, date(at), upper(word[:1]))", '"Leeds1.10true2021-04-05L"'),
        ("[nothing or gap or word, word and n]", '["Leeds",7]'),
        ("[now(), date(now()), date(millis)]", '["2023-11-14T22:13:20Z","2023-11-14","2021-04-05"]'),
        ("[days(at, day), days(day, '2021-05-05'), days(at, '2021-04-05T13:30:00Z')]", "[0,-30,0.5]"),
        ("[seconds(day), seconds('1970-01-01T00:00:01.5Z'), seconds(millis)]", "[1617580800,1.5,1617616800]"),
    ],
)
def test_values(text, value):
    assert json_of(text, RECORD) == value


@pytest.mark.parametrize(
    "text",
    [
        *["n / 0", "price % 0", "0.0 / 0", "word + 1", "-nothing", "huge + 1", "huge % 7", "round(huge)", "-huge"],
        *["min(n, nothing)", "max([])", "max(n, word)", "sum(tags)", "sum(nothing)", "round(n, huge)", "len(nothing)"],
        *["upper(tags)", "matches(nothing, 'a')", "startswith(word, nothing)", "number('1,5')", "date(word)"],
        *["tags[2]", "tags[huge]", "word[:nothing]", "from[0]", "n.x", "days(day, '01/02/2021')"],
    ],
)
def test_what_has_no_answer_is_null(text):
    assert json_of(text, RECORD) == "null"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a = 1", "write == for ="),
        ("a && b", "write and for &&"),
        ("a > 1 AND b", "write and for AND"),
        ("a <> 1", "write != for <>"),
        ("a == “x”", 'write " for'),
        ("Date of Loss > 1", 'field("Its Name")'),
        ("2nd > 1", 'field("Its Name")'),
        ("in > 1", 'field("in")'),
        ("zip == 01821", '"01821"'),
        ("day > 2021-10-10", 'date("2021-10-10")'),
        ("day > date('01/02/2021')", "order of day and month"),
        ("now() - at > 5", "days(a, b)"),
        ("first + ' ' + last", "concat"),
        ("[x for x in y]", "no loops"),
        ("(a", "never closed"),
        ("a == 'b", "never closed"),
        ("", "empty"),
        ("a ** 2", "only + - * /"),
        ("a is b", "=="),
        ("a[::2]", "no step"),
        ("{'a': 1}", "cannot hold"),
        ("a.__class__", "no plain name"),
        ("a.lower()", "method"),
        ("eval('1')", "unknown function"),
        ("uper(a)", "'upper'"),
        ("round()", "round(x, 2)"),
        ("field(a)", "fixed text"),
        ("matches(a, '(')", "regex"),
        ("is_valid(a, 'ibann')", "'iban'"),
        ("is_valid(a, 'util')", "unknown kind"),
        ("failed('cuvered')", "'covered'"),
        ("failed('covered', 'mising')", "'missing'"),
        (r"'\ud800'", "no character"),
        ("1e99999", "digits"),
        ("-" * 500 + "a", "too deeply"),
        ("a" + "+a" * 20_000, "too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_name_the_slip(text, says):
    with pytest.raises(ValueError, match=r".") as refusal:
        compile_expression(text, steps={"covered": ["covered"]})
    assert says in str(refusal.value)


def test_the_verdict_so_far():
    batch = batch_of([{}, {}, {}])
    batch.fail(0, "missing", None, "")
    batch.fail(1, "listed", None, "", severity="warning")
    expression = compile_expression(
        "[valid, failed('step'), failed('step', 'listed'), failed('b')]", steps={"step": ["step", "inner"], "b": ["b"]}
    )
    assert expression.reads_verdict
    assert results(expression, batch) == [[False, True, False, False], [True] * 3 + [False], [True] + [False] * 3]


def test_a_runaway_regex_fails_only_the_records_that_reach_it():
    hostile = "a" * 80 + "!"
    batch = batch_of([{"x": "aa"}, {"x": hostile}, {"x": hostile, "trusted": True}])
    first, second, third = results(compile_expression("trusted or matches(x, '(a|aa)+')", steps={}), batch)
    assert (first, type(second), second.code, third) == (True, Bad, "step_error", True)


def test_a_value_shares_nothing_with_its_record():
    record = {"items": [{"sku": "A"}]}
    [copy] = compile_expression("items", steps={}).values(batch_of([record]))
    copy[0]["sku"] = "B"
    assert record == {"items": [{"sku": "A"}]}


def test_reads_come_in_the_order_written_without_the_names_taken_over():
    def resolve(name):
        return (lambda scope: 2) if name == "other.n" else None

    expression = compile_expression("b if items[0].qty > other.n else field('A B')[:1]", steps={}, resolve=resolve)
    assert [field.name for field in expression.reads] == ["b", "items.0.qty", "A B"]
    assert results(expression, batch_of([{"b": 1, "items": [{"qty": 3}]}])) == [1]


def test_an_error_on_an_element_skips_a_step_that_reads_it(project):
    [verdict] = project.judge("steps: [require: [tags.0], check: 'tags[0] == 1']", [{"tags": []}])
    assert [error["code"] for error in verdict.errors] == ["missing"]
