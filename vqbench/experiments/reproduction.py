"""`vqbench reproduce`: a paper's experiment, and a verdict on each of its claims."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqbench.components.registry import Registry
from vqbench.components.spec import parse_spec
from vqbench.config.loading import validate_flags
from vqbench.errors import InputError, PluginError, wrap_plugin_errors
from vqbench.experiments.claims import (
    ChecksManifest,
    Claim,
    Reproduction,
    RunsExperiment,
    format_claimed_range,
    format_measurement,
)
from vqbench.experiments.execution import DEFAULT_PARENT_DIRECTORY, run_series
from vqbench.experiments.requests import PathLike, resolve_requests
from vqbench.experiments.series import Series
from vqbench.files import require_writable, sanitise_filename, write_text
from vqbench.reports.html import write_claims_page
from vqbench.reports.labels import format_corpus_title
from vqbench.reports.markdown import escape
from vqbench.reports.text_content import list_notes
from vqbench.reports.writer import rebuild_reports
from vqbench.results.ownership import stage_files
from vqbench.results.results import Results
from vqbench.runner.execution import ProgressCallback

SETUP_FLAGS = ("out", "plugin", "disable_plugin")


@dataclass(frozen=True)
class ReproductionOutcome:
    claims: list[Claim]
    directory: Path
    results: Results | None
    """None if the reproduction runs no experiment."""
    failed: bool


def reproduce(
    name: str,
    corpus: PathLike | None = None,
    *,
    on_progress: ProgressCallback | None = None,
    **flags: Any,
) -> ReproductionOutcome:
    """Run the reproduction `name`, and write its figures and `claims.md`.

    `corpus` and `flags` are those of `run`, and override the paper's experiment. `on_progress`
    receives a stage's name, and its completed and total numbers of tasks.

    Raises:
        InputError: The request is invalid, or would measure none of the claims.
        PluginError: The reproduction raised an exception, or did not return claims.
    """
    spec = parse_spec(name)
    setup = validate_flags({key: flags.get(key) for key in SETUP_FLAGS})
    registry = Registry(setup.get("plugin", ()), disabled=setup.get("disable_plugin", ()))
    reproduction = registry.build("reproduction", spec)
    results, has_failures = None, False
    if isinstance(reproduction, RunsExperiment) and reproduction.experiment:
        series = Series(resolve_requests(corpus, reproduction.experiment, flags))
        _require_measurable(spec.name, reproduction, series)
        outcome = run_series(series, spec.name, on_progress)
        results, has_failures = outcome.results[0], outcome.has_failures
        directory = outcome.directory
    else:
        for key, value in validate_flags({"corpus": corpus, **flags}).items():
            if key not in (*SETUP_FLAGS, "overwrite") and (key, value) != ("jobs", 1):
                raise InputError(f"{spec.name} runs no experiment, so it takes no {key}.")
        default_directory = DEFAULT_PARENT_DIRECTORY / sanitise_filename(spec.name)
        directory = Path(setup.get("out", default_directory)).expanduser()
        require_writable(directory)

    with stage_files(directory, results.rows if results else ()) as staging_directory:
        claims = _collect_claims(spec.name, reproduction, results, staging_directory)
        _write_claims(str(spec), claims, results, staging_directory)
    if results:
        rebuild_reports(directory)  # The page shows the claims.
    else:
        write_claims_page(directory)
    return ReproductionOutcome(claims, directory, results, has_failures)


def _require_measurable(name: str, reproduction: object, series: Series) -> None:
    if len(series.groups) > 1:
        raise InputError(f"The experiment of {name} has several protocols; it must have one.")
    manifest = series.groups[0].combined_manifest
    if isinstance(reproduction, ChecksManifest) and (missing := reproduction.lacks(manifest)):
        raise InputError(
            f"{name} could measure none of its claims, as this run lacks {missing}. Leave out "
            "the flags that change the paper's scores or methods, or use `vqbench run`."
        )


def _collect_claims(
    name: str, reproduction: Reproduction, results: Results | None, directory: Path
) -> list[Claim]:
    with wrap_plugin_errors(f"The conclude of {name}"):
        claims = reproduction.conclude(results, directory)
    if not isinstance(claims, list | tuple) or not all(isinstance(item, Claim) for item in claims):
        raise PluginError(f"The conclude of {name} must return a list of vqbench.Claim.")
    return list(claims)


def _write_claims(name: str, claims: list[Claim], results: Results | None, directory: Path) -> None:
    """Write `claims.md`, and `claims.json`, which also lists the files that `conclude` wrote."""
    records = [
        {
            "statement": claim.statement,
            "measure": claim.measure,
            "claimed": format_claimed_range(claim),
            "measured": format_measurement(claim),
            "verdict": claim.verdict,
        }
        for claim in claims
    ]
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    files = [path.relative_to(directory).as_posix() for path in paths]
    content = {"name": name, "claims": records, "files": files}
    write_text(directory / "claims.json", json.dumps(content, indent=1, ensure_ascii=False) + "\n")

    lines = [f"# Claims: {escape(name)}", ""]
    if results is not None:
        sentences = [f"On {format_corpus_title(results)}."]
        sentences += list_notes(results)
        if results.units.these_speakers_only:
            sentences.append("The intervals are over mixtures, and apply to these speakers only.")
        lines += [escape(" ".join(sentences)), ""]
    lines += [
        "A claim holds if the whole 95% interval lies in the claimed range, and does not hold if "
        "none of it does. Otherwise it is undecided.",
        "",
        "| Claim | Measure | Claimed | Measured (95% interval) | Verdict |",
        "| :-- | :-- | :-- | --: | :-- |",
    ]
    lines += [f"| {' | '.join(map(escape, record.values()))} |" for record in records]
    write_text(directory / "claims.md", "\n".join(lines) + "\n")
