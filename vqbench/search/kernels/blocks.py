"""The compiled part of the pruned search: one tile of mixed pairs m against every frame x.

Each block of 8 x 8 similar pairs passes three tests, each a lower bound on the next:

1. the squared distance from x to the bounding box of the block;
2. after k coordinates, |x_:k - m_:k|^2 + (|x_k:| - |m_k:|)^2, for rising k and `LANES` pairs at
   once. Under per-frame weights it is the weighted first term alone;
3. the full sum, for each pair that remains.
"""

from typing import NamedTuple

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_allocating_kernel,
    compile_nested_kernel,
)
from vqbench.search.kernels.tiling import BLOCK_SIDE
from vqbench.search.top_k import NO_PAIR, Heaps, push_candidate
from vqbench.simd import (
    LANES,
    as_signed,
    as_unsigned,
    compare_at_most,
    find_lowest_bit,
    load,
    store,
)

BLOCK_SIZE = BLOCK_SIDE * BLOCK_SIDE
STEP_SIZE = 8  # coordinates between two comparisons with the threshold
BATCH_SIZE = 128  # frames that take each step together; one at a time, every exit is mispredicted


class FrameLayout(NamedTuple):
    """The frames, as the three tests read them. Weight arrays are empty if unweighted."""

    frames: Array  # (frames, dims)
    energies: Array  # (frames,); zeros under per-frame weights
    coordinates: Array  # (frames, steps, STEP_SIZE), in summation order; times -2 if unweighted
    residual_norms: Array  # (frames, steps): -2 times the norm of the coordinates after each step
    weight_roots: Array  # (frames, steps, STEP_SIZE)
    dimension_order: Array  # (frames, steps, STEP_SIZE): the dimension of each weighted coordinate
    box_axes: Array  # (box axes,): the coordinates of the box test
    box_coordinates: Array  # (box axes, frames)
    box_weights: Array  # (box axes, frames)
    rounding_error: float  # relative to a vector's energy


class Workspace(NamedTuple):
    """The state of the current block, and of the current batch of frames."""

    coordinates: Array  # (steps * STEP_SIZE, BLOCK_SIZE)
    residual_norms: Array  # (steps, BLOCK_SIZE)
    initial_sums: Array  # (BLOCK_SIZE,)
    limits: Array  # (frames,): the thresholds plus the rounding error
    box_distances: Array  # (frames,)
    active_frames: Array  # (frames + 1,): those that pass the box test
    sums: Array  # (BATCH_SIZE, LANES)
    slots: Array  # (BATCH_SIZE,): the rows of `sums` that still have a pair within the limit
    lane_masks: Array  # (BATCH_SIZE,): those pairs, for each element of `slots`


@compile_allocating_kernel
def scan_blocks(
    heaps: Heaps,
    layout: FrameLayout,
    mixed: Array,  # (pairs, dims)
    coordinates: Array,  # (pairs, axes), which may be `mixed` itself
    energies: Array,  # (pairs,)
    penalties: Array,  # (pairs,)
    pairs: Array,  # (pairs,)
) -> int:
    """Push the pairs that pass the three tests. Returns the number of terms summed."""
    (frame_count, step_count), dtype = layout.residual_norms.shape, mixed.dtype
    workspace = Workspace(
        np.zeros((step_count * STEP_SIZE, BLOCK_SIZE), dtype),
        np.zeros((step_count, BLOCK_SIZE), dtype),
        np.empty(BLOCK_SIZE, dtype),
        np.empty(frame_count, dtype),
        np.empty(frame_count, dtype),
        np.empty(frame_count + 1, np.uint32),
        np.empty((BATCH_SIZE, LANES), dtype),
        np.empty(BATCH_SIZE, np.uint32),
        np.empty(BATCH_SIZE, np.uint32),
    )
    for frame in range(frame_count):
        _update_limit(heaps, layout, workspace, frame)
    term_count = 0
    for block in range(0, len(pairs), BLOCK_SIZE):
        _transpose_block(
            layout, workspace, coordinates[block:], energies[block:], penalties[block:]
        )
        active_count = _test_box(layout, workspace, penalties[block : block + BLOCK_SIZE].min())
        for batch_start in range(0, active_count, BATCH_SIZE):
            frames = workspace.active_frames[
                batch_start : min(batch_start + BATCH_SIZE, active_count)
            ]
            for first_lane in range(0, BLOCK_SIZE, LANES):
                slot_count, partial_terms = _test_partial_sums(
                    layout, workspace, frames, first_lane
                )
                start = block + first_lane
                term_count += partial_terms + _push_full_sums(
                    heaps, layout, workspace, frames, slot_count,
                    mixed[start:], penalties[start:], pairs[start:],
                )  # fmt: skip
    return term_count


@compile_nested_kernel
def _update_limit(heaps: Heaps, layout: FrameLayout, workspace: Workspace, frame: int) -> None:
    threshold = heaps.thresholds[frame]
    rounding_tolerance = 4 * layout.rounding_error * (threshold + layout.energies[frame])
    workspace.limits[frame] = threshold + rounding_tolerance


@compile_nested_kernel
def _transpose_block(
    layout: FrameLayout, workspace: Workspace, coordinates: Array, energies: Array, penalties: Array
) -> None:
    """Store the first `BLOCK_SIZE` pairs with one pair in each lane, and their residual norms."""
    values, sums, to_float = workspace.coordinates, workspace.initial_sums, energies.dtype.type
    for lane in range(as_unsigned(BLOCK_SIZE)):
        for axis in range(as_unsigned(coordinates.shape[1])):
            values[axis, lane] = coordinates[lane, axis]
    if len(layout.weight_roots):
        for lane in range(BLOCK_SIZE):
            sums[lane] = penalties[lane]
        return
    for lane in range(BLOCK_SIZE):
        # Overestimating a residual norm only weakens the bound.
        sums[lane] = energies[lane] * to_float(1 + layout.rounding_error)
    for step in range(len(workspace.residual_norms)):
        for lane in range(BLOCK_SIZE):
            residual_energy = sums[lane]
            for index in range(STEP_SIZE):
                residual_energy -= values[as_unsigned(step * STEP_SIZE + index), lane] ** 2
            sums[lane] = residual_energy
            workspace.residual_norms[step, lane] = np.sqrt(max(residual_energy, to_float(0)))
    for lane in range(BLOCK_SIZE):
        sums[lane] = penalties[lane] + energies[lane]


@compile_nested_kernel
def _test_box(layout: FrameLayout, workspace: Workspace, min_penalty: float) -> int:
    """List the frames within their limit of the block's bounding box. Returns their count."""
    distances, is_weighted = workspace.box_distances, len(layout.weight_roots) > 0
    for frame in range(len(distances)):
        distances[frame] = min_penalty
    for axis in range(len(layout.box_axes)):
        values, points = workspace.coordinates[layout.box_axes[axis]], layout.box_coordinates[axis]
        lowest = highest = values[0]
        for lane in range(BLOCK_SIZE):
            lowest, highest = min(lowest, values[lane]), max(highest, values[lane])
        for frame in range(len(distances)):
            error = points[frame] - min(max(points[frame], lowest), highest)
            weight = layout.box_weights[axis, frame] if is_weighted else distances.dtype.type(1)
            distances[frame] += weight * error * error
    active_count = 0
    for frame in range(len(distances)):
        workspace.active_frames[as_unsigned(active_count)] = frame
        active_count += distances[frame] <= workspace.limits[frame]
    return active_count


@compile_nested_kernel
def _test_partial_sums(
    layout: FrameLayout, workspace: Workspace, frames: Array, first_lane: int
) -> tuple[int, int]:
    """Sum `LANES` pairs step by step for a batch of frames.

    Returns the number of `workspace.slots` that remain, and the number of terms summed.
    """
    values, slots, is_weighted = (
        workspace.coordinates,
        workspace.slots,
        len(layout.weight_roots) > 0,
    )
    slot_count, term_count = len(frames), 0
    for slot in range(slot_count):
        slots[slot] = slot
    for step in range(len(workspace.residual_norms)):
        previous_count, slot_count = slot_count, 0
        term_count += previous_count * STEP_SIZE * LANES
        for position in range(previous_count):
            slot = slots[position]
            frame = frames[slot]
            if step == 0:
                sums = load(workspace.initial_sums, first_lane)
            else:
                sums = load(workspace.sums, slot * LANES)
            if is_weighted:
                for index in range(STEP_SIZE):
                    row_start = layout.dimension_order[frame, step, index] * BLOCK_SIZE
                    errors = load(values, row_start + first_lane)
                    errors -= layout.coordinates[frame, step, index]
                    errors *= layout.weight_roots[frame, step, index]
                    sums += errors * errors
                bounds = sums
            else:  # |m|^2 - 2 x.m; the frame's coordinates and norms include the factor -2
                for index in range(STEP_SIZE):
                    row_start = (step * STEP_SIZE + index) * BLOCK_SIZE
                    coordinate = layout.coordinates[frame, step, index]
                    sums += load(values, row_start + first_lane) * coordinate
                norms = load(workspace.residual_norms, step * BLOCK_SIZE + first_lane)
                bounds = sums + norms * layout.residual_norms[frame, step]
            store(workspace.sums, slot * LANES, sums)
            lane_mask = compare_at_most(bounds, workspace.limits[frame] - layout.energies[frame])
            slots[as_unsigned(slot_count)] = slot
            workspace.lane_masks[as_unsigned(slot_count)] = lane_mask
            slot_count += lane_mask != 0
    return slot_count, term_count


@compile_nested_kernel
def _push_full_sums(
    heaps: Heaps,
    layout: FrameLayout,
    workspace: Workspace,
    frames: Array,
    slot_count: int,
    mixed: Array,
    penalties: Array,
    pairs: Array,
) -> int:
    """Push the pairs that passed the partial sums. Returns the number of terms summed."""
    term_count = 0
    for position in range(slot_count):
        slot, lane_mask = workspace.slots[position], workspace.lane_masks[position]
        frame = frames[slot]
        while lane_mask:
            lane = find_lowest_bit(lane_mask)
            lane_mask = np.uint32(lane_mask & (lane_mask - np.uint32(1)))
            cost = workspace.sums[slot, lane]  # already the full sum under per-frame weights
            if len(layout.weight_roots) == 0:
                cost = penalties[lane]
                for dim in range(mixed.shape[1]):
                    error = layout.frames[frame, dim] - mixed[lane, dim]
                    cost += error * error
                term_count += 2 * mixed.shape[1]
            if cost <= heaps.thresholds[frame] and pairs[lane] != NO_PAIR:
                push_candidate(heaps, as_signed(frame), np.float64(cost), pairs[lane])
                _update_limit(heaps, layout, workspace, as_signed(frame))
    return term_count
