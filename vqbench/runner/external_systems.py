"""The estimates that a system outside vqbench wrote for exported or published mixtures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import audio_files, read_audio
from vqbench.conditions import Condition
from vqbench.corpus.design import SCENARIOS
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError, PluginError
from vqbench.files import compute_digest
from vqbench.methods.invocation import validate_estimates
from vqbench.runner.jobs import count_scored_sources


def get_source_directory(index: int) -> str:
    """Return the directory name of the source at the zero-based `index`: s1, s2 and so on."""
    return f"s{index + 1}"


def format_file_stem(
    mixture: MixtureSpec, condition: Condition, scenario: str = "dependent"
) -> str:
    """Return the name, without a suffix, of a mixture's file and of its estimates' files.

    A published mixture keeps its own name. Any other name ends in a digest of the audio, so that
    estimates of different mixtures are never scored. The digest also covers the scenario, which
    decides what the system was trained on.
    """
    if mixture.as_published and condition.ssr_db is None:
        return PurePosixPath(mixture.id).name
    digest = mixture.get_key(replace(condition, train_minutes=None))
    if scenario != "dependent":
        digest = compute_digest(digest, scenario)
    if scenario in ("closed-set", "target-dependent"):
        return f"mixture_{digest[:12]}"  # The mixture's ID would reveal the unknown speakers.
    return f"{mixture.id}_{condition.ssr_db:g}dB_{digest[:6]}"


def has_unordered_estimates(mixture: MixtureSpec, scenario: str) -> bool:
    """Return whether an external system cannot know which source is which."""
    is_blind = mixture.as_published or scenario in ("independent", "closed-set")
    return is_blind and count_scored_sources(mixture, scenario) > 1


@dataclass(frozen=True)
class ExternalSystem:
    name: str
    scenario: str
    files: dict[tuple[str, str], Path]
    """By source directory and stem."""

    @classmethod
    def open(
        cls, text: str, scenario: str, test_items: Sequence[tuple[MixtureSpec, Condition]]
    ) -> "ExternalSystem":
        """Index the files of `text`, which is NAME=DIR.

        Raises InputError unless they include an estimate of one of `test_items` in `scenario`, or
        if two files are estimates of the same source.
        """
        name, _, path_text = text.partition("=")
        if not name or not path_text:
            raise InputError(f"Cannot parse '{text}'. Write --estimates NAME=DIR.")
        directory = Path(path_text).expanduser().absolute()
        if not directory.is_dir():
            raise InputError(f"The estimates directory {directory} does not exist.")
        files = defaultdict(list)
        for file in audio_files(directory):
            files[file.relative_to(directory).parts[0].lower(), file.stem].append(file)

        def has_estimates(candidate_scenario: str) -> bool:
            stems = (format_file_stem(*item, candidate_scenario) for item in test_items)
            return any((get_source_directory(0), stem) in files for stem in stems)

        if not has_estimates(scenario):
            if actual_scenario := next(filter(has_estimates, SCENARIOS), None):
                raise InputError(
                    f"The estimates in {directory} were made for the {actual_scenario} scenario, "
                    f"which trains on other speakers than the {scenario} one. Score them with "
                    f"--scenario {actual_scenario}, or make new ones from "
                    f"`vqbench export --scenario {scenario}`."
                )
            advice = "Run the experiment.toml that `vqbench export` wrote, and keep the file names."
            if test_items[0][0].as_published:
                advice = "Put each source's estimates in s1/, s2/, ..., under the set's file names."
            raise InputError(
                f"{directory} has no estimate of these mixtures, such as "
                f"s1/{format_file_stem(*test_items[0], scenario)}.wav. {advice}"
            )
        stems = {format_file_stem(*item, scenario) for item in test_items}
        for (source_directory, stem), paths in files.items():
            if len(paths) > 1 and stem in stems and source_directory[1:].isdigit():
                raise InputError(f"{paths[0]} and {paths[1]} estimate one source. Remove one.")
        return cls(name, scenario, {key: paths[0] for key, paths in files.items()})

    def find_files(self, mixture: MixtureSpec, condition: Condition) -> tuple[Path | str, ...]:
        """Return each scored source's file, or the expected name of a file that is absent."""
        stem = format_file_stem(mixture, condition, self.scenario)
        directories = map(get_source_directory, range(count_scored_sources(mixture, self.scenario)))
        return tuple(self.files.get((name, stem), f"{name}/{stem}.wav") for name in directories)


def read_estimates(files: Sequence[Path | str], mixture: MixtureSpec) -> Array:
    """Return (files, samples) at the mixture's rate. Raises PluginError for an unusable file."""
    estimates = []
    for file in files:
        if isinstance(file, str):
            raise PluginError(f"there is no {file}")
        try:
            audio, _ = read_audio(file, mixture.rate, allow_silence=True)
        except InputError as error:
            raise PluginError(str(error).replace(str(file), file.name)) from error
        estimates.append(validate_estimates(audio[None], (1, mixture.sample_count)))
    return np.concatenate(estimates)
