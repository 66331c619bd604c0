"""Rebuild the speech and noise behind the published leaderboards from their public sources.

python -m vqbench_datasets.rebuild speech OUT [--source LibriSpeech/train-clean-5]
python -m vqbench_datasets.rebuild noise OUT --source blanket/data/resources/sounds
"""

import argparse
from pathlib import Path

import soundfile
import soxr

from vqbench import InputError
from vqbench_datasets.librispeech import MiniLibriSpeech

RATE = 8000
SPEAKERS = {
    **dict.fromkeys(["1088", "2416", "7859", "3947", "1898", "6272", "1970", "4680"], "F"),
    **dict.fromkeys(["7367", "460", "163", "118", "8629", "1867", "2136", "6848"], "M"),
}
SECONDS_PER_SPEAKER = 420
NOISES = ("birds", "boat", "city", "coffee-shop", "fireplace", "rain", "train", "waves", "wind")
SECONDS_PER_NOISE = 120


def rebuild_speech(output_directory: Path, source: Path | None) -> None:
    """Convert each speaker's utterances in name order, until SECONDS_PER_SPEAKER is reached."""
    clips = sorted(MiniLibriSpeech().load(source).clips, key=lambda clip: clip.path.name)
    if missing_speakers := set(SPEAKERS) - {clip.speaker for clip in clips}:
        raise InputError(
            f"{source} is not train-clean-5: it lacks {', '.join(sorted(missing_speakers))}."
        )
    seconds = dict.fromkeys(SPEAKERS, 0.0)
    for clip in clips:
        if seconds.get(clip.speaker, SECONDS_PER_SPEAKER) < SECONDS_PER_SPEAKER:
            seconds[clip.speaker] += _convert_file(clip.path, output_directory / clip.speaker, None)
    rows = "".join(f"{speaker},{sex}\n" for speaker, sex in SPEAKERS.items())
    (output_directory / "speakers.csv").write_text(f"speaker,sex\n{rows}", encoding="utf-8")


def rebuild_noise(output_directory: Path, source: Path | None) -> None:
    """Convert the first SECONDS_PER_NOISE of each of NOISES in the directory `source`."""
    if source is None:
        raise InputError("Give Blanket's data/resources/sounds directory as --source.")
    for name in NOISES:
        _convert_file(source / f"{name}.ogg", output_directory, SECONDS_PER_NOISE)


def _convert_file(path: Path, directory: Path, max_seconds: int | None) -> float:
    """Write `path` to `directory` as mono FLAC at RATE, and return its duration in seconds."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    # The noises are true stereo, which read_audio refuses to average.
    channels, rate = soundfile.read(path, always_2d=True)
    audio = channels[: max_seconds and max_seconds * rate].mean(axis=1)
    directory.mkdir(parents=True, exist_ok=True)
    converted = soxr.resample(audio, rate, RATE, quality="VHQ")
    soundfile.write(directory / f"{path.stem}.flac", converted, RATE, subtype="PCM_16")
    return float(len(audio) / rate)


def main() -> None:
    builders = {"speech": rebuild_speech, "noise": rebuild_noise}
    parser = argparse.ArgumentParser(description="Rebuild a published leaderboard's audio.")
    parser.add_argument("kind", choices=builders)
    parser.add_argument("output_directory", type=Path, help="a new directory")
    parser.add_argument("--source", type=Path, help="for speech, the default is to download it")
    options = parser.parse_args()
    if options.output_directory.exists():
        parser.error(f"{options.output_directory} already exists.")
    try:
        builders[options.kind](
            options.output_directory, options.source and options.source.absolute()
        )
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
