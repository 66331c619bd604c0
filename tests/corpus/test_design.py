import json
import pickle
import shutil
from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from vqbench import Clip, Corpus, InputError
from vqbench.arrays import compute_rms
from vqbench.conditions import Condition
from vqbench.corpus.design import design
from vqbench.corpus.rendering import render_mixture

PAIR_AB = [("a", "b")]


def has_overlap(spans):
    return any(
        a.digest == b.digest and a.start < b.stop and b.start < a.stop
        for a, b in combinations(spans, 2)
    )


def list_test_spans(plan):
    return [span for mixture in plan.mixtures for source in mixture.sources for span in source]


def collect_training_spans(plan):
    specs = (plan.get_training_specs(*pair) for pair in product(plan.mixtures, plan.scenarios))
    return {span for group in specs for spec in group for span in spec.spans}


def test_split_holds_out_a_fifth_whatever_the_pairs(write_speakers, load_corpus, assert_no_leak):
    corpus = load_corpus(write_speakers("abcd"))
    small = design(corpus, pairs=PAIR_AB, mixtures=1)
    large = design(corpus, pairs=[("c", "d"), *PAIR_AB])
    split = small.record()["split"]
    assert {(len(paths["train"]), len(paths["test"])) for paths in split.values()} == {(8, 2)}
    assert split == large.record()["split"] != design(corpus, seed=1).record()["split"]
    assert small.mixtures[0] in large.mixtures
    specs = [plan.get_training_specs(small.mixtures[0], "dependent") for plan in (small, large)]
    assert specs[0] == specs[1]
    assert_no_leak(small)


@pytest.mark.parametrize(("rate", "ssr_db"), [(8000, 0), (16000, -9), (11025, 60)])
def test_sources_have_exact_ssr_and_never_clip(write_speakers, load_corpus, rate, ssr_db):
    plan = design(load_corpus(write_speakers()), rate=rate, max_seconds=1.5)
    mixture = pickle.loads(pickle.dumps(plan.mixtures[0]))
    audio = render_mixture(mixture, Condition(ssr_db))
    first, second = audio.references
    assert len(first) == round(1.5 * rate)
    assert 20 * np.log10(compute_rms(first) / compute_rms(second)) == pytest.approx(
        ssr_db, abs=1e-9
    )
    assert np.abs(audio.mixture).max() < 1
    training = plan.get_training_specs(mixture, "dependent")[0]
    assert training.seconds == 16
    assert 15.99 * rate < sum(map(len, training.load())) <= 16 * rate
    assert ("upsampled" in " ".join(plan.notes)) == (rate > 8000)


def test_segments_are_reused_last_and_in_new_combinations(write_speakers, load_corpus):
    corpus = load_corpus(write_speakers(files=10, seconds=4.5))
    plans = [design(corpus, pairs=PAIR_AB, mixtures=count, max_seconds=2) for count in (2, 4, 16)]
    assert len({span.path for span in list_test_spans(plans[0])}) == 4
    assert not has_overlap(list_test_spans(plans[1]))
    assert plans[2].mixtures[:4] == plans[1].mixtures
    assert len({m.key for m in plans[2].mixtures}) == len({m.id for m in plans[2].mixtures}) == 16
    with pytest.raises(InputError, match="only 16 different mixtures"):
        design(corpus, pairs=PAIR_AB, mixtures=17, max_seconds=2)


def test_speaker_in_two_pairs_uses_different_segments(write_speakers, load_corpus):
    plan = design(load_corpus(write_speakers()), pairs=[("a", "b"), ("a", "c")], mixtures=1)
    assert not has_overlap(list_test_spans(plan))


def test_segments_of_mostly_silent_file_contain_speech(
    write_recording, make_bursts, load_corpus, tmp_path, assert_no_leak
):
    for name in "ab":
        parts = [
            np.r_[make_bursts(3, (name, n)), 1e-3 * make_bursts(9, (n, name))] for n in range(10)
        ]
        write_recording(f"{name}/all.wav", audio=np.concatenate(parts))
    plan = design(load_corpus(tmp_path), mixtures=2)
    assert_no_leak(plan)
    for mixture in plan.mixtures:
        for source in render_mixture(mixture, Condition()).references:
            frame_rms = source[: len(source) // 400 * 400].reshape(-1, 400).std(axis=1)
            assert np.mean(frame_rms > 0.03 * frame_rms.max()) > 0.8
    assert max(span.seconds for span in collect_training_spans(plan)) <= 20


def test_short_clips_are_concatenated_and_shortest_only_trained_on(
    write_speakers, write_recording, load_corpus, assert_no_leak
):
    root = write_speakers("ab", files=60, seconds=0.5)
    tiny_paths = {write_recording(f"speech/a/tiny{number}.wav", 0.12) for number in range(10)}
    plan = design(load_corpus(root), mixtures=1)
    assert plan.mixtures[0].sample_count == 32000
    assert tiny_paths <= {span.path for span in collect_training_spans(plan)}
    assert_no_leak(plan)


@pytest.mark.parametrize("seed", range(4))
def test_identical_audio_is_never_in_both_splits(
    write_speakers, write_recording, make_bursts, load_corpus, assert_no_leak, seed
):
    root = write_speakers("abc")
    for number in range(10):
        audio = make_bursts(2.0, f"speech/a/{number}.wav")
        write_recording(f"speech/a/copy{number}.flac", audio=audio)
        write_recording(f"speech/b/copy{number}.wav", audio=np.c_[audio, audio], subtype="PCM_24")
        write_recording(f"speech/c/copy{number}.wav", audio=audio)
    write_recording("speech/a/0.ogg", audio=make_bursts(2.0, "speech/a/0.wav"))
    plan = design(load_corpus(root), pairs=PAIR_AB, seed=seed)
    assert_no_leak(plan)
    assert len(plan.record()["corpus"]["duplicates"]) == 31
    spans = [*list_test_spans(plan), *collect_training_spans(plan)]
    assert not any(span.path.suffix == ".ogg" for span in spans)


def test_prescribed_split_is_kept_without_overlap(write_recording):
    ranges = [(0, 7, "train"), (5, 10, "test"), (1, 3, "train")]
    paths = {name: write_recording(f"{name}.wav", 10) for name in "ab"}
    plan = design(Corpus("c", [Clip(paths[n], n, *r) for n in "ab" for r in ranges]), mixtures=1)
    assert plan.record()["split"]["a"] == {
        "train": ["a.wav#t=0.000,5.000"],
        "test": ["a.wav#t=5.000,10.000"],
    }


def test_sentence_is_never_mixed_with_itself(write_speakers, load_corpus):
    clips = [
        replace(clip, sentence=clip.path.stem, split="test" if clip.path.stem < "3" else "train")
        for clip in load_corpus(write_speakers("ab")).clips
    ]
    for mixture in design(Corpus("c", clips), mixtures=6).mixtures:
        assert len({source[0].path.stem for source in mixture.sources}) == 2
    with pytest.raises(InputError, match="only 6"):
        design(Corpus("c", clips), mixtures=7)


def test_background_model_draws_evenly_from_untested_speakers(write_speakers, load_corpus):
    write_speakers("c", files=40)
    plan = design(load_corpus(write_speakers("abd")), pairs=PAIR_AB, train_minutes=0.4)
    first, second = plan.get_training_specs(plan.mixtures[0], "independent")
    assert first == second
    assert first.seconds == pytest.approx(24)
    assert Counter(span.path.parent.name for span in first.spans) == {"c": 6, "d": 6}
    target, rest = plan.get_training_specs(plan.mixtures[0], "target-dependent")
    assert (target.name, rest) == ("a", first)
    assert [spec.name for spec in plan.get_background_specs()] == ["c", "d"]


def test_closed_set_candidates_do_not_depend_on_mixture(write_speakers, load_corpus):
    plan = design(load_corpus(write_speakers("abcd")), pairs=[("d", "a"), ("b", "c")], mixtures=1)
    first, second = map(plan.get_candidate_specs, plan.mixtures)
    assert first == second
    assert [spec.name for spec in first] == list("abcd")


def test_scenario_without_training_audio_is_refused_with_cause(write_speakers, load_corpus):
    plan = design(load_corpus(write_speakers("ab")))
    assert plan.scenarios == ["dependent", "closed-set"]
    with pytest.raises(InputError, match="in no pair"):
        plan.get_training_specs(plan.mixtures[0], "independent")


@pytest.mark.parametrize(
    ("speaker_count", "expected"), [(2, ["FM", "FF", "MM"] * 2), (3, ["FMF", "FFF", "MMM", "FMF"])]
)
def test_default_groups_are_disjoint_and_balanced(
    write_speakers, load_corpus, speaker_count, expected
):
    sexes = {name: "FM"[number % 2] for number, name in enumerate("abcdefghijklmnop")}
    corpus = replace(load_corpus(write_speakers(sexes, files=2)), sexes=sexes)
    groups = design(corpus, mixtures=1, num_speakers=speaker_count).pairs
    assert ["".join(map(sexes.get, group)) for group in groups][: len(expected)] == expected
    assert len({speaker for group in groups for speaker in group}) == speaker_count * len(groups)
    assert groups != design(corpus, mixtures=1, num_speakers=speaker_count, seed=1).pairs


def test_each_noise_has_its_own_training_split(
    write_speakers, write_recording, load_corpus, tmp_path, assert_no_leak
):
    write_recording("noise/hum.wav", 7)
    write_recording("noise/street/cars.flac", 30, rate=16000)
    corpus = load_corpus(write_speakers(seconds=5))
    plan = design(corpus, pairs=PAIR_AB, mixtures=4, noise=tmp_path / "noise")
    assert {m.source_names for m in plan.mixtures} == set(product("ab", ["hum", "street/cars"]))
    for mixture, scenario in product(plan.mixtures, ["dependent", "independent"]):
        assert render_mixture(mixture, Condition(3)).sources.shape == (2, 32000)
        speech, noise = plan.get_training_specs(mixture, scenario)
        assert (speech.noise, noise.noise, noise.name) == (False, True, mixture.noise)
    assert_no_leak(plan)
    assert str(tmp_path) not in json.dumps([plan.protocol, plan.record()])


def test_unusable_noise_is_refused_or_skipped(
    write_speakers, write_recording, load_corpus, tmp_path
):
    corpus = load_corpus(write_speakers())
    for noise, cause in [
        (tmp_path / "absent", "does not exist"),
        (write_recording("noise/blip.wav", 0.01), "too little sound"),
        (write_recording("noise/zeros.wav", audio=np.zeros(80000)), "zeros.wav: is silent"),
        (corpus.clips[0].path, "repeats the corpus"),
    ]:
        with pytest.raises(InputError, match=cause):
            design(corpus, noise=noise)
    write_recording("noise/rain.wav", 10)
    plan = design(corpus, noise=tmp_path / "noise", skip_bad=True)
    assert {mixture.noise for mixture in plan.mixtures} == {"rain"}
    assert sorted(line[:24] for line in plan.skipped) == [
        "blip.wav: has too little",
        "zeros.wav: is silent (al",
    ]


def test_protocol_depends_on_audio_and_not_on_location(
    write_speakers, write_recording, load_corpus, tmp_path
):
    before = design(load_corpus(write_speakers()))
    moved = design(load_corpus(shutil.copytree(tmp_path / "speech", tmp_path / "other" / "copy")))
    assert moved.protocol == before.protocol == json.loads(json.dumps(before.protocol))
    assert [m.key for m in moved.mixtures] == [m.key for m in before.mixtures]
    write_recording("speech/a/0.wav", audio=np.random.default_rng(0).uniform(-0.1, 0.1, 16000))
    assert design(load_corpus(tmp_path / "speech")).protocol["corpus"] != before.protocol["corpus"]


def test_all_bad_files_are_listed_or_skipped(write_speakers, write_recording, load_corpus):
    root = write_speakers()
    clean = design(load_corpus(root))
    write_recording("speech/a/zeros.wav", audio=np.zeros(100))
    (root / "b" / "text.wav").write_text("words")
    with pytest.raises(InputError, match=r"(?s)--skip-bad.*a/zeros.wav.*b/text.wav"):
        design(load_corpus(root))
    plan = design(load_corpus(root), skip_bad=True)
    assert plan.protocol == clean.protocol
    assert len(plan.record()["corpus"]["skipped"]) == 2


def test_unusual_speaker_names_give_distinct_safe_ids(write_recording):
    names = ["../x", "a_b", "c", "a", "b_c", "Doe, J: 2", "=1+1"]
    clips = [
        Clip(write_recording(f"{index}-{number}.wav"), name)
        for index, name in enumerate(names)
        for number in range(2)
    ]
    pairs = [("../x", "=1+1"), ("a_b", "c"), ("a", "b_c"), ("Doe, J: 2", "b_c")]
    ids = [m.id for m in design(Corpus("c", clips), pairs=pairs, mixtures=1).mixtures]
    assert len({name.lower() for name in ids}) == 4
    assert not any("/" in name or ":" in name or name[0] in ".=" for name in ids)


@pytest.mark.parametrize(
    ("names", "flags", "message"),
    [
        ("a", {}, "only one speaker"),
        (["anna", "bert"], {"pairs": [("anna", "bart")]}, "Did you mean 'bert'"),
        ("ab", {"pairs": [("a", "a")]}, "different speakers"),
        ("ab", {"mixtures": 0}, "--mixtures must be"),
        ("ab", {"max_seconds": float("nan")}, "--max-seconds must be"),
        ("ab", {"num_speakers": 3}, "only 2 speakers"),
        ("ab", {"num_speakers": 1}, "needs --noise"),
        ("abc", {"num_speakers": 3, "pairs": PAIR_AB}, "must have 3"),
        ("ab", {"split": "sessions"}, "only one: a, b"),
    ],
)
def test_invalid_request_is_refused_with_cause(write_speakers, load_corpus, names, flags, message):
    with pytest.raises(InputError, match=message):
        design(load_corpus(write_speakers(names, files=2)), **flags)


def test_speaker_who_is_only_a_copy_cannot_be_paired(write_speakers, load_corpus):
    root = write_speakers("ab")
    shutil.copytree(root / "a", root / "twin")
    assert "independent" not in design(load_corpus(root)).scenarios
    with pytest.raises(InputError, match="'twin' is bad, or repeats"):
        design(load_corpus(root), pairs=[("twin", "b")])


def test_error_names_speaker_with_too_little_audio(write_speakers, write_recording, load_corpus):
    write_recording("speech/b/only.wav", 1)
    with pytest.raises(InputError, match="Too little audio to test on for b"):
        design(load_corpus(write_speakers("a")))


def test_real_speech_gives_ten_full_mixtures_without_reuse(
    shared_directory, load_corpus, assert_no_leak
):
    corpus = load_corpus(shared_directory / "speech" / "librispeech")
    clips = [clip for clip in corpus.clips if clip.speaker in ("1898", "8629")]
    plan = design(replace(corpus, clips=clips), mixtures=10)
    assert [mixture.seconds for mixture in plan.mixtures] == [4] * 10
    assert not has_overlap(list_test_spans(plan))
    assert not plan.record()["corpus"]["duplicates"]
    assert_no_leak(plan)
