"""Ten times the corpus, ten times the mixtures, and an hour of 44.1 kHz stereo to separate."""

import numpy as np
import soundfile
from harness import RATE, USAGE_COLUMNS, print_header, print_row

import vqbench

RUN_OPTIONS = (
    *("--method", "radfar-log-spectrum", "--codebook-size", 64, "--score", "si-sdr,bss-eval"),
    *("--scenario", "dependent,independent", "--jobs", 1),
)


def main(context):
    factor = 2 if context.quick else 10
    write_large_corpus(context, factor)
    print_header("Job", *USAGE_COLUMNS)
    runs = {
        "the corpus": [context.corpus],
        f"{factor} times the speakers": ["large"],
        f"{factor} times the mixtures": [context.corpus, "--mixtures", 3 * factor],
    }
    for index, (label, arguments) in enumerate(runs.items()):
        options = *arguments, *RUN_OPTIONS, "--out", f"scale-{index}"
        options += ("--train-minutes", 0.5) if context.quick else ()
        print_row(label, *context.run_command("run", *options, cache_name=f"scale-cache-{index}"))

    trainings, sources = context.split_pair()
    for name, training in zip("ab", trainings, strict=True):
        model_path = context.temporary_directory / f"scale-{name}.npz"
        vqbench.train(training.utterances, "factorial-hmm", out=model_path)
    one_minute = vqbench.resample(sources.sum(axis=0)[: 60 * RATE] / 30, RATE, 44100)
    for minutes in (1,) if context.quick else (6, 60):
        with soundfile.SoundFile(context.temporary_directory / "long.wav", "w", 44100, 2) as file:
            for _ in range(minutes):
                file.write(np.c_[one_minute, one_minute])
        usage = context.run_command(
            *("separate", "long.wav", "--model", "scale-a.npz,scale-b.npz"),
            *("--jobs", 1, "--out", f"separated-{minutes}"),
        )
        print_row(f"separate, {minutes} min", *usage)


def write_large_corpus(context, copy_count):
    """Write copies of every speaker, each at another speed, so that they are not duplicates."""
    for copy_index in range(copy_count):
        for speaker_directory in context.speaker_directories:
            name = f"{speaker_directory.name}-{copy_index}"
            (output_directory := context.temporary_directory / "large" / name).mkdir(parents=True)
            for path in vqbench.audio_files(speaker_directory):
                audio = vqbench.read_audio(path, RATE)[0]
                audio = vqbench.resample(audio, RATE, 7280 + 160 * copy_index)
                soundfile.write(output_directory / f"{path.stem}.wav", 0.7 * audio, RATE)
