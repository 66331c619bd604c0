from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from vqbench import Decoding, Mixture, Training
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.spec import parse_spec
from vqbench_plugins.decoders.regroup import Regroup, compute_mean_signs

RATE = 8000
SPEAKERS = ("cori", "john")


def test_mean_signs_match_enumeration():
    rng = np.random.default_rng(0)
    log_odds, couplings = rng.normal(0, 2, 7), rng.uniform(0, 3, 6)
    signs = np.array(list(product([-1, 1], repeat=7)))
    weights = np.exp(signs @ log_odds / 2 + (signs[:, 1:] * signs[:, :-1]) @ couplings / 2)
    expected = weights @ signs / weights.sum()
    np.testing.assert_allclose(compute_mean_signs(log_odds, couplings), expected, atol=1e-9)


@pytest.mark.parametrize("shared_model", [True, False])
def test_regroup_restores_exchanged_interval_only_for_shared_model(demo_speech, shared_model):
    spec = parse_spec("factorial-hmm[codebook_size=64,factors=3,decoder=regroup,gain=equal]")
    method = build_method(Registry(), spec).method
    utterances = [audio for name in SPEAKERS for audio in demo_speech[name][:16]]
    models = [method.fit(Training.from_utterances(utterances, RATE))] * 2
    sources = np.stack([np.concatenate(demo_speech[name][-6:])[: 6 * RATE] for name in SPEAKERS])
    sources /= sources.std(axis=1, keepdims=True)
    mixture = Mixture(sources.sum(axis=0), RATE, shared_model=shared_model)
    search = method.prepare(mixture, models).search

    frames = np.stack([method.feature.encode(source, RATE)[::2] for source in sources])
    errors = np.square(frames[:, :, None] - models[0]["vectors"]).sum(axis=3)
    true_cells, interval = errors.argmin(axis=2), slice(40, 90)
    cells = true_cells.copy()
    cells[:, interval] = true_cells[::-1, interval]
    decoding = Decoding(*cells[..., None], np.ones((cells.shape[1], 1)))

    regrouped = Regroup().refine(search, models, decoding)
    is_correct = regrouped.first[:, 0] == true_cells[0]
    if shared_model:
        assert is_correct[interval].mean() > 0.8
        assert is_correct.mean() > 0.85
    else:
        assert regrouped is decoding

    unequal_search = replace(search, context=replace(search.context, gains=np.array([1.2, 0.7])))
    assert Regroup().refine(unequal_search, models, decoding) is decoding
