"""The method that six slots define: observe, estimate gains, search, decode and reconstruct."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vqbench import tags
from vqbench.arrays import Array, Model, compute_rms
from vqbench.codebooks.chain import get_links
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import (
    CodebookSearch,
    Decoding,
    DecodingContext,
    create_search,
)
from vqbench.codebooks.feature import Feature, Observation, SpectralFeature
from vqbench.codebooks.gains import SquaredError, find_gains, normalise_mixture
from vqbench.codebooks.gaussians import GaussianMixing, uses_variances
from vqbench.codebooks.multi_source import create_quantisation_cost, rank_by_frame_costs, sample_sum
from vqbench.codebooks.protocols import (
    DeclaresGainBias,
    DeclaresSearchUse,
    Decoder,
    FeatureDependentMixing,
    FilteringReconstruction,
    JointLearner,
    Learner,
    Reconstruction,
    SynthesisingReconstruction,
    Trainer,
)
from vqbench.codebooks.reconstruction import average_masks, average_vectors, interpolate_frames
from vqbench.codebooks.tracing import DecodingTrace
from vqbench.codebooks.training import (
    COARSE_VECTORS,
    CodebookTraining,
    LearnerTraining,
    affects_training,
    create_training_set,
)
from vqbench.components.kinds import SLOTS
from vqbench.errors import InputError, PluginError
from vqbench.protocols import Gain, Mixture, Training, get_training_delegate
from vqbench.search.dispatch import select_kernel
from vqbench.search.protocols import Distance, Mixing, ProjectedDistance, WeightedDistance

MIN_FRAMES_PER_CODEVECTOR = 2
MAX_GAIN_FRAMES = 256  # frames on which the gains are estimated
PLAIN_KERNEL_DECIMATION = 3  # of the frames and the coarse codebook, where the search is slow
GAIN_RATIO_SCALE = 1.25  # codebooks include quiet frames, so the best fit understates the ratio


@dataclass(frozen=True)
class PreparedMixture:
    """The work that methods with an equal `search_key` share.

    `search.usage.reused_seconds` increases by the duration of each search that `finish` reuses.
    """

    search: CodebookSearch
    scale: float  # restores the level of the normalised mixture
    frame_count: int  # before `frame_stride`


@dataclass(frozen=True)
class CodebookMethod:
    """A two-source method, defined by one component instance per slot."""

    feature: Feature
    trainer: Trainer
    mixing: Mixing
    distance: Distance
    decoder: Decoder
    reconstruction: Reconstruction
    codebook_size: int
    gain: Gain = "estimate"

    @property
    def components(self) -> list[Any]:
        """Every component in slot order, with a decoder chain replaced by its links."""
        return [link for slot in SLOTS for link in get_links(getattr(self, slot))]

    @property
    def needs(self) -> set[str]:
        """The oracle inputs that the method requires."""
        needs = set().union(*map(tags.get_needed_tags, self.components)) & tags.ORACLE
        return needs | ({tags.TRUE_LEVELS} if self.gain == "oracle" else set())

    @property
    def minimum_seconds(self) -> float:
        """The minimum duration of one source's training audio."""
        return MIN_FRAMES_PER_CODEVECTOR * self.codebook_size * self.feature.hop_ms / 1000

    @property
    def uses_search(self) -> bool:
        """Whether the decoder's result depends on the mixing model."""
        links = get_links(self.decoder)
        return any(link.uses_search for link in links if isinstance(link, DeclaresSearchUse)) or (
            not isinstance(links[0], DeclaresSearchUse)
        )

    @property
    def kernel(self) -> str:
        """The name of the search kernel that the declared structure selects."""
        mixing: Mixing = self.feature.combine(self._adapt_mixing())
        if isinstance(self.distance, ProjectedDistance):
            mixing = np.maximum  # Like a projected mixing model, it declares no structure.
        return select_kernel(
            GaussianMixing(mixing) if uses_variances(self.distance) else mixing,
            self.distance,
            shifted=tags.PER_FRAME_CANDIDATES in tags.get_provided_tags(self.feature),
            weighted=isinstance(self.distance, WeightedDistance),
        )

    @property
    def trained_by(self) -> "CodebookTraining | LearnerTraining | JointTraining":
        """The part of the method that its models depend on."""
        if any(isinstance(component, JointLearner) for component in self.components):
            return JointTraining(self)
        return self.source_training

    @property
    def source_training(self) -> CodebookTraining | LearnerTraining:
        """The training of one source alone, which precedes any joint training."""
        distance = self.distance if affects_training(self.distance) else None
        training = CodebookTraining(self.feature, self.trainer, self.codebook_size, distance)
        learners: list[Learner] = []
        for learner in map(get_training_delegate, self.components):
            if isinstance(learner, Learner) and learner not in learners:
                learners.append(learner)
        return LearnerTraining(training, tuple(learners)) if learners else training

    @property
    def search_key(self) -> tuple[Any, ...]:
        """Methods with equal keys, trained on the same audio and seed, can share `prepare`."""
        if isinstance(self.trained_by, JointTraining) or not self.uses_search:
            return (self,)
        return self.feature, self.trainer, self.mixing, self.distance, self.codebook_size, self.gain

    def fit(self, training: Training) -> Model:
        """Train one source's model, without any joint stage."""
        return self.source_training.fit(training)

    def get_codebook(self, model: Model) -> Codebook:
        """Return the codebook in one source's model."""
        return Codebook.from_model(model)

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        """Return the estimates (2, samples), in the order of the two models."""
        return self.finish(self.prepare(mixture, models), models)

    def prepare(self, mixture: Mixture, models: Sequence[Model]) -> PreparedMixture:
        """Observe the mixture, estimate the gains and set up the search."""
        mixture, scale = normalise_mixture(mixture)
        observation = self.feature.observe(mixture)
        decoded_frames = _select_frames(observation, self.feature.frame_stride)
        context = DecodingContext(
            mixture, self.feature, self._adapt_mixing(), self.distance, decoded_frames, np.ones(2)
        )
        context = replace(context, gains=self._find_gains(context, models))
        return PreparedMixture(create_search(context, models), scale, len(observation.frames))

    def finish(self, prepared: PreparedMixture, models: Sequence[Model]) -> Array:
        """Decode a prepared mixture, and return the estimates (2, samples)."""
        return self._reconstruct(prepared, self._decode(prepared.search, models), models)

    def compute_masks(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        """Decode a mixture, and return its masks (2, frames, bins) before `filter_mixture`."""
        prepared = self.prepare(mixture, models)
        return self._average_masks(prepared, self._decode(prepared.search, models))

    def trace(self, mixture: Mixture, models: Sequence[Model]) -> DecodingTrace:
        """Separate a mixture, and return the intermediate results."""
        prepared, feature = self.prepare(mixture, models), self.feature
        decoding = self._decode(prepared.search, models)
        top = decoding.select_top(1)
        uses_masks = not isinstance(self.reconstruction, SynthesisingReconstruction)
        return DecodingTrace(
            prepared.search.context.gains,
            decoding,
            np.hstack([top.first, top.second]),
            prepared.search.cost(top.first, top.second)[:, 0],
            np.arange(len(top.first)) * feature.frame_stride * feature.hop_ms / 1000,
            self._average_masks(prepared, decoding) if uses_masks else None,
            feature.stft(mixture.rate) if isinstance(feature, SpectralFeature) else None,
            self._reconstruct(prepared, decoding, models),
        )

    def rank_models(
        self, mixture: Mixture, candidates: Sequence[Model], known: Sequence[Model] = ()
    ) -> list[int]:
        """Rank `candidates` by the error of quantising the mixture's frames with each codebook."""
        models = [*candidates, *known]
        cost_function = create_quantisation_cost(self.feature, self.distance, mixture, models)
        return rank_by_frame_costs(cost_function, mixture, candidates, known)

    def combine_models(self, models: Sequence[Model], rate: int, seed: int = 0) -> Model:
        """Train the model of a sum on frames that are sampled from `models` and mixed."""
        if isinstance(self.trained_by, JointTraining):
            raise InputError("Jointly trained models separate only the two sources they learned.")
        mixed = sample_sum(self.feature, self._adapt_mixing(), models, self.codebook_size, seed)
        data = create_training_set([mixed], self.feature, self.distance, rate)
        return self.source_training.fit_vectors(replace(data, frame_stride=1), seed)

    def _adapt_mixing(self) -> Mixing:
        if isinstance(self.mixing, FeatureDependentMixing):
            return self.mixing.adapted(self.feature)
        return self.mixing

    def _find_gains(self, context: DecodingContext, models: Sequence[Model]) -> Array:
        """Search some frames with the coarse codebooks at each ratio, and keep the best fit."""
        mode, mixture = self.gain, context.mixture
        if mode == "estimate" and not self.uses_search and mixture.sources is not None:
            mode = "oracle"
            levels = np.array([compute_rms(source) for source in mixture.sources])
            mixture = replace(mixture, levels=levels)
        elif mode == "estimate" and (context.is_symmetric or not self.uses_search):
            # A shared codebook at two levels has twice the codevectors, so unequal gains would fit
            # best at any true ratio.
            mode = "equal"

        decimation = PLAIN_KERNEL_DECIMATION if self.kernel == "plain" else 1
        coarse_models = [
            _replace_codebook(model, model[COARSE_VECTORS][::decimation]) for model in models
        ]
        stride = decimation * len(context.observation.frames) // MAX_GAIN_FRAMES + 1
        context = replace(context, observation=_select_frames(context.observation, stride))
        if uses_variances(self.distance):  # The coarse codebooks have none.
            context = replace(context, distance=SquaredError())

        def compute_cost(gains: Array) -> float:
            costs = create_search(replace(context, gains=gains), coarse_models).best().costs
            return float(costs.sum())

        ratio_scale = GAIN_RATIO_SCALE
        if isinstance(self.distance, DeclaresGainBias):
            ratio_scale = self.distance.gain_ratio_scale
        return find_gains(mode, mixture, compute_cost, ratio_scale)

    def _decode(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        previous_call_count = search.usage.call_count
        decoding, first_link = self.decoder(search, models), get_links(self.decoder)[0]
        is_declared = isinstance(first_link, DeclaresSearchUse)
        if search.usage.call_count == previous_call_count and not is_declared:
            raise PluginError(
                f"{type(first_link).__name__} did not call search.best, search.cost or "
                "search.tiles, so the mixing model and the distance had no effect on it. "
                "Declare `uses_search = False`, and its rows will not name them."
            )
        weights = decoding.weights
        if len(weights) != len(search.frames) or not np.allclose(weights.sum(axis=1), 1, atol=1e-3):
            raise PluginError("A decoder must return weights (frames, pairs) that sum to 1.")
        return decoding

    def _average_masks(self, prepared: PreparedMixture, decoding: Decoding) -> Array:
        if not isinstance(self.feature, SpectralFeature):
            raise PluginError("A mask needs a feature that extends SpectralFeature.")
        masks = average_masks(prepared.search, decoding, self.feature, self.reconstruction)
        return interpolate_frames(masks, self.feature.frame_stride, prepared.frame_count)

    def _reconstruct(
        self, prepared: PreparedMixture, decoding: Decoding, models: Sequence[Model]
    ) -> Array:
        feature, reconstruction = self.feature, self.reconstruction
        mixture = prepared.search.context.mixture
        if isinstance(reconstruction, SynthesisingReconstruction):
            vectors = average_vectors(prepared.search, decoding)
            vectors = interpolate_frames(vectors, feature.frame_stride, prepared.frame_count)
            estimates = [reconstruction.rebuild(feature, source, mixture) for source in vectors]
            return np.asarray(prepared.scale * np.stack(estimates))
        masks = self._average_masks(prepared, decoding)
        assert isinstance(feature, SpectralFeature)
        stft = feature.stft(mixture.rate)
        if isinstance(reconstruction, FilteringReconstruction):
            filtered = reconstruction.filter_mixture(masks, stft, mixture, models)
            return np.asarray(prepared.scale * np.asarray(filtered))
        return prepared.scale * stft.inverse(masks * stft(mixture.audio), len(mixture.audio))


@dataclass(frozen=True)
class JointTraining:
    """Each source's own training, followed by the `fit_joint` of the method's components."""

    method: CodebookMethod

    @property
    def base_training(self) -> CodebookTraining | LearnerTraining:
        """The training of one source alone."""
        return self.method.source_training

    def fit_joint(self, trainings: Sequence[Training]) -> list[Model]:
        """Train one model per source."""
        return self.extend_models(trainings, list(map(self.base_training.fit, trainings)))

    def extend_models(self, trainings: Sequence[Training], models: Sequence[Model]) -> list[Model]:
        """Add the jointly learned arrays to models that `base_training` produced."""
        for component in self.method.components:
            if isinstance(component, JointLearner):
                additions = component.fit_joint(trainings, models, self.method)
                if len(additions) != len(models):
                    raise PluginError(
                        f"fit_joint returned {len(additions)} models for {len(models)} sources."
                    )
                models = [model | arrays for model, arrays in zip(models, additions, strict=True)]
        return list(models)


def _select_frames(observation: Observation, stride: int) -> Observation:
    offsets = None if observation.offsets is None else observation.offsets[:, ::stride]
    return Observation(observation.frames[::stride], offsets)


def _replace_codebook(model: Model, vectors: Array) -> Model:
    """Return `model` with a codebook that has only `vectors`."""
    fields = Codebook.from_model(model).to_model()
    return {name: model[name] for name in model.keys() - fields} | {"vectors": vectors}
