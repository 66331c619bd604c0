import numpy as np
import pytest

from vqbench import compress, linearize_mixing
from vqbench_plugins.mixing.models import PowerSum


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 2])
def test_power_sum_slopes_match_numerical_derivatives(exponent):
    mixing = PowerSum(exponent)
    first, second = compress(np.random.default_rng(0).uniform(0.1, 3, (2, 50)), exponent)
    numerical = linearize_mixing(lambda a, b: mixing(a, b), first, second)
    np.testing.assert_allclose(mixing.linearize(first, second)[:3], numerical[:3], atol=1e-5)
