"""Fuzzy duplicates through Kafka, two workers and a kill give the pairs of a file run."""

import csv
import json
import random
import string

from tests.support import ROOT


def invented_people(size):
    """Random letters and digits. One in three is entered again, with a slip and a gap."""
    rng = random.Random(2)

    def text(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    words = ("given_name", "surname", "address_1", "address_2", "suburb")
    numbers = {"street_number": 2, "postcode": 3, "date_of_birth": 8, "soc_sec_id": 7}
    people = []
    for _ in range(size):
        person = {name: text(string.ascii_lowercase, 8) for name in words} | {"state": text("ab", 2)}
        person |= {name: text(string.digits, length) for name, length in numbers.items()}
        people.append(person)
        while rng.random() < 1 / 3:
            slip, gap = rng.sample(sorted(person), 2)
            people.append(person | {slip: person[slip][:-1] + "x", gap: ""})
    rng.shuffle(people)
    return [{"rec_id": f"r{number}"} | person for number, person in enumerate(people)]


def pairs_in(records):
    """Unordered, since several partitions do not keep the order of a file, and a list, so that a repeat shows."""
    return sorted(sorted([record["rec_id"], record["earlier"]["record"]["rec_id"]]) for record in records)


def pairs_both_ways(job, project, first, second):
    text = (ROOT / "rules" / "people.yaml").read_text()
    job.rules.write_text(text.replace("name: people\n", f"name: {job.name}\n").replace("people.", f"{job.name}."))
    assert project.cli("run", job.rules, first, second).returncode == 0

    trap = job.trap()
    workers = [job.start(trap=trap, brisk=True) for _ in range(2)]
    assert job.workers.command("send", job.rules, first).status == 0
    job.wait_for_group(2)
    job.settle()
    trap.freeze_at("outputs sent", job.shuffle)
    assert job.workers.command("send", job.rules, second).status == 0
    victim = job.wait_until_frozen(*workers)
    victim.kill()
    workers.remove(victim)
    job.settle()

    on_kafka = [json.loads(message.value) for message in job.outputs("pairs")]
    return pairs_in(project.outputs()[job.topic("pairs")]), pairs_in(on_kafka)


def test_the_same_pairs_as_a_file_run(job, project):
    people = invented_people(1_000)
    files = [project.folder / "first.csv", project.folder / "second.csv"]
    for file, half in zip(files, (people[::2], people[1::2]), strict=True):
        with file.open("w", newline="") as output:
            writer = csv.DictWriter(output, people[0])
            writer.writeheader()
            writer.writerows(half)

    in_files, on_kafka = pairs_both_ways(job, project, *files)
    assert len(in_files) > 500
    assert on_kafka == in_files
