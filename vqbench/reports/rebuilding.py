"""`report`: reports from stored scores, which it can merge, select, rename or summarise."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqbench.components.spec import split_outside_brackets
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.files import sanitise_filename
from vqbench.reports.audio_examples import create_stored_provider
from vqbench.reports.labels import format_list
from vqbench.reports.tables import Table
from vqbench.reports.writer import rebuild_reports, write_results
from vqbench.results.combining import load_results, merge, relocate_results
from vqbench.results.merging import find_protocol_differences, join_results
from vqbench.results.output_directory import choose_output_directory, find_conflict
from vqbench.results.ownership import OwnershipRecord, identify_source
from vqbench.results.results import Results
from vqbench.results.storage import has_results

MERGED_DIRECTORY = Path("leaderboard", "local", "merged")
SUMMARY_DIRECTORY = Path("leaderboard", "local", "summary")
WIDTHS = ("page", "column")

logger = logging.getLogger(__name__)


def report(
    *directories: Results | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    method: str | Sequence[str] = (),
    label: Mapping[str, str] | str | Sequence[str] = (),
    width: str | None = None,
    title: str | None = None,
    source: int | None = None,
    sex: str | None = None,
    score: str | Sequence[str] = (),
    rank_by: str | None = None,
    common_mixtures: bool = False,
    overwrite: bool = False,
) -> Results:
    """Write the reports of stored results again, of several merged, or of a selection.

    Args:
        directories: results directories, or `Results`. Several are merged, as by `merge`.
        out: the output directory. By default it is the one input directory, a subdirectory of it
            for a selection, or `leaderboard/local/merged`.
        method: the methods to show, in this order.
        label: display names, as {method: label} or `"method=label"`.
        width: `column` for a table and figures that fit one column of a paper, or `page`.
        title: the title of the reports.
        source: one source, from 1.
        sex: `same` or `mixed`.
        score: the score columns to show.
        rank_by: the score column to rank by.
        common_mixtures: merge only the mixtures that all the inputs have.
        overwrite: replace results of another protocol in `out`.

    Returns:
        The results that were written. Their `directory` is the output directory.

    Raises:
        InputError: if a name is unknown, the inputs cannot be merged, or `out` holds other results.
    """
    methods, scores = _split_names(method), _split_names(score)
    is_styled = bool(methods or label or width or title)
    is_selection = is_styled or bool(scores) or (source, sex, rank_by) != (None, None, None)
    if common_mixtures and len(directories) < 2:
        raise InputError("--common-mixtures needs at least two results directories.")
    if len(directories) == 1 and not is_selection and out is None:
        if not isinstance(directories[0], Results):
            return rebuild_reports(Path(directories[0]).expanduser())
        if directories[0].directory:
            return rebuild_reports(directories[0].directory)

    runs = [load_results(directory) for directory in directories]
    merged = merge(*runs, common_mixtures=common_mixtures)
    results = merged.select(source=source, sex=sex, scores=scores, rank_by=rank_by, methods=methods)
    if is_styled:
        order = list(results.manifest["methods"]) if methods else None
        results.manifest["presentation"] = {"order": order, "scores": bool(scores)}
        _apply_style(results, _parse_labels(results, label), width, title)

    sources = [run.directory for run in runs if run.directory]
    default_directory = sources[0] if len(runs) == len(sources) == 1 else MERGED_DIRECTORY
    directory = Path(out).expanduser() if out else None
    if directory is None and is_selection:
        name = _name_selection(results, source, sex, bool(scores), rank_by is not None)
        directory = default_directory / ("paper" if is_styled else name)
    derived_from = []
    if directory and is_selection:
        derived_from = [identify_source(path, directory) for path in sources]
    is_refresh = bool(directory and derived_from == OwnershipRecord(directory).derived_from != [])
    directory = choose_output_directory(
        directory,
        default_directory,
        results.manifest,
        overwrite or is_refresh or _is_in(directory, sources),
    )
    results = relocate_results(results, directory, origin=runs[0].directory)
    supersedes = _is_in(directory, sources)
    is_joinable = has_results(directory) and not find_conflict(directory, results.manifest)
    if supersedes or (is_joinable and not is_refresh):
        stored = Results.read(directory)
        _require_nothing_dropped(stored, results, bool(scores), bool(methods))
        if rank_by and not supersedes:
            results = join_results(stored, results)[0].select(rank_by=results.rank_by)
    return write_results(
        results,
        directory,
        overwrite=overwrite,
        example_audio=create_stored_provider(runs, results),
        supersedes=supersedes,
        derived_from=derived_from,
    )


def summarise(
    *directories: Results | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    method: str | Sequence[str] = (),
    label: Mapping[str, str] | str | Sequence[str] = (),
    width: str | None = None,
    title: str | None = None,
    source: int | None = None,
    sex: str | None = None,
    score: str | None = None,
) -> Table:
    """Write one table and one figure of each method across results of different protocols.

    The arguments are those of `report`. `out` is `leaderboard/local/summary` by default, and
    `score` is `si_sdri`. Returns the table, whose `header` and `rows` are text.

    Raises:
        InputError: if a name is unknown, or the results share no score column.
    """
    from vqbench.reports.summary import write_summary

    if not directories:
        raise InputError("summarise needs at least one results directory.")
    runs = [load_results(directory) for directory in directories]
    parts = [run.select(source=source, sex=sex, methods=_split_names(method)) for run in runs]
    for part in parts:
        if method:
            part.manifest["presentation"] = {"order": list(part.manifest["methods"])}
        _apply_style(part, _parse_labels(part, label), width, None)
    table, messages = write_summary(
        parts,
        Path(out or SUMMARY_DIRECTORY).expanduser(),
        title,
        score=score,
        one_column=width == "column",
        source_directories=[run.directory for run in runs if run.directory],
    )
    for message in messages:
        logger.warning("%s", message)
    return table


def _split_names(names: str | Sequence[str]) -> list[str]:
    texts = [names] if isinstance(names, str) else names
    return [name for text in texts for name in split_outside_brackets(text)]


def _is_in(directory: Path | None, candidates: Sequence[Path]) -> bool:
    return directory is not None and directory.resolve() in [path.resolve() for path in candidates]


def _parse_labels(
    results: Results, labels: Mapping[str, str] | str | Sequence[str]
) -> dict[str, str]:
    """Return {method: label}. A `method=label` text is split at its first `=` outside brackets."""
    if isinstance(labels, Mapping):
        return {results.resolve_method(name): text for name, text in labels.items()}
    parsed = {}
    for item in [labels] if isinstance(labels, str) else labels:
        separators = [
            index
            for index, character in enumerate(item)
            if character == "=" and item[:index].count("[") == item[:index].count("]")
        ]
        if not separators:
            raise InputError(f"--label '{item}' must have the form METHOD=LABEL.")
        name = results.resolve_method(item[: separators[0]].strip())
        if name in parsed:
            raise InputError(f"--label names '{name}' twice.")
        parsed[name] = item[separators[0] + 1 :].strip()
    return parsed


def _apply_style(
    results: Results, labels: dict[str, str], width: str | None, title: str | None
) -> None:
    manifest: dict[str, Any] = results.manifest
    if width is not None:
        if width not in WIDTHS:
            raise make_unknown_name_error("width", width, WIDTHS)
        manifest["presentation"] = manifest.get("presentation", {}) | {"width": width}
    if title:
        manifest["title"] = title
    manifest["methods"] = {
        name: entry | {"label": labels[name]} if name in labels else entry
        for name, entry in manifest["methods"].items()
    }
    names = [entry.get("label", name) for name, entry in manifest["methods"].items()]
    if not all(names) or len(set(names)) < len(names):
        raise InputError("--label must give each method a different name, which is not empty.")


def _name_selection(
    results: Results, source: int | None, sex: str | None, has_scores: bool, has_ranking: bool
) -> str:
    """Return the name of a selection's default subdirectory, such as `source-1-by-pesq`."""
    parts = []
    if source is not None:
        parts.append(f"source-{source}")
    if sex is not None:
        parts.append(f"{sex}-sex")
    if has_scores:
        parts += results.manifest["scores"]
    if has_ranking:
        parts.append(f"by-{results.rank_by}")
    return sanitise_filename("-".join(parts))


def _require_nothing_dropped(
    stored: Results, selection: Results, has_scores: bool, has_methods: bool
) -> None:
    """Refuse to write a selection where it would replace, or be widened by, stored results."""
    if find_protocol_differences(stored.manifest["protocol"], selection.manifest["protocol"]):
        raise InputError(
            f"A selection cannot replace the results in {stored.directory} that it is made from."
        )
    for kind, is_selected in {"scores": has_scores, "methods": has_methods}.items():
        others = [name for name in stored.manifest[kind] if name not in selection.manifest[kind]]
        if is_selected and others:
            raise InputError(
                f"{stored.directory} also holds {format_list(others, 4)}, which the selection "
                "drops. Choose another --out, or omit it to get a subdirectory."
            )
