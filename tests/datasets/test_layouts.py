"""Each layout, on a small tree of the real shape."""

from collections import Counter

import pytest
import soundfile

from vqbench import InputError
from vqbench.corpus.design import design
from vqbench_datasets import rebuild
from vqbench_datasets.asterisk import Asterisk
from vqbench_datasets.demo import SPEECH_DIRECTORY


def count_clips(corpus):
    """Return (sex, clip count) for each speaker."""
    counts = Counter(clip.speaker for clip in corpus.clips)
    return {speaker: (corpus.sexes.get(speaker), count) for speaker, count in counts.items()}


def test_demo_is_small_valid_and_labelled(load_corpus):
    corpus = load_corpus("demo")
    corpus_design = design(corpus, mixtures=10)
    assert corpus.synthesised and "Piper" in corpus.credit and not corpus_design.notes
    assert {"dependent", "independent"} <= set(corpus_design.scenarios)
    assert [corpus.sexes[speaker] for speaker in corpus_design.pairs[0]] == ["F", "M"]
    assert len({clip.path.stem for clip in corpus.clips}) == len(corpus.clips)
    assert sum(path.stat().st_size for path in SPEECH_DIRECTORY.rglob("*")) < 8e6


def test_directory_loader_reads_speakers_sessions_and_sexes(write_recording, load_corpus, tmp_path):
    for name in ("007/x/1.wav", "007/2.FLAC", "Bo/1.wav", "cy/1.wav", "stray.wav"):
        write_recording(name)
    (tmp_path / "dee").mkdir()
    (tmp_path / "dee" / "recording.xyz").touch()
    (tmp_path / "cy" / "experiment.toml").touch()
    (tmp_path / "Speakers.csv").write_text("age;Speaker;Sex\n30;7;female\n40;bo;m\n50;gone;F\n")
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {"007": ("F", 2), "Bo": ("M", 1), "cy": (None, 1)}
    assert [clip.session for clip in corpus.clips] == [None, "x", None, None]
    expected_notes = ["stray.wav", "without audio files: dee.", "no sex for cy", "no audio: gone"]
    for expected, note in zip(expected_notes, corpus.notes, strict=True):
        assert expected in note


def test_split_directories_are_not_speakers(write_recording, load_corpus, tmp_path):
    for name in ("train/a/1.wav", "Test/a/2.wav", "dev/a/3.wav"):
        write_recording(name)
    assert {(c.speaker, c.path.stem, c.split) for c in load_corpus(tmp_path).clips} == {
        ("a", "1", "train"),
        ("a", "2", "test"),
    }


@pytest.mark.parametrize(
    "extra_name", ["test/loose.wav", "noise/rain.wav", "noise/x/rain.wav", "x.wav"]
)
def test_directory_loader_reports_files_outside_splits(
    write_recording, load_corpus, tmp_path, extra_name
):
    for name in ("train/a/1.wav", "test/b/2.wav", extra_name):
        write_recording(name)
    corpus = load_corpus(tmp_path)
    assert {(c.speaker, c.split) for c in corpus.clips} == {("a", "train"), ("b", "test")}
    assert extra_name in corpus.notes[0]


@pytest.mark.parametrize(
    "directories", ["train test", "train/a train/b noise", "a b test", "a dev/a"]
)
def test_directory_that_may_be_a_split_or_a_speaker_is_rejected(
    write_recording, load_corpus, tmp_path, directories
):
    for directory in directories.split():
        write_recording(f"{directory}/1.wav")
    with pytest.raises(InputError, match="a speaker or a split"):
        load_corpus(tmp_path)


def test_dev_and_val_may_be_speaker_names(write_recording, load_corpus, tmp_path):
    for directory in ("Dev/monday", "Val/monday", "Zoe"):
        write_recording(f"{directory}/1.wav")
    assert set(count_clips(load_corpus(tmp_path))) == {"Dev", "Val", "Zoe"}


def test_directory_that_partly_matches_a_layout_keeps_every_speaker(
    write_recording, load_corpus, tmp_path
):
    write_recording("p225/p225_001.wav")
    write_recording("zoe/1.wav")
    assert set(count_clips(load_corpus(tmp_path))) == {"p225", "zoe"}


def test_grid_reads_sexes_and_sentence_codes(write_recording, load_corpus, tmp_path):
    for name in ("s1/bbaf2n", "s4/bbaf2n", "s4/swwzzs"):
        write_recording(f"audio_25k/{name}.wav", rate=25000)
    write_recording("__MACOSX/audio_25k/s1/._bbaf2n.wav")
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {"s1": ("M", 1), "s4": ("F", 2)}
    assert corpus.clips[0].sentence == corpus.clips[1].sentence != corpus.clips[2].sentence


@pytest.mark.parametrize("text", ["{}", "{}/LibriSpeech/dev-clean", "mini-librispeech:{}"])
def test_librispeech_reads_sexes_chapters_and_transcripts(
    write_recording, load_corpus, tmp_path, text
):
    for name in ("60/1/60-1-0000", "60/2/60-2-0000", "84/7/84-7-0001"):
        write_recording(f"LibriSpeech/dev-clean/{name}.flac")
    (tmp_path / "LibriSpeech" / "SPEAKERS.TXT").write_text(
        ";ID |SEX|SUBSET|MIN|NAME\n60 | M | dev-clean | 9.1 | |F|x\n84 | F | dev-clean | 8 | y"
    )
    (tmp_path / "LibriSpeech/dev-clean/60/2/60-2.trans.txt").write_text(
        "60-2-0000 HELLO THERE\n60-2-0001 NO AUDIO\n"
    )
    corpus = load_corpus(text.format(tmp_path))
    assert count_clips(corpus) == {"60": ("M", 2), "84": ("F", 1)}
    assert [(clip.session, clip.text) for clip in corpus.clips] == [
        ("1", None),
        ("2", "HELLO THERE"),
        ("7", None),
    ]
    assert "60-2-0001" in corpus.notes[0]


def test_cmu_arctic_uses_one_version_of_each_sentence(write_recording, load_corpus, tmp_path):
    for name in ("bdl_arctic/wav", "bdl_arctic/orig", "slt_arctic/orig"):
        write_recording(f"cmu_us_{name}/arctic_a0001.wav")
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {"bdl": ("M", 1), "slt": ("F", 1)}
    assert {clip.sentence for clip in corpus.clips} == {"arctic_a0001"}
    assert [clip.channel for clip in corpus.clips] == [None, 1]
    assert "cmu_us_bdl_arctic/orig/arctic_a0001.wav" in corpus.notes[0]


@pytest.mark.parametrize(
    ("prefix", "suffixes"),
    [("p", ["_mic1.flac", "_mic2.flac"]), ("p", ["_mic2.flac"]), ("", [".wav"])],
)
def test_vctk_uses_one_microphone(write_recording, load_corpus, tmp_path, prefix, suffixes):
    directory = "wav48_silence_trimmed" if prefix else "wav48"
    for name in ("p225/p225_001", "p225/p225_100", "p226/p226_001"):
        for suffix in suffixes:
            write_recording(f"{directory}/{name}{suffix}")
    (tmp_path / "speaker-info.txt").write_text(
        f"ID  AGE  GENDER  ACCENTS\n{prefix}225  23  F  English\n{prefix}226  22  M  English\n"
    )
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {"p225": ("F", 2), "p226": ("M", 1)}
    assert all(clip.path.name.endswith(suffixes[0]) for clip in corpus.clips)
    assert [clip.sentence for clip in corpus.clips] == ["001", None, "001"]
    assert len(corpus.notes) == len(suffixes) - 1


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_keeps_the_official_split(write_recording, load_corpus, tmp_path, case):
    for speaker in ("train/dr1/fabc0", "test/dr1/mdef0", "test/dr2/fghi1"):
        for sentence in ("sa1", "sa2"):
            name = case(f"{speaker}/{sentence}.wav")
            write_recording(name, rate=16000, format="NIST")
            write_recording(f"{name}.wav", rate=16000)
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {case(s): (s[0].upper(), 2) for s in ("fabc0", "mdef0", "fghi1")}
    corpus_design = design(corpus, mixtures=2)
    assert (corpus_design.scenarios, corpus_design.pairs) == (
        ["independent"],
        [(case("fghi1"), case("mdef0"))],
    )
    assert all(
        m.sources[0][0].path.name != m.sources[1][0].path.name for m in corpus_design.mixtures
    )


def test_fsdd_digits_are_joined_into_segments(write_recording, load_corpus, tmp_path):
    for number in range(100):
        write_recording(
            f"recordings/{number % 10}_{('theo', 'zed')[number // 50]}_{number}.wav", 0.5
        )
    corpus = load_corpus(tmp_path)
    assert count_clips(corpus) == {"theo": ("M", 50), "zed": (None, 50)}
    assert design(corpus, mixtures=1).mixtures[0].seconds == 4


def test_asterisk_reports_the_prompts_that_it_excludes(
    write_recording, load_corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(Asterisk, "install_directory", tmp_path)
    with pytest.raises(InputError, match="apt install"):
        load_corpus("asterisk")
    speech = ["digits/1", "confbridge-leave-in", "tt-monkeysintro"]
    sounds = ["silence/1", "beeperr", "ascsuffix-2tone", "confbridge-join", "tt-monkeys"]
    for directory in ("en_US_f_Allison", "es_MX_f_Allison", "it_IT_m_Carlo"):
        for prompt in speech + sounds:
            write_recording(f"{directory}/{prompt}.wav", 0.1)
    write_recording("it_IT_m_Carlo/is.wav", 0)
    (tmp_path / "en").symlink_to(tmp_path / "en_US_f_Allison")
    assert count_clips(load_corpus("asterisk")) == {"Allison": ("F", 3), "Carlo": ("M", 3)}
    assert "and 14 more" in load_corpus("asterisk").notes[0]
    assert load_corpus(tmp_path) == load_corpus("asterisk")


def test_rebuild_converts_the_first_utterances_to_8_khz(
    write_recording, load_corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(rebuild, "SECONDS_PER_SPEAKER", 1)
    monkeypatch.setattr(rebuild, "SECONDS_PER_NOISE", 1)
    monkeypatch.setattr(rebuild, "NOISES", ["rain"])
    for speaker, n in ((s, n) for s in [*rebuild.SPEAKERS, "19"] for n in range(3)):
        write_recording(f"source/{speaker}/1/{speaker}-1-{n}.flac", 0.6, rate=16000)
    rebuild.rebuild_speech(tmp_path / "speech", tmp_path / "source")
    corpus = load_corpus(tmp_path / "speech")
    assert count_clips(corpus) == {speaker: (sex, 2) for speaker, sex in rebuild.SPEAKERS.items()}
    assert {(c.path.stem[-1], soundfile.info(c.path).frames) for c in corpus.clips} == {
        ("0", 4800),
        ("1", 4800),
    }
    rebuild.rebuild_noise(tmp_path / "noise", write_recording("sounds/rain.ogg", rate=44100).parent)
    assert soundfile.info(tmp_path / "noise" / "rain.flac").frames == 8000
