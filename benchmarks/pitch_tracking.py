"""Measure the two-speaker pitch tracker against the pitch of the clean sources.

    python benchmarks/pitch_tracking.py CORPUS --pairs A:B,C:D --mixtures 10

The reference is the one-speaker tracker, not a laryngograph. mir_eval.multipitch ignores which
track a pitch is in, so `right_track` gives the share of correct pitches that are in their own
speaker's track, under each mixture's better permutation.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import load_utterances, measure_call
from mir_eval import multipitch
from threadpoolctl import threadpool_limits

from vqbench import Array
from vqbench_plugins.pitch.single_speaker import track_pitch
from vqbench_plugins.pitch.two_speakers import HOP_MS, track_two_pitches

MIXTURE_SECONDS = 4
METRICS = ("Precision", "Recall", "Accuracy", "Total Error")


def score_tracks(reference: Array, estimate: Array, semitones: float) -> dict[str, float]:
    """Score tracks (2, frames) of pitch in Hz, with 0 for unvoiced."""
    times = np.arange(reference.shape[1]) * HOP_MS / 1000
    reference_sets, estimate_sets = (
        [frame[frame > 0] for frame in tracks.T] for tracks in (reference, estimate)
    )
    scores = multipitch.evaluate(times, reference_sets, times, estimate_sets, window=semitones)
    direct_matches, swapped_matches = (
        (12 * np.abs(np.log2((tracks + 1e-9) / (reference + 1e-9))) <= semitones) & (reference > 0)
        for tracks in (estimate, estimate[::-1])
    )
    return {name.lower().replace(" ", "_"): scores[name] for name in METRICS} | {
        "right_track": max(direct_matches.sum(), swapped_matches.sum())
        / max((direct_matches | swapped_matches).sum(), 1)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a directory of speakers")
    parser.add_argument("--pairs", required=True, help="A:B,C:D")
    parser.add_argument("--mixtures", type=int, default=10, help="for each pair")
    parser.add_argument("--rate", type=int, default=8000)
    parser.add_argument("--semitones", type=float, default=0.5, help="the tolerance")
    options = parser.parse_args()
    rate, rows = options.rate, []
    track_two_pitches(np.zeros(rate), rate)  # compiles the kernels
    for pair in options.pairs.split(","):
        signals = [
            np.concatenate(load_utterances(options.corpus / name, rate)) for name in pair.split(":")
        ]
        sample_count = MIXTURE_SECONDS * rate
        for start in np.linspace(0, min(map(len, signals)) - sample_count, options.mixtures):
            sources = np.stack([signal[int(start) :][:sample_count] for signal in signals])
            audio = sources.sum(axis=0)
            reference = np.stack([track_pitch(source, rate, HOP_MS) for source in sources])
            estimate, cpu_seconds, _ = measure_call(track_two_pitches, audio, rate)
            scores = score_tracks(reference, estimate, options.semitones)
            scores["real_time_factor"] = cpu_seconds / MIXTURE_SECONDS
            rows += [{"tracker": "two-speaker", "pair": name} | scores for name in (pair, "all")]
            single_track = np.outer([1, 0], track_pitch(audio, rate, HOP_MS))
            scores = score_tracks(reference, single_track, options.semitones)
            rows.append({"tracker": "one-speaker", "pair": "all"} | scores)
    print(pd.DataFrame(rows).groupby(["tracker", "pair"]).mean().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
