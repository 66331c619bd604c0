import csv
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.signal import resample_poly

from vqbench import Clip, Corpus, InputError, PremixedMixture, read_audio
from vqbench.arrays import compute_rms
from vqbench.conditions import Condition
from vqbench.corpus.design import design
from vqbench.corpus.rendering import render_mixture

AS_PUBLISHED = Condition(ssr_db=None)


@pytest.fixture
def metadata_corpus(write_recording):
    """Seven rows at 16 kHz. Every utterance of speakers a and b is in one."""
    clips = [
        Clip(write_recording(f"{name}/{i}.flac", seconds, rate=16000), name, session=str(i % 2))
        for (name, seconds), i in product({"a": 1.5, "b": 1.0}.items(), range(7))
    ]
    mixtures = [
        PremixedMixture(
            f"row{i}", (a.path, b.path), ("a", "b"), gains=(0.5, 0.25), length_mode="min"
        )
        for i, (a, b) in enumerate(zip(clips[:7], clips[7:], strict=True))
    ]
    return Corpus("rows", clips, mixtures=mixtures)


def compute_si_snr(reference, estimate):
    correlation = np.corrcoef(reference, estimate)[0, 1]
    return 10 * np.log10(correlation**2 / (1 - correlation**2))


@pytest.mark.parametrize(("rate", "length_mode"), list(product([8000, 16000], ["min", "max"])))
def test_librimix_slices_match_published_values(shared_directory, load_corpus, rate, length_mode):
    root = shared_directory / "librimix"
    audio = {}
    for name in ("libri2mix_slice.csv", "libri3mix_slice.csv"):
        options = {"mixture_metadata": root / "metadata" / name, "length_mode": length_mode}
        corpus = replace(load_corpus(root / "LibriSpeech", **options), clips=[])
        for mixture in design(corpus, rate=rate).mixtures:
            audio[mixture.id] = render_mixture(mixture, AS_PUBLISHED)
            assert bool(mixture.transcripts) == (length_mode == "max")
    with (root / "expected.csv").open() as file:
        rows = [
            r for r in csv.DictReader(file) if (r["rate"], r["mode"]) == (str(rate), length_mode)
        ]
    assert len(rows) == sum(len(rendered.references) for rendered in audio.values()) == 55
    for row in rows:
        rendered = audio[row["mixture"]]
        reference = rendered.references[int(row["source"]) - 1]
        assert len(reference) == int(row["samples"])
        assert compute_rms(reference) == pytest.approx(float(row["rms"]), abs=3e-5)
        si_snr = compute_si_snr(reference, rendered.mixture)
        assert si_snr == pytest.approx(float(row["mixture_si_sdr"]), abs=0.01)


def test_row_is_scaled_resampled_and_padded(metadata_corpus, write_recording, make_bursts):
    noises = [np.c_[make_bursts(2, i, 16000), make_bursts(2, "right", 16000)] for i in range(7)]
    rows = [
        replace(
            row,
            length_mode="max",
            noise=write_recording(f"noise/{row.name}.wav", audio=noise, rate=16000),
            noise_gain=2.0,
        )
        for row, noise in zip(metadata_corpus.mixtures, noises, strict=True)
    ]
    plan = design(replace(metadata_corpus, mixtures=rows))
    audio = render_mixture(plan.mixtures[0], AS_PUBLISHED)
    second = resample_poly(0.25 * read_audio(rows[0].sources[1])[0], 1, 2)
    np.testing.assert_allclose(audio.references[1], np.pad(second, (0, 4000)))
    np.testing.assert_allclose(audio.noise, resample_poly(2 * noises[0][:24000, 0], 1, 2))
    noise_spec = plan.get_training_specs(plan.mixtures[0], "dependent")[-1]
    assert noise_spec.noise and noise_spec.spans
    assert rows[0].noise not in {span.path for span in noise_spec.spans}


def test_stored_mixture_is_read_as_stored(write_recording, make_bursts):
    sources = tuple(
        write_recording(f"{name}/x.wav", audio=np.pad(make_bursts(1, name), 2000) + 0.125)
        for name in ("s1", "s2")
    )
    stored = write_recording("mix/x.wav", 1.5)
    mixture = PremixedMixture("x", sources, ("a", "b"), mixture=stored)
    plan = design(Corpus("tree", [], mixtures=[mixture]))
    audio = render_mixture(plan.mixtures[0], AS_PUBLISHED)
    assert np.array_equal(audio.mixture, read_audio(stored)[0])
    assert np.array_equal(audio.references, [read_audio(path)[0] for path in sources])
    assert plan.get_default_scenario(trains=False) == "independent"
    with pytest.raises(InputError, match="nothing to train on"):
        plan.get_default_scenario(trains=True)
    write_recording("mix/x.wav", 1.4)
    with pytest.raises(InputError, match="differ in length"):
        design(plan.corpus)


def test_folds_leave_out_each_mixtures_utterances(metadata_corpus, assert_no_leak):
    plan = design(metadata_corpus)
    assert plan.as_published
    assert [mixture.id for mixture in plan.mixtures] == [f"row{i}" for i in range(7)]
    assert plan.get_default_scenario() == "dependent"
    specs = {plan.get_training_specs(mixture, "dependent")[0] for mixture in plan.mixtures}
    assert sorted(len(spec.spans) for spec in specs) == [5, 5, 6, 6, 6]
    assert plan.record()["facts"]["folds"] == 5
    assert_no_leak(plan)


def test_session_folds_leave_out_the_tested_session(metadata_corpus):
    plan = design(metadata_corpus, split="sessions")
    for index, mixture in enumerate(plan.mixtures):
        for spec in plan.get_training_specs(mixture, "dependent"):
            assert {int(span.path.stem) % 2 for span in spec.spans} == {1 - index % 2}
    clips = [replace(clip, session="only") for clip in metadata_corpus.clips]
    with pytest.raises(InputError, match="outside the tested session"):
        design(replace(metadata_corpus, clips=clips), split="sessions")


def test_copies_of_tested_utterances_are_in_no_fold(metadata_corpus, write_recording):
    audio = [read_audio(clip.path)[0] for clip in metadata_corpus.clips]
    write_recording("a/1.flac", audio=0.5 * audio[0], rate=16000)
    copy = Clip(write_recording("a/copy.wav", audio=0.7 * audio[2], rate=16000), "a")
    plan = design(replace(metadata_corpus, clips=[*metadata_corpus.clips, copy]))
    specs = [plan.get_training_specs(mixture, "dependent")[0] for mixture in plan.mixtures]
    assert {span.path.stem for spec in specs for span in spec.spans} == set("23456")


def test_remix_crops_and_sets_levels(metadata_corpus, assert_no_leak):
    plan = design(metadata_corpus, remix=True, mixtures=2, max_seconds=0.5)
    assert [mixture.seconds for mixture in plan.mixtures] == [0.5, 0.5]
    first, second = render_mixture(plan.mixtures[0], Condition(20)).references
    assert compute_rms(first) == pytest.approx(10 * compute_rms(second))
    assert not plan.record()["facts"]["published"]["as_published"]
    assert_no_leak(plan)


def test_requests_that_would_change_published_set_are_refused(metadata_corpus, tmp_path):
    with pytest.raises(InputError, match="--rt60 would change"):
        design(metadata_corpus).validate_conditions([Condition(None, rt60_seconds=0.3)])
    with pytest.raises(InputError, match="have 2 speakers"):
        design(metadata_corpus, num_speakers=3)
    with pytest.raises(InputError, match="--noise applies only"):
        design(metadata_corpus, noise=tmp_path)


def test_validation_design_uses_no_tested_utterance(metadata_corpus, assert_no_leak):
    with pytest.raises(InputError, match="--tune"):
        design(metadata_corpus).create_validation_design()
    rows = metadata_corpus.mixtures[:2]
    validation = design(replace(metadata_corpus, mixtures=rows)).create_validation_design()
    mixture = validation.mixtures[0]
    groups = [
        *mixture.sources,
        *(s.spans for s in validation.get_training_specs(mixture, "dependent")),
    ]
    assert {span.path.stem for group in groups for span in group} == set("23456")
    assert_no_leak(validation)
