"""Sessions, transcripts, other training corpora and validation designs."""

from dataclasses import replace
from itertools import product

import pytest

from vqbench import InputError, read_audio
from vqbench.conditions import Condition
from vqbench.corpus import spans
from vqbench.corpus.design import design
from vqbench.corpus.rendering import render_mixture


@pytest.mark.parametrize("seed", range(3))
def test_session_split_never_trains_on_tested_session(write_speakers, load_corpus, seed):
    write_speakers(["a/1", "a/2", "a/3", "b/1", "b/2"], files=3)
    plan = design(load_corpus(write_speakers("c", files=3)), split="sessions", seed=seed)
    assert [set(group) for group in plan.pairs] == [{"a", "b"}]
    for mixture in plan.mixtures:
        specs = plan.get_training_specs(mixture, "dependent")
        for source, spec in zip(mixture.sources, specs, strict=True):
            assert spec.spans
            assert {s.path.parent for s in source}.isdisjoint(s.path.parent for s in spec.spans)
    assert plan.protocol["split_by"] == "sessions"
    with pytest.raises(InputError, match="only one: c"):
        design(plan.corpus, split="sessions", pairs=[("a", "c")])


def test_uncropped_mixture_has_complete_utterances_and_transcripts(write_speakers, load_corpus):
    write_speakers("a", seconds=6)
    corpus = load_corpus(write_speakers("b", seconds=5))
    assert not design(corpus, uncropped=True).has_transcripts
    corpus = replace(corpus, clips=[replace(c, text=str(c.path)) for c in corpus.clips])
    assert design(corpus).is_cropped
    plan = design(corpus, uncropped=True, pairs=[("a", "b")])
    assert plan.has_transcripts and not plan.is_cropped
    for mixture in plan.mixtures:
        assert mixture.transcripts == tuple(str(span.path) for (span,) in mixture.sources)
        first, second = render_mixture(mixture, Condition()).references
        assert len(first) == 48000
        assert second[39990:40000].any() and not second[40000:].any()


def test_train_corpus_excludes_test_speakers_by_name_and_recording(
    write_speakers, write_recording, load_corpus, assert_no_leak
):
    root = write_speakers("ab")
    other = write_speakers(["A", "alias", "x", "y"], files=3, directory="other")
    write_recording("other/alias/copy.wav", audio=0.5 * read_audio(root / "b/3.wav")[0][900:])
    plan = design(load_corpus(root), train_corpus=load_corpus(other))
    assert [spec.name for spec in plan.get_background_specs()] == ["x", "y"]
    pooled, _ = plan.get_training_specs(plan.mixtures[0], "independent")
    assert {span.path.parent.name for span in pooled.spans} == {"x", "y"}
    assert "2 (A, alias)" in " ".join(plan.notes)
    assert plan.protocol != design(load_corpus(root)).protocol
    assert_no_leak(plan)
    with pytest.raises(InputError, match="no speaker left"):
        design(load_corpus(root), train_corpus=load_corpus(root))


@pytest.mark.parametrize("scenario", ["dependent", "independent"])
def test_smaller_training_set_is_prefix_of_larger(write_speakers, load_corpus, scenario):
    plan = design(load_corpus(write_speakers("abcd")), pairs=[("a", "b")])
    small, large = (plan.get_training_specs(plan.mixtures[0], scenario, m)[0] for m in (0.05, 0.2))
    assert (small.seconds, large.seconds) == pytest.approx((3, 12))
    assert small.spans == spans.truncate_spans(large.spans, 3)


def test_validation_design_reads_only_training_split(
    write_speakers, write_recording, load_corpus, assert_no_leak, monkeypatch
):
    corpus, noise = load_corpus(write_speakers("abc", files=15)), write_recording("noise.wav", 30)
    plan = design(corpus, pairs=[("a", "b")], noise=noise, num_speakers=2, mixtures=5)
    validation = plan.create_validation_design()
    assert validation.pairs == plan.pairs
    assert validation.scenarios == plan.scenarios
    assert_no_leak(validation)

    read_ranges, read_spans = [], spans.read_spans

    def record_reads(path, ranges, channel):
        read_ranges.extend((path, *sample_range) for sample_range in ranges)
        return read_spans(path, ranges, channel=channel)

    monkeypatch.setattr(spans, "read_spans", record_reads)
    for mixture, scenario in product(validation.mixtures, validation.scenarios):
        render_mixture(mixture, Condition())
        for spec in validation.get_training_specs(mixture, scenario):
            spec.load()
    splits = [split for part in plan.partition.parts for split in part.splits.values()]
    test_spans = [utterance.span for split in splits for utterance in split.test]
    assert read_ranges
    for (path, start, stop), span in product(read_ranges, test_spans):
        assert path != span.path or stop <= span.start or span.stop <= start
