"""The style of all figures: they are readable in greyscale, and are saved as PDF and PNG."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vqbench.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, GREY, FAINT = "#111111", "#707070", "#e6e6e6"
MARKERS = "os^DvPX*"
COLUMN_INCHES = 3.45
"""Just under the width of one column of an IEEE paper, 3.5 inches."""
_DASHES = ["-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5))]
_RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.handlelength": 3.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # Publishers reject matplotlib's default, Type 3.
    "text.parse_math": False,  # A name with dollar signs stays text.
}


def get_line_style(index: int) -> dict[str, Any]:
    """Return keywords for `plot` or `errorbar` that distinguish series `index` without colour."""
    colour = INK if index // 4 % 2 == 0 else GREY
    return {
        "color": colour,
        "linestyle": _DASHES[index % 4],
        "marker": MARKERS[index % len(MARKERS)],
        "markerfacecolor": "white" if (index + index // 8) % 2 else colour,
    }


@contextmanager
def create_figure(
    stem: Path, *, width: float = 5.0, height: float = 3.2, exact_size: bool = False
) -> Iterator["Figure"]:
    """Yield a matplotlib figure, then save it as `<stem>.pdf` and `<stem>.png`.

    Args:
        stem: the output path without a suffix.
        width: the figure's width in inches.
        height: its height in inches.
        exact_size: fit the content into that size. By default the saved page grows to hold
            whatever is outside the figure, such as long labels or a legend below the axes.
    """
    from matplotlib import style
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    with style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((width, height), dpi=200, layout="constrained" if exact_size else None)
        FigureCanvasAgg(figure)
        yield figure
        bounds = None if exact_size else figure.get_tightbbox().padded(0.08)
        for suffix, metadata in {"pdf": {"CreationDate": None}, "png": {}}.items():
            with write_atomically(stem.with_name(f"{stem.name}.{suffix}")) as path:
                figure.savefig(path, bbox_inches=bounds, metadata=metadata)
