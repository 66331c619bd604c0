"""Operations on more than two models: ranking them, and sampling the sum of their sources."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from vqbench import tags
from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import compute_block_projection
from vqbench.codebooks.feature import Feature
from vqbench.codebooks.gains import normalise_mixture
from vqbench.codebooks.training import create_training_set
from vqbench.protocols import Mixture
from vqbench.search.protocols import Distance, Mixing, ProjectedDistance

PASS_COUNT = 3  # over the members of the group
RANKING_GAINS = (0.5, 1, 1.4)
MAX_RANKING_FRAMES = 2000
# Magnitudes are compared at no lower exponent: it would stress the valleys that other sources fill.
MIN_RANKING_EXPONENT = 0.5
SUM_FRAMES_PER_CODEVECTOR, MAX_SUM_FRAMES = 100, 50_000


def rank_by_frame_costs(
    compute_frame_costs: Callable[[Model], Array],
    mixture: Mixture,
    candidates: Sequence[Model],
    known: Sequence[Model] = (),
) -> list[int]:
    """Implement `RanksModels.rank_models`, given the cost (frames,) of a mixture under one model.

    One source dominates most frames, so the cost of a group of models is the sum over frames of
    its lowest cost. The active group is chosen greedily, and then improved by exchanges. The other
    candidates follow, by the cost of substituting them for the group's last member.
    """
    costs = np.array([compute_frame_costs(model) for model in candidates])
    known_costs = [compute_frame_costs(model) for model in known]

    def rank_additions(group: list[int]) -> list[int]:
        group_costs = np.min([costs.max(axis=0), *known_costs, *costs[group]], axis=0)
        order = np.argsort(np.minimum(costs, group_costs).sum(axis=1), kind="stable")
        return [int(index) for index in order if index not in group]

    active_count = min(max(mixture.source_count - len(known), 1), len(costs))
    group: list[int] = []
    for _ in range(PASS_COUNT * active_count):
        group = group[1:] if len(group) == active_count else group
        group.append(rank_additions(group)[0])
    return group[:-1] + rank_additions(group[:-1])


def create_quantisation_cost(
    feature: Feature, distance: Distance, mixture: Mixture, models: Sequence[Model]
) -> Callable[[Model], Array]:
    """Return the function from one of `models` to the cost (frames,) of the mixture under it.

    The cost is the square root of the distance to the nearest codevector at any of a few gains.
    """
    frames = feature.encode(normalise_mixture(mixture)[0].audio, mixture.rate)
    power, projection = 1.0, None
    if tags.POSITIVE in tags.get_provided_tags(feature) and feature.exponent:
        power = max(MIN_RANKING_EXPONENT / feature.exponent, 1)
    if isinstance(distance, ProjectedDistance):
        projection = compute_block_projection(distance, feature, models)

    def transform(vectors: Array) -> Array:
        return vectors**power if projection is None else vectors**power @ projection

    frames = transform(frames[:: len(frames) // MAX_RANKING_FRAMES + 1])
    data = create_training_set([frames], feature, distance, mixture.rate)

    def compute_frame_costs(model: Model) -> Array:
        vectors = np.concatenate([feature.candidates(model["vectors"], g) for g in RANKING_GAINS])
        vectors = transform(vectors)
        return np.sqrt(np.maximum(data.errors(vectors, data.nearest(vectors)[:, 0]), 0))

    return compute_frame_costs


def sample_sum(
    feature: Feature, mixing: Mixing, models: Sequence[Model], codebook_size: int, seed: int
) -> Array:
    """Draw enough frames (count, dims) of the sources' sum, at an RMS of 1, to train a codebook."""
    rng, gain = np.random.default_rng(seed), len(models) ** -0.5
    count = min(SUM_FRAMES_PER_CODEVECTOR * codebook_size, MAX_SUM_FRAMES)
    sources = [_sample_vectors(Codebook.from_model(model), count, rng) for model in models]
    return reduce(feature.combine(mixing), [feature.candidates(x, gain) for x in sources])


def _sample_vectors(codebook: Codebook, count: int, rng: np.random.Generator) -> Array:
    """Draw a sequence of vectors (count, dims) from every field that the codebook has."""
    size, dim_count = codebook.vectors.shape
    usage = next(
        (array for array in (codebook.priors, codebook.counts) if array is not None), np.ones(size)
    ).astype(float)
    cells = rng.choice(size, count, p=usage / usage.sum())
    if codebook.transitions is not None:
        cumulative = np.cumsum(codebook.transitions, axis=1)[:, :-1]
        for frame, uniform in enumerate(rng.random(count - 1), start=1):
            cells[frame] = np.searchsorted(cumulative[cells[frame - 1]], uniform)

    vectors: Array = codebook.vectors[cells]
    if codebook.entries is not None:
        vectors = codebook.entries[cells, rng.integers(codebook.entries.shape[1], size=count)]
    if codebook.variances is None:
        return vectors
    variances = codebook.variances
    if codebook.loadings is not None:
        variances = np.maximum(variances - np.square(codebook.loadings).sum(axis=1), 0)
        factors = rng.standard_normal((count, codebook.loadings.shape[1]), np.float32)
        for cell, loadings in enumerate(codebook.loadings):
            vectors[cells == cell] += factors[cells == cell] @ loadings
    vectors += np.sqrt(variances)[cells] * rng.standard_normal((count, dim_count), np.float32)
    # Gaussian tails would leave the feature's domain, as below its floor.
    return np.asarray(np.maximum(vectors, codebook.vectors.min(axis=0)))
