"""The cheapest pairs found so far for each frame. Every kernel pushes its candidates here."""

from typing import NamedTuple

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import compile_inner_kernel, compile_nested_kernel

NO_PAIR = np.iinfo(np.int64).max


class Heaps(NamedTuple):
    """One max-heap per frame, ordered by cost and then by pair index, so ties are deterministic."""

    costs: Array  # (frames, capacity); inf in unfilled entries
    pairs: Array  # (frames, capacity): first index * len(second) + second index, or NO_PAIR
    thresholds: Array  # (frames,): a pair with a higher cost can be pruned
    tolerances: Array  # (frames,): the maximum absolute rounding error of a cost
    relative_tolerance: float  # prune pairs this far above the minimum cost; inf keeps them

    @classmethod
    def create(cls, capacity: int, relative_tolerance: float, tolerances: Array) -> "Heaps":
        """Create empty heaps, one for each element of `tolerances`."""
        shape = (len(tolerances), capacity)
        return cls(
            np.full(shape, np.inf),
            np.full(shape, NO_PAIR),
            np.full(len(tolerances), np.inf),
            tolerances.astype(float),
            float(relative_tolerance),
        )

    def select_frames(self, rows: slice) -> "Heaps":
        """Return a view of the heaps of a contiguous range of frames."""
        costs, pairs, thresholds, tolerances = (array[rows] for array in self[:4])
        return Heaps(costs, pairs, thresholds, tolerances, self.relative_tolerance)

    def get_best_pairs(self) -> Array:
        """Return each frame's cheapest pair, (frames,)."""
        best: Array = self.pairs[np.arange(len(self.pairs)), self.costs.argmin(axis=1)]
        return best


@compile_nested_kernel
def push_candidate(heaps: Heaps, frame: int, cost: float, pair: int) -> None:
    """Replace the frame's worst pair if `pair` is better, and lower the frame's threshold."""
    costs, pairs = heaps.costs[frame], heaps.pairs[frame]
    if cost > costs[0] or (cost == costs[0] and pair >= pairs[0]):
        return
    parent, child = 0, 1
    while child < len(costs):
        sibling = min(child + 1, len(costs) - 1)
        if costs[sibling] > costs[child] or (
            costs[sibling] == costs[child] and pairs[sibling] > pairs[child]
        ):
            child = sibling
        if cost > costs[child] or (cost == costs[child] and pair > pairs[child]):
            break
        costs[parent], pairs[parent] = costs[child], pairs[child]
        parent, child = child, 2 * child + 1
    costs[parent], pairs[parent] = cost, pair
    threshold = costs[0]
    if heaps.relative_tolerance < np.inf:
        threshold = min(threshold, cost + abs(cost) * heaps.relative_tolerance)
    heaps.thresholds[frame] = min(heaps.thresholds[frame], threshold + heaps.tolerances[frame])


@compile_nested_kernel
def clear_heap(heaps: Heaps, frame: int) -> None:
    """Remove the frame's pairs but keep its threshold, so that they can be pushed again."""
    for index in range(heaps.costs.shape[1]):
        heaps.costs[frame, index], heaps.pairs[frame, index] = np.inf, NO_PAIR


@compile_inner_kernel
def push_costs(heaps: Heaps, first_frame: int, first_pair: int, costs: Array) -> None:
    """Push `costs` (frames, pairs) of consecutive frames and consecutive pair indices."""
    for row in range(len(costs)):
        frame, row_costs = first_frame + row, costs[row]
        threshold, match_count = heaps.thresholds[frame], 0
        for column in range(len(row_costs)):
            match_count += row_costs[column] <= threshold
        if match_count == 0:
            continue
        for column in range(len(row_costs)):
            if row_costs[column] <= heaps.thresholds[frame]:
                push_candidate(heaps, frame, np.float64(row_costs[column]), first_pair + column)
