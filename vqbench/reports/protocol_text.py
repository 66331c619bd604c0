"""The paragraph that states an experiment, as a paper's method section would."""

from collections import Counter
from collections.abc import Iterable, Iterator

from vqbench.reports import labels
from vqbench.reports.labels import format_count, format_list, format_score_name
from vqbench.reports.text_content import list_caveats
from vqbench.results.manifest import classify_sexes, get_speakers
from vqbench.results.results import Results

_CONDITION_SENTENCES = {
    "noise_snr_db": "Noise was added {values} dB below source 1, and was not scored.",
    "rt60_seconds": "Each speaker had their own position in a simulated room with an RT60 of "
    "{values} s, and the reference was the reverberant source.",
    "rir": "Each speaker was convolved with a measured impulse response from {values}, and the "
    "reference was the reverberant source.",
    "channel_filter_db": "Each source passed through its own random filter within ±{values} dB, "
    "and the reference was the filtered source.",
}
_SCENARIO_SENTENCES = {
    "dependent": "Speaker-dependent models were trained on other audio of the test speakers.",
    "closed-set": "In the closed-set scenario, a method was given the models of all speakers and "
    "identified the active ones, and its outputs were assigned to the sources by SI-SDR.",
    "target-dependent": "In the target-dependent scenario, only the speaker of source 1 was known "
    "and scored, and models of {background} represented the interference.",
    "independent": "Speaker-independent models were trained on {background}, and their outputs "
    "were assigned to the sources once per mixture, by SI-SDR.",
}
_UNIT_NAMES = {"pair": "speaker pair", "group": "speaker group"}


def format_protocol(results: Results) -> str:
    """Return the test data, conditions, training, tuning, scores and statistics, as plain text."""
    sections = (
        _describe_mixtures,
        _describe_conditions,
        _describe_training,
        _describe_tuning,
        _describe_statistics,
    )
    sentences = [sentence for describe in sections for sentence in describe(results)]
    return " ".join([*sentences, *list_caveats(results)])


def _describe_mixtures(results: Results) -> Iterator[str]:
    manifest, facts = results.manifest, labels.get_protocol_metadata(results)
    protocol, mixtures = manifest["protocol"], manifest["mixtures"]
    tool = f"vqbench {manifest.get('versions', {}).get('vqbench', '')}".strip()
    yield (
        f"We evaluated {format_count(len(manifest['methods']), 'method')} with {tool} on "
        f"{labels.format_corpus(results)} at {protocol['rate'] / 1000:g} kHz, with seed "
        f"{protocol['seed']}."
    )
    groups = {frozenset(get_speakers(mixture)): mixture for mixture in mixtures}
    content = format_count(len(frozenset().union(*groups)), "speaker")
    if (group_size := labels.count_speakers_per_mixture(results)) > 1:
        content += f" in {format_count(len(groups), 'pair' if group_size == 2 else 'group')}"
        if group_size > 2:
            content += f" of {group_size}"
        sexes = Counter(filter(None, (classify_sexes(manifest, m) for m in groups.values())))
        if sexes:
            content += f" ({format_list(f'{n} {sex}-sex' for sex, n in sorted(sexes.items()))})"
    if mixtures[0].get("noise"):
        content += f" and noise from {facts['noise']}" if facts.get("noise") else " and noise"
    levels = "at their original levels"
    if ssrs := _format_values(results, "ssr_db"):
        levels = f"at an {labels.get_condition_axis(results, 'ssr_db').name} of {ssrs} dB"
    yield (
        f"Every method was given the same {format_count(len(mixtures), 'mixture')} of {content}, "
        f"{_format_range(mixture['seconds'] for mixture in mixtures)} s long, {levels}."
    )
    published = facts.get("published") or {}
    if published.get("as_published") and published.get("length_mode"):
        yield f"The mixtures were uncropped, in the {published['length_mode']} length mode."


def _describe_conditions(results: Results) -> Iterator[str]:
    applied = {column: _format_values(results, column) for column in _CONDITION_SENTENCES}
    for column, sentence in _CONDITION_SENTENCES.items():
        if applied[column]:
            yield sentence.format(values=applied[column])
    if any(applied.values()):
        yield "These conditions changed the test audio only."


def _describe_training(results: Results) -> Iterator[str]:
    facts, methods = labels.get_protocol_metadata(results), results.manifest["methods"]
    if external := [name for name, entry in methods.items() if "files" in entry]:
        names = format_list(labels.get_method_label(results, name) for name in external)
        yield f"The estimates of {names} were computed outside vqbench."
    scenarios = {
        row.scenario
        for row in results.rows
        if not methods[row.method]["baseline"] and row.method not in external
    }
    if not scenarios:
        return
    background = facts.get("background") or {}
    speakers = "other speakers"
    if background.get("speaker_count"):
        speakers = format_count(background["speaker_count"], "other speaker")
    if background.get("corpus"):
        speakers += f" from {background['corpus']}"
    for scenario, sentence in _SCENARIO_SENTENCES.items():
        if scenario in scenarios:
            yield sentence.format(background=speakers)
    if scenarios != {"independent"}:
        yield from _describe_split(results)
    if minutes := _format_values(results, "train_minutes"):
        yield (
            f"A model's training audio was limited to {minutes} minutes in turn, and each smaller "
            "training set was a subset of the larger ones."
        )
    elif limit := facts.get("train_minutes") or _get_recorded_limit(results):
        yield f"A model was trained on at most {limit:g} minutes of audio."
    if "train_seed" in results.table:
        seeds = format_list(map(str, results.train_seeds))
        if len(results.train_seeds) == 1:
            yield f"The training seed was {seeds}."
        else:
            yield f"Training was repeated with seeds {seeds}, and each score is the mean over them."


def _describe_split(results: Results) -> Iterator[str]:
    facts = labels.get_protocol_metadata(results)
    if facts.get("folds"):
        yield (
            f"Models of known speakers were trained by {facts['folds']}-fold cross-validation, "
            "without the utterances of the mixture. This is not the published, "
            "speaker-independent task."
        )
    elif facts.get("split") == "sessions":
        yield "The test audio came from recording sessions that were held out from training."
    else:
        yield "The split was by files, so training and test audio may share a recording session."
    tested = {name for mixture in results.manifest["mixtures"] for name in get_speakers(mixture)}
    durations = facts.get("train_seconds") or {}
    if minutes := [seconds / 60 for name, seconds in durations.items() if name in tested]:
        yield f"A test speaker had {_format_range(minutes)} minutes of training audio."


def _get_recorded_limit(results: Results) -> float | None:
    """Return `train_minutes` from the experiment, for results of format 1."""
    limit = results.experiment.get("runs", [results.experiment])[0].get("train_minutes")
    return limit if isinstance(limit, int | float) else None


def _describe_tuning(results: Results) -> Iterator[str]:
    methods = results.manifest["methods"]
    for name, entry in methods.items():
        if tuning := entry.get("tuned"):
            label = labels.get_method_label(results, name)
            subject = name if label == name else f"{label} ({name})"
            yield (
                f"{subject} was selected from {format_count(len(tuning['candidates']), 'setting')} "
                f"by {format_score_name(tuning['score'])} on "
                f"{format_count(tuning['mixture_count'], 'validation mixture')} made from the "
                "training split."
            )
    if not any(
        entry.get("tuned") or results.count_sweep_settings(name) > 1
        for name, entry in methods.items()
    ):
        yield "Each method was run with one setting."


def _describe_statistics(results: Results) -> Iterator[str]:
    scores, sources, units = results.manifest["scores"], results.sources, results.units
    averaged = f"source {sources[0]}"
    if len(sources) > 1:
        averaged = "both sources" if len(sources) == 2 else f"all {len(sources)} sources"
    yield (
        f"We report {format_list(map(format_score_name, scores))}, averaged over {averaged}, and "
        f"rank by {format_score_name(results.rank_by)}."
    )
    if "wer" in scores:
        model = scores["wer"]["settings"].get("model")
        recogniser = f" of the recogniser {model}" if model else ""
        yield f"WER is the word errors{recogniser} divided by all reference words."
    factors = f"the {_UNIT_NAMES.get(units.name, units.name)} as the unit"
    if len(results.train_seeds) > 1:
        factors += " and the training seed as a second random factor"
    scope = ", so they hold for these speakers only" if units.these_speakers_only else ""
    yield f"Intervals are 95% t intervals with {factors}{scope}."
    yield (
        "Methods were compared by paired tests at the 5% level, with Holm's correction over all "
        "pairs of ranked methods."
    )
    if results.leaderboard["oracle"].any():
        yield "Oracle methods, which use the clean sources, are not ranked."
    if results.leaderboard["failed"].any():
        yield "Methods that failed on any mixture are not ranked."


def _format_values(results: Results, column: str) -> str:
    values = {getattr(row.condition, column) for row in results.rows} - {None}
    return format_list(map(labels.format_condition_value, sorted(values)))


def _format_range(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([f"{ordered[0]:.1f}", f"{ordered[-1]:.1f}"]))
