"""The options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vqbench.components.spec import split_outside_brackets
from vqbench.config import FLAGS, Panel
from vqbench.defaults import load_defaults

Command = Callable[..., None]
PluginFiles = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help=FLAGS["plugin"].help)
]
DisabledPlugins = Annotated[
    list[str] | None,
    typer.Option("--disable-plugin", metavar="NAME", help=FLAGS["disable_plugin"].help),
]
Channel = Annotated[
    int | None, typer.Option("--channel", min=1, metavar="N", help=FLAGS["channel"].help)
]


def add_experiment_flags(
    *panels: Panel, extra_flags: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Replace a command's `**flags` by the corpus argument and the options of `panels`.

    With no `panels`, all options are added. Values stay text, which `load_experiments` validates.
    """

    selected_panels = {Panel.ARGUMENT, *panels} if panels else set(Panel) - {Panel.FILE_ONLY}

    def decorate(command: Command) -> Command:
        parameters = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        parameters += [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=_create_annotation(name),
            )
            for name, flag in FLAGS.items()
            if flag.panel in selected_panels or name in extra_flags
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def split_path_lists(paths: list[Path] | None) -> list[Path]:
    """Split each path at commas, unless a file of that name exists."""
    parts = [[path] if path.exists() else map(Path, str(path).split(",")) for path in paths or ()]
    return [path for part in parts for path in part]


def split_name_lists(texts: list[str] | None) -> list[str]:
    """Split each text at the commas outside brackets."""
    return [name for text in texts or () for name in split_outside_brackets(text)]


def _create_annotation(name: str) -> Any:
    flag, default = FLAGS[name], load_defaults().get(name)
    help_text = flag.help
    if default is not None:
        items = default if isinstance(default, list) else [default]
        help_text += f" Default: {','.join(map(str, items))}."
    if flag.panel is Panel.ARGUMENT:
        return Annotated[str | None, typer.Argument(metavar="[CORPUS]", help=help_text)]
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar=flag.metavar or None,
        help=help_text,
        rich_help_panel=flag.panel,
    )
    if flag.item_type is bool:
        return Annotated[bool | None, option]
    # A repeated --noise reaches `load_experiments`, whose message says how to give several noises.
    if flag.is_list or name == "noise":
        return Annotated[list[str] | None, option]
    return Annotated[str | None, option]
