"""Training a source's model in two stages: its codebook, then what other components learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook, validate_codebook_size
from vqbench.codebooks.decoding import compute_weights
from vqbench.codebooks.feature import Feature
from vqbench.codebooks.gaussians import uses_variances
from vqbench.codebooks.protocols import Learner, MultiStageTrainer, Trainer
from vqbench.codebooks.training_set import TrainingSet
from vqbench.errors import InputError, PluginError
from vqbench.protocols import Training
from vqbench.search.factors import has_factors
from vqbench.search.protocols import Distance, ProjectedDistance, WeightedDistance

COARSE_VECTORS = "coarse_vectors"  # a model's small codebook, with which gains are estimated
COARSE_SIZE = 64
COARSE_VECTORS_PER_CELL = 64


def count_codevectors(trainer: Trainer, size: int) -> int:
    """Return the true size of the codebook that `trainer` builds for the requested `size`."""
    return trainer.count_codevectors(size) if isinstance(trainer, MultiStageTrainer) else size


def affects_training(distance: object) -> bool:
    """Return whether trainers use `distance`. If not, they use the squared error."""
    if uses_variances(distance) or isinstance(distance, ProjectedDistance):
        return False
    return isinstance(distance, WeightedDistance) or has_factors(distance)


def run_trainer(trainer: Trainer, data: TrainingSet, size: int, seed: int) -> Codebook:
    """Call `trainer`, validate its result, and add each cell's count and distortion.

    Raises:
        InputError: `size` is out of range, or above the number of vectors.
        PluginError: The result violates the contract of `Trainer`.
    """
    validate_codebook_size(size)
    if len(data) < size:
        raise InputError(
            f"Too little audio for a codebook of {size}: there are only {len(data)} frames. "
            "Give more audio, or a smaller codebook size."
        )
    codebook = trainer(data, size, np.random.default_rng(seed))
    if not isinstance(codebook, Codebook):
        array = np.asarray(codebook, np.float32)
        codebook = Codebook(array.mean(axis=1), array) if array.ndim == 3 else Codebook(array)
    codebook = Codebook(**{k: v.astype(np.float32) for k, v in codebook.to_model().items()})
    if codebook.entries is None:
        size = count_codevectors(trainer, size)
    codebook.validate(size, data.vectors.shape[1])
    labels = data.nearest(codebook.vectors)[:, 0]
    counts = np.bincount(labels, minlength=size)
    error_sums = np.bincount(labels, data.errors(codebook.vectors, labels), size)
    return replace(codebook, counts=counts, distortions=error_sums / np.maximum(counts, 1))


def create_training_set(
    utterances: Sequence[Array], feature: Feature, distance: Distance | None, rate: int
) -> TrainingSet:
    """Join the vectors (frames, dims) of several utterances, under the given distance."""
    vectors = np.concatenate([np.asarray(utterance, np.float32) for utterance in utterances])
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise PluginError("The feature's encode must return finite vectors (frames, dims).")
    distance = distance if affects_training(distance) else None
    weights = compute_weights(vectors, feature, distance, rate)
    return TrainingSet(
        vectors,
        weights=None if weights is None else weights.astype(np.float32),
        distance=distance if has_factors(distance) else None,
        lengths=tuple(map(len, utterances)),
        levels=feature.levels(vectors.shape[1]),
        frame_stride=feature.frame_stride,
        exponent=feature.exponent,
    )


@dataclass(frozen=True)
class CodebookTraining:
    """Everything that a codebook depends on. Methods with equal values share their codebooks."""

    feature: Feature
    trainer: Trainer
    codebook_size: int
    distance: Distance | None = None  # None for the squared error

    def encode_training(self, training: Training) -> TrainingSet:
        """Convert one source's audio to training vectors."""
        utterances = self.feature.augment_training(training).utterances
        vectors = [self.feature.encode(audio, training.rate) for audio in utterances]
        return create_training_set(vectors, self.feature, self.distance, training.rate)

    def fit(self, training: Training) -> Model:
        """Train one source's codebook from its audio."""
        return self.fit_vectors(self.encode_training(training), training.seed)

    def fit_vectors(self, data: TrainingSet, seed: int) -> Model:
        """Train the codebook and the coarse codebook from vectors."""
        codebook = run_trainer(self.trainer, data, self.codebook_size, seed)
        rng = np.random.default_rng(seed)
        sample = data.sample(COARSE_VECTORS_PER_CELL * COARSE_SIZE, rng)
        initial_vectors = rng.permutation(codebook.vectors)[: min(COARSE_SIZE, len(sample))]
        return codebook.to_model() | {COARSE_VECTORS: sample.refine(initial_vectors, rounds=2)[0]}


@dataclass(frozen=True)
class LearnerTraining:
    """A codebook, and the arrays that other components learn given that codebook."""

    base_training: CodebookTraining
    learners: tuple[Learner, ...]

    def fit(self, training: Training) -> Model:
        """Train one source's model from its audio."""
        return self.fit_vectors(self.base_training.encode_training(training), training.seed)

    def fit_vectors(self, data: TrainingSet, seed: int) -> Model:
        """Train one source's model from vectors."""
        return self._run_learners(data, self.base_training.fit_vectors(data, seed))

    def extend_models(self, trainings: Sequence[Training], models: Sequence[Model]) -> list[Model]:
        """Add the learners' arrays to models that `base_training` produced."""
        return [
            self._run_learners(self.base_training.encode_training(training), model)
            for training, model in zip(trainings, models, strict=True)
        ]

    def _run_learners(self, data: TrainingSet, model: Model) -> Model:
        for learner in self.learners:
            model = model | learner.learn(data, Codebook.from_model(model))
        return model
