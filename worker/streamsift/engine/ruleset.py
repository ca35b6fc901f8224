"""A compiled rule set: bytes in, verdicts and routed bytes out. Files, Kafka and the Python API all judge here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import contains

from streamsift.batch import Actor, Batch, Context, Ledger
from streamsift.engine.compiler import Compiler, Site
from streamsift.engine.digests import combined
from streamsift.engine.placement import Placement, Placer
from streamsift.engine.routes import Output, Route
from streamsift.engine.shelf import Shelf
from streamsift.engine.stages import run_stages
from streamsift.fields import MESSAGE, RESERVED_KEYS
from streamsift.formats.codec import decode_records, encode, encode_all
from streamsift.model import Arrivals, ConfigError, Dead, Failure, Micros, Record

_ENGINE = Actor("streamsift")


@dataclass(frozen=True, slots=True)
class Judged:
    """The outcome of a batch, by row. Each row is in `dead`, or else in at least one output."""

    outputs: dict[str, Output]
    dead: dict[int, Dead]
    errors: dict[int, list[Failure]]
    warnings: dict[int, list[Failure]]
    records: list[Record]
    """Each record as the steps left it, with its verdict."""

    def routes(self) -> list[list[str]]:
        """For each row, the topics that it goes to. A dead letter has none."""
        routes: list[list[str]] = [[] for _ in self.records]
        for topic, output in self.outputs.items():
            for row in dict.fromkeys(output.rows):
                routes[row].append(topic)
        return routes


class RuleSet:
    """One version of the rules and their tables. It never changes, and holds no state: that is the context's."""

    def __init__(self, shelf: Shelf) -> None:
        definition, compiler = shelf.definition, Compiler(shelf)
        root = definition.document.root
        self.stages = compiler.steps(root.get("steps"))
        self.compiled_routes = [
            Route.compile(topic, options, Site(compiler, root.at("routes", topic), "route"))
            for topic, options in definition.routes.items()
        ]
        shelf.close()
        self.shelf, self.definition = shelf, definition
        self.name, self.input, self.topics_file = definition.name, definition.input, definition.topics_file
        self.input_topic = definition.input_topic
        self.routes = list(definition.routes)
        self.unrouted, self.dead = f"{self.name}.unrouted", f"{self.name}.dead"
        by_default = [f"{self.name}.valid" if f"{self.name}.valid" in self.routes else self.unrouted]
        self.tombstone_topics = self.input.tombstones or by_default
        self.field_names = list(compiler.field_names)
        self.window_specs = compiler.window_specs
        self.files_only = compiler.files_only
        self.table_versions = {name: shelf.loaded[name].version for name in definition.tables if name in shelf.loaded}
        self.version = combined([definition.document.digest, *shelf.other_files.values()])
        self.expressions = compiler.expressions
        self._doubts = compiler.doubts
        self._placer = Placer(self.stages, compiler.clock)
        self.shuffle_fields = [field.name for field in self._placer.fields]
        self._writes = any(stage.actor.writes for stage in self.stages)

    def doubts(self) -> Iterator[ConfigError]:
        """What the steps find likely to be a mistake in their options and tables."""
        for find in self._doubts:
            yield from find()

    def place(self, arrivals: Arrivals, now: Micros) -> Placement:
        records, dead = decode_records(arrivals.values)
        ledger = Ledger(arrivals, Context(None, now))
        placement = self._placer.place(Batch(ledger, records, range(len(records)), len(records), _ENGINE))
        for row in dead:
            placement.keys[row] = placement.times[row] = None
        return placement

    def judge_batch(self, arrivals: Arrivals, context: Context) -> Judged:
        records, dead = decode_records(arrivals.values)
        dead.update(arrivals.dead)
        ledger = Ledger(arrivals, context)
        stripped = _strip_reserved(records, ledger)
        batch = Batch(ledger, records, range(len(records)), len(records), _ENGINE)
        if dead:
            batch = batch.only([row not in dead for row in batch.rows])
        run_stages(self.stages, batch)

        _attach_verdicts(records, ledger)
        chosen = [(route, route.choose(batch, dead)) for route in self.compiled_routes]
        for row, warnings in ledger.warnings.items():  # Routing can add some.
            records[row]["_warnings"] = warnings
        routed = set(dead).union(*(taken.rows for _, taken in chosen))
        if len(routed) < len(records):
            chosen.append((Route(self.unrouted), batch.only([row not in routed for row in batch.rows])))
        if len(batch) + len(dead) > len(records):  # Routing made a dead letter, which goes nowhere else.
            chosen = [(route, taken.only([row not in dead for row in taken.rows])) for route, taken in chosen]

        whole = self._whole(records, ledger, stripped) if any(route.sends_whole_record for route, _ in chosen) else []
        outputs = {route.topic: _output(route, taken, whole) for route, taken in chosen if taken.records}
        return Judged(outputs, dead, ledger.errors, ledger.warnings, records)

    def _whole(self, records: list[Record], ledger: Ledger, stripped: set[int]) -> list[bytes]:
        """Each record's bytes: encoded once for all routes, and not at all if nothing can have changed it."""
        if self._writes:
            return encode_all(records)
        values = list(ledger.arrivals.values)
        for row in stripped.union(ledger.errors, ledger.warnings):
            values[row] = encode(records[row])
        return values


def _strip_reserved(records: list[Record], ledger: Ledger) -> set[int]:
    """Takes the keys that are ours out of the input, and returns the rows that had any."""
    stripped = set()
    for key in RESERVED_KEYS:
        if any(map(contains, records, repeat(key))):
            for row in [row for row, record in enumerate(records) if key in record]:
                value = records[row].pop(key)
                stripped.add(row)
                if key == MESSAGE:
                    ledger.stand_ins[row] = value if type(value) is dict else {}
    return stripped


def _attach_verdicts(records: list[Record], ledger: Ledger) -> None:
    for row, errors in ledger.errors.items():
        records[row]["_errors"] = errors
    for row, warnings in ledger.warnings.items():
        records[row]["_warnings"] = warnings
    values = ledger.arrivals.values
    originals, _ = decode_records([values[row] for row in ledger.errors])
    for row, original in zip(ledger.errors, originals, strict=True):
        for key in RESERVED_KEYS:
            original.pop(key, None)
        records[row]["_original"] = original


def _output(route: Route, taken: Batch, whole: Sequence[bytes]) -> Output:
    rows = list(taken.rows)
    if route.sends_whole_record:
        values = [whole[row] for row in rows]
    elif route.original:
        values = [_as_it_arrived(taken.ledger, row) for row in rows]
    else:
        values = route.shaped(taken)
    return Output(rows, values, route.keys(taken))


def _as_it_arrived(ledger: Ledger, row: int) -> bytes:
    """In a file, a record's `_kafka` object plays the message around the value, so it is no part of the value."""
    value = ledger.arrivals.values[row]
    if row not in ledger.stand_ins or ledger.arrivals.timestamp(row) is not None:
        return value
    (record,), _ = decode_records([value])
    del record[MESSAGE]
    return encode(record)
