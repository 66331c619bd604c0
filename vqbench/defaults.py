"""The contents of `default.toml`, the only file in which the core names a component."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def load_defaults() -> dict[str, Any]:
    """Return the default flags, and the tables `fallback` and `corpora`."""
    return tomllib.loads(Path(__file__).with_name("default.toml").read_text(encoding="utf-8"))


def get_fallback(name: str) -> Any:
    """Return the component or value that is used where the caller names none."""
    return load_defaults()["fallback"][name]
