import numpy as np
import pytest

from vqbench import InputError, PluginError, References, Unscorable, WeightedValue
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec
from vqbench.scoring import Scorer, choose_scorers, require_transcripts
from vqbench.status import Status
from vqbench_plugins.scores.ratios import SiSdr
from vqbench_plugins.scores.wer import Wer


@pytest.fixture
def references():
    sources = np.random.default_rng(0).normal(size=(3, 800)) * [[1], [1], [0]]
    return References(sources, sources.sum(axis=0), 8000)


def test_outcome_has_values_and_unit_weights(references):
    outcome = Scorer(Spec("si-sdr"), SiSdr()).evaluate(references, 0, references.mixture)
    assert (outcome.status, outcome.values[1]) == (Status.OK, 0)
    assert (outcome.weights, outcome.capped) == ((1, 1), (False, False))


def test_improvement_on_a_capped_value_is_marked_as_capped(references):
    outcome = Scorer(Spec("si-sdr"), SiSdr()).evaluate(references, 0, references.sources[0])
    assert outcome.values[0] == 100 != outcome.values[1]
    assert outcome.capped == (True, True)


@pytest.mark.parametrize(
    ("source_index", "estimate", "estimate_at_fault"),
    [
        (0, np.zeros(800), True),
        (0, np.ones(799), True),
        (2, np.ones(800), False),
        (2, np.zeros(9), False),
    ],
)
def test_missing_value_is_attributed(references, source_index, estimate, estimate_at_fault):
    outcome = Scorer(Spec("si-sdr"), SiSdr()).evaluate(references, source_index, estimate)
    assert (outcome.status, outcome.values) == (Status.MISSING, ())
    assert outcome.estimate_at_fault is estimate_at_fault


def test_attribution_does_not_depend_on_the_message(references):
    def compute_inverse_error(references, source, estimate):
        if not estimate.any():
            raise Unscorable("the reference is silent")
        return 1 / float(np.abs(references.sources[source] - estimate).sum())

    outcome = Scorer(Spec("inverse"), compute_inverse_error).evaluate(references, 0, np.zeros(800))
    assert (outcome.cause, outcome.estimate_at_fault) == ("the reference is silent", True)


def test_weighted_value_gives_its_weight(references):
    scorer = Scorer(Spec("rate"), lambda *_: WeightedValue(0.25, 12))
    outcome = scorer.evaluate(references, 0, references.mixture)
    assert (outcome.values, outcome.weights) == ((0.25,), (12,))


@pytest.mark.parametrize("returned", [np.nan, np.inf, [1, 2], WeightedValue(1, 0)])
def test_invalid_return_value_is_a_plugin_error(references, returned):
    with pytest.raises(PluginError, match="invalid returned"):
        Scorer(Spec("invalid"), lambda *_: returned).evaluate(references, 0, references.mixture)


def test_settings_of_one_score_need_a_sweep():
    scorers, _ = choose_scorers(Registry(), ("si-sdr[zero_mean=true|false]",), 8000)
    assert [scorer.columns[0] for scorer in scorers] == [
        "si_sdr[zero_mean=true]",
        "si_sdr[zero_mean=false]",
    ]
    with pytest.raises(InputError, match="both write the column si_sdr"):
        choose_scorers(Registry(), ("si-sdr", "si-sdr[zero_mean=true]"), 8000)


def test_transcripts_are_required_only_by_scores_that_need_them():
    scorers = [Scorer(Spec("si-sdr"), SiSdr()), Scorer(Spec("wer"), Wer())]
    require_transcripts(scorers[:1], has_transcripts=False, cropped=True)
    require_transcripts(scorers, has_transcripts=True, cropped=False)
    with pytest.raises(InputError, match="wer needs a transcript"):
        require_transcripts(scorers, has_transcripts=False, cropped=False)
    with pytest.raises(InputError, match="wer needs uncropped utterances"):
        require_transcripts(scorers, has_transcripts=True, cropped=True)
