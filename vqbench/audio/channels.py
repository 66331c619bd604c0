"""Conversion of multi-channel and integer samples to one floating-point signal.

Channel c holds the same signal as the reference channel r if there are a gain g and a delay d
such that, in every window of WINDOW_SECONDS,

    sum_t (x_c[t] - g x_r[t - d])^2 <= MAX_RESIDUAL_RATIO * max(E_c, mean(E_c)),

where E_c is the window's energy in channel c without its DC offset. Testing every window detects
a second speaker who is active in only a small part of a long file.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from vqbench.arrays import Array
from vqbench.audio.decoder import AudioError
from vqbench.errors import InputError

WINDOW_SECONDS = 0.5
MAX_DELAY_SECONDS = 0.02
MAX_RESIDUAL_RATIO = 0.2
# A channel is silent if its loudest window is this far below that of the loudest channel.
SILENCE_DB = -35
# Channels with a larger residual are not averaged, since any delay would act as a comb filter.
_MAX_AVERAGING_RESIDUAL_RATIO = 1e-4
# The first channel with at least this fraction of the highest energy is the reference.
_MIN_REFERENCE_ENERGY_RATIO = 0.25
_DELAY_STEPS_PER_SAMPLE = 8
NON_FINITE_MESSAGE = "holds NaN or infinite samples"

WindowReader: TypeAlias = Callable[[int], Iterable[Array]]
"""Yields all the audio, from its start, as blocks of shape (the given length, channels)."""


def convert_to_mono(
    audio: ArrayLike, rate: int, *, channel: int | None = None, name: str = "audio"
) -> Array:
    """Convert an array to the samples that `read_audio` returns for a file of it.

    Args:
        audio: (samples,), (samples, channels) or (channels, samples); the shorter axis is the
            channels. Integers of 8, 16 or 32 bits are centred and scaled to [-1, 1).
        rate: The sample rate in Hz.
        channel: The channel to use, counted from 1, and ignored for mono audio. By default
            the channels must hold one signal: equal, opposed, silent or slightly delayed.
        name: Identifies the array in error messages.

    Returns:
        float64 (samples,).

    Raises:
        InputError: The shape or dtype is not audio, a sample is not finite, `channel` does not
            exist, or `channel` is None and the channels hold different signals.
    """
    try:
        try:
            samples = scale_samples(np.asarray(audio))
        except ValueError as error:
            raise AudioError("is not a rectangular array of samples") from error
        if samples.ndim not in (1, 2) or samples.size == 0:
            raise AudioError(
                f"has shape {samples.shape}; expected (samples,) or (samples, channels)"
            )
        if not np.isfinite(samples).all():
            raise AudioError(NON_FINITE_MESSAGE)
        samples = samples.reshape(len(samples), -1)
        if samples.shape[1] > samples.shape[0]:
            samples = samples.T
        return downmix_array(samples, rate, channel)
    except AudioError as error:
        raise InputError(f"{name}: {error}.") from error


def scale_samples(samples: Array) -> Array:
    """Return float64 samples, with the range of an integer dtype mapped to [-1, 1)."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float64, copy=False)
    if samples.dtype.kind not in "iu" or samples.dtype.itemsize > 4:
        raise AudioError(
            f"has dtype {samples.dtype}, which has no standard full scale. Convert it to floats "
            "in [-1, 1], or to the recording's own 8-, 16- or 32-bit integer type"
        )
    scaled: Array = samples / 2.0 ** (8 * samples.dtype.itemsize - 1)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def downmix_array(samples: Array, rate: int, channel: int | None) -> Array:
    """Convert float64 (samples, channels) to (samples,)."""

    def read_windows(length: int) -> Iterable[Array]:
        return (samples[start : start + length] for start in range(0, len(samples), length))

    weights = select_channel(samples.shape[1], channel)
    if weights is None:
        if all(np.array_equal(samples[:, 0], other) for other in samples.T[1:]):
            return np.ascontiguousarray(samples[:, 0])
        weights = compute_downmix_weights(read_windows, rate)
    return apply_weights(samples, weights)


def apply_weights(block: Array, weights: Array) -> Array:
    """Return the weighted sum (samples,) of the channels of `block` (samples, channels)."""
    return block[:, 0] if len(weights) == 1 else block @ weights


def select_channel(channel_count: int, channel: int | None) -> Array | None:
    """Return the weights (channel_count,) that select `channel`, or None if it must be inferred."""
    if channel is not None and not (isinstance(channel, int | np.integer) and channel >= 1):
        raise AudioError(f"channel={channel!r} is invalid: channels are counted from 1")
    if channel_count == 1:
        return np.ones(1)
    if channel is None:
        return None
    if channel > channel_count:
        raise AudioError(f"has {channel_count} channels, so channel={channel} does not exist")
    return np.asarray(np.eye(channel_count)[channel - 1])


def compute_downmix_weights(read_windows: WindowReader, rate: int) -> Array:
    """Return the weights (channels,) that recover the one signal that the channels hold.

    Raises:
        AudioError: The channels hold different signals, or a sample is not finite.
    """
    window_length = max(2, round(WINDOW_SECONDS * rate))
    covariances = np.array([_compute_covariance(window) for window in read_windows(window_length)])
    if not np.isfinite(covariances).all():
        raise AudioError(NON_FINITE_MESSAGE)
    energies = np.einsum("wcc->wc", covariances)
    one_hot = np.eye(energies.shape[1])
    peak_energies, total_energies = energies.max(axis=0), energies.sum(axis=0)
    is_active = peak_energies > peak_energies.max() * 10 ** (SILENCE_DB / 10)
    if not is_active.any():
        return np.asarray(one_hot[0])
    is_loud = total_energies >= _MIN_REFERENCE_ENERGY_RATIO * total_energies[is_active].max()
    reference = int(np.argmax(is_active & is_loud))

    gains, residuals = _fit_gains(covariances, reference)
    if (residuals.sum(axis=0) <= _MAX_AVERAGING_RESIDUAL_RATIO * total_energies)[is_active].all():
        return np.asarray(np.sign(gains) * is_active / is_active.sum())
    limits = MAX_RESIDUAL_RATIO * np.maximum(energies, energies.mean(axis=0))
    if (residuals <= limits)[:, is_active].all():
        return np.asarray(one_hot[reference])

    max_delay = int(MAX_DELAY_SECONDS * rate)
    delays = _estimate_delays(read_windows(window_length), window_length, reference, max_delay)
    aligned = (_align_channels(window, delays) for window in read_windows(window_length))
    _, residuals = _fit_gains(np.array([_compute_covariance(w) for w in aligned]), reference)
    if (residuals <= limits)[:, is_active].all():
        return np.asarray(one_hot[np.argmin(np.where(is_active & is_loud, delays, np.inf))])
    raise AudioError(
        f"has {len(one_hot)} channels that hold different signals. Choose one, counted from 1, "
        "with --channel N, with channel=N in Python, or in a manifest's 'channel' column"
    )


def _remove_dc(window: Array) -> Array:
    """Return (channels, samples) without each channel's mean, from (samples, channels)."""
    channels = np.array(window.T, order="C")
    with np.errstate(invalid="ignore"):  # The caller reports infinite samples.
        channels -= channels.mean(axis=1, keepdims=True)
    return channels


def _compute_covariance(window: Array) -> Array:
    """Return the (channels, channels) inner products of a window (samples, channels)."""
    channels = _remove_dc(window)
    return np.array([[first @ second for second in channels] for first in channels])


def _fit_gains(covariances: Array, reference: int) -> tuple[Array, Array]:
    """Return each channel's least-squares gain (channels,) and residuals (windows, channels)."""
    energies = np.einsum("wcc->wc", covariances)
    products, reference_energies = covariances[:, reference], energies[:, [reference]]
    gains = products.sum(axis=0) / max(reference_energies.sum(), np.finfo(float).tiny)
    return gains, energies - 2 * gains * products + gains**2 * reference_energies


def _estimate_delays(
    windows: Iterable[Array], window_length: int, reference: int, max_delay: int
) -> Array:
    """Return the lag (channels,), in samples, of each cross-correlation's peak magnitude."""
    spectra = (np.fft.rfft(_remove_dc(window), window_length) for window in windows)
    cross_spectra = sum(spectrum * spectrum[reference].conj() for spectrum in spectra)
    correlations = np.fft.irfft(cross_spectra, _DELAY_STEPS_PER_SAMPLE * window_length)
    max_step = _DELAY_STEPS_PER_SAMPLE * max_delay
    steps = np.arange(-max_step, max_step + 1)
    return np.asarray(steps[abs(correlations[:, steps]).argmax(axis=1)] / _DELAY_STEPS_PER_SAMPLE)


def _align_channels(window: Array, delays: Array) -> Array:
    """Advance each channel by its fractional delay, and drop the samples that wrap around."""
    length = len(window)
    phases = np.exp(2j * np.pi * np.outer(delays, np.fft.rfftfreq(length)))
    aligned = np.fft.irfft(np.fft.rfft(_remove_dc(window)) * phases, length).T
    margin = min(int(np.ceil(abs(delays).max())), length // 4)
    return aligned[margin : length - margin]
