"""A method with the models that a user gave: which of them are active, and their separation."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from threadpoolctl import threadpool_limits

from vqbench.arrays import Array, Model
from vqbench.audio import resample
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.validation import Range, validate_value
from vqbench.errors import InputError, wrap_plugin_errors
from vqbench.methods.identification import can_identify, identify_speakers
from vqbench.methods.multi_source import build_rest_models, separate_sources, uses_one_versus_rest
from vqbench.protocols import Mixture, has_ordered_outputs
from vqbench.separation import chunking
from vqbench.separation.recording import Recording
from vqbench.separation.source_model import (
    MAX_SOURCES,
    SourceModel,
    require_blind_method,
    require_matching_models,
)


class Separator:
    """Separates recordings with `models`, of which `speaker_count` speakers' are active.

    By default every model is active. A noise's model always is.

    Raises:
        InputError: The models do not match each other, or `speaker_count`.
    """

    def __init__(
        self, models: Sequence[SourceModel], registry: Registry, speaker_count: int | None = None
    ) -> None:
        require_matching_models(models)
        self.models = models
        self.name, self.rate = models[0].name, models[0].rate
        self.method: Any = build_method(registry, models[0].method).method
        require_blind_method(self.name, self.method)
        self.noise_indices = [index for index, model in enumerate(models) if model.noise]
        self.speaker_indices = [index for index, model in enumerate(models) if not model.noise]
        self.speaker_count = len(self.speaker_indices)
        if speaker_count is not None:
            self.speaker_count = validate_value(
                "num_speakers", speaker_count, Annotated[int, Range(1)]
            )
        self.source_count = self.speaker_count + len(self.noise_indices)
        distinct_count = len({models[index].digest for index in self.speaker_indices})
        self.shared_model = distinct_count == 1 < len(self.speaker_indices)
        self._rest_models: dict[tuple[int, ...], list[Model] | None] = {}
        self._validate_counts(distinct_count)
        self._validate_joint_training()

    @property
    def identifies_speakers(self) -> bool:
        return self.speaker_count < len(self.speaker_indices)

    def select_models(self, recording: Recording) -> list[int]:
        """Return the indices of the models that are active in `recording`, in ascending order."""
        if not self.identifies_speakers:
            return list(range(len(self.models)))
        excerpt = resample(recording.read_excerpt(), recording.rate, self.rate)
        excerpt = np.pad(excerpt, (0, int(chunking.PADDING_SECONDS * self.rate)))
        with wrap_plugin_errors(self.name):
            candidate_indices = identify_speakers(
                self.method,
                Mixture(excerpt, self.rate, source_count=self.source_count),
                self._get_arrays(self.speaker_indices),
                self._get_arrays(self.noise_indices),
            )
        identified = [self.speaker_indices[index] for index in candidate_indices]
        return sorted(identified + self.noise_indices)

    def iterate_estimates(
        self, recording: Recording, model_indices: Sequence[int], thread_count: int
    ) -> Iterator[Array]:
        """Yield consecutive estimates (sources, samples), in the order of `model_indices`."""
        # Methods receive the speakers first. Jointly trained models keep their training order.
        method_order = tuple(model_indices)
        if not self.models[0].joint:
            method_order = tuple(sorted(model_indices, key=lambda index: self.models[index].noise))
        output_order = [method_order.index(index) for index in model_indices]
        rest_models = self._get_rest_models(method_order)
        separate_at_model_rate = partial(self._separate_audio, method_order, rest_models)

        def separate_chunk(chunk: Array) -> Array:
            if self.source_count == 1 or not np.ptp(chunk):
                return np.tile(chunk / self.source_count, (self.source_count, 1))
            return chunking.separate_resampled(
                separate_at_model_rate, self.rate, recording.rate, chunk
            )[output_order]

        with threadpool_limits(1):
            yield from chunking.separate_in_chunks(
                recording.iterate_blocks(chunking.CHUNK_SECONDS),
                chunking.OVERLAP_SECONDS * recording.rate,
                separate_chunk,
                thread_count,
                ordered=has_ordered_outputs(self.method, self.shared_model),
            )

    def _separate_audio(
        self, model_indices: Sequence[int], rest_models: list[Model] | None, audio: Array
    ) -> Array:
        mixture = Mixture(
            audio.copy(), self.rate, source_count=self.source_count, shared_model=self.shared_model
        )
        with wrap_plugin_errors(self.name):
            return separate_sources(
                self.method,
                mixture,
                self._get_arrays(model_indices),
                speaker_count=self.speaker_count,
                rest_models=rest_models,
            ).estimates

    def _get_arrays(self, model_indices: Sequence[int]) -> list[Model]:
        return [self.models[index].arrays for index in model_indices]

    def _get_rest_models(self, model_indices: tuple[int, ...]) -> list[Model] | None:
        """Combine the models for one-versus-rest, once for all chunks and recordings."""
        if self.shared_model or not uses_one_versus_rest(self.method, self.source_count):
            return None
        if model_indices not in self._rest_models:
            with wrap_plugin_errors(self.name):
                self._rest_models[model_indices] = build_rest_models(
                    self.method, self._get_arrays(model_indices), self.source_count, self.rate
                )
        return self._rest_models[model_indices]

    def _validate_counts(self, distinct_speaker_count: int) -> None:
        candidate_count = len(self.speaker_indices)
        if len(self.models) < 2:
            raise InputError("Two models or more are needed, one a source. One may be given twice.")
        if self.speaker_count > candidate_count:
            raise InputError(
                f"--num-speakers is {self.speaker_count}, but only {candidate_count} models are of "
                "speakers. Give a model for each."
            )
        if self.source_count > MAX_SOURCES:
            raise InputError(
                f"{self.source_count} sources were requested; the maximum is {MAX_SOURCES}. Give "
                "--num-speakers to identify the active speakers among many models."
            )
        if distinct_speaker_count < candidate_count and (
            self.identifies_speakers or not self.shared_model
        ):
            raise InputError(
                "One model is given more than once. Give each speaker's model once, or the same "
                "model for every speaker in the mixture."
            )
        if self.identifies_speakers and not can_identify(self.method):
            raise InputError(
                f"{self.name} has no rank_models, so it cannot identify {self.speaker_count} "
                f"speakers among {candidate_count}. Give only the active speakers' models."
            )

    def _validate_joint_training(self) -> None:
        if not (first := next((model.joint for model in self.models if model.joint), None)):
            return
        positions = [
            (model.joint.training_id, model.joint.source_index) if model.joint else None
            for model in self.models
        ]
        expected_positions = [(first.training_id, index) for index in range(first.source_count)]
        if positions != expected_positions or self.identifies_speakers:
            raise InputError(
                f"{self.name} is trained jointly, so it needs all {first.source_count} models of "
                "one training, in the order in which they were trained."
            )
