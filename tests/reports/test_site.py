import pytest

import vqbench
from tests.results.synthetic import make_results
from vqbench.reports.writer import write_results


@pytest.fixture
def root(tmp_path, no_figures):
    write_results(make_results({"a": 1, "b": 2}), tmp_path / "site" / "first")
    return tmp_path / "site"


def test_site_command_can_be_repeated_without_changing_scores(root, run_command):
    scores = (root / "first" / "scores.csv").read_bytes()
    for title in ("Old title", "New title"):
        assert run_command("site", root, "--title", title)[0] == 0
    assert "<h1>New title</h1>" in (root / "index.html").read_text()
    assert (root / "first" / "scores.csv").read_bytes() == scores
    assert not list(root.rglob("previous"))


def test_site_keeps_user_index_page(root):
    (root / "index.html").write_text("user content")
    with pytest.raises(vqbench.InputError, match="was not written by"):
        vqbench.site(root)
    assert (root / "index.html").read_text() == "user content"


@pytest.mark.parametrize(("name", "message"), [("first", "its parent"), ("absent", "no results")])
def test_site_refuses_directory_without_results_below_it(root, name, message):
    with pytest.raises(vqbench.InputError, match=message):
        vqbench.site(root / name)
