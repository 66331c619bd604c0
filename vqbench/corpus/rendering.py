"""Rendering a MixtureSpec under a Condition. Every method receives the same audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vqbench.arrays import Array, compute_rms
from vqbench.audio import resample
from vqbench.conditions import Condition
from vqbench.corpus import acoustics
from vqbench.corpus.spans import AudioSpan, load_spans, remove_dc_offset
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError
from vqbench.files import derive_seed

SOURCE_RMS = 0.05
MAX_PEAK = 0.9
_NOISE_CROSSFADE_SECONDS = 0.5


@dataclass(frozen=True)
class RenderedMixture:
    """The audio of one mixture."""

    mixture: Array
    """(samples,): the input of a method."""
    references: Array
    """(speakers, samples): each speaker at the microphone, which is what is scored."""
    noise: Array | None = None
    """(samples,)."""

    @property
    def sources(self) -> Array:
        """(sources, samples): the references, and then the noise."""
        return self.references if self.noise is None else np.vstack([self.references, self.noise])


def render_mixture(spec: MixtureSpec, condition: Condition) -> RenderedMixture:
    """Read the files of `spec`, and mix them under `condition`.

    A published mixture is rendered as published, so `condition` does not affect it. For the
    others, levels are set after the room and the filters, and None stands for 0 dB.

    Raises:
        InputError: A file cannot be read, or is silent where the mixture uses it.
    """
    if spec.gains is None:
        sources = _set_levels(
            spec, _apply_acoustics(spec, _load_sources(spec), condition), condition
        )
    else:
        sources = _load_published_sources(spec, spec.gains)
    mixture = sources.sum(axis=0)
    if spec.stored_mixture is not None:
        (stored,) = load_spans([spec.stored_mixture])
        (mixture,) = _stack_signals(
            [_resample_polyphase(stored, spec.stored_mixture, spec.rate)], spec
        )
    noise = None if spec.noise is None else sources[-1]
    return RenderedMixture(mixture, sources[: len(spec.speakers)], noise)


def _load_sources(spec: MixtureSpec) -> Array:
    return _stack_signals((_concatenate_spans(spans, spec.rate) for spans in spec.sources), spec)


def _concatenate_spans(spans: Sequence[AudioSpan], rate: int) -> Array:
    parts = zip(spans, load_spans(spans), strict=True)
    return np.concatenate([resample(remove_dc_offset(a), span.rate, rate) for span, a in parts])


def _apply_acoustics(spec: MixtureSpec, sources: Array, condition: Condition) -> Array:
    """A recorded noise already contains its room, so only the speakers are reverberated."""
    responses = []
    if condition.rt60_seconds:
        seed = derive_seed("room", spec.id, spec.sample_count)
        responses = acoustics.simulate_room(
            len(spec.speakers), condition.rt60_seconds, spec.rate, seed
        )
    elif condition.rir:
        spans = dict(spec.impulse_responses)[condition.rir]
        responses = acoustics.load_impulse_responses(spans, spec.rate)
    for source, response in zip(sources, responses, strict=False):
        source[:] = acoustics.apply_impulse_response(source, response)
    if max_gain_db := condition.channel_filter_db:
        for index, source in enumerate(sources):
            seed = derive_seed("channel filter", spec.id, spec.sample_count, index)
            source[:] = acoustics.apply_channel_filter(source, max_gain_db, spec.rate, seed)
    return sources


def _set_levels(spec: MixtureSpec, sources: Array, condition: Condition) -> Array:
    """Put source 1 and the others at equal distances in dB above and below `SOURCE_RMS`."""
    ratio_db = condition.ssr_db or 0.0
    if len(spec.speakers) == 1 and condition.noise_snr_db is not None:
        ratio_db = condition.noise_snr_db
    levels_db = np.full(len(sources), -ratio_db / 2)
    levels_db[0] = ratio_db / 2
    if spec.noise is not None and len(spec.speakers) > 1:
        levels_db[-1] = levels_db[0] - (condition.noise_snr_db or 0.0)
    for source, spans, level_db in zip(sources, spec.sources, levels_db, strict=True):
        if not (rms := compute_rms(source)) > 0:
            raise InputError(f"{spans[0].path}: is silent where mixture {spec.id} uses it.")
        source *= SOURCE_RMS * 10 ** (level_db / 20) / rms
    peak = max(np.abs(sources).max(), np.abs(sources.sum(axis=0)).max())
    return sources * min(1.0, MAX_PEAK / float(peak))


def _load_published_sources(spec: MixtureSpec, gains: Sequence[float]) -> Array:
    """Scale, resample, and cut or pad each source, as LibriMix's generation script does."""
    spans = [span for (span,) in spec.sources]
    signals = load_spans(spans)
    if spec.noise is not None:
        length = round(max(span.seconds for span in spans[:-1]) * spans[-1].rate)
        signals[-1] = _loop_noise(signals[-1], length, spans[-1].rate)
    parts = zip(signals, spans, gains, strict=True)
    return _stack_signals(
        (_resample_polyphase(gain * a, span, spec.rate) for a, span, gain in parts), spec
    )


def _loop_noise(noise: Array, length: int, rate: int) -> Array:
    """Cut `noise` to `length` samples, or repeat it with a raised-cosine crossfade."""
    overlap = min(round(_NOISE_CROSSFADE_SECONDS * rate) + 1, len(noise) // 2)
    fade_in = np.hanning(2 * overlap - 1)[:overlap]
    looped = noise
    while len(looped) < length:
        crossfade = looped[-overlap:] * fade_in[::-1] + noise[:overlap] * fade_in
        looped = np.concatenate([looped[:-overlap], crossfade, noise[overlap:]])
    return looped[:length]


def _resample_polyphase(audio: Array, span: AudioSpan, rate: int) -> Array:
    if span.rate == rate:
        return audio
    from scipy.signal import resample_poly

    return np.asarray(resample_poly(audio, rate, span.rate))


def _stack_signals(signals: Iterable[Array], spec: MixtureSpec) -> Array:
    """Cut or zero-pad each signal to the mixture's length. Returns (signals, samples)."""
    length = spec.sample_count
    return np.stack([np.pad(s[:length], (0, max(0, length - len(s)))) for s in signals])
