import json
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
import soundfile

from tests.results.synthetic import generate_tones, make_results, remove_values
from vqbench.errors import InputError
from vqbench.reports.writer import write_results
from vqbench.results.output_directory import choose_output_directory
from vqbench.results.results import Results

pytestmark = pytest.mark.usefixtures("no_figures")


def read_files(directory):
    files = (p for p in directory.rglob("*") if p.is_file() and p.name != ".lock")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def write_run(results, default, out=None, overwrite=False):
    directory = choose_output_directory(out, default, results.manifest, overwrite)
    return write_results(results, directory, overwrite=overwrite)


def test_invalid_results_raise_and_are_not_modified(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        Results.read(tmp_path)
    write_results(make_results(), tmp_path)
    (tmp_path / "scores.csv").write_text("method;value\n")
    with pytest.raises(InputError, match="not as vqbench wrote it"):
        write_results(make_results(), tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "method;value\n"
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        Results.read(tmp_path)


def test_joining_in_any_order_gives_the_tables_of_one_run(tmp_path):
    first, second = make_results({"a": 1}), make_results({"b": 2})
    for name, runs in {"ab": [first, second], "ba": [second, first]}.items():
        for results in runs:
            write_results(results, tmp_path / name)
    write_results(make_results({"b": 2, "a": 1}), tmp_path / "one")
    for table in ("scores.csv", "leaderboard.csv", "leaderboard.md", "leaderboard.tex"):
        assert len({(tmp_path / name / table).read_text() for name in ("ab", "ba", "one")}) == 1


def test_experiment_lists_only_the_runs_that_contribute_scores(tmp_path):
    def list_runs(means):
        write_results(make_results(means), tmp_path)
        experiment = tomllib.loads((tmp_path / "experiment.toml").read_text())
        return [run["method"][:-2] for run in experiment.get("runs", [experiment])]

    assert list_runs({"a": 1, "b": 2}) == [["a", "b"]]
    assert list_runs({"a": 1}) == [["a", "b"]]
    assert list_runs({"c": 3}) == [["a", "b"], ["c"]]
    assert list_runs({"a": 1, "b": 2, "c": 3}) == [["a", "b", "c"]]


def test_score_that_only_some_methods_have_does_not_become_the_ranking_score(tmp_path):
    write_results(make_results(), tmp_path)
    leaderboard = write_results(make_results({"good": 8}, scores=("stoi",)), tmp_path).leaderboard
    assert leaderboard["method"][leaderboard["rank"].notna()].tolist() == [
        "good",
        "poor",
        "mixture",
    ]
    assert leaderboard.set_index("method")["stoi"].isna().to_dict()["poor"]


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [({"seed": 1}, "seed: 0 against 1"), ({"settings": {"size": 8}}, "size=4 against 8")],
)
def test_other_protocols_and_settings_never_join_or_replace(tmp_path, change, expected_message):
    default, other = tmp_path / "voices", make_results(**change)
    write_run(make_results(settings={"size": 4}), default)
    before = read_files(default)
    assert write_run(other, default).directory == tmp_path / "voices-2"
    assert write_run(other, default, overwrite=True).directory == tmp_path / "voices-2"
    assert write_run(make_results(seed=2), default).directory == tmp_path / "voices-3"
    with pytest.raises(InputError, match=expected_message):
        choose_output_directory(default, default, other.manifest, False)
    with pytest.raises(InputError, match=expected_message):
        write_results(other, default)
    assert read_files(default) == before
    write_run(other, default, out=default, overwrite=True)
    assert read_files(default) == read_files(tmp_path / "voices-2")


def test_output_directory_below_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        choose_output_directory(tmp_path / "file" / "out", tmp_path, make_results().manifest, True)


def test_edited_code_replaces_all_of_its_rows_and_keeps_the_earlier_files(tmp_path):
    before = write_results(make_results(ssrs=(0, 6)), tmp_path)
    after = write_results(make_results({"good": 9}, key="edited"), tmp_path)
    assert after.scores.groupby("method")["ssr_db"].nunique().to_dict()["good"] == 1
    assert after.scores.groupby("method")["ssr_db"].nunique().to_dict()["poor"] == 2
    assert "those of good" in after.manifest["notes"][-1]
    pd.testing.assert_frame_equal(Results.read(tmp_path / "previous/1").scores, before.scores)


def test_changed_values_with_the_same_key_are_backed_up(tmp_path):
    write_results(make_results({"good": 8}), tmp_path)
    assert "previous" in write_results(make_results({"good": 9}), tmp_path).manifest["notes"][-1]


def test_value_replaces_a_failure_but_failure_does_not_replace_a_value(tmp_path):
    failing = remove_values(make_results(), "failed: timed out", method="good")
    statuses = [
        set(write_results(results, tmp_path).scores["status"])
        for results in (failing, make_results(), failing)
    ]
    assert statuses == [{"ok", "failed: timed out"}, {"ok"}, {"ok"}]
    assert not (tmp_path / "previous").exists()


def test_user_files_are_kept_or_backed_up(tmp_path):
    user_files = [
        "experiment.toml",
        "index.html",
        "notes.txt",
        "figures/mine.png",
        "examples/a.wav",
    ]
    for name in user_files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"my {name}")
    with pytest.raises(InputError, match=r"would replace: index\.html"):
        choose_output_directory(tmp_path, tmp_path, make_results().manifest, False)
    write_results(make_results(), tmp_path, overwrite=True, example_audio=generate_tones)
    (tmp_path / "experiment.toml").write_text("my edit")
    write_results(make_results(seed=1), tmp_path, overwrite=True)
    surviving_contents = set(read_files(tmp_path).values())
    assert {b"my edit", *(f"my {name}".encode() for name in user_files)} <= surviving_contents
    assert [path.name for path in (tmp_path / "examples").iterdir()] == ["a.wav"]


def test_interrupt_at_any_rename_keeps_valid_results_and_a_retry_completes(tmp_path, monkeypatch):
    first, second = make_results({"a": 1}, pairs=1), make_results({"b": 2}, pairs=1)
    write_results(first, tmp_path / "clean")
    initial_files = read_files(tmp_path / "clean")
    write_results(second, tmp_path / "clean")
    for rename_count in range(12):
        directory, calls = tmp_path / str(rename_count), count()
        directory.mkdir()
        for name, data in initial_files.items():
            (directory / name).write_bytes(data)

        def interrupt(original, calls=calls, rename_count=rename_count):
            def move(*paths):
                if next(calls) == rename_count:
                    raise KeyboardInterrupt
                return original(*paths)

            return move

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupt(Path.replace))
            patch.setattr(Path, "rename", interrupt(Path.rename))
            write_results(second, directory)
        stored = Results.read(directory)
        assert {"a"} < set(stored.scores["method"]) == set(stored.manifest["methods"])
        if (directory / "leaderboard.csv").exists():
            assert set(pd.read_csv(directory / "leaderboard.csv")["method"]) == set(
                stored.manifest["methods"]
            )
        write_results(second, directory)
        assert read_files(directory) == read_files(tmp_path / "clean")


def test_concurrent_writes_are_all_joined(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: write_results(make_results({name: 1}), tmp_path), "abc"))
    assert set("abc") < set(pd.read_csv(tmp_path / "leaderboard.csv")["method"])


def test_unchanged_results_write_nothing_and_import_nothing_heavy(tmp_path):
    write_results(make_results(), tmp_path)
    modification_times = {
        name: (tmp_path / name).stat().st_mtime_ns for name in read_files(tmp_path)
    }
    script = (
        "import sys; from vqbench.reports.writer import Results, write_results\n"
        "stored = Results.read(sys.argv[1]); write_results(stored, stored.directory).leaderboard\n"
        "assert not {'matplotlib', 'scipy.stats', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert modification_times == {
        name: (tmp_path / name).stat().st_mtime_ns for name in modification_times
    }
    (tmp_path / "index.html").unlink()
    write_results(make_results(), tmp_path)
    assert (tmp_path / "index.html").exists()


def test_examples_do_not_clip_and_are_reused_by_later_runs(tmp_path):
    write_results(make_results({"a": 1}), tmp_path, example_audio=generate_tones)
    requested_methods = set()
    write_results(
        make_results({"b": 1}),
        tmp_path,
        example_audio=lambda *key: requested_methods.add(key[3]) or generate_tones(*key),
    )
    assert requested_methods == {"b"}
    clips = list((tmp_path / "examples").glob("*.wav"))
    assert len(clips) == 3 * (3 + 2 * 4)
    assert all(0.4 < abs(soundfile.read(clip)[0]).max() < 0.91 for clip in clips)
