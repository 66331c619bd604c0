"""The groups of speakers that are mixed: the `--pairs` flag, or a default."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from vqbench.errors import InputError, make_unknown_name_error
from vqbench.files import compute_digest, derive_seed, sanitise_filename

SpeakerGroup: TypeAlias = tuple[str, ...]
_MAX_DEFAULT_GROUPS = 6
_SEX_PATTERNS = ("FMFM", "FFFF", "MMMM")


def count_default_groups(speaker_count: int, group_size: int) -> int:
    """Return a number of disjoint groups that leaves a background speaker, if that is possible."""
    return min(_MAX_DEFAULT_GROUPS, max(1, (speaker_count - 1) // group_size))


def choose_default_groups(
    candidates: Collection[str],
    sexes: Mapping[str, str | None],
    group_count: int,
    group_size: int,
    seed: int,
) -> list[SpeakerGroup]:
    """Return disjoint groups: mixed, female and male in turn, as far as the known sexes allow."""
    unused = sorted(candidates, key=lambda speaker: derive_seed(seed, "pairs", speaker))
    groups = []
    for index in range(min(group_count, len(unused) // group_size)):
        patterns = _SEX_PATTERNS[index % len(_SEX_PATTERNS) :] + _SEX_PATTERNS
        matches = (_match_sexes(pattern[:group_size], unused, sexes) for pattern in patterns)
        groups.append(next(filter(None, matches), tuple(unused[:group_size])))
        unused = [speaker for speaker in unused if speaker not in groups[-1]]
    return groups


def validate_groups(
    groups: Sequence[SpeakerGroup], speakers: Collection[str], sizes: Collection[int]
) -> list[SpeakerGroup]:
    """Return `groups` without repetitions.

    Raises:
        InputError: A group has an unknown or repeated speaker, or a size that is not in `sizes`.
    """
    for group in groups:
        for speaker in group:
            if speaker not in speakers:
                raise make_unknown_name_error("speaker", speaker, speakers)
        if len(set(group)) < len(group):
            raise InputError(f"--pairs {':'.join(group)} must name different speakers.")
        if len(group) not in sizes:
            raise InputError(
                f"--pairs {':'.join(group)} names {len(group)} speakers, but each group must have "
                f"{' or '.join(map(str, sizes))}. Change --pairs or --num-speakers."
            )
    return list(dict.fromkeys(map(tuple, groups)))


def format_group_labels(groups: Sequence[SpeakerGroup]) -> dict[SpeakerGroup, str]:
    """Return a file name for each group, distinct even on a case-insensitive file system."""
    labels = {group: "_".join(map(sanitise_filename, group)) for group in groups}
    counts = Counter(label.lower() for label in labels.values())
    return {
        group: label if counts[label.lower()] == 1 else f"{label}-{compute_digest(group)[:8]}"
        for group, label in labels.items()
    }


def _match_sexes(
    pattern: str, speakers: Sequence[str], sexes: Mapping[str, str | None]
) -> SpeakerGroup | None:
    group: list[str] = []
    for sex in pattern:
        speaker = next((s for s in speakers if sexes.get(s) == sex and s not in group), None)
        if speaker is None:
            return None
        group.append(speaker)
    return tuple(group)
