"""The squared error."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import Array, tags


@dataclass(frozen=True)
class LeastSquares:
    """The sum of squared differences (Radfar et al. 2006, eq. 11)."""

    provides: ClassVar = {tags.SQUARED_ERROR}
    quadratic: ClassVar = True

    def __call__(self, frames: Array, mixed: Array, weights: Array | None = None) -> Array:
        errors = frames - mixed
        costs: Array = np.vecdot(errors if weights is None else weights * errors, errors)
        return costs
