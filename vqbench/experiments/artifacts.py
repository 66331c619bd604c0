"""The files that a run stores beside its scores: plugin copies, audio and models."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from vqbench import tags
from vqbench.arrays import Array
from vqbench.corpus.generated_files import write_generated_audio
from vqbench.corpus.rendering import render_mixture
from vqbench.files import compute_digest, sanitise_filename
from vqbench.results.ownership import stage_files
from vqbench.results.row_key import RowKey
from vqbench.runner.execution import Execution, TrainedModel
from vqbench.runner.external_systems import format_file_stem, get_source_directory
from vqbench.runner.jobs import Trial
from vqbench.runner.plan import Plan
from vqbench.separation.source_model import JointPosition, save_method_model

PluginContents = Mapping[Path, Mapping[Path, bytes]]
"""For each plugin file, the content of it and of the files that it uses, by relative path."""


def get_plugin_copy_paths(plugins: PluginContents) -> dict[Path, Path]:
    """Return the path of each plugin file's copy, relative to the results directory.

    The directory's name has a digest of the content, so that each run keeps its own version.
    Plugins from one directory stay together, since they may import the same helper modules.
    """
    digests: dict[Path, dict[str, str]] = defaultdict(dict)
    for file, contents in plugins.items():
        for path, content in contents.items():
            digests[file.parent][path.as_posix()] = hashlib.sha256(content).hexdigest()
    return {
        file: Path("plugins", compute_digest(digests[file.parent])[:8], file.name)
        for file in plugins
    }


def save_plugins(plugins: PluginContents, directory: Path) -> None:
    if not plugins:
        return
    with stage_files(directory, ()) as staging_directory:
        for file, copy_path in get_plugin_copy_paths(plugins).items():
            for relative_path, content in plugins[file].items():
                path = staging_directory / copy_path.parent / relative_path
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)


def save_audio(plan: Plan, execution: Execution, directory: Path) -> None:
    """Write every mixture, source and estimate, in directories that `vqbench score` can pair."""
    with stage_files(directory, ()) as staging_directory:
        root = staging_directory / "audio"
        for mixture in plan.design.mixtures:
            for condition in plan.experiment.conditions:
                rendered = render_mixture(mixture, condition)
                name = f"{format_file_stem(mixture, condition)}.wav"
                write_generated_audio(root / "mix" / name, rendered.mixture, mixture.rate)
                _write_sources(root, name, rendered.sources, mixture.rate)

    trials_by_row: dict[RowKey, list[Trial]] = defaultdict(list)
    for trial in plan.trials:
        trials_by_row[_get_row_key(trial)].append(trial)
    for row_key, trials in trials_by_row.items():
        with stage_files(directory, [row_key]) as staging_directory:
            root = (
                staging_directory / "audio" / row_key.scenario / sanitise_filename(row_key.method)
            )
            for trial in trials:
                if (estimates := execution.load_estimates(trial)) is not None:
                    variant = _get_variant_path(
                        plan, trial.train_seed, trial.condition.train_minutes
                    )
                    name = f"{format_file_stem(trial.mixture, trial.condition)}.wav"
                    _write_sources(root / variant, name, estimates, trial.mixture.rate)


def save_models(plan: Plan, execution: Execution, directory: Path) -> None:
    """Write `models/METHOD/SOURCE.npz`. An oracle has none, since `separate` cannot use it."""
    models_by_method: dict[str, list[TrainedModel]] = defaultdict(list)
    for model in execution.iterate_models():
        if not tags.is_oracle(plan.grid.entries[model.method].instance.method):
            models_by_method[model.method].append(model)
    row_keys = {_get_row_key(trial) for trial in plan.trials}
    for method, models in models_by_method.items():
        with stage_files(directory, [key for key in row_keys if key.method == method]) as staging:
            paths = [_get_model_path(plan, model) for model in models]
            has_collisions = len(set(paths)) < len(paths)
            for model, path in zip(models, paths, strict=True):
                joint = JointPosition(*model.joint) if model.joint else None
                if joint and has_collisions:  # A source has one model for each of its groups.
                    group_directory = path.parent / f"group-{joint.training_id[:8]}"
                    path = group_directory / f"{joint.source_index + 1}-{path.name}"
                save_method_model(
                    staging / path,
                    plan.registry,
                    model.spec,
                    model.arrays,
                    rate=model.rate,
                    seconds=model.seconds,
                    noise=model.noise,
                    joint=joint,
                )


def _get_model_path(plan: Plan, model: TrainedModel) -> Path:
    path = Path("models", sanitise_filename(model.method))
    path /= _get_variant_path(plan, model.train_seed, model.train_minutes)
    if model.fold is not None:
        path /= f"fold-{model.fold}"
    if model.noise:
        path /= "noise"
    return path / f"{sanitise_filename(model.source)}.npz"


def _get_row_key(trial: Trial) -> RowKey:
    return RowKey(trial.method, trial.scenario, trial.condition)


def _get_variant_path(plan: Plan, train_seed: int, train_minutes: float | None) -> Path:
    """Return the subdirectories for less than the most training audio, and for a later seed."""
    path = Path()
    if train_minutes not in (None, plan.experiment.max_train_minutes):
        path /= f"{train_minutes:g}-minutes"
    if train_seed != plan.experiment.train_seeds[0]:
        path /= f"seed-{train_seed}"
    return path


def _write_sources(root: Path, file_name: str, signals: Array, rate: int) -> None:
    for source_index, signal in enumerate(signals):
        write_generated_audio(root / get_source_directory(source_index) / file_name, signal, rate)
