"""The `inspect` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqbench.cli.flags import Channel, PluginFiles, split_path_lists


def inspect_models(
    models: Annotated[list[Path], Argument(metavar="MODEL.npz...", help="Two, with --mixture.")],
    out: Annotated[Path, Option(metavar="DIR", help="Receives figures, arrays and statistics.")],
    mixture: Annotated[
        Path | None, Option(metavar="MIX", help="Also show the decoding of this recording.")
    ] = None,
    start: Annotated[
        float, Option(metavar="SECONDS", help="Where in the mixture the decoding begins.")
    ] = 0,
    seconds: Annotated[float, Option(metavar="S", help="The maximum duration to decode.")] = 10,
    audio: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="Measure usage, distortion and transitions on clean audio. Once for each model.",
        ),
    ] = None,
    channel: Channel = None,
    plugin: PluginFiles = None,
) -> None:
    """Plot a model's codebook, and how two models decode a mixture."""
    from vqbench.inspection.inspector import inspect

    inspection = inspect(
        models,
        out,
        mixture=mixture,
        start=start,
        seconds=seconds,
        audio=audio,
        channel=channel,
        plugin=split_path_lists(plugin),
    )
    for name, statistics in inspection.compute_statistics().items():
        print(f"{name}:", ", ".join(f"{key} {value:.5g}" for key, value in statistics.items()))
    print(f"Written to {out}")
