"""PESQ (ITU-T P.862), from the `pesq` package."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from vqbench import Array, InputError, References, Unscorable, resample
from vqbench_plugins import citations
from vqbench_plugins.scores.ratios import require_nonzero

# The C code overruns its arrays beyond 50 utterances. An utterance and its pause take 0.4 s.
MAX_UNSEGMENTED_SECONDS = 20
SEGMENT_SECONDS = 15
CONTEXT_SECONDS = 2
ACTIVITY_FRAMES_PER_SECOND = 10
ACTIVITY_RANGE_DB = 25


@dataclass(frozen=True)
class Pesq:
    """Perceived quality: `pesq` is MOS-LQO, and `pesq_raw` is the narrow-band P.862 score."""

    columns: ClassVar = ("pesq", "pesq_raw")
    any_length: ClassVar = True
    citation: ClassVar = citations.PESQ

    mode: Literal["nb", "wb"] = "nb"

    def unavailable(self) -> str | None:
        return None if find_spec("pesq") else "add it with `pip install pesq` (the extra `pesq`)"

    def check_rate(self, rate: int) -> None:
        min_rate = 16000 if self.mode == "wb" else 8000
        if rate < min_rate:
            raise InputError(f"pesq[mode={self.mode}] needs {min_rate} Hz or more, not {rate}.")

    def __call__(self, references: References, source: int, estimate: Array) -> list[float]:
        self.check_rate(references.rate)
        require_nonzero(reference=references.sources[source], estimate=estimate)
        rate = 16000 if references.rate >= 16000 else 8000
        reference = resample(references.sources[source], references.rate, rate)
        estimate = resample(estimate, references.rate, rate)
        segment_scores = []
        for segment in split_segments(reference, estimate, rate):
            narrow_band_mos = _compute_mos(*segment, rate, "nb")
            mos = narrow_band_mos if self.mode == "nb" else _compute_mos(*segment, rate, "wb")
            # The inverse of the P.862.1 mapping from the raw score to MOS-LQO.
            raw_score = (4.6607 - np.log(4 / (narrow_band_mos - 0.999) - 1)) / 1.4945
            segment_scores.append((mos, raw_score))
        return [float(mean) for mean in np.mean(segment_scores, axis=0)]


def split_segments(reference: Array, estimate: Array, rate: int) -> Iterator[tuple[Array, Array]]:
    """Yield (reference, estimate) segments of at most 20 s that together cover every sample.

    PESQ ignores whatever precedes the reference's first sound or follows its last. Each segment of
    a long signal is therefore enclosed between the nearest windows of speech, so that
    interference counts even where the whole segment is a pause in the reference.
    """
    sample_count = max(len(reference), len(estimate))
    if sample_count <= MAX_UNSEGMENTED_SECONDS * rate:
        yield reference, estimate
        return
    reference = np.pad(reference, (0, sample_count - len(reference)))
    estimate = np.pad(estimate, (0, sample_count - len(estimate)))
    context_length = CONTEXT_SECONDS * rate
    speech_starts = _find_speech_windows(reference, rate)
    frame_length = rate // ACTIVITY_FRAMES_PER_SECOND
    segment_count = -(-sample_count // (SEGMENT_SECONDS * rate))
    # Boundaries lie on frames, so that a window next to a boundary joins it without a splice.
    frame_count = -(-sample_count // frame_length)
    boundaries = np.arange(segment_count + 1) * frame_count // segment_count * frame_length
    for start, stop in pairwise(np.minimum(boundaries, sample_count)):
        earlier_starts = speech_starts[speech_starts + context_length <= start]
        later_starts = speech_starts[speech_starts >= stop]
        before = earlier_starts[-1] if len(earlier_starts) else speech_starts[0]
        after = later_starts[0] if len(later_starts) else speech_starts[-1]
        indices = np.r_[
            before : before + context_length, start:stop, after : after + context_length
        ]
        yield reference[indices], estimate[indices]


def _find_speech_windows(reference: Array, rate: int) -> Array:
    """Return the first sample of each window of `CONTEXT_SECONDS` that is mostly speech."""
    frame_length = rate // ACTIVITY_FRAMES_PER_SECOND
    window_frames = CONTEXT_SECONDS * ACTIVITY_FRAMES_PER_SECOND
    frames = reference[: len(reference) // frame_length * frame_length].reshape(-1, frame_length)
    powers = frames.var(axis=1)
    # The level that a window's worth of frames reach is not raised by a short, loud transient.
    speech_power = np.sort(powers)[-window_frames]
    is_active = powers > speech_power * 10 ** (-ACTIVITY_RANGE_DB / 10)
    active_counts = np.convolve(is_active, np.ones(window_frames), "valid")
    return np.flatnonzero(active_counts >= active_counts.max() / 2) * frame_length


def _compute_mos(reference: Array, estimate: Array, rate: int, mode: str) -> float:
    import pesq

    if not estimate.any():
        raise Unscorable("the estimate is silent for a whole segment")
    try:
        return float(pesq.pesq(rate, reference, estimate, mode))
    except pesq.NoUtterancesError:
        raise Unscorable("PESQ finds no speech in the reference") from None
    except pesq.BufferTooShortError:
        raise Unscorable("PESQ needs at least 0.25 s") from None
    except ValueError:  # the C code returns NaN if the estimate underflows in float32
        raise Unscorable("the estimate's level is too low for PESQ") from None
