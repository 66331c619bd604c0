"""The training audio of a model, as data that a worker loads itself."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush

import numpy as np

from vqbench.arrays import Array, compute_rms
from vqbench.audio import resample
from vqbench.corpus.audio_metadata import get_code_version
from vqbench.corpus.spans import (
    AudioSpan,
    load_spans,
    remove_dc_offset,
    sum_seconds,
    truncate_spans,
)
from vqbench.corpus.utterance import Utterance
from vqbench.files import compute_digest, derive_seed

_MIN_TRAINING_SECONDS = 0.1


@dataclass(frozen=True)
class TrainingSpec:
    """The audio that one model is trained on: `spans`, or else the sum of `addends`."""

    name: str
    spans: tuple[AudioSpan, ...]
    rate: int
    noise: bool = False
    fold: int | None = None
    """The cross-validation fold that is left out, counted from 0."""
    addends: tuple["TrainingSpec", ...] = ()

    @cached_property
    def key(self) -> str:
        """A digest of all that determines the loaded audio."""
        spans = [span.content_key for span in self.spans]
        addends = [addend.key for addend in self.addends]
        return compute_digest(self.rate, spans, addends, get_code_version())

    @cached_property
    def seconds(self) -> float:
        return max((addend.seconds for addend in self.addends), default=sum_seconds(self.spans))

    def load(self) -> list[Array]:
        """Return utterances (samples,) at `rate`, without padding or a DC offset.

        Raises:
            InputError: A file cannot be read.
        """
        if self.addends:
            return _sum_utterances([addend.load() for addend in self.addends])
        utterances = []
        for span, audio in zip(self.spans, load_spans(self.spans), strict=True):
            if len(signal := _strip_padding(audio)):
                resampled = resample(remove_dc_offset(signal), span.rate, self.rate)
                # Rounding down keeps the total within the limit on training audio.
                utterances.append(resampled[: len(signal) * self.rate // span.rate])
        return [utterance for utterance in utterances if utterance.any()]


def sum_training_specs(specs: Sequence[TrainingSpec]) -> TrainingSpec:
    """Return the spec of the sum of `specs`, for the second model of one-versus-rest.

    The addends have equal levels and are sorted by key, so the model reveals neither the levels
    nor the order of a mixture's sources. A single spec is returned unchanged.
    """
    if len(specs) == 1:
        return specs[0]
    addends = tuple(sorted(specs, key=lambda spec: (spec.name, spec.key)))
    name = " + ".join(addend.name for addend in addends)
    is_noise = all(addend.noise for addend in addends)
    return TrainingSpec(name, (), addends[0].rate, is_noise, addends=addends)


def select_training_spans(
    utterances: Mapping[str, Sequence[Utterance]], seconds: float, seed: int
) -> tuple[AudioSpan, ...]:
    """Select up to `seconds`, always from the speaker who has contributed the least so far.

    The result for a smaller `seconds` is a prefix of the result for a larger one.
    """
    queues = {speaker: deque(parts) for speaker, parts in utterances.items() if parts}
    heap = sorted((0.0, derive_seed(seed, "turn", speaker), speaker) for speaker in queues)

    def iterate_spans() -> Iterator[AudioSpan]:
        while heap:
            contributed_seconds, rank, speaker = heappop(heap)
            yield (span := queues[speaker].popleft().span)
            if queues[speaker]:
                heappush(heap, (contributed_seconds + span.seconds, rank, speaker))

    spans = truncate_spans(iterate_spans(), seconds)
    return tuple(span for span in spans if span.seconds >= _MIN_TRAINING_SECONDS)


def _strip_padding(audio: Array) -> Array:
    """Remove a run of equal samples at either end. It is non-zero under a DC offset."""
    changes = np.flatnonzero(np.diff(audio))
    if not len(changes):
        return audio[:0]
    # A single zero counts as a run, since it would be part of one if the clip were padded.
    start = changes[0] + 1 if changes[0] > 0 or audio[0] == 0 else 0
    stop = changes[-1] + 1 if changes[-1] < len(audio) - 2 or audio[-1] == 0 else len(audio)
    return audio[start:stop]


def _sum_utterances(addends: Sequence[list[Array]]) -> list[Array]:
    """Add the addends' utterances at unit RMS. Shorter addends are looped to the longest one."""
    lengths = max(([len(u) for u in utterances] for utterances in addends), key=sum)
    total = np.zeros(sum(lengths))
    for index, utterances in enumerate(addends):
        signal = np.concatenate([utterance / compute_rms(utterance) for utterance in utterances])
        # The shift keeps two addends with the same audio from coinciding.
        total += np.resize(np.roll(signal, index * len(signal) // len(addends)), len(total))
    return np.split(total, np.cumsum(lengths)[:-1])
