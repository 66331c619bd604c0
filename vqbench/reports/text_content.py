"""The sentences that accompany the tables, as plain text that each format escapes."""

from collections import defaultdict

from vqbench.reports.labels import (
    format_count,
    format_list,
    format_score_name,
    get_method_label,
)
from vqbench.results.leaderboard import find_missing_values
from vqbench.results.manifest import format_hardware, get_row_metadata
from vqbench.results.results import Results
from vqbench.results.sampling_units import has_repeated_speech
from vqbench.status import Status

MAX_LISTED_NAMES = 4
_UNIT_NOUNS = {
    "pair": "independent speaker pair",
    "group": "independent speaker group",
    "speaker": "speaker",
    "mixture": "mixture",
}


def format_interval_note(results: Results, subject: str = "±") -> str:
    """State what the intervals are over. `subject` is how the report draws them."""
    units = results.units
    if units.count == 1:
        return "One mixture gives no interval or test, and shows these speakers only."
    population = format_count(units.count, _UNIT_NOUNS[units.name])
    if len(results.train_seeds) > 1:
        population += f" and {len(results.train_seeds)} training seeds"
    if units.these_speakers_only:
        population += ", for these speakers only"
    return f"{subject} is a 95% interval over {population}."


def format_legend(results: Results) -> str:
    """Explain the symbols of a leaderboard."""
    return (
        f"Ranked by {format_score_name(results.rank_by)}. {format_interval_note(results)} "
        "† marks the best and those not significantly worse "
        "(paired tests, Holm's correction, 5%). K is the codebook size."
    )


def list_caveats(results: Results) -> list[str]:
    """Return the statements that a reader of any table or figure of `results` needs."""
    caveats = []
    if results.manifest["corpus"]["synthesised"]:
        caveats.append("The speech is synthesised: do not quote these figures for real speech.")
    if results.units.these_speakers_only and has_repeated_speech(results.manifest["mixtures"]):
        caveats.append(
            "Some speech recurs among the mixtures, so the intervals hold for these recordings "
            "only."
        )
    optional = [_describe_sweeps(results), _describe_seeds(results), _describe_capped(results)]
    return [*caveats, *filter(None, optional)]


def list_notes(results: Results) -> list[str]:
    """Return the caveats, advice, the run's notes and the plugins' stored warnings."""
    leaderboard, notes = results.leaderboard, list_caveats(results)
    is_tied = leaderboard["tied_with_best"][leaderboard["rank"].notna()]
    if len(is_tied) > 3 and is_tied.all() and leaderboard["rank"].max() > 1:
        notes.append(
            "No ranked method differs significantly from the best. Add mixtures, or run fewer "
            "methods."
        )
    methods_by_machine, methods_by_warning = defaultdict(list), defaultdict(list)
    for row, metadata in get_row_metadata(results.manifest, results.rows).items():
        methods_by_machine[format_hardware(metadata["hardware"])].append(row.method)
        for warning in metadata["warnings"]:
            methods_by_warning[warning].append(row.method)
    if len(methods_by_machine) > 1:
        machines = "; ".join(
            f"{_format_methods(results, methods)} on {machine}"
            for machine, methods in methods_by_machine.items()
        )
        notes.append(f"Times from different machines are not comparable: {machines}.")
    warnings = [
        f"Warning from {_format_methods(results, methods)}: {warning}"
        for warning, methods in methods_by_warning.items()
    ]
    return [*notes, *results.manifest.get("notes", []), *warnings]


def list_failures(results: Results) -> list[str]:
    """Return one line for each cause of a missing value, with the methods and mixture count."""
    missing = find_missing_values(results)
    missing = missing.sort_values(["is_method_fault", "method"], ascending=[False, True])
    all_scores, mixture_count = results.manifest["scores"], len(results.manifest["mixtures"])
    lines = []
    for (is_method_fault, status, cause), group in missing.groupby(
        ["is_method_fault", "status", "cause"], sort=False, observed=True
    ):
        subject = "Every method"
        if is_method_fault:
            subject = _format_methods(results, list(group["method"].unique()))
        lost_scores = set(group["score"].unique())
        scores = [score for score in all_scores if score in lost_scores]
        if is_method_fault and status == Status.FAILED and len(scores) == len(all_scores):
            outcome = "failed"
        else:
            outcome = f"lacked {format_list(map(format_score_name, scores))}"
        count = group["mixture"].nunique()
        lines.append(f"{subject} {outcome} on {count} of {mixture_count} mixtures: {cause}")
    return lines


def _format_methods(results: Results, methods: list[str]) -> str:
    names = [get_method_label(results, method) for method in dict.fromkeys(methods)]
    return format_list(names, MAX_LISTED_NAMES)


def _describe_sweeps(results: Results) -> str | None:
    """State which methods were run with several settings on the test mixtures."""
    entries = results.manifest["methods"]
    families = defaultdict(list)
    for method, entry in entries.items():
        if results.count_sweep_settings(method) > 1:
            families[entry["family"]].append(method)
    if not families:
        return None
    descriptions = []
    for family, methods in families.items():
        name = get_method_label(results, methods[0]) if len(methods) == 1 else family
        descriptions.append(f"{results.count_sweep_settings(methods[0])} settings of {name}")
    return (
        f"{format_list(descriptions, MAX_LISTED_NAMES)} were scored. The best of a sweep is chosen "
        "on the test mixtures, so its score is optimistic."
    )


def _describe_seeds(results: Results) -> str | None:
    """Name the trained methods that lack some of the results' train seeds."""
    leaderboard, entries = results.leaderboard, results.manifest["methods"]
    if len(results.train_seeds) == 1:
        return None
    partial = leaderboard["method"][leaderboard["train_seeds"] < len(results.train_seeds)]
    methods = [name for name in partial if not entries[name]["baseline"]]
    if not methods:
        return None
    return f"The intervals of {_format_methods(results, methods)} cover fewer training seeds."


def _describe_capped(results: Results) -> str | None:
    capped = results.capped_entries
    if capped.empty:
        return None
    scores = format_list(map(format_score_name, capped["score"].unique()))
    methods = _format_methods(results, list(capped["method"].unique()))
    return (
        f"^ marks a mean that includes values at the 100 dB cap: {scores} of {methods} "
        f"({format_count(len(capped), 'value')})."
    )
