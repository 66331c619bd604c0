"""The commands for users' own audio."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from vqbench.cli.flags import Channel, PluginFiles, split_path_lists
from vqbench.components.spec import split_outside_brackets
from vqbench.defaults import get_fallback, load_defaults
from vqbench.errors import InputError
from vqbench.status import Status

if TYPE_CHECKING:
    from vqbench.separation.score_report import ScoreReport


def train(
    audio: Annotated[
        list[Path], Argument(metavar="AUDIO...", help="Clean files or directories of one source.")
    ],
    out: Annotated[
        list[Path],
        Option(
            metavar="FILE.npz",
            help="The model to write. For a jointly trained method, one for each AUDIO.",
        ),
    ],
    method: Annotated[
        str, Option(metavar="NAME", help="As a leaderboard names it.")
    ] = get_fallback("method"),
    codebook_size: Annotated[int | None, Option(metavar="K", help="Default: the method's.")] = None,
    noise: Annotated[bool, Option("--noise", help="The source is a noise, not a speaker.")] = False,
    rate: Annotated[
        int, Option(metavar="HZ", help="The sample rate that the model works at.")
    ] = load_defaults()["rate"],
    train_minutes: Annotated[
        float, Option(metavar="M", help="The maximum duration of audio to use.")
    ] = load_defaults()["train_minutes"],
    seed: Annotated[int, Option(metavar="N", help="The seed of every random choice.")] = 0,
    channel: Channel = None,
    plugin: PluginFiles = None,
) -> None:
    """Train a model of one speaker or noise, from a few minutes of it."""
    from vqbench.separation import training

    options: dict[str, Any] = {
        "rate": rate,
        "codebook_size": codebook_size,
        "noise": noise,
        "train_minutes": train_minutes,
        "seed": seed,
        "channel": channel,
        "plugin": split_path_lists(plugin),
    }
    if len(out) == 1:
        models = [training.train(audio, method, out[0], **options)]
    else:
        models = training.train_joint(audio, method, out, **options)
    for model, path in zip(models, out, strict=True):
        print(f"Trained {method} on {model.seconds / 60:.1f} minutes. Written to {path}")


def separate(
    mixtures: Annotated[list[Path], Argument(metavar="MIX...", help="Recordings, or directories.")],
    model: Annotated[
        list[Path], Option(metavar="FILE.npz", help="Once for each source, in the outputs' order.")
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="Receives s1/NAME.wav, s2/NAME.wav and so on.")
    ],
    num_speakers: Annotated[
        int | None,
        Option(metavar="N", help="Identify N active speakers among the models. Default: all."),
    ] = None,
    channel: Channel = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Default: all cores.")] = None,
    plugin: PluginFiles = None,
) -> None:
    """Separate recordings of any length, rate and level."""
    from rich.progress import Progress

    from vqbench.separation import inference

    model_paths = split_path_lists(model)

    def print_identified(path: Path, model_indices: list[int]) -> None:
        assignments = [
            f"s{number} = {model_paths[index]}" for number, index in enumerate(model_indices, 1)
        ]
        print(f"{path}: {', '.join(assignments)}")

    with Progress(transient=True, disable=not sys.stdout.isatty()) as progress_bar:
        task = progress_bar.add_task("Separating", total=1)
        written_paths = inference.separate(
            mixtures,
            model_paths,
            out,
            num_speakers=num_speakers,
            channel=channel,
            jobs=jobs,
            plugin=split_path_lists(plugin),
            progress=lambda fraction: progress_bar.update(task, completed=fraction),
            on_identified=print_identified,
        )
    print(f"Wrote {len(written_paths)} files to {out}")


class MultiValueCommand(TyperCommand):
    """Reads `--reference A B` as `--reference A --reference B`, and `--estimate` likewise."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        expanded_args: list[str] = []
        current_flag = ""
        for argument in args:
            if argument.startswith("-"):
                current_flag = argument.partition("=")[0]
            elif (
                current_flag in ("--reference", "--estimate") and expanded_args[-1] != current_flag
            ):
                expanded_args.append(current_flag)
            expanded_args.append(argument)
        return super().parse_args(ctx, expanded_args)


def score(
    reference: Annotated[list[Path], Option(metavar="A B", help="The clean sources.")],
    estimate: Annotated[list[Path], Option(metavar="X Y", help="As many, in any order.")],
    mixture: Annotated[
        Path | None, Option(help="For improvements. Default: the references' sum.")
    ] = None,
    score: Annotated[list[str] | None, Option(metavar="NAME", help="Default: as for run.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    channel: Channel = None,
    plugin: PluginFiles = None,
) -> None:
    """Score files against their references, or directories paired by file name."""
    from vqbench.separation import evaluation

    names = [name for text in score or () for name in split_outside_brackets(text)]
    report = evaluation.build_score_report(
        split_path_lists(reference),
        split_path_lists(estimate),
        names,
        mixture=mixture,
        channel=channel,
        plugin=split_path_lists(plugin),
    )
    if report.lengths_preclude_scoring:
        raise InputError(f"Nothing could be scored. {'. '.join(report.missing[:4])}.")
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        _print_score_table(report)
    for message in (*report.missing, *report.warnings):
        print(message, file=sys.stderr)
    raise typer.Exit(0 if report.status is Status.OK else 1)


def _print_score_table(report: "ScoreReport") -> None:
    source_count = len(next(iter(report.columns.values())))
    rows = [("", [f"source {index + 1}" for index in range(source_count)])]
    if report.permutation:
        rows.append(("estimate", [str(index + 1) for index in report.permutation]))
    for column, items in report.columns.items():
        rows.append(
            (column, ["-" if item.value is None else f"{item.value:.3f}" for item in items])
        )
    label_width = max(len(label) for label, _ in rows)
    for label, cells in rows:
        print(f"{label:{label_width}}", *(f"{cell:>10}" for cell in cells))
    if report.files:
        print(f"Means over the files ({len(report.files)}). --json gives each one.")
