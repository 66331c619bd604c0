"""Drawing a codebook or a decoding on a matplotlib figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vqbench.arrays import Array
from vqbench.inspection.summaries import CodebookSummary, DecodingSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLUMN_WIDTH_INCHES, PAGE_WIDTH_INCHES = 3.3, 6.9
DYNAMIC_RANGE_DB = 70
MIN_TRANSITION_PROBABILITY = 1e-4
MAX_TRANSITION_PIXELS = 256
CELL_AXIS_LABEL = "Codevector, by level"
OPTIONAL_FIGURES = ("usage", "distortion", "transitions")
SOURCE_COLOURS = ("#0072b2", "#d55e00")


@dataclass(frozen=True)
class FigurePlan:
    """A drawing function, and the size of its figure in inches."""

    draw: Callable[["Figure"], None]
    width: float
    height: float


def plan_codebook_figures(codebook: CodebookSummary) -> dict[str, FigurePlan]:
    """Return a plan, by figure name, for each array that `codebook` has."""
    plans = {
        "codevectors": FigurePlan(partial(draw_codevectors, codebook), COLUMN_WIDTH_INCHES, 2.2)
    }
    for name, values, label in (
        ("usage", codebook.usage, "Fraction of frames"),
        ("distortion", codebook.distortions, "Mean distortion"),
    ):
        if values is not None:
            draw = partial(draw_cell_values, values[codebook.display_order], label)
            plans[name] = FigurePlan(draw, COLUMN_WIDTH_INCHES, 1.8)
    if codebook.transitions is not None:
        ordered_transitions = codebook.transitions[np.ix_(*[codebook.display_order] * 2)]
        draw = partial(draw_transitions, ordered_transitions)
        plans["transitions"] = FigurePlan(draw, COLUMN_WIDTH_INCHES, 2.7)
    return plans


def draw_codevectors(codebook: CodebookSummary, figure: "Figure") -> None:
    """Draw one column for each codevector: its spectrum, or else its values."""
    axes, cell_range = figure.subplots(), (-0.5, len(codebook.vectors) - 0.5)
    if codebook.spectra_db is not None:
        spectra_db = codebook.spectra_db[codebook.display_order]
        _draw_spectra(axes, spectra_db, cell_range, codebook.rate, spectra_db.max())
    else:
        extent = (*cell_range, -0.5, codebook.vectors.shape[1] - 0.5)
        low, high = np.percentile(codebook.vectors, [1, 99])
        _draw_image(
            axes, codebook.vectors[codebook.display_order], extent, "Value", vmin=low, vmax=high
        )
        axes.set_ylabel("Dimension")
    axes.set_xlabel(CELL_AXIS_LABEL)


def draw_cell_values(values: Array, label: str, figure: "Figure") -> None:
    """Draw one bar for each cell's value, (size,)."""
    axes, edges = figure.subplots(), np.arange(len(values) + 1) - 0.5
    axes.stairs(values, edges, fill=True, color="0.3", antialiased=True)
    axes.set(xlabel=CELL_AXIS_LABEL, ylabel=label, xlim=(edges[0], edges[-1]))


def draw_transitions(transitions: Array, figure: "Figure") -> None:
    """Draw the matrix (size, size). A pixel that covers several cells shows their maximum."""
    from matplotlib.colors import LogNorm

    size = len(transitions)
    block_starts = np.unique(np.arange(MAX_TRANSITION_PIXELS) * size // MAX_TRANSITION_PIXELS)
    pixels = np.maximum.reduceat(
        np.maximum.reduceat(transitions, block_starts), block_starts, axis=1
    )
    axes = figure.subplots()
    _draw_image(
        axes,
        np.maximum(pixels, MIN_TRANSITION_PROBABILITY),
        (-0.5, size - 0.5) * 2,
        "Transition probability",
        norm=LogNorm(MIN_TRANSITION_PROBABILITY, 1),
    )
    axes.set(xlabel=CELL_AXIS_LABEL, ylabel="Next codevector")


def draw_decoding(
    decoding: DecodingSummary, codebooks: Sequence[CodebookSummary], figure: "Figure"
) -> None:
    """Draw the spectrogram with the frame costs, each source's mask, and the decoded path."""
    mixture_axes, *source_axes, path_axes = figure.subplots(4, sharex=True)
    times, peak_db = decoding.spectrogram_times, decoding.spectrogram_db.max()
    time_range = (times[0], times[-1])
    _draw_spectra(mixture_axes, decoding.spectrogram_db, time_range, decoding.rate, peak_db)
    mixture_axes.set_title("Mixture, with the cost of each frame", loc="left")
    cost_axes = mixture_axes.twinx()
    cost_axes.plot(decoding.frame_times, decoding.frame_costs, color="#cc0033", linewidth=0.8)
    cost_axes.set_ylabel("Frame cost", color="#cc0033")
    cost_axes.grid(False)

    for index, (axes, codebook) in enumerate(zip(source_axes, codebooks, strict=True)):
        if decoding.masks is None:
            spectrogram_db = decoding.estimate_spectrograms_db[index]
            _draw_spectra(axes, spectrogram_db, time_range, decoding.rate, peak_db)
        else:
            extent = (*time_range, 0, decoding.rate / 2000)
            _draw_image(axes, decoding.masks[index], extent, "Mask", vmin=0, vmax=1)
            axes.set_ylabel("Frequency (kHz)")
        axes.set_title(f"Source {index + 1}: {codebook.name}", loc="left", parse_math=False)
        display_ranks = np.argsort(codebook.display_order)
        path_axes.plot(
            decoding.frame_times,
            display_ranks[decoding.path[:, index]],
            "ox"[index],
            markersize=2,
            markeredgewidth=0.5,
            color=SOURCE_COLOURS[index],
            label=f"Source {index + 1}",
        )
    path_axes.set_title("Decoded path", loc="left")
    path_axes.set(xlabel="Time (s)", ylabel=CELL_AXIS_LABEL, xlim=time_range)
    path_axes.legend(
        loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=2, frameon=False
    )


def _draw_spectra(
    axes: "Axes", spectra_db: Array, x_range: tuple[float, float], rate: int, peak_db: float
) -> None:
    extent = (*x_range, 0, rate / 2000)
    _draw_image(axes, spectra_db - peak_db, extent, "Level (dB)", vmin=-DYNAMIC_RANGE_DB, vmax=0)
    axes.set_ylabel("Frequency (kHz)")


def _draw_image(axes: "Axes", values: Array, extent: Any, label: str, **scale: Any) -> None:
    """Draw `values`, (x, y), with a colour bar."""
    image = axes.imshow(
        values.T, origin="lower", aspect="auto", extent=extent, cmap="Greys", **scale
    )
    axes.grid(False)
    axes.figure.colorbar(image, ax=axes, label=label, pad=0.02, format="%g")
