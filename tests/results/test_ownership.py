import errno
import json

import pytest

import vqbench
from tests.results.synthetic import make_results
from vqbench.conditions import Condition
from vqbench.reports.writer import write_results
from vqbench.results import ownership
from vqbench.results.row_key import RowKey

pytestmark = pytest.mark.usefixtures("no_figures")

REPRODUCTION = """
from pathlib import Path

class Paper:
    experiment = Path(__file__).with_name("paper.toml")

    def conclude(self, results, directory):
        (directory / "figures").mkdir(exist_ok=True)
        (directory / "figures" / "paper.png").write_text("drawn")
        return []
"""
SCALED = "class Scaled:\n    def separate(self, m, models): return np.stack([m.audio * {}] * 2)"


def list_files(directory):
    return {path for path in directory.rglob("*") if path.is_file()}


def test_overwrite_deletes_saved_audio_but_no_user_file(run_experiment):
    directory = run_experiment(method="mixture", save_audio=True).directory
    saved_files = list_files(directory / "audio")
    run_experiment(method="mixture", ssr=6, out=directory, overwrite=True)
    assert list_files(directory / "audio") == saved_files
    user_files = {min(saved_files), directory / "audio" / "mix" / "mine.wav"}
    for path in user_files:
        path.write_text("mine")
    run_experiment(method="mixture", seed=1, out=directory, overwrite=True)
    assert list_files(directory / "audio") == user_files
    assert not (directory / "audio" / "s1").exists()


def test_changed_code_deletes_only_its_own_saved_audio(run_experiment, write_plugin):
    first, second = (
        write_plugin(SCALED.format(gain), file=f"p{gain}.py", scaled="Scaled") for gain in (1, 2)
    )
    directory = run_experiment(method="scaled", plugin=first, save_audio=True).directory
    expected = list_files(directory / "audio") - list_files(directory / "audio/dependent/scaled")
    run_experiment(method="scaled", plugin=second, out=directory)
    assert list_files(directory / "audio") == expected


def test_files_of_a_reproduction_are_deleted_with_its_scores(
    run_experiment, write_plugin, tmp_path
):
    (tmp_path / "paper.toml").write_text('method = "mixture"\nscore = "snr"\nmixtures = 1')
    directory = tmp_path / "out"
    (directory / "figures").mkdir(parents=True)
    for name in ("claims.md", "figures/mine.png"):
        (directory / name).write_text("mine")
    plugin = write_plugin(REPRODUCTION, "reproductions", paper="Paper")
    vqbench.reproduce("paper", plugin=plugin, out=directory, jobs=1)
    assert (directory / "previous/1/claims.md").read_text() == "mine"
    assert (directory / "figures/paper.png").exists()
    run_experiment(method="mixture", seed=1, out=directory, overwrite=True)
    assert not (directory / "claims.md").exists()
    assert list_files(directory / "figures") == {directory / "figures/mine.png"}


def test_stage_files_backs_up_a_user_file_but_not_its_own(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("mine")
    for text in ("first", "second"):
        with ownership.stage_files(tmp_path) as staging_directory:
            (staging_directory / "a.txt").write_text(text)
    assert (tmp_path / "a.txt").read_text() == "second"
    assert [path.read_text() for path in list_files(tmp_path / "previous")] == ["mine"]
    assert caplog.text.count("a.txt") == 1


def test_record_ignores_paths_outside_its_directory(tmp_path):
    external_path, directory = tmp_path / "a.txt", tmp_path / "out"
    external_path.write_text("mine")
    directory.mkdir()
    entry = {
        "kind": "attachment",
        "digests": [ownership.compute_file_digest(external_path)],
        "rows": [],
    }
    files = {"../a.txt": entry, str(external_path): entry}
    record = {"files": files, "report_state": None, "derived_from": []}
    (directory / ownership.RECORD).write_text(json.dumps(record))
    ownership.OwnershipRecord(directory).delete_attachments()
    assert external_path.exists()


def test_format_1_records_are_converted_to_one(tmp_path):
    for name in ("old.png", "good.wav", "poor.wav"):
        (tmp_path / name).write_text(name)
    attachments = {
        f"{method}.wav": {
            "digest": ownership.compute_text_digest(f"{method}.wav"),
            "rows": [[method, "dependent", 0.0]],
        }
        for method in ("good", "poor")
    }
    (tmp_path / ".extras.json").write_text(json.dumps(attachments))
    (tmp_path / ".reports.json").write_text(json.dumps({"state": "", "files": ["old.png"]}))
    record = ownership.OwnershipRecord(tmp_path)
    record.delete_attachments([RowKey("good", "dependent", Condition(0.0))])
    record.save()
    assert {path.name for path in tmp_path.iterdir()} == {ownership.RECORD, "old.png", "poor.wav"}
    assert all(map(ownership.OwnershipRecord(tmp_path).is_unmodified, ["old.png", "poor.wav"]))


def test_results_are_written_on_a_file_system_without_flock(tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")

    def reject_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    write_results(make_results({"a": 1}, pairs=1), tmp_path)
    monkeypatch.setattr(fcntl, "flock", reject_flock)
    for method in "bc":
        results = write_results(make_results({method: 1}, pairs=1), tmp_path)
    assert set("abc") < set(results.manifest["methods"])
