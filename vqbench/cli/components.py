"""The commands that list, check and scaffold components, and `vqbench cache`."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from vqbench import tags
from vqbench.cli.flags import DisabledPlugins, PluginFiles, split_name_lists, split_path_lists
from vqbench.components.kinds import HOOKS, resolve_kind
from vqbench.components.parameters import find_range, get_parameters


def list_components(
    kind: Annotated[str | None, typer.Argument(help="Such as feature or method.")] = None,
    plugin: PluginFiles = None,
    disable_plugin: DisabledPlugins = None,
) -> None:
    """List the components, their parameters and their providers."""
    from vqbench.components.registry import Registry

    registry = Registry(split_path_lists(plugin), disabled=split_name_lists(disable_plugin))
    for listed_kind in [resolve_kind(kind)] if kind else HOOKS:
        print(f"{listed_kind} ({HOOKS[listed_kind]})")
        for name, entry in registry.entries[listed_kind].items():
            summary = (entry.factory.__doc__ or "").strip().partition("\n")[0]
            print(f"  {name} ({entry.owner})  {summary}".rstrip())
            for label, values in _describe_factory(entry.factory):
                if values:
                    print(f"      {label}: {', '.join(values)}")
        print()


def check_components(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Names or sweeps. Default: all, or all in --plugin."
        ),
    ] = None,
    plugin: PluginFiles = None,
    disable_plugin: DisabledPlugins = None,
) -> None:
    """Check that components meet their contracts."""
    from vqbench.testing import checking

    outcomes = checking.check_components(
        names or (), split_path_lists(plugin), split_name_lists(disable_plugin)
    )
    passed_count = failed_count = 0
    for label, violations in outcomes:
        if violations:
            print(f"FAIL  {label}", *violations, sep="\n        ", flush=True)
            failed_count += 1
        else:
            print(f"ok    {label}", flush=True)
            passed_count += 1
    print(f"{passed_count} passed, {failed_count} failed")
    raise typer.Exit(1 if failed_count else 0)


def create_plugin(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new directory.")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help=f"One of {', '.join(HOOKS)}.")
    ] = "mixing",
) -> None:
    """Write an installable plugin package, with a working component and its tests."""
    from vqbench.testing.scaffold import create_plugin_package

    print(create_plugin_package(directory, kind))


def show_or_clear_cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all but downloaded corpora.")
    ] = False,
) -> None:
    """Show the cache's location and size."""
    from vqbench.runner.cache import CACHE_ENTRY_KINDS, Cache

    cache = Cache.open_default()
    if clear:
        cache.trim(0)
    print(cache.directory)
    total_bytes = 0
    for kind in CACHE_ENTRY_KINDS:
        sizes = [entry.size_bytes for entry in cache.list_entries(kind)]
        total_bytes += sum(sizes)
        print(f"  {kind:10} {len(sizes):7} files {sum(sizes) / 1e6:9.1f} MB")
    print(
        f"{total_bytes / 1e6:.1f} MB of at most {cache.limit_bytes / 1e9:g} GB (VQBENCH_CACHE_GB)"
    )


def _describe_factory(factory: Callable[..., Any]) -> Iterator[tuple[str, list[str]]]:
    parameters = get_parameters(factory).values()
    # An empty default means that another component supplies the value.
    yield "parameters", [_format_parameter(item) for item in parameters if item.default != ""]
    for label, read_tags in (("needs", tags.get_needed_tags), ("provides", tags.get_provided_tags)):
        # A property has no value here, because `factory` is not instantiated.
        if not isinstance(getattr(factory, label, None), property):
            yield label, sorted(read_tags(factory))


def _format_parameter(parameter: inspect.Parameter) -> str:
    text = parameter.name
    if parameter.default is not inspect.Parameter.empty:
        text += f"={parameter.default}"
    if value_range := find_range(parameter.annotation):
        text += f" ({value_range})"
    return text
