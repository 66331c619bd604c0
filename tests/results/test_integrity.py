import csv
import io
import json

import pandas as pd
import pytest

from tests.results.synthetic import make_results, remove_values, replace_scores
from vqbench.conditions import Condition
from vqbench.errors import InputError
from vqbench.results import storage
from vqbench.results.merging import canonicalise_results
from vqbench.results.results import Results


def store(results, directory):
    results = canonicalise_results(results)
    storage.commit_stored_files(directory, storage.serialise_results(results, results.experiment))
    return results


def rewrite_scores(directory, change, encoding="utf-8", delimiter=","):
    path, text = directory / "scores.csv", io.StringIO()
    rows = change(list(csv.DictReader(io.StringIO(path.read_text()))))
    header = path.read_text().splitlines()[0].split(",")
    writer = csv.DictWriter(text, header, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))


def format_values(specification):
    return lambda rows: [
        row | {"value": format(float(row["value"]), specification)} for row in rows
    ]


def test_names_values_and_optional_columns_round_trip_exactly(tmp_path):
    pairs = [("007", "NA"), ("=1+1", "'x"), ("-1", 'a,"b"\nc'), ("", "nan")]
    conditions = [Condition(None), Condition(None, 5.0, 0.3, "007", 6.0, 0.5)]
    results = make_results(
        {"@m": 1, "1e3": 2}, pairs=pairs, mixtures=1, conditions=conditions, train_seeds=(0, 7)
    )
    scores = results.scores.assign(
        weight=results.scores["source"] / 3, capped=lambda s: s.index == 9
    )
    results = remove_values(replace_scores(results, scores), "failed: x: y", speaker="NA")
    store(results, tmp_path)
    stored = Results.read(tmp_path)
    pd.testing.assert_frame_equal(stored.scores, results.scores, check_exact=True)
    assert stored.experiment == {"method": ["1e3", "@m", "ideal-mask", "mixture"], "ssr": [0]}


def test_file_that_a_spreadsheet_saved_with_full_precision_gives_the_same_result(tmp_path):
    expected = store(make_results(pairs=[("007", "1e3")]), tmp_path)

    def save_as_spreadsheet(rows):
        rows = format_values(".15g")(rows)[::-1]
        return [row | {"ssr_db": "0", "speaker": f"{float(row['speaker']):g}"} for row in rows]

    rewrite_scores(tmp_path, save_as_spreadsheet, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(Results.read(tmp_path).scores, expected.scores, rtol=1e-13)


DAMAGE = {
    "rows are missing": lambda rows: rows[:-3],
    "none of the method 'poor'": lambda rows: [row for row in rows if row["method"] != "poor"],
    "none of the mixture": lambda rows: [row for row in rows if row["mixture"] != "a0_b0_1"],
    "none of the score 'pesq'": lambda rows: [row for row in rows if row["score"] != "pesq"],
    r"none of good \(dependent, 6.0 dB": lambda rows: [r for r in rows if r["ssr_db"] != "6.0"],
    "has 6 of 12|has 3 of 6": lambda rows: [row for row in rows if row["source"] == "1"],
    "values are missing": lambda rows: [rows[0] | {"value": ""}, *rows[1:]],
    "repeated": lambda rows: [*rows, rows[0]],
    "column 'value'": lambda rows: [rows[0] | {"value": "1,5"}, *rows[1:]],
    "status ''": lambda rows: [*rows[:-1], rows[-1] | {"status": ""}],
    "the source 3": lambda rows: [*rows[:-1], rows[-1] | {"source": "3"}],
    "no rows": lambda rows: [],
}


@pytest.mark.parametrize("has_checksums", [True, False], ids=["format-2", "format-1"])
@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_file_is_refused_with_its_cause(tmp_path, cause, has_checksums):
    store(make_results(pairs=1, ssrs=(0, 6)), tmp_path)
    if not has_checksums:
        manifest = json.loads((tmp_path / "manifest.json").read_text()) | {"format_version": 1}
        del manifest["checksums"]
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    rewrite_scores(tmp_path, DAMAGE[cause])
    with pytest.raises(InputError, match=rf"scores\.csv is not as vqbench wrote it .*({cause})"):
        Results.read(tmp_path)


@pytest.mark.parametrize(
    ("cause", "change", "options"),
    [
        ("changed or rounded", format_values(".6f"), {}),
        (
            "changed or rounded",
            lambda rows: [rows[0] | {"source": "2"}, rows[1], rows[2] | {"source": "1"}, *rows[3:]],
            {},
        ),
        (
            "0 rows of pesq",
            lambda rows: [row for row in rows if (row["method"], row["score"]) != ("good", "pesq")],
            {},
        ),
        ("comma-separated header", list, {"delimiter": ";"}),
        ("not UTF-8", list, {"encoding": "utf-16"}),
    ],
)
def test_changed_values_and_dialects_are_refused(tmp_path, cause, change, options):
    store(make_results(pairs=1), tmp_path)
    rewrite_scores(tmp_path, change, **options)
    with pytest.raises(InputError, match=rf"scores\.csv.*{cause}"):
        Results.read(tmp_path)
