import pytest

from vqbench import Results

SIZED_METHOD = 'method = "max-vq"\ncodebook_size = {}'


@pytest.fixture
def write_runs(tmp_path, small_corpus):
    def write_runs(*tables):
        shared = f"corpus = '{small_corpus}'\nmixtures = 1\nscore = 'snr'\njobs = 1\n"
        runs = "".join(f"[[runs]]\n{table}\n" for table in tables)
        (tmp_path / "study.toml").write_text(f"{shared}method = 'mixture'\n{runs}")

    return write_runs


@pytest.mark.parametrize(
    ("commands", "tables", "expected_message"),
    [
        ("run plan", [SIZED_METHOD.format(4), "", SIZED_METHOD.format(8)], "tables 1 and 3 cannot"),
        ("run plan export", ["seed = 1", "seed = 2"], "seed: 1 against 2"),
        ("run plan export", ['out = "a"', 'out = "b"'], "differ in out"),
        ("run plan export", ["", 'out = "b"'], "differ in out"),
        ("export", ["", 'scenario = "independent"'], "one --scenario at a time"),
    ],
)
def test_conflicting_runs_are_refused_before_any_work(
    run_command, write_runs, tmp_path, commands, tables, expected_message
):
    write_runs(*tables)
    flags = [] if expected_message == "differ in out" else ["--out", "results"]
    for command in commands.split():
        exit_code, _, stderr = run_command(command, "study.toml", *flags)
        assert exit_code == 2
        assert expected_message in stderr
        assert "--overwrite" not in stderr
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


def test_directory_must_be_compatible_with_all_runs(run_command, write_runs, tmp_path):
    directory = tmp_path / "leaderboard" / "local" / "speech"
    write_runs(SIZED_METHOD.format(4))
    run_command("run", "study.toml")
    write_runs("ssr = 6", SIZED_METHOD.format(8))
    assert run_command("run", "study.toml", "--out", directory)[0] == 2
    assert set(Results.read(directory).scores["ssr_db"]) == {0}
    for flags, expected_directory in [
        ([], f"{directory}-2"),
        (["--out", directory, "--overwrite"], directory),
    ]:
        assert run_command("run", "study.toml", *flags)[0] == 0
        results = Results.read(expected_directory)
        assert results.manifest["methods"]["max-vq"]["codebook_size"] == 8
        assert set(results.scores["ssr_db"]) == {0, 6}


def test_titled_protocols_get_subdirectories_and_summary(run_command, write_runs, tmp_path):
    write_runs('title = "two"', 'title = "three"\nnum_speakers = 3')
    assert run_command("run", "study.toml", "--out", "study")[0] == 0
    assert set(Results.read(tmp_path / "study" / "two").scores["source"]) == {1, 2}
    assert set(Results.read(tmp_path / "study" / "three").scores["source"]) == {1, 2, 3}
    assert (tmp_path / "study" / "conditions.csv").exists()
