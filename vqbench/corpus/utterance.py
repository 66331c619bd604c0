"""A part of a clip, together with the metadata of its file."""

from dataclasses import dataclass

from vqbench.arrays import Array
from vqbench.corpus.audio_metadata import AudioFile, AudioMetadata
from vqbench.corpus.model import Clip
from vqbench.corpus.spans import AudioSpan


@dataclass(frozen=True, slots=True)
class Utterance:
    """The samples `span` of `clip`."""

    span: AudioSpan
    clip: Clip
    metadata: AudioMetadata

    @classmethod
    def from_clip(cls, clip: Clip, metadata: AudioMetadata) -> "Utterance":
        """Return the complete clip without its file's padding, which may leave no samples."""
        start = max(round(clip.start * metadata.rate), metadata.signal_start)
        stop = metadata.signal_stop
        if clip.end is not None:
            stop = min(stop, round(clip.end * metadata.rate))
        file_span = metadata.create_span(AudioFile(clip.path, clip.channel))
        return cls(file_span.with_range(start, max(start, stop)), clip, metadata)

    @property
    def signal_offset(self) -> int:
        """The number of samples from the end of the file's leading padding to the span."""
        return self.span.start - self.metadata.signal_start

    @property
    def frame_energy_db(self) -> Array:
        """(frames,), from the frame in which the span starts. Digital silence is 0."""
        hop_length = self.metadata.hop_length
        stop_frame = -(-(self.signal_offset + self.span.sample_count) // hop_length)
        return self.metadata.frame_energy_db[self.signal_offset // hop_length : stop_frame]

    def get_complete_clip(self) -> "Utterance":
        """Return the utterance that covers all of this one's clip."""
        return Utterance.from_clip(self.clip, self.metadata)

    def with_range(self, start: int, stop: int) -> "Utterance":
        """Return samples `start` to `stop` of the same file."""
        return Utterance(self.span.with_range(start, stop), self.clip, self.metadata)

    def slice_frames(self, first: int, stop: int) -> "Utterance":
        """Return the part whose energies are `frame_energy_db[first:stop]`."""
        hop_length = self.metadata.hop_length
        origin = self.span.start - self.signal_offset % hop_length
        return self.with_range(
            max(self.span.start, origin + first * hop_length),
            min(self.span.stop, origin + stop * hop_length),
        )
