"""Reconstructions that mask the mixture's STFT. Both accept any number of sources."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Range, tags


@dataclass(frozen=True)
class BinaryMask:
    """Assign each bin to the loudest source, the first on a tie (Radfar et al. 2006, eq. 12)."""

    needs: ClassVar = {tags.SPECTRAL}

    def __call__(self, *magnitudes: Array) -> Array:
        maxima = reduce(np.maximum, magnitudes)
        masks: Array = np.stack(magnitudes) == maxima
        for index in range(1, len(masks)):
            masks[index] &= ~masks[:index].any(axis=0)
        return masks


@dataclass(frozen=True)
class WienerMask:
    """Divide each bin in proportion to the sources' powers, P1 / (P1 + P2)."""

    needs: ClassVar = {tags.SPECTRAL}

    power: Annotated[float, Range(above=0, maximum=8)] = 2  # exponent of the magnitudes

    def __call__(self, *magnitudes: Array) -> Array:
        # The constant divides digital silence equally.
        powers = np.stack(magnitudes) ** self.power + 1e-30
        masks: Array = powers / powers.sum(axis=0)
        return masks
