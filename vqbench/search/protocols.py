"""The protocols of the two slots that define the cost of a pair: mixing model and distance."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from vqbench.arrays import Array, Model


class Mixing(Protocol):
    """A mixing model, which predicts the mixture's feature from the features of two sources.

    The optional attribute `structure` selects a faster search: "additive" for `first + second`,
    "maximum" for their maximum, or "power-sum" if powers add and the attribute `exponent` is that
    of the magnitudes. The optional attribute `level_mixing` declares that it mixes the first half
    of the coordinates, and that the second half is copied from the source with the higher level.
    """

    def __call__(self, first: Array, second: Array, /) -> Array:
        """Mix two arrays of shape (..., dims), broadcasting over the leading axes."""


class Linearization(NamedTuple):
    """A first-order model of the mixture. Each member broadcasts to (..., dims)."""

    mixed: Array  # the expected value
    first_slope: Array  # its derivative by the same coordinate of the first source
    second_slope: Array
    variance: Array | float  # of the mixture given both sources, as their phases cause


@runtime_checkable
class LinearizableMixing(Mixing, Protocol):
    """A mixing model with analytic derivatives. Others are differentiated numerically."""

    def linearize(self, first: Array, second: Array, /) -> Linearization:
        """Linearize the model at two arrays of shape (..., dims)."""


class Distance(Protocol):
    """The cost of explaining a frame by a mixed pair.

    Two optional declarations select a faster search. `quadratic = True` means
    `sum(weights * (frames - mixed)**2)`. `factor_frames(frames)` and `factor_mixed(mixed)`, each
    (count, dims) -> (count, factors), mean that the distance is the dot product of their results.
    `structure = "itakura-saito"` declares that divergence.
    """

    def __call__(self, frames: Array, mixed: Array, /) -> Array:
        """Reduce two arrays of shape (..., dims) to (...), broadcasting over the leading axes."""


class GaussianDistance(Protocol):
    """A distance that `needs` the tag `variances`, and so receives the mixed pair's variances.

    Its optional `factor_mixed` takes `(means, variances)`. `structure = "gaussian"` declares
    that it is the negative log likelihood of a Gaussian with diagonal covariance.
    """

    def __call__(self, frames: Array, means: Array, variances: Array, /) -> Array:
        """Reduce three arrays of shape (..., dims) to (...), broadcasting over the leading axes."""


@runtime_checkable
class WeightedDistance(Protocol):
    """A distance that is called with per-frame weights as its third argument."""

    def weights(self, information: Array, /) -> Array:
        """Map the feature's Fisher information to weights >= 0, both of shape (frames, dims)."""


@runtime_checkable
class ProjectedDistance(Protocol):
    """A distance that is evaluated after a linear map of both the frames and the mixed pairs."""

    def compute_projection(self, models: Sequence[Model], dims: slice, /) -> Array:
        """Return the square matrix that right-multiplies the coordinates `dims`."""
