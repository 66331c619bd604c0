"""Calling a method, and validating what it returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vqbench import tags
from vqbench.arrays import Array, Model, compute_rms
from vqbench.errors import InputError, PluginError
from vqbench.protocols import (
    JointlyTrainable,
    Mixture,
    Trainable,
    Training,
    get_minimum_seconds,
    get_training_delegate,
)


def is_trainable(method: object) -> bool:
    """Return whether the method has models, from `fit` or from `fit_joint`."""
    return isinstance(get_training_delegate(method), Trainable | JointlyTrainable)


def is_jointly_trained(method: object) -> bool:
    """Return whether the method's models come from `fit_joint`."""
    return isinstance(get_training_delegate(method), JointlyTrainable)


def require_training_audio(
    name: str, method: Any, source: str, seconds: float, noise: bool = False
) -> None:
    """Raise `InputError` if `seconds` of training audio are too few for the method.

    `name` and `source` name the method and the audio in the message, and `noise` selects the flag
    that the message suggests.
    """
    minimum_seconds = get_minimum_seconds(method)
    if seconds >= minimum_seconds:
        return
    codebook_size = getattr(method, "codebook_size", None)
    if codebook_size:
        name = f"{name} with a codebook of {codebook_size}"
    size_flag = "--noise-codebook-size" if noise else "--codebook-size"
    raise InputError(
        f"Too little audio for {name}: it needs {minimum_seconds:.1f} s to train on, and {source} "
        f"has {seconds:.1f} s. Give more audio, or a smaller {size_flag}."
    )


def fit_model(method: Any, training: Training) -> Model:
    """Train one source's model. Raises `PluginError` if `fit` breaks its contract."""
    return validate_model(get_training_delegate(method).fit(training), "fit")


def fit_joint_models(method: Any, trainings: Sequence[Training]) -> list[Model]:
    """Train one model for each of `trainings`. Raises `PluginError` for a broken contract."""
    models = get_training_delegate(method).fit_joint(trainings)
    if not isinstance(models, Sequence) or len(models) != len(trainings):
        raise PluginError(f"fit_joint must return a list of {len(trainings)} models, one a source.")
    return [validate_model(model, "fit_joint") for model in models]


def validate_model(model: object, member_name: str) -> Model:
    """Return `model` as a dict of arrays that can be stored without pickle.

    `member_name` is the method's member that returned it, for the message of the `PluginError`.
    """
    if not isinstance(model, dict) or not all(isinstance(name, str) for name in model):
        raise PluginError(f"{member_name} must return a dict of NumPy arrays as a source's model.")
    arrays = {name: np.asarray(value) for name, value in model.items()}
    for name, array in arrays.items():
        if array.dtype.hasobject or (array.dtype.kind in "fc" and np.isnan(array).any()):
            raise PluginError(
                f"{member_name} returned '{name}', which holds NaN or has dtype object."
            )
    return arrays


def separate_mixture(method: Any, mixture: Mixture, models: Sequence[Model]) -> Array:
    """Call `method.separate` once, and return float32 estimates (source_count, samples).

    Raises `PluginError` if the estimates have another shape or are not finite.
    """
    expected_shape = (mixture.source_count, len(mixture.audio))
    estimates = method.separate(mixture, models)
    if estimates is None:
        raise PluginError("separate returned nothing")
    if len({np.shape(estimate) for estimate in estimates}) > 1:
        raise PluginError(
            f"wrong length: the estimates differ in shape, and {expected_shape} is needed"
        )
    return validate_estimates(np.asarray(estimates), expected_shape)


def validate_estimates(estimates: Array, shape: tuple[int, int]) -> Array:
    """Return `estimates` as float32. Raises `PluginError` unless they are finite and of `shape`."""
    if estimates.shape != shape:
        raise PluginError(f"wrong length: the estimates have shape {estimates.shape}, not {shape}")
    if estimates.dtype.kind not in "fiu":
        raise PluginError(f"the estimates are {estimates.dtype}, not real numbers")
    with np.errstate(over="ignore"):
        estimates = estimates.astype(np.float32)
    if not np.isfinite(estimates).all():
        raise PluginError("the estimates hold NaN or infinity")
    return estimates


def build_method_input(
    method: Any,
    sources: Array,
    rate: int,
    seed: int,
    *,
    audio: Array | None = None,
    shared_model: bool = False,
) -> Mixture:
    """Return a `Mixture` of private copies, with only the oracle inputs that the method `needs`.

    `sources` is (sources, samples), with any noise last. `audio`, (samples,), is the mixture if
    that is not their sum.
    """
    required_tags = tags.get_needed_tags(method)
    needs_sources = bool(required_tags & {tags.CLEAN_SOURCES, tags.TRUE_PITCH})
    needs_levels = tags.TRUE_LEVELS in required_tags
    return Mixture(
        sum_sources(sources) if audio is None else np.array(audio, float),
        rate,
        seed,
        sources=sources.copy() if needs_sources else None,
        levels=np.array([compute_rms(source) for source in sources]) if needs_levels else None,
        source_count=len(sources),
        shared_model=shared_model,
    )


def sum_sources(sources: Array) -> Array:
    """Return the sum, (samples,), rounded to float32 as estimates and exported files are."""
    mixture: Array = sources.sum(axis=0).astype(np.float32).astype(float)
    return mixture
