"""The `[[runs]]` of one experiment file, which are validated together before any of them runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from vqbench.config import Experiment
from vqbench.errors import InputError
from vqbench.experiments.planning import PlannedRun, plan_run
from vqbench.experiments.requests import Request
from vqbench.results.manifest import Manifest
from vqbench.results.merging import find_differences, format_differences


@dataclass(frozen=True)
class RunGroup:
    """Runs of one protocol, which share a results directory."""

    title: str | None
    runs: list[PlannedRun]

    @property
    def combined_manifest(self) -> Manifest:
        """The protocol, and the methods and scores of all the runs."""
        manifests = [run.manifest for run in self.runs]
        return {"protocol": manifests[0]["protocol"]} | {
            section: {name: item for part in manifests for name, item in part[section].items()}
            for section in ("methods", "scores")
        }


class Series:
    """The planned runs. Runs of several protocols form one group for each `title`."""

    def __init__(self, requests: Sequence[Request]) -> None:
        experiments = [request.experiment for request in requests]
        self.output_directory = get_shared_output_directory(experiments)
        self.overwrite = any(experiment.overwrite for experiment in experiments)
        self.runs = [plan_run(request) for request in requests]

        protocols = [run.manifest["protocol"] for run in self.runs]
        titles = [experiment.title for experiment in experiments]
        is_split = all(titles) and any(protocol != protocols[0] for protocol in protocols)
        numbers_by_title: dict[str | None, list[int]] = {}
        for number, title in enumerate(titles, 1):
            numbers_by_title.setdefault(title if is_split else None, []).append(number)
        self.groups = []
        for title, numbers in numbers_by_title.items():
            require_joinable({number: self.runs[number - 1].manifest for number in numbers})
            self.groups.append(RunGroup(title, [self.runs[number - 1] for number in numbers]))


def get_shared_output_directory(experiments: Sequence[Experiment]) -> Path | None:
    """Return the `out` of all `experiments`. Raises InputError if they differ."""
    paths = [Path(item.out).expanduser() if item.out else None for item in experiments]
    if len({path and path.resolve() for path in paths}) > 1:
        raise InputError(
            "The [[runs]] tables differ in out, but they share one directory. Set out above the "
            "first table, or give each table its own experiment file."
        )
    return paths[0]


def require_joinable(manifests: dict[int, Manifest]) -> None:
    """Raise InputError unless the runs, by table number, can share a results directory."""
    for (number, manifest), (other_number, other) in combinations(manifests.items(), 2):
        if not (differences := find_differences(manifest, other)):
            continue
        if manifest["protocol"] == other["protocol"]:
            advice = "Put a method's settings in its name, as in max-vq[codebook_size=16]"
        else:
            advice = "Give every table a title, one for each protocol, which names its subdirectory"
        raise InputError(
            f"[[runs]] tables {number} and {other_number} cannot share a directory. They differ in "
            f"{format_differences(differences)}. {advice}; or use separate experiment files."
        )
