import ntpath
import os
from pathlib import Path

import pytest

from vqbench import InputError
from vqbench.conditions import Condition
from vqbench.config import load_experiments, relocate_experiment, serialise_experiment
from vqbench.config.paths import make_relative_path


def load_experiment(**flags):
    (experiment,) = load_experiments(flags)
    return experiment


def load_text(directory, text, **flags):
    (directory / "study.toml").write_text(text, encoding="utf-8", newline="")
    return load_experiment(corpus=directory / "study.toml", **flags)


def test_file_accepts_bom_crlf_letter_case_and_quoted_numbers(tmp_path):
    (tmp_path / "speech").mkdir()
    text = '\ufeffCorpus = "speech"\r\nMax-Seconds = "3"\r\n\r\nssr = "0, \u22126"\r\n'
    text += 'pairs = [[1, 2]]\r\nmethod = "a[x=1,y=2],b"\r\nsplit = "Sessions"'
    experiment = load_text(tmp_path, text, seed="4")
    assert experiment.corpus == str(tmp_path / "speech")
    assert (experiment.max_seconds, experiment.ssr, experiment.seed) == (3, (0, -6), 4)
    assert (experiment.pairs, experiment.method) == (("1:2",), ("a[x=1,y=2]", "b"))
    assert experiment.split == "sessions"


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "is empty"),
        ("# method = 'nmf'\n", "is empty"),
        ("mixturs = 3", "Did you mean 'mixtures'"),
        (r'out = "results\new"', "backslash"),
        (r'corpus = "data\test"', "backslash"),
        (r'plugin = ["plugins\best.py"]', "backslash"),
        (r'noise = "C:\Users\noise"', "backslash"),
        (r'noise = "C:\data"', "backslash"),
        ("seed = [1, 2]", "seed takes a single value"),
        ("mixtures = true", "mixtures must be an integer"),
        ("mixtures = 2.5", "mixtures must be an integer"),
        ("ssr = nan", "ssr must be a finite number"),
        ("snr = [0, 90]", "snr must be from -60 to 60, not 90"),
        ("num_speakers = 5", "num_speakers must be from 1 to 4, not 5"),
        ("timeout = 0", "timeout must be above 0"),
        ('length_mode = "long"', "one of min, max"),
        ("seed = 1\nSeed = 2", "seed is set twice"),
        ("runs = 3", r"\[\[runs\]\] table"),
    ],
)
def test_invalid_file_raises_error_with_file_name_and_cause(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message) as error:
        load_text(tmp_path, text)
    assert "study.toml" in str(error.value)


def test_explicit_flags_exclude_defaults(tmp_path):
    experiment = load_text(tmp_path, "mixtures = 3", ssr="0", seed=None)
    assert experiment.explicit_flags == {"mixtures", "ssr"}


def test_conditions_are_product_of_sweeps():
    experiment = load_experiment(ssr="0,6", rt60=[0, 0.3], rir="rooms/office")
    assert experiment.conditions == [
        Condition(ssr_db=ssr_db, rt60_seconds=rt60, rir="office")
        for ssr_db in (0, 6)
        for rt60 in (0, 0.3)
    ]


@pytest.mark.parametrize(
    ("pairs", "expected_groups"),
    [
        ("ann:bob, bob : ann", [("ann", "bob"), ("bob", "ann")]),
        ("Smith, J:p:1", [("Smith, J", "p:1")]),
        ("ann:Smith, J,p:1:bob:x[1", [("ann", "Smith, J"), ("p:1", "bob", "x[1")]),
        ('"Smith, J":"p:1"', [("Smith, J", "p:1")]),
        ([["Smith, J", 'new:"one"']], [("Smith, J", 'new:"one"')]),
        ("ann:nobody", [("ann", "nobody")]),
    ],
)
def test_pairs_allow_separators_in_speaker_names(tmp_path, pairs, expected_groups):
    speakers = {"ann", "bob", "Smith, J", "p:1", "x[1"}
    experiment = load_experiment(pairs=pairs)
    assert experiment.resolve_pairs(speakers) == expected_groups
    reloaded = load_experiment(**serialise_experiment(experiment, tmp_path))
    assert reloaded.resolve_pairs(speakers) == expected_groups


def test_ambiguous_pairs_raise_error_with_quoted_alternatives():
    with pytest.raises(InputError, match='a:"b:c" or "a:b":c'):
        load_experiment(pairs="a:b:c").resolve_pairs({"a", "a:b", "b:c", "c"})


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [("data/speech", "../data/speech"), ("data/../more", "../disk/more")],
)
def test_serialised_path_keeps_symbolic_links(tmp_path, monkeypatch, path, expected_path):
    (tmp_path / "disk" / "data").mkdir(parents=True)
    (tmp_path / "data").symlink_to(tmp_path / "disk" / "data")
    monkeypatch.chdir(tmp_path)
    table = serialise_experiment(load_experiment(corpus=path), tmp_path / "out")
    assert table["corpus"] == expected_path


def test_path_on_another_drive_stays_absolute(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/speech", "C:/results"))
    assert make_relative_path(str(tmp_path / "speech"), Path("out")) == str(tmp_path / "speech")


def test_paths_in_brackets_are_relative_to_experiment_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("out", "hann"):
        (tmp_path / name).mkdir()
    (tmp_path / "a.npy").touch()
    method = "net[weights=a.npy|absent.npy,window=hann,model=org/name]"
    table = serialise_experiment(load_experiment(method=method), Path("out"))
    assert table["method"] == (method.replace("=a.npy", "=../a.npy"),)
    text = f'method = "{table["method"][0]}"'
    assert load_text(Path("out"), text).method == (method,)
    monkeypatch.chdir("out")
    assert load_text(Path(), text).method == table["method"]


def test_relocate_experiment_rewrites_only_relative_paths(tmp_path):
    table = {"corpus": "../speech", "plugin": ["/opt/a.py", "plugins/b.py"], "seed": 1}
    assert relocate_experiment(table, tmp_path / "old", tmp_path / "x" / "new") == {
        "corpus": "../../speech",
        "plugin": ("/opt/a.py", "../../old/plugins/b.py"),
        "seed": 1,
    }
