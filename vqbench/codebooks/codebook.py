"""The codebook: the model of one source."""

from dataclasses import dataclass

import numpy as np

from vqbench.arrays import Array, Model
from vqbench.errors import InputError, PluginError

MAX_CODEBOOK_SIZE = 16384
_FIELD_AXES = {
    "vectors": ("size", "dims"),
    "priors": ("size",),
    "variances": ("size", "dims"),
    "loadings": ("size", "factors", "dims"),
    "entries": ("size", "entries", "dims"),
    "transitions": ("size", "size"),
    "counts": ("size",),
    "distortions": ("size",),
}
_NON_NEGATIVE_FIELDS = ("priors", "variances", "transitions")


@dataclass(frozen=True)
class Codebook:
    """The model of one source. A trainer, or a component's `learn`, fills the optional fields.

    Attributes:
        vectors: The codevectors, shape (size, dims).
        entries: A sub-codebook in each cell, shape (size, entries, dims). `vectors` is its mean.
        priors: The probability of each cell, shape (size,).
        variances: The variance of each coordinate in each cell, shape (size, dims).
        loadings: Factor loadings, shape (size, factors, dims). `loadings[k].T @ loadings[k]` is the
            correlated part of cell k's covariance, whose whole diagonal is `variances[k]`.
        transitions: P(next cell | cell), shape (size, size), with rows that sum to 1.
        counts: The number of training vectors in each cell, shape (size,).
        distortions: Their mean distance from the codevector, shape (size,).
    """

    vectors: Array
    entries: Array | None = None
    priors: Array | None = None
    variances: Array | None = None
    loadings: Array | None = None
    transitions: Array | None = None
    counts: Array | None = None
    distortions: Array | None = None

    @classmethod
    def from_model(cls, model: Model) -> "Codebook":
        """Select the arrays of `model` that have the name and the shape of a field."""
        return cls(
            **{
                name: model[name]
                for name in _FIELD_AXES
                if name in model and _has_field_shape(name, model[name], model["vectors"])
            }
        )

    def to_model(self) -> Model:
        """Return the fields that are set, by name."""
        return {name: np.asarray(array) for name, array in vars(self).items() if array is not None}

    def validate(self, size: int, dim_count: int) -> None:
        """Raise PluginError unless each field is finite, in range, and of its documented shape."""
        if np.shape(self.vectors) != (size, dim_count):
            raise PluginError(
                f"The trainer returned shape {np.shape(self.vectors)}, not {(size, dim_count)}."
            )
        for name, array in self.to_model().items():
            if not _has_field_shape(name, array, self.vectors):
                raise PluginError(
                    f"The trainer returned {name} of shape {array.shape}, not "
                    f"({', '.join(_FIELD_AXES[name])}) with size={size} and dims={dim_count}."
                )
            if not np.isfinite(array).all():
                raise PluginError(f"The trainer returned {name} that are not finite.")
            if name in _NON_NEGATIVE_FIELDS and (array < 0).any():
                raise PluginError(f"The trainer returned {name} below 0.")
        if self.variances is not None and not np.all(self.variances):
            raise PluginError("The trainer returned variances of 0. Add a variance floor.")


def validate_codebook_size(size: int) -> None:
    """Raise InputError unless `size` is from 1 to MAX_CODEBOOK_SIZE."""
    if not 1 <= size <= MAX_CODEBOOK_SIZE:
        raise InputError(f"The codebook size must be from 1 to {MAX_CODEBOOK_SIZE}, not {size}.")


def _has_field_shape(name: str, array: Array, vectors: Array) -> bool:
    lengths = dict(zip(("size", "dims"), np.shape(vectors), strict=True))
    axes, shape = _FIELD_AXES[name], np.shape(array)
    return len(shape) == len(axes) and all(
        lengths.get(axis, length) == length for axis, length in zip(axes, shape, strict=True)
    )
