"""The headers of outputs and dead letters."""

from collections.abc import Iterable, Mapping, Sequence

from streamsift.kafka.edition import Edition
from streamsift.kafka.messages import Header, Messages
from streamsift.kafka.records import VARINT, body_room, encode_bodies, encode_headers, sized
from streamsift.model import Dead, Failure

ORIGIN, TIMESTAMP = b"streamsift.origin", b"streamsift.timestamp"
RULES, TABLES = b"streamsift.rules", b"streamsift.tables"
ERRORS, WARNINGS = b"streamsift.errors", b"streamsift.warnings"
TRUNCATED = b"streamsift.truncated"

_OURS = frozenset((ORIGIN, TIMESTAMP, RULES, TABLES, ERRORS, WARNINGS, TRUNCATED))
_ALWAYS = 4
_LISTED_FAILURES = 100
"""Past this many, repeats are left out, or a header could make a record too large for a route that omits `_errors`."""

Failures = Mapping[int, list[Failure]]


def output_headers(messages: Messages, edition: Edition, errors: Failures, warnings: Failures) -> list[bytes]:
    """Each row's headers, counted and encoded: the input's, and then ours, which replace any of the same name."""
    join, varint = b"".join, VARINT
    count = varint[_ALWAYS]
    before_origin, before_timestamp = count + varint[len(ORIGIN)] + ORIGIN, varint[len(TIMESTAMP)] + TIMESTAMP
    versions = encode_headers(_versions(edition))
    origins = [source.prefix + b"%d" % at for source, at in zip(messages.sources, messages.offsets, strict=True)]
    stamps = {time: before_timestamp + sized(b"%d" % time) + versions for time in set(messages.timestamps)}
    encoded = [
        join((before_origin, varint[len(origin)], origin, stamps[time]))
        for origin, time in zip(origins, messages.timestamps, strict=True)
    ]

    unusual = errors.keys() | warnings.keys()
    if any(messages.headers):
        unusual.update(row for row, headers in enumerate(messages.headers) if headers)
    for row in unusual:
        given = [header for header in messages.headers[row] if header[0] not in _OURS]
        verdict = [(name, _listed(rows[row])) for name, rows in ((ERRORS, errors), (WARNINGS, warnings)) if row in rows]
        total = varint[len(given) + _ALWAYS + len(verdict)]
        encoded[row] = join((total, encode_headers(given), encoded[row][len(count) :], encode_headers(verdict)))
    return encoded


def dead_letter(messages: Messages, row: int, dead: Dead, edition: Edition) -> tuple[bytes | None, bytes]:
    """The key and the body. What cannot fit is cut short and marked: the value first, then the headers and key."""
    topic, source, offset = edition.topics[edition.rules.dead], messages.sources[row], messages.offsets[row]
    origin = source.prefix + b"%d" % offset
    context = {
        "topic": source.topic,
        "partition": source.partition,
        "offset": offset,
        "connector.name": edition.rules.name,
        "stage": "KAFKA_PRODUCE" if dead.code == "unwritable" else "VALUE_CONVERTER",
        "exception.class.name": dead.code,
        "exception.message": dead.message,
    }
    ours: list[Header] = [
        (ORIGIN, origin),
        (TIMESTAMP, b"%d" % messages.timestamps[row]),
        *_versions(edition),
        (ERRORS, f"record={dead.code}".encode()),
        *((f"__connect.errors.{name}".encode(), str(value).encode()) for name, value in context.items()),
    ]
    replaced = _OURS.union(name for name, _ in ours)
    given = [header for header in messages.headers[row] if header[0] not in replaced]
    stand_in = origin if topic.compacted else None
    key, value, room = messages.keys[row], messages.values[row], body_room(topic.max_bytes)
    key = stand_in if key is None else key

    if len(body := _body(key, value, given + ours)) <= room:
        return key, body
    ours.append((TRUNCATED, b"%d" % len(value or b"")))
    longest_length = len(VARINT[room])
    for kept_key, headers in (key, given + ours), (key, ours), (stand_in, ours), (stand_in, [ours[0], ours[-1]]):
        if (spare := room - longest_length - len(_body(kept_key, b"", headers))) >= 0:
            break
    return kept_key, _body(kept_key, value and value[: max(spare, 0)], headers)


def _versions(edition: Edition) -> list[Header]:
    return [(RULES, edition.rules.version.encode()), (TABLES, edition.tables.encode())]


def _listed(failures: Sequence[Failure]) -> bytes:
    pairs: Iterable[str] = [f"{failure['step']}={failure['code']}" for failure in failures]
    return ",".join(dict.fromkeys(pairs) if len(failures) > _LISTED_FAILURES else pairs).encode()


def _body(key: bytes | None, value: bytes | None, headers: Sequence[Header]) -> bytes:
    return encode_bodies([key], [value], [VARINT[len(headers)] + encode_headers(headers)])[0]
