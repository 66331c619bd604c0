import numpy as np
import pytest

from vqbench import Clip, Corpus, audio_files, read_audio, resample
from vqbench.corpus.design import design
from vqbench.corpus.inventory import create_inventory
from vqbench.corpus.split import get_duration
from vqbench_datasets.demo import SPEECH_DIRECTORY

# suffix, subtype, and the rates that the codec accepts
CODECS = [
    ("wav", "PCM_16", (8000, 11025, 44100)),
    ("wav", "ULAW", (8000,)),
    ("wav", "GSM610", (8000,)),
    ("flac", "PCM_24", (16000, 22050)),
    ("mp3", "MPEG_LAYER_III", (8000, 16000, 44100)),
    ("ogg", "VORBIS", (8000, 22050)),
    ("ogg", "OPUS", (8000, 16000)),
]


@pytest.fixture(scope="module")
def sentences():
    """Different sentences of one speaker, at 8 kHz."""
    return [read_audio(path)[0] for path in sorted(SPEECH_DIRECTORY.glob("john/*.flac"))]


def scan_directory(directory):
    clips = [Clip(path, path.relative_to(directory).parts[0]) for path in audio_files(directory)]
    return create_inventory(Corpus("c", clips))


def list_kept_files(corpus):
    inventory = create_inventory(corpus)
    return sorted(inventory.format_path(u.clip.path) for u in inventory.speakers["a"])


@pytest.mark.parametrize("seed", range(3))
def test_random_gain_codec_rate_and_trim_leave_no_copy(write_recording, tmp_path, sentences, seed):
    generator = np.random.default_rng(seed)
    originals = [np.concatenate(sentences[i : i + 2]) for i in range(14 * seed, 14 * seed + 14, 2)]
    for index, (audio, (suffix, subtype, rates)) in enumerate(zip(originals, CODECS, strict=True)):
        write_recording(f"a/{index}.flac", audio=audio)
        start, stop = generator.integers(80, len(audio) // 4, 2)
        rate, gain = int(generator.choice(rates)), generator.uniform(0.1, 0.9) / np.abs(audio).max()
        copy = resample(gain * generator.choice([-1, 1]) * audio[start:-stop], 8000, rate)
        name = f"{generator.choice(['a', 'b'])}/copy{index}.{suffix}"
        write_recording(name, audio=copy, rate=rate, subtype=subtype)
    utterances = scan_directory(tmp_path).list_utterances()
    assert sorted(u.clip.path.name for u in utterances) == [f"{i}.flac" for i in range(len(CODECS))]
    assert get_duration(utterances) == pytest.approx(sum(map(len, originals)) / 8000)


@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_looped_file_keeps_one_period(write_recording, tmp_path, sentences, suffix):
    period = np.concatenate(sentences[:3])
    loop = np.concatenate([gain * period for gain in (0.5, 0.9, 0.2, 0.5, 0.7)])
    write_recording(f"a/loop.{suffix}", audio=loop)
    inventory = scan_directory(tmp_path)
    assert get_duration(inventory.speakers["a"]) == pytest.approx(len(period) / 8000, abs=0.4)
    assert inventory.describe_duplicates() == [f"loop.{suffix} repeats audio of itself"]


def test_partial_copy_loses_only_repeated_part(write_recording, tmp_path, sentences):
    write_recording("a/long.wav", audio=np.concatenate(sentences[:8]))
    before, after = np.concatenate(sentences[10:12]), np.concatenate(sentences[12:14])
    write_recording("b/edit.wav", audio=np.concatenate([before, 0.4 * sentences[3], after]))
    first, second = scan_directory(tmp_path).speakers["b"]
    assert len(before) - 3000 < first.span.stop <= len(before) + 800
    assert len(after) - 3000 < second.span.sample_count <= len(after) + 800


def test_speech_is_removed_from_noise(
    write_speakers, write_recording, make_bursts, load_corpus, sentences
):
    root = write_speakers("ab")
    speech = np.concatenate(sentences[:3])
    write_recording("speech/a/talk.wav", audio=speech)
    noise = write_recording("noise.wav", audio=np.r_[0.5 * speech, 0.3 * make_bursts(9, "noise")])
    split = design(load_corpus(root), noise=noise).partition.noise.splits["noise"]
    assert min(u.span.start for u in split.train + split.test) >= len(speech) - 800


def test_steady_hum_is_not_a_duplicate(write_recording, tmp_path):
    times = np.arange(80000) / 8000
    hum = sum(np.sin(2 * np.pi * 100 * harmonic * times) for harmonic in range(1, 18)) / 40
    write_recording("a/hum.wav", audio=hum + np.random.default_rng(0).normal(0, 1e-4, len(hum)))
    assert not scan_directory(tmp_path).duplicates


def test_demo_has_no_duplicates_and_keeps_released_fingerprint(load_corpus):
    inventory = create_inventory(load_corpus("demo"))
    assert not inventory.duplicates
    assert inventory.compute_fingerprint() == "abbe13163b38d96c3bb7493dac0513e3"


def test_real_noise_has_no_duplicates(shared_directory):
    assert not scan_directory(shared_directory / "noise").duplicates


@pytest.mark.parametrize(
    ("name", "rate", "padding"),
    [
        ("mp3/x.mp3", 16000, 0),
        ("mp3/x.mp3", 44100, 1105),
        ("ogg/x.ogg", 16000, 0),
        ("wav8/x.wav", 8000, 0),
    ],
)
def test_lossless_copy_at_highest_rate_is_kept(
    write_recording, load_corpus, tmp_path, sentences, name, rate, padding
):
    audio = sentences[0][:12000]
    write_recording("a/wav/x.wav", audio=resample(audio, 8000, 16000), rate=16000)
    copy = np.pad(audio, (padding, padding // 2))
    write_recording(f"a/{name}", audio=resample(copy, 8000, rate), rate=rate)
    assert list_kept_files(load_corpus(tmp_path)) == ["wav/x.wav"]


@pytest.mark.parametrize(("suffix", "rate"), [("wav", 8000), ("mp3", 8000), ("wav", 16000)])
def test_different_recordings_with_one_name_are_kept(
    write_recording, load_corpus, tmp_path, sentences, suffix, rate
):
    write_recording("a/1/001.wav", audio=sentences[0][:12000])
    other = resample(sentences[30][:12000], 8000, rate)
    write_recording(f"a/2/001.{suffix}", audio=other, rate=rate)
    assert list_kept_files(load_corpus(tmp_path)) == ["1/001.wav", f"2/001.{suffix}"]


def test_single_words_are_kept_and_their_copies_removed(
    write_recording, load_corpus, tmp_path, sentences
):
    for number, sentence in enumerate(sentences[:16]):
        word = np.pad(sentence[4000:7000] * np.hanning(3000), 2400)
        write_recording(f"a/{number % 2}/{number // 2}.{['wav', 'flac'][number % 2]}", audio=word)
        write_recording(f"a/quiet/word{number}.wav", audio=0.5 * word)
    assert len(list_kept_files(load_corpus(tmp_path))) == 16


def test_prescribed_test_copy_is_kept(write_recording, load_corpus, tmp_path, sentences):
    write_recording("train/a/x.wav", audio=sentences[0])
    write_recording("test/a/x.mp3", audio=sentences[0])
    assert list_kept_files(load_corpus(tmp_path)) == ["test/a/x.mp3"]


def test_long_copy_is_matched_to_its_end(write_recording, load_corpus, tmp_path, sentences):
    audio = np.concatenate(sentences)
    write_recording("a/8/x.wav", audio=audio)
    write_recording("a/11/y.wav", audio=resample(audio, 8000, 11025), rate=11025)
    assert list_kept_files(load_corpus(tmp_path)) == ["11/y.wav"]
