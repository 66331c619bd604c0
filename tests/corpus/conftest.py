from itertools import product

import numpy as np
import pytest
import soundfile

from vqbench.corpus.resolver import open_corpus
from vqbench.files import derive_seed
from vqbench_datasets import vqbench_corpora


@pytest.fixture
def make_bursts():
    def make_bursts(seconds, seed, rate=8000):
        """Return noise modulated at 4 Hz, rounded to 16 bits so that lossless formats keep it."""
        times = np.arange(round(seconds * rate)) / rate
        noise = np.random.default_rng(derive_seed(seed)).uniform(-0.3, 0.3, len(times))
        return np.round(noise * (0.55 + 0.45 * np.sin(2 * np.pi * 4 * times)) * 2**15) / 2**15

    return make_bursts


@pytest.fixture
def write_recording(tmp_path, make_bursts):
    def write_recording(name, seconds=2.0, *, audio=None, rate=8000, **options):
        """Write a file below tmp_path. The default audio is different for each name."""
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = make_bursts(seconds, name, rate) if audio is None else audio
        soundfile.write(path, samples, rate, **options)
        return path

    return write_recording


@pytest.fixture
def write_speakers(write_recording, tmp_path):
    def write_speakers(names="abc", files=10, seconds=2.0, directory="speech"):
        """Write one subdirectory for each name, and return the corpus directory."""
        for name, number in product(names, range(files)):
            write_recording(f"{directory}/{name}/{number}.wav", seconds)
        return tmp_path / directory

    return write_speakers


@pytest.fixture
def load_corpus():
    return lambda text, **options: open_corpus(str(text), vqbench_corpora(), **options)


@pytest.fixture
def assert_no_leak():
    def assert_no_leak(design):
        """No span of a mixture overlaps the training audio of any model that separates it."""
        assert design.scenarios
        for mixture in design.mixtures:
            specs = [
                s for name in design.scenarios for s in design.get_training_specs(mixture, name)
            ]
            specs += design.get_background_specs()
            if "closed-set" in design.scenarios:
                specs += design.get_candidate_specs(mixture)
            assert all(spec.spans for spec in specs)
            tested = [span for source in mixture.sources for span in source]
            for a, b in product(tested, {span for spec in specs for span in spec.spans}):
                assert a.digest != b.digest or a.stop <= b.start or b.stop <= a.start

    return assert_no_leak
