"""A mixture as data. `rendering.render_mixture` turns it into audio."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

from vqbench.conditions import Condition
from vqbench.corpus.audio_metadata import get_code_version
from vqbench.corpus.spans import AudioSpan
from vqbench.files import compute_digest


@dataclass(frozen=True)
class MixtureSpec:
    """One to four speakers and an optional noise."""

    id: str
    speakers: tuple[str, ...]
    sources: tuple[tuple[AudioSpan, ...], ...]
    """The spans to concatenate for each speaker, and then for the noise."""
    sample_count: int
    rate: int
    noise: str | None = None
    """The name of the noise."""
    transcripts: tuple[str | None, ...] = ()
    """One for each speaker, or none if the utterances are cropped."""
    gains: tuple[float, ...] | None = None
    """A published mixture's linear gain for each source. None lets a Condition set the levels."""
    stored_mixture: AudioSpan | None = None
    """A published mixture's own file, which replaces the sum of the sources."""
    impulse_responses: tuple[tuple[str, tuple[AudioSpan, ...]], ...] = ()
    """For each value of `Condition.rir`, one measured impulse response for each speaker."""

    @property
    def source_names(self) -> tuple[str, ...]:
        """The speakers, and then the noise."""
        return self.speakers if self.noise is None else (*self.speakers, self.noise)

    @property
    def source_count(self) -> int:
        return len(self.sources)

    @property
    def seconds(self) -> float:
        return self.sample_count / self.rate

    @property
    def as_published(self) -> bool:
        """Whether this is a premixed set's mixture, complete and at its own levels."""
        return self.gains is not None

    @cached_property
    def key(self) -> str:
        """A digest of the source audio, which does not depend on the files' names."""
        sources = [[span.content_key for span in source] for source in self.sources]
        stored_key = self.stored_mixture and self.stored_mixture.content_key
        layout = self.rate, self.sample_count, len(self.speakers)
        return compute_digest(layout, sources, self.gains, stored_key)

    def get_key(self, condition: Condition) -> str:
        """Return a digest of all that determines the rendered audio under `condition`."""
        responses = dict(self.impulse_responses).get(condition.rir or "", ())
        return compute_digest(
            self.key,
            self.id,
            astuple(replace(condition, train_minutes=None)),
            [span.content_key for span in responses],
            get_code_version(),
        )
