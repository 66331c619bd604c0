"""`vqbench site`: an index page for all results directories below one directory."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vqbench.errors import InputError
from vqbench.files import require_writable, write_text
from vqbench.reports import html
from vqbench.reports.writer import rebuild_reports
from vqbench.results.ownership import OwnershipRecord, stage_files
from vqbench.results.results import Results
from vqbench.results.storage import MANIFEST, SCORES, has_results

SUMMARY_FIGURE = "figures/conditions.png"


@dataclass(frozen=True)
class SiteEntry:
    """One page of the site. `name` is its directory's POSIX path below the site's directory."""

    name: str
    title: str
    description: str

    @property
    def href(self) -> str:
        return f"{self.name}/{html.PAGE}"


def site(directory: str | os.PathLike[str], *, title: str | None = None) -> Path:
    """Write an index page for every results directory below `directory`, and return its path.

    Each directory's reports are rebuilt, so that its page links to the index and its neighbours.

    Args:
        directory: the directory that contains the results directories, at any depth.
        title: the index page's heading. Default: "Results".

    Raises:
        InputError: if `directory` has no results below it, holds results itself, or has an
            `index.html` that vqbench did not write.
    """
    root = Path(directory).expanduser()
    entries = [_describe_directory(root, path) for path in _find_result_directories(root)]
    _validate_root(root, entries)
    for entry, previous, following in zip(
        entries, [None, *entries], [*entries[1:], None], strict=False
    ):
        _link_page(root, entry, {"prev": previous, "next": following})

    parent_names = dict.fromkeys(posixpath.dirname(entry.name) for entry in entries)
    figure_names = [posixpath.join(name, SUMMARY_FIGURE) for name in parent_names]
    page = html.render_template(
        "site.html",
        title=title or "Results",
        site=None,
        entries=entries,
        summary_stems=[
            name.removesuffix(".png") for name in figure_names if (root / name).exists()
        ],
    )
    with stage_files(root) as staging_directory:
        write_text(staging_directory / html.PAGE, page)
    return root / html.PAGE


def _find_result_directories(root: Path) -> Iterator[Path]:
    """Yield the directories below `root` with scores or claims, except backups and hidden ones."""
    for parent, child_names, file_names in os.walk(root):
        has_page = {MANIFEST, SCORES} <= set(file_names) or html.CLAIMS in file_names
        child_names[:] = [
            name
            for name in sorted(child_names)
            if not name.startswith(".") and not (has_page and name == "previous")
        ]
        if has_page and Path(parent) != root:
            yield Path(parent)


def _validate_root(root: Path, entries: list[SiteEntry]) -> None:
    if has_results(root) or (root / html.CLAIMS).exists():
        raise InputError(f"{root} is a results directory, with its own page. Give its parent.")
    if not entries:
        raise InputError(f"There is no results directory below {root}.")
    require_writable(root)
    if (root / html.PAGE).exists() and not OwnershipRecord(root).is_unmodified(html.PAGE):
        raise InputError(f"{root / html.PAGE} was not written by `vqbench site`. Move it first.")


def _describe_directory(root: Path, directory: Path) -> SiteEntry:
    results = Results.read(directory) if has_results(directory) else None
    reproduction = html.read_attachment(directory, html.CLAIMS)
    parts = [html.describe_results(results)] if results else []
    if reproduction:
        verdict_counts = Counter(claim["verdict"] for claim in reproduction["claims"])
        parts += [f"{verdict}: {count}" for verdict, count in sorted(verdict_counts.items())]
    name = directory.relative_to(root).as_posix()
    return SiteEntry(name, html.format_page_title(results, reproduction), " · ".join(parts))


def _link_page(root: Path, entry: SiteEntry, neighbours: dict[str, SiteEntry | None]) -> None:
    """Store the links of one page, and write the page again."""
    to_root = "../" * len(entry.name.split("/"))
    links: dict[str, object] = {"index": to_root + html.PAGE}
    for relation, neighbour in neighbours.items():
        links[relation] = neighbour and {"href": to_root + neighbour.href, "title": neighbour.title}
    directory = root / entry.name
    with stage_files(directory) as staging_directory:
        write_text(staging_directory / html.SITE_LINKS, json.dumps(links, indent=1))
    if has_results(directory):
        rebuild_reports(directory)
    else:
        html.write_claims_page(directory)
