"""The protocols of a separation method, and the inputs that it receives.

`Method` is the only required protocol. Each of the others is an optional capability, detected with
`isinstance`. The protocols of the six slots are in `vqbench.search.protocols` and
`vqbench.codebooks.protocols`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

from vqbench import tags
from vqbench.arrays import Array, Model, compute_rms

Gain: TypeAlias = Literal["estimate", "equal", "oracle"]
"""How a method obtains the source gains: by a search, by assuming 0 dB, or from the truth."""


@dataclass(frozen=True)
class Training:
    """The clean training audio of one source.

    Attributes:
        utterances: Arrays of shape (samples,), each at an RMS of 1.
        rate: Sample rate in Hz.
        seed: Seed of every random choice in training.
        noise: Whether the source is a noise instead of a speaker.
    """

    utterances: Sequence[Array]
    rate: int
    seed: int = 0
    noise: bool = False

    @classmethod
    def from_utterances(
        cls, utterances: Sequence[Array], rate: int, seed: int = 0, noise: bool = False
    ) -> "Training":
        """Scale each utterance (samples,) to an RMS of 1, and drop those that are all zeros."""
        return cls(
            [audio / compute_rms(audio) for audio in utterances if audio.any()], rate, seed, noise
        )


@dataclass(frozen=True)
class Mixture:
    """The input of `Method.separate`.

    Attributes:
        audio: The mixture, shape (samples,).
        rate: Sample rate in Hz.
        seed: Seed of every random choice in separation.
        sources: The clean sources, shape (sources, samples). None unless the method `needs` the
            tag clean-sources or true-pitch.
        levels: The RMS of each source, shape (sources,). None unless the method `needs` the tag
            true-levels.
        source_count: Number of estimates to return, a noise included.
        shared_model: Whether one model represents every source, so that the models do not
            distinguish the sources.
    """

    audio: Array
    rate: int
    seed: int = 0
    sources: Array | None = None
    levels: Array | None = None
    source_count: int = 2
    shared_model: bool = False


class Method(Protocol):
    """A separation method. With `baseline = True`, every run includes it."""

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        """Return the estimates, shape (mixture.source_count, samples).

        `models` has one model per source, and is empty for a method that is not trained.
        """


@runtime_checkable
class Trainable(Protocol):
    """A method that learns each source's model from that source alone."""

    def fit(self, training: Training) -> Model:
        """Return the source's model, a dict of NumPy arrays."""


@runtime_checkable
class JointlyTrainable(Protocol):
    """A method that learns from all of a mixture's sources together. It overrides `Trainable`."""

    def fit_joint(self, trainings: Sequence[Training]) -> Sequence[Model]:
        """Return one model per source, in the order of `trainings`."""


@runtime_checkable
class DelegatesTraining(Protocol):
    """A method whose models depend on only some of its parameters."""

    @property
    def trained_by(self) -> Any:
        """The object with `fit` or `fit_joint`. Methods with equal objects share their models."""


@runtime_checkable
class ExtendsModels(Protocol):
    """A training delegate whose first stage other methods share, such as their codebooks.

    `extend_models` on the models of `base_training` equals this delegate's `fit` or `fit_joint`.
    """

    @property
    def base_training(self) -> Any:
        """The delegate of the first stage. It has `fit`, and may itself extend another."""

    def extend_models(self, trainings: Sequence[Training], models: Sequence[Model]) -> list[Model]:
        """Complete the first stage's models, one per element of `trainings`."""


@runtime_checkable
class RequiresTrainingDuration(Protocol):
    """A method that cannot be trained on less than some duration of audio."""

    @property
    def minimum_seconds(self) -> float:
        """The minimum duration of one source's training audio."""


@runtime_checkable
class MultiSource(Protocol):
    """A method that separates more than two sources itself, without one-versus-rest."""

    @property
    def max_sources(self) -> int | None:
        """The maximum `mixture.source_count`, or None for any."""


@runtime_checkable
class DeclaresOutputOrder(Protocol):
    """A method that overrides the default of `has_ordered_outputs`."""

    @property
    def ordered_outputs(self) -> bool:
        """Whether estimate k belongs to source k. If not, estimates are paired before scoring."""


@runtime_checkable
class RanksModels(Protocol):
    """A method that identifies which of many source models are active in a mixture."""

    def rank_models(
        self, mixture: Mixture, candidates: Sequence[Model], known: Sequence[Model] = ()
    ) -> list[int]:
        """Return every index into `candidates`, the best fit to the mixture first.

        `known` holds the models of sources that are certainly active, such as a target or a noise.
        The first `mixture.source_count - len(known)` indices are the other active sources.
        """


@runtime_checkable
class CombinesModels(Protocol):
    """A method that derives the model of a sum of sources from their models, without audio."""

    def combine_models(self, models: Sequence[Model], rate: int, seed: int = 0) -> Model:
        """Return the model of the sum of the sources at equal levels. `rate` is in Hz."""


@runtime_checkable
class UpgradesModels(Protocol):
    """A method class whose parameters or arrays have changed since model format 1."""

    @classmethod
    def upgrade_model(
        cls, parameters: dict[str, str], arrays: Model
    ) -> tuple[dict[str, str], Model]:
        """Convert the stored parameters and arrays of a format-1 model."""


def get_training_delegate(method: object) -> Any:
    """Return the object that trains the method's models: `trained_by`, or the method itself."""
    return getattr(method, "trained_by", method)  # `isinstance` would compute it a second time.


def get_minimum_seconds(method: object) -> float:
    """Return the minimum duration of one source's training audio, 0 if none is declared."""
    return method.minimum_seconds if isinstance(method, RequiresTrainingDuration) else 0


def get_max_sources(method: object) -> int | None:
    """Return the maximum number of sources: None for any, and 2 if none is declared."""
    return method.max_sources if isinstance(method, MultiSource) else 2


def has_ordered_outputs(method: object, shared_model: bool = False) -> bool:
    """Return whether estimate k belongs to source k, so that scoring must not permute them.

    A method can know the order only from the clean sources, or from one model per source.
    """
    declared = method.ordered_outputs if isinstance(method, DeclaresOutputOrder) else None
    if declared is False:
        return False
    if tags.get_needed_tags(method) & {tags.CLEAN_SOURCES, tags.TRUE_PITCH}:
        return True
    if isinstance(get_training_delegate(method), Trainable | JointlyTrainable):
        return not shared_model
    return bool(declared)
