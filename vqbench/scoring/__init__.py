"""Pairing estimates with references and applying scores, for `run` and for `score` alike."""

from vqbench.scoring.pairing import find_best_permutation, find_repeated_estimates
from vqbench.scoring.scorer import ScoreOutcome, Scorer, choose_scorers, require_transcripts

__all__ = [
    "ScoreOutcome",
    "Scorer",
    "choose_scorers",
    "find_best_permutation",
    "find_repeated_estimates",
    "require_transcripts",
]
