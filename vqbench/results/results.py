"""`Results`: the scores of one protocol, with the manifest and experiment that describe them."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vqbench.errors import InputError, make_unknown_name_error
from vqbench.results import storage
from vqbench.results.integrity import verify_scores
from vqbench.results.leaderboard import build_leaderboard
from vqbench.results.manifest import Manifest, classify_sexes
from vqbench.results.migration import upgrade_manifest
from vqbench.results.score_set import ScoreSet
from vqbench.results.score_table import (
    convert_to_stored_columns,
    normalise_table,
    read_score_table,
)


class Results(ScoreSet):
    """What `vqbench.run` returns, and what a results directory holds.

    Attributes:
        manifest: the content of `manifest.json`.
        experiment: the content of `experiment.toml`.
        directory: the results directory, or None if these results are not stored.
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        manifest: Manifest,
        experiment: dict[str, Any],
        directory: Path | None = None,
    ) -> None:
        super().__init__(normalise_table(scores), upgrade_manifest(manifest))
        self.experiment = experiment
        self.directory = directory

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> "Results":
        """Read the results directory `folder`, of any released format.

        Raises:
            InputError: if it holds no results, or `scores.csv` lacks rows or was changed.
        """
        directory = Path(folder).expanduser()
        manifest = storage.read_manifest(directory)
        experiment = manifest.pop("experiment", {})
        path = storage.get_stored_path(directory, storage.SCORES)
        results = cls(read_score_table(path), manifest, experiment, directory)
        verify_scores(results, path)
        results.manifest.pop("checksums", None)
        results._restore_speaker_names()
        return results

    def __repr__(self) -> str:
        return f"<Results: {len(self.manifest['methods'])} methods, directory {self.directory}>"

    @property
    def folder(self) -> Path | None:
        """The same as `directory`."""
        return self.directory

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The columns of `scores.csv`: one value for each row, mixture, source and score column."""
        scores = convert_to_stored_columns(self.table)
        for name in scores.select_dtypes("category"):
            scores[name] = scores[name].astype(str).where(scores[name].notna())
        return scores.astype({"source": int})

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The columns of `leaderboard.csv`: one row for each method, scenario and condition."""
        return build_leaderboard(self)

    def select(
        self,
        *,
        source: int | None = None,
        sex: str | None = None,
        scores: Sequence[str] = (),
        rank_by: str | None = None,
        methods: Sequence[str] = (),
    ) -> "Results":
        """Return a subset of the results, with its own leaderboard. Nothing is written.

        A choice of `source` or `sex` becomes part of the protocol, so that the subset is never
        merged with complete results.

        Args:
            source: one source, from 1. Source 1 is the target.
            sex: `same` or `mixed`, for the mixtures whose speakers are of one sex or of both.
            scores: the score columns to keep. The ranking score is always kept.
            rank_by: the score column to rank by.
            methods: the methods to keep.

        Raises:
            InputError: if a name is unknown, or the subset is empty.
        """
        manifest, table = dict(self.manifest), self.table
        if methods:
            names = [self.resolve_method(name) for name in methods]
            manifest["methods"] = {name: self._describe_selected_method(name) for name in names}
            manifest["timings"] = [t for t in manifest.get("timings", []) if t["method"] in names]
            table = table[table["method"].isin(names)]
        if sex is not None:
            if sex not in ("same", "mixed"):
                raise make_unknown_name_error("sex", sex, ["same", "mixed"])
            mixtures = [m for m in manifest["mixtures"] if classify_sexes(manifest, m) == sex]
            if not mixtures:
                raise InputError(f"These results have no pair that is known to be {sex}-sex.")
            manifest |= {"mixtures": mixtures, "protocol": manifest["protocol"] | {"sex": sex}}
            table = table[table["mixture"].isin([mixture["id"] for mixture in mixtures])]
        if source is not None:
            manifest["protocol"] = manifest["protocol"] | {"source": source}
            table = table[table["source"] == source]
            if table.empty:
                raise InputError(f"These results have no scores for source {source}.")
        columns = [self.resolve_score(name) for name in scores]
        if rank_by is not None:
            manifest["rank_by"] = self.resolve_score(rank_by)
        elif columns and self.rank_by not in columns:
            manifest["rank_by"] = columns[0]
        columns = [*(columns or manifest["scores"]), manifest["rank_by"]]
        table = table[table["score"].isin(columns)]
        scored_columns, scored_methods = set(table["score"].unique()), set(table["method"].unique())
        if manifest["rank_by"] not in scored_columns:
            raise InputError(f"The selection has no {manifest['rank_by']} to rank by.")
        manifest["scores"] = _filter_entries(manifest["scores"], columns, scored_columns)
        manifest["methods"] = _filter_entries(
            manifest["methods"], manifest["methods"], scored_methods
        )
        return Results(table, manifest, self.experiment)

    def resolve_method(self, name: str) -> str:
        """Return the method called `name`, or the only one that adds slots or parameters to it."""
        names = self.manifest["methods"]
        if name in names:
            return name
        prefixes = (name.rstrip("/…") + "/", f"{name}[")
        matches = [candidate for candidate in names if candidate.startswith(prefixes)]
        if len(matches) > 1:
            raise InputError(f"'{name}' matches several methods: {', '.join(matches)}.")
        if not matches:
            raise make_unknown_name_error("method", name, names)
        return str(matches[0])

    def count_sweep_settings(self, method: str) -> int:
        """Return how many settings of `method`'s family were scored on the test mixtures."""
        entries = self.manifest["methods"]
        entry = entries[method]
        if entry.get("tuned"):
            return 1
        family = [other for other in entries.values() if other["family"] == entry["family"]]
        return int(max(entry.get("sweep_size", 1), len(family)))

    def _describe_selected_method(self, name: str) -> dict[str, Any]:
        """Keep the size of a sweep, so that a report of its best setting alone still states it."""
        entry: dict[str, Any] = self.manifest["methods"][name]
        sweep_size = self.count_sweep_settings(name)
        return entry | {"sweep_size": sweep_size} if sweep_size > 1 else entry

    def _restore_speaker_names(self) -> None:
        """Take `speaker` from the manifest, since a spreadsheet converts `007` to `7`."""
        mixtures = self.manifest["mixtures"]
        names = sorted({name for mixture in mixtures for name in mixture["speakers"]})
        indices = {name: index for index, name in enumerate(names)}
        codes = np.zeros((len(mixtures), max(len(m["speakers"]) for m in mixtures)), np.int32)
        for mixture_codes, mixture in zip(codes, mixtures, strict=True):
            mixture_codes[: len(mixture["speakers"])] = [indices[n] for n in mixture["speakers"]]
        self.table["speaker"] = pd.Categorical.from_codes(
            codes[self.mixture_indices, self.table["source"] - 1], pd.Index(names, dtype=object)
        )


def _filter_entries(
    entries: dict[str, Any], order: Iterable[str], used_names: set[str]
) -> dict[str, Any]:
    return {name: entries[name] for name in order if name in used_names}
