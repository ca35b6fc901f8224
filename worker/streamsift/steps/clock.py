"""Event time: when a record says that it happened."""

from streamsift.batch import Batch
from streamsift.fields import Field, is_blank
from streamsift.formats.codec import key_text
from streamsift.model import Bad, Micros, Value
from streamsift.text.dates import time_reader

_DAY: Micros = 86_400_000_000
_BLANK = Bad("bad_time", "the event time is blank")
_NOT_A_TIME = Bad("bad_time", "the event time is a list or an object")
_AHEAD = Bad("bad_time", "the event time is more than a day ahead of the clock")


class EventClock:
    """Reads `input.time` or, with no field, the Kafka timestamp."""

    def __init__(self, field: Field | None = None, format: str | None = None, zone: str | None = None) -> None:
        self.field = field
        self._read = time_reader(format, zone)

    def times(self, batch: Batch) -> list[Micros | Bad]:
        """Each record's event time, or a `bad_time`."""
        latest = batch.ledger.context.now + _DAY
        times: list[Micros | Bad]
        if self.field is None:
            stamps = batch.timestamps()
            if stamps and min(stamps) >= 0 and max(stamps) <= latest:
                return list(stamps)
            times = [time if time >= 0 else _BLANK for time in stamps]
        else:
            read = self._read
            times = [
                time if type(value) is str and type(time := read(value)) is int else self._read_any(value)
                for value in batch.column(self.field)
            ]
        return [_AHEAD if type(time) is int and time > latest else time for time in times]

    def _read_any(self, value: Value) -> Micros | Bad:
        if is_blank(value):
            return _BLANK
        if (text := key_text(value)) is None:
            return _NOT_A_TIME
        time = self._read(text)
        return Bad("bad_time", f"the event time cannot be read: {time.message}") if isinstance(time, Bad) else time
