from types import SimpleNamespace

import numpy as np
import pytest

from vqbench import PluginError, Training
from vqbench.methods import invocation


def test_blind_method_receives_only_the_stored_mixture(tone_filter, make_tones):
    stored_audio = make_tones(100)[0]
    mixture = invocation.build_method_input(
        tone_filter, make_tones(300, 600, 900), 8000, 0, audio=stored_audio
    )
    assert (mixture.sources, mixture.levels, mixture.source_count) == (None, None, 3)
    np.testing.assert_array_equal(mixture.audio, stored_audio)
    assert not np.shares_memory(mixture.audio, stored_audio)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([{}], "list of 2 models"),
        ({"a": 1, "b": 2}, "list of 2 models"),
        ([{}, {"a": np.nan}], "NaN"),
    ],
)
def test_invalid_joint_models_are_a_plugin_error(models, message):
    method = SimpleNamespace(fit_joint=lambda _: models)
    assert invocation.is_jointly_trained(method)
    with pytest.raises(PluginError, match=message):
        invocation.fit_joint_models(method, [Training([], 8000)] * 2)
