"""What is done with a partition's messages: judged at once, or forwarded to the shuffle and judged there.

A stage belongs to one owner of one partition. `prepare` changes it before anything is committed, so if the commit
fails the stage is thrown away. `prepare`, `restore` and `close` block, and run on the engine's thread.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from aiokafka import TopicPartition
from msgspec.structs import replace

from streamsift.batch import Context
from streamsift.kafka import shuffle
from streamsift.kafka.edition import Edition
from streamsift.kafka.journal import Journal
from streamsift.kafka.lookout import Lookout
from streamsift.kafka.messages import Messages
from streamsift.kafka.outbox import Outbox
from streamsift.kafka.progress import RESET_WINDOW, Progress
from streamsift.kafka.records import USUAL_BATCH_BYTES, Fetched
from streamsift.kafka.status import StageName
from streamsift.kafka.watermarks import Lead
from streamsift.model import Micros, RunError
from streamsift.window import Memory, Windows

TRANSACTION_BYTES = 8 * 1024 * 1024
TRANSACTION_SECONDS = 0.5
"""A transaction takes no further slice once it has this much output, or has had this much of the engine's time."""
_FIRST_SLICE, _LARGEST_SLICE = 32, 1024


class Stage:
    name: ClassVar[StageName]
    window: TopicPartition | None = None
    """The partition that must be passed through `restore` before the first batch."""
    windows: Windows | None = None

    def __init__(self, place: TopicPartition, progress: Progress, lookout: Lookout) -> None:
        self.progress = progress
        """Where the partition stands, once all that has been prepared is committed."""
        self._place, self._lookout = place, lookout
        self._slice = _FIRST_SLICE

    def restore(self, messages: Messages) -> None:
        raise NotImplementedError

    def restored(self) -> None:
        """Refuses to go on if the window partition lacked something."""

    def must_wait(self) -> bool:
        return False

    async def wait(self) -> None:
        """Returns when the partition may be read again."""

    def due(self) -> bool:
        """Whether there is something to commit even with no new messages."""
        return False

    def prepare(self, fetched: Fetched, edition: Edition) -> Outbox:
        """Takes some of what was fetched, and moves `progress` on."""
        raise NotImplementedError

    def committed(self, ends: Mapping[TopicPartition, int]) -> None:
        """Told where the transaction's messages ended up."""

    def trimmable(self) -> dict[TopicPartition, int]:
        """The offsets on internal topics before which nothing is needed, as committed."""
        return {}

    def close(self) -> None:
        pass

    def _slices(self, fetched: Fetched, outbox: Outbox, take: Callable[[int], Messages]) -> Iterator[Messages]:
        """Slices grow while they are cheap, and shrink under slow rules or ones that multiply the output."""
        deadline = time.monotonic() + TRANSACTION_SECONDS
        while not fetched.exhausted and outbox.size < TRANSACTION_BYTES and (began := time.monotonic()) < deadline:
            size = outbox.size
            if messages := take(self._slice):
                yield messages
            cost = max((time.monotonic() - began) / TRANSACTION_SECONDS, (outbox.size - size) / TRANSACTION_BYTES)
            if cost > 0.5:
                self._slice = max(self._slice // 4, 1)
            elif cost < 0.2 and len(messages) >= self._slice:
                self._slice = min(self._slice * 2, _LARGEST_SLICE)


class Direct(Stage):
    """An input partition of a rule set with no `duplicates` step."""

    name = "input"

    def __init__(self, place: TopicPartition, progress: Progress, lookout: Lookout) -> None:
        super().__init__(place, progress, lookout)
        self._context = Context(None, 0)
        self._shuffle_is_judged = lookout.shuffle_topic is None

    def must_wait(self) -> bool:
        """Records that a removed `duplicates` step left in the shuffle are older, so they go first."""
        return not self._shuffle_is_judged

    async def wait(self) -> None:
        await self._lookout.until_shuffle_is_judged()
        self._shuffle_is_judged = True

    def prepare(self, fetched: Fetched, edition: Edition) -> Outbox:
        outbox, forwarded = Outbox(self.name, edition), self.progress.forwarded
        for messages in self._slices(fetched, outbox, fetched.take):
            if messages.offsets[0] < forwarded:
                pairs = enumerate(zip(messages.offsets, messages.values, strict=True))
                messages = messages.take([row for row, (at, value) in pairs if at >= forwarded or value is None])
            self._context.now = _now()
            outbox.judge(messages, self._context)
        self.progress = Progress(fetched.position, forwarded=forwarded if forwarded > fetched.position else 0)
        return outbox


class Forward(Stage):
    """An input partition of a rule set with a `duplicates` step. Records go to the shuffle as they came.

    A tombstone has no fields to be placed by, and must not overtake its key's record, nor be overtaken by the next.
    So a transaction forwards records up to the first whose key has a tombstone waiting, and commits the first
    tombstone's offset. Once the shuffle has been judged that far, the stretch is read again for its tombstones.
    """

    name = "input"

    def __init__(self, place: TopicPartition, progress: Progress, lookout: Lookout, retention: Micros) -> None:
        super().__init__(place, progress, lookout)
        self._retention = retention
        self._lead = Lead()
        self._judged_until = progress.offset

    def must_wait(self) -> bool:
        return self._judged_until < self.progress.forwarded or self._too_far_ahead()

    async def wait(self) -> None:
        if self._judged_until < self.progress.forwarded:
            await self._lookout.until_shuffle_is_judged()
            self._judged_until = self.progress.forwarded
        if self._too_far_ahead():
            await self._lookout.until(lambda _: not self._too_far_ahead())

    def prepare(self, fetched: Fetched, edition: Edition) -> Outbox:
        outbox, sorter = Outbox(self.name, edition), _Sorter(self.progress.forwarded)
        for messages in self._slices(fetched, outbox, fetched.take):
            records, tombstones = sorter.sort(messages)
            outbox.judge(tombstones, Context(None, _now()))
            self._forward(records, outbox)
            if sorter.stop is not None:
                break
        reached = fetched.position if sorter.stop is None else sorter.stop
        offset = reached if sorter.first_held is None else sorter.first_held
        forwarded = max(reached, self.progress.forwarded)
        self.progress = Progress(offset, self.progress.time, forwarded if forwarded > offset else 0)
        return outbox

    def _forward(self, records: Messages, outbox: Outbox) -> None:
        if not records:
            return
        now, count = _now(), outbox.edition.shuffle_partitions
        keys, times = outbox.edition.rules.place(records.as_arrivals(), now)
        for partition, rows in enumerate(_spread(keys, outbox.edition, keyless=self._place.partition % count)):
            if rows:
                outbox.forward(records.take(rows), partition)
        if known := sorted([each for each in times if each is not None]):
            self._lead.add(min(known[len(known) // 2], now), len(known))
            if self.progress.time is None or min(known[-1], now) > self.progress.time:
                self.progress = replace(self.progress, time=min(known[-1], now))

    def _too_far_ahead(self) -> bool:
        return self._lead.too_long(self._lookout.watermarks.slowest + self._retention)


class _Sorter:
    """Sorts one transaction's input into records to forward, tombstones whose turn has come, and what must wait."""

    def __init__(self, forwarded: int) -> None:
        self.first_held: int | None = None
        self.stop: int | None = None
        self._forwarded = forwarded
        self._deleted: set[bytes | None] = set()

    def sort(self, messages: Messages) -> tuple[Messages, Messages]:
        if not (self._deleted or messages.offsets[0] < self._forwarded or messages.has_tombstones()):
            return messages, messages.take([])
        records, tombstones = [], []
        for row, (offset, key, value) in enumerate(zip(messages.offsets, messages.keys, messages.values, strict=True)):
            if offset < self._forwarded:
                if value is None:
                    tombstones.append(row)
            elif value is None:
                self._deleted.add(key)
                self.first_held = offset if self.first_held is None else self.first_held
            elif key is not None and key in self._deleted:
                self.stop = offset
                break
            else:
                records.append(row)
        return messages.take(records), messages.take(tombstones)


class Meet(Stage):
    """A shuffle partition, where records with equal keys meet and are judged whole, under one version of the rules.

    When the `duplicates` step has been removed it has no windows, and only finishes what is left in the shuffle.
    """

    name = "shuffle"

    def __init__(
        self, place: TopicPartition, progress: Progress, lookout: Lookout, edition: Edition, memory: Memory
    ) -> None:
        super().__init__(place, progress, lookout)
        self._journal: Journal | None = None
        self._committed = progress.offset
        self._evicting = False
        if specs := edition.rules.window_specs:
            if progress.layout and edition.layout:
                progress.layout.require(edition.layout)
            self.window = TopicPartition(edition.window, place.partition)
            self.windows = Windows(specs, memory, journal=True)
            self.windows.forgotten = progress.forgotten
            self._journal = Journal(self.windows, edition.retention)
        self._context = Context(self.windows, 0)

    def restore(self, messages: Messages) -> None:
        if self._journal:
            self._journal.restore(messages)

    def restored(self) -> None:
        if self.window and self._journal and self._journal.chunks < self.progress.chunks:
            raise RunError(
                f"partition {self.window.partition} of '{self.window.topic}' has lost remembered records, so their "
                f"duplicates would go unnoticed. {RESET_WINDOW}"
            )

    def due(self) -> bool:
        """A window frees memory a little at a time, so it goes on until a turn has freed none."""
        return self._journal is not None and (self._evicting or self._watermark() != self.progress.watermark)

    def prepare(self, fetched: Fetched, edition: Edition) -> Outbox:
        outbox, journal, watermark = Outbox(self.name, edition), self._journal, self._watermark()
        evictions = journal.windows.evictions if journal else 0
        if journal and watermark is not None:
            journal.forget(watermark)
        for messages in self._slices(fetched, outbox, lambda most: self._unpack(fetched, outbox, most)):
            self._context.now = _now()
            outbox.judge(messages, self._context)
        self.progress = replace(
            self.progress, offset=fetched.position, moves=self.progress.moves + outbox.tally.forwarded
        )
        if journal and self.window:
            for data in journal.take_changes(min(outbox.room(edition.window), USUAL_BATCH_BYTES)):
                outbox.store(self.window, data)
            outbox.tally.evictions = journal.windows.evictions - evictions
            self._evicting = outbox.tally.evictions > 0
            self.progress = replace(
                self.progress,
                layout=edition.layout,
                watermark=watermark,
                forgotten=journal.windows.forgotten,
                chunks=journal.chunks,
            )
        return outbox

    def committed(self, ends: Mapping[TopicPartition, int]) -> None:
        self._committed = self.progress.offset
        if self._journal:
            self._journal.committed(ends.get(self.window))

    def trimmable(self) -> dict[TopicPartition, int]:
        return {self._place: self._committed} | ({self.window: self._journal.trimmable} if self._journal else {})

    def close(self) -> None:
        if self.windows:
            self.windows.close()

    def _watermark(self) -> Micros | None:
        known = (self.progress.watermark, self._lookout.watermarks.settled)
        return max((each for each in known if each is not None), default=None)

    def _unpack(self, fetched: Fetched, outbox: Outbox, most: int) -> Messages:
        """Whole shuffle messages, until they hold `most` records."""
        parts, records = [], 0
        while records < most and (stored := fetched.take(1)):
            parcel = shuffle.unpack(stored.values[0], f"{stored.sources[0].prefix.decode()}{stored.offsets[0]}")
            stale = self._journal and parcel.placed_by != outbox.edition.placer
            parts.append(self._place_again(parcel.messages, outbox) if stale else parcel.messages)
            records += len(parcel.messages)
        return Messages.joined(parts) if parts else stored

    def _place_again(self, messages: Messages, outbox: Outbox) -> Messages:
        """Sends on the records whose key has changed with the rules, and returns those that stay."""
        keys = outbox.edition.rules.place(messages.as_arrivals(), _now()).keys
        shares = _spread(keys, outbox.edition, keyless=self._place.partition)
        for partition, rows in enumerate(shares):
            if rows and partition != self._place.partition:
                outbox.forward(messages.take(rows), partition)
        return messages.take(shares[self._place.partition])


def _spread(keys: list[bytes | None], edition: Edition, keyless: int) -> list[list[int]]:
    """With no shared fields every record may match any other, so all go to the first partition."""
    return shuffle.spread(keys, edition.shuffle_partitions, keyless if edition.rules.shuffle_fields else 0)


def _now() -> Micros:
    return time.time_ns() // 1000
