"""Display names of scores, methods, scenarios, conditions and corpora."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from vqbench.conditions import Condition
from vqbench.results.manifest import get_speakers, is_decibel_ratio
from vqbench.results.results import Results
from vqbench.results.row_key import get_condition_sort_key


class ConditionAxis(NamedTuple):
    """How reports name one condition column."""

    key: str
    """The value of `report --by`, and the start of the figure's file name."""
    name: str
    unit: str


CONDITION_AXES = {
    "ssr_db": ConditionAxis("ssr", "SSR", "dB"),
    "noise_snr_db": ConditionAxis("snr", "SNR", "dB"),
    "rt60_seconds": ConditionAxis("rt60", "RT60", "s"),
    "rir": ConditionAxis("rir", "RIR", ""),
    "channel_filter_db": ConditionAxis("channel-filter", "channel filter", "dB"),
    "train_minutes": ConditionAxis("train-minutes", "training", "min"),
}
_SCENARIO_NAMES = {
    "dependent": "Speaker-dependent",
    "independent": "Speaker-independent",
    "closed-set": "Closed-set",
    "target-dependent": "Target-dependent",
}
_SCORE_NAMES = {"speaker_id_accuracy": "Speaker ID", "wer_clean": "Clean WER"}
CLEAN_SOURCE_SCORES = ("wer_clean",)
"""Columns that describe the clean sources, so that no method is best in them."""


def format_score_name(score: str) -> str:
    """Return a score column as papers write it: `si_sdri` is SI-SDRi."""
    name = re.sub("RI$", "Ri", score.upper().replace("_", "-")).replace("-RAW", "-raw")
    return _SCORE_NAMES.get(score, name)


def format_score_axis(score: str) -> str:
    """Return a score's name, with its unit if that is dB."""
    name = format_score_name(score)
    return f"{name} (dB)" if is_decibel_ratio(score) else name


def get_method_label(results: Results, method: str) -> str:
    """Return the name that `report --label` gave to `method`, or else `method`."""
    return str(results.manifest["methods"][method].get("label", method))


def get_protocol_metadata(results: Results) -> dict[str, Any]:
    """Return the manifest's `facts` about the protocol, which format 1 lacks."""
    return results.manifest.get("facts") or {}


def count_speakers_per_mixture(results: Results) -> int:
    """Return the number of speakers in a mixture."""
    return len(get_speakers(results.manifest["mixtures"][0]))


def get_condition_axis(results: Results, column: str) -> ConditionAxis:
    """Return the names of a condition column. With one speaker, `ssr_db` is an SNR."""
    axis = CONDITION_AXES[column]
    return (
        axis._replace(name="SNR")
        if column == "ssr_db" and count_speakers_per_mixture(results) == 1
        else axis
    )


def format_condition_value(value: float | str | None) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else f"{value:zg}"


def list_condition_labels(
    results: Results, condition: Condition, columns: Iterable[str] = CONDITION_AXES
) -> list[str]:
    """Describe each of `columns` that `condition` applies, as `RT60 0.3 s`."""
    labels = []
    for column in columns:
        axis, value = get_condition_axis(results, column), getattr(condition, column)
        if value is not None:
            labels.append(f"{axis.name} {format_condition_value(value)} {axis.unit}".strip())
        elif column == "ssr_db":
            labels.append("original levels")
    return labels


def format_scenario(results: Results, scenario: str) -> str:
    """Return a scenario's name. On a published set, append the number of folds."""
    name = _SCENARIO_NAMES.get(scenario, scenario)
    if (folds := get_protocol_metadata(results).get("folds")) and scenario != "independent":
        return f"{name} ({folds} folds; not the published task)"
    return name


def format_ranking_title(
    results: Results, scenario: str, condition: Condition, columns: Iterable[str] = CONDITION_AXES
) -> str:
    """Return a scenario and condition, as `Speaker-dependent, SSR 0 dB`."""
    labels = list_condition_labels(results, condition, columns)
    return ", ".join([format_scenario(results, scenario), *labels])


def find_swept_columns(conditions: Iterable[Condition]) -> list[str]:
    """Return the condition columns that have more than one value among `conditions`."""
    distinct = set(conditions)
    return [name for name in CONDITION_AXES if len({getattr(c, name) for c in distinct}) > 1]


def choose_main_condition(results: Results, scenario: str | None = None) -> Condition:
    """Return the condition with most rows. Ties: least degraded, then nearest to 0 dB SSR."""
    row_counts = Counter(row.condition for row in results.rows if scenario in (None, row.scenario))

    def get_priority(condition: Condition) -> tuple[Any, ...]:
        snr_db, minutes = condition.noise_snr_db, condition.train_minutes
        return (
            -row_counts[condition],
            abs(condition.ssr_db or 0),
            () if snr_db is None else (-snr_db,),
            () if minutes is None else (-minutes,),
            get_condition_sort_key(condition),
        )

    return min(row_counts, key=get_priority)


def format_corpus_title(results: Results) -> str:
    """Return the experiment's title, if it has one, and the corpus with its qualifiers."""
    title = results.manifest.get("title")
    return f"{title}: {format_corpus(results)}" if title else format_corpus(results)


def format_corpus(results: Results, *, include_mixture_settings: bool = True) -> str:
    """Return the corpus's name, with the qualifiers that must accompany its scores.

    `include_mixture_settings=False` omits the speaker count, noise and split.
    """
    corpus, protocol = results.manifest["corpus"], results.manifest["protocol"]
    name, qualifiers = corpus["name"], []
    if published := get_protocol_metadata(results).get("published"):
        name, count = published["name"], len(results.manifest["mixtures"])
        total_count = published.get("mixture_count")
        if not published.get("as_published", True):
            name = f"a cropped and remixed subset of {name}"
        elif total_count is None:
            name = f"{format_count(count, 'mixture')} of {name}"
        elif count < total_count:
            name = f"a subset of {name}"
            qualifiers.append(f"{count:,} of {total_count:,} mixtures")
    if corpus["synthesised"]:
        qualifiers.append("synthesised speech")
    if include_mixture_settings:
        qualifiers += _list_design_qualifiers(results)
    if protocol.get("source"):
        qualifiers.append(f"source {protocol['source']} only")
    if protocol.get("sex"):
        qualifiers.append(f"{protocol['sex']}-sex pairs only")
    if protocol.get("common_mixtures"):
        qualifiers.append("common mixtures only")
    return f"{name} ({', '.join(qualifiers)})" if qualifiers else str(name)


def _list_design_qualifiers(results: Results) -> list[str]:
    qualifiers = []
    if (speaker_count := count_speakers_per_mixture(results)) > 2:
        qualifiers.append(f"{speaker_count} speakers")
    if results.manifest["mixtures"][0].get("noise"):
        qualifiers.append("in noise")
    if get_protocol_metadata(results).get("split") == "sessions":
        qualifiers.append("held-out sessions")
    return qualifiers


def format_count(count: int, noun: str) -> str:
    """Return `1 mixture` or `3,000 mixtures`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_list(names: Iterable[str], max_count: int | None = None) -> str:
    """Return `a, b and c`. Past `max_count` items, the last is a count of the others."""
    items = list(names)
    if max_count is not None and len(items) > max_count:
        items[max_count - 1 :] = [f"{len(items) - max_count + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def wrap_name(name: str, width: int) -> list[str]:
    """Break a method's name between slots, parameters or words, into lines of about `width`."""
    lines = [""]
    for part in re.split(r"(?<=[/,+ ])|(?=\[)", name):
        if lines[-1] and len(lines[-1] + part.rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.rstrip() for line in lines]
