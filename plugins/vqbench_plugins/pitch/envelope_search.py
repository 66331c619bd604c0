"""The posterior over pairs of envelopes (a, b), given each source's excitation (e1, e2).

p(a, b | x) is proportional to p(a) p(b) |x - max(a e1, b e2)|^(-2 LIKELIHOOD_EXPONENT)
"""

from collections.abc import Callable

import numpy as np

from vqbench import Array

SHORTLIST_LENGTH = 32  # envelopes of each source that the posterior sums over
LIKELIHOOD_EXPONENT = 9
MAX_BATCH_VALUES = 1 << 20  # in a temporary array


def estimate_envelopes(
    frames: Array, codebooks: list[Array], excitations: Array, log_priors: list[Array]
) -> tuple[Array, Array]:
    """Return each source's mean envelope (2, frames, bins), and the log evidence (frames,).

    Args:
        frames: The mixture, shape (frames, bins).
        codebooks: Each source's envelopes, shape (size, bins).
        excitations: Shape (2, frames, bins).
        log_priors: For each source, shape (frames, size).

    The first three are square roots of magnitudes, in float32.
    """
    batch_size = MAX_BATCH_VALUES // max(SHORTLIST_LENGTH**2, *map(len, codebooks))
    batches = [
        _estimate_batch(
            frames[rows], codebooks, excitations[:, rows], [priors[rows] for priors in log_priors]
        )
        for rows in (slice(x, x + batch_size) for x in range(0, len(frames), batch_size))
    ]
    envelopes, log_evidence = zip(*batches, strict=True)
    return np.concatenate(envelopes, axis=1), np.concatenate(log_evidence)


def _estimate_batch(
    frames: Array, codebooks: list[Array], excitations: Array, log_priors: list[Array]
) -> tuple[Array, Array]:
    from vqbench_plugins.pitch.kernels import compute_pair_errors

    def compute_log_joint(first: Array, second: Array) -> Array:
        """Return log p(x, a, b) up to a constant, for indices (frames, count) of each source."""
        errors = compute_pair_errors(frames, *codebooks, excitations, first, second)
        first_priors = np.take_along_axis(log_priors[0], first, 1)
        second_priors = np.take_along_axis(log_priors[1], second, 1)
        pair_priors = first_priors[:, :, None] + second_priors[:, None]
        log_joint: Array = pair_priors - LIKELIHOOD_EXPONENT * np.log(errors + 1e-6)
        return log_joint

    frames, excitations = np.ascontiguousarray(frames), np.ascontiguousarray(excitations)
    shortlists = _select_shortlists(compute_log_joint, len(frames), list(map(len, codebooks)))
    log_joint = compute_log_joint(*shortlists)
    peaks = log_joint.max(axis=(1, 2))
    weights = np.exp(log_joint - peaks[:, None, None])
    total_weights, envelopes = weights.sum(axis=(1, 2)), np.empty_like(excitations)
    for source, codebook in enumerate(codebooks):
        marginals = np.zeros((len(frames), len(codebook)), weights.dtype)
        np.put_along_axis(marginals, shortlists[source], weights.sum(axis=2 - source), 1)
        envelopes[source] = marginals @ codebook / total_weights[:, None]
    return envelopes, (peaks + np.log(total_weights)).astype(float)


def _select_shortlists(
    compute_log_joint: Callable[[Array, Array], Array], frame_count: int, sizes: list[int]
) -> list[Array]:
    """Return each source's indices (frames, count): all, or those best with the other's best."""

    def list_indices(size: int, step: int) -> Array:
        return np.tile(np.arange(0, size, step), (frame_count, 1))

    shortlists = [list_indices(size, -(-size // SHORTLIST_LENGTH)) for size in sizes]
    for source, size in enumerate(sizes):
        if size > SHORTLIST_LENGTH:
            best_partners = compute_log_joint(*shortlists).max(axis=1 + source).argmax(axis=1)
            indices = [list_indices(size, 1)] * 2
            indices[1 - source] = np.take_along_axis(
                shortlists[1 - source], best_partners[:, None], 1
            )
            log_joint = compute_log_joint(*indices).reshape(frame_count, size)
            order = np.argpartition(-log_joint, SHORTLIST_LENGTH, axis=1)
            shortlists[source] = order[:, :SHORTLIST_LENGTH].copy()
    return shortlists
