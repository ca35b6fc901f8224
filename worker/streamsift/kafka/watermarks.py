"""When a window may forget, worked out from looks at the whole group. Nothing here waits or reads a clock."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka import TopicPartition

from streamsift.kafka.progress import Progress
from streamsift.model import Micros

MOST_AHEAD = 100_000
"""How many records a partition may forward that lie beyond the window of the slowest partition."""
_MOST_PENDING = 512
_NOT_STARTED = Progress(0)

Ends = Mapping[TopicPartition, int]


@dataclass(frozen=True, slots=True)
class Look:
    """Three reads, made in this order, so that whatever `progress` says was forwarded lies before `shuffle_ends`."""

    input_ends: Ends
    progress: Mapping[TopicPartition, Progress]
    shuffle_ends: Ends

    def reached(self, ends: Ends) -> bool:
        return not self.short_of(ends)

    def short_of(self, ends: Ends) -> list[Progress]:
        """The progress of each partition that has not got as far."""
        return [at for place, end in ends.items() if (at := self.progress.get(place, _NOT_STARTED)).offset < end]

    def lag(self, place: TopicPartition, newer: Progress | None) -> int | None:
        """How many offsets are not yet committed. The partition's owner may know of `newer` progress."""
        end, progress = self.input_ends.get(place, self.shuffle_ends.get(place)), newer or self.progress.get(place)
        return None if end is None or progress is None else max(end - progress.offset, 0)

    @property
    def moves(self) -> int:
        return sum(progress.moves for progress in self.progress.values())

    @property
    def time(self) -> Micros | None:
        """The least time among partitions with unread input, or the greatest of all if none has any."""
        if unread := self.short_of(self.input_ends):
            times = [progress.time for progress in unread if progress.time is not None]
            return min(times) if len(times) == len(unread) else None
        return max((progress.time for progress in self.progress.values() if progress.time is not None), default=None)


class Barrier:
    """Is passed once the group has judged every record that was in the shuffle at one look."""

    def __init__(self, look: Look) -> None:
        self._ends, self._moves = look.shuffle_ends, look.moves

    def passed(self, look: Look) -> bool:
        if not look.reached(self._ends):
            return False
        if look.moves == self._moves:
            return True
        # Some records were sent on to another partition, so they now lie past the ends that were noted.
        self._ends, self._moves = look.shuffle_ends, look.moves
        return False


class Watermarks:
    def __init__(self) -> None:
        self.settled: Micros | None = None
        """A time that the input has passed, with all that came before it judged. It never falls."""
        self.slowest: float = -math.inf
        """The least time among partitions that have a backlog."""
        self._greatest: Micros | None = None
        self._pending: deque[tuple[Micros, Barrier]] = deque()
        self._earlier_ends: Ends | None = None

    def see(self, look: Look) -> None:
        if (time := look.time) is not None and (self._greatest is None or time > self._greatest):
            self._greatest = time
            self._pending.append((time, Barrier(look)))
        while self._pending and self._pending[0][1].passed(look):
            self.settled = self._pending.popleft()[0]
        if len(self._pending) > _MOST_PENDING:
            self._pending = deque(list(self._pending)[::2])

        # A live partition always has a little unread, and its times may stand still for good. Were the others to
        # pause for it they would never resume, so only input that was already there at the last look counts.
        backlogs = look.short_of(look.input_ends if self._earlier_ends is None else self._earlier_ends)
        self.slowest = min((-math.inf if at.time is None else at.time for at in backlogs), default=math.inf)
        self._earlier_ends = look.input_ends


class Lead:
    """How far one input partition has run ahead of the others."""

    def __init__(self) -> None:
        self._runs: list[tuple[Micros, int]] = []
        self._records = 0

    def add(self, time: Micros, records: int) -> None:
        self._runs.append((time, records))
        self._records += records

    def too_long(self, horizon: float) -> bool:
        """Whether too many of the records lie beyond this time."""
        if self._records >= MOST_AHEAD:
            self._runs = [run for run in self._runs if run[0] > horizon]
            self._records = sum(records for _, records in self._runs)
        return self._records >= MOST_AHEAD
