"""Mixing models, which predict the mixture's feature from those of two sources."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Feature, Linearization, Range, compress, expand, tags
from vqbench_plugins import citations

PHASE_VARIANCE = 0.8  # for two sinusoids, 0.5 in powers and 0.76 in magnitudes
TINY_POWER = 1e-16


@dataclass(frozen=True)
class MixMax:
    """Each bin has the value of the louder source (Radfar et al. 2006, eq. 10)."""

    needs: ClassVar = {tags.MAGNITUDE}
    structure: ClassVar = "maximum"
    citation: ClassVar = citations.MIXMAX

    def __call__(self, first: Array, second: Array) -> Array:
        return np.maximum(first, second)


@dataclass(frozen=True)
class Linear:
    """The features add (Radfar et al. 2006, eq. 14)."""

    needs: ClassVar = {tags.LINEAR}
    structure: ClassVar = "additive"

    def __call__(self, first: Array, second: Array) -> Array:
        return first + second


@dataclass(frozen=True)
class PowerSum:
    """Powers add, as they do on average when the phases are independent."""

    needs: ClassVar = {tags.MAGNITUDE}
    structure: ClassVar = "power-sum"
    citation: ClassVar = citations.GALES_YOUNG

    # The values are magnitudes to this power. Within a method, the feature's exponent replaces it.
    exponent: Annotated[float, Range(0, 4)] = 1

    def adapted(self, feature: Feature) -> "PowerSum":
        return replace(self, exponent=feature.exponent)

    def __call__(self, first: Array, second: Array) -> Array:
        power: Array = expand(first, self.exponent) ** 2 + expand(second, self.exponent) ** 2
        if self.exponent == 2:
            return power
        return compress(np.sqrt(power, out=power), self.exponent)

    def linearize(self, first: Array, second: Array) -> Linearization:
        """With s the first source's share of the power, dm/da = s m/a (or s, for logarithms).

        The cross term of random phases gives the power a relative variance of 2 s (1 - s).
        """
        first_power, second_power = (expand(x, self.exponent) for x in (first, second))
        first_power, second_power = first_power**2 + TINY_POWER, second_power**2 + TINY_POWER
        power = first_power + second_power
        mixed = compress(np.sqrt(power), self.exponent)
        first_share, second_share = first_power / power, second_power / power
        variance = PHASE_VARIANCE * first_share * second_share
        if not self.exponent:
            return Linearization(mixed, first_share, second_share, variance)
        return Linearization(
            mixed,
            first_share * mixed / np.maximum(first, TINY_POWER ** (self.exponent / 2)),
            second_share * mixed / np.maximum(second, TINY_POWER ** (self.exponent / 2)),
            variance * (self.exponent * mixed) ** 2,
        )
