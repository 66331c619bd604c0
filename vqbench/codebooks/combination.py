"""Building a method from the names of its components."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

from vqbench import tags
from vqbench.arrays import Model
from vqbench.codebooks.chain import AdaptsModels, DecoderChain, get_links
from vqbench.codebooks.codebook import MAX_CODEBOOK_SIZE
from vqbench.codebooks.feature import Feature
from vqbench.codebooks.method import CodebookMethod
from vqbench.codebooks.protocols import RefiningDecoder
from vqbench.codebooks.training import COARSE_VECTORS, affects_training, count_codevectors
from vqbench.components.kinds import SLOTS
from vqbench.components.parameters import (
    construct_component,
    get_parameters,
    serialise_parameters,
)
from vqbench.components.registry import Registry
from vqbench.components.spec import CHAIN_SEPARATOR, Spec, parse_spec, split_outside_brackets
from vqbench.components.validation import Range
from vqbench.defaults import get_fallback
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.protocols import Gain

DEFAULT_CODEBOOK_SIZE = get_fallback("codebook_size")
CodebookSize = Annotated[int, Range(1, MAX_CODEBOOK_SIZE)]


@dataclass(frozen=True)
class Combination:
    """A choice of components. A subclass with other defaults is a named method.

    Each slot is `NAME` or `NAME[key=value]`, and `decoder` may be a chain such as `a+b[key=value]`.
    An empty decoder or reconstruction selects the feature's default. A parameter that is not a
    field of this class goes to every component that has it.
    """

    feature: str
    trainer: str = get_fallback("trainer")
    mixing: str = get_fallback("mixing")
    distance: str = get_fallback("distance")
    decoder: str = ""
    reconstruction: str = ""
    codebook_size: CodebookSize = DEFAULT_CODEBOOK_SIZE
    gain: Gain = "estimate"

    @classmethod
    def upgrade_model(
        cls, parameters: dict[str, str], arrays: Model
    ) -> tuple[dict[str, str], Model]:
        """Convert a model of format 1, which stores the coarse codebook as `sketch`."""
        return parameters, {
            COARSE_VECTORS if name == "sketch" else name: array for name, array in arrays.items()
        }


class NamedComponent(NamedTuple):
    """A component instance, with its kind and the spec that it was built from."""

    kind: str
    spec: Spec
    instance: Any


@dataclass(frozen=True)
class MethodInstance:
    """A method, and the components that it was built from.

    Attributes:
        method: The object with `separate`.
        declaration: What the registered factory returned: the method, or a `Combination`.
        components: The components that affect the result, with one element per link of a chain.
    """

    method: Any
    declaration: Any
    components: list[NamedComponent] = field(default_factory=list)

    @property
    def slots(self) -> dict[str, Spec]:
        """The spec of each slot that affects the result."""
        return _group_by_slot([(kind, spec) for kind, spec, _ in self.components])

    @property
    def parts(self) -> dict[str, Any]:
        """The instance in each of `slots`."""
        return {slot: getattr(self.method, slot) for slot in self.slots}

    @property
    def unmet_needs(self) -> list[str]:
        """The reasons for which the components are incompatible."""
        if not self.components:
            return tags.find_unmet_needs(
                {"it": tags.get_needed_tags(self.method)}, tags.get_provided_tags(self.method)
            )
        needs_by_label = {}
        for kind, spec, instance in self.components:
            needs = tags.get_needed_tags(instance)
            if kind == "reconstruction" and tags.MAGNITUDE in needs:
                # A mask receives STFT magnitudes, whatever the feature's own values are.
                needs = needs - {tags.MAGNITUDE} | {tags.SPECTRAL}
            needs_by_label[f"{kind} {spec.name}"] = needs
        provided = set().union(*(tags.get_provided_tags(part.instance) for part in self.components))
        return tags.find_unmet_needs(needs_by_label, provided)

    @property
    def codevector_count(self) -> int | None:
        """The true size of the codebook, over all stages; None if the method has no codebook."""
        if isinstance(self.method, CodebookMethod):
            return count_codevectors(self.method.trainer, self.method.codebook_size)
        return getattr(self.method, "codebook_size", None)

    def expand_spec(self, spec: Spec) -> Spec:
        """Return `spec` with every parameter explicit, so that later defaults cannot alter it."""
        slots = _group_by_slot(
            [
                (kind, Spec(part_spec.name, serialise_parameters(part) | part_spec.parameters))
                for kind, part_spec, part in self.components
            ]
        )
        explicit = {} if slots else spec.parameters
        slot_texts = {slot: str(slot_spec) for slot, slot_spec in slots.items()}
        return Spec(spec.name, explicit | serialise_parameters(self.declaration) | slot_texts)


def resolve_slot_spec(registry: Registry, slot: str, spec: Spec) -> Spec:
    """Return `spec` with the registered spelling of its name, or of each name in its chain."""
    return _join_links(_split_links(registry, slot, spec))


def build_slot_component(registry: Registry, slot: str, spec: Spec) -> Any:
    """Construct the component, or the chain of decoders, that `spec` names for `slot`."""
    link_specs = _split_links(registry, slot, spec)
    links = [registry.build(slot, link_spec) for link_spec in link_specs]
    if slot == "feature" and not isinstance(links[0], Feature):
        raise InputError(f"The feature {spec.name} must extend vqbench.Feature or SpectralFeature.")
    for link_spec, link in zip(link_specs[1:], links[1:], strict=True):
        if not isinstance(link, RefiningDecoder | AdaptsModels):
            raise InputError(
                f"In '{spec}', {link_spec.name} has no method `refine`, so it can only be first."
            )
    return links[0] if len(links) == 1 else DecoderChain(tuple(links))


def build_method(registry: Registry, spec: Spec) -> MethodInstance:
    """Construct a method. A spec without a name is a `Combination`, with slots as parameters.

    Raises:
        InputError: A name or a parameter is unknown, or a value is out of range.
    """
    factory = registry.get_entry("method", spec.name).factory if spec.name else Combination
    if not (isinstance(factory, type) and issubclass(factory, Combination)):
        method = construct_component(factory, spec)
        return MethodInstance(method, method)

    own_names = set(get_parameters(factory))
    own_parameters = {key: value for key, value in spec.parameters.items() if key in own_names}
    forwarded = {key: value for key, value in spec.parameters.items() if key not in own_names}
    combination = construct_component(factory, replace(spec, parameters=own_parameters))
    instances: dict[str, Any] = {}
    known_names, components = set(own_names), []
    for slot in SLOTS:
        text = getattr(combination, slot) or getattr(instances.get("feature"), slot, "")
        link_specs = []
        for link in _split_links(registry, slot, parse_spec(text or get_fallback(slot))):
            accepted_names = get_parameters(registry.get_entry(slot, link.name).factory).keys()
            known_names |= accepted_names
            accepted = {key: value for key, value in forwarded.items() if key in accepted_names}
            link_specs.append(Spec(link.name, link.parameters | accepted))
        instances[slot] = build_slot_component(registry, slot, _join_links(link_specs))
        for link, instance in zip(link_specs, get_links(instances[slot]), strict=True):
            components.append(NamedComponent(slot, link, instance))
    if unknown_names := sorted(forwarded.keys() - known_names):
        raise make_unknown_name_error(f"parameter of {spec.name},", unknown_names[0], known_names)

    method = CodebookMethod(
        **instances, codebook_size=combination.codebook_size, gain=combination.gain
    )
    _validate_size(method, components)
    if not method.uses_search:
        unused_slots = {"mixing"} if affects_training(method.distance) else {"mixing", "distance"}
        components = [part for part in components if part.kind not in unused_slots]
    return MethodInstance(method, combination, components)


def _validate_size(method: CodebookMethod, components: list[NamedComponent]) -> None:
    size = method.codebook_size
    count = count_codevectors(method.trainer, size)
    # The entries of a split codebook are not cells, so only `size` is limited there.
    cell_count = size if tags.CARRIED in tags.get_needed_tags(method.trainer) else count
    if cell_count > MAX_CODEBOOK_SIZE:
        raise InputError(
            f"The size over all of the trainer's stages must be at most {MAX_CODEBOOK_SIZE}, "
            f"not {cell_count}. Lower codebook_size={size}, or the number of stages."
        )
    for kind, spec, instance in components:
        # `LimitsCodebookSize`, without the slow protocol check: a grid builds thousands of these.
        if cell_count > getattr(instance, "max_codebook_size", cell_count):
            raise InputError(
                f"The {kind} {spec.name} supports a codebook size from 1 to "
                f"{instance.max_codebook_size}, not {cell_count}. Lower codebook_size={size}."
            )


def _split_links(registry: Registry, slot: str, spec: Spec) -> list[Spec]:
    links = [spec]
    if slot == "decoder" and spec.name not in registry.entries[slot]:
        link_texts = split_outside_brackets(str(spec), CHAIN_SEPARATOR)
        links = list(spec.links or map(parse_spec, link_texts)) or links
        links[-1] = replace(links[-1], swept=links[-1].swept or spec.swept)
    return [replace(link, name=registry.get_entry(slot, link.name).name) for link in links]


def _join_links(links: list[Spec]) -> Spec:
    if len(links) == 1:
        return links[0]
    return Spec(CHAIN_SEPARATOR.join(map(str, links)), links=tuple(links))


def _group_by_slot(specs: list[tuple[str, Spec]]) -> dict[str, Spec]:
    slots = dict.fromkeys(slot for slot, _ in specs)
    return {slot: _join_links([spec for kind, spec in specs if kind == slot]) for slot in slots}
