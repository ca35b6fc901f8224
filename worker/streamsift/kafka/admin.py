"""Questions to the cluster, and changes to its topics.

aiokafka's admin client retries nothing, returns errors rather than raising them, fetches every topic's metadata and
lets the broker create any topic that it asks about. So this sends its own requests on its own connections.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from aiokafka import TopicPartition
from aiokafka.conn import AIOKafkaConnection, create_conn
from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.admin import (
    CreateTopicsRequest,
    DeleteRecordsRequest,
    DeleteTopicsRequest,
    DescribeConfigsRequest,
)
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from streamsift.kafka.probe import describe, probe
from streamsift.kafka.settings import REQUEST_TIMEOUT_MS, Address, Settings
from streamsift.model import RunError

T = TypeVar("T")

COMMAND_PATIENCE = 15.0
"""How many seconds a command waits for a broker. A worker waits for ever."""

_UNKNOWN_TOPIC, _TOPIC_EXISTS = 3, 36
_DENIED = {29, 30, 31, 53}
# Leaders and coordinators that are moving or loading, timeouts, throttling, offsets in an open transaction.
_PASSING = {3, 5, 6, 7, 8, 9, 13, 14, 15, 16, 19, 20, 41, 56, 72, 74, 75, 78, 88, 89}
_LATEST, _EARLIEST = -1, -2
_TOPIC_RESOURCE = 2
_BROKER_TIMEOUT_MS = REQUEST_TIMEOUT_MS // 2


class DeniedError(RunError):
    """The principal lacks a permission."""


class _RetryError(Exception):
    """The same request may work later."""


@dataclass(frozen=True)
class TopicSpec:
    """A topic to create. None leaves the choice to the broker."""

    name: str
    partitions: int | None = None
    replication: int | None = None
    config: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TopicConfig:
    values: Mapping[str, str]

    @property
    def max_bytes(self) -> int:
        """The limit on a whole batch. Kafka's default stands in where the setting is not known."""
        return int(self.values.get("max.message.bytes", 1_048_588))

    @property
    def compacted(self) -> bool:
        return "compact" in self.values.get("cleanup.policy", "")


class Admin:
    """Every call is retried for `patience` seconds (None: for ever) and raises only RunError.

    Calls may overlap, on one event loop. Nothing is cached, so each answer is newer than the call.
    """

    def __init__(self, settings: Settings, patience: float | None = None) -> None:
        self.settings = settings
        self._patience = patience
        self._known = list(settings.servers)
        self._connections: dict[Address, AIOKafkaConnection] = {}
        self._connecting: defaultdict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    async def partitions(self, topics: Collection[str]) -> dict[str, int]:
        """Each topic's partition count. Topics that do not exist are left out."""
        leaders = await self._retried(lambda: self._leaders(topics))
        return {topic: len(partitions) for topic, partitions in leaders.items()}

    async def configs(self, topics: Collection[str]) -> dict[str, TopicConfig]:
        async def attempt() -> dict[str, TopicConfig]:
            response = await self._ask_any(DescribeConfigsRequest([(_TOPIC_RESOURCE, name, None) for name in topics]))
            configs = {}
            for code, message, _, topic, entries in response.resources:
                _check(code, "DescribeConfigs", f"topic '{topic}'", message)
                configs[topic] = TopicConfig({name: value for name, value, *_ in entries if value is not None})
            return configs

        return await self._retried(attempt) if topics else {}

    async def high_watermarks(self, topics: Collection[str]) -> dict[TopicPartition, int]:
        """The end of each partition, open transactions included."""
        return await self._retried(lambda: self._offsets(topics, _LATEST, committed=False))

    async def stable_offsets(self, topics: Collection[str]) -> dict[TopicPartition, int]:
        """The end of each partition for a `read_committed` reader: the start of its first open transaction."""
        return await self._retried(lambda: self._offsets(topics, _LATEST, committed=True))

    async def low_watermarks(self, topics: Collection[str]) -> dict[TopicPartition, int]:
        return await self._retried(lambda: self._offsets(topics, _EARLIEST, committed=False))

    async def create(self, specs: Collection[TopicSpec]) -> None:
        """Returns once the topics have leaders. One that another worker has just created is no error."""
        topics = [(s.name, s.partitions or -1, s.replication or -1, [], list(s.config.items())) for s in specs]

        async def attempt() -> None:
            response = await self._ask_any(CreateTopicsRequest(topics, _BROKER_TIMEOUT_MS, validate_only=False))
            for topic, code, message in response.topic_errors:
                if code != _TOPIC_EXISTS:
                    _check(code, "Create", f"topic '{topic}'", message)

        if specs:
            await self._retried(attempt)
            await self._until([spec.name for spec in specs], exist=True)
            await self.high_watermarks([spec.name for spec in specs])

    async def delete_topics(self, topics: Collection[str]) -> None:
        async def attempt() -> None:
            response = await self._ask_any(DeleteTopicsRequest(list(topics), _BROKER_TIMEOUT_MS))
            for topic, code in response.topic_error_codes:
                if code != _UNKNOWN_TOPIC:
                    _check(code, "Delete", f"topic '{topic}'")

        await self._retried(attempt)
        await self._until(topics, exist=False)

    async def delete_records(self, before: Mapping[TopicPartition, int]) -> None:
        async def attempt() -> None:
            responses = await self._ask_leaders(
                {tp.topic for tp in before}, before.get, lambda topics: DeleteRecordsRequest(topics, _BROKER_TIMEOUT_MS)
            )
            for topic, partitions, *_ in responses:
                for _partition, _low, code, *_ in partitions:
                    _check(code, "Delete", f"topic '{topic}'")

        if before:
            await self._retried(attempt)

    async def ask_coordinator(self, group: str, request: Any, codes: Callable[[Any], Iterable[int]]) -> Any:
        """The response of the group's coordinator, once `codes` finds no error in it."""

        async def attempt() -> Any:
            found = await self._ask_any(FindCoordinatorRequest(group, 0))
            _check(found.error_code, "Read", f"group '{group}'")
            response = await self._ask(Address(found.host, found.port), request)
            for code in codes(response):
                _check(code, "Read", f"group '{group}' and its topics")
            return response

        return await self._retried(attempt)

    async def _until(self, topics: Collection[str], *, exist: bool) -> None:
        async def attempt() -> None:
            if len(await self._leaders(topics)) != (len(topics) if exist else 0):
                raise _RetryError("the change to its topics has not reached every broker")

        await self._retried(attempt)

    async def _offsets(self, topics: Collection[str], which: int, *, committed: bool) -> dict[TopicPartition, int]:
        responses = await self._ask_leaders(topics, lambda _: which, lambda t: OffsetRequest(-1, int(committed), t))
        offsets = {}
        for topic, partitions in responses:
            for partition, code, _, offset in partitions:
                _check(code, "Read", f"topic '{topic}'")
                offsets[TopicPartition(topic, partition)] = offset
        return offsets

    async def _ask_leaders(
        self, topics: Collection[str], argument: Callable[[TopicPartition], int | None], request: Callable[[Any], Any]
    ) -> list[Any]:
        """Asks each leader about its partitions that have an `argument`, and joins the responses' topics."""
        leaders = await self._leaders(topics)
        shares: dict[Address, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        for topic in topics:
            if topic not in leaders:
                raise RunError(f"topic '{topic}' does not exist. Check the name, or run `streamsift topics --apply`")
            for partition, leader in leaders[topic].items():
                if (value := argument(TopicPartition(topic, partition))) is None:
                    continue
                if leader is None:
                    raise _RetryError(f"partition {partition} of '{topic}' has no leader")
                shares[leader][topic].append((partition, value))
        responses = await asyncio.gather(*(self._ask(at, request(list(share.items()))) for at, share in shares.items()))
        return [topic for response in responses for topic in response.topics]

    async def _leaders(self, topics: Collection[str]) -> dict[str, dict[int, Address | None]]:
        response = await self._ask_any(MetadataRequest(list(topics), allow_auto_topic_creation=False))
        brokers = {node: Address(host, port) for node, host, port, *_ in response.brokers}
        self._known = list(dict.fromkeys([self._known[0], *brokers.values(), *self.settings.servers]))
        leaders = {}
        for code, topic, _, partitions in response.topics:
            if code != _UNKNOWN_TOPIC:
                _check(code, "Read or Write", f"topic '{topic}'")
                leaders[topic] = {partition: brokers.get(leader) for _, partition, leader, *_ in partitions}
        return leaders

    async def _retried(self, attempt: Callable[[], Awaitable[T]]) -> T:
        started, pause = time.monotonic(), 0.02
        while True:
            try:
                return await attempt()
            except _RetryError as error:
                reason = (await probe(self.settings) if error.__cause__ else None) or error
                if self._patience is not None and time.monotonic() - started > self._patience:
                    raise RunError(f"gave up on Kafka after {self._patience:g} seconds: {reason}") from None
            await asyncio.sleep(pause)
            pause = min(pause * 2, 1.0)

    async def _ask_any(self, request: Any) -> Any:
        """Keeps to one broker while it answers, so that no answer is older than the one before."""
        address = self._known[0]
        try:
            return await self._ask(address, request)
        except _RetryError:
            if self._known[0] == address:
                self._known.append(self._known.pop(0))
            raise

    async def _ask(self, address: Address, request: Any) -> Any:
        connection = None
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_MS / 1000):
                connection = await self._connection(address)
                return await connection.send(request)
        except (OSError, KafkaError) as error:
            if connection is not None:
                connection.close()
            advertised = "" if address in self.settings.servers else ", an address that the cluster advertises"
            raise _RetryError(f"{address}{advertised}: {describe(error)}") from error

    async def _connection(self, address: Address) -> AIOKafkaConnection:
        async with self._connecting[address]:
            if address not in self._connections or not self._connections[address].connected():
                self._connections[address] = await create_conn(*address, **self.settings.connection_options())
            return self._connections[address]


def _check(code: int, operation: str, resource: str, detail: str | None = None) -> None:
    if code == 0:
        return
    if code in _DENIED:
        raise DeniedError(f"not authorised for {resource}: grant this user {operation} on it")
    kind = for_code(code)
    message = f"{operation} on {resource} failed: {detail or (kind.message if kind.errno == code else f'error {code}')}"
    raise _RetryError(message) if code in _PASSING else RunError(message)
