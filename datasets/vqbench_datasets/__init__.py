"""The built-in corpora and layouts."""

from vqbench import Factories, hookimpl
from vqbench_datasets.arctic import CmuArctic
from vqbench_datasets.asterisk import Asterisk
from vqbench_datasets.demo import Demo
from vqbench_datasets.directory import SpeakerDirectories
from vqbench_datasets.fsdd import Fsdd
from vqbench_datasets.grid import Grid
from vqbench_datasets.kaldi import Kaldi
from vqbench_datasets.librimix import Libri2Mix, Libri3Mix
from vqbench_datasets.librispeech import LibriSpeech, MiniLibriSpeech
from vqbench_datasets.manifest import Manifest
from vqbench_datasets.premixed import LibriMixTree, PremixedTree, WhamTree, WsjMixTree
from vqbench_datasets.timit import Timit
from vqbench_datasets.vctk import Vctk


@hookimpl
def vqbench_corpora() -> Factories:
    return {
        "demo": Demo,
        "folder": SpeakerDirectories,
        "manifest": Manifest,
        "kaldi": Kaldi,
        "asterisk": Asterisk,
        "cmu-arctic": CmuArctic,
        "fsdd": Fsdd,
        "grid": Grid,
        "librispeech": LibriSpeech,
        "mini-librispeech": MiniLibriSpeech,
        "timit": Timit,
        "vctk": Vctk,
        "libri2mix": Libri2Mix,
        "libri3mix": Libri3Mix,
        "librimix": LibriMixTree,
        "wham": WhamTree,
        "wsj0-2mix": WsjMixTree,
        "premixed": PremixedTree,
    }
