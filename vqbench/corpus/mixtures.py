"""Combining test segments into mixtures. A larger count never changes the earlier mixtures."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vqbench.corpus.segments import Segment
from vqbench.corpus.spans import AudioSpan, sum_seconds, truncate_spans
from vqbench.corpus.speaker_groups import SpeakerGroup, format_group_labels
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError


@dataclass(eq=False)
class _SegmentPool:
    """One source's segments, and how often each has been used."""

    name: str
    segments: Sequence[Segment]
    use_counts: Counter[int] = field(default_factory=Counter)

    def rank_segments(self) -> list[int]:
        """Return the indices of the segments, least used first."""
        return sorted(range(len(self.segments)), key=self.use_counts.__getitem__)

    def take_spans(self, seconds: float) -> tuple[AudioSpan, ...]:
        """Concatenate the least used segments, and repeat them if needed, to fill `seconds`."""
        spans: list[AudioSpan] = []
        while sum_seconds(spans) < seconds - 1e-3:
            index = self.rank_segments()[0]
            self.use_counts[index] += 1
            spans += self.segments[index].spans
        return truncate_spans(spans, seconds)


@dataclass
class MixtureSampler:
    """Draws mixtures from the least used segments, and never repeats a combination."""

    speech: Mapping[str, Sequence[Segment]]
    noises: Mapping[str, Sequence[Segment]]
    speaker_count: int
    rate: int
    uncropped: bool = False
    """Pad the speakers' segments to the longest, in place of cutting them to the shortest."""

    def __post_init__(self) -> None:
        self._speech_pools = {name: _SegmentPool(name, s) for name, s in self.speech.items()}
        self._noise_pools = [_SegmentPool(name, s) for name, s in self.noises.items()]
        self._used_combinations: set[frozenset[tuple[_SegmentPool, int]]] = set()

    def sample_mixtures(
        self, groups: Sequence[SpeakerGroup], count: int, *, allow_fewer: bool = False
    ) -> list[MixtureSpec]:
        """Return `count` mixtures for each group. With one speaker, a group's members alternate.

        Raises:
            InputError: A group has fewer than `count` combinations and `allow_fewer` is false.
        """
        labels = format_group_labels(groups)
        mixtures: dict[SpeakerGroup, list[MixtureSpec]] = {group: [] for group in groups}
        for number in range(count):
            for group_index, group in enumerate(sorted(groups)):
                speakers = (group[number % len(group)],) if self.speaker_count == 1 else group
                noise = self._select_noise(number, group_index, len(groups))
                if mixture := self._sample_mixture(
                    f"{labels[group]}_{number + 1:03d}", speakers, noise
                ):
                    mixtures[group].append(mixture)
                elif not allow_fewer:
                    names = [*speakers, noise.name] if noise and len(speakers) == 1 else speakers
                    raise InputError(
                        f"The held-out audio of {' and '.join(names)} gives only {number} "
                        f"different mixtures, not --mixtures {count} (a sentence is never mixed "
                        "with itself). Lower --mixtures or --max-seconds, or add audio."
                    )
        return [mixture for group_mixtures in mixtures.values() for mixture in group_mixtures]

    def _select_noise(self, number: int, group_index: int, group_count: int) -> _SegmentPool | None:
        if not (noise_count := len(self._noise_pools)):
            return None
        # Speakers alternate, so an even noise_count would always pair a noise with one speaker.
        # Offset the index by one in each cycle.
        offset = 0 if noise_count % 2 else number // noise_count
        index = group_index * noise_count // group_count + number + offset
        return self._noise_pools[index % noise_count]

    def _sample_mixture(
        self, mixture_id: str, speakers: SpeakerGroup, noise: _SegmentPool | None
    ) -> MixtureSpec | None:
        pools = [self._speech_pools[speaker] for speaker in speakers]
        # With several speakers the noise is fitted to the speech, which is then the same as in
        # the experiment without noise.
        if noise and len(speakers) == 1:
            pools.append(noise)
        if not (segments := self._take_combination(pools)):
            return None
        transcripts: tuple[str | None, ...] = ()
        if self.uncropped:
            segments = segments[: len(speakers)]
            transcripts = tuple(segment.text for segment in segments)
        seconds = (max if self.uncropped else min)(segment.seconds for segment in segments)
        sources = [truncate_spans(segment.spans, seconds) for segment in segments]
        if noise and len(sources) == len(speakers):
            sources.append(noise.take_spans(seconds))
        return MixtureSpec(
            mixture_id,
            speakers,
            tuple(sources),
            round(seconds * self.rate),
            self.rate,
            noise.name if noise else None,
            transcripts,
        )

    def _take_combination(self, pools: Sequence[_SegmentPool]) -> list[Segment]:
        rankings = [pool.rank_segments() for pool in pools]
        for indices in _iterate_combinations(pools, rankings, frozenset()):
            combination = list(zip(pools, indices, strict=True))
            if frozenset(combination) not in self._used_combinations:
                self._used_combinations.add(frozenset(combination))
                for pool, index in combination:
                    pool.use_counts[index] += 1
                return [pool.segments[index] for pool, index in combination]
        return []


def _iterate_combinations(
    pools: Sequence[_SegmentPool], rankings: Sequence[list[int]], used_sentences: frozenset[str]
) -> Iterator[tuple[int, ...]]:
    """Yield one segment index for each pool, in ranked order, with no sentence twice."""
    if not pools:
        yield ()
        return
    for index in rankings[0]:
        sentences = pools[0].segments[index].sentences
        if sentences.isdisjoint(used_sentences):
            for rest in _iterate_combinations(pools[1:], rankings[1:], used_sentences | sentences):
                yield index, *rest
