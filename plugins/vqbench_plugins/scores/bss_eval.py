"""SDR, SIR and SAR (BSS Eval version 3), with a distortion filter of 512 taps.

Let P_j e be the projection of the estimate e on the delayed copies of source j, and P e its
projection on those of all sources. The subspaces are nested, so three energies give every ratio:

    SDR = |P_j e|^2 / (|e|^2 - |P_j e|^2)
    SIR = |P_j e|^2 / (|P e|^2 - |P_j e|^2)
    SAR = |P e|^2 / (|e|^2 - |P e|^2)

With the Gram matrix G = L L^T of the delayed copies, and their correlations c with the estimate,
a projection's energy is |L^-1 c|^2. L depends only on the references.
"""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

import numpy as np

from vqbench import Array, References, Unscorable
from vqbench_plugins import citations
from vqbench_plugins.scores.ratios import (
    CAP_DB,
    compute_improvement_db,
    compute_ratio_db,
    compute_si_sdr,
    require_nonzero,
)

TAP_COUNT = 512


def _select_active_sources(references: References) -> tuple[Array, list[int]]:
    """Return the non-silent sources, with the noise last, and the index of each.

    A silent source spans no subspace, so the others are scored without it.
    """
    signals = list(references.sources)
    if references.noise is not None:
        signals.append(references.noise)
    indices = [index for index, signal in enumerate(signals) if signal.any()]
    return np.array([signals[index] for index in indices], float), indices


class _Projector:
    """The Cholesky factors L of one mixture: for all sources together, and for each alone."""

    def __init__(self, references: References) -> None:
        from scipy import fft, linalg

        sources, self.source_indices = _select_active_sources(references)
        sources /= np.linalg.norm(sources, axis=1, keepdims=True)
        self.fft_size = fft.next_fast_len(sources.shape[1] + TAP_COUNT, real=True)
        self.conjugate_spectra = fft.rfft(sources, self.fft_size).conj()
        negative_lags = -np.arange(TAP_COUNT)
        gram_blocks = [
            [
                linalg.toeplitz(correlation[:TAP_COUNT], correlation[negative_lags])
                for correlation in fft.irfft(row * self.conjugate_spectra.conj(), self.fft_size)
            ]
            for row in self.conjugate_spectra
        ]
        self.joint_factor = _compute_cholesky_factor(np.block(gram_blocks))
        # The first source's factor is the leading block of the joint factor.
        self.source_factors = [np.asfortranarray(self.joint_factor[:TAP_COUNT, :TAP_COUNT])] + [
            _compute_cholesky_factor(gram_blocks[index][index]) for index in range(1, len(sources))
        ]

    def compute_energies(self, source: int, estimate: Array) -> tuple[float, float]:
        """Return |P_j e|^2 and |P e|^2, for j = `source`."""
        from scipy import fft
        from scipy.linalg.blas import dtrsv

        cross_spectra = self.conjugate_spectra * fft.rfft(estimate, self.fft_size)
        correlations = fft.irfft(cross_spectra, self.fft_size)[:, :TAP_COUNT]
        index = self.source_indices.index(source)
        joint = dtrsv(self.joint_factor, correlations.ravel(), lower=1)
        target = dtrsv(self.source_factors[index], correlations[index], lower=1)
        return float(target @ target), float(joint @ joint)


def _compute_cholesky_factor(gram: Array) -> Array:
    """Factor `gram` with the least diagonal loading that makes it positive definite."""
    from scipy.linalg.lapack import dpotrf

    for loading in (0, 1e-14, 1e-12, 1e-10, 1e-8):
        loaded = gram.T.copy(order="F")
        loaded[np.diag_indices_from(loaded)] += loading
        factor, error_code = dpotrf(loaded, lower=1, overwrite_a=1, clean=0)
        if not error_code:
            return np.asarray(factor)
    raise Unscorable("the references are linearly dependent")


def _compute_mixture_sdr(references: References, source: int) -> float:
    mixture = np.asarray(references.mixture, float)
    # SDR is at least SI-SDR, which stays exact where the projection loses precision.
    if compute_si_sdr(references.sources[source], mixture) >= CAP_DB:
        return CAP_DB
    target_energy, _ = references.once(_Projector).compute_energies(source, mixture)
    return compute_ratio_db(target_energy, mixture @ mixture - target_energy)


@dataclass(frozen=True)
class BssEval:
    """Distortion (with its improvement on the mixture), interference and artefacts, in dB."""

    columns: ClassVar = ("sdr", "sdri", "sir", "sar")
    derived_columns: ClassVar = {"sdri": "sdr"}
    cap: ClassVar = CAP_DB
    citation: ClassVar = citations.BSS_EVAL

    def __call__(self, references: References, source: int, estimate: Array) -> list[float | None]:
        require_nonzero(reference=references.sources[source], estimate=estimate)
        projector = references.once(_Projector)
        target_energy, joint_energy = projector.compute_energies(source, estimate)
        total_energy = estimate @ estimate
        sdr = compute_ratio_db(target_energy, total_energy - target_energy)
        sir = compute_ratio_db(target_energy, joint_energy - target_energy)
        return [
            sdr,
            compute_improvement_db(sdr, references.once(_compute_mixture_sdr, source)),
            sir if len(projector.source_indices) > 1 else None,
            compute_ratio_db(joint_energy, total_energy - joint_energy),
        ]


@dataclass(frozen=True)
class MirEval:
    """SDR, SIR and SAR from mir_eval itself, for papers that must cite it. Far slower."""

    columns: ClassVar = ("mir_sdr", "mir_sir", "mir_sar")
    cap: ClassVar = CAP_DB
    citation: ClassVar = citations.MIR_EVAL

    def unavailable(self) -> str | None:
        from importlib.metadata import version

        # Release 0.9 removes the `separation` module.
        if find_spec("mir_eval") and version("mir_eval").startswith(("0.7", "0.8")):
            return None
        return "add it with `pip install 'mir_eval<0.9'` (the extra `mir-eval`)"

    def __call__(self, references: References, source: int, estimate: Array) -> list[float | None]:
        from mir_eval.separation import bss_eval_sources

        require_nonzero(reference=references.sources[source], estimate=estimate)
        sources, source_indices = _select_active_sources(references)
        # mir_eval takes one estimate for each source, and refuses them all if one is silent.
        estimates = np.tile(estimate, (len(sources), 1))
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            ratios_db = np.array(
                bss_eval_sources(sources, estimates, compute_permutation=False)[:3]
            )
        sdr, sir, sar = np.clip(
            ratios_db[:, source_indices.index(source)], -CAP_DB, CAP_DB
        ).tolist()
        return [sdr, sir if len(sources) > 1 else None, sar]
