"""The word error rate of a pretrained speech recogniser."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from vqbench import Array, InputError, References, Unscorable, WeightedValue, resample
from vqbench_plugins import citations

INPUT_RMS = 0.05  # a typical level of recorded speech. It makes the score independent of scale
WHISPER_WINDOW_SECONDS = 30
# Speech has about 4 tokens a second. The limit ends a repetition loop on distorted audio.
MAX_TOKENS_PER_SECOND = 10
MIN_SECONDS = 0.1  # shorter audio is padded to fill a convolutional encoder's first frame


@dataclass(frozen=True)
class Wer:
    """Word errors over the transcript's words; `wer_clean` is the same for the clean source.

    `model` is the name of a Whisper or CTC model on the Hugging Face Hub, or a directory.
    `language` is the ISO 639-1 code of the speech.
    """

    columns: ClassVar = ("wer", "wer_clean")
    higher_is_better: ClassVar = False
    needs_transcripts: ClassVar = True
    any_length: ClassVar = True

    model: str = "openai/whisper-base"
    language: str = "en"

    @property
    def citation(self) -> str:
        """The paper of a model family that the name identifies."""
        papers = {"whisper": citations.WHISPER, "wav2vec2": citations.WAV2VEC2}
        return next((paper for name, paper in papers.items() if name in self.model.lower()), "")

    def unavailable(self) -> str | None:
        if all(find_spec(package) for package in ("jiwer", "torch", "transformers")):
            return None
        return "add it with `pip install jiwer torch transformers` (the extra `wer`)"

    def check_setup(self) -> None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (self._model_directory / "config.json").is_file():
            return
        try:
            if not isinstance(try_to_load_from_cache(self.model, "config.json"), str):
                hf_hub_download(self.model, "config.json")
        except Exception as error:
            raise InputError(
                f"wer[model={self.model}] is neither a directory with a config.json nor a model "
                f"that the Hugging Face Hub can supply ({type(error).__name__})."
            ) from error

    def __call__(self, references: References, source: int, estimate: Array) -> list[WeightedValue]:
        if source >= len(references.transcripts) or not references.transcripts[source]:
            raise Unscorable("the reference has no transcript")
        clean_error_rate = references.once(_score_clean_source, source, self)
        return [self.compute_error_rate(references, source, estimate), clean_error_rate]

    @property
    def _model_directory(self) -> Path:
        return Path(self.model).expanduser()

    def compute_error_rate(
        self, references: References, source: int, audio: Array
    ) -> WeightedValue:
        """Return the error rate of `audio`, (samples,), weighted by the transcript's word count."""
        import jiwer

        recogniser = self._get_recogniser()
        transcript = recogniser.normalise_text(references.transcripts[source] or "")
        if not (word_count := len(transcript.split())):
            raise Unscorable("the transcript has no words")
        hypothesis = recogniser.normalise_text(recogniser.transcribe_audio(audio, references.rate))
        return WeightedValue(float(jiwer.wer(transcript, hypothesis)), word_count)

    def _get_recogniser(self) -> "Recogniser":
        if not self._model_directory.is_dir():
            return load_recogniser(self.model, self.language)
        # Native code reads the weights. Opening them here records them as cache dependencies.
        model_files = sorted(path for path in self._model_directory.iterdir() if path.is_file())
        for path in model_files:
            path.open("rb").close()
        modification_times = tuple(path.stat().st_mtime_ns for path in model_files)
        return load_recogniser(str(self._model_directory), self.language, modification_times)


def _score_clean_source(references: References, source: int, score: Wer) -> WeightedValue:
    return score.compute_error_rate(references, source, references.sources[source])


@dataclass(frozen=True)
class Recogniser:
    """A transformers speech recognition pipeline, with the text normaliser for its language."""

    pipeline: Any
    language: str
    normalise_text: Callable[[str], str]

    def transcribe_audio(self, audio: Array, rate: int) -> str:
        """Return the text of `audio`, (samples,) at `rate` Hz. Silence has no words."""
        if not audio.any():
            return ""
        model_rate = self.pipeline.feature_extractor.sampling_rate
        audio = resample(audio * (INPUT_RMS / np.sqrt(np.mean(audio**2))), rate, model_rate)
        audio = np.pad(audio, (0, max(0, round(MIN_SECONDS * model_rate) - len(audio))))
        options = self._build_options(len(audio) / model_rate)
        return str(self.pipeline(audio.astype(np.float32), **options)["text"])

    def _build_options(self, seconds: float) -> dict[str, Any]:
        model = self.pipeline.model
        if model.config.model_type != "whisper":
            return {"chunk_length_s": 60} if seconds > 60 else {}
        token_limit = 10 + round(MAX_TOKENS_PER_SECOND * min(seconds, WHISPER_WINDOW_SECONDS))
        generation: dict[str, Any] = {"num_beams": 1, "max_new_tokens": token_limit}
        if getattr(model.generation_config, "is_multilingual", False):
            generation |= {"language": self.language, "task": "transcribe"}
        # Whisper advances through longer audio by its own timestamps.
        return {
            "generate_kwargs": generation,
            "return_timestamps": seconds > WHISPER_WINDOW_SECONDS,
        }


@cache
def load_recogniser(
    model: str, language: str, modification_times: tuple[int, ...] = ()
) -> Recogniser:
    """Load `model` once in each process, and again if its files' `modification_times` change."""
    import transformers
    from transformers.models.whisper import english_normalizer

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    pipeline = transformers.pipeline("automatic-speech-recognition", model=model, device="cpu")
    if language != "en":
        return Recogniser(pipeline, language, english_normalizer.BasicTextNormalizer())
    spellings = getattr(pipeline.tokenizer, "english_spelling_normalizer", None) or {}
    return Recogniser(pipeline, language, english_normalizer.EnglishTextNormalizer(spellings))
