"""Approximate durations on one core, for `vqbench plan` and for dividing work among workers.

Each real-time factor is in seconds of computation for one second of audio at `REFERENCE_RATE`.
"""

import math
from collections.abc import Sequence
from typing import Any

from vqbench.codebooks.chain import get_links
from vqbench.codebooks.gaussians import uses_variances
from vqbench.codebooks.method import CodebookMethod
from vqbench.corpus.specs import MixtureSpec
from vqbench.methods.identification import BACKGROUND_MODEL_COUNT
from vqbench.runner.jobs import ModelSet
from vqbench.scoring import Scorer

REFERENCE_RATE = 8000
REFERENCE_CODEBOOK_SIZE = 1024
SEARCH_MS_PER_FRAME = {"additive": 0.1, "pruned": 1.5, "tree": 0.5, "factored": 2, "plain": 1000}
DEFAULT_SEARCH_MS_PER_FRAME = 2.5
TREE_SIZE_EXPONENT = 1.3  # Pruning makes that search grow more slowly than the number of pairs.
GAUSSIAN_SET_UP_SECONDS = 15  # Without the tree kernel, every pair is linearised.
GAIN_SEARCH_SECONDS = 0.1  # It reads a fixed number of frames.
CODEBOOK_METHOD_FACTOR = 0.015  # Apart from the search.
REFINING_DECODER_FACTOR = 0.05  # For each decoder of a chain after the first.
TRAINED_METHOD_FACTOR = 0.1
UNTRAINED_METHOD_FACTOR = 0.002  # With the rendering of the mixture.
TRAINING_FACTOR = 0.005
SCORE_FACTORS = {"sdr": 0.003, "stoi": 0.003, "estoi": 0.003, "pesq": 0.012, "wer": 0.3}
DEFAULT_SCORE_FACTOR = 0.0003
START_UP_SECONDS = 6  # With the reports.


def estimate_separation_seconds(method: Any, mixture: MixtureSpec, models: ModelSet) -> float:
    factor = fixed_seconds = 0.0
    if isinstance(method, CodebookMethod):
        exponent = TREE_SIZE_EXPONENT if method.kernel == "tree" else 2
        relative_cost = (method.codebook_size / REFERENCE_CODEBOOK_SIZE) ** exponent
        search_ms = SEARCH_MS_PER_FRAME.get(method.kernel, DEFAULT_SEARCH_MS_PER_FRAME)
        hop_ms = method.feature.hop_ms * method.feature.frame_stride
        factor = CODEBOOK_METHOD_FACTOR + search_ms * relative_cost / hop_ms
        factor += REFINING_DECODER_FACTOR * (len(get_links(method.decoder)) - 1)
        if method.gain == "estimate" and method.uses_search:
            fixed_seconds = GAIN_SEARCH_SECONDS
        if uses_variances(method.distance) and method.kernel != "tree":
            fixed_seconds += GAUSSIAN_SET_UP_SECONDS * relative_cost
    elif models.job_keys:
        factor = TRAINED_METHOD_FACTOR
    call_count = _count_method_calls(mixture, models)
    factor = UNTRAINED_METHOD_FACTOR + factor * call_count
    return factor * mixture.seconds * mixture.rate / REFERENCE_RATE + fixed_seconds * call_count


def estimate_scoring_seconds(scorers: Sequence[Scorer], audio_seconds: float, rate: int) -> float:
    """`audio_seconds` is the total duration of the scored estimates."""
    factors = (SCORE_FACTORS.get(scorer.columns[0], DEFAULT_SCORE_FACTOR) for scorer in scorers)
    return sum(factors) * audio_seconds * rate / REFERENCE_RATE


def estimate_training_seconds(
    method: Any, audio_seconds: float, rate: int, extends_models: bool
) -> float:
    """`extends_models` selects a later stage, which costs about one pass over the audio."""
    size = method.codebook_size if isinstance(method, CodebookMethod) else 2048
    relative_cost = 0.3 if extends_models else 0.3 + size / REFERENCE_CODEBOOK_SIZE
    return TRAINING_FACTOR * relative_cost * audio_seconds * rate / REFERENCE_RATE


def estimate_wall_seconds(core_seconds: float, core_count: int) -> float:
    return START_UP_SECONDS + core_seconds / core_count


def _count_method_calls(mixture: MixtureSpec, models: ModelSet) -> int:
    speaker_count = len(mixture.speakers)
    if models.candidates and not models.candidate_names:
        return min(len(models.candidates), BACKGROUND_MODEL_COUNT)
    if models.complements or (models.candidates and mixture.source_count > 2):
        return mixture.source_count + math.comb(mixture.source_count, 2) * (speaker_count > 1)
    return len(models.pairs) or 1
