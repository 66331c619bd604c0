"""The per-frame probability that two pitch tracks are in the speakers' order.

The order is a two-state Markov chain, "direct" or "swapped". Its posterior is summed over
hypotheses about the two speakers' median pitches in this recording.
"""

from collections.abc import Sequence

import numpy as np

from vqbench import Array
from vqbench_plugins.pitch.two_speakers import (
    DEFAULT_CENTRES,
    VOICING_CHANGE_COST,
    compute_pitch_prior_cost,
    compute_transition_costs,
)

# Frames overlap and are correlated, so each counts as a fraction of an observation.
PITCH_WEIGHT, ENVELOPE_WEIGHT = 0.1, 0.5
CONTOUR_BREAK_LOG_ODDS = 4  # against changing the order in the middle of a continuous contour
# The standard deviation, in octaves, of a speaker's median pitch in one recording
KNOWN_SPEAKER_STD, UNKNOWN_SPEAKER_STD = 0.12, 0.2
CENTRE_OFFSETS = np.linspace(-3, 3, 9)  # hypotheses for a known speaker, in standard deviations
UNKNOWN_CENTRES = np.arange(6.3, 8.2, 0.1)  # hypotheses for an unknown speaker, in log2 Hz


def estimate_order_probability(
    pitch: Array, centres: Sequence[float] | None, log_likelihood_ratios: Array
) -> Array:
    """Return the probability (frames,) that track 1 belongs to speaker 1.

    Args:
        pitch: The two tracks in Hz, shape (2, frames).
        centres: Each speaker's median pitch in log2 Hz. If None, speaker 1 has the higher pitch.
        log_likelihood_ratios: The envelopes' evidence for the direct order, shape (frames,).
    """
    hypotheses, log_priors = _list_centre_hypotheses(centres)
    octaves = np.log2(np.maximum(pitch, 1))[:, :, None]
    direct_costs, swapped_costs = (
        (compute_pitch_prior_cost(octaves, ordered.T[:, None]) * (octaves > 0)).sum(axis=0)
        for ordered in (hypotheses, hypotheses[:, ::-1])
    )
    direct = ENVELOPE_WEIGHT * log_likelihood_ratios[:, None] - PITCH_WEIGHT * direct_costs
    log_likelihoods = np.stack([direct, -PITCH_WEIGHT * swapped_costs], axis=1)
    return run_forward_backward(log_likelihoods, _compute_change_log_odds(pitch), log_priors)


def _list_centre_hypotheses(centres: Sequence[float] | None) -> tuple[Array, Array]:
    """Return pairs of median log2 pitches (hypotheses, 2), and their log priors (hypotheses,)."""
    if centres is not None:
        offsets = np.stack(np.meshgrid(CENTRE_OFFSETS, CENTRE_OFFSETS), axis=-1).reshape(-1, 2)
        return np.add(centres, KNOWN_SPEAKER_STD * offsets), -np.square(offsets).sum(axis=1) / 2
    z_scores = (UNKNOWN_CENTRES[:, None] - DEFAULT_CENTRES) / UNKNOWN_SPEAKER_STD
    density = np.exp(-np.square(z_scores) / 2).sum(axis=1)
    indices = np.column_stack(np.tril_indices(len(UNKNOWN_CENTRES), -1))
    return UNKNOWN_CENTRES[indices], np.log(density)[indices].sum(axis=1)


def _compute_change_log_odds(pitch: Array) -> Array:
    """Return the log odds (frames - 1,) that the order changes between consecutive frames."""
    max_cost = 2 * VOICING_CHANGE_COST
    unchanged_costs, changed_costs = (
        np.minimum(compute_transition_costs(pitch[:, :-1], next_pitch), max_cost).sum(axis=0)
        for next_pitch in (pitch[:, 1:], pitch[::-1, 1:])
    )
    log_odds: Array = CONTOUR_BREAK_LOG_ODDS * (unchanged_costs - changed_costs) / max_cost
    return log_odds


def run_forward_backward(
    log_likelihoods: Array, change_log_odds: Array, log_priors: Array
) -> Array:
    """Return the posterior probability (frames,) of state 0 of a two-state chain.

    Args:
        log_likelihoods: Shape (frames, 2, hypotheses). A hypothesis holds for all frames.
        change_log_odds: Of a change of state after each frame, shape (frames - 1,).
        log_priors: Shape (hypotheses,).
    """
    forward, backward = log_likelihoods.copy(), np.zeros_like(log_likelihoods)
    for frame, log_odds in enumerate(change_log_odds):
        forward[frame + 1] += np.logaddexp(forward[frame], forward[frame, ::-1] + log_odds)
    for frame, log_odds in reversed(list(enumerate(change_log_odds))):
        future = backward[frame + 1] + log_likelihoods[frame + 1]
        backward[frame] = np.logaddexp(future, future[::-1] + log_odds)
    log_posteriors = np.logaddexp.reduce(forward + backward + log_priors, axis=2)
    probability: Array = np.exp(log_posteriors[:, 0] - np.logaddexp(*log_posteriors.T))
    return probability
