import json

import numpy as np
import pytest
import soundfile

import vqbench


@pytest.fixture
def sources(demo_speech):
    """One second of two speakers at equal levels."""
    sources = np.stack([np.concatenate(u[:2])[2000:10000] for u in demo_speech.values()][:2])
    return 0.05 * sources / sources.std(axis=1, keepdims=True)


@pytest.fixture
def write_files(tmp_path):
    def write_files(audio_by_name):
        for name, audio in audio_by_name.items():
            vqbench.write_audio(tmp_path / f"{name}.wav", audio, 8000)

    return write_files


@pytest.fixture
def run_score(run_command):
    """Return the exit code, the JSON result and stderr."""

    def run_score(references, estimates, score_names="si-sdr", *flags):
        paths = ["--reference", *references.split(), "--estimate", *estimates.split()]
        exit_code, stdout, stderr = run_command(
            "score", *paths, "--json", "--score", score_names, *flags
        )
        return exit_code, json.loads(stdout or "{}"), stderr

    return run_score


@pytest.fixture
def directories(sources, write_files):
    """`ref/` and `est/`, with three files whose SNRs are 10, 20 and 30 dB."""
    for snr_db in (10, 20, 30):
        estimate = sources[0] + sources[1] * 10 ** (-snr_db / 20)
        write_files({f"ref/{snr_db}": sources[0], f"est/{snr_db}": estimate})


def test_files_and_directories_give_the_same_pairing_and_values(sources, write_files, run_score):
    first, second = sources
    write_files(
        {"a/1": first, "b/1": second, "x/1": second + 0.1 * first, "y/1": first + 0.1 * second}
    )
    exit_code, files, _ = run_score("a/1.wav b/1.wav", "x/1.wav y/1.wav", "si-sdr,bss-eval")
    assert (exit_code, files["permutation"]) == (0, [1, 0])
    assert files["si_sdri"] == pytest.approx([20, 20], abs=1)
    _, means, _ = run_score("a,b", "x y", "bss-eval")
    assert means["sdr"] == means["files"]["1"]["sdr"] == files["sdr"]


def test_table_has_a_row_for_each_column(directories, run_command):
    _, stdout, _ = run_command("score", "--reference", "ref", "--estimate", "est", "--score", "snr")
    assert [line.split() for line in stdout.splitlines()[:3]] == [
        ["source", "1"], ["estimate", "1"], ["snr", "20.000"],
    ]  # fmt: skip


def test_length_mismatch_is_named(sources, write_files, run_score):
    write_files({"ref": sources[0], "short": sources[0, :-9]})
    exit_code, _, stderr = run_score("ref.wav", "short.wav", "snr")
    assert exit_code == 2
    assert "8000 samples in the reference, 7991" in stderr
    pytest.importorskip("pesq", reason="needs the pesq extra")
    exit_code, result, _ = run_score("ref.wav", "short.wav", "snr,pesq")
    assert (exit_code, result["snr"]) == (1, [None])
    assert result["pesq"][0] > 4


@pytest.mark.parametrize("paths", [("ref/10.wav", "est/10.wav"), ("ref", "est")])
def test_undefined_column_has_a_cause_and_exit_code_0(directories, run_score, paths):
    exit_code, result, _ = run_score(*paths)
    assert (exit_code, result["si_sdri"]) == (0, [None])
    (cause,) = result["missing"]
    assert "si_sdri is not defined" in cause


def test_directories_score_shared_names_and_list_the_others(
    directories, sources, write_files, run_score
):
    write_files({"ref/only-reference": sources[0], "est/sub/only-estimate": sources[0]})
    exit_code, result, stderr = run_score("ref", "est", "snr")
    assert (exit_code, list(result["files"])) == (0, ["10", "20", "30"])
    assert result["snr"] == pytest.approx([20], abs=0.01)
    assert "which ref lacks: sub/only-estimate" in stderr
    assert "which est lacks: only-reference" in stderr


def test_directories_without_a_shared_name_are_refused(
    directories, sources, write_files, run_score
):
    write_files({"other/name": sources[0]})
    exit_code, _, stderr = run_score("ref", "other")
    assert exit_code == 2
    assert "share none: ref has 10; other has name" in stderr


@pytest.mark.parametrize("fault", ["silent", "unreadable"])
def test_mean_omits_an_unscorable_reference(directories, write_files, run_score, tmp_path, fault):
    write_files({"ref/10": np.zeros(8000)})
    if fault == "unreadable":
        (tmp_path / "ref/10.wav").write_text("not audio")
    exit_code, result, stderr = run_score("ref", "est", "snr")
    assert (exit_code, result["file_counts"]) == (1, {"snr": [2]})
    assert result["snr"] == pytest.approx([25], abs=0.01)
    assert "the mean covers 2 of 3 files" in stderr


@pytest.mark.parametrize("estimate", [np.zeros(8000), np.ones(100), np.full(8000, np.nan)])
def test_unscorable_estimate_leaves_no_mean(directories, run_score, tmp_path, estimate):
    soundfile.write(tmp_path / "est/10.wav", estimate, 8000, "FLOAT")
    exit_code, result, stderr = run_score("ref", "est")
    assert (exit_code, result["si_sdr"]) == (1, [None])
    assert result["files"]["20"]["si_sdr"] == pytest.approx([20], abs=0.2)
    assert "no mean, as 1 of 3 estimates cannot be scored" in stderr


def test_single_silent_estimate_has_exit_code_1(sources, write_files, run_score):
    write_files({"ref": sources[0], "est": np.zeros(8000)})
    exit_code, result, _ = run_score("ref.wav", "est.wav")
    assert (exit_code, result["missing"]) == (1, ["si-sdr, source 1: the estimate is silent"])


def test_capped_value_in_a_mean_is_reported(directories, sources, write_files, run_score):
    write_files({"est/30": sources[0]})
    exit_code, result, stderr = run_score("ref", "est", "snr")
    assert exit_code == 0
    assert result["warnings"] == [stderr.strip()]
    assert stderr.startswith("30: snr, source 1: the cap of 100 dB")


def test_repeated_estimate_is_reported(sources, write_files, run_score):
    write_files(
        {"a": sources[0], "b": sources[1], "x": sources.sum(axis=0), "y": sources.mean(axis=0)}
    )
    assert run_score("a.wav b.wav", "x.wav y.wav")[1]["warnings"] == [
        "estimates 1 and 2 are the same signal"
    ]


@pytest.mark.parametrize("message", ["no value", "it is not defined for these signals"])
def test_exit_code_ignores_the_wording_of_unscorable(directories, run_score, write_plugin, message):
    source = f"class Refuse:\n    def __call__(self, *_): raise Unscorable({message!r})"
    plugin = write_plugin(source, "scores", refuse="Refuse")
    assert run_score("ref", "est", "snr,refuse", "--plugin", plugin)[0] == 1


def test_score_names_never_collide_with_metadata(directories, run_score, write_plugin):
    source = "class Constant:\n    def __call__(self, *_): return 42"
    plugin = write_plugin(source, "scores", notes="Constant", files="Constant")
    exit_code, result, _ = run_score("ref", "est", "notes", "--plugin", plugin)
    assert (exit_code, result["notes"]) == (0, [42])
    exit_code, _, stderr = run_score("ref", "est", "files", "--plugin", plugin)
    assert exit_code == 2
    assert "the column 'files'" in stderr


def test_mean_is_weighted_and_transcripts_come_from_text_files(
    directories, run_score, write_plugin, tmp_path
):
    source = """
        class Words:
            needs_transcripts = True
            def __call__(self, references, source, estimate):
                word_count = len(references.transcripts[source].split())
                return WeightedValue(1 / word_count, word_count)
    """
    plugin = write_plugin(source, "scores", words="Words")
    assert "ref/10.txt" in run_score("ref", "est", "words", "--plugin", plugin)[2]
    for name, text in {"10": "a", "20": "a b", "30": "a b c d e f\r\ng"}.items():
        (tmp_path / f"ref/{name}.txt").write_text(text)
    assert run_score("ref", "est", "words", "--plugin", plugin)[1]["words"] == pytest.approx([0.3])


def test_channel_flag_selects_a_channel(sources, write_files, run_score):
    write_files({"stereo": sources.T, "est": sources[1] + 0.1 * sources[0]})
    exit_code, _, stderr = run_score("stereo.wav", "est.wav", "snr")
    assert exit_code == 2
    assert "--channel" in stderr
    result = run_score("stereo.wav", "est.wav", "snr", "--channel", 2)[1]
    assert result["snr"] == pytest.approx([20], abs=0.01)
