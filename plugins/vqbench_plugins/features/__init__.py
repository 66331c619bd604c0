"""Built-in features."""

from vqbench import Factories, hookimpl
from vqbench_plugins.features.band_spectrum import BandSpectrum
from vqbench_plugins.features.mlt import Mlt
from vqbench_plugins.features.pitch_envelope import PitchEnvelope
from vqbench_plugins.features.sinusoidal import Sinusoidal
from vqbench_plugins.features.spectra import LogSpectrum, Spectrum


@hookimpl
def vqbench_features() -> Factories:
    return {
        "log-spectrum": LogSpectrum,
        "spectrum": Spectrum,
        "mlt": Mlt,
        "pitch-envelope": PitchEnvelope,
        "sinusoidal": Sinusoidal,
        "band-spectrum": BandSpectrum,
    }
