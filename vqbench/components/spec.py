"""The notation `NAME[key=value,key=v1|v2]`, and chains of it such as `a[key=value]+b`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

from vqbench.errors import InputError

MAX_SWEEP_POINTS = 1000
CHAIN_SEPARATOR = "+"


@dataclass(frozen=True)
class Spec:
    """A component's name, and the text of one value for each parameter that was set."""

    name: str
    parameters: dict[str, str] = field(default_factory=dict)
    swept: tuple[str, ...] = ()
    """The parameters for which the original text listed several values."""
    links: tuple["Spec", ...] = field(default=(), compare=False)
    """The components of a chain with parameters before its end. `name` is then its whole text."""

    def __str__(self) -> str:
        return self.name + format_parameters(self.parameters)

    @property
    def family(self) -> str:
        """The text without the swept parameters, which all points of one sweep share."""
        if self.links:
            return CHAIN_SEPARATOR.join(link.family for link in self.links)
        return self.name + format_parameters(
            {key: value for key, value in self.parameters.items() if key not in self.swept}
        )

    @property
    def swept_values(self) -> dict[str, str]:
        return {key: spec.parameters[key] for spec in (self, *self.links) for key in spec.swept}


def format_parameters(parameters: Mapping[str, str]) -> str:
    """Return `[key=value,...]`, or an empty string if there are no parameters."""
    assignments = ",".join(f"{key}={value}" for key, value in parameters.items())
    return f"[{assignments}]" if assignments else ""


def split_outside_brackets(text: str, separator: str = ",") -> list[str]:
    """Split `text` at each `separator` outside square brackets. Empty parts are omitted."""
    parts, start, depth = [], 0, 0
    for index, character in enumerate(text):
        if character == "[":
            depth += 1
        elif character == "]":
            depth -= 1
        elif character == separator and depth == 0:
            parts.append(text[start:index])
            start = index + 1
    if depth:
        raise InputError(f"The brackets in '{text}' do not match. Write NAME[key=value].")
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]


def expand_sweep(text: str) -> list[Spec]:
    """Return one Spec for each point of the sweep `text`. Raises InputError for bad syntax."""
    link_texts = split_outside_brackets(text, CHAIN_SEPARATOR)
    if any("[" in link for link in link_texts[:-1]):
        link_sweeps = [expand_sweep(link) for link in link_texts]
        _require_sweep_size(text, link_sweeps)
        return [
            Spec(CHAIN_SEPARATOR.join(map(str, links)), links=links)
            for links in product(*link_sweeps)
        ]
    match = re.fullmatch(r"([^\[\]]+?)\s*(?:\[(.*)\])?", text.strip())
    if not match:
        raise InputError(f"Cannot parse '{text}'. Write NAME or NAME[key=value,key=v1|v2].")
    choices: dict[str, list[str]] = {}
    for assignment in split_outside_brackets(match[2] or ""):
        key, _, values_text = assignment.partition("=")
        key = key.strip().lower().replace("-", "_")
        if key in choices:
            raise InputError(f"'{text}' sets {key} twice. To sweep it, write {key}=v1|v2.")
        choices[key] = _expand_values(values_text)
        if not choices[key]:
            raise InputError(f"'{assignment}' in '{text}' has no value. Write key=value.")
    _require_sweep_size(text, list(choices.values()))
    swept = tuple(key for key, values in choices.items() if len(values) > 1)
    return [
        Spec(match[1], dict(zip(choices, values, strict=True)), swept)
        for values in product(*choices.values())
    ]


def parse_spec(text: str) -> Spec:
    """Return the Spec of a single component. Raises InputError if `text` is a sweep."""
    first, *others = expand_sweep(text)
    if others:
        raise InputError(f"'{text}' is a sweep, but one value is required here.")
    return first


def _expand_values(text: str) -> list[str]:
    """Return the distinct values of one parameter. A value may be a sweep of another component."""
    values = []
    for value in split_outside_brackets(text, "|"):
        values += [str(spec) for spec in expand_sweep(value)] if "|" in value else [value]
    return list(dict.fromkeys(values))


def _require_sweep_size(text: str, axes: Sequence[Sequence[object]]) -> None:
    if (point_count := prod(map(len, axes))) > MAX_SWEEP_POINTS:
        raise InputError(
            f"'{text}' sweeps {point_count} points; the maximum is {MAX_SWEEP_POINTS}."
        )
