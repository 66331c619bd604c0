"""Each named method's separation speed at its own size, on 40 mixtures of 4 s (quick: 6)."""

import numpy as np
from harness import (
    RATE,
    REGISTRY,
    create_method,
    format_range,
    measure_call,
    print_header,
    print_row,
)

from vqbench.methods import invocation

MIXTURE_SAMPLE_COUNT = 4 * RATE
LIKELIHOOD = "radfar-log-spectrum[trainer=gmm,distance=likelihood,codebook_size=256]"
FAST_SETTING = (
    "factorial-hmm[codebook_size=128,factors=15,shortlist=128,passes=0,rescored=32,adaptation=1,"
    "consistency=5]"
)
LARGE_SETTING = "factorial-hmm[codebook_size=512,shortlist=768,rescored=160,adaptation=4]"
TARGETS = {FAST_SETTING: "20x", LARGE_SETTING: "", LIKELIHOOD: "5x"}


def main(context):
    print_header("Method", "K", "Training (s)", "Times real time", "By speaker pair", "Target")
    mixture_count = 3 if context.quick else 10
    for name in [*REGISTRY.entries["method"], *TARGETS]:
        method = create_method(name)
        if not invocation.is_trainable(method):
            continue
        training_seconds, separation_seconds = np.transpose(
            [
                measure_pair(method, *context.split_pair(pair_index), mixture_count)
                for pair_index in range(len(context.speaker_pairs))
            ]
        )
        speeds = MIXTURE_SAMPLE_COUNT / RATE / separation_seconds
        print_row(
            name,
            method.codebook_size,
            training_seconds.mean(),
            f"{1 / np.mean(1 / speeds):.1f}x",
            format_range(speeds),
            TARGETS.get(name, "10x"),
        )


def measure_pair(method, trainings, sources, mixture_count):
    """Return the mean CPU seconds of training one model, and of separating one mixture."""
    fits = [measure_call(invocation.fit_model, method, training) for training in trainings]
    models = [fit.result for fit in fits]
    starts = np.linspace(0, sources.shape[1] - MIXTURE_SAMPLE_COUNT, mixture_count).astype(int)
    mixtures = [
        invocation.build_method_input(method, sources[:, start:][:, :MIXTURE_SAMPLE_COUNT], RATE, 0)
        for start in starts
    ]
    method.separate(mixtures[0], models)  # compiles the kernels
    seconds = [measure_call(method.separate, mixture, models).cpu_seconds for mixture in mixtures]
    return np.mean([fit.cpu_seconds for fit in fits]), np.mean(seconds)
