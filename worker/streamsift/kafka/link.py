"""All that one partition's life asks of Kafka. Tests put a stand-in with faults in its place."""

from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from streamsift.kafka.admin import Admin
from streamsift.kafka.fetch import bounds, fetch, read
from streamsift.kafka.group import Group
from streamsift.kafka.messages import Messages
from streamsift.kafka.offsets import read_progress, transactional_id
from streamsift.kafka.outbox import Outbox
from streamsift.kafka.producer import Producer
from streamsift.kafka.progress import Progress
from streamsift.kafka.records import Fetched


class Link:
    """Each call raises PassingError if it may help to start afresh, and RunError if not."""

    def __init__(self, place: TopicPartition, admin: Admin, group: Group) -> None:
        self.place, self.group_name = place, group.name
        self._admin, self._cluster, self._group = admin, admin.cluster, group
        self._producer = self._unstarted_producer()

    async def confirm_ownership(self) -> None:
        await self._group.confirm(self.place)

    async def new_producer(self) -> None:
        self._producer = self._unstarted_producer()
        await self._producer.start()

    async def committed(self) -> Progress | None:
        return (await read_progress(self._admin, self.group_name, [self.place], stable=True)).get(self.place)

    async def bounds(self, place: TopicPartition) -> tuple[int, int]:
        """The first offset that is kept, and a fresh high watermark."""
        return await bounds(self._cluster, place)

    def read(self, place: TopicPartition, start: int, end: int) -> AsyncIterator[Messages]:
        return read(self._cluster, place, start, end)

    async def fetch(self, offset: int, max_bytes: int) -> Fetched:
        return await fetch(self._cluster, self.place, offset, max_bytes)

    async def commit(self, outbox: Outbox, progress: Progress) -> dict[TopicPartition, int]:
        return await self._producer.commit(outbox.outputs, {self.place: progress.stored()})

    def _unstarted_producer(self) -> Producer:
        return Producer(self._cluster, transactional_id(self.group_name, self.place), self.group_name)
