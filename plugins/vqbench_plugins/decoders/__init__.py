"""Built-in decoders."""

from vqbench import Factories, hookimpl
from vqbench_plugins.decoders.best_pair import BestPair, MapPair
from vqbench_plugins.decoders.equalise import Equalise
from vqbench_plugins.decoders.factor_analysis import Adapt, Rescore
from vqbench_plugins.decoders.hmm import Hmm
from vqbench_plugins.decoders.oracle_index import OracleIndex
from vqbench_plugins.decoders.posterior import Posterior
from vqbench_plugins.decoders.regroup import Regroup


@hookimpl
def vqbench_decoders() -> Factories:
    return {
        "best-pair": BestPair,
        "map-pair": MapPair,
        "posterior": Posterior,
        "hmm": Hmm,
        "rescore": Rescore,
        "adapt": Adapt,
        "equalise": Equalise,
        "regroup": Regroup,
        "oracle-index": OracleIndex,
    }
