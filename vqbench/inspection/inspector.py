"""Inspecting trained models, and writing the figures, arrays and statistics."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import resample
from vqbench.codebooks.combination import build_method
from vqbench.codebooks.method import CodebookMethod
from vqbench.codebooks.tracing import Inspectable
from vqbench.components.registry import Registry
from vqbench.components.validation import Range, validate_value
from vqbench.corpus.training_audio import load_training_audio
from vqbench.defaults import load_defaults
from vqbench.errors import InputError, make_unknown_name_error, wrap_plugin_errors
from vqbench.files import lock_directory, require_writable, write_text
from vqbench.inspection.figures import (
    OPTIONAL_FIGURES,
    PAGE_WIDTH_INCHES,
    FigurePlan,
    draw_decoding,
    plan_codebook_figures,
)
from vqbench.inspection.summaries import (
    CodebookSummary,
    DecodingSummary,
    measure_codebook,
    summarise_codebook,
    summarise_decoding,
)
from vqbench.reports.style import create_figure
from vqbench.results.ownership import OwnershipRecord, stage_files
from vqbench.separation.arguments import PathLike, ensure_list
from vqbench.separation.inference import open_recording
from vqbench.separation.recording import Recording
from vqbench.separation.separator import Separator
from vqbench.separation.source_model import SourceModel, load_models

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MIN_SECONDS, MAX_SECONDS = 0.1, 120
DECODING_NAME = "decoding"


@dataclass(frozen=True)
class Inspection:
    """What `inspect` returns: arrays, and the figures and statistics of them."""

    codebooks: list[CodebookSummary]
    """One for each model."""
    decoding: DecodingSummary | None = None
    """None without a mixture."""

    @property
    def figure_names(self) -> list[str]:
        """The names that `plot` accepts, such as `alice-codevectors` and `decoding`."""
        return list(self._plan_figures())

    def plot(self, name: str) -> "Figure":
        """Return a new matplotlib figure. Raises `InputError` if `name` is unknown."""
        from matplotlib.figure import Figure

        plans = self._plan_figures()
        if name not in plans:
            raise make_unknown_name_error("figure", name, plans)
        figure = Figure(figsize=(plans[name].width, plans[name].height), layout="constrained")
        plans[name].draw(figure)
        return figure

    def compute_statistics(self) -> dict[str, dict[str, float]]:
        """Return the scalar statistics of each codebook, by name, and of the `decoding`."""
        return {name: summary.compute_statistics() for name, summary in self._summaries.items()}

    def save(self, output_directory: PathLike) -> None:
        """Write each figure as PDF and PNG, with `NAME-arrays.npz` and `NAME-statistics.json`.

        They replace an earlier inspection's files of those names. A user's file of such a name is
        first copied to `previous/`.
        """
        directory, plans = Path(output_directory), self._plan_figures()
        with stage_files(directory) as staging_directory:
            for name, summary in self._summaries.items():
                arrays: dict[str, Any] = {
                    key: value
                    for key, value in vars(summary).items()
                    if isinstance(value, np.ndarray)
                }
                np.savez_compressed(staging_directory / f"{name}-arrays.npz", **arrays)
                statistics_text = json.dumps(summary.compute_statistics(), indent=2) + "\n"
                write_text(staging_directory / f"{name}-statistics.json", statistics_text)
            for name, plan in plans.items():
                with create_figure(
                    staging_directory / name, width=plan.width, height=plan.height, exact_size=True
                ) as figure:
                    plan.draw(figure)
        # An earlier model of the same name may have had figures that this one lacks.
        stale_stems = {
            f"{codebook.name}-{name}" for codebook in self.codebooks for name in OPTIONAL_FIGURES
        }.difference(plans)
        with lock_directory(directory):
            record = OwnershipRecord(directory)
            record.delete_files(lambda file_name, _: file_name.rpartition(".")[0] in stale_stems)
            record.save()

    @property
    def _summaries(self) -> dict[str, CodebookSummary | DecodingSummary]:
        decodings = {} if self.decoding is None else {DECODING_NAME: self.decoding}
        return {**{codebook.name: codebook for codebook in self.codebooks}, **decodings}

    def _plan_figures(self) -> dict[str, FigurePlan]:
        plans = {
            f"{codebook.name}-{name}": plan
            for codebook in self.codebooks
            for name, plan in plan_codebook_figures(codebook).items()
        }
        if self.decoding is not None:
            draw = partial(draw_decoding, self.decoding, self.codebooks)
            plans[DECODING_NAME] = FigurePlan(draw, PAGE_WIDTH_INCHES, 7)
        return plans


def inspect(
    models: SourceModel | PathLike | Sequence[SourceModel | PathLike],
    out: PathLike | None = None,
    *,
    mixture: Array | PathLike | None = None,
    rate: int | None = None,
    start: float = 0,
    seconds: float = 10,
    audio: Any = None,
    channel: int | None = None,
    method: Any = None,
    plugin: Sequence[PathLike] = (),
) -> Inspection:
    """Describe the codebooks of `models` and, with a `mixture`, how two of them decode it.

    Args:
        models: Model files, or results of `train`, of any codebook method.
        out: The directory to write the figures, arrays and statistics to.
        mixture: A file, or an array at `rate` Hz.
        rate: The sample rate of a `mixture` that is an array.
        start: The time in the mixture, in seconds, at which the decoding begins.
        seconds: The maximum duration to decode.
        audio: For each model, clean audio as `train` accepts it. Usage, distortion and transitions
            are then measured on it, instead of being read from the model.
        channel: The channel to read from multichannel audio, counted from 1.
        method: The method object that the models were trained with, if no plugin registers it.
        plugin: Plugin files to load.

    Raises:
        InputError: A model has no codebook, or a mixture is given without two matching models.
        PluginError: The method raised an exception or broke its contract.
    """
    start = validate_value("start", start, Annotated[float, Range(0)])
    seconds = validate_value("seconds", seconds, Annotated[float, Range(MIN_SECONDS, MAX_SECONDS)])
    if out is not None:
        require_writable(Path(out))
    registry = Registry(ensure_list(plugin))
    source_models = load_models(models, registry, method)
    audio_inputs = [None] * len(source_models) if audio is None else ensure_list(audio)
    if len(audio_inputs) != len(source_models):
        raise InputError(
            f"Give --audio once for each of the {len(source_models)} models, "
            f"not {len(audio_inputs)} times."
        )
    if mixture is not None and len(source_models) != 2:
        raise InputError(f"--mixture needs two models, not {len(source_models)}.")
    codebooks = [
        _inspect_codebook(name, model, registry, audio_input, channel)
        for name, model, audio_input in zip(
            _choose_names(source_models), source_models, audio_inputs, strict=True
        )
    ]
    decoding = None
    if mixture is not None:
        separator = Separator(source_models, registry)
        excerpt = _read_excerpt(
            open_recording(mixture, rate, channel), start, seconds, separator.rate
        )
        with wrap_plugin_errors(separator.name):
            decoding = summarise_decoding(separator.method, source_models, excerpt, start)
    inspection = Inspection(codebooks, decoding)
    if out is not None:
        inspection.save(out)
    return inspection


def _choose_names(models: Sequence[SourceModel]) -> list[str]:
    """Name the models by their files' stems, or by their positions if those are not distinct."""
    stems = [model.path.stem for model in models if model.path]
    if len({stem.casefold() for stem in stems} - {DECODING_NAME}) == len(models):
        return stems
    return [f"model{number}" for number in range(1, len(models) + 1)]


def _inspect_codebook(
    name: str, model: SourceModel, registry: Registry, audio: Any, channel: int | None
) -> CodebookSummary:
    method = build_method(registry, model.method).method
    if not isinstance(method, Inspectable):
        raise InputError(f"{model.path or name} is a model of {model.name}, which has no codebook.")
    with wrap_plugin_errors(model.name):
        summary = summarise_codebook(name, method, model)
    if audio is None:
        figure_names = plan_codebook_figures(summary)
        absent_names = [name for name in OPTIONAL_FIGURES if name not in figure_names]
        if absent_names and isinstance(method, CodebookMethod):
            logger.warning(
                "%s stores no %s. Give --audio with clean audio to measure that.",
                name,
                " or ".join(absent_names),
            )
        return summary
    if not isinstance(method, CodebookMethod):
        raise InputError(
            f"--audio needs a method that is made of slots, which {model.name} is not."
        )
    minutes = load_defaults()["train_minutes"]
    utterances = load_training_audio(
        ensure_list(audio), rate=model.rate, train_minutes=minutes, channel=channel
    )
    with wrap_plugin_errors(model.name):
        return measure_codebook(summary, method, utterances)


def _read_excerpt(recording: Recording, start: float, seconds: float, model_rate: int) -> Array:
    """Return up to `seconds` from `start`, resampled to `model_rate` Hz."""
    duration = recording.sample_count / recording.rate
    if start + MIN_SECONDS > duration:
        raise InputError(f"--start is {start:g} s, but the mixture lasts only {duration:.2f} s.")
    if start + seconds < duration:
        logger.warning(
            "Decoding %g to %g s of the mixture's %.1f s. See --start and --seconds.",
            start,
            start + seconds,
            duration,
        )
    blocks = list(islice(recording.iterate_blocks(1), int(start), math.ceil(start + seconds)))
    excerpt = np.concatenate(blocks)[round(start % 1 * recording.rate) :][
        : round(seconds * recording.rate)
    ]
    if not np.ptp(excerpt):
        raise InputError(f"The mixture is silent from {start:g} to {start + seconds:g} s.")
    return resample(excerpt, recording.rate, model_rate)
