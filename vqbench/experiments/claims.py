"""A paper's claims, their verdicts, and the protocol of a reproduction plugin."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from vqbench.results.manifest import Manifest
    from vqbench.results.results import Results
    from vqbench.results.statistics import Estimate


@dataclass(frozen=True)
class Claim:
    """The claim that a measured quantity is greater than `above` and less than `below`.

    Attributes:
        statement: The paper's claim, as a sentence.
        measure: What was measured, with its unit.
        estimate: The measurement and its 95% interval, or None if the run could not measure it.
    """

    statement: str
    measure: str
    estimate: "Estimate | None"
    above: float = -math.inf
    below: float = math.inf

    def __post_init__(self) -> None:
        if self.estimate is not None and not hasattr(self.estimate, "low"):
            raise TypeError("a claim's estimate has an interval, as from mean_interval, or is None")

    @property
    def verdict(self) -> str:
        """`holds` or `does not hold` if all the interval is in or out of range; or `undecided`."""
        if estimate := self.estimate:
            if self.above < estimate.low and estimate.high < self.below:
                return "holds"
            if estimate.high < self.above or self.below < estimate.low:
                return "does not hold"
        return "undecided"


class Reproduction(Protocol):
    """A paper's figures and claims. It may also be `RunsExperiment` and `ChecksManifest`."""

    def conclude(self, results: "Results | None", directory: Path, /) -> list[Claim]:
        """Write the paper's figures to the empty `directory`, and return its claims."""


@runtime_checkable
class RunsExperiment(Protocol):
    experiment: Path | str | None
    """An experiment file, whose results `conclude` receives."""


@runtime_checkable
class ChecksManifest(Protocol):
    def lacks(self, manifest: "Manifest") -> str | None:
        """Name what the planned `methods` and `scores` lack, if no claim could be measured."""


def format_measurement(claim: Claim) -> str:
    """Return the claim's estimate and interval, such as `1.20 (0.80 to 1.60)`."""
    if not (estimate := claim.estimate) or math.isnan(estimate.value):
        return "not measured"
    if math.isnan(estimate.low):
        return f"{estimate.value:z.2f} (no interval)"
    return f"{estimate.value:z.2f} ({estimate.low:z.2f} to {estimate.high:z.2f})"


def format_claimed_range(claim: Claim) -> str:
    bounds = {"above": claim.above, "below": claim.below}
    return ", ".join(f"{name} {bound:g}" for name, bound in bounds.items() if math.isfinite(bound))
