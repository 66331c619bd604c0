"""Exact search under a quadratic distance, for any mixing function.

    sum_d w_d (x_d - m_d)^2 >= the same sum over any subset of orthonormal coordinates

`blocks.scan_blocks` prunes most pairs from a few coordinates: the principal axes of the mixed
pairs or, under per-frame weights, the dimensions with the highest expected error for that frame.
"""

import numpy as np

from vqbench.arrays import Array
from vqbench.search.kernels import dense
from vqbench.search.kernels.blocks import STEP_SIZE, FrameLayout, scan_blocks
from vqbench.search.kernels.tiling import BLOCK_SIDE, is_worth_pruning, scan_tiles
from vqbench.search.ordering import order_by_similarity
from vqbench.search.problem import SearchProblem
from vqbench.search.top_k import Heaps

MAX_DENSE_COST_COUNT = 1 << 24  # frames times pairs up to which BLAS on all pairs is faster
PRINCIPAL_BOX_AXES, ORIGINAL_BOX_AXES = 8, 32  # coordinates of the box test
MAX_PRINCIPAL_AXES = 48
FRAMES_PER_EXTRA_STEP = 1500  # more axes prune more, but projecting the pairs takes longer
ROUNDING_ERROR_EPS = 64  # of a partial sum, in eps times the vector's energy


def search(problem: SearchProblem, heaps: Heaps) -> None:
    """Fill `heaps`. Raises FloatingPointError if a mixed pair is not finite."""
    if len(problem.frames) * len(problem.first) * len(problem.second) <= MAX_DENSE_COST_COUNT:
        return dense.search(problem, heaps)
    scale, axes = problem.compute_typical_scale(), None
    if problem.frame_weights is None:
        axes = _find_principal_axes(problem, scale)
        layout = _lay_out_unweighted(problem.frames * scale, axes)
    else:
        layout = _lay_out_weighted(problem.frames, problem.frame_weights, _sample_pairs(problem))

    def scan_tile(heaps: Heaps, mixed: Array, penalties: Array, pairs: Array) -> int:
        if problem.weights is not None and problem.weights.ndim == 1:
            mixed = mixed * scale
        mixed = np.ascontiguousarray(mixed, problem.frames.dtype)
        energies = np.vecdot(mixed, mixed)
        if not np.isfinite(energies.sum()):
            raise FloatingPointError("a mixed pair is not finite")
        coordinates = mixed if axes is None else mixed @ axes
        return scan_blocks(heaps, layout, mixed, coordinates, energies, penalties, pairs)

    def order_codebook(codebook: Array) -> Array:
        is_scalable = codebook.shape[1] == len(scale)
        return order_by_similarity(codebook * scale if is_scalable else codebook, BLOCK_SIDE)

    scan_tiles(problem, heaps, order_codebook, scan_tile)


def _sample_pairs(problem: SearchProblem, count: int = 256) -> Array:
    """Return `count` mixed pairs (count, dims), the same ones at every call."""
    rng = np.random.default_rng(0)
    indices = (rng.integers(len(side), size=count) for side in (problem.first, problem.second))
    sample = problem.mix_pairs(*indices).astype(float)
    if not np.isfinite(sample).all():
        raise FloatingPointError("a mixed pair is not finite")
    return sample


def _find_principal_axes(problem: SearchProblem, scale: Array) -> Array | None:
    """Return the axes (dims, axes) to project on, or None if projecting would not save time."""
    frame_count, dims = problem.frames.shape
    axis_count = min(STEP_SIZE * (2 + frame_count // FRAMES_PER_EXTRA_STEP), MAX_PRINCIPAL_AXES)
    if dims <= 2 * axis_count or not is_worth_pruning(problem):
        return None
    sample = _sample_pairs(problem, 2048) * scale
    eigenvectors = np.linalg.eigh(sample.T @ sample)[1]
    return eigenvectors[:, : -axis_count - 1 : -1].astype(problem.frames.dtype, order="C")


def _split_into_steps(array: Array) -> Array:
    """(frames, coordinates) -> (frames, steps, STEP_SIZE), padded with zeros."""
    padded = np.pad(array, [(0, 0), (0, -array.shape[1] % STEP_SIZE)])
    return padded.reshape(len(array), -1, STEP_SIZE)


def _lay_out_unweighted(frames: Array, axes: Array | None) -> FrameLayout:
    rounding_error = ROUNDING_ERROR_EPS * float(np.finfo(frames.dtype).eps)
    coordinates = frames if axes is None else frames @ axes
    box_axis_count = ORIGINAL_BOX_AXES if axes is None else PRINCIPAL_BOX_AXES
    box_axes = np.arange(min(box_axis_count, frames.shape[1]))
    box_coordinates = coordinates[:, box_axes].T.copy()
    energies, steps = np.vecdot(frames, frames), _split_into_steps(coordinates)
    summed_energies = np.vecdot(steps, steps).cumsum(axis=1)
    residual_energies = energies[:, None] * (1 + rounding_error) - summed_energies
    return FrameLayout(
        frames=frames,
        energies=energies,
        coordinates=-2 * steps,
        residual_norms=-2 * np.sqrt(np.maximum(residual_energies, 0)),
        weight_roots=steps[:0],
        dimension_order=np.empty((0, 0, 0), np.uint32),
        box_axes=box_axes,
        box_coordinates=box_coordinates,
        box_weights=box_coordinates[:0],
        rounding_error=rounding_error,
    )


def _lay_out_weighted(frames: Array, weights: Array, sample: Array) -> FrameLayout:
    expected_errors = weights * ((frames - sample.mean(axis=0)) ** 2 + sample.var(axis=0))
    error_shares = expected_errors / (expected_errors.sum(axis=1, keepdims=True) + 1e-300)
    box_axes = np.argsort(-error_shares.sum(axis=0))[:ORIGINAL_BOX_AXES]
    padded_errors = _split_into_steps(expected_errors)
    order = np.argsort(-padded_errors.reshape(len(frames), -1), axis=1).astype(np.uint32)

    def sort_dimensions(array: Array) -> Array:
        padded = _split_into_steps(array).reshape(order.shape)
        return np.take_along_axis(padded, order, axis=1).reshape(padded_errors.shape)

    return FrameLayout(
        frames=frames,
        energies=np.zeros(len(frames), frames.dtype),
        coordinates=sort_dimensions(frames),
        residual_norms=np.zeros(padded_errors.shape[:2], frames.dtype),
        weight_roots=sort_dimensions(np.sqrt(weights)),
        dimension_order=order.reshape(padded_errors.shape),
        box_axes=box_axes,
        box_coordinates=frames[:, box_axes].T.copy(),
        box_weights=weights[:, box_axes].T.copy(),
        rounding_error=ROUNDING_ERROR_EPS * float(np.finfo(frames.dtype).eps),
    )
