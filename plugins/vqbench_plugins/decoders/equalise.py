"""The decoder that estimates each source's channel filter from the mixture.

A microphone, a room or an unknown speaker multiplies a source's spectra by a response that is
constant in time. Let u be both sources' log amplitude responses in each band. For a frame's best
pair, let e be the frame minus the mixed means, C its covariance under the factor analysers, and J
the derivative of the mixed means by u. Each pass takes one Gauss-Newton step toward

    argmin  sum over frames of (e - J u)' C^-1 (e - J u)  +  u' K^-1 u

The prior covariance K has a smooth part, for a microphone, and a diagonal part, for the ripple of a
room's transfer function. A step is taken only if it raises the marginal likelihood enough, so
matched audio is decoded once. After Sankar and Lee (1996).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import (
    Array,
    Codebook,
    CodebookSearch,
    DecoderChain,
    Decoding,
    DecodingContext,
    Model,
    Range,
    expand,
    tags,
)
from vqbench_plugins import citations
from vqbench_plugins.decoders.factor_analysis import DEGREES_OF_FREEDOM, FactorLearner, PairModel
from vqbench_plugins.decoders.posterior import Posterior

COSINE_COUNT = 10  # basis functions of the smooth part
STEP_SIZE = 1.3  # above 1, because the choice of cells has already absorbed part of the response
MAX_STEP_DB = 15  # the linearisation overshoots in a band that had little energy in training
# A small codebook's quantisation error is systematic, and would be mistaken for a response. Below
# this size, the prior deviations shrink in proportion to the size.
FULL_PRIOR_SIZE = 256
CUTOFF_BAND_FRACTION = 0.04  # of the bands: those in a resampler's transition band
MIN_CUTOFF_MISMATCH_DB = 25
DB_PER_NEPER = 20 / np.log(10)
COEFFICIENTS_KEY = "response_coefficients"  # in an adapted model: the sum of the steps so far


@dataclass(frozen=True)
class Equalise:
    """Adapt both codebooks to this mixture's channel filters, and repeat the earlier decoders."""

    needs: ClassVar = {tags.MAGNITUDE}
    citation: ClassVar = citations.STOCHASTIC_MATCHING
    trained_by: ClassVar = FactorLearner()

    passes: Annotated[int, Range(0, 16)] = 2  # at most
    min_evidence: Annotated[float, Range(0, 10_000)] = 25  # for a pass, in nats per second
    smooth_db: Annotated[float, Range(0, 20)] = 0.6  # prior deviation of each cosine's weight
    ripple_db: Annotated[float, Range(0, 20)] = 2.2  # prior deviation of each band
    jitter_db: Annotated[float, Range(0, 20)] = 2  # deviation of a band from frame to frame

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        return DecoderChain((Posterior(), self))(search, models)

    def adapt_models(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Sequence[Model]:
        from scipy.linalg import block_diag, cho_factor, cho_solve

        feature = search.context.feature
        response = estimate_cutoff_response(search.context, models)
        if np.abs(response).max() > MIN_CUTOFF_MISMATCH_DB / DB_PER_NEPER:
            codebooks = map(Codebook.from_model, models)
            return [
                model | filter_codebook(codebook, response, feature.exponent).to_model()
                for model, codebook in zip(models, codebooks, strict=True)
            ]

        gradient, precision = accumulate_statistics(search.context, models, decoding)
        # With u = basis @ coefficients, the coefficients have a standard normal prior.
        bases = [self._create_basis(len(gradient) // 2, len(model["vectors"])) for model in models]
        basis = block_diag(*bases)
        coefficients = np.concatenate(
            [model.get(COEFFICIENTS_KEY, np.zeros(bases[0].shape[1])) for model in models]
        )
        gradient = basis.T @ gradient - coefficients
        cholesky = cho_factor(np.eye(len(gradient)) + basis.T @ precision @ basis)
        step = cho_solve(cholesky, gradient)
        log_evidence = step @ gradient / 2
        if is_first_pass := COEFFICIENTS_KEY not in models[0]:  # Add the prior's Occam factor once.
            log_evidence -= np.log(np.diag(cholesky[0])).sum()
        seconds = len(search.frames) * feature.hop_ms * feature.frame_stride / 1000
        if log_evidence < self.min_evidence * seconds:
            return models

        step *= STEP_SIZE * min(1, MAX_STEP_DB / DB_PER_NEPER / np.abs(basis @ step).max())
        adapted_models = []
        for model, response, new_coefficients in zip(
            models, np.split(basis @ step, 2), np.split(coefficients + step, 2), strict=True
        ):
            codebook = Codebook.from_model(model)
            if is_first_pass:
                codebook = add_jitter(codebook, len(response), self.jitter_db, feature.exponent)
            codebook = filter_codebook(codebook, response, feature.exponent)
            adapted_models.append(
                model | codebook.to_model() | {COEFFICIENTS_KEY: new_coefficients}
            )
        return adapted_models

    def _create_basis(self, band_count: int, codebook_size: int) -> Array:
        """Return B, of shape (bands, coefficients), for which B @ B.T is one source's K."""
        positions = (np.arange(band_count) + 0.5) / band_count
        cosines = np.cos(np.pi * np.outer(positions, np.arange(COSINE_COUNT)))
        basis_db = np.hstack([self.smooth_db * cosines, self.ripple_db * np.eye(band_count)])
        return np.asarray(basis_db * min(1, codebook_size / FULL_PRIOR_SIZE) / DB_PER_NEPER)


def estimate_cutoff_response(context: DecodingContext, models: Sequence[Model]) -> Array:
    """Return the log response (bands,) that matches the top bands' mean powers to the mixture's.

    Two resamplers can differ there by 60 dB, which is beyond the prior and the linearisation. The
    response is relative to the band below them.
    """
    feature, frames = context.feature, context.observation.frames
    band_count = feature.levels(frames.shape[1])

    def compute_mean_powers(vectors: Array, weights: Array | None) -> Array:
        powers = expand(vectors[:, :band_count].astype(float), feature.exponent) ** 2
        # The geometric mean discounts the broadband frames at the edges of a cropped signal.
        return np.asarray(np.exp(np.average(np.log(powers + 1e-20), axis=0, weights=weights)))

    expected = sum(
        compute_mean_powers(x.vectors, x.priors) for x in context.scale_codebooks(models)
    )
    log_ratios = np.log(compute_mean_powers(frames, None) / expected) / 2
    reference_index = band_count - 1 - int(CUTOFF_BAND_FRACTION * band_count)
    return np.where(
        np.arange(band_count) > reference_index, log_ratios - log_ratios[reference_index], 0
    )


def accumulate_statistics(
    context: DecodingContext, models: Sequence[Model], decoding: Decoding
) -> tuple[Array, Array]:
    """Return the weighted sums of J' C^-1 e and of J' C^-1 J, over both sources' bands."""
    top, exponent = decoding.select_top(1), context.feature.exponent
    pair_model, frame_indices = PairModel(context, models), np.arange(len(top.first))
    level_slice = np.s_[..., : context.feature.levels(context.observation.frames.shape[1])]
    gradients, precision = [], 0
    for batch, cells in pair_model.iterate_batches(top.first.ravel(), top.second.ravel()):
        means = pair_model.get_means(frame_indices[batch], cells)
        slopes, errors, _ = pair_model.linearize(frame_indices[batch], cells, means, means)
        # With unit noise, C^-1 = I - axes' axes.
        loadings = np.concatenate(pair_model.loadings[cells] * slopes[..., None], axis=2).mT
        gram = loadings @ loadings.mT + np.eye(loadings.shape[1], dtype=np.float32)
        axes = np.linalg.inv(np.linalg.cholesky(gram)) @ loadings
        residuals = errors - np.einsum("nkd,nk->nd", axes, np.einsum("nkd,nd->nk", axes, errors))
        quadratic_forms = np.maximum(np.vecdot(residuals, errors), 0) + DEGREES_OF_FREEDOM
        tail_weights = np.minimum(1, (errors.shape[1] + DEGREES_OF_FREEDOM) / quadratic_forms)
        root_weights = np.sqrt(tail_weights, dtype=np.float32)[:, None]

        jacobians = (slopes * root_weights * (exponent * means if exponent else 1))[level_slice]
        gradients.append(
            (jacobians * root_weights * residuals[level_slice]).sum(axis=1, dtype=float).ravel()
        )
        diagonals = np.einsum("snd,tnd->std", jacobians, jacobians)
        factor_terms = np.concatenate(axes[level_slice] * jacobians[:, :, None], axis=2)
        factor_terms = factor_terms.reshape(-1, factor_terms.shape[2])
        precision += np.block([[np.diag(x) for x in row] for row in diagonals]).astype(float)
        precision -= factor_terms.T @ factor_terms
    return np.sum(gradients, axis=0), np.asarray(precision)


def add_jitter(codebook: Codebook, band_count: int, jitter_db: float, exponent: float) -> Codebook:
    """Add the variance of a random gain in each band: a room's response varies within a band."""
    assert codebook.variances is not None
    slopes = exponent * codebook.vectors[:, :band_count] if exponent else 1
    variances = codebook.variances.copy()
    variances[:, :band_count] += (slopes * jitter_db / DB_PER_NEPER) ** 2
    return replace(codebook, variances=variances)


def filter_codebook(codebook: Codebook, log_response: Array, exponent: float) -> Codebook:
    """Multiply the magnitudes of the first len(log_response) coordinates by exp(log_response)."""
    assert codebook.variances is not None and codebook.loadings is not None
    padding = codebook.vectors.shape[1] - len(log_response)
    log_response = np.pad(log_response, (0, padding)).astype(np.float32)
    scales = np.exp(exponent * log_response)

    def filter_vectors(vectors: Array) -> Array:
        return np.asarray(vectors * scales if exponent else vectors + log_response)

    return replace(
        codebook,
        vectors=filter_vectors(codebook.vectors),
        entries=None if codebook.entries is None else filter_vectors(codebook.entries),
        variances=codebook.variances * scales**2,
        loadings=codebook.loadings * scales,
    )
