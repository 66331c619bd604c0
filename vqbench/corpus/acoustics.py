"""Acoustic conditions: simulated rooms, measured impulse responses and channel filters."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import resample
from vqbench.corpus.spans import AudioSpan, load_spans
from vqbench.errors import InputError

RT60_RANGE_SECONDS = (0.1, 1.5)
ROOM_SIMULATOR_CITATION = """@inproceedings{scheibler2018pyroomacoustics,
  author = {Scheibler, Robin and Bezzam, Eric and Dokmani{\\'c}, Ivan},
  title = {Pyroomacoustics: A {Python} package for audio room simulation and array processing
    algorithms},
  booktitle = {Proc. ICASSP},
  pages = {351--355},
  doi = {10.1109/ICASSP.2018.8461310},
  year = {2018},
}"""

_ROOM_SIZE_RANGE_METRES = ((5.0, 5.0, 2.6), (8.0, 7.0, 3.4))
_HEIGHT_RANGE_METRES = (1.2, 1.8)
_DISTANCE_RANGE_METRES = (1.0, 2.0)
_MICROPHONE_OFFSET_METRES = 0.2  # from the centre of the floor plan
_SPEED_OF_SOUND = 343.0
_MAX_IMAGE_ORDER = 100  # The number of image sources grows with its cube.
_DECAY_FIT_RANGE_DB = (-5, -25)
_DECAY_ITERATIONS = 4
_PRE_DELAY_SECONDS = 0.001  # kept before the direct sound

_FILTER_TERM_COUNT = 4
_FILTER_GUARD_SECONDS = 0.05  # longer than a smooth filter's impulse response


def validate_rt60(rt60_seconds: float) -> None:
    """Raise an InputError unless a room with this non-zero reverberation time can be simulated."""
    lowest, highest = RT60_RANGE_SECONDS
    if not lowest <= rt60_seconds <= highest:
        raise InputError(
            f"--rt60 must be 0, or from {lowest:g} to {highest:g} seconds, not {rt60_seconds:g}."
        )
    if find_spec("pyroomacoustics") is None:
        raise InputError("--rt60 needs the extra `rooms`: pip install pyroomacoustics.")


def simulate_room(speaker_count: int, rt60_seconds: float, rate: int, seed: int) -> list[Array]:
    """Return an impulse response (samples,) for each speaker, by the image source method.

    `seed` determines the room and the positions, which do not depend on `rt60_seconds`. All
    speakers' positions have one distribution, so a position says nothing about a source's index.
    """
    import pyroomacoustics

    generator = np.random.default_rng(seed)
    size = generator.uniform(*_ROOM_SIZE_RANGE_METRES)
    centre = size[:2] / 2 + generator.uniform(-1, 1, 2) * _MICROPHONE_OFFSET_METRES
    # Eyring's formula: RT60 = 24 ln(10) V / (-c S ln(1 - absorption)).
    area = 2 * float(size @ np.roll(size, 1))
    exponent = 24 * np.log(10) * size.prod() / (_SPEED_OF_SOUND * area * rt60_seconds)
    order = min(_MAX_IMAGE_ORDER, int(_SPEED_OF_SOUND * rt60_seconds / size.min()) + 1)
    material = pyroomacoustics.Material(float(1 - np.exp(-exponent)))
    # Each speaker has one sector around the microphone, so that no two positions coincide.
    sectors = generator.permutation(speaker_count) + generator.uniform(0, 0.5, speaker_count)
    angles = 2 * np.pi * (generator.uniform() + sectors / speaker_count)
    microphone = [*centre, generator.uniform(*_HEIGHT_RANGE_METRES)]
    responses = []
    for angle in angles:
        distance = generator.uniform(*_DISTANCE_RANGE_METRES)
        position = centre + distance * np.array([np.cos(angle), np.sin(angle)])
        room = pyroomacoustics.ShoeBox(size, fs=rate, materials=material, max_order=order)
        room.add_microphone(microphone)
        room.add_source([*position, generator.uniform(*_HEIGHT_RANGE_METRES)])
        room.compute_rir()
        response = _remove_delay(np.asarray(room.rir[0][0], float), rate)
        responses.append(_correct_decay(response, rt60_seconds, rate))
    return responses


def measure_rt60(response: Array, rate: int) -> float:
    """Return the reverberation time in seconds, from the slope of Schroeder's decay curve."""
    energy = np.cumsum(response[::-1] ** 2)[::-1]
    decay_db = 10 * np.log10(energy / energy[0] + 1e-30)
    start, stop = (int(np.argmax(decay_db < level_db)) for level_db in _DECAY_FIT_RANGE_DB)
    samples = np.arange(start, max(stop, start + 2))
    return float(-60 / np.polyfit(samples / rate, decay_db[samples], 1)[0])


def load_impulse_responses(spans: Sequence[AudioSpan], rate: int) -> list[Array]:
    """Return measured impulse responses (samples,) at `rate`, each from its direct sound."""
    return [
        _remove_delay(resample(response, span.rate, rate), rate)
        for span, response in zip(spans, load_spans(spans), strict=True)
    ]


def apply_impulse_response(audio: Array, response: Array) -> Array:
    """Return the convolution of `audio` (samples,) with `response`, cut to the same length."""
    fft_length = 1 << (len(audio) + len(response)).bit_length()
    spectrum = np.fft.rfft(audio, fft_length) * np.fft.rfft(response, fft_length)
    return np.fft.irfft(spectrum)[: len(audio)]


def apply_channel_filter(audio: Array, max_gain_db: float, rate: int, seed: int) -> Array:
    """Filter `audio` (samples,) with a smooth random zero-phase filter.

    The gain in dB is sum_k a_k cos(k pi f / f_nyquist) for k = 1 to 4, with normal a_k, scaled
    so that its largest absolute value is `max_gain_db`.
    """
    fft_length = 1 << (len(audio) + round(_FILTER_GUARD_SECONDS * rate)).bit_length()
    phases = np.linspace(0, np.pi, fft_length // 2 + 1)
    coefficients = np.random.default_rng(seed).normal(size=_FILTER_TERM_COUNT)
    gain_db = coefficients @ np.cos(np.outer(np.arange(1, _FILTER_TERM_COUNT + 1), phases))
    gain_db *= max_gain_db / np.abs(gain_db).max()
    return np.fft.irfft(np.fft.rfft(audio, fft_length) * 10 ** (gain_db / 20))[: len(audio)]


def _remove_delay(response: Array, rate: int) -> Array:
    magnitudes = np.abs(response)
    onset = int(np.argmax(magnitudes >= 0.25 * magnitudes.max()))
    return response[max(0, onset - round(_PRE_DELAY_SECONDS * rate)) :]


def _correct_decay(response: Array, rt60_seconds: float, rate: int) -> Array:
    """Apply an exponential envelope, since a shoebox decays more slowly than Eyring predicts."""
    response = response[: round(1.2 * rt60_seconds * rate)]
    times = np.arange(len(response)) / rate
    for _ in range(_DECAY_ITERATIONS):
        excess_rate = 1 / rt60_seconds - 1 / measure_rt60(response, rate)
        response = response * 10 ** (-3 * excess_rate * times)
    return response
