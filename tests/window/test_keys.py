from hypothesis import given
from hypothesis import strategies as st

from streamsift.window.keys import NO_KEY, join_keys

parts = st.text("a\x1f\x1b", max_size=3) | st.sampled_from(["a" * 39, "a" * 40, "a" * 900])


@given(st.lists(st.tuples(parts, parts), min_size=1, max_size=30))
def test_keys_agree_just_when_their_parts_do_whatever_their_batch(rows):
    keys = join_keys([list(column) for column in zip(*rows, strict=True)])
    assert keys == [join_keys([[a], [b]])[0] for a, b in rows]
    assert [key == NO_KEY for key in keys] == [not all(row) for row in rows]
    assert len(set(keys) - {NO_KEY}) == len(set(filter(all, rows)))
    assert max(map(len, keys)) <= 40
