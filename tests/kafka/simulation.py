"""A stand-in for Kafka behind a partition's `Link`, so that a fault can be put at any step and a run takes no time.

It keeps real record batches and real offset metadata. What it leaves out, the network, is tested on a broker.
"""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from aiokafka import TopicPartition

from streamsift.engine.load import load
from streamsift.kafka.batches import Batches, Writer
from streamsift.kafka.edition import Edition
from streamsift.kafka.errors import FencedError
from streamsift.kafka.forward import Forward
from streamsift.kafka.lookout import Lookout
from streamsift.kafka.meet import Meet
from streamsift.kafka.messages import Source
from streamsift.kafka.partition import Partition
from streamsift.kafka.progress import Progress
from streamsift.kafka.records import Fetched, encode_body
from streamsift.kafka.stage import Direct
from streamsift.kafka.topics import Topic
from streamsift.kafka.watermarks import Look
from streamsift.window import Memory

INPUT, SHUFFLE, WINDOW = "t.raw", "t.shuffle", "t.window"


def edition_of(path, partitions=2, max_bytes=None, compacted=()):
    """The rule set `t`, as if its topics had these settings."""
    rules = load(path)
    names = [INPUT, SHUFFLE, WINDOW, *rules.routes, *rules.tombstone_topics, rules.unrouted, rules.dead]
    limits = max_bytes or {}
    topics = {name: Topic(name, "route", partitions, limits.get(name, 1 << 20), name in compacted) for name in names}
    return Edition(rules, topics)


def body(value, key=None, headers=()):
    data = json.dumps(value).encode() if isinstance(value, dict) else value
    return encode_body(key, data, headers)


def stored(batch, offset=0, producer=1):
    return offset.to_bytes(8) + b"".join(batch.encode(Writer(producer, 0, True), 0))[8:]


def batch_at(offset, bodies, producer=1, timestamps=()):
    [batch] = Batches(1 << 20, bodies, timestamps).filled()
    return stored(batch, offset, producer)


def decoded(data, topic=INPUT, partition=0, offset=0):
    return Fetched(Source(topic, partition), offset, data, (), 0).take(10**9)


class Log:
    def __init__(self):
        self.batches = defaultdict(list)
        self.ends, self.lows, self.epochs = Counter(), Counter(), Counter()
        self.offsets = {}
        self.written = []
        """Every batch, with its topic, in the order committed."""

    def append(self, place, batches):
        for batch in batches.filled():
            data = stored(batch, self.ends[place])
            self.ends[place] += batch.count
            self.batches[place].append((self.ends[place], data))
            self.written.append((place.topic, data))
        return self.ends[place]

    def send(self, partition, values, keys=None):
        pairs = zip(values, keys or [None] * len(values), strict=True)
        self.append(TopicPartition(INPUT, partition), Batches(1 << 20, [body(value, key) for value, key in pairs]))

    def after(self, place, offset):
        return [data for end, data in self.batches[place] if end > offset]

    def progress(self, place):
        return Progress.read(self.offsets[place]) if place in self.offsets else Progress(0)

    def messages(self, *topics):
        """The key, value and headers of each message, in the order committed."""
        found = [decoded(data) for topic, data in self.written if topic in topics]
        return [
            (key, value and json.loads(value), dict(headers))
            for each in found
            for key, value, headers in zip(each.keys, each.values, each.headers, strict=True)
        ]


class Link:
    group_name = "t"

    def __init__(self, place, worker):
        self.place, self.worker, self.log = place, worker, worker.log

    async def confirm_ownership(self):
        async with self.step("confirm"):
            pass

    async def new_producer(self):
        async with self.step("producer"):
            self.log.epochs[self.place] += 1
            self.epoch = self.log.epochs[self.place]

    async def committed(self):
        async with self.step("offset"):
            return self.log.progress(self.place)

    async def bounds(self, place):
        async with self.step("bounds"):
            return self.log.lows[place], self.log.ends[place]

    async def read(self, place, start, end):
        for data in self.log.after(place, start):
            async with self.step("restore"):
                yield decoded(data, *place, start)

    async def fetch(self, offset, max_bytes):
        if not (waiting := self.log.after(self.place, offset)):
            await asyncio.sleep(0.001)
            return Fetched(Source(*self.place), offset, b"", (), offset)
        async with self.step("fetch"):
            return Fetched(Source(*self.place), offset, waiting[0], (), self.log.ends[self.place])

    async def commit(self, outbox, progress):
        async with self.step("commit"):
            if self.epoch != self.log.epochs[self.place]:
                raise FencedError("fenced")
            self.log.offsets[self.place] = progress.stored()
            return {place: self.log.append(place, batches) for place, batches in outbox.outputs.items()}

    @asynccontextmanager
    async def step(self, name):
        await asyncio.sleep(0)
        self.worker.steps.append((name, self.place))
        await self.worker.fault(name, self.place, "before")
        yield
        await self.worker.fault(name, self.place, "after")


class Watcher(Lookout):
    def __init__(self, log, counts):
        super().__init__(None, "t", INPUT)
        self.log, self.counts = log, counts
        self.shuffle_topic = SHUFFLE if counts[SHUFFLE] else None

    async def _read(self):
        inputs, shuffle = (
            {place: self.log.ends[place] for place in places(topic, self.counts[topic])} for topic in (INPUT, SHUFFLE)
        )
        return Look(inputs, {place: self.log.progress(place) for place in inputs | shuffle}, shuffle)


def places(topic, count):
    return [TopicPartition(topic, number) for number in range(count)]


async def no_fault(step, place, moment):
    pass


class Worker:
    """Hosts real partitions. `fault(step, place, moment)` is awaited before and after each step, and may raise."""

    fetch_bytes = 0

    def __init__(self, log, edition, fault=no_fault, shuffle_partitions=None):
        self.log, self.edition, self.fault = log, edition, fault
        counts = {INPUT: edition.topics[INPUT].partitions, SHUFFLE: shuffle_partitions or edition.shuffle_partitions}
        self.places = [place for topic, count in counts.items() for place in places(topic, count)]
        self.lookout, self.memory = Watcher(log, counts), Memory(2**30)
        self.steps, self.tallies, self.agents, self.partitions, self.tasks = [], [], [], {}, {}

    def own(self, *wanted):
        for place in wanted or [place for place in self.places if place not in self.tasks]:
            self.partitions[place] = Partition(Link(place, self), self)
            self.tasks[place] = asyncio.create_task(self.partitions[place].run())
        return self

    async def until(self, condition):
        """Raises what has ended a partition, if anything has."""
        async with asyncio.timeout(60):
            while not condition(await self.lookout.look()):
                for task in self.tasks.values():
                    if task.done():
                        task.result()

    async def settle(self):
        """Waits until everything is read and nothing more is due."""

        def settled(look):
            idle = all(each.committed and not each.stage.due() for each in self.partitions.values())
            return idle and look.reached(look.input_ends) and look.reached(look.shuffle_ends)

        await self.until(settled)

    async def stop(self):
        for task in self.tasks.values():
            task.cancel()
        await asyncio.wait(self.tasks.values())
        for partition in self.partitions.values():
            await partition.close()

    async def drain(self):
        try:
            await self.own().settle()
        finally:
            await self.stop()
        return self

    def trim(self):
        for partition in self.partitions.values():
            for place, offset in partition.stage.trimmable().items():
                self.log.lows[place] = max(self.log.lows[place], offset)

    def new_stage(self, place, progress):
        if place.topic == SHUFFLE:
            return Meet(place, progress, self.lookout, self.edition, self.memory)
        if self.edition.layout:
            return Forward(place, progress, self.lookout, self.edition.retention)
        return Direct(place, progress, self.lookout)

    async def on_engine(self, call, *arguments):
        return call(*arguments)

    def offer(self, work):
        self.agents.append(asyncio.create_task(work.process()))

    def on_commit(self, tally):
        self.tallies.append(tally)

    async def refresh_topics(self):
        pass
