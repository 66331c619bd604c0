import pytest

from vqbench.results.sampling_units import find_units, has_repeated_speech

DISJOINT_PAIRS = [(f"a{index}", f"b{index}") for index in range(6)]


@pytest.mark.parametrize(
    ("groups", "noise", "expected"),
    [
        (DISJOINT_PAIRS, False, ("pair", 6)),
        ([*DISJOINT_PAIRS, ("a0", "c")], False, ("pair", 6)),
        ([*DISJOINT_PAIRS, ("a0", "b1")], False, ("mixture", 7)),
        ([(first, "hum") for first, _ in DISJOINT_PAIRS], True, ("speaker", 6)),
        ([(*pair, "hum") for pair in DISJOINT_PAIRS], True, ("pair", 6)),
        ([(*pair, f"c{pair[0]}") for pair in DISJOINT_PAIRS], False, ("group", 6)),
        ([(a, b) for a, _ in DISJOINT_PAIRS for _, b in DISJOINT_PAIRS], False, ("speaker", 12)),
    ],
)
def test_find_units_follows_shared_speakers(groups, noise, expected):
    units = find_units([{"speakers": group, "noise": noise} for group in groups])
    assert (units.name, units.count) == expected


def test_has_repeated_speech_ignores_repeated_noise():
    def make_mixture(start, noise):
        sources = [[{"path": "a.wav", "start": start}], [{"path": "b.wav", "start": 0}]]
        return {"speakers": ["a", "b"], "sources": sources, "noise": noise}

    assert has_repeated_speech([make_mixture(0, False), make_mixture(4, False)])
    assert not has_repeated_speech([make_mixture(0, True), make_mixture(4, True)])
