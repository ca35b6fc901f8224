"""The group's offsets: reading them safely, and giving each partition its first one."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from aiokafka import TopicPartition

from streamsift.kafka.admin import Admin
from streamsift.kafka.cluster import Cluster, by_topic
from streamsift.kafka.edition import Edition
from streamsift.kafka.errors import DeniedError, FencedError
from streamsift.kafka.fetch import read
from streamsift.kafka.headers import ORIGIN
from streamsift.kafka.producer import Offset, Producer
from streamsift.kafka.progress import Progress
from streamsift.kafka.protocol import OffsetFetchRequest
from streamsift.model import RunError

_TAIL = 100
"""How many offsets at the end of a route are searched for this input's records."""


def transactional_id(group: str, place: TopicPartition) -> str:
    """Tied to the partition and not to the worker, so that a new owner fences the old one."""
    return f"{group}:{place.topic}:{place.partition}"


def how_to_set(group: str, places: Collection[TopicPartition]) -> str:
    named = " ".join(f"--topic {topic}:{','.join(map(str, numbers))}" for topic, numbers in by_topic(sorted(places)))
    return f"`kafka-consumer-groups.sh --group {group} {named} --reset-offsets --to-earliest --execute`"


async def read_progress(
    admin: Admin, group: str, places: Collection[TopicPartition] | None, *, stable: bool
) -> dict[TopicPartition, Progress]:
    """What is committed for these partitions, or for all. One that has no offset is left out.

    Only a `stable` answer may be resumed from: it waits while a transaction's offsets are still on their way. Neither
    kind takes a coordinator that is still loading for a group that has no offsets.
    """

    def codes(response: Any) -> Iterator[int]:
        yield response.error_code
        yield from (code for _, partitions, _ in response.topics for *_, code, _ in partitions)

    request = OffsetFetchRequest(group, None if places is None else by_topic(places), require_stable=stable)
    response = await admin.ask_coordinator(group, request, codes)
    return {
        TopicPartition(topic, partition): Progress.read(Offset(offset, metadata or ""))
        for topic, partitions, _ in response.topics
        for partition, offset, _, metadata, *_ in partitions
        if offset >= 0
    }


async def ensure_offsets(admin: Admin, edition: Edition, counts: Mapping[str, int]) -> None:
    """Commits a starting offset for each partition that has none, before any worker may be given the partition.

    So a missing offset is never mistaken for a new partition later, and `start: latest` is decided just once. Workers
    that start together share a transactional id, which lets only one of them decide.
    """
    group = edition.rules.name
    places = {TopicPartition(topic, number) for topic, count in counts.items() for number in range(count)}

    async def lacking(among: set[TopicPartition], *, stable: bool) -> set[TopicPartition]:
        return among - (await read_progress(admin, group, among, stable=stable)).keys()

    async def attempt() -> None:
        if not (missing := await lacking(places, stable=False)):
            return
        producer = Producer(admin.cluster, f"{group}:start", group)
        await producer.start()
        if not (missing := await lacking(missing, stable=True)):
            return
        first_start = all(place in missing for place in places if place.topic == edition.rules.input_topic)
        try:
            starts = await _starts(admin, edition, missing, first_start=first_start)
        except RunError:
            if await lacking(missing, stable=False) != missing:
                raise FencedError("the output is that of a worker which has only just started") from None
            raise
        await producer.commit({}, {place: start.stored() for place, start in starts.items()})

    await admin.retried(attempt)


async def _starts(
    admin: Admin, edition: Edition, missing: set[TopicPartition], *, first_start: bool
) -> dict[TopicPartition, Progress]:
    rules, topics = edition.rules, sorted({place.topic for place in missing})
    lows, ends = await admin.low_watermarks(topics), await admin.stable_offsets(topics)
    inputs = {place for place in missing if place.topic == rules.input_topic}
    evidence = await _written_from(admin, edition, inputs, first_start=first_start) if inputs else None
    if not evidence and any(lows[place] < ends[place] for place in missing - inputs):
        evidence = f"'{edition.shuffle}' holds records"
    if evidence:
        raise RunError(
            f"group '{rules.name}' has no offsets for {' or '.join(map(repr, topics))}, but {evidence}: the offsets "
            f"may have expired or been deleted, and any start could double or skip records. Choose one with "
            f"{how_to_set(rules.name, missing)} (or --to-latest, or --to-datetime), then start the worker again"
        )
    starts = ends if first_start and rules.input.start == "latest" else lows
    return {
        place: Progress(starts[place]) if place in inputs else Progress(lows[place], layout=edition.layout)
        for place in missing
    }


async def _written_from(
    admin: Admin, edition: Edition, inputs: set[TopicPartition], *, first_start: bool
) -> str | None:
    """What shows, or keeps us from ruling out, that these partitions have been read before."""
    prefixes = tuple(f"{place.topic}/{place.partition}/".encode() for place in inputs)
    outputs = [name for name, topic in edition.topics.items() if topic.role in ("route", "unrouted", "dead")]
    lows, ends = await admin.low_watermarks(outputs), await admin.stable_offsets(outputs)
    for place, end in ends.items():
        try:
            if any(
                origin.startswith(prefixes) for origin in await _last_origins(admin.cluster, place, lows[place], end)
            ):
                return f"'{place.topic}' ends in messages from this input"
        except DeniedError:
            if first_start:
                return f"'{place.topic}' is not empty, and this user may not read it to see who wrote it"
    return None


async def _last_origins(cluster: Cluster, place: TopicPartition, low: int, end: int) -> list[bytes]:
    """Looks further back for as long as it finds only markers and aborted messages."""
    reach = _TAIL
    while end > low:
        start = max(low, end - reach)
        if tail := [headers async for messages in read(cluster, place, start, end) for headers in messages.headers]:
            return [value for headers in tail for name, value in headers if name == ORIGIN and value]
        end, reach = start, reach * 4
    return []
