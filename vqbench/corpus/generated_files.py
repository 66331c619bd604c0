"""Telling the audio that vqbench wrote from the recordings beside it.

Results hold clean test audio, which would be trained on if it were taken for a speaker's.
"""

import re
from contextlib import suppress
from pathlib import Path

from vqbench.audio import audio_files, read_comment
from vqbench.errors import InputError

EXPORT_HEADER = "# Export of "
"""How an export's experiment.toml begins."""
SEPARATED_COMMENT = "Separated by vqbench"
"""In each WAV file that `separate` writes."""

# Names that end in a digest, so they are known even when the rest of the results is gone.
_MIXTURE = r"_-?[\d.]+dB_[0-9a-f]{6}\.wav"
_RUN = re.compile(
    r"/examples/[^/]+-[0-9a-f]{12}-(mix|s1|s2)\.wav$"
    rf"|/audio/(.+/)?(mix|s1|s2)/[^/]+{_MIXTURE}$"
    rf"|/(mix|s1|s2)/[^/]+_\d{{3,}}{_MIXTURE}$"
)
_EXPORT = re.compile(rf"(.*)/(train/(noise/)?[^/]+/\d{{5,}}\.wav|mix/[^/]+{_MIXTURE})")
_EXPORT_OPENINGS = {
    "experiment.toml": EXPORT_HEADER.encode(),
    "mixtures.csv": b"mixture,ssr_db,train_s1",
}
_SEPARATED = re.compile(r"/s[12]/.*\.wav$")


def list_recordings(root: Path) -> tuple[list[Path], list[str]]:
    """The audio files below `root` that vqbench did not write, and a note on any that it did."""
    files = audio_files(root)
    own = {file for file in files if is_generated_file(file, root)}
    if not own:
        return files, []
    if len(own) == len(files):
        raise InputError(f"{root} holds only audio that vqbench wrote. Give the recordings.")
    places = ", ".join(sorted({file.relative_to(root).parts[0] for file in own}))
    note = f"Left out, as vqbench's own output: {len(own)} files in {places}."
    return [file for file in files if file not in own], [note]


def is_generated_file(file: Path, root: Path) -> bool:
    """Whether `run`, `export` or `separate` wrote the file, with an --out at or below `root`."""
    name = "/" + "/".join(file.parts[len(root.parts) :])
    if _RUN.search(name):
        return True
    if (match := _EXPORT.fullmatch(name)) and _is_export(root / match[1].lstrip("/")):
        return True
    return bool(_SEPARATED.search(name)) and read_comment(file) == SEPARATED_COMMENT


def _is_export(folder: Path) -> bool:
    for name, opening in _EXPORT_OPENINGS.items():
        with suppress(OSError), (folder / name).open("rb") as file:
            if file.read(len(opening)) == opening:
                return True
    return False
