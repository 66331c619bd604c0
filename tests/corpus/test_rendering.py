import numpy as np
import pytest

from vqbench import InputError, read_audio
from vqbench.arrays import compute_rms
from vqbench.conditions import Condition
from vqbench.corpus import acoustics
from vqbench.corpus.design import design
from vqbench.corpus.rendering import render_mixture
from vqbench.corpus.training import sum_training_specs


def compute_ratios_db(sources):
    return [20 * np.log10(compute_rms(sources[0]) / compute_rms(other)) for other in sources[1:]]


@pytest.mark.parametrize("speaker_count", [2, 3, 4])
def test_levels_follow_ssr_and_snr(
    write_speakers, write_recording, load_corpus, assert_no_leak, speaker_count
):
    corpus = load_corpus(write_speakers("abcde", files=5))
    flags = {"num_speakers": speaker_count, "mixtures": 1}
    plan = design(corpus, noise=write_recording("noise.wav", 3), **flags)
    audio = render_mixture(plan.mixtures[0], Condition(3, noise_snr_db=10, channel_filter_db=6))
    assert compute_ratios_db(audio.sources) == pytest.approx([3] * (speaker_count - 1) + [10])
    assert np.allclose(audio.mixture, audio.references.sum(axis=0) + audio.noise)
    assert audio.noise[-100:].any()
    assert plan.mixtures[0].sources[:-1] == design(corpus, **flags).mixtures[0].sources
    assert_no_leak(plan)


@pytest.mark.parametrize(("offset", "padding"), [(0.125, 0), (0, 4321), (0.125, 4321)])
def test_dc_offset_and_padding_change_no_audio(
    write_speakers, write_recording, load_corpus, tmp_path, offset, padding
):
    root = write_speakers("ab")
    for path in root.rglob("*.wav"):
        audio = np.pad(read_audio(path)[0], padding) + offset
        write_recording(f"altered/{path.relative_to(root)}", audio=audio)
    outputs = []
    for plan in (design(load_corpus(root)), design(load_corpus(tmp_path / "altered"))):
        training = plan.get_training_specs(plan.mixtures[0], "dependent")[0].load()
        mixtures = [render_mixture(mixture, Condition()).mixture for mixture in plan.mixtures]
        outputs.append(np.concatenate(training + mixtures))
    np.testing.assert_allclose(*outputs, atol=1e-12)


def test_channel_filter_reaches_and_respects_its_limit():
    impulse = np.eye(1, 4000, 2000)[0]
    gains_db = [
        20 * np.log10(np.abs(np.fft.rfft(acoustics.apply_channel_filter(impulse, 6, 8000, seed))))
        for seed in (0, 1)
    ]
    assert np.abs(gains_db).max(axis=1) == pytest.approx([6, 6], abs=0.01)
    assert np.abs(np.diff(gains_db)).max() < 0.05
    assert np.abs(gains_db[0] - gains_db[1]).max() > 1


@pytest.mark.parametrize("rt60_seconds", [0.1, 0.3])
def test_simulated_room_has_requested_rt60(rt60_seconds):
    experimental = pytest.importorskip("pyroomacoustics.experimental")
    first, second = acoustics.simulate_room(2, rt60_seconds, 8000, seed=0)
    for response in (first, second):
        measured_seconds = experimental.measure_rt60(response, 8000, decay_db=20)
        assert measured_seconds == pytest.approx(rt60_seconds, rel=0.15)
    assert not np.allclose(first[:200], second[:200], atol=0.01)


def test_reference_is_source_convolved_with_its_own_response(
    write_speakers, write_recording, load_corpus
):
    root = write_speakers("ab")
    for delay in (100, 300):
        response = np.zeros(2000)
        response[[50, 50 + delay]] = 0.5, 0.25
        write_recording(f"speech/a/rooms/{delay}.wav", audio=response)
    plan = design(load_corpus(root), rir={"rooms": root / "a/rooms"}, mixtures=1)
    assert "rooms" not in str(plan.record()["split"])
    mixture = plan.mixtures[0]
    conditions = Condition(), Condition(rir="rooms")
    dry, reverberant = (render_mixture(mixture, condition).references for condition in conditions)
    delays = [int(span.path.stem) for span in dict(mixture.impulse_responses)["rooms"]]
    assert sorted(delays) == [100, 300]
    for source, reference, delay in zip(dry, reverberant, delays, strict=True):
        expected = np.pad(source, (8, delay))[: len(source)]
        expected += 0.5 * np.pad(source, (8 + delay, 0))[: len(source)]
        assert np.corrcoef(expected, reference)[0, 1] > 0.9999
    assert mixture.get_key(conditions[0]) != mixture.get_key(conditions[1])
    assert mixture.get_key(conditions[0]) == mixture.get_key(Condition(train_minutes=1))
    with pytest.raises(InputError, match="each of the 3 speakers"):
        design(plan.corpus, rir={"rooms": root / "a/rooms"}, num_speakers=3)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition(rt60_seconds=9), "--rt60 must be"),
        (Condition(rt60_seconds=0.3, rir="rooms"), "only one of them"),
        (Condition(noise_snr_db=5), "needs --noise"),
    ],
)
def test_impossible_condition_is_refused(write_speakers, load_corpus, condition, message):
    plan = design(load_corpus(write_speakers("ab", files=2)), mixtures=1)
    with pytest.raises(InputError, match=message):
        plan.validate_conditions([Condition(), condition])


def test_sum_of_training_specs_has_equal_levels_in_any_order(write_speakers, load_corpus):
    write_speakers("a", files=20)
    plan = design(load_corpus(write_speakers("b")), pairs=[("a", "b")])
    first, second = plan.get_training_specs(plan.mixtures[0], "dependent")
    total = sum_training_specs([first, second])
    assert total == sum_training_specs([second, first])
    assert total.key not in (first.key, second.key)
    audio, addend = np.concatenate(total.load()), np.concatenate(first.load())
    assert len(audio) == len(addend)
    assert np.corrcoef(audio, addend)[0, 1] ** 2 == pytest.approx(0.5, abs=0.02)
