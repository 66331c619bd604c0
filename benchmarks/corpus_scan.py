"""Measure the CPU time and peak memory of preparing a corpus, with an empty and a warm cache.

Usage: python benchmarks/corpus_scan.py SPEECH_DIRECTORY [SCALE]

The directory has one subdirectory for each speaker. A SCALE above 1 adds speakers by changing the
speed of each recording, which gives a larger corpus without duplicates.
"""

import os
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from vqbench import Clip, Corpus, audio_files, read_audio, resample
from vqbench.corpus.design import design

SPEED_STEP = 0.03


def write_speed_variants(clips: list[Clip], scale: int, output_directory: Path) -> list[Clip]:
    """Write `scale` - 1 copies of each clip, alternately slower and faster."""
    variants = []
    for clip in clips if scale > 1 else ():
        audio, rate = read_audio(clip.path)
        for index in range(1, scale):
            speed_factor = 1 + SPEED_STEP * ((index + 1) // 2) * (-1) ** index
            speaker = f"{clip.speaker}-{index}"
            path = output_directory / speaker / f"{clip.path.stem}.flac"
            path.parent.mkdir(exist_ok=True)
            soundfile.write(
                path, resample(audio, rate, round(rate * speed_factor)).clip(-1, 1), rate
            )
            variants.append(Clip(path, speaker))
    return variants


def main() -> None:
    speech_directory = Path(sys.argv[1]).absolute()
    scale = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    clips = [Clip(path, path.parent.name) for path in audio_files(speech_directory)]
    with TemporaryDirectory() as directory:
        os.environ["VQBENCH_CACHE"] = str(Path(directory, "cache"))
        clips += write_speed_variants(clips, scale, Path(directory))
        for cache_state in ("empty", "warm"):
            start_seconds = time.process_time()
            result = design(Corpus("speech", clips), mixtures=10, skip_bad=True)
            cpu_seconds = time.process_time() - start_seconds
            peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            duplicate_count = len(result.record()["corpus"]["duplicates"])
            print(
                f"{len(clips)} files, {cache_state} cache: {cpu_seconds:.2f} s, "
                f"{peak_megabytes:.0f} MB, {duplicate_count} duplicates"
            )


if __name__ == "__main__":
    main()
