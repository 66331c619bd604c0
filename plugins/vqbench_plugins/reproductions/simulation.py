"""One point of the Monte Carlo: find a noisy complex sinusoid's entry in a random codebook."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from vqbench import Array
from vqbench_plugins.distances.fisher import Fisher, sinusoid_information

CODEBOOK_SIZE, FFT_SIZE, BATCH_SIZE = 4096, 8192, 250
METRIC = Fisher(angles=(1, 2))  # of [amplitude, phase, frequency]


def simulate_trials(
    samples: int, snr_db: float, trials: int, seed: int
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Run `trials` trials with signals of `samples` samples at `snr_db`.

    Returns:
        Per method, whether each trial selected the true entry, shape (trials,); and the seconds
        per batch. The times of `ls` and `fisher` exclude the parameter estimation that both need,
        which is stored under `estimator`.
    """
    rng = np.random.default_rng(seed)
    codebook = np.column_stack(
        [rng.rayleigh(size=CODEBOOK_SIZE), rng.uniform(0, 2 * np.pi, (CODEBOOK_SIZE, 2))]
    )
    codebook = codebook[np.argsort(codebook[:, 2])]
    amplitudes, phases, frequencies = codebook.T[..., None]
    signals = (amplitudes * np.exp(1j * (phases + frequencies * np.arange(samples)))).astype(
        np.complex64
    )
    is_correct: dict[str, list[Array]] = {"ls": [], "fisher": [], "abs": []}
    seconds: dict[str, list[float]] = {name: [] for name in (*is_correct, "estimator")}

    def call_timed(name: str, function: Callable[[], Array]) -> Array:
        start = time.perf_counter()
        result = function()
        seconds[name].append(time.perf_counter() - start)
        return result

    for start in range(0, trials, BATCH_SIZE):
        true_indices = rng.integers(CODEBOOK_SIZE, size=min(BATCH_SIZE, trials - start))
        noise_std = amplitudes[true_indices] * 10 ** (-snr_db / 20) / np.sqrt(2)
        noise = noise_std * rng.normal(size=(len(true_indices), 2 * samples))
        observed = signals[true_indices] + noise.astype(np.float32).view(np.complex64)
        estimates = call_timed("estimator", partial(estimate_parameters, observed))
        searches = {
            "ls": partial(
                find_nearest_entries,
                estimates,
                codebook,
                np.tile(np.eye(3), (len(true_indices), 1, 1)),
            ),
            "fisher": partial(
                find_nearest_entries,
                estimates,
                codebook,
                sinusoid_information(estimates[:, 0], samples),
            ),
            "abs": partial(search_by_synthesis, observed, signals),
        }
        for name, search in searches.items():
            is_correct[name].append(call_timed(name, search) == true_indices)
    return (
        {name: np.concatenate(batches) for name, batches in is_correct.items()},
        {name: np.array(batches) for name, batches in seconds.items()},
    )


def estimate_parameters(observed: Array) -> Array:
    """Return [amplitude, phase, frequency] at the periodogram's peak, shape (trials, 3)."""
    from scipy import fft

    spectra = fft.fft(observed, FFT_SIZE)
    peaks = np.abs(spectra).argmax(axis=1)
    values = spectra[np.arange(len(peaks)), peaks] / observed.shape[1]
    return np.column_stack([np.abs(values), np.angle(values), 2 * np.pi * peaks / FFT_SIZE])


def find_nearest_entries(
    estimates: Array, codebook: Array, weights: Array, radius: int = 16
) -> Array:
    """Return the indices that minimise eq. 18, for a `codebook` sorted by frequency.

    The search covers `radius` entries on each side of the estimated frequency. The frequency error
    at the window's edges is a lower bound on the cost outside it, and the radius doubles for the
    trials in which that bound is below the best cost.
    """
    window = np.searchsorted(codebook[:, 2], estimates[:, 2])[:, None] + np.arange(-radius, radius)
    window %= len(codebook)
    best_indices = window[
        np.arange(len(window)), METRIC.quantise(estimates, codebook[window], weights)
    ]
    frequency_information = weights[:, 2, 2] - weights[:, 1, 2] ** 2 / weights[:, 1, 1]
    edge_distances = np.abs(
        np.angle(np.exp(1j * (codebook[window[:, [0, -1]], 2] - estimates[:, 2:])))
    )
    needs_wider_window = frequency_information * edge_distances.min(axis=1) ** 2 < METRIC(
        estimates, codebook[best_indices], weights
    )
    if needs_wider_window.any() and 2 * radius < len(codebook):
        best_indices[needs_wider_window] = find_nearest_entries(
            estimates[needs_wider_window], codebook, weights[needs_wider_window], 2 * radius
        )
    return np.asarray(best_indices)


def search_by_synthesis(observed: Array, signals: Array) -> Array:
    """Return the index of the entry whose waveform is nearest to each observed signal."""
    observed, signals = observed.view(np.float32), signals.view(np.float32)
    best_indices: Array = (observed @ signals.T - np.vecdot(signals, signals) / 2).argmax(axis=1)
    return best_indices
