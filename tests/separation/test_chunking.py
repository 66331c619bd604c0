import numpy as np
import pytest

from vqbench.separation.chunking import separate_in_chunks


@pytest.mark.parametrize("source_count", [2, 3])
def test_unordered_chunks_join_without_discontinuity_or_swap(source_count):
    rng, times = np.random.default_rng(0), np.arange(10_000.0)

    def compute_sources(chunk):
        return np.stack([np.sin(chunk), np.cos(0.3 * chunk), 2 * np.cos(2 * chunk)])[:source_count]

    blocks = np.split(times, range(900, 10_000, 900))
    estimates = separate_in_chunks(
        blocks, 90, lambda chunk: rng.permutation(compute_sources(chunk)), 2, ordered=False
    )
    joined = np.hstack(list(estimates))
    np.testing.assert_allclose(joined[np.argsort(joined[:, 0])], compute_sources(times), atol=1e-12)


@pytest.mark.parametrize("silent_chunk_index", [None, 2])
def test_speakers_keep_their_outputs_across_pauses(demo_speech, silent_chunk_index):
    rate, chunk_count = 8000, 8
    sources = np.stack(
        [np.resize(np.concatenate(demo_speech[name]), 40 * rate) for name in ("cori", "john")]
    )
    sources.reshape(2, chunk_count, -1)[..., -rate:] = 0  # every overlap is a pause
    if silent_chunk_index:
        sources.reshape(2, chunk_count, -1)[0, silent_chunk_index] = 0
    rng, blocks = np.random.default_rng(0), np.split(np.arange(40 * rate), chunk_count)
    estimates = separate_in_chunks(
        blocks, rate, lambda indices: rng.permutation(sources[:, indices]), 1, ordered=False
    )
    joined = np.hstack(list(estimates))
    assert any(np.allclose(outputs, sources) for outputs in (joined, joined[::-1]))


def test_speaker_who_enters_late_does_not_displace_the_first(demo_speech):
    rate, chunk_count = 8000, 4
    sources = np.stack(
        [np.resize(np.concatenate(demo_speech[name]), 20 * rate) for name in ("cori", "john")]
    )
    sources[1, : 5 * rate] = 0.02 * sources[0, : 5 * rate]  # only leakage in the first chunk
    rng, blocks = np.random.default_rng(1), np.split(np.arange(20 * rate), chunk_count)
    estimates = separate_in_chunks(
        blocks, rate, lambda indices: rng.permutation(sources[:, indices]), 1, ordered=False
    )
    joined = np.hstack(list(estimates))
    assert any(np.allclose(outputs, sources) for outputs in (joined, joined[::-1]))
