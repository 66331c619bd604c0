import numpy as np
import pytest

from vqbench import DecodingContext, Feature, Mixture, Observation
from vqbench.codebooks.decoding import create_search
from vqbench_plugins.distances.least_squares import LeastSquares

SQUARED_ERROR = LeastSquares()


@pytest.fixture
def build_search():
    """Return a function that builds a decoder's search from plain arrays, at unit gains."""

    def build_search(
        frames, models, mixing=np.add, distance=SQUARED_ERROR, offsets=None, feature=None, **fields
    ):
        mixture, observation = Mixture(np.zeros(1), 8000, **fields), Observation(frames, offsets)
        context = DecodingContext(
            mixture, feature or Feature(), mixing, distance, observation, np.ones(2)
        )
        return create_search(context, models)

    return build_search
