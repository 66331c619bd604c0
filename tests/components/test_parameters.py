from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field

from vqbench import InputError, Range, validate_parameters
from vqbench.components.parameters import construct_component, serialise_parameters
from vqbench.components.spec import Spec, parse_spec


@dataclass(frozen=True)
class Example:
    count: Annotated[int, Range(1, 8)] = 2
    exponent: Annotated[float, Range(above=0, maximum=4)] | None = None
    sizes: tuple[Annotated[int, Range(minimum=2)], ...] = (2, 3)
    fraction: Annotated[float, Field(le=1)] = 0.5
    window: Literal["hann", "hamming"] = "hann"
    is_smooth: bool = False
    weights: Path = Path("weights.npy")

    __post_init__ = validate_parameters


def test_text_is_converted_to_annotated_types():
    spec = parse_spec("a[count=8,exponent=.5,sizes=4+5,window=HAMMING,is-smooth=yes,weights=~/w]")
    expected = Example(8, 0.5, (4, 5), 0.5, "hamming", True, Path.home() / "w")
    assert construct_component(Example, spec) == expected


def test_serialised_parameters_reconstruct_component():
    component = Example(count=3, sizes=(7,))
    assert construct_component(Example, Spec("a", serialise_parameters(component))) == component


@pytest.mark.parametrize(
    ("assignment", "expected_message"),
    [
        ("count=9", "count must be from 1 to 8, not 9"),
        ("count=1.5", "count must be an integer"),
        ("exponent=0", "exponent must be above 0 and at most 4, not 0"),
        ("exponent=nan", "finite number"),
        ("sizes=3+1", "sizes must be at least 2, not 1"),
        ("fraction=2", "fraction=2 is invalid: .* less than or equal to 1"),
        ("window=box", "one of hann, hamming"),
        ("is_smooth=2", "true or false"),
    ],
)
def test_invalid_value_is_refused(assignment, expected_message):
    with pytest.raises(InputError, match=expected_message):
        construct_component(Example, parse_spec(f"a[{assignment}]"))


def test_validate_parameters_checks_direct_construction():
    with pytest.raises(InputError, match="count must be from 1 to 8, not 0"):
        Example(count=0)


def test_unannotated_parameter_takes_type_of_default():
    def create_component(scale=1, label="x", table=None):
        return scale, label, table

    spec = parse_spec("a[scale=0.5,label=3,table=t]")
    assert construct_component(create_component, spec) == (0.5, "3", "t")
