"""The settings of an experiment. Flags, keywords and experiment files share their names."""

from vqbench.config.experiment import FLAGS, Experiment, Flag, Panel
from vqbench.config.loading import load_experiments, relocate_experiment
from vqbench.config.paths import serialise_experiment

__all__ = [
    "FLAGS",
    "Experiment",
    "Flag",
    "Panel",
    "load_experiments",
    "relocate_experiment",
    "serialise_experiment",
]
