"""Scenarios, joint training, training seeds and shared training, through whole plans."""

import numpy as np
import pytest

from vqbench.corpus.rendering import render_mixture
from vqbench.runner.execution import execute_plan
from vqbench.status import Status

METHODS = """
class Joint:
    def fit_joint(self, trainings):
        time.sleep(0.1)
        return [{"weight": np.array(index + 1.0)} for index in range(len(trainings))]

    def separate(self, mixture, models):
        return [model["weight"] * mixture.audio for model in models]

class Reversed:
    needs = {"clean-sources"}
    ordered_outputs = True

    def separate(self, mixture, models):
        return mixture.sources[::-1]

class Unordered(Reversed):
    ordered_outputs = False
"""


def test_decoder_sweep_trains_each_codebook_once(create_plan):
    plan = create_plan(
        feature="log-spectrum",
        trainer="lbg",
        mixing="mixmax",
        distance="ls",
        decoder=["best-pair", "map-pair", "hmm"],
        codebook_size=8,
    )
    codebook_jobs = [job for job in plan.training_jobs.values() if not job.base_jobs]
    assert len(codebook_jobs) == 2 < len(plan.training_jobs)
    assert len({trial.search_key for trial in plan.trials} - {None}) == 1


def test_training_seed_changes_the_models_and_nothing_else(create_plan):
    plan = create_plan(method="stft-vq", codebook_size=8, train_seed=[0, 1])
    assert len(plan.training_jobs) == 4
    assert len({job.trainings[0].key for job in plan.training_jobs.values()}) == 2
    keys = {
        method: {trial.key for trial in plan.trials if trial.method == method}
        for method in ("stft-vq", "mixture")
    }
    assert (len(keys["stft-vq"]), len(keys["mixture"])) == (2, 1)


def test_joint_training_and_declared_output_order(create_plan, write_plugin):
    plugin = write_plugin(METHODS, joint="Joint", reversed="Reversed", unordered="Unordered")
    plan = create_plan(
        plugin=plugin, method="joint,reversed,unordered", mixtures=2, pairs="cori:john"
    )
    assert len(plan.training_jobs) == 1
    with execute_plan(plan) as execution:
        rows = {row.method: row for row in execution.summarise_rows()}
        models = [(model.source, model.joint[1:]) for model in execution.iterate_models()]
        estimates = {trial.method: execution.load_estimates(trial) for trial in plan.trials}
    audio = render_mixture(plan.trials[-1].mixture, plan.trials[-1].condition)
    assert sorted(position for _, position in models) == [(0, 2), (1, 2)]
    assert rows["joint"].train_seconds >= 0.05
    np.testing.assert_allclose(estimates["joint"], np.outer([1, 2], audio.mixture), atol=1e-6)
    np.testing.assert_allclose(estimates["reversed"], audio.references[::-1], atol=1e-6)
    np.testing.assert_allclose(estimates["unordered"], audio.references, atol=1e-6)


def test_closed_set_skips_a_method_that_cannot_identify_speakers(create_plan, write_plugin):
    plugin = write_plugin(METHODS, joint="Joint")
    plan = create_plan(plugin=plugin, method="joint", scenario=["dependent", "closed-set"])
    assert "fit_joint" in plan.skipped["joint (closed-set)"]
    assert {trial.scenario for trial in plan.trials if trial.method == "joint"} == {"dependent"}


@pytest.mark.parametrize("group", ["a:b", "a:b:c"])
def test_every_scenario_scores_its_sources(execute, random_corpus, group):
    scenarios = ["dependent", "independent", "closed-set", "target-dependent"]
    scores, _ = execute(
        random_corpus / "speech", method="stft-vq", codebook_size=8, pairs=group, scenario=scenarios
    )
    assert set(scores["status"]) == {Status.OK}
    scores = scores.query("method == 'stft-vq'")
    speaker_count = group.count(":") + 1
    source_counts = scores.query("score == 'si_sdr'").groupby("scenario").size().to_dict()
    assert source_counts == dict.fromkeys(scenarios, speaker_count) | {"target-dependent": 1}
    identification = scores.query("score == 'speaker_id_accuracy'")
    assert list(identification["scenario"]) == ["closed-set"] * speaker_count
    assert identification["value"].between(0, 1).all()
