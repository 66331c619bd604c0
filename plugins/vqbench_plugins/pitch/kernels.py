"""The compiled loops of the pitch trackers and of the envelope search."""

from functools import partial

import numpy as np

from vqbench import Array, compile_kernel

# These fast-math flags let LLVM vectorise a sum. Infinity remains valid.
_compile_vectorised = partial(compile_kernel, fastmath={"reassoc", "contract", "nsz", "nnan"})


@compile_kernel
def interpolate_peaks(levels: Array, spacings: Array, envelopes: Array) -> None:
    """Fill `envelopes` (frames, bins) by linear interpolation between peaks of `levels`.

    next peak = argmax of the level over [peak + spacing / 2, peak + 3 spacing / 2], from bin 0

    `spacings` (frames,) is the pitch in bins. The envelope is constant beyond the outer peaks.
    """
    for frame in range(len(levels)):
        level, envelope, spacing = levels[frame], envelopes[frame], spacings[frame]
        bin_count, previous_peak = len(level), 0
        while previous_peak + spacing / 2 <= bin_count - 1:
            peak = int(np.ceil(previous_peak + spacing / 2))
            for k in range(peak + 1, min(bin_count, int(previous_peak + 1.5 * spacing) + 1)):
                if level[k] > level[peak]:
                    peak = k
            start_level = level[previous_peak] if previous_peak else level[peak]
            rise, run = level[peak] - start_level, peak - previous_peak
            for k in range(previous_peak, peak):
                envelope[k] = start_level + rise * (k - previous_peak) / run
            previous_peak = peak
        for k in range(previous_peak, bin_count):
            envelope[k] = level[previous_peak]


@compile_kernel
def decode_pitch_path(
    scores: Array, octaves: Array, jump_cost: float, voicing_change_cost: float
) -> Array:
    """Return the Viterbi path (frames,) through each frame's pitch candidates.

    maximise sum_t score_t - jump_cost |octave_t - octave_(t-1)| - voicing_change_cost [change]

    `scores` and `octaves` have shape (frames, candidates). Candidate 0 is unvoiced.
    """
    frame_count, candidate_count = scores.shape
    totals, backpointers = scores.copy(), np.zeros((frame_count, candidate_count), np.int64)
    for frame in range(1, frame_count):
        for current in range(candidate_count):
            best_total = -np.inf
            for previous in range(candidate_count):
                total = totals[frame - 1, previous]
                if previous and current:
                    total -= jump_cost * abs(octaves[frame, current] - octaves[frame - 1, previous])
                elif previous != current:
                    total -= voicing_change_cost
                if total > best_total:
                    best_total, backpointers[frame, current] = total, previous
            totals[frame, current] += best_total
    path = np.zeros(frame_count, np.int64)
    path[-1] = totals[-1].argmax()
    for frame in range(frame_count - 1, 0, -1):
        path[frame - 1] = backpointers[frame, path[frame]]
    return path


@_compile_vectorised
def add_explained_energies(correlations: Array, overlaps: Array, energies: Array) -> None:
    """Add to `energies` (frames, combs, combs) the energy of each pair's non-negative fit.

    In each band it is (a (a - r b) + b (b - r a)) / (1 - r^2) if both coefficients are positive,
    and max(0, a, b)^2 otherwise. The combs have unit norm; a and b are their `correlations`
    (frames, bands, combs) with the frame, and r is their `overlaps` (bands, combs, combs).
    """
    zero, one = np.float32(0), np.float32(1)
    inverse_determinants = one / (one - overlaps * overlaps)
    for frame in range(len(correlations)):
        for band in range(len(overlaps)):
            correlation = correlations[frame, band]
            for i in range(len(correlation)):
                a, row = correlation[i], energies[frame, i]
                r, inverse_determinant = overlaps[band, i], inverse_determinants[band, i]
                for j in range(len(correlation)):
                    b = correlation[j]
                    first, second = a - r[j] * b, b - r[j] * a
                    single = max(zero, a, b)
                    joint_energy = (a * first + b * second) * inverse_determinant[j]
                    row[j] += joint_energy if (first > zero) & (second > zero) else single * single


@_compile_vectorised
def _advance_first_speaker(totals: Array, transition_costs: Array) -> Array:
    """Return result[other, new] = max_old totals[old, other] - transition_costs[new, old]."""
    state_count = len(totals)
    advanced = np.full(totals.shape, -1e30, np.float32)
    for new in range(state_count):
        # Four old states in each pass, so that a row is loaded and stored a quarter as often.
        for start in range(0, state_count, 4):
            last = state_count - 1
            i, j, k, m = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)
            cost_i, cost_j = transition_costs[new, i], transition_costs[new, j]
            cost_k, cost_m = transition_costs[new, k], transition_costs[new, m]
            if min(cost_i, cost_j, cost_k, cost_m) < np.inf:
                for other in range(state_count):
                    advanced[new, other] = max(
                        max(totals[i, other] - cost_i, totals[j, other] - cost_j),
                        max(totals[k, other] - cost_k, totals[m, other] - cost_m),
                        advanced[new, other],
                    )
    return advanced.T.copy()


@compile_kernel
def decode_pair_path(totals: Array, transition_costs: Array) -> Array:
    """Return the Viterbi path (2, frames) of two chains with joint scores.

    maximise sum_t scores[t, i_t, j_t] - costs[i_t, i_(t-1)] - costs[j_t, j_(t-1)]

    `totals` (frames, states, states) holds the scores, and is overwritten with cumulative scores.
    """
    frame_count, state_count, _ = totals.shape
    for frame in range(1, frame_count):
        advanced = _advance_first_speaker(totals[frame - 1], transition_costs)
        advanced = _advance_first_speaker(advanced, transition_costs)
        for i in range(state_count):
            for j in range(state_count):
                totals[frame, i, j] += advanced[i, j]
    path = np.zeros((2, frame_count), np.int64)
    path[0, -1], path[1, -1] = divmod(totals[-1].argmax(), state_count)
    for frame in range(frame_count - 1, 0, -1):
        first_costs = transition_costs[path[0, frame]]
        second_costs, best_total = transition_costs[path[1, frame]], -np.inf
        for i in range(state_count):
            if first_costs[i] == np.inf:
                continue
            for j in range(state_count):
                total = totals[frame - 1, i, j] - first_costs[i] - second_costs[j]
                if total > best_total:
                    best_total, path[0, frame - 1], path[1, frame - 1] = total, i, j
    return path


@_compile_vectorised
def compute_pair_errors(
    frames: Array,
    first_codebook: Array,
    second_codebook: Array,
    excitations: Array,
    first: Array,
    second: Array,
) -> Array:
    """Return errors[t, i, j] = sum_k (frames[t, k] - max(a[k], b[k]))^2, in float32.

    a is `first_codebook[first[t, i]] * excitations[0, t]`, and b is the second source's equivalent.
    """
    frame_count, bin_count = frames.shape
    errors = np.empty((frame_count, first.shape[1], second.shape[1]), np.float32)
    # Rows hold a - frame and b - frame. Zero padding to whole SIMD vectors avoids a scalar loop.
    width = -(-bin_count // 32) * 32
    a, b = np.zeros(width, np.float32), np.zeros((second.shape[1], width), np.float32)
    for t in range(frame_count):
        for j in range(second.shape[1]):
            row = np.uint64(second[t, j])
            for k in range(bin_count):
                b[j, k] = second_codebook[row, k] * excitations[1, t, k] - frames[t, k]
        for i in range(first.shape[1]):
            row = np.uint64(first[t, i])
            for k in range(bin_count):
                a[k] = first_codebook[row, k] * excitations[0, t, k] - frames[t, k]
            for j in range(second.shape[1]):
                squared_error = np.float32(0)
                for k in range(width):
                    difference = max(a[k], b[j, k])
                    squared_error += difference * difference
                errors[t, i, j] = squared_error
    return errors
