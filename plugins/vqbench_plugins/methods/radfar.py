"""Two methods of Radfar, Dansereau and Sayadiyan (2006). Like the paper, they assume 0 dB."""

from dataclasses import dataclass
from typing import ClassVar

from vqbench import CodebookSize, Combination, Gain
from vqbench_plugins import citations


@dataclass(frozen=True)
class RadfarLogSpectrum(Combination):
    """Log spectra, MIXMAX and binary masks (Radfar et al. 2006, section 3.1)."""

    citation: ClassVar = citations.RADFAR

    feature: str = "log-spectrum"
    mixing: str = "mixmax"
    codebook_size: CodebookSize = 1024
    gain: Gain = "equal"


@dataclass(frozen=True)
class RadfarMlt(RadfarLogSpectrum):
    """MLT coefficients, which add, and no mask (Radfar et al. 2006, section 3.2)."""

    feature: str = "mlt"
    mixing: str = "linear"
