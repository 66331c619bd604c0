"""Training models of users' own sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeAlias

from vqbench.arrays import Array, Model
from vqbench.codebooks.combination import MethodInstance, build_method
from vqbench.codebooks.names import parse_combination_name
from vqbench.components.objects import register_component
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec, parse_spec
from vqbench.components.validation import Range, validate_value
from vqbench.corpus.training_audio import load_training_audio
from vqbench.defaults import get_fallback, load_defaults
from vqbench.errors import InputError, wrap_plugin_errors
from vqbench.files import compute_digest
from vqbench.methods import invocation
from vqbench.protocols import Training, get_max_sources
from vqbench.separation.arguments import PathLike, convert_to_paths, ensure_list
from vqbench.separation.source_model import (
    MAX_SOURCES,
    JointPosition,
    SourceModel,
    require_blind_method,
    validate_output_path,
)

DEFAULT_METHOD = get_fallback("method")
SourceAudio: TypeAlias = PathLike | Array | Sequence[PathLike | Array]


def train(
    audio: SourceAudio,
    method: Any = DEFAULT_METHOD,
    out: PathLike | None = None,
    *,
    rate: int = load_defaults()["rate"],
    codebook_size: int | None = None,
    noise: bool = False,
    train_minutes: float = load_defaults()["train_minutes"],
    seed: int = 0,
    channel: int | None = None,
    plugin: Sequence[PathLike] = (),
) -> SourceModel:
    """Train the model of one source from its clean audio.

    Args:
        audio: Files, directories, or arrays that are already at `rate`. Audio in a directory that
            vqbench generated is excluded.
        method: A name as a leaderboard writes it, or a method object or class.
        out: The `.npz` file to write. It may replace an earlier model, and no other file.
        rate: The sample rate that the model works at, in Hz.
        codebook_size: The default is the method's, or a small one for a noise.
        noise: Whether the source is a noise instead of a speaker.
        train_minutes: The maximum duration of audio to use.
        seed: The seed of every random choice.
        channel: The channel to read from multichannel audio, counted from 1.
        plugin: Plugin files to load.

    Raises:
        InputError: The audio cannot be read or is too short, `out` is another kind of file, or the
            method is an oracle, is not trained, or is trained jointly.
        PluginError: The method raised an exception or broke its contract.
    """
    if out is not None:
        validate_output_path(out)
    trainer = _ModelTrainer.create(method, codebook_size, noise, plugin)
    if invocation.is_jointly_trained(trainer.instance.method):
        raise InputError(
            f"{trainer.name} trains all its sources together. Give each source with its own --out, "
            "as in `vqbench train A B --out a.npz --out b.npz`, or call vqbench.train_joint."
        )
    training = trainer.load_training(audio, rate, train_minutes, seed, channel, noise)
    with wrap_plugin_errors(trainer.name):
        model = trainer.create_model(
            invocation.fit_model(trainer.instance.method, training), training
        )
    if out is not None:
        model.save(out)
    return model


def train_joint(
    sources: Sequence[SourceAudio],
    method: Any,
    out: Sequence[PathLike] | None = None,
    *,
    rate: int = load_defaults()["rate"],
    codebook_size: int | None = None,
    noise: bool = False,
    train_minutes: float = load_defaults()["train_minutes"],
    seed: int = 0,
    channel: int | None = None,
    plugin: Sequence[PathLike] = (),
) -> list[SourceModel]:
    """Train a method that has `fit_joint` on all its `sources`, and return a model for each.

    `out` has one path for each source, and `noise` says that the last source is a noise. The other
    arguments and the exceptions are as for `train`. `separate` needs the models in this order.
    """
    sources = ensure_list(sources)
    paths = [] if out is None else convert_to_paths(out, "out must be paths")
    trainer = _ModelTrainer.create(method, codebook_size, False, plugin)
    if not invocation.is_jointly_trained(trainer.instance.method):
        raise InputError(f"{trainer.name} trains each source alone. Give one source and one --out.")
    max_sources = get_max_sources(trainer.instance.method) or MAX_SOURCES
    if not 2 <= len(sources) <= max_sources:
        raise InputError(
            f"{trainer.name} is trained on at least 2 and at most {max_sources} sources together, "
            f"not on {len(sources)}."
        )
    distinct_paths = {validate_output_path(path).resolve() for path in paths}
    if out is not None and not len(paths) == len(distinct_paths) == len(sources):
        raise InputError(f"Give a different --out for each of the {len(sources)} sources.")
    trainings = [
        trainer.load_training(
            audio, rate, train_minutes, seed, channel, noise and number == len(sources)
        )
        for number, audio in enumerate(sources, 1)
    ]
    with wrap_plugin_errors(trainer.name):
        joint_arrays = invocation.fit_joint_models(trainer.instance.method, trainings)
    models = list(map(trainer.create_model, joint_arrays, trainings))
    training_id = compute_digest([model.digest for model in models])
    models = [
        replace(model, joint=JointPosition(training_id, index, len(models)))
        for index, model in enumerate(models)
    ]
    for model, path in zip(models, paths, strict=False):
        model.save(path)
    return models


@dataclass(frozen=True)
class _ModelTrainer:
    """A method that has been checked to be blind and trainable."""

    name: str
    spec: Spec
    instance: MethodInstance
    component: Any
    """The caller's method object, or None for a name."""

    @classmethod
    def create(
        cls, method: Any, codebook_size: int | None, noise: bool, plugin: Sequence[PathLike]
    ) -> "_ModelTrainer":
        registry = Registry(ensure_list(plugin))
        name = register_component(registry, "method", method)
        spec = _parse_method_name(name)
        instance = build_method(registry, spec)
        if codebook_size is not None:
            size = str(validate_value("codebook_size", codebook_size, Annotated[int, Range(1)]))
            spec = Spec(spec.name, {"codebook_size": size} | spec.parameters)
        elif noise and hasattr(instance.method, "codebook_size"):
            size = str(load_defaults()["noise_codebook_size"])
            spec = Spec(spec.name, {"codebook_size": size} | spec.parameters)
        instance = build_method(registry, spec)
        if instance.unmet_needs:
            raise InputError(f"{name} cannot run: {'; '.join(instance.unmet_needs)}.")
        require_blind_method(name, instance.method)
        if not invocation.is_trainable(instance.method):
            raise InputError(f"{name} learns nothing, so it has no model to train.")
        component = None if isinstance(method, str) else method
        return cls(name, instance.expand_spec(spec), instance, component)

    def load_training(
        self,
        audio: SourceAudio,
        rate: int,
        train_minutes: float,
        seed: int,
        channel: int | None,
        noise: bool,
    ) -> Training:
        rate = validate_value("rate", rate, Annotated[int, Range(4000, 96000)])
        seed = validate_value("seed", seed, Annotated[int, Range(0)])
        minutes = validate_value("train_minutes", train_minutes, Annotated[float, Range(above=0)])
        utterances = load_training_audio(
            ensure_list(audio), rate=rate, train_minutes=minutes, seed=seed, channel=channel
        )
        training = Training.from_utterances(utterances, rate, seed, noise)
        seconds = _compute_seconds(training)
        invocation.require_training_audio(self.name, self.instance.method, "this source", seconds)
        return training

    def create_model(self, arrays: Model, training: Training) -> SourceModel:
        seconds = _compute_seconds(training)
        return SourceModel(
            self.spec, training.rate, arrays, seconds, training.noise, component=self.component
        )


def _compute_seconds(training: Training) -> float:
    return sum(map(len, training.utterances)) / training.rate


def _parse_method_name(text: str) -> Spec:
    """Parse a registered method's name, or a combination as a leaderboard writes it."""
    if not (combination := parse_combination_name(text)):
        return parse_spec(text)
    return Spec(
        "", combination.slots | parse_spec(f"combination{combination.parameters}").parameters
    )
