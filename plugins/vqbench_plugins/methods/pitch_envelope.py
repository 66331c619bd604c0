"""Pitch and envelope, with the pitch of the clean sources or tracked in the mixture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vqbench import (
    Array,
    CodebookSize,
    Gain,
    Mixture,
    Model,
    Stft,
    Training,
    TrainingSet,
    find_gains,
    normalise_mixture,
    rank_by_frame_costs,
    tags,
    train_codebook,
)
from vqbench_plugins import citations
from vqbench_plugins.methods.radfar import RadfarLogSpectrum
from vqbench_plugins.pitch.assignment import estimate_order_probability
from vqbench_plugins.pitch.envelope_search import estimate_envelopes
from vqbench_plugins.pitch.harmonics import compute_excitation, compute_seevoc_envelopes
from vqbench_plugins.pitch.single_speaker import track_pitch
from vqbench_plugins.pitch.timbre import (
    compute_timbre_deviations,
    compute_whitening_matrix,
    estimate_order_from_timbre,
)
from vqbench_plugins.pitch.two_speakers import HOP_MS, WINDOW_MS, track_two_pitches
from vqbench_plugins.reconstructions.masks import WienerMask

MAGNITUDE_FLOOR = 0.003  # at the training level
EXCITATION_FLOOR, HARMONIC_WIDENING = 0.05, 0.02
UNVOICED_EXCITATION = 0.55  # below 1, since noise lies below the envelope of its peaks
PRIOR_PSEUDOCOUNT = 0.3
MAX_GAIN_FRAMES = 90
PITCH_COST_PER_OCTAVE = 1.0  # in ranking, relative to the logarithm of the envelope's error


@dataclass(frozen=True)
class RadfarPitchEnvelope(RadfarLogSpectrum):
    """Envelope codebooks under the clean sources' pitch (Radfar et al. 2006, section 3.3)."""

    feature: str = "pitch-envelope"


@dataclass(frozen=True)
class PitchEnvelopeBlind:
    """Track two pitches in the mixture, then decode each speaker's envelope under them."""

    citation: ClassVar = citations.RADFAR

    codebook_size: CodebookSize = 32
    gain: Gain = "estimate"

    @property
    def needs(self) -> set[str]:
        return {tags.TRUE_LEVELS} if self.gain == "oracle" else set()

    @property
    def minimum_seconds(self) -> float:
        return 2 * self.codebook_size * HOP_MS / 1000

    @property
    def trained_by(self) -> "PitchEnvelopeBlind":
        return replace(self, gain="estimate")

    @classmethod
    def upgrade_model(
        cls, parameters: dict[str, str], arrays: Model
    ) -> tuple[dict[str, str], Model]:
        return parameters, {"vectors" if k == "envelopes" else k: v for k, v in arrays.items()}

    def stft(self, rate: int) -> Stft:
        return Stft.from_milliseconds(rate, WINDOW_MS, HOP_MS, shape="hann")

    def fit(self, training: Training) -> Model:
        """Return a codebook of envelopes, its priors by voicing, and the speaker's statistics.

        `centre` is the median log2 pitch, or 0 for a source without pitch.
        """
        rate, tracks, utterances, variations = training.rate, [], [], []
        for audio in training.utterances:
            pitch = track_pitch(audio, rate, HOP_MS)
            tracks.append(np.zeros_like(pitch) if training.noise else pitch)
            magnitudes = np.abs(self.stft(rate)(audio))
            variations.append(compute_timbre_deviations(magnitudes**2, tracks[-1], rate))
            utterances.append(self._compute_envelopes(magnitudes, tracks[-1], rate))
        pitch, envelopes = np.concatenate(tracks), np.concatenate(utterances)
        is_voiced = pitch > 0
        codebook = train_codebook(envelopes, self.codebook_size, seed=training.seed)
        cells = TrainingSet(envelopes).nearest(codebook.vectors)[:, 0]
        counts = np.full((2, self.codebook_size), PRIOR_PSEUDOCOUNT)
        np.add.at(counts, (is_voiced.astype(int), cells), 1)
        return codebook.to_model() | {
            "log_priors": np.log(counts / counts.sum(axis=1, keepdims=True)).astype(np.float32),
            "centre": np.array(np.median(np.log2(pitch[is_voiced])) if is_voiced.any() else 0.0),
            "whitening": compute_whitening_matrix(variations),
        }

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        mixture, scale = normalise_mixture(mixture)
        stft = self.stft(mixture.rate)
        spectra = stft(mixture.audio)
        tracked = _TrackedMixture(mixture, stft, np.abs(spectra), models)
        mask = tracked.compute_mask(find_gains(self.gain, mixture, tracked.compute_gain_cost))
        if self.gain == "estimate" and not mixture.shared_model:
            # The cost weights quiet frames like loud ones, so re-estimate from the outputs' powers.
            share = np.average(mask, weights=np.abs(spectra) ** 2 + 1e-12)
            mask = tracked.compute_mask(np.sqrt(2 * np.clip([share, 1 - share], 0.01, 1)))
        return scale * stft.inverse(np.stack([mask, 1 - mask]) * spectra, len(mixture.audio))

    def rank_models(
        self, mixture: Mixture, candidates: Sequence[Model], known: Sequence[Model] = ()
    ) -> list[int]:
        """Rank by the fit to the dominant pitch of each frame, and to the envelope under it."""
        audio, rate = normalise_mixture(mixture)[0].audio, mixture.rate
        pitch = track_pitch(audio, rate, HOP_MS)
        envelopes = self._compute_envelopes(np.abs(self.stft(rate)(audio)), pitch, rate)
        data = TrainingSet(envelopes.astype(np.float32))

        def compute_frame_costs(model: Model) -> Array:
            errors = data.errors(model["vectors"], data.nearest(model["vectors"])[:, 0])
            octaves = np.where(
                pitch > 0, np.abs(np.log2(np.maximum(pitch, 1)) - model["centre"]), 0
            )
            costs: Array = np.log(errors + 1e-6) + PITCH_COST_PER_OCTAVE * np.minimum(octaves, 1)
            return costs

        return rank_by_frame_costs(compute_frame_costs, mixture, candidates, known)

    def combine_models(self, models: Sequence[Model], rate: int, seed: int = 0) -> Model:
        """One pitch track follows the dominant source, so a sum has the union of the envelopes."""
        centres = [model["centre"] for model in models if model["centre"]]
        log_priors = np.hstack([model["log_priors"] for model in models])
        return {
            "vectors": np.concatenate([model["vectors"] for model in models]),
            "log_priors": log_priors - np.float32(np.log(len(models))),
            "centre": np.array(np.mean(centres) if centres else 0.0),
            "whitening": models[0]["whitening"],
        }

    def _compute_envelopes(self, magnitudes: Array, pitch: Array, rate: int) -> Array:
        """Return the square root of each frame's spectral envelope, shape (frames, bins)."""
        levels = np.log(np.maximum(magnitudes, MAGNITUDE_FLOOR))
        envelopes: Array = np.exp(
            compute_seevoc_envelopes(levels, pitch, rate / self.stft(rate).size) / 2
        )
        return envelopes


class _TrackedMixture:
    """A mixture with two pitch tracks, which may belong to the sources in either order."""

    def __init__(
        self, mixture: Mixture, stft: Stft, magnitudes: Array, models: Sequence[Model]
    ) -> None:
        self.models, self.rate = models, mixture.rate
        self.centres = None if mixture.shared_model else [float(m["centre"]) for m in models]
        self.frames = np.sqrt(np.maximum(magnitudes, MAGNITUDE_FLOOR)).astype(np.float32)
        self.pitch = track_two_pitches(mixture.audio, mixture.rate, self.centres)
        combs = compute_excitation(
            self.pitch, stft, mixture.rate, EXCITATION_FLOOR, HARMONIC_WIDENING
        )
        self.excitations = np.sqrt(np.where(self.pitch[:, :, None] > 0, combs, UNVOICED_EXCITATION))

    def compute_gain_cost(self, gains: Array) -> float:
        """Return the negative log evidence of a subset of the frames."""
        rows = slice(None, None, len(self.frames) // MAX_GAIN_FRAMES + 1)
        # With a shared model, summing over both orders would give +x dB and -x dB equal costs.
        orders = [[0, 1], [1, 0]] if self.centres and all(self.centres) else [[0, 1]]
        evidence = [self._decode(gains, order, rows)[1] for order in orders]
        return -float(np.logaddexp.reduce(evidence).sum())

    def compute_mask(self, gains: Array) -> Array:
        """Return source 1's mask (frames, bins), averaged over the two orders of the tracks."""
        direct_mask, direct_evidence = self._decode(gains, [0, 1])
        if self.centres is None:
            swapped_mask = 1 - direct_mask
            direct_probability = estimate_order_from_timbre(
                self.frames**4, direct_mask, self.pitch, self.models[0]["whitening"], self.rate
            )
        elif all(self.centres):
            swapped_mask, swapped_evidence = self._decode(gains, [1, 0])
            log_ratios = direct_evidence - swapped_evidence
            direct_probability = estimate_order_probability(self.pitch, self.centres, log_ratios)
        else:
            return direct_mask
        mask: Array = swapped_mask + direct_probability[:, None] * (direct_mask - swapped_mask)
        return mask

    def _decode(
        self, gains: Array, order: list[int], rows: slice = slice(None)
    ) -> tuple[Array, Array]:
        """Return source 1's Wiener mask (frames, bins), and each frame's log evidence."""
        voicing, excitations = self.pitch[order, rows] > 0, self.excitations[order, rows]
        excitations *= np.sqrt(gains)[:, None, None]
        envelopes, evidence = estimate_envelopes(
            self.frames[rows],
            [model["vectors"] for model in self.models],
            excitations,
            [m["log_priors"][v.astype(int)] for m, v in zip(self.models, voicing, strict=True)],
        )
        return WienerMask()(*np.square(envelopes * excitations))[0], evidence
