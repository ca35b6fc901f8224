import math

from aiokafka import TopicPartition

from streamsift.kafka.progress import Progress
from streamsift.kafka.watermarks import MOST_AHEAD, Lead, Look, Watermarks

SHUFFLE = TopicPartition("shuffle", 0)


def look(*inputs, judged=0, end=0, moves=0):
    """Each input is its committed offset, its high watermark and its time."""
    places = [TopicPartition("in", number) for number in range(len(inputs))]
    progress = {place: Progress(offset, time) for place, (offset, _, time) in zip(places, inputs, strict=True)}
    ends = {place: high for place, (_, high, _) in zip(places, inputs, strict=True)}
    return Look(ends, progress | {SHUFFLE: Progress(judged, moves=moves)}, {SHUFFLE: end})


def settled_after(*looks):
    watermarks, seen = Watermarks(), []
    for each in looks:
        watermarks.see(each)
        seen.append(watermarks.settled)
    return seen


def test_the_slowest_partition_with_unread_input_sets_the_time():
    assert look((1, 9, 500), (1, 9, 300), (9, 9, 100)).time == 300


def test_idle_partitions_hold_nothing_back():
    assert look((9, 9, 500), (9, 9, 100), (0, 0, None)).time == 500


def test_unread_input_with_no_time_yet_holds_it():
    assert look((5, 9, 500), (0, 1, None)).time is None


def test_it_never_falls():
    assert settled_after(look((9, 9, 500), (1, 1, 100)), look((9, 9, 500), (1, 2, 100))) == [500, 500]


def test_a_time_settles_only_once_the_shuffle_is_judged_as_far_as_it_then_went():
    looks = [look((1, 9, 100), end=10), look((5, 9, 200), judged=9, end=20), look((9, 9, 300), judged=10, end=30)]
    assert settled_after(*looks, look((9, 9, 300), judged=30, end=30)) == [None, None, 100, 300]


def test_records_that_were_sent_on_are_waited_for():
    read = (9, 9, 100)
    looks = [look(read, end=10), look(read, judged=10, end=12, moves=2), look(read, judged=12, end=12, moves=2)]
    assert settled_after(*looks) == [None, None, 100]


def test_a_long_wait_for_the_shuffle_keeps_its_oldest_time_and_no_time_settles_early():
    looks = [look((step, 9999, step), end=step) for step in range(1, 2000)]
    last = [look((2000, 9999, 2000), judged=judged, end=2000) for judged in (1, 1500)]
    first, later = settled_after(*looks, *last)[-2:]
    assert first == 1
    assert 1400 < later <= 1500


def test_nobody_pauses_for_a_live_partition_whose_times_stand_still():
    watermarks = Watermarks()
    watermarks.see(look((0, 5, None), (1, 99, 700)))
    assert watermarks.slowest == -math.inf
    watermarks.see(look((5, 8, None), (1, 99, 700)))
    assert watermarks.slowest == 700


def test_only_records_beyond_the_horizon_count_towards_a_pause():
    lead = Lead()
    lead.add(100, MOST_AHEAD - 1)
    assert not lead.too_long(0)
    lead.add(200, 1)
    assert lead.too_long(99)
    assert not lead.too_long(100)
