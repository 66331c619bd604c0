"""The Free Spoken Digit Dataset: recordings/<digit>_<speaker>_<index>.wav."""

from dataclasses import dataclass
from pathlib import Path

from vqbench import list_recordings
from vqbench_datasets.download import RemoteFile
from vqbench_datasets.layout import Matches, NamedLayout


@dataclass(frozen=True)
class Fsdd(NamedLayout):
    """Spoken digits, joined into longer test segments. By name alone, 12 MB is downloaded."""

    name = "fsdd"
    pattern = r"\d_(?P<speaker>[a-z]+)_\d+\.\w+"
    remote_files = (
        RemoteFile(
            "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/v1.0.9.tar.gz",
            "sha256:8bc44cde129d505cbbb6b365c09f80c663f2aa77578afc634e6141a2f87100c0",
        ),
    )
    credit = "Free Spoken Digit Dataset, https://github.com/Jakobovski/free-spoken-digit-dataset"

    def recognises(self, path: Path) -> bool:
        """Require one directory: several are more likely one for each speaker."""
        if not super().recognises(path):
            return False
        return len({audio_path.parent for audio_path in list_recordings(path)[0]}) == 1

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        return dict.fromkeys(["george", "jackson", "nicolas", "theo", "yweweler"], "M")
