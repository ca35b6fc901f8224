import json

RULES = "tables: {depots: depots.csv}\nsteps:\n  - table_range: {name: known, table: depots, keys: [depot]}\n"
FILES = {"depots.csv": "depot\nA\nB\n", "next.csv": "depot\nA\nC\n", "in.csv": "depot\nA\nB\nC\nC\nD\n"}


def test_a_new_table_changes_records_by_cause(project):
    project.rules(RULES, FILES)
    done = project.cli("diff", "rules.yaml", "rules.yaml", "in.csv", "--table", "depots=next.csv", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["records"], result["changed"]) == (1, 5, 3)
    mended, broken = result["changes"]
    assert (mended["was"], mended["now"], mended["failures_gone"]) == ("invalid", "valid", ["known=key_not_found"])
    assert [origin["line"] for origin in mended["records"]] == [4, 5]
    assert (broken["count"], broken["routes_left"], broken["routes_joined"]) == (1, ["t.valid"], ["t.invalid"])


def test_a_change_of_wording_or_of_a_steps_name_changes_nothing(project):
    project.rules(RULES, FILES | {"new.yaml": "name: t\n" + RULES.replace("known", "listed")})
    done = project.cli("diff", "rules.yaml", "new.yaml", "in.csv")
    assert done.returncode == 0
    assert "None of 5 records" in done.stdout


def test_rejected_records_are_judged_as_they_first_arrived(project):
    project.rules(RULES + "  - set: {field: depot, to: 0}\n", FILES)
    project.cli("run", "rules.yaml", "in.csv")
    done = project.cli("diff", "rules.yaml", "rules.yaml", "out/t.invalid.jsonl", "--new-table", "depots=next.csv")
    assert "2 of 3 records" in done.stdout
