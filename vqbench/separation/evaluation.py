"""Scoring users' own files against their references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import audio_files, read_audio, read_audio_info
from vqbench.components.objects import register_component
from vqbench.components.registry import Registry
from vqbench.errors import InputError, wrap_plugin_errors
from vqbench.references import References
from vqbench.scoring import (
    ScoreOutcome,
    Scorer,
    choose_scorers,
    find_best_permutation,
    find_repeated_estimates,
)
from vqbench.separation.arguments import PathLike, convert_to_paths, ensure_list
from vqbench.separation.score_report import (
    METADATA_KEYS,
    ColumnValue,
    ScoreReport,
    average_reports,
    format_names,
)
from vqbench.separation.source_model import MAX_SOURCES
from vqbench.status import Status

MAX_MINUTES = 60

ScorerFactory = Callable[[int], tuple[list[Scorer], list[str]]]
"""Returns the scorers for a sample rate, and notes on default scores that are not installed."""


@dataclass(frozen=True)
class _Inputs:
    """The paths of one mixture's files, or of the directories that hold many mixtures' files."""

    references: list[Path]
    estimates: list[Path]
    mixture: Path | None

    @property
    def paths(self) -> list[Path]:
        return [*self.references, *self.estimates, *filter(None, [self.mixture])]


class _UnreadableFile(InputError):
    """In a directory, this costs only the scores of that file name."""

    def __init__(self, message: str, is_estimate: bool) -> None:
        super().__init__(message)
        self.is_estimate = is_estimate


def score(
    reference: PathLike | Sequence[PathLike],
    estimate: PathLike | Sequence[PathLike],
    score: Any = (),
    *,
    mixture: PathLike | None = None,
    channel: int | None = None,
    plugin: Sequence[PathLike] = (),
) -> dict[str, Any]:
    """Score audio files against their references, or directories of them paired by file name.

    Args:
        reference: The clean sources: one to eight files, or as many directories.
        estimate: As many files or directories, in any order.
        score: Names of scores, or score objects. The default is that of `run`.
        mixture: The unprocessed mixture, for improvements. The default is the references' sum.
        channel: The channel to read from multichannel files, counted from 1.
        plugin: Plugin files to load.

    Returns:
        For each score column, a list in the order of the references, with None for a missing
        value. `permutation` has the index of each reference's estimate. `missing` and `warnings`
        hold messages, if there are any. For directories the lists are means, `file_counts` says
        how many files each covers, and `files` has the result for each name.

    Raises:
        InputError: The files cannot be read or paired, or a score is unknown.
        PluginError: A score raised an exception or broke its contract.
    """
    return build_score_report(
        reference, estimate, score, mixture=mixture, channel=channel, plugin=plugin
    ).to_dict()


def build_score_report(
    reference: PathLike | Sequence[PathLike],
    estimate: PathLike | Sequence[PathLike],
    score: Any = (),
    *,
    mixture: PathLike | None = None,
    channel: int | None = None,
    plugin: Sequence[PathLike] = (),
) -> ScoreReport:
    """Do the work of `score`, and return a typed report."""
    requirement = "vqbench.score takes audio files (vqbench.write_audio makes them) or directories"
    inputs = _Inputs(
        convert_to_paths(reference, requirement),
        convert_to_paths(estimate, requirement),
        None if mixture is None else convert_to_paths([mixture], requirement)[0],
    )
    if not 1 <= len(inputs.references) == len(inputs.estimates) <= MAX_SOURCES:
        raise InputError(
            f"Give as many estimates as references, from 1 to {MAX_SOURCES}, not "
            f"{len(inputs.estimates)} and {len(inputs.references)}."
        )
    registry = Registry(ensure_list(plugin))
    score_names = tuple(register_component(registry, "score", item) for item in ensure_list(score))

    @cache
    def get_scorers(rate: int) -> tuple[list[Scorer], list[str]]:
        scorers, notes = choose_scorers(registry, score_names, rate)
        for scorer in scorers:
            if reserved := set(scorer.columns).intersection(METADATA_KEYS):
                raise InputError(
                    f"The score {scorer.spec} has the column '{min(reserved)}', which the result "
                    f"uses for metadata ({', '.join(METADATA_KEYS)}). Set its `columns`."
                )
        return scorers, notes

    if any(path.is_dir() for path in inputs.paths):
        return _score_directories(inputs, get_scorers, channel)
    return _score_files(inputs, get_scorers, channel)


def _score_directories(
    directories: _Inputs, get_scorers: ScorerFactory, channel: int | None
) -> ScoreReport:
    listings = {directory: _list_files_by_name(directory) for directory in directories.paths}
    name_sets = [set(listing) for listing in listings.values()]
    all_names, shared_names = set.union(*name_sets), set.intersection(*name_sets)
    if not shared_names:
        examples = "; ".join(f"{path} has {min(listing)}" for path, listing in listings.items())
        raise InputError(f"Directories are paired by file name, and share none: {examples}.")
    warnings = [
        f"Left out {len(absent)} of {len(all_names)} names, which {directory} lacks: "
        f"{format_names(sorted(absent))}"
        for directory, listing in listings.items()
        if (absent := all_names.difference(listing))
    ]
    reports, errors = {}, {}
    for name in sorted(shared_names):
        files = _Inputs(
            [listings[directory][name] for directory in directories.references],
            [listings[directory][name] for directory in directories.estimates],
            directories.mixture and listings[directories.mixture][name],
        )
        try:
            reports[name] = _score_files(files, get_scorers, channel)
        except _UnreadableFile as error:
            errors[name] = error
    if not reports:
        raise next(iter(errors.values()))
    columns = list(next(iter(reports.values())).columns)
    for name, unreadable in errors.items():
        values = [ColumnValue(None, estimate_at_fault=unreadable.is_estimate)]
        empty_columns = dict.fromkeys(columns, values * len(directories.references))
        reports[name] = ScoreReport(empty_columns, None, Status.MISSING, [str(unreadable)])
    return average_reports(dict(sorted(reports.items())), warnings)


def _list_files_by_name(directory: Path) -> dict[str, Path]:
    """Key the audio files below `directory` by relative path, without the suffix."""
    if not directory.is_dir():
        cause = "is not a directory" if directory.exists() else "does not exist"
        raise InputError(f"{directory} {cause}. Give only files, or only directories.")
    files_by_name: dict[str, Path] = {}
    for path in audio_files(directory):
        name = path.relative_to(directory).with_suffix("").as_posix()
        if name in files_by_name:
            raise InputError(f"{files_by_name[name]} and {path} have the same name, '{name}'.")
        files_by_name[name] = path
    if not files_by_name:
        raise InputError(f"{directory} has no audio files.")
    return files_by_name


def _score_files(files: _Inputs, get_scorers: ScorerFactory, channel: int | None) -> ScoreReport:
    references, estimates = _read_files(files, channel)
    scorers, notes = get_scorers(references.rate)
    if any(scorer.needs_transcripts for scorer in scorers):
        transcripts = tuple(_read_transcript(path) for path in files.references)
        references = replace(references, transcripts=transcripts)
    sample_count = len(references.mixture)
    equal_length_estimates = np.stack(
        [
            np.pad(audio, (0, max(0, sample_count - len(audio))))[:sample_count]
            for audio in estimates
        ]
    )
    permutation = find_best_permutation(references.sources, equal_length_estimates, references.rate)

    columns, missing, status = {}, [], Status.OK
    warnings = [*notes, *_describe_repetitions("estimates", equal_length_estimates)]
    warnings += _describe_repetitions("references", references.sources)
    for scorer in scorers:
        with wrap_plugin_errors(str(scorer.spec)):
            outcomes = [
                scorer.evaluate(references, source_index, estimates[estimate_index])
                for source_index, estimate_index in enumerate(permutation)
            ]
        for column_index, column in enumerate(scorer.columns):
            columns[column] = [ColumnValue.from_outcome(item, column_index) for item in outcomes]
        for source_number, outcome in enumerate(outcomes, 1):
            prefix = f"{scorer.spec}, source {source_number}: "
            missing += [prefix + cause for cause in _describe_missing(scorer, outcome, files)]
            warnings += [prefix + text for text in _describe_capped(scorer, outcome)]
            if outcome.status is not Status.OK:
                status = Status.MISSING
    lengths_preclude_scoring = not (
        any(scorer.accepts_any_length for scorer in scorers) or sample_count in map(len, estimates)
    )
    return ScoreReport(
        columns, permutation, status, missing, warnings,
        lengths_preclude_scoring=lengths_preclude_scoring,
    )  # fmt: skip


def _read_files(files: _Inputs, channel: int | None) -> tuple[References, list[Array]]:
    """Read the references and the mixture, which have equal lengths, and the estimates."""
    first_path = files.references[0]

    def read_file(path: Path, is_estimate: bool = False) -> Array:
        try:
            expected_length, expected_rate = read_audio_info(first_path)
            length, rate = read_audio_info(path)
            if rate != expected_rate:
                raise InputError(f"{path} is at {rate} Hz, but {first_path} at {expected_rate} Hz.")
            if length > MAX_MINUTES * 60 * rate:
                raise InputError(f"{path} is longer than the limit of {MAX_MINUTES} minutes.")
            if length != expected_length and not is_estimate:
                raise InputError(
                    f"{path} has {length} samples, but {first_path} has {expected_length}."
                )
            return read_audio(path, channel=channel, allow_silence=True)[0]
        except InputError as error:
            raise _UnreadableFile(str(error), is_estimate) from error

    sources = np.stack([read_file(path) for path in files.references])
    mixture = read_file(files.mixture) if files.mixture else sources.sum(axis=0)
    estimates = [read_file(path, is_estimate=True) for path in files.estimates]
    return References(sources, mixture, read_audio_info(first_path)[1]), estimates


def _read_transcript(reference_path: Path) -> str:
    path = reference_path.with_suffix(".txt")
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        message = f"The transcript of {reference_path} must be in {path}, as UTF-8 text."
        raise _UnreadableFile(message, is_estimate=False) from error


def _describe_repetitions(role: str, signals: Array) -> list[str]:
    return [
        f"{role} {first + 1} and {second + 1} are the same signal"
        for first, second in find_repeated_estimates(signals)
    ]


def _describe_missing(scorer: Scorer, outcome: ScoreOutcome, files: _Inputs) -> list[str]:
    if outcome.status is not Status.OK:
        return [outcome.cause]
    context = "for these signals"
    if len(files.references) == 1:
        context = (
            "for one reference" if files.mixture else "for one reference that is its own mixture"
        )
    return [
        f"{column} is not defined {context}"
        for column, value in zip(scorer.columns, outcome.values, strict=True)
        if value is None
    ]


def _describe_capped(scorer: Scorer, outcome: ScoreOutcome) -> list[str]:
    columns = [name for name, capped in zip(scorer.columns, outcome.capped, strict=False) if capped]
    if not columns:
        return []
    return [f"the cap of {scorer.cap:g} dB determines {', '.join(columns)}, and enters any mean"]
