"""The name of a combination: `feature/trainer/mixing/distance[/decoder[/reconstruction]]`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from vqbench.components.kinds import SLOTS
from vqbench.components.spec import split_outside_brackets

REQUIRED_SLOT_COUNT = 4
UNUSED_SLOT = "-"
"""Stands for a slot that the combination never calls, so that the others keep their positions."""

# Final brackets that set one of these parameters belong to the combination, not to its last slot.
_COMBINATION_PARAMETERS = re.compile(r"\[([^\[\]]*,)?\s*(codebook[_-]size|gain)\s*=[^\[\]]*\]$")


class CombinationName(NamedTuple):
    slots: dict[str, str]
    """The spec text of each slot that the name fills."""
    parameters: str
    """The combination's own `[key=value,...]`, or an empty string."""


def parse_combination_name(text: str) -> CombinationName | None:
    """Return the parts of a combination's name, or None if `text` names a registered method."""
    match = _COMBINATION_PARAMETERS.search(text)
    slot_texts = split_outside_brackets(text[: match.start()] if match else text, "/")
    if not REQUIRED_SLOT_COUNT <= len(slot_texts) <= len(SLOTS):
        return None
    slots = {
        slot: slot_text
        for slot, slot_text in zip(SLOTS, slot_texts, strict=False)
        if slot_text != UNUSED_SLOT
    }
    return CombinationName(slots, match[0] if match else "")


def format_combination_name(slots: Mapping[str, object]) -> str:
    """Return the name of the combination with these slots, without its own parameters."""
    return "/".join(str(slots.get(slot, UNUSED_SLOT)) for slot in SLOTS)
