import shutil

import numpy as np
from scipy.signal import fftconvolve

import vqbench
from vqbench.corpus.rendering import render_mixture
from vqbench.experiments.tuning import create_validation_plan

SCALE = """
@dataclass
class Scale:
    factor: float = 1

    def separate(self, mixture, models):
        if self.factor < 0:
            raise ValueError("negative factor")
        return [self.factor * mixture.audio] * 2
"""
RECORDER = """
@dataclass
class Recorder:
    directory: str = ""
    variant: int = 0

    def record(self, audio):
        np.save(f"{self.directory}/{self.variant}-{time.time_ns()}.npy", audio)

    def fit(self, training):
        for utterance in training.utterances:
            self.record(utterance)
        return {}

    def separate(self, mixture, models):
        self.record(mixture.audio)
        return [(0.5 if self.variant else 0.01) * mixture.audio] * 2
"""


def compute_max_correlation(signal, excerpt):
    signal = np.pad(signal, len(excerpt))
    energy = fftconvolve(signal**2, np.ones(len(excerpt)), "valid") * (excerpt @ excerpt)
    products = fftconvolve(signal, excerpt[::-1], "valid")
    return np.max(products**2 / np.maximum(energy, 1e-3 * energy.max()))


def test_tune_tests_only_best_setting_and_records_selection(run_small, write_plugin, caplog):
    """For equal uncorrelated sources, the mixture's SNR is highest at a factor of 0.5."""
    results = run_small(
        plugin=write_plugin(SCALE, scale="Scale"),
        method="scale[factor=-1|0.1|0.5|1]",
        score="snr",
        tune=True,
    )
    assert [name for name in results.manifest["methods"] if "scale" in name] == [
        "scale[factor=0.5]"
    ]
    record = results.manifest["methods"]["scale[factor=0.5]"]["tuned"]
    assert (len(record["candidates"]), record["score"]) == (4, "snr")
    assert "--tune excludes scale[factor=-1]" in caplog.text


def test_tune_gives_rejected_setting_no_test_audio(run_small, write_plugin, tmp_path):
    (tmp_path / "inputs").mkdir()
    results = run_small(
        plugin=write_plugin(RECORDER, recorder="Recorder"),
        method=f"recorder[directory={tmp_path / 'inputs'},variant=0|1]",
        score="snr",
        tune=True,
        save_audio=True,
    )
    paths = (results.folder / "audio").glob("s[12]/*.wav")
    test_sources = [vqbench.read_audio(path)[0] for path in paths]

    def find_max_correlation(variant):
        inputs = np.concatenate([np.load(path) for path in tmp_path.glob(f"inputs/{variant}-*")])
        return max(compute_max_correlation(inputs, source) for source in test_sources)

    assert find_max_correlation(variant=0) < 0.3 < find_max_correlation(variant=1)


def test_validation_design_renders_without_test_files(create_plan, small_corpus, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "speech")
    plan = create_plan(corpus, method="max-vq", codebook_size=[4, 8], tune=True)
    for split in plan.design.record()["split"].values():
        for name in split["test"]:
            (corpus / name).unlink()
    design = create_validation_plan(plan).design
    assert design.mixtures
    for mixture in design.mixtures:
        assert render_mixture(mixture, plan.experiment.conditions[0]).mixture.any()
        assert all(spec.load() for spec in design.get_training_specs(mixture, "dependent"))
