"""The methods in figure 3 of Christensen and Mowlaee (2011): 32 ms windows, every 8 ms."""

from dataclasses import dataclass
from typing import ClassVar

from vqbench import CodebookSize, Combination
from vqbench_plugins import citations


@dataclass(frozen=True)
class SinusoidalFisher(Combination):
    """50 sinusoids in a split codebook of 11 + 3 bits, under the Fisher metric."""

    citation: ClassVar = citations.CHRISTENSEN

    feature: str = "sinusoidal"
    trainer: str = "split-vq"
    mixing: str = "power-sum"
    distance: str = "fisher"
    codebook_size: CodebookSize = 2048


@dataclass(frozen=True)
class SinusoidalLs(SinusoidalFisher):
    """50 sinusoids in a split codebook of 11 + 3 bits, under the unweighted squared error."""

    distance: str = "ls"


@dataclass(frozen=True)
class MaxVq(Combination):
    """MIXMAX with variances and priors, and binary refiltering (after Roweis 2003)."""

    citation: ClassVar = citations.ROWEIS

    feature: str = "log-spectrum[hop_ms=8]"
    mixing: str = "mixmax"
    decoder: str = "map-pair"
    codebook_size: CodebookSize = 2048


@dataclass(frozen=True)
class StftVq(Combination):
    """Magnitude codebooks whose powers add, and the codevectors with the mixture's phase."""

    citation: ClassVar = citations.CHRISTENSEN

    feature: str = "spectrum[exponent=1,hop_ms=8]"
    mixing: str = "power-sum"
    reconstruction: str = "synthesis"
    codebook_size: CodebookSize = 2048


@dataclass(frozen=True)
class Wiener(StftVq):
    """A blind Wiener filter, from power codebooks and the Itakura-Saito divergence."""

    feature: str = "spectrum[exponent=2,hop_ms=8,floor_db=-20]"
    distance: str = "itakura-saito"
    reconstruction: str = "wiener-mask"
