from streamsift.window.bloom import Bloom


def test_it_never_misses_a_text_and_rules_out_most_others():
    added, others = [f"a{n}" for n in range(5000)], [f"b{n}" for n in range(5000)]
    bloom = Bloom(8000)
    bloom.add(added)
    assert bloom.possible(added) == added
    assert len(bloom.possible(others)) < 200
