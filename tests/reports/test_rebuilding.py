import json
import shutil

import pandas as pd
import pytest
from typer import Typer
from typer.testing import CliRunner

import vqbench
from tests.results.synthetic import generate_tones, make_results, remove_values
from vqbench.cli.report import compare, report
from vqbench.conditions import Condition
from vqbench.errors import InputError
from vqbench.reports.writer import write_results
from vqbench.results.results import Results
from vqbench.results.storage import REPORT_FILES, STORED_FILES

pytestmark = pytest.mark.usefixtures("no_figures")


def run_cli(*arguments):
    app = Typer()
    app.command()(report)
    app.command()(compare)
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return " ".join(outcome.output.split())


def test_report_rebuilds_from_the_scores_and_the_manifest(tmp_path):
    write_results(make_results(), tmp_path, example_audio=generate_tones)
    expected = {path: path.read_bytes() for path in tmp_path.glob("[!.]*.*")}
    assert {path.name for path in expected} == {*STORED_FILES, *REPORT_FILES}
    for path in expected:
        if path.name not in ("scores.csv", "manifest.json"):
            path.unlink()
    assert "good" in run_cli("report", tmp_path)
    assert {path: path.read_bytes() for path in expected} == expected


def test_report_backs_up_an_edited_report(tmp_path):
    write_results(make_results(pairs=1), tmp_path)
    (tmp_path / "protocol.tex").write_text("my edit")
    assert "Replaced protocol.tex" in run_cli("report", tmp_path)
    assert [path.read_text() for path in tmp_path.glob("previous/*/*")] == ["my edit"]


def test_report_merges_one_protocol_with_its_examples_and_refuses_another(tmp_path):
    first, second, other, out = (tmp_path / name for name in ("a", "b", "other", "out"))
    write_results(make_results({"one": 1}), first, example_audio=generate_tones)
    write_results(make_results({"two": 2}), second, example_audio=generate_tones)
    write_results(make_results({"two": 2}, mixtures=2), other)
    with pytest.raises(InputError, match="mixtures: 3 against 2"):
        run_cli("report", first, other, "--out", out)
    assert not out.exists()
    run_cli("report", first, second, "--out", out)
    expected = make_results({"one": 1, "two": 2}).leaderboard
    pd.testing.assert_frame_equal(Results.read(out).leaderboard, expected)
    assert len([*out.glob("examples/one-*.wav"), *out.glob("examples/two-*.wav")]) == 12
    with pytest.raises(InputError, match="cannot replace"):
        run_cli("report", first, other, "--common-mixtures", "--out", first, "--overwrite")


def test_merging_in_place_renames_conflicting_rows_and_keeps_a_backup(tmp_path):
    for size in (4, 8):
        write_results(make_results({"vq": size}, settings={"size": size}), tmp_path / str(size))
    vqbench.report(tmp_path / "4", tmp_path / "8", out=tmp_path / "4")
    methods = Results.read(tmp_path / "4").manifest["methods"]
    assert set(methods) == {"vq[size=4]", "vq[size=8]", "mixture", "ideal-mask"}
    assert "vq" in Results.read(tmp_path / "4/previous/1").manifest["methods"]


def test_selection_does_not_change_its_source(tmp_path):
    source = write_results(make_results(), tmp_path)
    assert "source 1 only" in run_cli("report", tmp_path, "--source", 1)
    values = source.scores.query("source == 1 and method == 'good' and score == 'pesq'")["value"]
    actual = pd.read_csv(tmp_path / "source-1/leaderboard.csv")["pesq"][0]
    assert actual == pytest.approx(values.mean())
    assert "Ranked by PESQ" in run_cli("report", tmp_path, "--score", "pesq", "--sex", "same")
    with pytest.raises(InputError, match="cannot replace"):
        run_cli("report", tmp_path, "--source", 1, "--out", tmp_path, "--overwrite")
    pd.testing.assert_frame_equal(Results.read(tmp_path).scores, source.scores)


def test_selections_are_deleted_when_their_source_changes(tmp_path):
    write_results(make_results(pairs=1), tmp_path)
    vqbench.report(tmp_path, source=1)
    vqbench.report(tmp_path / "source-1", rank_by="pesq")
    vqbench.report(tmp_path, method="good", out=tmp_path / "table")
    (tmp_path / "table/notes.txt").write_text("mine")
    write_results(make_results(pairs=1), tmp_path / "by-pesq")  # A run, despite its name.
    write_results(make_results(pairs=1), tmp_path)
    assert (tmp_path / "source-1/by-pesq/leaderboard.csv").exists()
    results = write_results(make_results({"new": 1}, pairs=1), tmp_path)
    assert "Removed the selection" in results.manifest["notes"][-1]
    assert not (tmp_path / "source-1").exists()
    assert [path.name for path in (tmp_path / "table").iterdir()] == ["notes.txt"]
    assert Results.read(tmp_path / "by-pesq").rows


def test_selection_of_format_1_is_deleted_when_its_source_changes(tmp_path):
    write_results(make_results(pairs=1), tmp_path)
    directory = vqbench.report(tmp_path, source=1, rank_by="pesq").directory
    (directory / ".vqbench-files.json").unlink()
    (directory / ".reports.json").write_text(json.dumps({"state": "", "files": REPORT_FILES}))
    write_results(make_results(pairs=1, seed=1), tmp_path, overwrite=True)
    assert not directory.exists()


def test_report_selects_orders_and_renames_methods(tmp_path):
    write_results(make_results({"a[x=1,y=2]": 3, "b": 8, "c": 5}), tmp_path / "all")
    for out, flags in {"all/paper": [], "other": ["--out", tmp_path / "other"]}.items():
        run_cli("report", tmp_path / "all", "--method", "c", *flags)
        arguments = ["--method", "a,b", "--label", "a[x=1,y=2]=Ours, K=8"]
        output = run_cli("report", tmp_path / "all", *arguments, "--title", "Study", *flags)
        assert "Study: voices" in output
        leaderboard = pd.read_csv(tmp_path / out / "leaderboard.csv")
        assert leaderboard[["rank", "label"]].to_numpy().tolist() == [[2, "Ours, K=8"], [1, "b"]]
        assert "x=1" not in (tmp_path / out / "leaderboard.tex").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "goood"}, "Did you mean 'good'"),
        ({"label": "good"}, "METHOD=LABEL"),
        ({"label": "good=poor"}, "different name"),
        ({"width": "colum"}, "Did you mean 'column'"),
        ({"source": 3}, "no scores for source 3"),
        ({"common_mixtures": True}, "at least two"),
    ],
)
def test_report_rejects_invalid_options_before_writing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        vqbench.report(make_results(pairs=1), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_relative_paths_are_rewritten_for_the_output_directory(tmp_path):
    for name, corpus in {"a": "../speech", "deep/b": "../../speech"}.items():
        results = make_results({name: 1}, pairs=1)
        results.experiment["corpus"] = corpus
        write_results(results, tmp_path / name)
    out = tmp_path / "x/y/z"
    run_cli("report", tmp_path / "a", tmp_path / "deep/b", "--out", out)
    runs = Results.read(out).experiment["runs"]
    assert [(out / run["corpus"]).resolve() for run in runs] == [tmp_path / "speech"] * 2


def test_report_prints_a_breakdown_or_the_reason_for_none(tmp_path):
    write_results(make_results(), tmp_path)
    assert "same sex mixed sex" in run_cli("report", tmp_path, "--by", "sex")
    assert "Speaker good poor" in run_cli("report", tmp_path, "--by", "speaker")
    assert "only one SSR" in run_cli("report", tmp_path, "--by", "ssr")


def test_compare_prints_differences_and_cautions(tmp_path):
    conditions = [Condition(rt60_seconds=rt60) for rt60 in (0.0, 0.3)]
    results = make_results({"f/t/m/ls/d/r": 8, "poor": 3, "twin": 3}, conditions=conditions)
    write_results(remove_values(results, "failed: boom", method="twin", speaker="a0"), tmp_path)
    output = run_cli("compare", tmp_path, "poor", "f/t/m/ls", "--rt60", 0.3, "--json")
    (comparison,) = json.loads(output)
    difference = comparison["differences"]["si_sdri"]
    assert difference["low"] < -5 < difference["high"] < -4.5
    assert comparison["better"] == "f/t/m/ls/d/r"
    assert [condition["rt60_seconds"] for condition in comparison["conditions"]] == [0.3]
    output = run_cli("compare", tmp_path, "poor", "twin")
    assert "cannot be told apart" in output
    assert "twin failed on some mixtures" in output
    with pytest.raises(InputError, match="Did you mean 'poor'"):
        vqbench.compare(tmp_path, "twin", "por")
    with pytest.raises(InputError, match="ssr_db = 3"):
        vqbench.compare(tmp_path, "twin", "poor", ssr=3)


def test_selection_is_not_widened_by_the_results_in_its_output_directory(tmp_path):
    source_directory, other_directory = tmp_path / "a", tmp_path / "b"
    source = write_results(make_results(), source_directory)
    write_results(make_results({"other": 1}), other_directory)
    for out in (source_directory, other_directory):
        with pytest.raises(InputError, match="also holds pesq"):
            vqbench.report(source_directory, score="si_sdri", out=out, overwrite=True)
        with pytest.raises(InputError, match="also holds ideal-mask"):
            vqbench.report(source_directory, method="good", out=out)
        for _ in range(2):
            assert vqbench.report(source_directory, rank_by="pesq", out=out).rank_by == "pesq"
    pd.testing.assert_frame_equal(Results.read(source_directory).scores, source.scores)
    assert {"good", "other"} < set(Results.read(other_directory).scores["method"])


def test_run_into_a_selection_makes_it_results_of_its_own(tmp_path):
    write_results(make_results(pairs=1), tmp_path)
    directory = vqbench.report(tmp_path, rank_by="pesq").directory
    write_results(make_results({"extra": 1}, pairs=1), directory)
    write_results(make_results({"new": 1}, pairs=1), tmp_path)
    assert "extra" in Results.read(directory).manifest["methods"]


def test_summary_shows_every_condition_and_is_deleted_when_a_part_changes(tmp_path):
    two = write_results(make_results(pairs=1, ssrs=(0, 6), title="Two"), tmp_path / "two")
    write_results(make_results(pairs=[("a", "b", "c")], title="Three"), tmp_path / "three")
    output = run_cli("report", tmp_path / "two", tmp_path / "three", "--summary", "--out", tmp_path)
    assert "Three, SSR 0 dB" in output
    rows = pd.read_csv(tmp_path / "conditions.csv").query("method == 'good'")
    assert rows["speakers"].tolist() == [2, 2, 3]
    expected = two.leaderboard.query("method == 'good'")["si_sdri"].tolist()
    assert rows["value"][:2].tolist() == pytest.approx(expected)
    assert (tmp_path / "figures/conditions.pdf").exists()
    with pytest.raises(InputError, match="--by cannot be used"):
        run_cli("report", tmp_path / "two", "--summary", "--by", "sex")
    write_results(make_results({"new": 1}, pairs=1), tmp_path / "two")
    shutil.rmtree(tmp_path / "three")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["two"]
