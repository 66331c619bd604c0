"""`vqbench site`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def write_site(
    directory: Annotated[Path, Argument(metavar="DIR", help="Contains results directories.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
) -> None:
    """Write an index page for every results directory below DIR."""
    from vqbench.reports.site import site

    print(f"Written to {site(directory, title=title)}")
