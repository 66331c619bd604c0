"""The flags that determine an experiment's split and mixtures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vqbench.corpus.model import Corpus
from vqbench.corpus.segments import MIN_SEGMENT_SECONDS
from vqbench.corpus.speaker_groups import SpeakerGroup
from vqbench.corpus.split import SPLIT_MODES
from vqbench.errors import InputError, make_unknown_name_error

LIMITS = {
    "rate": (4000, 96_000),
    "mixtures": (1, 10_000),
    "max_seconds": (MIN_SEGMENT_SECONDS, 600),
    "train_minutes": (0.01, 6000),
    "num_speakers": (1, 4),
}


@dataclass(frozen=True, kw_only=True)
class DesignSettings:
    """Each field is the flag of the same name, except `remix` and `uncropped`."""

    rate: int = 8000
    seed: int = 0
    pairs: Sequence[SpeakerGroup] = ()
    mixtures: int = 3
    max_seconds: float = 4.0
    noise: Path | None = None
    skip_bad: bool = False
    train_minutes: float = 30.0
    """The largest value of the sweep."""
    num_speakers: int | None = None
    split: str = "files"
    channel: int | None = None
    train_corpus: Corpus | None = None
    rir: Mapping[str, Path] = field(default_factory=dict)
    """The directory for each value of `Condition.rir`."""
    remix: bool = False
    """Draw cropped mixtures from a premixed set's sources, in place of scoring the set."""
    uncropped: bool = False
    """Mix complete utterances with their transcripts, if the corpus has any."""

    def __post_init__(self) -> None:
        for name, (lowest, highest) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not lowest <= value <= highest:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} must be from {lowest:g} to {highest:g}, not {value:g}.")
        if self.split not in SPLIT_MODES:
            raise make_unknown_name_error("split", self.split, SPLIT_MODES)

    def get_speaker_count(self) -> int:
        """Return the number of speakers in each mixture that vqbench builds.

        Raises:
            InputError: There is one speaker and no noise, or a group has more than four.
        """
        group_size = len(self.pairs[0]) if self.pairs else 2
        is_speaker_in_noise = self.noise is not None and group_size <= 2
        speaker_count = self.num_speakers or (1 if is_speaker_in_noise else group_size)
        if speaker_count == 1 and self.noise is None:
            raise InputError("A mixture of one speaker needs --noise.")
        if speaker_count > (limit := LIMITS["num_speakers"][1]):
            raise InputError(f"--pairs names {speaker_count} speakers; the maximum is {limit}.")
        return speaker_count
