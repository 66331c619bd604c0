"""The independent sampling units of a set of mixtures, which confidence intervals resample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.results.manifest import get_speakers

MIN_DISJOINT_GROUPS = 6
"""With fewer units, a t interval is too wide to be of use."""
MIN_CROSSED_SPEAKERS = 12
"""The speakers of MIN_DISJOINT_GROUPS pairs."""


@dataclass(frozen=True)
class Units:
    """A partition of the mixtures. All sources and conditions of a mixture are in its cluster."""

    name: str
    """`pair`, `group` (of three or more speakers), `speaker` or `mixture`."""
    cluster_indices: Array
    """(mixtures,): the cluster of each mixture. A cluster is a unit, unless `membership` is set."""
    strata: Array
    """(clusters,): clusters with equal values are drawn from the same population."""
    membership: Array | None = None
    """(speakers, clusters), 0 or 1, where speakers recur across clusters and are the units."""

    @property
    def count(self) -> int:
        return len(self.strata if self.membership is None else self.membership)

    @property
    def these_speakers_only(self) -> bool:
        """Whether the speakers are fixed, so that an interval does not generalise to others."""
        return self.name == "mixture"


def find_units(mixtures: Sequence[dict[str, Any]]) -> Units:
    """Return the units of a manifest's `mixtures`, by the first rule that applies.

    1. Connected components of speakers who share a mixture, if there are MIN_DISJOINT_GROUPS.
    2. Speakers, if there are MIN_CROSSED_SPEAKERS and more groups than speakers, as in a
       published set.
    3. Mixtures, stratified by their speakers.
    """
    groups = [tuple(get_speakers(mixture)) for mixture in mixtures]
    group_indices = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    components: list[set[str]] = []
    for group in group_indices:
        connected = [component for component in components if not component.isdisjoint(group)]
        components = [component for component in components if component.isdisjoint(group)]
        components.append(set(group).union(*connected))
    speakers = sorted(set().union(*components))

    if len(components) >= MIN_DISJOINT_GROUPS:
        indices = {name: index for index, names in enumerate(components) for name in names}
        name = {1: "speaker", 2: "pair"}.get(max(map(len, groups)), "group")
        cluster_indices = np.array([indices[group[0]] for group in groups])
        return Units(name, cluster_indices, np.zeros(len(components), dtype=int))

    unordered = {key: index for index, key in enumerate(dict.fromkeys(map(frozenset, groups)))}
    if MIN_CROSSED_SPEAKERS <= len(speakers) < len(unordered):
        membership = np.array([[name in group for group in unordered] for name in speakers], float)
        cluster_indices = np.array([unordered[frozenset(group)] for group in groups])
        return Units("speaker", cluster_indices, np.zeros(len(unordered), dtype=int), membership)

    strata = np.array([group_indices[group] for group in groups])
    return Units("mixture", np.arange(len(groups)), strata)


def has_repeated_speech(mixtures: Sequence[dict[str, Any]]) -> bool:
    """Return whether a speech segment is in several mixtures. A noise segment does not count."""
    starts = [
        (segments[0]["path"], segments[0].get("start"))
        for mixture in mixtures
        for segments in mixture.get("sources", [])[: len(get_speakers(mixture))]
    ]
    return len(set(starts)) < len(starts)
