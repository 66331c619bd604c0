"""The methods of an experiment: named methods, the grid of combinations, and the skipped ones."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod

from vqbench import tags
from vqbench.codebooks.codebook import validate_codebook_size
from vqbench.codebooks.combination import (
    Combination,
    MethodInstance,
    build_method,
    build_slot_component,
    resolve_slot_spec,
)
from vqbench.codebooks.names import (
    REQUIRED_SLOT_COUNT,
    format_combination_name,
    parse_combination_name,
)
from vqbench.components.kinds import SLOTS
from vqbench.components.parameters import get_parameters
from vqbench.components.registry import BUILT_IN_OWNER, Registry
from vqbench.components.spec import Spec, expand_sweep, format_parameters
from vqbench.config import Experiment
from vqbench.defaults import get_fallback, load_defaults
from vqbench.errors import InputError

logger = logging.getLogger(__name__)

MAX_COMBINATIONS = 50_000
MAX_METHODS = 2000
SIZE_PARAMETER = "codebook_size"
BRUTE_FORCE_CODEBOOK_SIZE = 64  # A search without a fast kernel takes seconds at this size.
MAX_LISTED_REASONS = 5


@dataclass(frozen=True)
class MethodEntry:
    """One method of an experiment. A worker rebuilds `instance` from `spec`."""

    name: str
    family: str
    """The name without its swept parameters."""
    swept: dict[str, str]
    spec: Spec
    instance: MethodInstance


@dataclass
class MethodGrid:
    entries: dict[str, MethodEntry] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each combination that is incompatible or that runs only on request."""
    broken: dict[str, str] = field(default_factory=dict)
    """The error of each component that no flag named and whose construction failed."""
    notes: list[str] = field(default_factory=list)


def expand_method_grid(experiment: Experiment, registry: Registry, corpus: str) -> MethodGrid:
    """Return the methods that `experiment` selects. `corpus` may have its own codebook size.

    Raises InputError if a named method cannot run, or if no requested combination can.
    """
    builder = _GridBuilder(experiment, registry)
    corpus_defaults = load_defaults()["corpora"].get(corpus, {})
    if not any(getattr(experiment, slot) for slot in SLOTS):
        builder.omitted_components = set(corpus_defaults.get("omit", ()))
    corpus_size = corpus_defaults.get(SIZE_PARAMETER)
    if corpus_size and not experiment.codebook_size:
        builder.common_values[SIZE_PARAMETER] = [str(corpus_size)]
        builder.grid.notes.append(
            f"Codebooks have {corpus_size} entries on this corpus, not the papers' sizes."
        )
    return builder.build_grid()


def accepts_parameter(registry: Registry, method_name: str, parameter: str) -> bool:
    """Return whether the method has `parameter`. An empty name is an unnamed combination."""
    factory = registry.get_entry("method", method_name).factory if method_name else Combination
    return parameter in get_parameters(factory)


def _format_reasons(reasons: Iterable[str]) -> str:
    """Join the shortest distinct reasons, which come from the closest combinations."""
    return "; ".join(sorted(dict.fromkeys(reasons), key=len)[:MAX_LISTED_REASONS])


class _GridBuilder:
    def __init__(self, experiment: Experiment, registry: Registry) -> None:
        self.experiment, self.registry, self.grid = experiment, registry, MethodGrid()
        for size in (*experiment.codebook_size, experiment.noise_codebook_size):
            validate_codebook_size(size)
        flags = {SIZE_PARAMETER: experiment.codebook_size, "gain": experiment.gain}
        # The parameters that a flag sets for every method that has them.
        self.common_values = {key: list(map(str, items)) for key, items in flags.items() if items}
        self.opt_in_components = set(get_fallback("opt_in"))
        self.omitted_components: set[str] = set()
        self.used_components: set[tuple[str, str]] = set()
        self.default_tags: dict[str, set[str]] = {}
        self.skip_reasons: dict[tuple[str, str], list[str]] = {}

    def build_grid(self) -> MethodGrid:
        experiment = self.experiment
        has_slot_flags = any(getattr(experiment, slot) for slot in SLOTS)
        selects_all = not (has_slot_flags or experiment.method or experiment.estimates)
        combinations = {text: parse_combination_name(text) for text in experiment.method}
        for text, combination in combinations.items():
            for spec in self._expand_specs("method", [text]) if combination is None else ():
                self._add_named_method(spec, is_requested=text.lower() != "all")
        if has_slot_flags or selects_all:
            self._add_slot_grid()
        for slots, parameters in filter(None, combinations.values()):
            choices = {slot: self._expand_specs(slot, [text]) for slot, text in slots.items()}
            for spec in expand_sweep(f"combination{parameters}"):
                self._add_product(choices, spec, is_named=True)
        for name, entry in self.registry.entries["method"].items():
            if selects_all or getattr(entry.factory, "baseline", False):
                self._add_named_method(Spec(name), is_requested=False)
        if (method_count := len(self.grid.entries)) > MAX_METHODS:
            raise InputError(
                f"The experiment expands to {method_count} methods; the maximum is {MAX_METHODS}. "
                "Narrow --feature or --trainer, or shorten a sweep."
            )
        return self.grid

    def _expand_specs(self, kind: str, texts: Iterable[str]) -> list[Spec]:
        specs = []
        for text in texts:
            if text.lower() == "all":
                names = self.registry.entries[kind]
                specs += [Spec(name) for name in names if self._can_construct(kind, name)]
            else:
                specs += [self._resolve_spec(kind, spec) for spec in expand_sweep(text)]
        return specs

    def _resolve_spec(self, kind: str, spec: Spec) -> Spec:
        if kind in SLOTS:
            return resolve_slot_spec(self.registry, kind, spec)
        return replace(spec, name=self.registry.get_entry(kind, spec.name).name)

    def _can_construct(self, kind: str, name: str) -> bool:
        """Record a failure in `broken`: a component that no flag named must not stop the run."""
        try:
            if kind != "method":
                build_slot_component(self.registry, kind, Spec(name))
        except InputError as error:
            self.grid.broken[name] = str(error)
            return False
        return True

    def _apply_common_values(self, spec: Spec) -> Iterator[tuple[Spec, Spec]]:
        """Yield the spec to build and the spec to display, for each value of the common flags."""
        keys = [
            key
            for key in self.common_values
            if key not in spec.parameters and accepts_parameter(self.registry, spec.name, key)
        ]
        swept = tuple(key for key in keys if len(self.common_values[key]) > 1)
        for values in product(*(self.common_values[key] for key in keys)):
            common = dict(zip(keys, values, strict=True))
            # A single codebook size has its own column in the leaderboard.
            displayed = {key: common[key] for key in keys if key in swept or key != SIZE_PARAMETER}
            yield (
                Spec(spec.name, spec.parameters | common),
                Spec(spec.name, spec.parameters | displayed, spec.swept + swept),
            )

    def _add_named_method(self, method_spec: Spec, is_requested: bool) -> None:
        for spec, display_spec in self._apply_common_values(method_spec):
            name = str(display_spec)
            try:
                instance = build_method(self.registry, spec)
            except InputError as error:
                if is_requested:
                    raise
                self.grid.broken[name] = str(error)
                continue
            if reason := "; ".join(instance.unmet_needs):
                if is_requested:
                    raise InputError(f"{name} cannot run: {reason}.")
                self.grid.skipped[name] = reason
                continue
            entry = MethodEntry(
                name, display_spec.family, display_spec.swept_values, spec, instance
            )
            self.grid.entries.setdefault(name, entry)

    def _add_slot_grid(self) -> None:
        """Add the product of the slot flags. The decoder and reconstruction have defaults."""
        flags = {slot: getattr(self.experiment, slot) for slot in SLOTS}
        choices = {
            slot: self._expand_specs(slot, texts or ["all"])
            for slot, texts in flags.items()
            if texts or slot in SLOTS[:REQUIRED_SLOT_COUNT]
        }
        self._add_product(choices, Spec(""), is_named=False)
        if any(flags.values()) and not self.used_components:
            reasons = _format_reasons(self.grid.skipped.values())
            raise InputError(f"No combination of these components can run: {reasons}.")
        for slot, texts in flags.items():
            for spec in self._expand_specs(slot, (text for text in texts if text.lower() != "all")):
                if (slot, str(spec)) not in self.used_components:
                    reasons = _format_reasons(self.skip_reasons.get((slot, str(spec)), ()))
                    logger.warning(
                        "--%s %s fits no combination, so it has no row: %s.",
                        *(slot, spec, reasons or f"the decoder uses no {slot}"),
                    )

    def _add_product(self, choices: Mapping[str, list[Spec]], common: Spec, is_named: bool) -> None:
        """Add each choice of slots, with the combination's own parameters from `common`."""
        count = prod(map(len, choices.values())) * prod(map(len, self.common_values.values()))
        if count > MAX_COMBINATIONS:
            raise InputError(
                f"The grid has {count} combinations; the maximum is {MAX_COMBINATIONS}. "
                "Narrow --feature or --trainer, or shorten a sweep."
            )
        for specs in product(*choices.values()):
            slots = dict(zip(choices, specs, strict=True))
            parameters = {slot: str(spec) for slot, spec in slots.items()} | common.parameters
            for spec, display_spec in self._apply_common_values(Spec("", parameters, common.swept)):
                self._add_combination(spec, display_spec, slots, is_named)

    def _add_combination(
        self, spec: Spec, display_spec: Spec, requested_slots: dict[str, Spec], is_named: bool
    ) -> None:
        instance = build_method(self.registry, spec)
        slots = {slot: requested_slots.get(slot, used) for slot, used in instance.slots.items()}
        parameters = {
            key: value for key, value in display_spec.parameters.items() if key not in SLOTS
        }
        slot_names = format_combination_name(slots)
        components = [(slot, str(slot_spec)) for slot, slot_spec in slots.items()]
        reason = "; ".join(instance.unmet_needs)
        if reason and is_named:
            raise InputError(f"{slot_names} cannot run: {reason}.")
        if not is_named and (reason := reason or self._find_opt_in_reason(instance)):
            self.grid.skipped[slot_names + format_parameters(parameters)] = reason
            for component in components:
                self.skip_reasons.setdefault(component, []).append(reason)
            return
        if not is_named and self._requires_small_codebook(instance):
            parameters[SIZE_PARAMETER] = str(BRUTE_FORCE_CODEBOOK_SIZE)
            spec = Spec("", spec.parameters | parameters)
            instance = build_method(self.registry, spec)
            note = (
                f"{slots['distance']} has no fast kernel, so it runs at K = "
                f"{BRUTE_FORCE_CODEBOOK_SIZE}. Name it with --distance to run it at full size."
            )
            if note not in self.grid.notes:
                self.grid.notes.append(note)

        common = Spec("", parameters, display_spec.swept)
        swept = {
            key: value
            for part in (*slots.values(), common)
            for key, value in part.swept_values.items()
        }
        family = format_combination_name({slot: part.family for slot, part in slots.items()})
        name = slot_names + str(common)
        self.used_components.update(components)
        self.grid.skipped.pop(name, None)
        if is_named or name not in self.grid.entries:
            self.grid.entries[name] = MethodEntry(
                name, family + common.family, swept, spec, instance
            )

    def _find_opt_in_reason(self, instance: MethodInstance) -> str:
        """Return why a compatible combination runs only if flags name its components, or ''."""
        needed_tags = set().union(
            *(tags.get_needed_tags(part.instance) for part in instance.components)
        )
        for slot, spec, component in instance.components:
            label = f"{slot} {spec.name}"
            if label in self.omitted_components or (
                label in self.opt_in_components
                and not getattr(self.experiment, slot)
                and not needed_tags
                & tags.get_provided_tags(component) - self._get_default_tags(slot)
            ):
                return f"it runs on request, with --{slot} {spec.name} or --{slot} all"
        if (
            _is_brute_force(instance)
            and tags.PER_FRAME_CANDIDATES in tags.get_provided_tags(instance.method.feature)
            and not (self.experiment.feature and self.experiment.mixing)
        ):
            return (
                "its candidates change every frame and no fast kernel fits, so it is slow: "
                "name its --feature and --mixing to run it"
            )
        return ""

    def _get_default_tags(self, slot: str) -> set[str]:
        """Return the tags that the built-in components of `slot` provide, opt-in ones aside."""
        if slot not in self.default_tags:
            components = (
                self.registry.build(slot, name)
                for name, entry in self.registry.entries[slot].items()
                if entry.owner == BUILT_IN_OWNER and f"{slot} {name}" not in self.opt_in_components
            )
            self.default_tags[slot] = set().union(*map(tags.get_provided_tags, components))
        return self.default_tags[slot]

    def _requires_small_codebook(self, instance: MethodInstance) -> bool:
        return (
            _is_brute_force(instance)
            and tags.PER_FRAME_CANDIDATES not in tags.get_provided_tags(instance.method.feature)
            and not self.experiment.distance
            and instance.method.codebook_size > BRUTE_FORCE_CODEBOOK_SIZE
        )


def _is_brute_force(instance: MethodInstance) -> bool:
    return "distance" in instance.slots and instance.method.kernel == "plain"
