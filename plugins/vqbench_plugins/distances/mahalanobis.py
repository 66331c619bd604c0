"""The squared error after whitening by the covariance of the quantisation error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Codebook, Model, Range, TrainingSet
from vqbench_plugins import citations
from vqbench_plugins.whitening import compute_error_covariance, compute_whitening


@dataclass(frozen=True)
class Mahalanobis:
    """|(frame - mixed) C^(-whitening/2)|^2, with C the covariance of the quantisation error.

    Speech deviates from its codevector mostly in level and tilt, so those errors get less weight.
    """

    quadratic: ClassVar = True
    gain_ratio_scale: ClassVar = 1
    citation: ClassVar = citations.MAHALANOBIS

    whitening: Annotated[float, Range(0, 1)] = 0.85  # 0 is the squared error

    @property
    def trained_by(self) -> "Mahalanobis":
        return Mahalanobis()

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        return {"covariance": compute_error_covariance(data, codebook.vectors)}

    def compute_projection(self, models: Sequence[Model], dims: slice) -> Array:
        covariance = np.sum([model["covariance"][dims, dims] for model in models], 0, dtype=float)
        return compute_whitening(covariance, self.whitening)

    def __call__(self, frames: Array, mixed: Array) -> Array:
        errors = frames - mixed
        costs: Array = np.vecdot(errors, errors)
        return costs
