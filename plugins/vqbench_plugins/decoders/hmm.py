"""The decoder that models each source's sequence of cells as a Markov chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vqbench import Array, Codebook, CodebookSearch, Decoding, Model, TrainingSet
from vqbench_plugins import citations
from vqbench_plugins.decoders.posterior import PairCount, Sharpness, create_shortlist
from vqbench_plugins.decoders.speaker_bias import estimate_speaker_bias
from vqbench_plugins.memberships import compute_memberships, estimate_markov_chain

MEMBERSHIP_SHARPNESS = 16
BEAM = 1e-4  # no path continues from a pair below this fraction of its frame's best
BIAS_PAIR_COUNT = 12  # pairs per frame from which the speaker bias is estimated


@dataclass(frozen=True)
class Hmm:
    """Posteriors given the whole mixture, by forward-backward over each frame's shortlist."""

    citation: ClassVar = citations.FACTORIAL_HMM
    max_codebook_size: ClassVar = 4096  # a transition matrix of 64 MB

    pairs: PairCount | None = 64  # per frame in the result; none keeps the whole shortlist
    sharpness: Sharpness = 8
    shortlist: PairCount = 1024
    transitions: bool = True  # false decodes each frame alone

    @property
    def trained_by(self) -> "Hmm":
        return Hmm()

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        """Estimate priors and transitions, unless the trainer did."""
        if codebook.transitions is not None and codebook.priors is not None:
            return {}
        memberships = compute_memberships(data, codebook.vectors, MEMBERSHIP_SHARPNESS)
        priors, transitions = estimate_markov_chain(data, memberships)
        return {"priors": priors, "transitions": transitions}

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        return self.refine(search, models, create_shortlist(search, self.shortlist, self.sharpness))

    def refine(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Decoding:
        """Compute the posteriors of the pairs of `decoding` from their likelihoods."""
        likelihoods = decoding.weights if decoding.likelihoods is None else decoding.likelihoods
        decoding, context = replace(decoding, likelihoods=likelihoods), search.context

        def compute_posteriors(weights: Array) -> Decoding:
            weighted = replace(decoding, weights=weights)
            return smooth_posteriors(weighted, models) if self.transitions else weighted

        posteriors = compute_posteriors(likelihoods)
        if context.mixture.shared_model and context.observation.offsets is None:
            top_pairs = posteriors.select_top(BIAS_PAIR_COUNT)
            bias = estimate_speaker_bias(top_pairs, models[0], context.feature)
            ratios = np.exp(bias[decoding.first] - bias[decoding.second])
            posteriors = compute_posteriors(likelihoods * ratios)
        return posteriors.select_top(self.pairs)


def smooth_posteriors(decoding: Decoding, models: Sequence[Model], beam: float = BEAM) -> Decoding:
    """Replace likelihoods in `decoding.weights` by posteriors, over paths through its pairs."""
    from vqbench_plugins.decoders.transition_kernel import propagate_weights

    states = np.stack([decoding.first, decoding.second], axis=1, dtype=np.uint16, casting="unsafe")
    forward_matrices = [np.array(model["transitions"], np.float32, order="C") for model in models]
    backward_matrices = [matrix.T.copy() for matrix in forward_matrices]
    posteriors = np.array(decoding.weights, float)

    def propagate(weights: Array, origin: int, target: int, matrices: list[Array]) -> Array:
        weights = weights * (posteriors[origin] > beam * posteriors[origin].max())
        weights = (weights / weights.max()).astype(np.float32)
        output = np.empty(len(weights), np.float32)
        propagate_weights(weights, states[origin], states[target], matrices[0], matrices[1], output)
        return output

    posteriors[0] *= models[0]["priors"][states[0, 0]] * models[1]["priors"][states[0, 1]]
    for frame in range(1, len(states)):
        posteriors[frame] *= propagate(posteriors[frame - 1], frame - 1, frame, forward_matrices)
    backward = np.ones(posteriors.shape[1], np.float32)
    for frame in reversed(range(1, len(states))):
        weights = backward * decoding.weights[frame].astype(float)
        backward = propagate(weights, frame, frame - 1, backward_matrices)
        posteriors[frame - 1] *= backward
    return replace(decoding, weights=posteriors / posteriors.sum(axis=1, keepdims=True))
