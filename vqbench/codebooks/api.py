"""Training and searching on plain arrays."""

from functools import cache
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from vqbench import tags
from vqbench.arrays import Array
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.gaussians import adapt_to_gaussians, uses_variances
from vqbench.codebooks.training import affects_training, run_trainer
from vqbench.codebooks.training_set import TrainingSet
from vqbench.components.registry import Registry
from vqbench.defaults import get_fallback
from vqbench.errors import InputError
from vqbench.search.factors import has_factors
from vqbench.search.pairs import PairSearch
from vqbench.search.protocols import ProjectedDistance, WeightedDistance

DEFAULT_TRAINER, DEFAULT_MIXING = get_fallback("trainer"), get_fallback("mixing")
DEFAULT_DISTANCE = get_fallback("distance")
_get_installed_registry = cache(Registry)


def train_codebook(
    vectors: ArrayLike,
    size: int,
    trainer: Any = DEFAULT_TRAINER,
    *,
    distance: Any = DEFAULT_DISTANCE,
    weights: ArrayLike | None = None,
    seed: int = 0,
) -> Codebook:
    """Train a codebook on plain vectors.

    Args:
        vectors: Shape (count, dims).
        size: The number of codevectors.
        trainer: A name, `NAME[key=value]`, a class or an instance.
        distance: Given as `trainer` is. One with factors replaces the squared error.
        weights: The weights of the squared error, shape (count, dims) or (dims,).
        seed: Seed of the trainer's random choices.

    Raises:
        InputError: An argument is invalid, or there are fewer than `size` vectors.
    """
    matrix = _validate_matrix("vectors", vectors)
    distance = _resolve_component("distance", distance)
    _validate_domain(distance, matrix)
    if weights is not None:
        weights = _validate_weights(weights, matrix).astype(np.float32, order="C")
    data = TrainingSet(
        np.ascontiguousarray(matrix, np.float32),
        weights,
        distance if affects_training(distance) and has_factors(distance) else None,
    )
    return run_trainer(
        _resolve_component("trainer", trainer),
        data,
        validate_integer("size", size, least=1),
        validate_integer("seed", seed, least=0),
    )


def best_pairs(
    frames: ArrayLike,
    first: ArrayLike | Codebook,
    second: ArrayLike | Codebook,
    mixing: Any = DEFAULT_MIXING,
    distance: Any = DEFAULT_DISTANCE,
    *,
    weights: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Find, for each frame, the pair of codevectors whose mixture is nearest to it.

    Args:
        frames: Shape (frames, dims).
        first: Codevectors (size, dims), or a `Codebook` if the distance needs variances.
        second: As `first`.
        mixing: A name, `NAME[key=value]`, a class or an instance.
        distance: Given as `mixing` is.
        weights: Passed to the distance, shape (frames, dims) or (dims,).
        offsets: Added to the two codebooks in each frame, shape (2, frames, dims).

    Returns:
        The indices into `first` and into `second`, each of shape (frames,). Ties go to the lower
        first index, and then to the lower second index.

    Raises:
        InputError: An argument is invalid.
    """
    frames = _validate_matrix("frames", frames)
    tables = [_validate_matrix("first", first), _validate_matrix("second", second)]
    if len({array.shape[1] for array in (frames, *tables)}) > 1 or not all(map(len, tables)):
        shapes = ", ".join(str(array.shape) for array in (frames, *tables))
        raise InputError(f"frames, first and second must have equal dims, not the shapes {shapes}.")
    mixing, distance = (
        _resolve_component("mixing", mixing),
        _resolve_component("distance", distance),
    )
    if weights is None and isinstance(distance, WeightedDistance):
        raise InputError("This distance needs weights=, of shape (frames, dims).")
    if offsets is not None:
        offsets = np.asarray(offsets, float)
        if offsets.shape != (2, *frames.shape) or not np.isfinite(offsets).all():
            raise InputError(f"offsets must be finite, and of shape {(2, *frames.shape)}.")
    if not len(frames):
        return np.zeros(0, int), np.zeros(0, int)
    _validate_domain(distance, frames, *tables)
    weights = None if weights is None else _validate_weights(weights, frames)
    search = PairSearch(frames, tables[0], tables[1], mixing, distance, weights, offsets)
    if uses_variances(distance):
        variances = [getattr(codebook, "variances", None) for codebook in (first, second)]
        if variances[0] is None or variances[1] is None or weights is not None:
            raise InputError("This distance needs two Codebooks with variances, and no weights=.")
        search = adapt_to_gaussians(search, variances[0], variances[1])
    best = search.best()
    return best.first[:, 0], best.second[:, 0]


def validate_integer(name: str, value: Any, *, least: int) -> int:
    """Return `value` as an int. Floats such as 8e3 are accepted, as they are in flags."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if not (isinstance(value, Real) and float(value).is_integer() and float(value) >= least):
        raise InputError(f"{name} must be an integer, at least {least}, not {value!r}.")
    return int(cast(float, value))


def _resolve_component(kind: str, value: Any) -> Any:
    if isinstance(value, str):
        return _get_installed_registry().build(kind, value)
    return value() if isinstance(value, type) else value


def _validate_matrix(name: str, values: ArrayLike | Codebook) -> Array:
    array = np.asarray(values.vectors if isinstance(values, Codebook) else values)
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be real, of shape (count, dims), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.")
    return array if array.dtype.kind == "f" else array.astype(float)


def _validate_weights(values: ArrayLike, vectors: Array) -> Array:
    weights = np.asarray(values, float)
    if weights.shape not in (vectors.shape, vectors.shape[1:]):
        raise InputError(f"weights must have shape {vectors.shape}, not {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("weights must be finite and at least 0.")
    return np.broadcast_to(weights, vectors.shape)


def _validate_domain(distance: Any, *arrays: Array) -> None:
    if isinstance(distance, ProjectedDistance):
        raise InputError("This distance is learned in training, so it works only within a method.")
    if tags.POSITIVE in tags.get_needed_tags(distance) and any(
        (array <= 0).any() for array in arrays
    ):
        raise InputError("This distance needs values above zero.")
