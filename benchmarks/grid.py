"""The rows of the grid that release f05484c published, from an empty cache, in each version.

The published grid has three mixtures of each of four pairs. Quick mode runs one pair.
"""

import pandas as pd
from harness import USAGE_COLUMNS, print_header, print_row

NAMED_METHODS = (
    *("radfar-log-spectrum", "radfar-mlt", "radfar-pitch-envelope", "pitch-envelope-blind"),
    *("sinusoidal-fisher", "sinusoidal-ls", "max-vq", "stft-vq", "wiener", "nmf", "factorial-hmm"),
)
# Feature: its mixing models, its distances and its reconstruction
FEATURE_SLOTS = {
    "log-spectrum": (["mixmax", "power-sum"], ["ls"], "binary-mask"),
    "spectrum": (["mixmax", "power-sum"], ["ls", "itakura-saito"], "wiener-mask"),
    "mlt": (["linear"], ["ls"], "synthesis"),
    "pitch-envelope": (["mixmax"], ["ls"], "binary-mask"),
    "sinusoidal": (["mixmax", "power-sum"], ["ls", "fisher"], "wiener-mask"),
}


def list_combinations(trainers):
    return [
        f"{feature}/{trainer}/{mixing}/{distance}/best-pair/{reconstruction}"
        for feature, (mixings, distances, reconstruction) in FEATURE_SLOTS.items()
        for trainer in trainers
        if trainer != "split-vq" or feature == "sinusoidal"
        for mixing in mixings
        for distance in distances
    ]


def main(context):
    print_header("Grid (target: 4x)", "Rows", *USAGE_COLUMNS, "Wall time over this version's")
    methods = [*list_combinations(["lbg", "kmeans", "split-vq"]), *NAMED_METHODS]
    wall_seconds, row_names = [], []
    for index, (label, executable) in enumerate(context.executables.items()):
        output_directory = context.temporary_directory / f"grid-{index}"
        usage = context.run_command(
            *("run", context.corpus, "--method", ",".join(methods), "--out", output_directory),
            *("--pairs", context.pairs_option, "--mixtures", 3),
            *("--score", "snr,si-sdr,bss-eval,pesq,stoi"),
            cache_name=f"grid-cache-{index}",
            executable=executable,
        )
        wall_seconds.append(usage.wall_seconds)
        row_names.append(set(pd.read_csv(output_directory / "leaderboard.csv")["method"]))
        if row_names[-1] != row_names[0]:
            raise SystemExit(f"The versions ran different rows: {row_names[-1] ^ row_names[0]}")
        print_row(label, len(row_names[-1]), *usage, f"{usage.wall_seconds / wall_seconds[0]:.1f}x")
