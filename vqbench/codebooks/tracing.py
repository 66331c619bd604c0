"""What a method exposes to `vqbench inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import Decoding
from vqbench.protocols import Mixture
from vqbench.stft import Stft


@dataclass(frozen=True)
class DecodingTrace:
    """The intermediate results of one separation.

    Attributes:
        gains: Each source's amplitude relative to the training level, shape (2,).
        decoding: The decoder's result.
        path: The most probable pair of cells in each decoded frame, shape (frames, 2).
        frame_costs: The cost of that pair, shape (frames,).
        frame_times: The centre of each decoded frame in seconds, shape (frames,).
        masks: Shape (2, STFT frames, bins); None if the reconstruction uses no mask.
        stft: The transform that the masks apply to; None if the feature has none.
        estimates: Shape (2, samples).
    """

    gains: Array
    decoding: Decoding
    path: Array
    frame_costs: Array
    frame_times: Array
    masks: Array | None
    stft: Stft | None
    estimates: Array


@runtime_checkable
class Inspectable(Protocol):
    """A method whose codebooks and decoding can be examined."""

    def get_codebook(self, model: Model) -> Codebook:
        """Return the codebook in one source's model."""

    def trace(self, mixture: Mixture, models: Sequence[Model]) -> DecodingTrace:
        """Separate a mixture of two sources, and return the intermediate results."""
