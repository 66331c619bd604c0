"""Radfar's log-spectrum method and the three baselines, scored without vqbench.

python plain_script.py CORPUS A:B,C:D MIXTURES
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import soundfile
from mir_eval.separation import bss_eval_sources
from peers import search_squared_error
from pesq import pesq
from pystoi import stoi
from scipy.signal import ShortTimeFFT, get_window
from sklearn.cluster import KMeans

STFT = ShortTimeFFT(get_window("hamming", 256), 80, 8000, mfft=512)


def compute_log_spectrum(audio):
    return np.float32(np.log(np.maximum(np.abs(STFT.stft(audio)), 0.5)).T)


def prepare_speaker(directory):
    """Return a codebook from four fifths of the files, and 4 s segments of the rest."""
    audio = [soundfile.read(file)[0] for file in sorted(directory.iterdir())]
    test_count = len(audio) // 5
    vectors = np.concatenate([compute_log_spectrum(a / a.std()) for a in audio[test_count:]])
    segments = [
        a[n : n + 32000] for a in audio[:test_count] for n in range(0, len(a) - 32000, 32000)
    ]
    return KMeans(1024, random_state=0).fit(vectors).cluster_centers_, [
        s / s.std() for s in segments
    ]


def compute_scores(sources, estimates):
    values = list(np.mean(bss_eval_sources(sources, estimates, False)[:3], axis=1))
    for clean, estimate in zip(sources, estimates, strict=True):
        for target in (clean, clean * (clean @ estimate) / (clean @ clean)):
            values.append(10 * np.log10(np.sum(target**2) / np.sum((target - estimate) ** 2)))
        values += [pesq(8000, clean, estimate, "nb"), stoi(clean, estimate, 8000)]
    return values


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    score_rows = []
    for pair in sys.argv[2].split(","):
        (first, first_segments), (second, second_segments) = (
            prepare_speaker(Path(sys.argv[1], n)) for n in pair.split(":")
        )
        for index in range(int(sys.argv[3])):
            sources = np.stack(
                [
                    first_segments[index % len(first_segments)],
                    second_segments[index % len(second_segments)],
                ]
            )
            mixture, powers = sources.sum(axis=0), np.abs(STFT.stft(sources)) ** 2 + 1e-30
            i, j = np.divmod(
                search_squared_error(compute_log_spectrum(mixture), first, second, np.maximum), 1024
            )
            masks = [(first[i] >= second[j]).T, powers[0] >= powers[1], powers[0] / powers.sum(0)]
            spectra = [np.stack([mask, 1 - mask]) * STFT.stft(mixture) for mask in masks]
            estimates = [np.stack([mixture] * 2), *(STFT.istft(s, k1=32000) for s in spectra)]
            score_rows.append([compute_scores(sources, e) for e in estimates])
    print(np.mean(score_rows, axis=0).round(2))
