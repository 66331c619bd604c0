"""The STFT magnitude, compressed by a logarithm or by a power."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from vqbench import Range, SpectralFeature, tags
from vqbench_plugins import citations


@dataclass(frozen=True)
class LogSpectrum(SpectralFeature):
    """The log magnitude of the STFT (Radfar et al. 2006, eq. 4)."""

    provides: ClassVar = {tags.MAGNITUDE, tags.LOG_MAGNITUDE}
    citation: ClassVar = citations.RADFAR
    exponent = 0

    # With a lower floor, variation in quiet bins would dominate the squared error.
    floor_db: Annotated[float, Range(-150, 20)] = -25


@dataclass(frozen=True)
class Spectrum(SpectralFeature):
    """The magnitude of the STFT to a power: 1 is the magnitude, and 2 the power."""

    provides: ClassVar = {tags.MAGNITUDE, tags.POSITIVE}
    reconstruction: ClassVar = "wiener-mask"

    padding: Annotated[int, Range(1, 64)] = 1
    exponent: Annotated[float, Range(above=0, maximum=4)] = 0.5
