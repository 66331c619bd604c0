"""A trained model of one source, and its file format."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from vqbench import tags
from vqbench.arrays import Model
from vqbench.codebooks.combination import build_method
from vqbench.codebooks.migration import upgrade_model
from vqbench.codebooks.names import format_combination_name
from vqbench.components.kinds import SLOTS
from vqbench.components.objects import register_component
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec
from vqbench.errors import InputError
from vqbench.files import require_writable, write_atomically
from vqbench.separation.arguments import PathLike, convert_to_paths, ensure_list

FORMAT_VERSION = 2
MAX_SOURCES = 8


@dataclass(frozen=True)
class JointPosition:
    """A model's position among the models that one call of `fit_joint` returned."""

    training_id: str
    source_index: int
    source_count: int


@dataclass(frozen=True)
class SourceModel:
    """What `train` returns and `separate` accepts: one source's model, with its method."""

    method: Spec
    """The method with every parameter stated, so that later defaults cannot change its meaning."""
    rate: int
    """The sample rate that the method works at, in Hz."""
    arrays: Model = field(repr=False)
    seconds: float = 0
    """The duration of the training audio."""
    noise: bool = False
    """Whether the source is a noise, which is never a candidate in speaker identification."""
    joint: JointPosition | None = None
    format_version: int = FORMAT_VERSION
    path: Path | None = field(default=None, compare=False)
    """The file that the model was loaded from."""
    component: Any = field(default=None, repr=False, compare=False)
    """The method object that was given to `train` in place of a name. It is not saved."""

    @property
    def name(self) -> str:
        """The method's registered name, or a combination's slots, without parameters."""
        slot_names = {
            slot: text.partition("[")[0]
            for slot, text in self.method.parameters.items()
            if slot in SLOTS
        }
        return self.method.name or format_combination_name(slot_names)

    @cached_property
    def digest(self) -> str:
        """Identifies the model, whatever file or object it came from."""
        hasher = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            hasher.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
        return hasher.hexdigest()[:32]

    def save(self, path: PathLike) -> None:
        """Write the model atomically. Raises `InputError` if `path` is any other kind of file."""
        header = {
            "format_version": self.format_version,
            "vqbench": version("vqbench"),
            "method": self.method.name,
            "parameters": self.method.parameters,
            "rate": self.rate,
            "seconds": self.seconds,
            "noise": self.noise,
            "joint": self.joint and asdict(self.joint),
            "arrays": sorted(self.arrays),
        }
        arrays: dict[str, Any] = {f"model.{name}": array for name, array in self.arrays.items()}
        with write_atomically(validate_output_path(path)) as temporary_path:
            np.savez(temporary_path, header=json.dumps(header), **arrays)

    @classmethod
    def load(cls, path: PathLike) -> "SourceModel":
        """Read a model file of any format, as stored. Raises `InputError` for any other file."""
        with _open_model_file(Path(path)) as (header, archive):
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {header['format_version']}, and this vqbench reads "
                    f"up to format {FORMAT_VERSION}. Upgrade vqbench."
                )
            return cls(
                Spec(header["method"], dict(header["parameters"])),
                int(header["rate"]),
                {name: archive[f"model.{name}"] for name in header["arrays"]},
                header["seconds"],
                noise=header.get("noise", False),
                joint=JointPosition(**header["joint"]) if header.get("joint") else None,
                format_version=header["format_version"],
                path=Path(path),
            )

    def upgrade_format(self, registry: Registry) -> "SourceModel":
        """Return the model in the current format. `registry` must provide its method."""
        if self.format_version == FORMAT_VERSION:
            return self
        method, arrays = upgrade_model(registry, self.method, self.arrays)
        method = build_method(registry, method).expand_spec(method)
        return replace(self, method=method, arrays=arrays, format_version=FORMAT_VERSION)


@contextmanager
def _open_model_file(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield the header and the archive. Any fault in reading either becomes an `InputError`."""
    if not path.is_file():
        raise InputError(
            f"The model {path} {'is not a file' if path.exists() else 'does not exist'}."
        )
    try:
        with path.open("rb") as file, np.load(file) as archive:
            header = json.loads(str(archive["header"]))
            header["format_version"] = int(header["format_version"])
            yield header, archive
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a vqbench model, or is damaged.") from error


def is_model_file(path: Path) -> bool:
    """Return whether vqbench wrote `path` as a model, in any format."""
    try:
        with _open_model_file(path) as (header, _):
            return {"vqbench", "method", "arrays"} <= header.keys()
    except InputError:
        return False


def validate_output_path(path: PathLike) -> Path:
    """Return `path` if a model may be written there. Otherwise raise `InputError`."""
    path = Path(path)
    if path.suffix != ".npz" or path.is_dir():
        raise InputError(f"A model is saved as a file whose name ends in .npz, not as {path}.")
    require_writable(path.parent)
    if path.exists() and not is_model_file(path):
        raise InputError(f"{path} exists and is not a vqbench model. Choose another --out.")
    return path


def save_method_model(
    path: PathLike,
    registry: Registry,
    spec: Spec,
    arrays: Model,
    *,
    rate: int,
    seconds: float,
    noise: bool = False,
    joint: JointPosition | None = None,
) -> None:
    """Save the `arrays` that an experiment trained with the method `spec`, for `separate`.

    Raises `InputError` for an oracle method, or if `path` is a file other than a model.
    """
    instance = build_method(registry, spec)
    require_blind_method(str(spec), instance.method)
    SourceModel(instance.expand_spec(spec), rate, arrays, seconds, noise, joint).save(path)


def require_blind_method(name: str, method: object) -> None:
    """Raise `InputError` if the method is an oracle, which cannot separate a recording."""
    if oracle_inputs := sorted(tags.get_needed_tags(method) & tags.ORACLE):
        raise InputError(
            f"method='{name}' requires the oracle input '{oracle_inputs[0]}', which only "
            "`vqbench run` provides."
        )


def load_models(models: Any, registry: Registry, method: Any = None) -> list[SourceModel]:
    """Return `models`, which are paths or `SourceModel`s, in the current format.

    A method object, given as `method` or to `train`, is added to `registry`.
    """
    requirement = "A model must be a path, or what vqbench.train returns"
    loaded_models = [
        model
        if isinstance(model, SourceModel)
        else SourceModel.load(convert_to_paths([model], requirement)[0])
        for model in ensure_list(models)
    ]
    if not loaded_models:
        raise InputError("At least one model is needed.")
    for component in (method, *(model.component for model in loaded_models)):
        if component is not None:
            register_component(registry, "method", component)
            break
    return [model.upgrade_format(registry) for model in loaded_models]


def require_matching_models(models: Sequence[SourceModel]) -> None:
    """Raise `InputError` if the models differ in method, rate or any parameter but the size."""
    first_settings, *other_settings = (
        {"method": model.name, "rate": str(model.rate)} | model.method.parameters
        for model in models
    )
    for model_number, settings in enumerate(other_settings, 2):
        for key in first_settings | settings:
            if key != "codebook_size" and first_settings.get(key) != settings.get(key):
                raise InputError(
                    f"The models do not match: {key} is {first_settings.get(key)} in model 1 and "
                    f"{settings.get(key)} in model {model_number}. Train them with equal settings."
                )
