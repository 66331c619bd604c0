"""The Itakura-Saito divergence."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import Array, tags


@dataclass(frozen=True)
class ItakuraSaito:
    """The sum of x/m - log(x/m) - 1. On powers, it is the Gaussian maximum-likelihood criterion."""

    needs: ClassVar = {tags.POSITIVE}
    structure: ClassVar = "itakura-saito"

    def __call__(self, frames: Array, mixed: Array) -> Array:
        ratios = frames / mixed
        costs: Array = np.sum(ratios - np.log(ratios) - 1, axis=-1)
        return costs

    def factor_frames(self, frames: Array) -> Array:
        constants = -np.sum(np.log(frames) + 1, axis=1)
        return np.column_stack([frames, np.ones_like(constants), constants])

    def factor_mixed(self, mixed: Array) -> Array:
        constants = np.log(mixed).sum(axis=1)
        return np.column_stack([1 / mixed, constants, np.ones_like(constants)])
