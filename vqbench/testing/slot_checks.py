"""The contracts of the five slots after the feature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vqbench import tags
from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import CodebookSearch, Decoding
from vqbench.codebooks.feature import SpectralFeature
from vqbench.codebooks.gains import SquaredError
from vqbench.codebooks.gaussians import adapt_to_gaussians, uses_variances
from vqbench.codebooks.method import CodebookMethod
from vqbench.codebooks.protocols import (
    FilteringReconstruction,
    JointLearner,
    Learner,
    RefiningDecoder,
    SynthesisingReconstruction,
)
from vqbench.codebooks.training import run_trainer
from vqbench.codebooks.training_set import TrainingSet
from vqbench.methods.invocation import build_method_input
from vqbench.protocols import Mixture, get_training_delegate
from vqbench.search.pairs import PairSearch
from vqbench.search.protocols import LinearizableMixing, ProjectedDistance, WeightedDistance
from vqbench.testing.assertions import call_checked, require, require_aligned, require_shape
from vqbench.testing.component_checks import check_separation, train_models
from vqbench.testing.signals import RATE, create_sources, synthesise_speech

DIM_COUNT, FRAME_COUNT = 12, 20
FIRST_SIZE, SECOND_SIZE = 9, 11


def _train_gaussians(data: TrainingSet, size: int, rng: np.random.Generator) -> Codebook:
    vectors = data.refine(rng.choice(data.vectors, size, replace=False))[0]
    variances = np.tile(data.vectors.var(axis=0) + 1e-3, (size, 1))
    return Codebook(vectors, priors=np.full(size, 1 / size), variances=variances)


def _decode_best_pair(search: CodebookSearch, models: Sequence[Model]) -> Decoding:
    first, second, costs = search.best()
    return Decoding(first, second, np.ones_like(costs))


def _compute_binary_masks(first: Array, second: Array) -> Array:
    return np.stack([first >= second, first < second])


def _create_method(slot: str, component: Any) -> CodebookMethod:
    """Return a small method with `component` in `slot`, and reference components in the others."""
    parts: dict[str, Any] = {
        "feature": SpectralFeature(padding=1),
        "trainer": _train_gaussians,
        "mixing": np.maximum,
        "distance": SquaredError(),
        "decoder": _decode_best_pair,
        "reconstruction": _compute_binary_masks,
    }
    return CodebookMethod(**(parts | {slot: component}), codebook_size=FIRST_SIZE, gain="equal")


def _draw_vectors(component: Any, *counts: int) -> list[Array]:
    """Return arrays (count, DIM_COUNT) in the range of the features that `component` needs."""
    rng = np.random.default_rng(0)
    logarithms = [rng.normal(-1, 1.5, (count, DIM_COUNT)) for count in counts]
    is_signed = tags.get_needed_tags(component) & {tags.LOG_MAGNITUDE, tags.LINEAR}
    return logarithms if is_signed else [np.exp(values) for values in logarithms]


def _require_exact_search(search: PairSearch) -> None:
    all_pairs = np.indices((len(search.frames), len(search.first), len(search.second)))[1:]
    expected = search.cost(*all_pairs).min(axis=(1, 2))
    require(
        np.allclose(search.best().costs[:, 0], expected, rtol=1e-4),
        "The fast search differs from brute force. A pair's value must not depend on other pairs.",
    )


def check_trainer(trainer: Any) -> None:
    vectors = _draw_vectors(trainer, 300)[0].astype(np.float32)
    level_count = DIM_COUNT // 2 if tags.CARRIED in tags.get_needed_tags(trainer) else DIM_COUNT

    def train(vectors: Array, weights: Array | None, size: int) -> Codebook:
        data = TrainingSet(vectors, weights, None, (len(vectors),), level_count)
        return run_trainer(trainer, data, size, 0)

    for size, weights in ((1, None), (7, None), (16, 1 / (1 + vectors**2))):
        codebook = call_checked("The codebook", train, vectors, weights, size)
        for name in ("priors", "transitions"):
            if (probabilities := getattr(codebook, name)) is not None:
                is_normalised = np.allclose(probabilities.sum(axis=-1), 1, atol=1e-3)
                require(is_normalised, f"The codebook's {name} do not sum to 1.")
        if tags.VARIANCES in tags.get_provided_tags(trainer):
            require(codebook.variances is not None, "It provides variances, but returns none.")
    call_checked("The codebook of digital silence", train, np.ones_like(vectors), None, 4)


def check_mixing(mixing: Any) -> None:
    frames, first, second = _draw_vectors(mixing, FRAME_COUNT, FIRST_SIZE, SECOND_SIZE)
    for dtype in (np.float64, np.float32):
        pair = first[:, None].astype(dtype), second[None].astype(dtype)
        mixed = call_checked("The mix", mixing, *pair)
        require_shape("The mix", mixed, (FIRST_SIZE, SECOND_SIZE, DIM_COUNT))
    _require_exact_search(PairSearch(frames, first, second, mixing, SquaredError()))
    if isinstance(mixing, LinearizableMixing):
        second, step = second[:FIRST_SIZE], 1e-7
        linear = call_checked("linearize", mixing.linearize, first, second)
        expected = linear.mixed + step * (linear.first_slope + 2 * linear.second_slope)
        error = np.abs(mixing(first + step, second + 2 * step) - expected).max()
        require(error < 0.01 * step, "linearize does not give the mix and its derivatives.")


def check_distance(distance: Any) -> None:
    frames, first, second, information = _draw_vectors(
        distance, FRAME_COUNT, FIRST_SIZE, SECOND_SIZE, FRAME_COUNT
    )
    search = PairSearch(frames, first, second, np.add, distance)
    arguments = [frames[:, None], first[None]]
    if uses_variances(distance):
        first_variances, second_variances = np.abs(first[::-1]), np.abs(second[::-1])
        search = adapt_to_gaussians(search, first_variances, second_variances)
        arguments.append(first_variances[None])
    elif isinstance(distance, WeightedDistance):
        weights = distance.weights(np.abs(information))
        search = replace(search, weights=weights)
        arguments.append(weights[:, None])
    costs = call_checked("The distance", distance, *arguments)
    require_shape("The distance", costs, (FRAME_COUNT, FIRST_SIZE))
    _require_exact_search(search)


def check_decoder(decoder: Any) -> None:
    method = _create_method("decoder", decoder)
    models = train_models(method)
    for sample_count in (1600, 1):
        sources = create_sources(2, seconds=1)[:, 2000 : 2000 + sample_count]
        search = method.prepare(build_method_input(method, sources, RATE, 0), models).search
        decodings = [call_checked("The decoding", decoder, search, models)]
        if isinstance(decoder, RefiningDecoder):
            previous = _decode_best_pair(search, models)
            decodings.append(call_checked("refine", decoder.refine, search, models, previous))
        for decoding in decodings:
            _require_valid_decoding(decoding, len(search.frames))
    check_separation(method, models)


def _require_valid_decoding(decoding: Decoding, frame_count: int) -> None:
    shape = frame_count, np.shape(decoding.weights)[-1]
    for name, limit in (("first", FIRST_SIZE), ("second", FIRST_SIZE), ("weights", 1.001)):
        array = getattr(decoding, name)
        require_shape(f"The decoding's {name}", array, shape)
        require(((array >= 0) & (array < limit)).all(), f"The decoding's {name} is out of range.")
    require(np.allclose(decoding.weights.sum(axis=1), 1, atol=1e-3), "Weights do not sum to 1.")


def check_reconstruction(reconstruction: Any) -> None:
    if isinstance(reconstruction, SynthesisingReconstruction):
        feature, mixture = SpectralFeature(), Mixture(synthesise_speech(120, 1), RATE)
        vectors = feature.observe(mixture).frames
        audio = call_checked("rebuild", reconstruction.rebuild, feature, vectors, mixture)
        require_aligned("The rebuilt audio", audio, mixture.audio)
        return
    first, second = np.abs(_draw_vectors(reconstruction, *[FRAME_COUNT] * 2)).astype(np.float32)
    first[0] = second[0] = 0
    masks = call_checked("The mask", reconstruction, first, second)
    require_shape("The masks", masks, (2, FRAME_COUNT, DIM_COUNT))


def check_in_method(slot: str, component: Any) -> None:
    """Train and separate with a component whose optional members need a whole method."""
    if isinstance(get_training_delegate(component), Learner) or isinstance(
        component, JointLearner | ProjectedDistance | FilteringReconstruction
    ):
        method = _create_method(slot, component)
        check_separation(method, train_models(method))


CHECKS: dict[str, list[Any]] = {
    "trainer": [check_trainer, partial(check_in_method, "trainer")],
    "mixing": [check_mixing, partial(check_in_method, "mixing")],
    "distance": [check_distance, partial(check_in_method, "distance")],
    "decoder": [check_decoder],
    "reconstruction": [check_reconstruction, partial(check_in_method, "reconstruction")],
}
