"""Spectral envelopes, to which each frame's pitch adds the harmonics."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Mixture, Observation, Range, tags
from vqbench_plugins.features.spectra import LogSpectrum
from vqbench_plugins.pitch.harmonics import compute_excitation, compute_seevoc_envelopes
from vqbench_plugins.pitch.single_speaker import track_pitch


@dataclass(frozen=True)
class PitchEnvelope(LogSpectrum):
    """SEEVOC envelopes, with the clean sources' pitch (Radfar et al. 2006, section 2.3).

    Attributes:
        valley: The excitation's magnitude between harmonics, relative to its peaks.
    """

    needs: ClassVar = {tags.TRUE_PITCH}
    provides: ClassVar = LogSpectrum.provides | {tags.PER_FRAME_CANDIDATES}

    valley: Annotated[float, Range(above=0, maximum=1)] = 0.05

    def encode(self, audio: Array, rate: int) -> Array:
        pitch, bin_hz = track_pitch(audio, rate, self.hop_ms), rate / self.stft(rate).size
        return compute_seevoc_envelopes(super().encode(audio, rate), pitch, bin_hz)

    def observe(self, mixture: Mixture) -> Observation:
        assert mixture.sources is not None
        rate = mixture.rate
        pitch = np.stack([track_pitch(source, rate, self.hop_ms) for source in mixture.sources])
        offsets = np.log(compute_excitation(pitch, self.stft(rate), rate, self.valley))
        return Observation(super().encode(mixture.audio, rate), offsets)
