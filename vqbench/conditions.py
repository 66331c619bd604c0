"""The settings that an experiment sweeps for all methods alike."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Condition:
    """One point of the sweep. Each field is a column of `scores.csv`; None means not applied."""

    ssr_db: float | None = 0.0
    """Level of source 1 over each other speaker. None keeps a published set's own levels."""
    noise_snr_db: float | None = None
    """Level of source 1 over the noise, in mixtures of several speakers and a noise."""
    rt60_seconds: float | None = None
    """Reverberation time of a simulated room."""
    rir: str | None = None
    """Name of a directory of measured room impulse responses."""
    channel_filter_db: float | None = None
    """Maximum absolute gain of each source's random channel filter."""
    train_minutes: float | None = None
    """Maximum training audio for one model, where that is swept."""


CONDITION_COLUMNS = tuple(field.name for field in fields(Condition))
