"""BSS Eval of 50 estimates (quick: 5) of one 4 s mixture, against mir_eval and fast_bss_eval."""

import warnings

import fast_bss_eval.numpy
import numpy as np
from harness import RATE, REGISTRY, measure_call, print_header, print_row
from mir_eval.separation import bss_eval_sources

import vqbench

# Each returns (SDR, SIR, SAR) of (sources, estimates). Without its permutation search,
# fast_bss_eval 0.1.4 fails under NumPy 2.
PEERS = {
    "mir_eval": lambda *signals: bss_eval_sources(*signals, compute_permutation=False)[:3],
    "fast_bss_eval": lambda *signals: fast_bss_eval.numpy.bss_eval_sources(*signals)[:3],
    "fast_bss_eval, 10 iterations (approximate)": lambda *signals: (
        fast_bss_eval.numpy.bss_eval_sources(*signals, use_cg_iter=10)[:3]
    ),
}


def score_with_vqbench(sources, estimate_sets):
    score = REGISTRY.build("score", "bss-eval")
    columns = [list(score.columns).index(name) for name in ("sdr", "sir", "sar")]
    references = vqbench.References(sources, sources.sum(axis=0), RATE)
    return [
        np.transpose([score(references, *indexed) for indexed in enumerate(estimates)])[columns]
        for estimates in estimate_sets
    ]


def score_with_peer(peer, sources, estimate_sets):
    return [peer(sources, estimates) for estimates in estimate_sets]


def main(context):
    warnings.simplefilter("ignore", FutureWarning)
    sources, rng = context.split_pair()[1][:, : 4 * RATE].copy(), np.random.default_rng(0)
    estimate_sets = [
        sources + rng.uniform(0.05, 0.5) * sources[::-1] + rng.normal(0, 0.1, sources.shape)
        for _ in range(5 if context.quick else 50)
    ]
    score_with_vqbench(sources, estimate_sets[:1])  # imports SciPy
    measurement = measure_call(score_with_vqbench, sources, estimate_sets)
    print_header("BSS Eval", "CPU (s)", "MB", "Ratio", "Largest difference (dB)")
    print_row("vqbench", *measurement[1:], "", "")
    for name, function in PEERS.items():
        peer = measure_call(score_with_peer, function, sources, estimate_sets)
        max_difference = np.abs(np.subtract(measurement.result, peer.result)).max()
        ratio = peer.cpu_seconds / measurement.cpu_seconds
        print_row(name, *peer[1:], f"{ratio:.1f}x", f"{max_difference:.0e}")
