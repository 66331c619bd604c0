import csv
import io
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from rich.console import Console

import vqbench
from tests.results.synthetic import make_results, remove_values, replace_scores
from vqbench.conditions import Condition
from vqbench.reports import latex, latex_tables, markdown
from vqbench.reports.figures import plan_figures
from vqbench.reports.protocol_text import format_protocol
from vqbench.reports.terminal import print_leaderboard
from vqbench.results.breakdowns import compute_slot_effects

LONG_NAME = "log-spectrum/kmeans/power-sum/itakura-saito/best-pair/binary-mask"
requires_latex = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "bibtex", "pdftotext", "kpsewhich"])),
    reason="needs LaTeX and poppler",
)


def render_terminal(results, width=200):
    console = Console(file=io.StringIO(), width=width)
    print_leaderboard(results, console)
    return console.file.getvalue()


def render_all_formats(results):
    formatters = [markdown.format_leaderboard, latex_tables.format_leaderboard, format_protocol]
    return [" ".join(render(results).split()) for render in [render_terminal, *formatters]]


def run_commands(commands, directory):
    for command in commands:
        command = command.replace("pdflatex", "pdflatex -halt-on-error -interaction=batchmode")
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)


def test_no_cell_is_a_formula_and_no_name_is_a_path(published):
    for path in published.directory.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    assert "'=1+1" in (published.directory / "leaderboard.csv").read_text(encoding="utf-8")
    assert list(published.directory.parent.iterdir()) == [published.directory]
    assert all(re.fullmatch(r"[\w.+-]+", path.name) for path in published.directory.rglob("*"))


def test_markdown_renders_names_literally(published, special_names):
    text = (published.directory / "leaderboard.md").read_text(encoding="utf-8")
    page = MarkdownIt().enable("table").render(text)
    assert "<b>" not in page
    assert set(special_names) <= {unescape(cell) for cell in re.findall(r">([^<]*)</td>", page)}


@pytest.mark.parametrize(
    "name", ["leaderboard.md", "leaderboard.tex", "protocol.tex", "index.html", "breakdowns.md"]
)
def test_every_format_states_the_caveats(published, name):
    text = (published.directory / name).read_text(encoding="utf-8")
    for caveat in ("synthesised", "these speakers only", "chosen on the test mixtures"):
        assert caveat in text


def test_capped_value_is_marked_and_explained():
    results = make_results()
    assert "100 dB cap" not in " ".join(render_all_formats(results))
    scores = results.scores.assign(capped=False)
    scores.loc[scores.query("method == 'poor' and score == 'pesq'").index[0], "capped"] = True
    scores.loc[scores.query("method == 'good' and score == 'si_sdri'").index[0], "value"] = 100
    results = replace_scores(results, scores)
    assert all("100 dB cap" in text for text in render_all_formats(results))
    assert len(re.findall(r"\d\^", render_terminal(results))) == 2
    assert results.leaderboard.set_index("method")["capped"].to_dict()["good"] == 1
    assert "cap" in vqbench.compare(results, "good", "mixture")[0].cautions[0]


@pytest.mark.parametrize(
    ("published_set", "expected"),
    [
        ({"mixture_count": 12}, "on Libri2Mix at"),
        ({"mixture_count": 3000}, "a subset of Libri2Mix (12 of 3,000 mixtures)"),
        ({"mixture_count": None}, "12 mixtures of Libri2Mix"),
        ({"mixture_count": 12, "as_published": False}, "remixed subset of Libri2Mix"),
    ],
)
def test_only_a_complete_set_has_the_name_of_the_set(published_set, expected):
    facts = {"published": {"name": "Libri2Mix"} | published_set, "folds": 5}
    results = make_results(conditions=[Condition(None)], facts=facts)
    assert expected in format_protocol(results)
    title = vqbench.format_corpus_title(results)
    for text in render_all_formats(results):
        assert title in text
        assert "not the published" in text
    for plot in plan_figures(results, compute_slot_effects(results)):
        assert title in plot.title
        assert "not the published task" in plot.title


def test_protocol_states_the_mixtures_and_the_unit():
    paragraph = format_protocol(make_results(pairs=6, ssrs=(-3, 3)))
    assert "18 mixtures of 12 speakers in 6 pairs (3 mixed-sex and 3 same-sex)" in paragraph
    assert "SSR of -3 and 3 dB" in paragraph
    assert "speaker pair as the unit" in paragraph
    assert "these speakers only" not in paragraph


def test_protocol_states_the_conditions_training_and_tuning():
    results = make_results(
        pairs=[("a", "b", "c", "hum")],
        noise=True,
        conditions=[Condition(0.0, 5.0, rt60) for rt60 in (0.0, 0.3)],
        scenarios=("closed-set", "target-dependent"),
        train_seeds=(0, 1),
        facts={"split": "sessions", "train_minutes": 5, "train_seconds": {"a": 90, "b": 120}}
        | {"background": {"corpus": "vctk", "speaker_count": 9}, "noise": "street"},
    )
    tuning = {"candidates": ["x", "y"], "score": "si_sdr", "mixture_count": 4}
    results.manifest["methods"]["good"]["tuned"] = tuning
    paragraph = format_protocol(results)
    for expected in [
        "1 group of 3 (1 same-sex) and noise from street",
        "Noise was added 5 dB below",
        "RT60 of 0 and 0.3 s",
        "closed-set scenario",
        "9 other speakers from vctk",
        "sessions that were held out",
        "1.5 to 2.0 minutes",
        "at most 5 minutes",
        "seeds 0 and 1",
        "good was selected from 2 settings by SI-SDR on 4 validation mixtures",
    ]:
        assert expected in paragraph
    assert "Speaker-dependent" not in paragraph


def test_selection_cites_only_its_methods_and_still_states_the_sweep():
    results = make_results({"vq[codebook_size=8]": 1, "vq[codebook_size=16]": 2})
    assert latex.format_bibliography(results).count("@misc") == 2
    assert "{vq" not in latex.format_bibliography(results.select(methods=["mixture"]))
    assert "2 settings" in format_protocol(results.select(methods=["vq[codebook_size=16]"]))


@requires_latex
def test_latex_compiles_with_its_citations(published, tmp_path):
    for path in [*published.directory.glob("*.tex"), published.directory / "references.bib"]:
        shutil.copy(path, tmp_path)
    characters = latex.escape(" ".join(map(chr, [*range(0x20, 0x460), *range(0x2010, 0x2030)])))
    (tmp_path / "bare.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        rf"\begin{{document}}\input{{leaderboard}}{characters}\end{{document}}"
    )
    commands = ["pdflatex bare", "pdflatex report", "bibtex report", *["pdflatex report"] * 2]
    run_commands([*commands, "pdftotext report.pdf"], tmp_path)
    text = (tmp_path / "report.txt").read_text(encoding="utf-8")
    for name in ["=1+1", "<b>x</b>", "b&c%", "../x", "U+8A9E", "The voices project"]:
        assert name in text
    assert not re.search("undefined|Overfull", (tmp_path / "report.log").read_text("latin-1"))


@requires_latex
def test_column_report_fits_an_ieee_column_without_scaling(tmp_path):
    if subprocess.run(["kpsewhich", "IEEEtran.cls"], capture_output=True, check=False).returncode:
        pytest.skip("needs IEEEtran")
    conditions = [Condition(train_minutes=minutes) for minutes in (1.0, 2.0, 5.0, 10.0)]
    results = make_results({LONG_NAME: 4, "mine": 12}, conditions=conditions, timings=[])
    vqbench.report(results, out=tmp_path / "out", label="mine=Ours & 5%", width="column")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[conference]{IEEEtran}\usepackage{booktabs,graphicx}"
        r"\renewcommand{\resizebox}[3]{#3}\begin{document}"
        r"\ref{tab:leaderboard} \ref{fig:learning-curve-dependent}\input{out/leaderboard}"
        r"\input{out/figures/learning-curve-dependent}\end{document}"
    )
    run_commands([*["pdflatex paper"] * 2, "pdftotext paper.pdf"], tmp_path)
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert not re.search("Reference .* undefined|Overfull", log)
    assert (tmp_path / "paper.txt").read_text().count("Ours & 5%") == 3  # Two blocks and a legend.


def test_only_the_best_ranked_method_is_bold():
    results = make_results({"a": 9, "b": 8}, scores=("si_sdri", "wer_clean"))
    results = remove_values(results, "failed: boom", method="a", speaker="a0")
    text = latex_tables.format_leaderboard(results)
    bold_lines = [line for line in text.splitlines() if "textbf" in line]
    assert [line.split(" & ")[1] for line in bold_lines] == [r"b$^\dagger$"]
    assert text.count("textbf") == 1


def test_each_figure_is_a_greyscale_png_and_a_pdf(published):
    directory = published.directory / "figures"
    kinds = ["leaderboard", "slots", "speed", "ssr", "sweep-codebook_size"]
    assert sorted(p.stem for p in directory.glob("*.png")) == [f"{k}-dependent" for k in kinds]
    for path in directory.glob("*.png"):
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("RGB"))
        assert np.ptp(pixels, axis=2).max() == 0
        assert pixels.min() < 50
        edges = [pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]
        assert np.concatenate(edges).min() == 255, "the content touches the edge"
        assert b"Type3" not in path.with_suffix(".pdf").read_bytes()


def test_each_swept_condition_is_the_axis_of_a_figure():
    conditions = [
        Condition(0.0, rt60_seconds=rt60, train_minutes=minutes)
        for rt60 in (0.0, 0.3)
        for minutes in (1.0, 4.0)
    ]
    results = make_results(conditions=conditions, pairs=1)
    charts = {
        plot.stem: plot.chart for plot in plan_figures(results, compute_slot_effects(results))
    }
    means = results.leaderboard.query("method == 'good'")
    means = means.set_index(["rt60_seconds", "train_minutes"])["si_sdri"]
    curve = charts["figures/learning-curve-dependent"].series["good"]
    assert {x: point.value for x, point in curve.items()} == means[0].to_dict()
    curve = charts["figures/rt60-dependent"].series["good"]
    assert {x: point.value for x, point in curve.items()} == means[:, 4].to_dict()
    assert len(charts["figures/conditions"].categories) == 4


def test_terminal_shows_names_causes_and_caveats(published, special_names):
    text = render_terminal(published)
    assert all(name in text for name in special_names)
    assert "broken failed on 3 of 9 mixtures: <b>x</b> [/boom]" in text
    assert "synthesised" in text


def test_terminal_shows_a_stored_warning_once():
    results = make_results(ssrs=(0, 6))
    for entry in results.manifest["timings"]:
        entry["warnings"] = ["empty cell"] if entry["method"] == "good" else []
    assert render_terminal(results).count("Warning from good: empty cell") == 1


def test_terminal_advises_more_mixtures_if_all_methods_tie():
    means = {"a": 0, "b": 0, "c": 0}
    assert "Add mixtures" in render_terminal(make_results(means))
    assert "Add mixtures" not in render_terminal(make_results(means | {"c": 5}))


@pytest.mark.parametrize("width", [40, 80, 120])
def test_terminal_wraps_long_names_without_truncating(width):
    results = make_results({LONG_NAME: 5})
    text = render_terminal(results, width)
    assert "…" not in text
    assert all(slot in text for slot in LONG_NAME.split("/"))
    assert f"{results.leaderboard['si_sdri'][0]:.2f} ±" in text
    assert max(map(len, text.splitlines())) <= width


def test_terminal_shows_a_combination_that_equals_a_named_method_once():
    results = make_results({"named": 5, "f/t/m/ls/d/r": 5, "f/t/m/other/d/r": 5})
    scores = results.scores.copy()
    scores.loc[scores["method"] == "named", "value"] = scores["value"][:48].array
    table, _, footer = render_terminal(replace_scores(results, scores)).partition("Ranked by")
    assert "f/t/m/ls/d/r" not in table
    assert "f/t/m/other/d/r" in table
    assert "named is f/t/m/ls/d/r." in " ".join(footer.split())


def test_small_scores_keep_three_significant_digits():
    results = make_results({"a": 3, "b": 6})
    results = replace_scores(results, results.scores.assign(value=results.scores["value"] * 1e-5))
    best = results.leaderboard["si_sdri"].max()
    assert 1e-5 < best < 1e-3
    assert f"{best:.6f}"[:-1] in render_terminal(results)
