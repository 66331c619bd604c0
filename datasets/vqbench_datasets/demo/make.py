"""Synthesise the demo corpus.

pip install piper-tts huggingface_hub
python -m vqbench_datasets.demo.make DIRECTORY
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from vqbench import resample

RATE = 8000
SECONDS_PER_SPEAKER = 150
SPEAKERS = {  # (sex, Piper model)
    "cori": ("F", "en/en_GB/cori/high/en_GB-cori-high.onnx"),
    "john": ("M", "en/en_US/john/medium/en_US-john-medium.onnx"),
    "ljspeech": ("F", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
# The GRID corpus's grammar, less the letter A, which the synthesiser reads as the article.
GRAMMAR = (
    ["bin", "lay", "place", "set"],
    ["blue", "green", "red", "white"],
    ["at", "by", "in", "with"],
    list("BCDEFGHIJKLMNOPQRSTUVXYZ"),
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    ["again", "now", "please", "soon"],
)


def generate_sentences() -> Iterator[tuple[str, ...]]:
    """Yield distinct sentences in a seeded order, so that no two speakers share one."""
    generator, used_sentences = random.Random(0), set()
    while True:
        if (words := tuple(map(generator.choice, GRAMMAR))) not in used_sentences:
            used_sentences.add(words)
            yield words


def load_synthesiser(model: str) -> Any:
    import onnxruntime  # type: ignore[import-untyped, import-not-found, unused-ignore]
    from huggingface_hub import hf_hub_download
    from piper import PiperConfig, PiperVoice

    weights, config = (
        hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in ("", ".json")
    )
    onnxruntime.set_seed(0)  # The models sample their prosody randomly.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return PiperVoice(
        session=onnxruntime.InferenceSession(weights, options),
        config=PiperConfig.from_dict(json.loads(Path(config).read_text(encoding="utf-8"))),
    )


def synthesise_corpus(directory: Path) -> None:
    sentences = generate_sentences()
    for speaker, (_, model) in SPEAKERS.items():
        (directory / speaker).mkdir(parents=True)
        synthesiser, seconds = load_synthesiser(model), 0.0
        while seconds < SECONDS_PER_SPEAKER:
            words = next(sentences)
            (chunk,) = synthesiser.synthesize(" ".join(words) + ".")
            audio = resample(chunk.audio_float_array, chunk.sample_rate, RATE)
            path = directory / speaker / f"{'-'.join(words).lower()}.flac"
            soundfile.write(path, 0.5 * audio / np.abs(audio).max(), RATE, subtype="PCM_16")
            seconds += len(audio) / RATE
    rows = "".join(f"{speaker},{sex}\n" for speaker, (sex, _) in SPEAKERS.items())
    (directory / "speakers.csv").write_text(f"speaker,sex\n{rows}", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Synthesise the demo corpus.")
    parser.add_argument("directory", type=Path, help="a new directory")
    synthesise_corpus(parser.parse_args().directory)
