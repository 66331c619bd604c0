"""Time and peak memory of `vqbench report` on a large synthetic results directory.

Usage: python benchmarks/reports.py [METHOD_COUNT [MIXTURE_COUNT]]

The default is 100 methods on 3,000 mixtures of 40 speakers, with six score columns.
"""

import os
import subprocess
import sys
import time
from itertools import islice, product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from vqbench.components.kinds import SLOTS
from vqbench.results.merging import canonicalise_results
from vqbench.results.results import Results
from vqbench.results.storage import commit_stored_files, serialise_results

SCORES = ["si_sdr", "si_sdri", "sdr", "sdri", "sir", "sar"]
SPEAKER_COUNT = 40
TARGET_SECONDS, TARGET_MEGABYTES = 20, 1000


def write_synthetic_results(directory: Path, method_count: int, mixture_count: int) -> None:
    """Write the stored files of a grid of combinations, scored on random pairs of speakers."""
    rng = np.random.default_rng(0)
    choices = [[f"{slot}-{index}" for index in range(3)] for slot in SLOTS]
    combinations = {"/".join(slots): slots for slots in islice(product(*choices), method_count)}
    speakers = [f"speaker-{index}" for index in range(SPEAKER_COUNT)]
    pairs = [rng.choice(speakers, 2, replace=False).tolist() for _ in range(mixture_count)]
    mixtures = [
        {"id": "_".join([*pair, str(index)]), "speakers": pair, "seconds": 5.0, "noise": False}
        for index, pair in enumerate(pairs)
    ]
    index = pd.MultiIndex.from_product(
        [list(combinations), [mixture["id"] for mixture in mixtures], [1, 2], SCORES],
        names=["method", "mixture", "source", "score"],
    )
    scores = index.to_frame(index=False).assign(scenario="independent", ssr_db=0.0, status="ok")
    scores["speaker"] = np.tile(np.repeat(np.ravel(pairs), len(SCORES)), len(combinations))
    scores["value"] = rng.normal(index.codes[0] / 20, 3)
    method = {"swept": {}, "codebook_size": 256, "oracle": False, "baseline": False, "key": ""}
    manifest = {
        "protocol": {"rate": 8000, "seed": 0},
        "corpus": {
            "name": "synthetic",
            "synthesised": True,
            "speakers": {name: "FM"[index % 2] for index, name in enumerate(speakers)},
        },
        "mixtures": mixtures,
        "methods": {
            name: method
            | {"slots": dict(zip(SLOTS, slots, strict=True)), "family": name, "settings": {}}
            for name, slots in combinations.items()
        },
        "scores": {
            name: {"score": name, "settings": {}, "higher_is_better": True} for name in SCORES
        },
        "rank_by": "si_sdri",
        "timings": [
            {"method": name, "scenario": "independent", "ssr_db": 0, "real_time_factor": factor}
            for name, factor in zip(combinations, rng.random(len(combinations)), strict=True)
        ],
    }
    results = canonicalise_results(Results(scores, manifest, {}))
    commit_stored_files(directory, serialise_results(results, results.experiment))


def main(method_count: int = 100, mixture_count: int = 3000) -> None:
    with TemporaryDirectory() as directory:
        # In a separate process, so that the report does not inherit its peak memory.
        arguments = (Path(directory), method_count, mixture_count)
        writer = get_context("spawn").Process(target=write_synthetic_results, args=arguments)
        writer.start()
        writer.join()
        start = time.perf_counter()
        command = [sys.executable, "-m", "vqbench", "report", directory]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
    if status:
        sys.exit("vqbench report failed.")
    print(
        f"report on {method_count} methods and {mixture_count} mixtures: {wall_seconds:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1000:.0f} MB. "
        f"Target: {TARGET_SECONDS} s, {TARGET_MEGABYTES} MB."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
