"""The plain records that describe the results of a plan."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from vqbench.conditions import Condition
from vqbench.runner.jobs import Provenance, Trial, TrialRecord
from vqbench.scoring import ScoreOutcome
from vqbench.status import Status

SPEAKER_ID_COLUMN = "speaker_id_accuracy"
MAX_ROW_WARNINGS = 10
TIMING_DECIMAL_PLACES = 5


class ScoreRecord(NamedTuple):
    """The value of one column for one source of one trial."""

    method: str
    scenario: str
    condition: Condition
    train_seed: int
    mixture: str
    source: int
    """Numbered from 1."""
    speaker: str
    score: str
    value: float
    """NaN unless the status is OK."""
    weight: float
    status: Status
    cause: str
    capped: bool


@dataclass(frozen=True)
class RowSummary:
    """What is known of one leaderboard row apart from its scores."""

    method: str
    scenario: str
    condition: Condition
    train_seconds: float | None
    """The median time to train one source's model."""
    real_time_factor: float | None
    """The median of the separation time divided by the mixture's duration."""
    warnings: list[str]
    versions: dict[str, str]
    hardware: dict[str, str | int]
    dependencies: dict[str, str]
    """A digest of each file and variable that the method's plugins read.

    It may include more, depending on the order of work. Two rows ran different code if a name that
    both have maps to different digests.
    """


def iterate_score_records(
    trial: Trial, columns: Sequence[Sequence[str]], records: Sequence[TrialRecord]
) -> Iterator[ScoreRecord]:
    """Flatten a trial's records. `columns` has the column names of each record's score."""
    outcomes = [record.outcomes for record in records]
    if trial.identifies_speakers:
        accuracies = [r.measurements.speaker_id_accuracy for r in records if r.measurements]
        outcome = records[0].outcomes[0]  # The failure, if there are no estimates.
        if accuracies:
            outcome = ScoreOutcome(Status.OK, "", (accuracies[0],), (1.0,), (False,))
        columns = [*columns, [SPEAKER_ID_COLUMN]]
        outcomes.append((outcome,) * trial.scored_count)
    row = (trial.method, trial.scenario, trial.condition, trial.train_seed, trial.mixture.id)
    for names, source_outcomes in zip(columns, outcomes, strict=True):
        for source_index, outcome in enumerate(source_outcomes):
            source = (source_index + 1, trial.mixture.speakers[source_index])
            for column_index, name in enumerate(names):
                yield ScoreRecord._make(
                    (*row, *source, name, *_select_column(outcome, column_index))
                )


def summarise_row(trials: Sequence[Trial], records: Sequence[Sequence[TrialRecord]]) -> RowSummary:
    """Summarise the trials of one row, given each trial's records."""
    train_seconds, timings = [], []
    provenances: dict[int, Provenance] = {}
    for trial, trial_records in zip(trials, records, strict=True):
        provenances |= {id(record.provenance): record.provenance for record in trial_records}
        record = next((record for record in trial_records if record.measurements), None)
        if record and record.measurements and record.measurements.separation_seconds is not None:
            train_seconds.append(record.measurements.train_seconds or 0)
            real_time_factor = record.measurements.separation_seconds / trial.mixture.seconds
            timings.append((tuple(record.provenance.hardware.items()), real_time_factor))
    # On a cluster of different machines, the row is timed on the kind that ran most of it.
    hardware = Counter(machine for machine, _ in timings).most_common(1)[0][0] if timings else ()
    provenance = Provenance().merge(*provenances.values())
    return RowSummary(
        *(trials[0].method, trials[0].scenario, trials[0].condition),
        _compute_median(train_seconds),
        _compute_median([factor for machine, factor in timings if machine == hardware]),
        provenance.warnings[:MAX_ROW_WARNINGS],
        provenance.versions,
        dict(hardware),
        provenance.plugin_digests,
    )


def _select_column(outcome: ScoreOutcome, index: int) -> tuple[float, float, Status, str, bool]:
    if outcome.status is not Status.OK:
        return math.nan, 1.0, outcome.status, outcome.cause, False
    if (value := outcome.values[index]) is None:
        return math.nan, 1.0, Status.MISSING, "not defined", False
    return value, outcome.weights[index], Status.OK, "", outcome.capped[index]


def _compute_median(values: Sequence[float]) -> float | None:
    return round(median(values), TIMING_DECIMAL_PLACES) if values else None
