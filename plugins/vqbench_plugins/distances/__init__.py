"""Built-in distances."""

from vqbench import Factories, hookimpl
from vqbench_plugins.distances.fisher import Fisher
from vqbench_plugins.distances.itakura_saito import ItakuraSaito
from vqbench_plugins.distances.least_squares import LeastSquares
from vqbench_plugins.distances.likelihood import Likelihood
from vqbench_plugins.distances.mahalanobis import Mahalanobis


@hookimpl
def vqbench_distances() -> Factories:
    return {
        "ls": LeastSquares,
        "fisher": Fisher,
        "itakura-saito": ItakuraSaito,
        "likelihood": Likelihood,
        "mahalanobis": Mahalanobis,
    }
