"""Built-in scores."""

from vqbench import Factories, hookimpl
from vqbench_plugins.scores.bss_eval import BssEval, MirEval
from vqbench_plugins.scores.pesq import Pesq
from vqbench_plugins.scores.ratios import SiSdr, Snr
from vqbench_plugins.scores.stoi import Estoi, Stoi
from vqbench_plugins.scores.wer import Wer


@hookimpl
def vqbench_scores() -> Factories:
    return {
        "snr": Snr,
        "si-sdr": SiSdr,
        "bss-eval": BssEval,
        "mir-eval": MirEval,
        "pesq": Pesq,
        "stoi": Stoi,
        "estoi": Estoi,
        "wer": Wer,
    }
