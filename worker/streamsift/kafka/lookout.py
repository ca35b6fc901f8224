"""Watches how far the whole group has got, for forgetting, pausing, lag and `--drain`."""

import asyncio
import time
from collections.abc import Callable

from streamsift.kafka.admin import Admin
from streamsift.kafka.offsets import read_progress
from streamsift.kafka.watermarks import Barrier, Look, Watermarks

_LEAST_INTERVAL, _LONGEST_INTERVAL = 0.05, 1.0


class Lookout:
    """Those who wait at the same time share their looks."""

    def __init__(self, admin: Admin, group: str, input_topic: str) -> None:
        self.shuffle_topic: str | None = None
        self.watermarks = Watermarks()
        self.latest: Look | None = None
        self._admin, self._group, self._input_topic = admin, group, input_topic
        self._looking = asyncio.Lock()
        self._began = 0.0

    async def look(self) -> Look:
        """A look that began after this call did."""
        asked = time.monotonic()
        async with self._looking:
            if self.latest is None or self._began <= asked:
                await asyncio.sleep(max(0, self._began + _LEAST_INTERVAL - time.monotonic()))
                began = time.monotonic()
                self.latest, self._began = await self._read(), began
                self.watermarks.see(self.latest)
            return self.latest

    async def until(self, condition: Callable[[Look], bool]) -> None:
        """The longer it has waited, the less often it looks."""
        began = time.monotonic()
        while True:
            if condition(await self.look()):
                return
            await asyncio.sleep(min((time.monotonic() - began) / 20, _LONGEST_INTERVAL))

    async def until_shuffle_is_judged(self) -> None:
        """Returns once the group has judged every record that is in the shuffle now."""
        look = await self.look()
        if not (barrier := Barrier(look)).passed(look):
            await self.until(barrier.passed)

    async def _read(self) -> Look:
        """The offsets need not be stable: one that is out of date only makes everyone wait a little longer."""
        shuffle = [self.shuffle_topic] if self.shuffle_topic else []
        input_ends = await self._admin.high_watermarks([self._input_topic])
        progress = await read_progress(self._admin, self._group, None, stable=False)
        shuffle = list(await self._admin.partitions(shuffle)) if shuffle else []
        shuffle_ends = await self._admin.high_watermarks(shuffle) if shuffle else {}
        ours = {place: at for place, at in progress.items() if place in input_ends or place in shuffle_ends}
        return Look(input_ends, ours, shuffle_ends)
