"""The loss of the two-stage search of split codebooks, against a search of every entry."""

from dataclasses import replace

import numpy as np
from harness import RATE, create_method, print_header, print_row

import vqbench

CELL_COUNT = 128


def main(context):
    trainings, sources = context.split_pair()
    mixture = vqbench.Mixture(sources[:, : 20 * RATE].sum(axis=0), RATE)
    print_header("Method", "Cells", "Frames with the best pair", "Mean cost above the best")
    for name in ("sinusoidal-fisher", "sinusoidal-ls"):
        method = create_method(f"{name}[codebook_size={CELL_COUNT},gain=equal]")
        search = method.prepare(mixture, list(map(method.fit, trainings))).search
        first, second = map(
            np.concatenate, (search.sub_codebooks.first, search.sub_codebooks.second)
        )
        full_search = replace(search, first=first, second=second, sub_codebooks=None)
        costs, min_costs = search.best().costs, full_search.best().costs
        print_row(
            name,
            CELL_COUNT,
            f"{np.mean(costs <= min_costs * 1.000001):.0%}",
            f"{costs.mean() / min_costs.mean() - 1:.1%}",
        )
