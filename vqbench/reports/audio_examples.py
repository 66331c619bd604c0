"""The page's examples: audio and spectrograms of a few mixtures, stored in `examples/`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vqbench.arrays import Array
from vqbench.conditions import Condition
from vqbench.corpus.generated_files import GENERATED_COMMENT
from vqbench.files import compute_digest, sanitise_filename
from vqbench.reports.labels import choose_main_condition
from vqbench.results.manifest import get_row_digest, get_speakers
from vqbench.results.results import Results
from vqbench.results.row_key import RowKey, parse_row_key

if TYPE_CHECKING:
    from PIL.Image import Image

AudioProvider: TypeAlias = Callable[[str, Condition, str, str], Array | None]
"""(mixture id, condition, scenario, method) -> (sources, samples), or None if it is unavailable.

The method "" is the references, followed by the noise if the mixture has one.
"""

EXAMPLES_DIRECTORY = "examples"
EXAMPLE_COUNT = 3
MAX_SECONDS = 10
DYNAMIC_RANGE_DB = 60


@dataclass(frozen=True)
class Clip:
    """One method's estimates for a mixture, or with the method "" its sources and their sum."""

    method: str
    scenario: str
    stems: list[str]
    """A path without a suffix for each source. With the method "", the last is the mixture's."""
    rate: int
    sources: Array | None
    """(sources, samples), or None if the files already exist."""

    @property
    def names(self) -> list[str]:
        return [f"{stem}.{suffix}" for stem in self.stems for suffix in ("wav", "jpg")]

    def write(self, directory: Path) -> None:
        import soundfile

        if self.sources is None:
            return
        signals = self.sources if self.method else np.vstack([self.sources, self.sources.sum(0)])
        # A common gain prevents clipping, and keeps the relative levels.
        signals = signals * (0.9 / max(np.abs(signals).max(), 1e-12))
        images = render_spectrograms(signals, self.rate)
        (directory / EXAMPLES_DIRECTORY).mkdir(parents=True, exist_ok=True)
        for stem, signal, image in zip(self.stems, signals, images, strict=True):
            # WAV, because Chromium cannot seek in small FLAC files.
            with soundfile.SoundFile(directory / f"{stem}.wav", "w", self.rate, 1) as file:
                file.comment = GENERATED_COMMENT
                file.write(signal)
            image.save(directory / f"{stem}.jpg", quality=70)


@dataclass(frozen=True)
class Example:
    mixture: dict[str, Any]
    condition: Condition
    clips: list[Clip]
    """The references, and then the methods in the order of the leaderboard."""


def choose_examples(
    results: Results, directory: Path, audio: AudioProvider | None
) -> list[Example]:
    """Return the first mixtures of the first speaker groups, regardless of their scores."""
    condition, rate = choose_main_condition(results), results.manifest["protocol"]["rate"]
    rows = map(parse_row_key, results.leaderboard.to_dict("records"))
    main_rows = [row for row in rows if row.condition == condition]

    def find_clip(mixture: dict[str, Any], row: RowKey) -> Clip | None:
        stems = _list_stems(results, mixture, row)
        stored_clip = Clip(row.method, row.scenario, stems, rate, None)
        if all((directory / name).is_file() for name in stored_clip.names):
            return stored_clip
        sources = audio(mixture["id"], condition, row.scenario, row.method) if audio else None
        source_count = len(stems) if row.method else len(stems) - 1
        if sources is None or len(sources) < source_count:
            return None
        sources = sources[:source_count, : MAX_SECONDS * rate].copy()
        return Clip(row.method, row.scenario, stems, rate, sources)

    examples = []
    for mixture in _interleave_groups(results.manifest["mixtures"])[:EXAMPLE_COUNT]:
        if references := find_clip(mixture, main_rows[0]._replace(method="")):
            estimates = [find_clip(mixture, row) for row in main_rows]
            examples.append(Example(mixture, condition, [references, *filter(None, estimates)]))
    return examples


def restrict_provider(results: Results, audio: AudioProvider) -> AudioProvider:
    """Return a provider that calls `audio` only for the rows of `results`."""
    rows = {*results.rows, *(row._replace(method="") for row in results.rows)}

    def get_audio(
        mixture_id: str, condition: Condition, scenario: str, method: str
    ) -> Array | None:
        if RowKey(method, scenario, condition) not in rows:
            return None
        return audio(mixture_id, condition, scenario, method)

    return get_audio


def create_stored_provider(runs: Sequence[Results], merged: Results) -> AudioProvider:
    """Return a provider of the examples in the directories of `runs`, for the rows of `merged`."""
    mixtures = {mixture["id"]: mixture for mixture in merged.manifest["mixtures"]}

    def read_audio(
        mixture_id: str, condition: Condition, scenario: str, method: str
    ) -> Array | None:
        import soundfile

        row = RowKey(method, scenario, condition)
        for run in reversed(runs):
            if run.directory is None or (method and row not in run.rows):
                continue
            stems = _list_stems(run, mixtures[mixture_id], row)
            paths = [run.directory / f"{stem}.wav" for stem in (stems if method else stems[:-1])]
            if all(path.is_file() for path in paths):
                return np.stack([soundfile.read(path)[0] for path in paths])
            if method:  # An earlier run's audio may come from other code.
                break
        return None

    return read_audio


def render_spectrograms(signals: Array, rate: int) -> list["Image"]:
    """Return an image of each of `signals` (count, samples), on one scale, with 32 ms frames."""
    from matplotlib import colormaps
    from PIL import Image
    from scipy.fft import rfft

    length = round(0.032 * rate)
    padded = np.pad(signals.astype(np.float32), [(0, 0), (length // 2, length // 2)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, length, axis=1)[:, :: length // 3]
    window = np.hanning(length).astype(np.float32)
    level_db = 20 * np.log10(np.abs(rfft(frames * window)) + 1e-9)
    intensities = np.clip(1 + (level_db - max(level_db.max(), 0)) / DYNAMIC_RANGE_DB, 0, 1) * 255
    palette = colormaps["magma"](np.arange(256), bytes=True)[:, :3]
    return [
        Image.fromarray(palette.take(intensity.T[::-1], axis=0))
        for intensity in intensities.astype(np.uint8)
    ]


def _interleave_groups(mixtures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Order by each group's first mixture, then each group's second, and so on."""
    counts: Counter[tuple[str, ...]] = Counter()

    def count_occurrence(mixture: dict[str, Any]) -> int:
        counts[tuple(mixture["speakers"])] += 1
        return counts[tuple(mixture["speakers"])]

    return sorted(mixtures, key=count_occurrence)


def _list_stems(results: Results, mixture: dict[str, Any], row: RowKey) -> list[str]:
    """Return paths with a digest of all that determines the audio, so that none is ever stale."""
    origin = []
    source_count = len(get_speakers(mixture))
    if row.method:
        entry = results.manifest["methods"][row.method]
        settings = entry.get("format_1_settings", entry["settings"])
        origin = [row.scenario, row.method, get_row_digest(results.manifest, row), settings]
        source_count = 1 if row.scenario == "target-dependent" else source_count
    elif mixture.get("noise"):
        source_count += 1
    protocol = {k: v for k, v in results.manifest["protocol"].items() if k not in ("source", "sex")}
    has_only_ssr = row.condition == Condition(row.condition.ssr_db)
    condition = row.condition.ssr_db if has_only_ssr else asdict(row.condition)
    digest = compute_digest(protocol, mixture["id"], condition, origin)[:12]
    stem = f"{EXAMPLES_DIRECTORY}/{sanitise_filename(row.method or 'clean')[:48]}-{digest}"
    stems = [f"{stem}-s{number}" for number in range(1, source_count + 1)]
    return stems if row.method else [*stems, f"{stem}-mix"]
