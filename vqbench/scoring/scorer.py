"""Selecting scores by name, calling them, and validating what they return."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec, expand_sweep, format_parameters
from vqbench.defaults import load_defaults
from vqbench.errors import InputError, PluginError, Unscorable
from vqbench.references import (
    ChecksRate,
    ChecksSetup,
    HasOptionalDependency,
    References,
    WeightedValue,
)
from vqbench.status import Status


@dataclass(frozen=True)
class ScoreOutcome:
    """The result of one score for one source. The tuples have one entry for each column."""

    status: Status
    cause: str = ""
    """Why the status is not OK."""
    values: tuple[float | None, ...] = ()
    """Empty unless the status is OK. None marks a column that is undefined for the references."""
    weights: tuple[float, ...] = ()
    """The weight of each value in a mean."""
    capped: tuple[bool, ...] = ()
    """Whether each value was clipped at the score's cap, or derives from one that was."""
    estimate_at_fault: bool = False
    """The value is missing although the reference can be scored, so no mean may omit it."""


@dataclass(frozen=True)
class Scorer:
    """A score component, with the spec that names it."""

    spec: Spec
    score: Any

    @property
    def columns(self) -> list[str]:
        """The column names. In a sweep, each ends with the parameters."""
        suffix = format_parameters(self.spec.parameters) if self.spec.swept else ""
        return [column + suffix for column in self._base_columns]

    @property
    def higher_is_better(self) -> bool:
        return bool(getattr(self.score, "higher_is_better", True))

    @property
    def needs_transcripts(self) -> bool:
        return bool(getattr(self.score, "needs_transcripts", False))

    @property
    def accepts_any_length(self) -> bool:
        return bool(getattr(self.score, "any_length", False))

    @property
    def cap(self) -> float:
        return float(getattr(self.score, "cap", math.inf))

    @property
    def _base_columns(self) -> list[str]:
        columns = getattr(self.score, "columns", None) or self.spec.name.replace("-", "_")
        return [columns] if isinstance(columns, str) else list(columns)

    def evaluate(self, references: References, source_index: int, estimate: Array) -> ScoreOutcome:
        """Score `estimate`, (samples,), against `references.sources[source_index]`.

        `Unscorable` becomes `Status.MISSING`. Any other exception of the score propagates, and a
        return value that breaks the contract raises `PluginError`.
        """
        try:
            return self._compute_outcome(references, source_index, estimate)
        except Unscorable as error:
            estimate_at_fault = self._is_reference_scorable(references, source_index)
            return ScoreOutcome(Status.MISSING, str(error), estimate_at_fault=estimate_at_fault)

    def _compute_outcome(
        self, references: References, source_index: int, estimate: Array
    ) -> ScoreOutcome:
        reference_length = len(references.sources[source_index])
        if len(estimate) != reference_length and not self.accepts_any_length:
            raise Unscorable(
                f"lengths differ: {reference_length} samples in the reference, "
                f"{len(estimate)} in the estimate"
            )
        returned = np.ravel(self.score(references, source_index, estimate.astype(float)))
        values = tuple(None if item is None else float(item) for item in returned)
        weights = tuple(
            float(item.weight) if isinstance(item, WeightedValue) else 1.0 for item in returned
        )
        all_finite = all(value is None or math.isfinite(value) for value in values)
        if len(values) != len(self.columns) or not all_finite:
            raise PluginError(
                f"{self.spec} returned {list(values)}, not a finite value for each column."
            )
        if not all(0 < weight < math.inf for weight in weights):
            raise PluginError(
                f"{self.spec} returned the weights {list(weights)}; each must be finite and "
                "above 0."
            )
        return ScoreOutcome(Status.OK, "", values, weights, self._find_capped_values(values))

    def _find_capped_values(self, values: Sequence[float | None]) -> tuple[bool, ...]:
        value_by_column = dict(zip(self._base_columns, values, strict=True))
        base_by_column = getattr(self.score, "derived_columns", {})
        return tuple(
            value is not None
            and abs(value_by_column[base_by_column.get(column, column)] or 0) >= self.cap
            for column, value in value_by_column.items()
        )

    def _is_reference_scorable(self, references: References, source_index: int) -> bool:
        """Whether the score has a value when the estimate is the reference or the mixture.

        This attributes a missing value for any plugin, whatever the wording of its message.
        """
        for probe in (references.sources[source_index], references.mixture):
            # A ratio without a cap may divide by zero for an exact copy of the reference.
            with suppress(Exception), np.errstate(all="ignore"):
                self._compute_outcome(references, source_index, probe)
                return True
        return False


def choose_scorers(
    registry: Registry, names: tuple[str, ...], rate: int
) -> tuple[list[Scorer], list[str]]:
    """Build the scorers for `names`, or for the default scores if `names` is empty.

    Returns the scorers, and a note for each default score that is not installed. Raises
    `InputError` if a requested score is unknown, is not installed, does not support `rate` (Hz), or
    shares a column with another.
    """
    default_names = tuple(load_defaults()["score"])
    scorers: list[Scorer] = []
    notes = []
    for requested in (spec for text in names or default_names for spec in expand_sweep(text)):
        name = registry.get_entry("score", requested.name).name
        spec = Spec(name, requested.parameters, requested.swept)
        score = registry.build("score", spec)
        if isinstance(score, HasOptionalDependency) and (instructions := score.unavailable()):
            if names and names != default_names:
                raise InputError(f"The score {name} is not installed: {instructions}.")
            notes.append(f"{name} is not scored, as it is not installed: {instructions}.")
            continue
        if isinstance(score, ChecksRate):
            score.check_rate(rate)
        if isinstance(score, ChecksSetup):
            score.check_setup()
        scorer = Scorer(spec, score)
        _require_unique_columns(scorer, scorers)
        scorers.append(scorer)
    return scorers, notes


def _require_unique_columns(scorer: Scorer, other_scorers: Sequence[Scorer]) -> None:
    if len(set(scorer.columns)) < len(scorer.columns):
        raise InputError(f"The score {scorer.spec} repeats a name in columns={scorer.columns}.")
    for other in other_scorers:
        if shared_columns := set(other.columns) & set(scorer.columns):
            raise InputError(
                f"{other.spec} and {scorer.spec} both write the column {min(shared_columns)}. "
                "To compare settings, sweep them: NAME[key=v1|v2]."
            )


def require_transcripts(scorers: Sequence[Scorer], has_transcripts: bool, cropped: bool) -> None:
    """Raise `InputError` if a scorer needs transcripts that the test mixtures cannot supply."""
    for scorer in scorers:
        if scorer.needs_transcripts and not has_transcripts:
            raise InputError(
                f"The score {scorer.spec} needs a transcript of each test utterance: LibriSpeech's "
                "*.trans.txt files, or a manifest's `text` column."
            )
        if scorer.needs_transcripts and cropped:
            raise InputError(
                f"The score {scorer.spec} needs uncropped utterances, because a transcript covers "
                "a whole utterance, and these mixtures are cropped. Use a published set or "
                "--mixture-metadata, with --length-mode max."
            )
