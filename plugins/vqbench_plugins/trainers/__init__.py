"""Built-in codebook trainers."""

from vqbench import Factories, hookimpl
from vqbench_plugins.trainers.gmm import Gmm
from vqbench_plugins.trainers.kmeans import KMeans
from vqbench_plugins.trainers.lbg import Lbg
from vqbench_plugins.trainers.mfa import Mfa
from vqbench_plugins.trainers.residual_vq import ResidualVq
from vqbench_plugins.trainers.split_vq import SplitVq


@hookimpl
def vqbench_trainers() -> Factories:
    return {
        "lbg": Lbg,
        "kmeans": KMeans,
        "split-vq": SplitVq,
        "gmm": Gmm,
        "mfa": Mfa,
        "residual-vq": ResidualVq,
    }
