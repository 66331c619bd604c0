"""The page and the site, in Chromium."""

import json
import shutil

import pandas as pd
import pytest

import vqbench
from tests.results.synthetic import make_results
from vqbench.reports.writer import rebuild_reports, write_results

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
PHONE_VIEWPORT = {"width": 390, "height": 844}
ROWS = ".leaderboard tbody tr:visible"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def blank_page(browser):
    """An offline tab. The test fails if a script raises, or a request leaves the file system."""
    page, errors = browser.new_page(offline=True), []
    page.set_default_timeout(10_000)
    page.on("pageerror", errors.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or errors.append(r.url))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def page(blank_page, published):
    blank_page.goto((published.directory / "index.html").as_uri())
    return blank_page


@pytest.fixture(scope="module")
def site_index(tmp_path_factory):
    """A site of a titled experiment, a reproduction, and a reproduction without scores."""
    root = tmp_path_factory.mktemp("site")
    means = {"f/t/m/ls/d/r": 3, "f[x=1]/t/m/ls/d/r": 2, "g/t/m/ls/d/r": 1}
    claim = {"statement": "<b>A</b> wins.", "measure": "PESQ", "claimed": "above 0"}
    claim |= {"measured": "-0.20 (-0.30 to -0.10)", "verdict": "does not hold"}
    claims = {"name": "paper", "claims": [claim], "files": ["paper-1.png"]}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("vqbench.reports.outputs.plan_figures", lambda *_: [])
        for name, title in [("a #1", "On the tuning speakers"), ("b", None)]:
            results = make_results(means)
            results.manifest["title"] = title
            write_results(results, root / name)
        for name in ("b", "c/nested"):
            with vqbench.create_figure(root / name / "paper-1") as figure:
                figure.subplots()
            (root / name / "claims.json").write_text(json.dumps(claims))
        rebuild_reports(root / "b")
        return vqbench.site(root)


def get_visible_methods(page):
    return page.locator(ROWS).evaluate_all("rows => rows.map(row => row.dataset.method)")


def click_header(page, label):
    page.locator(".leaderboard:visible").get_by_role("button", name=label).first.click()


def start_playback(page, player):
    audio = player.locator("audio").element_handle()
    audio.evaluate("audio => audio.loop = true")
    player.locator("img").click(position={"x": 2, "y": 50})
    page.wait_for_function("audio => audio.currentTime > 0.1 && audio.duration == 1", arg=audio)
    return audio


def test_scores_and_p_values_match_leaderboard_csv(page, published):
    expected = pd.read_csv(published.directory / "leaderboard.csv").query("ssr_db == 0")
    headers = page.locator(".leaderboard:visible th")
    columns = headers.evaluate_all("headers => headers.map(header => header.dataset.column)")
    texts = page.locator(ROWS).evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )
    actual = pd.DataFrame(texts, columns=columns)
    for column in (published.rank_by, "pesq", "p_against_best"):
        values = actual[column].str.extract(r"(-?[\d.]+)")[0].astype(float)
        assert values.tolist() == pytest.approx(expected[column].tolist(), abs=0.0051, nan_ok=True)


def test_header_click_sorts_rows(page, published):
    leaderboard = published.leaderboard.query("ssr_db == 0")
    assert get_visible_methods(page) == leaderboard["method"].tolist()
    methods_by_pesq = leaderboard.sort_values("pesq")["method"].tolist()
    for label, expected in [
        ("PESQ", methods_by_pesq[::-1]),
        ("PESQ", methods_by_pesq),
        ("#", leaderboard["method"].tolist()),
    ]:
        click_header(page, label)
        assert get_visible_methods(page) == expected


def test_filters_hide_rows(page):
    page.fill("[name=search]", "SWEPT 64")
    assert get_visible_methods(page) == ["swept[codebook_size=64]"]
    page.fill("[name=search]", "no such method")
    assert page.locator(".no-match:visible").count() == 1
    page.fill("[name=search]", "")
    assert "ideal-mask" in get_visible_methods(page)
    page.check("[name=hide_oracles]")
    assert "ideal-mask" not in get_visible_methods(page)
    page.select_option("[name=distance]", "fisher")
    assert get_visible_methods(page) == ["f/t/m/fisher/d/r"]


def test_view_state_survives_reload_and_back(page):
    page.fill("[name=search]", "swept")
    page.get_by_role("button", name="SSR 6 dB").click()
    click_header(page, "Method")
    click_header(page, "Method")
    page_url = page.url
    for navigate in (page.reload, lambda: (page.goto("data:,"), page.go_back())):
        navigate()
        assert page.url == page_url
        assert page.input_value("[name=search]") == "swept"
        assert page.locator("caption:visible").inner_text().endswith("SSR 6 dB")
        assert get_visible_methods(page) == ["swept[codebook_size=8]", "swept[codebook_size=64]"]


def test_phone_width_shows_name_beside_score(page):
    page.set_viewport_size(PHONE_VIEWPORT)
    row = page.locator(ROWS).first
    score_box = row.locator(".ranking-score").bounding_box()
    assert score_box["x"] + score_box["width"] <= PHONE_VIEWPORT["width"]
    page.locator(".card:has(.leaderboard):visible").evaluate("card => card.scrollLeft = 1e4")
    assert row.locator(".name").bounding_box()["x"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]


def test_phone_width_keeps_breakdown_names_readable(page):
    page.set_viewport_size(PHONE_VIEWPORT)
    page.locator("#breakdowns details").evaluate_all("all => all.forEach(d => d.open = true)")
    widths = page.locator(".breakdown td.name").evaluate_all("all => all.map(c => c.offsetWidth)")
    assert min(widths) >= 120


def test_listen_shows_two_selected_methods(page):
    page.select_option("[name=method_a]", "swept[codebook_size=8]")
    page.select_option("[name=method_b]", "f/t/m/ls/d/r")
    clips = page.locator("[data-row]:visible")
    assert sorted(clips.evaluate_all("clips => clips.map(clip => clip.dataset.row)")) == [
        "f/t/m/ls/d/r",
        "swept[codebook_size=8]",
    ]


def test_playback_pauses_for_other_player_or_example(page):
    players = page.locator(".player:visible")
    first_audio, second_audio = (start_playback(page, players.nth(index)) for index in (0, 3))
    assert first_audio.evaluate("audio => audio.paused")
    assert not second_audio.evaluate("audio => audio.paused")
    page.locator("[data-panel=example-2]").click()
    assert second_audio.evaluate("audio => audio.paused")


def test_players_have_unique_names_and_visible_focus(page):
    names = page.locator("audio").evaluate_all("all => all.map(audio => audio.ariaLabel)")
    assert all(names)
    assert len(set(names)) == len(names)
    player = page.locator(".player:visible").last
    player.locator("audio").focus()
    assert player.evaluate("player => getComputedStyle(player).outlineStyle") == "solid"
    assert player.evaluate(
        """player => {
            const {x, y, width, height} = player.querySelector('audio').getBoundingClientRect();
            return player.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def test_downloads_are_on_first_screen(page):
    assert page.get_by_role("link", name="scores.csv").bounding_box()["y"] < 400


def test_names_are_escaped_and_links_resolve(page, published, special_names):
    assert set(special_names) <= set(page.locator(".leaderboard td.name:visible").all_inner_texts())
    assert page.locator("main b").all_inner_texts() == ["Download"]
    links = page.locator("main [src], main [href]").evaluate_all(
        "all => all.map(e => decodeURIComponent(e.getAttribute('src') ?? e.getAttribute('href')))"
    )
    assert len(links) > 100
    assert all((published.directory / link).is_file() for link in links)


def test_site_links_pages_with_distinct_titles(blank_page, site_index):
    blank_page.goto(site_index.as_uri())
    blank_page.get_by_role("link", name="On the tuning speakers").click()
    titles = [blank_page.title()]
    for _ in range(2):
        blank_page.click("[rel=next]")
        titles.append(blank_page.title())
    assert titles[0].startswith("On the tuning speakers")
    assert len(set(titles)) == 3
    blank_page.get_by_role("link", name="All experiments").click()
    assert blank_page.url == site_index.as_uri()


@pytest.mark.parametrize("name", ["b", "c/nested"])
def test_reproduction_page_opens_on_claims_and_figures(blank_page, site_index, name):
    blank_page.goto((site_index.parent / name / "index.html").as_uri())
    first_section = blank_page.locator("main section").first
    assert "does not hold <b>A</b> wins." in first_section.inner_text()
    assert first_section.locator("img").evaluate("image => image.naturalWidth") > 0


def test_slot_filter_includes_parameter_variants(blank_page, site_index):
    blank_page.goto((site_index.parent / "b" / "index.html").as_uri())
    blank_page.select_option("[name=feature]", "f")
    assert get_visible_methods(blank_page) == ["f/t/m/ls/d/r", "f[x=1]/t/m/ls/d/r"]


def test_page_without_audio_states_cause(blank_page, site_index):
    blank_page.goto((site_index.parent / "b" / "index.html").as_uri())
    assert "without examples/" in blank_page.inner_text("#listen")
