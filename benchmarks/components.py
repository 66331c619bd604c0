"""Every feature, and every score that needs no transcript, at 8 and 16 kHz."""

from harness import REGISTRY, load_utterances, measure_call, print_header, print_row

import vqbench

RATES = (8000, 16000)


def main(context):
    print_header("Feature", *(f"Encoding one speaker at {rate} Hz (s)" for rate in RATES))
    utterances = {rate: load_utterances(context.speaker_pairs[0][0], rate) for rate in RATES}
    for name in REGISTRY.entries["feature"]:
        encode = REGISTRY.build("feature", name).encode
        encode(utterances[8000][0], 8000)  # compiles the kernels
        seconds = (
            sum(measure_call(encode, audio, rate).cpu_seconds for audio in utterances[rate])
            for rate in RATES
        )
        print_row(name, *seconds)

    print_header("Score", *(f"One 4 s estimate at {rate} Hz (ms)" for rate in RATES))
    for name in REGISTRY.entries["score"]:
        score = REGISTRY.build("score", name)
        if not getattr(score, "needs_transcripts", False):
            print_row(name, *(1000 * measure_score(score, context, rate) for rate in RATES))


def measure_score(score, context, rate):
    """Return the CPU seconds of one estimate, once the references' shared work is done."""
    sources = context.split_pair(rate=rate)[1][:, : 4 * rate].copy()
    references = vqbench.References(sources, sources.sum(axis=0), rate)
    score(references, 0, references.mixture)
    return measure_call(score, references, 0, sources[0] + sources[1] / 3).cpu_seconds
