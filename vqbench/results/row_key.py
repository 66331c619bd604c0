"""The identity of a leaderboard row: its method, scenario and condition."""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any, NamedTuple

import pandas as pd

from vqbench.conditions import CONDITION_COLUMNS, Condition

ROW_COLUMNS = ("method", "scenario", *CONDITION_COLUMNS)


class RowKey(NamedTuple):
    """One row of a leaderboard. It is ranked against the rows of its scenario and condition."""

    method: str
    scenario: str
    condition: Condition


def parse_row_key(record: Mapping[Any, Any]) -> RowKey:
    """Return the key of a table row or manifest entry. An absent or NaN condition is None."""
    values: dict[str, Any] = dict.fromkeys(CONDITION_COLUMNS)
    for column in CONDITION_COLUMNS:
        value: Any = record.get(column)
        if pd.notna(value):
            values[column] = str(value) if column == "rir" else float(value) + 0.0  # not -0.0
    return RowKey(record["method"], record["scenario"], Condition(**values))


def serialise_row_key(row: RowKey) -> dict[str, Any]:
    """Return the JSON form of `row`: `ssr_db`, and the other conditions that are applied."""
    return {"method": row.method, "scenario": row.scenario} | {
        column: value
        for column, value in asdict(row.condition).items()
        if value is not None or column == "ssr_db"
    }


def get_condition_sort_key(condition: Condition) -> tuple[Any, ...]:
    """Return a key that sorts conditions by each field in turn, with None first."""
    return tuple(() if value is None else (value,) for value in astuple(condition))


def get_row_sort_key(row: RowKey) -> tuple[Any, ...]:
    return row.method, row.scenario, get_condition_sort_key(row.condition)


def format_condition(scenario: str, condition: Condition) -> str:
    """Return the text that keys a scenario and condition in a manifest, as `dependent, 0.0 dB`."""
    values = asdict(condition)
    ssr_db = values.pop("ssr_db")
    parts = [scenario, "stored levels" if ssr_db is None else f"{float(ssr_db)} dB"]
    for column, value in values.items():
        if value is not None:
            parts.append(f"{column}={value if isinstance(value, str) else float(value)}")
    return ", ".join(parts)


def format_row_key(row: RowKey) -> str:
    """Return the text that keys `row` in a manifest, as `nmf (dependent, 0.0 dB)`."""
    return f"{row.method} ({format_condition(row.scenario, row.condition)})"
