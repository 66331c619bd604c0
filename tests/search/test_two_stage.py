import numpy as np

from tests.search.brute_force import compute_all_costs, generate_arrays
from vqbench.search.two_stage import SubCodebooks, TwoStageSearch
from vqbench_plugins.distances.least_squares import LeastSquares
from vqbench_plugins.mixing.models import MixMax


def test_two_stage_search_is_exact_if_the_shortlist_holds_every_pair():
    frames, first, second, _ = generate_arrays(4, 6, (4 * 3, 4 * 3))
    sub_codebooks = SubCodebooks(first.reshape(4, 3, 6), second.reshape(4, 3, 6), 3, MixMax())
    search = TwoStageSearch(
        frames, first[::3], second[::3], MixMax(), LeastSquares(), sub_codebooks=sub_codebooks
    )
    mixed = search.select_entries(*search.best()[:2]).max(axis=0)[:, 0]
    expected = compute_all_costs(frames, first, second, np.maximum).min(axis=(1, 2))
    np.testing.assert_allclose(np.square(frames - mixed).sum(axis=1), expected)
