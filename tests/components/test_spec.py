import pytest

from vqbench import InputError
from vqbench.codebooks.names import format_combination_name, parse_combination_name
from vqbench.components.spec import expand_sweep


def test_sweep_inside_chain_link_is_expanded():
    specs = expand_sweep("a[x=1|2,y=3]+b+c[z=4+5]")
    assert list(map(str, specs)) == ["a[x=1,y=3]+b+c[z=4+5]", "a[x=2,y=3]+b+c[z=4+5]"]
    assert (specs[1].family, specs[1].swept_values) == ("a[y=3]+b+c[z=4+5]", {"x": "2"})


def test_name_may_end_in_plus_signs():
    assert expand_sweep("kmeans++[rounds=3]")[0].name == "kmeans++"


def test_oversized_sweep_is_refused():
    values = "|".join(map(str, range(40)))
    with pytest.raises(InputError, match="1600 points"):
        expand_sweep(f"a[x={values},y={values}]")


@pytest.mark.parametrize(
    ("text", "expected_last_slot", "expected_parameters"),
    [
        ("f/t/m/d", "d", ""),
        ("f/t/m/d[x=1]", "d[x=1]", ""),
        ("f/t/m/d[codebook_size=4|8,gain=equal]", "d", "[codebook_size=4|8,gain=equal]"),
        ("f/t/m/d/e/r[x=1][gain=equal]", "r[x=1]", "[gain=equal]"),
        ("f/t/m/d[max_gain=3]", "d[max_gain=3]", ""),
    ],
)
def test_combination_parameters_are_split_from_last_slot(
    text, expected_last_slot, expected_parameters
):
    name = parse_combination_name(text)
    assert [*name.slots.values()][-1] == expected_last_slot
    assert name.parameters == expected_parameters


def test_unused_slots_round_trip():
    slots = {"feature": "f[path=a/b]", "trainer": "t", "decoder": "e", "reconstruction": "r"}
    assert format_combination_name(slots) == "f[path=a/b]/t/-/-/e/r"
    assert parse_combination_name(format_combination_name(slots)).slots == slots
    assert parse_combination_name("net[path=a/b/c/d]") is None


def test_sweep_of_nested_component_is_expanded():
    specs = expand_sweep("a[trainer=b[x=1|2]|c]")
    assert [spec.swept_values["trainer"] for spec in specs] == ["b[x=1]", "b[x=2]", "c"]
