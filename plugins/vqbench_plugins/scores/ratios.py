"""Signal-to-noise ratios in the time domain."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import Array, References, Unscorable
from vqbench_plugins import citations

CAP_DB = 100


def compute_ratio_db(signal_energy: float, noise_energy: float) -> float:
    """Return 10 log10(signal_energy / noise_energy), clipped to `CAP_DB` either way."""
    with np.errstate(divide="ignore", over="ignore"):
        ratio = np.float64(max(signal_energy, 0)) / max(noise_energy, 1e-300)
        return float(np.clip(10 * np.log10(ratio), -CAP_DB, CAP_DB))


def compute_si_sdr(reference: Array, estimate: Array) -> float:
    """Return |a r|^2 / |e - a r|^2 in dB, with a = <r, e> / |r|^2. Both signals are (samples,)."""
    target = reference * (reference @ estimate / (reference @ reference))
    error = estimate - target
    return compute_ratio_db(target @ target, error @ error)


def compute_improvement_db(estimate_db: float, mixture_db: float) -> float | None:
    """Return the improvement on the mixture, or None if the mixture's ratio is at the cap.

    That is the case for a single reference that is its own mixture, and for a silent mixture.
    """
    return estimate_db - mixture_db if abs(mixture_db) < CAP_DB else None


def require_nonzero(**signals: Array) -> None:
    """Raise `Unscorable` for the first signal that is all zeros. The keyword names it."""
    for name, signal in signals.items():
        if not signal.any():
            raise Unscorable(f"the {name} is silent")


@dataclass(frozen=True)
class Snr:
    """The reference's energy over the error's, in dB."""

    cap: ClassVar = CAP_DB

    def __call__(self, references: References, source: int, estimate: Array) -> float:
        reference = references.sources[source]
        require_nonzero(reference=reference)
        error = reference - estimate
        return compute_ratio_db(reference @ reference, error @ error)


@dataclass(frozen=True)
class SiSdr:
    """The SNR at the reference's best scale, and its improvement on the mixture's, in dB.

    `zero_mean=true` first subtracts each signal's mean, which gives SI-SNR.
    """

    columns: ClassVar = ("si_sdr", "si_sdri")
    derived_columns: ClassVar = {"si_sdri": "si_sdr"}
    cap: ClassVar = CAP_DB
    citation: ClassVar = citations.SI_SDR

    zero_mean: bool = False

    def __call__(self, references: References, source: int, estimate: Array) -> list[float | None]:
        estimate_db = _score_signal(references.sources[source], estimate, self.zero_mean)
        mixture_db = references.once(_score_mixture, source, self.zero_mean)
        return [estimate_db, compute_improvement_db(estimate_db, mixture_db)]


def _score_mixture(references: References, source: int, zero_mean: bool) -> float:
    try:
        return _score_signal(references.sources[source], references.mixture, zero_mean)
    except Unscorable:
        return -CAP_DB


def _score_signal(reference: Array, estimate: Array, zero_mean: bool) -> float:
    if zero_mean:
        reference, estimate = _subtract_mean(reference), _subtract_mean(estimate)
    require_nonzero(reference=reference, estimate=estimate)
    return compute_si_sdr(reference, estimate)


def _subtract_mean(signal: Array) -> Array:
    """Subtracting the first sample beforehand makes a constant signal exactly zero."""
    shifted: Array = signal - signal[0]
    return shifted - float(shifted.mean())
