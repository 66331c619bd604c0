"""Two pitch tracks from one mixture: pairs of harmonic combs, and a Viterbi path through them.

A pair of pitches scores the energy that their combs explain in each band, minus prior costs. All
costs are in units of that energy, whose mean over the frames is at most 1.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vqbench import Array, Stft
from vqbench_plugins.pitch.harmonics import compute_excitation

WINDOW_MS, HOP_MS = 64, 16
STEPS_PER_OCTAVE = 48
# The log2 pitch of each voiced state. One more state, the last, is unvoiced.
STATE_OCTAVES = np.log2(62) + np.arange(132) / STEPS_PER_OCTAVE
DEFAULT_CENTRES = (7.6, 6.75)  # log2 of a typical high and low median pitch, 194 and 108 Hz
BAND_SPACING_HZ, MAX_BAND_CENTRE_HZ = 600, 2500
MIN_SEPARATION_STEPS = 5  # two closer combs would both fit one speaker whose pitch changes
MAX_STEPS_PER_HOP = 7
VOICED_COST, COST_PER_STEP, VOICING_CHANGE_COST, PITCH_PRIOR_WEIGHT = 0.014, 0.00125, 0.03, 0.005
OCTAVE_PAIR_COST = 0.02  # pitches an octave apart may be one speaker and its even harmonics
FORBIDDEN_COST = 1e6
BLOCK_FRAME_COUNT = 1000  # frames decoded at once, which bounds the memory


class CombBank(NamedTuple):
    """The harmonic combs of every state, in overlapping bands."""

    stft: Stft
    band_filters: Array  # (bands, bins)
    combs: Array  # (bands, states, bins)
    overlaps: Array  # (bands, states, states): the combs' inner products


def track_two_pitches(audio: Array, rate: int, centres: Sequence[float] | None = None) -> Array:
    """Return two pitch tracks (2, frames) in Hz, every `HOP_MS`; 0 where unvoiced.

    Args:
        audio: The mixture, shape (samples,), at any level.
        rate: The sample rate in Hz.
        centres: Each speaker's median pitch in log2 Hz, or 0 for a source without pitch. If None,
            the first track has the higher pitch.
    """
    from vqbench_plugins.pitch.kernels import add_explained_energies, decode_pair_path

    bank = _build_comb_bank(rate)
    correlations = _correlate_combs(bank.stft(audio / (np.abs(audio).max() or 1)), bank)
    prior_scores = _compute_prior_scores(DEFAULT_CENTRES if centres is None else centres)
    state_hz = np.append(2**STATE_OCTAVES, 0)
    transition_costs = compute_transition_costs(state_hz[:, None], state_hz).astype(np.float32)
    paths, initial_scores = [], np.zeros_like(prior_scores)
    for start in range(0, len(correlations), BLOCK_FRAME_COUNT):
        block = correlations[start : start + BLOCK_FRAME_COUNT]
        block_priors = np.broadcast_to(prior_scores, (len(block), *prior_scores.shape))
        totals = np.concatenate([initial_scores[None], block_priors])
        add_explained_energies(block, bank.overlaps, totals[1:])
        paths.append(decode_pair_path(totals, transition_costs)[:, 1:])
        initial_scores = totals[-1] - totals[-1].max()
    pitch: Array = state_hz[np.concatenate(paths, axis=1)]
    return pitch


def compute_transition_costs(previous_hz: Array, current_hz: Array) -> Array:
    """Return the cost of one speaker's change of pitch in one hop. The arrays broadcast."""
    ratios = np.maximum(current_hz, 1) / np.maximum(previous_hz, 1)
    steps = STEPS_PER_OCTAVE * np.abs(np.log2(ratios))
    step_costs = np.where(steps < MAX_STEPS_PER_HOP + 0.5, COST_PER_STEP * steps, np.inf)
    return np.where((previous_hz > 0) == (current_hz > 0), step_costs, VOICING_CHANGE_COST)


def compute_pitch_prior_cost(octaves: Array, centre: Array | float) -> Array:
    """Return -log p(log2 pitch) up to a constant, for a Student's t distribution at `centre`."""
    costs: Array = 2.5 * np.log1p(np.square((octaves - centre) / 0.5))
    return costs


def _compute_prior_scores(centres: Sequence[float]) -> Array:
    """Return minus the prior cost of each pair of states, shape (states, states)."""
    state_costs = np.zeros((2, len(STATE_OCTAVES) + 1))
    for speaker, centre in enumerate(centres):
        prior_costs = PITCH_PRIOR_WEIGHT * compute_pitch_prior_cost(STATE_OCTAVES, centre)
        state_costs[speaker, :-1] = VOICED_COST + prior_costs if centre else FORBIDDEN_COST
    costs = state_costs[0, :, None] + state_costs[1]
    steps = np.round(STEPS_PER_OCTAVE * np.abs(STATE_OCTAVES[:, None] - STATE_OCTAVES))
    costs[:-1, :-1] += np.where(steps < MIN_SEPARATION_STEPS, FORBIDDEN_COST, 0)
    costs[:-1, :-1] += np.where(np.abs(steps - STEPS_PER_OCTAVE) <= 1, OCTAVE_PAIR_COST, 0)
    scores: Array = -costs.astype(np.float32)
    return scores


def _correlate_combs(spectra: Array, bank: CombBank) -> Array:
    """Return each comb's correlation with each band's root magnitudes, (frames, bands, states).

    Bands are only partly normalised, so loud bands have more weight.
    """
    magnitudes = np.abs(spectra[:, : bank.band_filters.shape[1]])
    norms = np.sqrt(magnitudes @ bank.band_filters.T) + 1e-10
    products = np.tensordot(np.sqrt(magnitudes), bank.combs, (1, 2))
    correlations: Array = products / np.sqrt(norms * norms.sum(axis=1).mean())[:, :, None]
    return correlations.astype(np.float32)


@lru_cache(maxsize=2)
def _build_comb_bank(rate: int) -> CombBank:
    stft = Stft.from_milliseconds(rate, WINDOW_MS, HOP_MS, 2, "hann")
    hz = np.fft.rfftfreq(stft.size, 1 / rate)
    hz = hz[hz < MAX_BAND_CENTRE_HZ + BAND_SPACING_HZ]
    band_centres = np.arange(
        BAND_SPACING_HZ / 2, min(MAX_BAND_CENTRE_HZ, rate / 2), BAND_SPACING_HZ
    )
    distances_hz = np.abs(np.maximum(hz, band_centres[0]) - band_centres[:, None])
    band_filters = np.where(hz >= 50, np.maximum(0, 1 - distances_hz / BAND_SPACING_HZ), 0)
    filter_roots = np.sqrt(band_filters)[:, None]
    excitations = compute_excitation(2**STATE_OCTAVES, stft, rate, floor=0.15, widening=0.005)
    combs = filter_roots * np.sqrt(excitations[:, : len(hz)])
    # A band's level and slope belong to the envelope, so they are projected out of the combs.
    trends = np.linalg.qr(np.concatenate([filter_roots, filter_roots * hz], axis=1).mT).Q
    combs -= combs @ trends @ trends.mT
    combs /= np.linalg.norm(combs, axis=2, keepdims=True)
    combs = np.pad(combs, [(0, 0), (0, 1), (0, 0)])  # the unvoiced state explains nothing
    overlaps = np.clip(combs @ combs.mT, -0.99, 0.99).astype(np.float32)
    return CombBank(stft, band_filters, combs * filter_roots, overlaps)
