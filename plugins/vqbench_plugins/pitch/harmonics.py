"""A spectrum as an envelope times an excitation (Radfar et al. 2006, eq. 9)."""

import numpy as np

from vqbench import Array, Stft

UNVOICED_PITCH_HZ = 100  # the harmonic spacing that unvoiced frames use
OVERSAMPLING = 32  # of the window's transform


def compute_seevoc_envelopes(log_magnitudes: Array, pitch: Array, bin_hz: float) -> Array:
    """Return log envelopes (frames, bins) that interpolate the peak near each harmonic (SEEVOC).

    Args:
        log_magnitudes: Shape (frames, bins).
        pitch: In Hz, shape (frames,); 0 where unvoiced.
        bin_hz: The spacing of the bins.
    """
    from vqbench_plugins.pitch.kernels import interpolate_peaks

    levels = np.ascontiguousarray(log_magnitudes, np.float32)
    envelopes = np.empty_like(levels)
    interpolate_peaks(levels, np.maximum(_fill_unvoiced(pitch) / bin_hz, 1), envelopes)
    return envelopes


def compute_excitation(
    pitch: Array, stft: Stft, rate: int, floor: float, widening: float = 0
) -> Array:
    """Return the window's transform repeated at each harmonic, shape (..., bins), peaking at 1.

    Args:
        pitch: In Hz, shape (...); 0 where unvoiced.
        stft: The transform whose window and bins are used.
        rate: The sample rate in Hz.
        floor: The minimum magnitude between harmonics.
        widening: The relative change of pitch within a window. It widens each harmonic in
            proportion to its frequency.
    """
    fft_size = OVERSAMPLING * stft.length
    transform = np.abs(np.fft.rfft(stft.window, fft_size))
    lobe = np.maximum(transform / transform[0], floor).astype(np.float32)
    hz, pitch = np.fft.rfftfreq(stft.size, 1 / rate), _fill_unvoiced(pitch)[..., None]
    distance_hz = np.abs(hz - pitch * np.maximum(np.round(hz / pitch), 1))
    distance_hz /= np.hypot(1, widening * hz * stft.length / rate)
    magnitudes: Array = lobe[np.round(distance_hz * fft_size / rate).astype(int)]
    return magnitudes


def _fill_unvoiced(pitch: Array) -> Array:
    return np.where(pitch > 0, pitch, float(UNVOICED_PITCH_HZ))
