"""The table of scores, in memory and as `scores.csv`.

In memory, text columns are categorical, and `status` (a Status value) is apart from `cause`. In
the file, and in `Results.scores`, one column holds both, as `failed: <cause>`.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vqbench.arrays import Array
from vqbench.errors import InputError
from vqbench.results.row_key import ROW_COLUMNS
from vqbench.status import Status

KEY_COLUMNS = (*ROW_COLUMNS, "train_seed", "mixture", "source", "score")
"""The columns that identify one value, where the table has them."""
_DTYPES: dict[str, Any] = {
    **dict.fromkeys(ROW_COLUMNS, "float64"),
    **dict.fromkeys(["method", "scenario", "rir"], "category"),
    "train_seed": "int64",
    "mixture": "category",
    "source": "int8",
    "speaker": "category",
    "score": "category",
    "value": "float64",
    "status": "category",
    "cause": "category",
    "weight": "float64",
    "capped": "bool",
}
_REQUIRED_COLUMNS = (
    *("method", "scenario", "ssr_db", "mixture", "source"),
    *("speaker", "score", "value", "status"),
)
_DEFAULTS = {"weight": 1.0, "capped": False}
_CHUNK_ROWS = 100_000
"""Reading in chunks bounds the memory that the cells take as Python strings."""
_FORMULA_START = re.compile(r"['=+\-@\t\r]")


def normalise_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return `scores` with fixed types, sorted by KEY_COLUMNS, without unused optional columns."""
    columns: dict[str, pd.Series[Any]] = {}
    for name, dtype in _DTYPES.items():
        if name not in scores:
            continue
        column = scores[name]
        if name in _DEFAULTS:
            column = column.where(column.notna(), _DEFAULTS[name])
            if (column == _DEFAULTS[name]).all():
                continue
        elif name not in _REQUIRED_COLUMNS and name != "cause" and column.isna().all():
            continue
        column = column.astype(dtype)
        columns[name] = map_categories(column, str) if dtype == "category" else column
    if "cause" not in columns:
        text = columns["status"]
        columns["status"] = map_categories(text, lambda cell: cell.partition(": ")[0])
        columns["cause"] = map_categories(text, lambda cell: cell.partition(": ")[2])
    table = pd.DataFrame({name: columns[name] for name in _DTYPES if name in columns}, copy=False)
    return table.sort_values(get_key_columns(table), na_position="first", ignore_index=True)


def get_key_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in KEY_COLUMNS if name in table]


def map_categories(column: "pd.Series[Any]", convert: Callable[[Any], str]) -> "pd.Series[Any]":
    """Apply `convert` to each value that occurs. The result's categories are sorted and unique."""
    old_codes = column.cat.codes.to_numpy()
    is_used = np.zeros(len(column.cat.categories) + 1, dtype=bool)  # The last is code -1, for NaN.
    is_used[old_codes] = True
    texts = np.array([convert(value) for value in column.cat.categories[is_used[:-1]]], object)
    categories, inverse = np.unique(texts, return_inverse=True)
    new_codes = np.full(len(is_used), -1, dtype=np.int32)
    new_codes[np.flatnonzero(is_used[:-1])] = inverse
    values = pd.Categorical.from_codes(new_codes[old_codes], pd.Index(categories, dtype=object))
    return pd.Series(values, index=column.index)


def concatenate_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables, unsorted. A column that one lacks is NaN in its rows."""
    dtypes = {}
    for name in [name for name, dtype in _DTYPES.items() if dtype == "category"]:
        # pandas keeps a column categorical only if all its parts have the same categories.
        values = {v for table in tables if name in table for v in table[name].cat.categories}
        dtypes[name] = pd.CategoricalDtype(pd.Index(sorted(values), dtype=object))
    return pd.concat(
        [table.astype({n: d for n, d in dtypes.items() if n in table}) for table in tables],
        ignore_index=True,
    )


def convert_to_stored_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `scores.csv`, in which `status` includes the cause."""
    statuses, causes = table["status"].cat, table["cause"].cat
    texts = [
        f"{status}: {cause}" if cause else status
        for status in statuses.categories
        for cause in causes.categories
    ]
    codes = statuses.codes.to_numpy(np.int32) * len(causes.categories) + causes.codes.to_numpy()
    status = pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object))
    return table.drop(columns="cause").assign(status=status)


def format_csv(table: pd.DataFrame) -> str:
    """Return CSV in which an apostrophe precedes text that a spreadsheet would run as a formula."""
    escaped = table.rename(columns=_escape_formula)
    for name in escaped.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = map_categories(escaped[name].astype("category"), _escape_formula)
    return escaped.to_csv(index=False, lineterminator="\n")


def _escape_formula(cell: object) -> str:
    return f"'{cell}" if _FORMULA_START.match(str(cell)) else str(cell)


def read_score_table(path: Path) -> pd.DataFrame:
    """Read `scores.csv` into the in-memory form.

    Raises:
        InputError: if the file is not UTF-8 CSV with the required columns and valid cells.
    """
    try:
        with pd.read_csv(path, dtype=object, na_filter=False, chunksize=_CHUNK_ROWS) as reader:
            chunks = [_convert_cells(chunk) for chunk in reader]
    except UnicodeDecodeError as error:
        raise make_damaged_scores_error(path, "its encoding is not UTF-8") from error
    except (OSError, ValueError) as error:
        raise make_damaged_scores_error(path, " ".join(str(error).split())) from error
    table = concatenate_tables(chunks)
    if table.empty:
        raise make_damaged_scores_error(path, "it has no rows")
    for name in table.select_dtypes("category"):
        table[name] = map_categories(table[name], lambda cell: cell.removeprefix("'"))
    table = normalise_table(table)
    if invalid := sorted(set(table["status"].cat.categories) - set(Status)):
        raise make_damaged_scores_error(path, f"it has the status '{invalid[0]}'")
    return table


def _convert_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Convert columns of text to their types. Raises ValueError, which names the column."""
    if absent := [name for name in _REQUIRED_COLUMNS if name not in cells]:
        raise ValueError(f"its comma-separated header has no column '{absent[0]}'")
    columns: dict[str, Any] = {}
    for name in [name for name in _DTYPES if name in cells and name != "cause"]:
        try:
            columns[name] = _convert_column(name, cells[name].to_numpy(dtype=object))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"the column '{name}' has an invalid cell: {error}") from error
    return pd.DataFrame(columns)


def _convert_column(name: str, cells: Array) -> Any:
    dtype = _DTYPES[name]
    if dtype == "float64":
        # This applies Python's float(), which is exact. The parser of some pandas versions is not.
        return np.where(cells == "", "nan", cells).astype(float)
    codes, texts = pd.factorize(cells)
    if dtype == "category":
        column = pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object))
        return column.remove_categories("") if name == "rir" and "" in texts else column
    if dtype == "bool":
        return np.array([["false", "true"].index(text.lower()) for text in texts], bool)[codes]
    return np.array([int(text) for text in texts], dtype)[codes]


def make_damaged_scores_error(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is not as vqbench wrote it ({cause}). Restore the file, or run the experiment "
        "again with --overwrite."
    )
