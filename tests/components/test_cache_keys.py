import threading
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pytest

from vqbench.components.cache_keys import Fingerprinter


@dataclass
class Component:
    value: object

    @cached_property
    def derived(self):
        return object()


class PrivateState:
    __slots__ = ("_value",)

    def __init__(self, value):
        self._value = value


def create_class(value):
    return type("Generated", (), {"value": value})


def nest_deeply(value):
    for _ in range(12):
        value = [value]
    return value


def compute_key(value):
    return Fingerprinter().compute_fingerprint(value).key


@pytest.mark.parametrize(
    "create",
    [
        Component,
        PrivateState,
        create_class,
        nest_deeply,
        lambda value: lambda: value,
        lambda value: lambda default=value: default,
        lambda value: partial(max, value),
        lambda value: np.zeros(6).reshape(value, -1),
        lambda value: np.random.default_rng(value),
        lambda value: {value, "other"},
    ],
)
def test_key_depends_on_captured_values_and_on_nothing_else(create):
    assert compute_key(create(1)) == compute_key(create(1)) != compute_key(create(2))


def test_key_ignores_memoised_attributes():
    component = Component(1)
    assert component.derived
    assert compute_key(component) == compute_key(Component(1))


def test_key_follows_the_content_of_a_path_parameter(tmp_path):
    path, keys = tmp_path / "weights.bin", set()
    for content in (b"1", b"2", b"1"):
        path.write_bytes(content)
        keys.add(compute_key(Component(str(path))))
    assert len(keys) == 2


def test_fingerprint_reports_a_value_that_it_cannot_read():
    assert not Fingerprinter().compute_fingerprint(Component(threading.Lock())).is_complete
    assert Fingerprinter().compute_fingerprint(Component(1)).is_complete
