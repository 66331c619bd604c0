"""The result of scoring users' files, and the means over a directory of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vqbench.scoring import ScoreOutcome
from vqbench.status import Status

METADATA_KEYS = ("permutation", "missing", "warnings", "file_counts", "files")
"""The keys of a report's dict that are not score columns."""
MAX_LISTED_NAMES = 5


@dataclass(frozen=True)
class ColumnValue:
    """One column's value for one source."""

    value: float | None
    weight: float = 1
    capped: bool = False
    estimate_at_fault: bool = False

    @classmethod
    def from_outcome(cls, outcome: ScoreOutcome, column_index: int) -> "ColumnValue":
        if outcome.status is not Status.OK:
            return cls(None, estimate_at_fault=outcome.estimate_at_fault)
        return cls(
            outcome.values[column_index],
            outcome.weights[column_index],
            outcome.capped[column_index],
        )


@dataclass(frozen=True)
class ScoreReport:
    """The scores of one set of files, or their means over several sets."""

    columns: dict[str, list[ColumnValue]]
    """For each column, a value for each reference."""
    permutation: list[int] | None
    """The index of each reference's estimate. None if it differs between files."""
    status: Status = Status.OK
    """MISSING if a score has no value in any of its columns. An undefined column is OK."""
    missing: list[str] = field(default_factory=list)
    """The cause of each missing value."""
    warnings: list[str] = field(default_factory=list)
    file_counts: dict[str, list[int]] = field(default_factory=dict)
    """For each column and reference, the number of files that have a value."""
    files: dict[str, "ScoreReport"] = field(default_factory=dict)
    lengths_preclude_scoring: bool = False
    """No estimate has its reference's length, and every score needs that."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object of `vqbench score --json`."""
        values = {name: [item.value for item in column] for name, column in self.columns.items()}
        optional_metadata = {
            "missing": self.missing,
            "warnings": self.warnings,
            "file_counts": self.file_counts,
            "files": {name: report.to_dict() for name, report in self.files.items()},
        }
        present_metadata = {key: value for key, value in optional_metadata.items() if value}
        return values | {"permutation": self.permutation} | present_metadata


def average_reports(reports: Mapping[str, ScoreReport], warnings: Sequence[str]) -> ScoreReport:
    """Return the weighted means of the `reports`, which are keyed by file name.

    A mean omits files whose reference cannot be scored. It has no value if an estimate cannot be
    scored through its own fault, because omitting that file would raise the mean.
    """
    first_report = next(iter(reports.values()))
    means: dict[str, list[ColumnValue]] = defaultdict(list)
    file_counts: dict[str, list[int]] = defaultdict(list)
    columns_by_message: dict[str, list[str]] = defaultdict(list)
    for column in first_report.columns:
        by_source = zip(*(report.columns[column] for report in reports.values()), strict=True)
        for source_number, items in enumerate(by_source, 1):
            mean, file_count, message = _average_values(items)
            means[column].append(mean)
            file_counts[column].append(file_count)
            if message:
                columns_by_message[f"source {source_number}: {message}"].append(column)
    mean_messages = [
        f"{', '.join(columns)}, {text}" for text, columns in columns_by_message.items()
    ]
    permutations = {tuple(report.permutation) for report in reports.values() if report.permutation}
    all_ok = all(report.status is Status.OK for report in reports.values())
    return ScoreReport(
        dict(means),
        list(permutations.pop()) if len(permutations) == 1 else None,
        Status.OK if all_ok else Status.MISSING,
        _merge_messages({name: report.missing for name, report in reports.items()}) + mean_messages,
        [*warnings, *_merge_messages({name: report.warnings for name, report in reports.items()})],
        dict(file_counts),
        dict(reports),
        all(report.lengths_preclude_scoring for report in reports.values()),
    )


def _average_values(items: Sequence[ColumnValue]) -> tuple[ColumnValue, int, str]:
    """Return the mean, the number of values, and a message if the mean lacks any file."""
    values = [item.value for item in items if item.value is not None]
    weights = [item.weight for item in items if item.value is not None]
    if fault_count := sum(item.estimate_at_fault for item in items):
        message = f"no mean, as {fault_count} of {len(items)} estimates cannot be scored"
        return ColumnValue(None, estimate_at_fault=True), len(values), message
    if not values:
        return ColumnValue(None), 0, ""
    capped = any(item.capped for item in items)
    mean = ColumnValue(float(np.average(values, weights=weights)), sum(weights), capped)
    if len(values) == len(items):
        return mean, len(values), ""
    return mean, len(values), f"the mean covers {len(values)} of {len(items)} files"


def _merge_messages(messages_by_name: Mapping[str, Sequence[str]]) -> list[str]:
    """State each message once, after the names of the files that it concerns."""
    names_by_message = defaultdict(list)
    for name, messages in messages_by_name.items():
        for message in messages:
            names_by_message[message].append(name)
    merged_messages = []
    for message, names in names_by_message.items():
        subject = "every file" if 1 < len(names) == len(messages_by_name) else format_names(names)
        merged_messages.append(f"{subject}: {message}")
    return merged_messages


def format_names(names: Iterable[str]) -> str:
    """Join the first few names, and count the others."""
    names = list(names)
    listed = ", ".join(names[:MAX_LISTED_NAMES])
    unlisted_count = len(names) - MAX_LISTED_NAMES
    return f"{listed} and {unlisted_count} more" if unlisted_count > 0 else listed
