"""Three synthesised speakers in the package, so that a first run needs no download."""

from dataclasses import dataclass, replace
from pathlib import Path

from vqbench import Corpus
from vqbench_datasets.directory import SpeakerDirectories

SPEECH_DIRECTORY = Path(__file__).parent / "speech"
CREDIT = (
    "Synthesised with Piper from the voices en_US-ljspeech-medium, en_US-john-medium and "
    "en_GB-cori-high, which Bryce Beattie trained on public-domain LibriVox recordings "
    "(the first on the LJ Speech Dataset of Keith Ito and Linda Johnson)."
)


@dataclass(frozen=True)
class Demo:
    """Three synthesised speakers reading six-word commands: for testing, not for results."""

    def load(self, path: Path | None) -> Corpus:
        return replace(
            SpeakerDirectories().load(path or SPEECH_DIRECTORY),
            name="demo",
            synthesised=True,
            credit=CREDIT,
        )
