"""The pitch of clean speech, by autocorrelation and a Viterbi path (after Boersma 1993)."""

import numpy as np

from vqbench import Array, Stft

MIN_PITCH_HZ, MAX_PITCH_HZ = 60, 450
WINDOW_MS = 48  # three periods of MIN_PITCH_HZ
CANDIDATE_COUNT = 6  # voiced candidates in each frame
VOICING_THRESHOLD = 0.5  # the correlation at which voiced and unvoiced have equal scores
SILENCE_THRESHOLD = 0.12  # relative RMS; below it the voicing threshold rises toward 1.5
OCTAVE_BONUS = 0.03  # score per octave, which favours the period over its multiples
JUMP_COST, VOICING_CHANGE_COST = 0.6, 0.14  # per octave and per change, at a hop of 10 ms


def track_pitch(audio: Array, rate: int, hop_ms: float = 10) -> Array:
    """Return the pitch (frames,) in Hz of one speaker's audio (samples,); 0 where unvoiced.

    The result does not depend on the level. Frame t is centred on time t * `hop_ms`.
    """
    from vqbench_plugins.pitch.kernels import decode_pitch_path

    correlations, relative_rms = _compute_autocorrelations(audio, rate, hop_ms)
    voiced_scores, octaves = _find_candidates(correlations, rate)
    unvoiced_scores = VOICING_THRESHOLD + np.maximum(0, 1 - relative_rms / SILENCE_THRESHOLD)
    scores = np.column_stack([unvoiced_scores, voiced_scores]).astype(float)
    octaves = np.column_stack([np.zeros(len(scores)), octaves])
    path = decode_pitch_path(
        scores, octaves, JUMP_COST * 10 / hop_ms, VOICING_CHANGE_COST * 10 / hop_ms
    )
    return np.where(path > 0, 2 ** octaves[np.arange(len(path)), path], 0)


def _compute_autocorrelations(audio: Array, rate: int, hop_ms: float) -> tuple[Array, Array]:
    """Return normalised autocorrelations (frames, lags), and each frame's RMS over the total."""
    from scipy.fft import irfft, next_fast_len, rfft

    lag_count = rate // MIN_PITCH_HZ + 2
    stft = Stft.from_milliseconds(rate, max(WINDOW_MS, 2 * hop_ms + 1), hop_ms, shape="hann")
    fft_size = 2 * next_fast_len((stft.length + lag_count) // 2 + 1, real=True)
    hz = np.fft.rfftfreq(fft_size, 1 / rate)
    # Noise below 65 Hz correlates at every lag, and harmonics above 1 kHz are less periodic.
    band_pass = hz**8 / (hz**8 + 65.0**8) / (1 + (hz / 1000) ** 2)
    normalised = (audio / (np.abs(audio).max() or 1)).astype(np.float32)
    power = (
        np.abs(rfft(stft.split_frames(normalised) * stft.window.astype(np.float32), fft_size)) ** 2
    )
    correlations = irfft(power * band_pass.astype(np.float32))[:, :lag_count]
    window_correlation = irfft(np.abs(rfft(stft.window, fft_size)) ** 2)[:lag_count]
    energies = correlations[:, 0] + 1e-20
    correlations = correlations / energies[:, None] / window_correlation.astype(np.float32)
    return correlations, np.sqrt(energies / (energies.mean() + 1e-15))


def _find_candidates(correlations: Array, rate: int) -> tuple[Array, Array]:
    """Return the scores and log2 frequencies (frames, CANDIDATE_COUNT) of the highest peaks.

    Peaks are refined by parabolic interpolation. A missing candidate has the score -inf.
    """
    lags = np.arange(rate // MAX_PITCH_HZ + 1, correlations.shape[1] - 1)
    left, centre, right = (correlations[:, lags[0] + k : lags[-1] + k + 1] for k in (-1, 0, 1))
    is_peak = (centre > left) & (centre >= right)
    costs = np.where(is_peak, OCTAVE_BONUS * np.log2(lags, dtype=np.float32) - centre, np.inf)
    indices = np.argpartition(costs, CANDIDATE_COUNT, axis=1)[:, :CANDIDATE_COUNT]
    left, centre, right, is_peak = (
        np.take_along_axis(values, indices, axis=1) for values in (left, centre, right, is_peak)
    )
    lag_offsets = is_peak * (left - right) / np.minimum(left - 2 * centre + right, -1e-9) / 2
    octaves = np.log2(rate / (lags[indices] + lag_offsets))
    heights = np.minimum(centre - (left - right) * lag_offsets / 4, 1)
    return np.where(is_peak, heights + OCTAVE_BONUS * (octaves - np.log2(150)), -np.inf), octaves
