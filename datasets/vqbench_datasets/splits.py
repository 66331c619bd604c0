"""The labels of train/test splits, and the manifest columns that hold them."""

import re
from collections.abc import Collection, Sequence

from vqbench_datasets.csv_reader import CsvRow

DEV = "dev"
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], DEV),
}
# Accepted only in a column that is named as a split: tr, tt and cv are also language codes.
_ABBREVIATIONS = {"tr": "train", "trn": "train", "tt": "test", "tst": "test", "cv": DEV}
_SPLIT_COLUMN = re.compile(r"(.+_)?(split|partition)(_.+)?|(data_?)?subset|set")
_BOOLEAN_COLUMN = re.compile(r"(?:is_?|in_)?(train|training|test)(?:_set)?")
_BOOLEANS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y"], True),
    **dict.fromkeys(["0", "0.0", "false", "no", "n"], False),
}


def find_split_columns(rows: Sequence[CsvRow], columns: Collection[str]) -> list[str]:
    """Return those of `columns` that state the split, by their name or by most of their values."""
    return [column for column in sorted(columns) if _states_split(rows, column)]


def parse_split(row: CsvRow, columns: Sequence[str]) -> str | None:
    """Return "train", "test", "dev" or None, according to the row's values in `columns`.

    Raises:
        InputError: A value is not a split, or two columns disagree.
    """
    splits, negated_splits = set[str](), set[str]()
    for column in columns:
        if not (label := row.get_label(column)):
            continue
        if (match := _BOOLEAN_COLUMN.fullmatch(column)) and label in _BOOLEANS:
            (splits if _BOOLEANS[label] else negated_splits).add(SPLIT_NAMES[match[1]])
        elif split := _ABBREVIATIONS.get(label) or _parse_label(label):
            splits.add(split)
        else:
            raise row.make_error(
                f"the {column} '{row.cells[column]}' should be train, test, dev or empty. "
                "If the column does not state the split, rename or remove it"
            )
    if len(splits) > 1 or splits & negated_splits:
        raise row.make_error(f"the columns {' and '.join(columns)} state different splits")
    if splits or not negated_splits:
        return next(iter(splits), None)
    return next(iter({"train", "test"} - negated_splits), DEV)


def _states_split(rows: Sequence[CsvRow], column: str) -> bool:
    if _SPLIT_COLUMN.fullmatch(column):
        return True
    labels = [label for row in rows if (label := row.get_label(column))]
    if _BOOLEAN_COLUMN.fullmatch(column) and set(labels) <= set(_BOOLEANS):
        return True
    splits = {label: _parse_label(label) for label in set(labels)}
    split_count = sum(splits[label] is not None for label in labels)
    return 2 * split_count > len(labels) and not {"train", "test"}.isdisjoint(splits.values())


def _parse_label(label: str) -> str | None:
    """Parse a label such as 'train', 'train-clean-100' or 'eval92'."""
    if not re.fullmatch(r"[\w-]+( set)?", label):
        return None
    splits = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", label) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None
