"""The score protocol, and the reference signals that a score receives."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from vqbench.arrays import Array

T = TypeVar("T")


@dataclass(frozen=True)
class References:
    """The ground truth of one mixture, shared by all methods' estimates of that mixture."""

    sources: Array
    """The clean sources that are scored, (sources, samples)."""
    mixture: Array
    """The unprocessed mixture, (samples,)."""
    rate: int
    """The sample rate in Hz."""
    transcripts: tuple[str | None, ...] = ()
    """The text of each source. None, or an empty tuple, where it is unknown or was cropped."""
    noise: Array | None = None
    """The noise in the mixture, (samples,). It is interference, and is not scored."""
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once(self, prepare: Callable[..., T], *arguments: Hashable) -> T:
        """Return `prepare(self, *arguments)`, computed once for all estimates of this mixture."""
        key = (prepare, *arguments)
        if key not in self._memo:
            self._memo[key] = prepare(self, *arguments)
        result: T = self._memo[key]
        return result


@dataclass(frozen=True)
class WeightedValue:
    """A score's value with its weight in means, such as an error rate with its word count."""

    value: float
    weight: float

    def __float__(self) -> float:
        return float(self.value)


ScoreValue: TypeAlias = float | WeightedValue


class Score(Protocol):
    """Evaluates one estimate against its reference.

    Optional attributes:

    - `columns`: the names of the values. The default is the score's name, with underscores.
    - `higher_is_better = False`: lower values rank first.
    - `any_length = True`: the estimate's length may differ from the reference's.
    - `needs_transcripts = True`: it reads `references.transcripts`.
    - `cap`: the absolute value at which it clips its values. Reports point out a value at the cap.
    - `derived_columns`: `{column: base column}`, for a column that is capped when its base is.

    Optional methods: see `HasOptionalDependency`, `ChecksRate` and `ChecksSetup`.
    """

    def __call__(
        self, references: References, source: int, estimate: Array, /
    ) -> ScoreValue | Sequence[ScoreValue | None]:
        """Score `estimate`, (samples,), against `references.sources[source]`.

        Returns one value for each column, or None for a column that is undefined for these
        references. Raises `Unscorable` if no column has a value.
        """


@runtime_checkable
class HasOptionalDependency(Protocol):
    """A score that needs a package which may not be installed."""

    def unavailable(self) -> str | None:
        """Return the installation instructions if the package is absent, and otherwise None."""


@runtime_checkable
class ChecksRate(Protocol):
    """A score that supports only some sample rates."""

    def check_rate(self, rate: int) -> None:
        """Raise `InputError` if `rate`, in Hz, is not supported."""


@runtime_checkable
class ChecksSetup(Protocol):
    """A score with an external resource, such as a pretrained model."""

    def check_setup(self) -> None:
        """Raise `InputError` if the resource cannot be found. It is called before any work."""
