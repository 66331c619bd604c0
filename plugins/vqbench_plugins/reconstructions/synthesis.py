"""Reconstruction from the codevectors, without a mask."""

from dataclasses import dataclass

from vqbench import Array, Feature, Mixture


@dataclass(frozen=True)
class Synthesis:
    """Invert the feature, with the mixture's phase where the feature has none."""

    def rebuild(self, feature: Feature, vectors: Array, mixture: Mixture) -> Array:
        return feature.synthesise(vectors, mixture)
