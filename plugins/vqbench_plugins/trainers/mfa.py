"""A mixture of factor analysers: in each cell, x = mean + z @ loadings + independent noise."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from vqbench import Array, Codebook, Range, TrainingSet, tags
from vqbench_plugins import citations
from vqbench_plugins.memberships import compute_memberships, estimate_markov_chain
from vqbench_plugins.trainers.kmeans import KMeans
from vqbench_plugins.whitening import compute_error_covariance, compute_whitening

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DEFAULT_FACTOR_COUNT = 23
VECTORS_PER_CELL, MIN_SAMPLE_SIZE = 100, 6400  # of the sample that k-means runs on
PILOT_SIZE = 64  # of the codebook whose error defines the whitening
MAX_MEMBER_COUNT = 600  # vectors from which one cell's analyser is estimated
MEMBERSHIP_SHARPNESS = 8
OVERSAMPLING = 16  # extra directions of the randomised SVD
VARIANCE_FLOOR = 1e-4  # relative to each coordinate's variance over all cells


@dataclass(frozen=True)
class Mfa:
    """k-means cells, each with a factor analyser of the vectors that softly belong to it.

    Under the squared error, cells would differ mostly in level and tilt, which the factors can
    represent. After partial whitening they differ in pitch, which the factors cannot.
    """

    provides: ClassVar = {tags.VARIANCES}
    citation: ClassVar = citations.MFA

    factors: Annotated[int, Range(0, 64)] = DEFAULT_FACTOR_COUNT
    cell_whitening: Annotated[float, Range(0, 1)] = 0.6  # 0 clusters by the squared error

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Codebook:
        whitened = data
        if data.weights is None and data.distance is None:
            pilot = KMeans()(data.sample(MIN_SAMPLE_SIZE, rng), min(size, PILOT_SIZE), rng)
            covariance = compute_error_covariance(data, pilot)
            projection = compute_whitening(covariance, self.cell_whitening)
            whitened = replace(data, vectors=data.vectors @ projection.astype(np.float32))
        sample = whitened.sample(max(VECTORS_PER_CELL * size, MIN_SAMPLE_SIZE), rng)
        centres = KMeans()(sample, size, rng)
        memberships = compute_memberships(whitened, centres, MEMBERSHIP_SHARPNESS)
        priors, transitions = estimate_markov_chain(data, memberships)
        codebook = fit_factor_analysers(data, memberships, self.factors, rng)
        return replace(codebook, priors=priors, transitions=transitions)


def fit_factor_analysers(
    data: TrainingSet, memberships: "csr_array", factor_count: int, rng: np.random.Generator
) -> Codebook:
    """Estimate each cell's mean, variances and loadings, given P(cell | vector)."""
    columns = memberships.tocsc()
    floors = VARIANCE_FLOOR * data.vectors.var(axis=0) + 1e-10
    analysers = []
    for start, stop in pairwise(columns.indptr):
        members = start + np.argsort(-columns.data[start:stop])[:MAX_MEMBER_COUNT]
        vectors, weights = data.vectors[columns.indices[members]], columns.data[members]
        if not len(members):  # The cell duplicates others, as in digital silence.
            vectors, weights = data.vectors[:1], np.ones(1)
        analysers.append(_fit_cell(vectors, weights + 1e-30, floors, factor_count, rng))
    means, variances, loadings = (np.array(x, np.float32) for x in zip(*analysers, strict=True))
    return Codebook(means, variances=variances, loadings=loadings)


def _fit_cell(
    vectors: Array, weights: Array, floors: Array, factor_count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the weighted mean, variances and loadings (factors, dims) of `vectors`.

    The loadings are the principal axes of the standardised vectors, from a randomised SVD.
    """
    weights = (weights / weights.sum()).astype(np.float32)
    mean = weights @ vectors
    deviations = (vectors - mean) * np.sqrt(weights)[:, None]
    variances = np.square(deviations).sum(axis=0) + floors
    standardised = deviations / np.sqrt(variances)
    probes = rng.standard_normal((len(mean), factor_count + OVERSAMPLING), np.float32)
    basis = np.linalg.qr(standardised @ (standardised.T @ (standardised @ probes)))[0]
    projected = basis.T @ standardised
    axes = np.linalg.eigh(projected @ projected.T)[1][:, ::-1][:, :factor_count]
    loadings = np.zeros((factor_count, len(mean)))
    loadings[: axes.shape[1]] = axes.T @ projected * np.sqrt(variances)
    return mean, variances, loadings
