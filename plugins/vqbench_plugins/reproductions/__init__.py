"""The papers' experiments, and tests of their claims."""

from vqbench import Factories, hookimpl
from vqbench_plugins.reproductions.christensen2011 import Christensen2011
from vqbench_plugins.reproductions.monte_carlo import FisherMonteCarlo
from vqbench_plugins.reproductions.radfar2006 import Radfar2006


@hookimpl
def vqbench_reproductions() -> Factories:
    return {
        "radfar2006": Radfar2006,
        "christensen2011": Christensen2011,
        "fisher-monte-carlo": FisherMonteCarlo,
    }
