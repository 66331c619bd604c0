"""Regression test of each built-in method's mean scores on eight demo mixtures.

Change a pinned value only in a commit whose message explains the change.
"""

import pytest

import vqbench

# method: (SNR, SI-SDR improvement), in dB
PINNED_SCORES_DB = {
    "factorial-hmm": (12.70, 12.55),
    "ideal-binary-mask": (11.89, 11.69),
    "ideal-wiener": (11.82, 11.65),
    "max-vq": (5.32, 4.01),
    "mixture": (0.00, 0.00),
    "nmf": (8.47, 7.89),
    "pitch-envelope-blind": (10.26, 9.94),
    "radfar-log-spectrum": (5.60, 4.41),
    "radfar-mlt": (1.22, -4.13),
    "radfar-pitch-envelope": (9.01, 8.51),
    "sinusoidal-fisher": (7.34, 6.54),
    "sinusoidal-ls": (6.48, 5.48),
    "stft-vq": (5.51, 4.18),
    "wiener": (6.06, 4.91),
}
UNTRAINED_METHODS = {"mixture", "ideal-binary-mask", "ideal-wiener"}
UNTRAINED_TOLERANCE_DB = 0.02
# Another processor rounds differently, and so trains a slightly different codebook.
TRAINED_TOLERANCE_DB = 0.5


@pytest.mark.usefixtures("no_figures")
def test_builtin_methods_match_pinned_scores(tmp_path):
    results = vqbench.run(
        "demo",
        method="all",
        mixtures=8,
        max_seconds=2,
        codebook_size=32,
        train_minutes=1,
        score="snr,si-sdr",
        jobs=1,
        out=tmp_path,
    )
    actual_scores_db = {
        row.method: (row.snr, row.si_sdri) for row in results.leaderboard.itertuples()
    }
    assert actual_scores_db == {
        method: pytest.approx(
            scores_db,
            abs=UNTRAINED_TOLERANCE_DB if method in UNTRAINED_METHODS else TRAINED_TOLERANCE_DB,
        )
        for method, scores_db in PINNED_SCORES_DB.items()
    }
