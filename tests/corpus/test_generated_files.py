import shutil

import pytest

import vqbench
from vqbench import InputError
from vqbench.corpus.noise import list_noise_corpus


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The real output of each command, so that a writer that omits the tag fails here."""
    out = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQBENCH_CACHE", str(out / "cache"))
        small = {"method": "max-vq", "codebook_size": 4, "jobs": 1}
        vqbench.run("demo", **small, mixtures=1, score="si-sdr", save_audio=True, out=out / "run")
        mixture = next(vqbench.export("demo", mixtures=1, out=out / "export").glob("mix/*.wav"))
        model = vqbench.train(mixture, method="max-vq", codebook_size=4)
        vqbench.separate(mixture.rename(out / "talk.wav"), [model] * 2, out / "separate", jobs=1)
        shutil.copy(out / "talk.wav", mixture)
    return out


@pytest.mark.parametrize("command", ["run", "export", "separate"])
@pytest.mark.parametrize("subdirectory", [".", "a", "previous/1", "results/2027/jan/a"])
def test_output_inside_a_corpus_changes_nothing(
    outputs, write_speakers, load_corpus, command, subdirectory
):
    root = write_speakers(["a", "s1", "examples", "audio"], files=1)
    before, noises = load_corpus(root), list_noise_corpus(root)
    shutil.copytree(outputs / command, root / subdirectory, dirs_exist_ok=True)
    after = load_corpus(root)
    assert after.clips == before.clips and list_noise_corpus(root).clips == noises.clips
    assert "vqbench's own output" in after.notes[0]


def test_output_does_not_affect_layout_detection(outputs, write_recording, load_corpus, tmp_path):
    write_recording("corpus/wav48/p225/p225_001.wav")
    shutil.copytree(outputs / "run", tmp_path / "corpus", dirs_exist_ok=True)
    assert load_corpus(tmp_path / "corpus").name == "vctk"


@pytest.mark.parametrize("command", ["run", "export", "separate"])
def test_directory_with_only_output_is_refused(outputs, load_corpus, command):
    with pytest.raises(InputError, match="only audio that vqbench wrote"):
        load_corpus(outputs / command)


def test_user_experiment_file_excludes_no_recording(write_recording, load_corpus, tmp_path):
    for name in ("train/a/00000.wav", "train/s1/take_60dB_240115.wav", "test/a/00001.wav"):
        for directory in write_recording(name).parents[:3]:
            (directory / "experiment.toml").write_text('corpus = "."\n')
    corpus = load_corpus(tmp_path)
    assert len(corpus.clips) == 3 and not corpus.notes


@pytest.mark.parametrize(
    "name",
    [
        "out/examples/clean-0123456789ab-s1.wav",
        "out/audio/nmf/s2/a_b_001_-3dB_0a1b2c.wav",
        "export/train/a/00000.wav",
    ],
)
def test_untagged_output_of_version_0_1_is_excluded(write_recording, load_corpus, tmp_path, name):
    recording = write_recording("a/1.wav")
    write_recording(name)
    (tmp_path / "export").mkdir(exist_ok=True)
    (tmp_path / "export" / "experiment.toml").write_text("# Export of 0123\n")
    assert [clip.path for clip in load_corpus(tmp_path).clips] == [recording]
