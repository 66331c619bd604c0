"""Conversion of models that were stored in format 1."""

from vqbench.arrays import Model
from vqbench.codebooks.combination import Combination
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec
from vqbench.protocols import UpgradesModels


def upgrade_model(registry: Registry, spec: Spec, arrays: Model) -> tuple[Spec, Model]:
    """Return the current spec and arrays of a format-1 model. Its method does the conversion.

    Raises:
        InputError: `spec` names a method that is not registered.
    """
    factory: object = registry.get_entry("method", spec.name).factory if spec.name else Combination
    if not isinstance(factory, UpgradesModels):
        return spec, arrays
    parameters, arrays = factory.upgrade_model(spec.parameters, arrays)
    return Spec(spec.name, parameters), arrays
