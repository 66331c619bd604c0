"""`Experiment`, whose fields define the flags, and the conditions that its sweeps expand to."""

# ruff: noqa: RUF009 (`_option` returns a dataclasses.field)

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from vqbench.components.validation import Range
from vqbench.conditions import Condition
from vqbench.config.speaker_groups import parse_speaker_groups
from vqbench.errors import InputError

MAX_CONDITIONS = 1000
PositiveInt = Annotated[int, Range(minimum=1)]
Decibels = Annotated[float, Range(-60, 60)]


class Panel(StrEnum):
    """The sections of `--help`."""

    ARGUMENT = ""
    METHODS = "Methods"
    MIXTURES = "Mixtures"
    CONDITIONS = "Conditions (a list sweeps)"
    OUTPUT = "Scores and output"
    WORKERS = "Workers"
    FILE_ONLY = "Keys of an experiment file that have no option"


@dataclass(frozen=True)
class Flag:
    """The command-line form of one field of `Experiment`."""

    panel: Panel
    metavar: str
    help: str
    is_list: bool
    item_type: Any
    """The annotation of the value, or of each item of a list."""


def _option(panel: Panel, metavar: str, help_text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"flag": (panel, metavar, help_text)})


def _list(panel: Panel, metavar: str, help_text: str) -> Any:
    return _option(panel, metavar, help_text, ())


def _switch(panel: Panel, help_text: str) -> Any:
    return _option(panel, "", help_text, False)


@dataclass(frozen=True)
class Experiment:
    """One validated request. `load_experiments` creates it, with the defaults of `default.toml`."""

    corpus: str = _option(
        Panel.ARGUMENT, "CORPUS", "A name, a path, an experiment file or a results directory."
    )
    method: tuple[str, ...] = _list(Panel.METHODS, "NAME", "Named methods, with no grid.")
    feature: tuple[str, ...] = _list(Panel.METHODS, "NAME", "The grid's features.")
    trainer: tuple[str, ...] = _list(Panel.METHODS, "NAME", "The grid's trainers.")
    mixing: tuple[str, ...] = _list(Panel.METHODS, "NAME", "The grid's mixing models.")
    distance: tuple[str, ...] = _list(Panel.METHODS, "NAME", "The grid's distances.")
    decoder: tuple[str, ...] = _list(Panel.METHODS, "NAME", "The grid's decoders, or all.")
    reconstruction: tuple[str, ...] = _list(
        Panel.METHODS, "NAME", "The grid's reconstructions, or all."
    )
    codebook_size: tuple[int, ...] = _list(
        Panel.METHODS, "K", "For every method; a list sweeps. Default: the method's own."
    )
    gain: tuple[Literal["estimate", "equal", "oracle"], ...] = _list(
        Panel.METHODS, "MODE", "estimate, equal or oracle."
    )
    tune: bool = _switch(Panel.METHODS, "Select each sweep's best setting on validation mixtures.")
    plugin: tuple[str, ...] = _list(Panel.METHODS, "FILE.py", "Load a plugin file.")
    disable_plugin: tuple[str, ...] = _list(
        Panel.METHODS, "NAME", "Do not load this installed plugin."
    )
    estimates: tuple[str, ...] = _list(
        Panel.METHODS, "NAME=DIR", "An external system's s1/, s2/ and so on, as a row."
    )

    scenario: tuple[str, ...] = _list(
        Panel.MIXTURES, "NAME", "dependent (default), closed-set, target-dependent or independent."
    )
    num_speakers: Annotated[int, Range(1, 4)] | None = _option(
        Panel.MIXTURES, "N", "Speakers in a mixture. Default: 2, or 1 with --noise."
    )
    pairs: tuple[str, ...] = _list(Panel.MIXTURES, "A:B", "Speaker groups. Default: up to 6.")
    mixtures: Annotated[int, Range(1, 10_000)] = _option(
        Panel.MIXTURES, "N", "Mixtures for each group."
    )
    max_seconds: float = _option(Panel.MIXTURES, "S", "Maximum duration of a mixture.")
    mixture_metadata: str | None = _option(
        Panel.MIXTURES, "FILE.csv", "Use the mixtures of a LibriMix metadata file."
    )
    length_mode: Literal["min", "max"] | None = _option(
        Panel.MIXTURES, "min|max", "Cut a metadata file's sources (default), or pad them."
    )
    noise: str | None = _option(Panel.MIXTURES, "PATH", "Add this noise file, or directory.")
    noise_codebook_size: PositiveInt = _option(Panel.MIXTURES, "K", "Size of a noise's codebook.")
    split: Literal["files", "sessions"] = _option(
        Panel.MIXTURES, "files|sessions", "The unit that is held out for testing."
    )
    train_corpus: str | None = _option(
        Panel.MIXTURES, "CORPUS", "Background speakers. Default: those in no mixture."
    )
    channel: PositiveInt | None = _option(Panel.MIXTURES, "N", "Read only this audio channel.")
    rate: Annotated[int, Range(4000, 96_000)] = _option(Panel.MIXTURES, "HZ", "Sample rate.")
    seed: int = _option(Panel.MIXTURES, "N", "Seeds the split, the mixtures and training.")
    skip_bad: bool = _switch(Panel.MIXTURES, "Skip files that cannot be used.")

    ssr: tuple[Decibels, ...] = _list(Panel.CONDITIONS, "DB", "Source 1 over each other speaker.")
    snr: tuple[Decibels, ...] = _list(Panel.CONDITIONS, "DB", "Source 1 over --noise. Default: 0.")
    rt60: tuple[Annotated[float, Range(minimum=0)], ...] = _list(
        Panel.CONDITIONS, "S", "Reverberation time of a simulated room."
    )
    rir: tuple[str, ...] = _list(Panel.CONDITIONS, "DIR", "Measured room impulse responses.")
    channel_filter_db: tuple[Annotated[float, Range(0, 60)], ...] = _list(
        Panel.CONDITIONS, "DB", "Maximum gain of each source's random filter."
    )
    train_minutes: tuple[Annotated[float, Range(0.01, 6000)], ...] = _list(
        Panel.CONDITIONS, "M", "Maximum training audio for one model."
    )
    train_seed: tuple[int, ...] = _list(
        Panel.METHODS, "N", "Retrain with each seed, and average. Default: --seed."
    )

    score: tuple[str, ...] = _list(Panel.OUTPUT, "NAME", "Scores.")
    title: str | None = _option(Panel.OUTPUT, "TEXT", "Names the experiment in every report.")
    save_audio: bool = _switch(Panel.OUTPUT, "Write every mixture, source and estimate.")
    save_models: bool = _switch(Panel.OUTPUT, "Write models/METHOD/SPEAKER.npz.")
    out: str | None = _option(Panel.OUTPUT, "DIR", "Default: leaderboard/local/CORPUS.")
    overwrite: bool = _switch(Panel.OUTPUT, "Replace results of another protocol.")

    jobs: PositiveInt | None = _option(Panel.WORKERS, "N", "Worker processes. Default: all cores.")
    scheduler: str | None = _option(Panel.WORKERS, "ADDRESS", "Run on this Dask cluster.")
    timeout: Annotated[float, Range(above=0)] = _option(Panel.WORKERS, "S", "Timeout of one task.")
    pdb: bool = _switch(Panel.WORKERS, "Run in this process, and open the debugger on an error.")

    requires: tuple[str, ...] = _list(
        Panel.FILE_ONLY, "KIND NAME from PLUGIN", "The components that plugins must provide."
    )

    explicit_flags: frozenset[str] = frozenset()
    """The flags that the caller or the experiment file set, as opposed to defaults."""

    def is_explicit(self, flag_name: str) -> bool:
        return flag_name in self.explicit_flags

    @property
    def train_seeds(self) -> tuple[int, ...]:
        return self.train_seed or (self.seed,)

    @property
    def max_train_minutes(self) -> float:
        return max(self.train_minutes)

    @property
    def rir_directories(self) -> dict[str, Path]:
        """The directory for each value of `Condition.rir`."""
        paths = [Path(text).expanduser().resolve() for text in self.rir]
        directories = {path.name: path for path in paths}
        if len(directories) < len(set(paths)):
            raise InputError(
                f"rir={','.join(self.rir)} has two directories of one name, which labels the "
                "condition. Rename one."
            )
        return directories

    @property
    def conditions(self) -> list[Condition]:
        """The Cartesian product of the sweeps. An empty sweep gives None in its field."""
        sweeps: dict[str, Collection[Any]] = {
            "ssr_db": self.ssr,
            "noise_snr_db": self.snr,
            "rt60_seconds": self.rt60,
            "rir": self.rir_directories,
            "channel_filter_db": self.channel_filter_db,
            "train_minutes": self.train_minutes if len(self.train_minutes) > 1 else (),
        }
        conditions = []
        for values in product(*(sweep or [None] for sweep in sweeps.values())):
            conditions.append(Condition(**dict(zip(sweeps, values, strict=True))))
            if len(conditions) > MAX_CONDITIONS:
                raise InputError(f"The sweeps expand to more than {MAX_CONDITIONS} conditions.")
        return conditions

    def resolve_pairs(self, speakers: Collection[str]) -> list[tuple[str, ...]]:
        """Return the groups that `pairs` names. `speakers` disambiguates `,` and `:` in a name."""
        return [group for text in self.pairs for group in parse_speaker_groups(text, speakers)]


def _create_flag(annotation: Any, panel: Panel, metavar: str, help_text: str) -> Flag:
    is_list = get_origin(annotation) is tuple
    item_type = get_args(annotation)[0] if is_list else annotation
    return Flag(panel, metavar, help_text, is_list, item_type)


FLAGS = {
    definition.name: _create_flag(definition.type, *definition.metadata["flag"])
    for definition in fields(Experiment)
    if "flag" in definition.metadata
}
