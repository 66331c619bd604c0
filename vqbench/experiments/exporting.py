"""`vqbench export`: an experiment's training audio and mixtures, for an external system."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from vqbench.conditions import Condition
from vqbench.config import Experiment, serialise_experiment
from vqbench.config.paths import UNRECORDED_FLAGS
from vqbench.corpus.design import Design
from vqbench.corpus.generated_files import EXPORT_HEADER, write_generated_audio
from vqbench.corpus.rendering import render_mixture
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.training import TrainingSpec
from vqbench.errors import InputError
from vqbench.experiments.designs import DesignedExperiment, build_design
from vqbench.experiments.requests import SELECTION_FLAGS, PathLike, resolve_requests
from vqbench.experiments.series import get_shared_output_directory, require_joinable
from vqbench.files import compute_digest, require_writable, sanitise_filename, write_text
from vqbench.results.ownership import stage_files
from vqbench.results.score_table import format_csv
from vqbench.results.storage import EXPERIMENT
from vqbench.runner.external_systems import format_file_stem, get_source_directory
from vqbench.scoring import choose_scorers


def export(
    corpus: PathLike | None = None, *, experiment: PathLike | None = None, **flags: Any
) -> Path:
    """Write `mix/`, `train/`, `mixtures.csv` and `experiment.toml` to `out`, and return `out`.

    The clean test sources are not written, so that they cannot reach the external system's
    training. The arguments are those of `run` that choose the mixtures and the conditions.

    Raises:
        InputError: The request is invalid, or `out` holds anything but this same export.
    """
    for name in (*SELECTION_FLAGS, *UNRECORDED_FLAGS, "tune"):
        if name != "out" and flags.get(name):
            raise InputError(f"{name} has no effect on export, which runs no method.")
    requests = resolve_requests(corpus, experiment, flags)
    directory = get_shared_output_directory([request.experiment for request in requests])
    if not directory:
        raise InputError("export requires an output directory: --out DIR.")
    require_writable(directory)
    runs = []
    for request in requests:
        settings, registry = request.experiment, request.registry
        scorers, _ = choose_scorers(registry, settings.score, settings.rate)
        runs.append(build_design(settings, registry, scorers, needs_training=False))
    require_joinable(
        {
            number: {"protocol": run.design.protocol, "methods": {}, "scores": {}}
            for number, run in enumerate(runs, 1)
        }
    )
    scenario, *other_scenarios = {name for run in runs for name in run.experiment.scenario}
    if other_scenarios:
        raise InputError("Export one --scenario at a time, each to its own directory.")
    design = runs[0].design
    if scenario not in design.scenarios and not design.as_published:
        design.validate_scenario(scenario)

    header = f"{EXPORT_HEADER}{compute_digest(design.protocol)}\n"
    experiment_text = header + tomli_w.dumps(_create_experiment_table(runs, directory))
    _require_empty_or_same(directory, experiment_text)
    conditions = list({item: None for run in runs for item in run.experiment.conditions})
    with stage_files(directory, ()) as staging_directory:
        rows = list(_write_audio(design, scenario, conditions, staging_directory))
        table = pd.DataFrame(rows)
        unused_columns = [name for name in table.columns[2:] if table[name].isna().all()]
        write_text(
            staging_directory / "mixtures.csv", format_csv(table.drop(columns=unused_columns))
        )
        write_text(staging_directory / EXPERIMENT, experiment_text)
    return directory


def _create_experiment_table(runs: list[DesignedExperiment], directory: Path) -> dict[str, Any]:
    """Return the runs without their methods, so that `--estimates` selects the only row."""
    no_methods: dict[str, Any] = {**dict.fromkeys(SELECTION_FLAGS, ()), "gain": (), "tune": False}
    tables: list[dict[str, Any]] = []
    for run in runs:
        settings: Experiment = replace(run.experiment, requires=(), **no_methods)
        table = serialise_experiment(settings, directory, is_corpus_path=run.is_corpus_path)
        if table not in tables:
            tables.append(table)
    return tables[0] if len(tables) == 1 else {"runs": tables}


def _require_empty_or_same(directory: Path, experiment_text: str) -> None:
    """Refuse other content, since training files of another split would leak the test audio."""
    path = directory / EXPERIMENT
    if path.is_file() and path.read_text(encoding="utf-8", errors="replace") == experiment_text:
        return
    if any(not entry.name.startswith(".") for entry in directory.glob("*")):
        raise InputError(f"{directory} is not empty. Export to a new directory.")


def _write_audio(
    design: Design, scenario: str, conditions: list[Condition], root: Path
) -> Iterator[dict[str, Any]]:
    """Write each mixture and its training audio, and yield its row of `mixtures.csv`."""
    written_paths: set[Path] = set()
    for mixture in design.mixtures:
        for condition in conditions:
            name = f"mix/{format_file_stem(mixture, condition, scenario)}.wav"
            if (mixture_path := root / name) not in written_paths:
                audio = render_mixture(mixture, condition).mixture
                write_generated_audio(mixture_path, audio, mixture.rate)
                written_paths.add(mixture_path)
            row: dict[str, Any] = {"mixture": name, "ssr_db": condition.ssr_db}
            for column, specs in _get_training_columns(
                design, mixture, scenario, condition
            ).items():
                paths = [_get_training_path(spec, condition) for spec in specs]
                row[column] = ";".join(path.as_posix() for path in paths)
                for spec, path in zip(specs, paths, strict=True):
                    if path not in written_paths:
                        written_paths.add(path)
                        for index, audio in enumerate(spec.load()):
                            write_generated_audio(root / path / f"{index:05}.wav", audio, spec.rate)
            yield row | asdict(condition)


def _get_training_columns(
    design: Design, mixture: MixtureSpec, scenario: str, condition: Condition
) -> dict[str, list[TrainingSpec]]:
    """Return the training sets that the scenario provides, by column of `mixtures.csv`."""
    if scenario not in design.scenarios:
        return {}
    specs = design.get_training_specs(mixture, scenario, condition.train_minutes)
    if scenario == "closed-set":  # The columns must not reveal which speakers are active.
        candidates = design.get_candidate_specs(mixture, condition.train_minutes)
        columns = {"train_candidates": list(candidates)}
        if mixture.noise:
            columns["train_noise"] = [specs[-1]]
        return columns
    return {f"train_{get_source_directory(index)}": [spec] for index, spec in enumerate(specs)}


def _get_training_path(spec: TrainingSpec, condition: Condition) -> Path:
    path = Path("train")
    if condition.train_minutes is not None:
        path /= f"{condition.train_minutes:g}-minutes"
    if spec.fold is not None:
        path /= f"fold-{spec.fold}"
    if spec.noise:
        path /= "noise"
    return path / sanitise_filename(spec.name)
