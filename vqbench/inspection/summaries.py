"""The arrays that describe a codebook, and a decoded mixture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.codebooks.feature import SpectralFeature
from vqbench.codebooks.method import CodebookMethod
from vqbench.codebooks.training import create_training_set
from vqbench.protocols import Mixture, Training
from vqbench.separation.source_model import SourceModel
from vqbench.stft import Stft

DISPLAY_WINDOW_MS, DISPLAY_HOP_MS = 32, 8  # of the spectrogram, for a feature without an STFT
_MIN_MAGNITUDE = 1e-10


@dataclass(frozen=True)
class CodebookSummary:
    """One source's codebook. An array is None where the model does not provide it."""

    name: str
    rate: int
    vectors: Array
    """The codevectors, (size, dims)."""
    spectra_db: Array | None
    """Their magnitude spectra from 0 Hz to `rate / 2`, (size, bins)."""
    usage: Array | None
    """The fraction of frames in each cell, (size,)."""
    distortions: Array | None
    """The mean distance of each cell's frames from its codevector, (size,)."""
    transitions: Array | None
    """P(next cell | cell), (size, size)."""

    @property
    def display_order(self) -> Array:
        """The cell indices in the order of the figures: by level, the quietest first."""
        if self.spectra_db is None:
            return np.argsort(np.linalg.norm(self.vectors, axis=1), kind="stable")
        return np.argsort((10 ** (self.spectra_db / 10)).sum(axis=1), kind="stable")

    def compute_statistics(self) -> dict[str, float]:
        """Return the scalar statistics that the available arrays allow."""
        statistics: dict[str, float] = dict(zip(("size", "dims"), self.vectors.shape, strict=True))
        if self.usage is None:
            return statistics
        used_fractions = self.usage[self.usage > 0]
        statistics["used_cells"] = len(used_fractions)
        statistics["perplexity"] = float(np.exp(-used_fractions @ np.log(used_fractions)))
        if self.distortions is not None:
            statistics["mean_distortion"] = float(self.usage @ self.distortions)
        if self.transitions is not None:
            statistics["self_transition_probability"] = float(
                self.usage @ np.diag(self.transitions)
            )
        return statistics


@dataclass(frozen=True)
class DecodingSummary:
    """The separation of a mixture of two sources. Times are seconds into the recording."""

    rate: int
    spectrogram_db: Array
    """The mixture's magnitudes from 0 Hz to `rate / 2`, (STFT frames, bins)."""
    spectrogram_times: Array
    """(STFT frames,)."""
    masks: Array | None
    """(2, STFT frames, bins). None if the method synthesises its estimates without masks."""
    estimate_spectrograms_db: Array
    """(2, STFT frames, bins)."""
    path: Array
    """The most probable cell of each source in each decoded frame, (frames, 2)."""
    frame_costs: Array
    """The cost of that pair under the method's distance, (frames,)."""
    frame_times: Array
    """(frames,)."""
    gains: Array
    """The estimated amplitude of each source, relative to the training level, (2,)."""
    estimates: Array
    """(2, samples)."""

    def compute_statistics(self) -> dict[str, float]:
        """Return the scalar statistics of the decoding."""
        return {
            "frames": len(self.path),
            "mean_frame_cost": float(self.frame_costs.mean()),
            "gain_ratio_db": float(20 * np.log10(self.gains[0] / self.gains[1])),
        }


def summarise_codebook(name: str, method: Any, model: SourceModel) -> CodebookSummary:
    """Describe the codebook in `model`, with the statistics of its training audio."""
    codebook, feature = method.get_codebook(model.arrays), getattr(method, "feature", None)
    spectra_db = None
    if isinstance(feature, SpectralFeature):
        spectra_db = _convert_to_db(feature.magnitudes(codebook.vectors, model.rate))
    frequencies = codebook.priors if codebook.counts is None else codebook.counts
    usage = None if frequencies is None else frequencies / frequencies.sum()
    return CodebookSummary(
        name,
        model.rate,
        codebook.vectors,
        spectra_db,
        usage,
        codebook.distortions,
        codebook.transitions,
    )


def measure_codebook(
    summary: CodebookSummary, method: CodebookMethod, utterances: Sequence[Array]
) -> CodebookSummary:
    """Return `summary` with the usage, distortions and transitions of quantising `utterances`."""
    size, rate = len(summary.vectors), summary.rate
    frames = [
        method.feature.encode(audio, rate)
        for audio in Training.from_utterances(utterances, rate).utterances
    ]
    data = create_training_set(frames, method.feature, method.distance, rate)
    labels = data.nearest(summary.vectors)[:, 0]
    counts = np.bincount(labels, minlength=size)
    distortion_sums = np.bincount(labels, data.errors(summary.vectors, labels), minlength=size)
    transitions = np.zeros((size, size), np.float32)
    for utterance_labels in np.split(labels, np.cumsum(data.lengths)[:-1]):
        np.add.at(transitions, (utterance_labels[:-1], utterance_labels[1:]), 1)
    transitions /= np.maximum(transitions.sum(axis=1, keepdims=True), 1)
    return replace(
        summary,
        usage=counts / counts.sum(),
        distortions=distortion_sums / np.maximum(counts, 1),
        transitions=transitions,
    )


def summarise_decoding(
    method: Any, models: Sequence[SourceModel], audio: Array, start_seconds: float = 0
) -> DecodingSummary:
    """Decode `audio`, (samples,) at the models' rate, which begins at `start_seconds`."""
    rate = models[0].rate
    mixture = Mixture(audio.copy(), rate, shared_model=models[0].digest == models[1].digest)
    trace = method.trace(mixture, [model.arrays for model in models])
    stft = trace.stft or Stft.from_milliseconds(rate, DISPLAY_WINDOW_MS, DISPLAY_HOP_MS)
    spectrogram_db = _convert_to_db(stft(audio))
    return DecodingSummary(
        rate,
        spectrogram_db,
        start_seconds + np.arange(len(spectrogram_db)) * stft.hop / rate,
        trace.masks,
        _convert_to_db(stft(trace.estimates)),
        trace.path,
        trace.frame_costs,
        start_seconds + trace.frame_times,
        trace.gains,
        trace.estimates,
    )


def _convert_to_db(spectra: Array) -> Array:
    magnitudes_db: Array = 20 * np.log10(np.maximum(np.abs(spectra), _MIN_MAGNITUDE))
    return magnitudes_db
