"""The protocols of trainers, decoders and reconstructions, and of their optional capabilities.

Any component may also have `needs` and `provides` (sets of tags), and a `citation` (BibTeX).
Features extend `vqbench.Feature`. Mixing models and distances are in `vqbench.search.protocols`.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import CodebookSearch, Decoding
from vqbench.codebooks.feature import Feature
from vqbench.codebooks.training_set import TrainingSet
from vqbench.protocols import Mixture, Training
from vqbench.search.protocols import Mixing
from vqbench.stft import Stft


class Trainer(Protocol):
    """Builds a source's codebook."""

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Codebook | Array:
        """Return a `Codebook`, its vectors (size, dims), or its entries (size, entries, dims)."""


@runtime_checkable
class MultiStageTrainer(Protocol):
    """A trainer for which `size` is the size of the first of several stages."""

    def count_codevectors(self, size: int) -> int:
        """Return the number of distinct vectors that the codebook represents."""


@runtime_checkable
class FeatureDependentMixing(Protocol):
    """A mixing model whose formula depends on the feature."""

    def adapted(self, feature: Feature) -> Mixing:
        """Return the mixing model to use with `feature`."""


@runtime_checkable
class DeclaresGainBias(Protocol):
    """A distance whose best-fitting gain ratio is biased otherwise than the squared error's."""

    @property
    def gain_ratio_scale(self) -> float:
        """The factor that corrects the estimated ratio in dB. The default is 1.25."""


class Decoder(Protocol):
    """Selects and weights pairs of codevectors in each frame."""

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        """Decode every frame of `search`. `models` holds the arrays of the two sources."""


@runtime_checkable
class RefiningDecoder(Protocol):
    """A decoder that can follow another in a chain, as `b` does in `a+b`."""

    def refine(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Decoding:
        """Return an improvement of the previous decoder's `decoding`."""


@runtime_checkable
class DeclaresSearchUse(Protocol):
    """A decoder that does not call `best`, `cost` or `tiles`."""

    @property
    def uses_search(self) -> bool:
        """False if its result does not depend on the mixing model; rows then omit that slot."""


@runtime_checkable
class LimitsCodebookSize(Protocol):
    """A component that cannot handle arbitrarily large codebooks."""

    @property
    def max_codebook_size(self) -> int:
        """The maximum number of cells."""


@runtime_checkable
class Learner(Protocol):
    """A distance, decoder or reconstruction that learns from each source.

    With `trained_by`, another object learns for it, so that its other parameters share the result.
    """

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        """Return arrays to add to the source's model. One named as a `Codebook` field fills it."""


class MaskEstimator(Protocol):
    """The part of a codebook method that `JointLearner.fit_joint` can run."""

    @property
    def feature(self) -> Feature:
        """The method's feature."""

    def compute_masks(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        """Decode a mixture, and return its masks (2, frames, bins) before `filter_mixture`."""


@runtime_checkable
class JointLearner(Protocol):
    """A component in any slot that learns from both sources, after their codebooks are trained."""

    def fit_joint(
        self, trainings: Sequence[Training], models: Sequence[Model], method: MaskEstimator
    ) -> Sequence[Model]:
        """Return, for each source, the arrays to add to its model or to replace in it."""


class Reconstruction(Protocol):
    """Computes masks, which are averaged over the decoded pairs and applied to the mixture."""

    def __call__(self, first: Array, second: Array, /) -> Array:
        """Convert two arrays of magnitudes (frames, bins) to masks (2, frames, bins)."""


@runtime_checkable
class FilteringReconstruction(Protocol):
    """A `Reconstruction` that applies the averaged masks itself."""

    def filter_mixture(
        self, masks: Array, stft: Stft, mixture: Mixture, models: Sequence[Model]
    ) -> Array:
        """Convert masks (2, frames, bins) to the estimates (2, samples) of a normalised mixture."""


@runtime_checkable
class SynthesisingReconstruction(Protocol):
    """A reconstruction that uses no mask."""

    def rebuild(self, feature: Feature, vectors: Array, mixture: Mixture) -> Array:
        """Convert one source's mean vectors (frames, dims) to audio (samples,)."""
