"""The contract of a feature, and of each tag that it may provide."""

import numpy as np

from vqbench import tags
from vqbench.arrays import Array, compute_rms
from vqbench.codebooks.feature import Feature, SpectralFeature
from vqbench.protocols import Mixture
from vqbench.testing.assertions import call_checked, require, require_aligned, require_shape
from vqbench.testing.signals import RATE, synthesise_speech

PITCH_HZ, OTHER_PITCH_HZ = 120, 200
GAIN = 4
MAX_MIXMAX_ERROR_RATIO = 0.6  # the maximum's error over the minimum's; near 1 for cepstra


def check_shapes(feature: Feature) -> None:
    require(isinstance(feature, Feature), "A feature extends vqbench.Feature or SpectralFeature.")
    for rate, level in ((RATE, 1), (2 * RATE, 1), (RATE, 0)):
        audio = level * synthesise_speech(PITCH_HZ, 1, rate)
        label = "encode" if level else "encode, on digital silence,"
        vectors = call_checked(label, feature.encode, audio, rate)
        require(np.ndim(vectors) == 2, f"encode has shape {np.shape(vectors)}, not (frames, dims).")
        observation = call_checked(
            "observe", feature.observe, _create_mixture(feature, audio, rate)
        )
        candidate_shape = feature.candidates(vectors, 1)[0].shape
        require_shape("An observed frame", observation.frames[0], candidate_shape)
        declares_offsets = tags.PER_FRAME_CANDIDATES in tags.get_provided_tags(feature)
        require(
            declares_offsets == (observation.offsets is not None),
            f"observe gives offsets if, and only if, it provides {tags.PER_FRAME_CANDIDATES}.",
        )
        if declares_offsets:
            require_shape("The offsets", observation.offsets, (2, *observation.frames.shape))
        if tags.POSITIVE in tags.get_provided_tags(feature):
            require((vectors > 0).all(), f"It provides {tags.POSITIVE}, but not every value is.")


def check_gain(feature: Feature) -> None:
    audio = synthesise_speech(PITCH_HZ, 1)
    vectors, louder = feature.encode(audio, RATE), feature.encode(GAIN * audio, RATE)
    error = np.median(np.abs(feature.candidates(vectors, GAIN) - louder))
    require(
        error <= 0.05 * np.abs(louder - vectors).mean(),
        "candidates(vectors, gain) is not the feature of louder audio. Is `exponent` right?",
    )
    if tags.LOG_MAGNITUDE in tags.get_provided_tags(feature):
        change = np.percentile(louder - vectors, 90)  # Lower percentiles may be at the floor.
        require(
            abs(change - np.log(GAIN)) < 0.05,
            f"It provides {tags.LOG_MAGNITUDE}, but is no natural logarithm.",
        )


def check_mixing_tags(feature: Feature) -> None:
    sources = synthesise_speech(PITCH_HZ, 1), synthesise_speech(OTHER_PITCH_HZ, 1, seed=1)
    first, second, mixed = (feature.encode(x, RATE) for x in (*sources, sources[0] + sources[1]))
    if tags.LINEAR in tags.get_provided_tags(feature):
        require(
            np.allclose(mixed, first + second, atol=1e-4),
            f"It provides {tags.LINEAR}, but the features of two sources do not add.",
        )
    if tags.MAGNITUDE in tags.get_provided_tags(feature):
        maximum_errors, minimum_errors = (
            np.abs(mixed - select(first, second)).mean(axis=0)[: feature.levels(mixed.shape[1])]
            for select in (np.maximum, np.minimum)
        )
        require(
            np.median(maximum_errors / (minimum_errors + 1e-12)) < MAX_MIXMAX_ERROR_RATIO,
            f"It provides {tags.MAGNITUDE}, but a mixture's values are not near the sources' "
            "maximum. Remove the tag from `provides`: masks work without it.",
        )


def check_information(feature: Feature) -> None:
    if tags.FISHER_INFORMATION in tags.get_provided_tags(feature):
        vectors = feature.encode(synthesise_speech(PITCH_HZ, 1), RATE)
        information = call_checked("information", feature.information, vectors, RATE)
        require_shape("information", information, vectors.shape)
        require((information >= 0).all(), "information is below 0.")


def check_magnitudes(feature: Feature) -> None:
    if not isinstance(feature, SpectralFeature):
        spectral_tags = sorted(tags.get_provided_tags(feature) & {tags.MAGNITUDE, tags.SPECTRAL})
        require(not spectral_tags, f"{' and '.join(spectral_tags)} needs a SpectralFeature.")
        return
    audio = synthesise_speech(PITCH_HZ, 1)
    frames = feature.observe(_create_mixture(feature, audio, RATE)).frames
    expected = np.abs(feature.stft(RATE)(audio))
    actual = call_checked("magnitudes", feature.magnitudes, frames, RATE)
    require_shape("magnitudes", actual, expected.shape)
    require((actual >= 0).all(), "magnitudes is below 0.")
    # Synthesis uses the mixture's phase, so the round trip cannot detect shifted frames.
    actual_norms, expected_norms = np.linalg.norm([actual, expected], axis=2)
    lag = max((0, -1, 1, -2, 2), key=lambda lag: np.roll(expected_norms, lag) @ actual_norms)
    require(not lag, f"Its frames are not aligned with the STFT's: they are {lag} late.")


def check_round_trip(feature: Feature) -> None:
    for rate in (RATE, 2 * RATE):
        mixture = _create_mixture(feature, synthesise_speech(PITCH_HZ, 1, rate), rate)
        frames = feature.observe(mixture).frames
        audio = call_checked("synthesise", feature.synthesise, frames, mixture)
        require_aligned("The round trip", audio, mixture.audio)


def _create_mixture(feature: Feature, audio: Array, rate: int) -> Mixture:
    if not tags.is_oracle(feature):
        return Mixture(audio, rate)
    return Mixture(audio, rate, 0, np.stack([audio, audio]) / 2, np.full(2, compute_rms(audio) / 2))


CHECKS = {
    "feature": [
        check_shapes,
        check_gain,
        check_mixing_tags,
        check_information,
        check_magnitudes,
        check_round_trip,
    ]
}
