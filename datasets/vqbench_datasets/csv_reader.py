"""A reader for CSV and TSV tables, as spreadsheets and public corpora write them."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from vqbench import InputError

Columns: TypeAlias = Mapping[str, Sequence[str]]
"""Maps each column name to its aliases, in order of precedence and without underscores."""

_DELIMITERS = ",;\t|"
_MISSING_VALUES = {"", "-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}


@dataclass(frozen=True)
class CsvRow:
    """One data row.

    Attributes:
        location: The file and line number, for error messages.
        cells: Maps normalised column names to stripped values.
    """

    location: str
    cells: dict[str, str]

    def make_error(self, cause: str) -> InputError:
        """Return an InputError that prefixes `cause` with the row's location."""
        return InputError(f"{self.location}: {cause}.")

    def get_required(self, column: str) -> str:
        """Return a value that identifies something, or raise InputError if it is malformed."""
        if not (value := self.cells.get(column, "")):
            raise self.make_error(f"the {column} is empty. Fill it in, or delete the row")
        if any(unicodedata.category(character) == "Cc" for character in value):
            raise self.make_error(f"the {column} {value!r} holds a control character")
        if value.count('"') % 2 and '"' in (value[0], value[-1]):
            raise self.make_error(f"the {column} {value!r} has an unmatched quote")
        return value

    def get_label(self, column: str) -> str:
        """Return the value in lower case, or "" for any spelling of a missing value."""
        label = self.cells.get(column, "").strip('"').lower()
        return "" if label in _MISSING_VALUES else label

    def parse_seconds(self, column: str) -> float | None:
        """Parse a time such as 83.5, 83,5 or 1:23.5. Return None for a missing value."""
        if not (text := self.get_label(column)):
            return None
        advice = "Write seconds as in 1234.5"
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.make_error(f"the {column} '{text}' is ambiguous. {advice}")
        if not re.fullmatch(r"\+?(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", text):
            raise self.make_error(f"the {column} '{text}' is not a time. {advice}")
        fields = reversed(text.replace(",", ".").split(":"))
        return sum(float(field) * 60.0**exponent for exponent, field in enumerate(fields))


def read_lines(path: Path) -> list[str]:
    """Return the lines of a UTF-8 file without their line endings, or raise InputError."""
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[CsvRow]:
    """Return the rows below the first line that names all the `required` columns.

    Empty rows, comments and repetitions of the header are skipped.

    Raises:
        InputError: The file is not UTF-8, has no such header, or has a duplicate column or a row
            with more cells than the header.
    """
    lines = read_lines(path)
    columns = {**required, **(optional or {})}
    headers = (
        (index, delimiter, cells)
        for index, line in enumerate(lines)
        for delimiter in _DELIMITERS
        if delimiter in line and (cells := _split_line(line, delimiter))
    )
    for header_index, delimiter, header_cells in headers:
        header = _name_columns(header_cells, columns)
        if not set(required) <= set(header):
            continue
        if duplicates := [name for name in columns if header.count(name) > 1]:
            raise InputError(f"{path} has two columns for '{duplicates[0]}'. Remove one.")
        return [
            _make_row(f"{path}, line {index + 1}", header, cells)
            for index, cells in _iterate_records(lines, header_index + 1, delimiter, len(header))
            if cells != header_cells
        ]
    raise InputError(
        f"{path} has no header row with the columns {' and '.join(required)}, "
        "separated by commas, semicolons or tabs, in UTF-8."
    )


def _iterate_records(
    lines: Sequence[str], index: int, delimiter: str, column_count: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield (line index, cells) for each record from `lines[index]` on that holds data."""
    while index < len(lines):
        cells, line_count = _parse_record(lines, index, delimiter, column_count)
        is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
        if any(cells) and not is_comment:
            yield index, cells
        index += line_count


def _parse_record(
    lines: Sequence[str], index: int, delimiter: str, column_count: int
) -> tuple[list[str], int]:
    """Return the cells of the record at `lines[index]`, and the number of lines that it spans.

    A quoted value may span lines, unless it would swallow a complete row. Its opening quote is
    then literal text, as in the transcripts of corpora that do not escape quotes.
    """
    remaining_lines = (lines[i] + "\n" for i in range(index, len(lines)))
    reader = csv.reader(remaining_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return _split_line(lines[index], delimiter), 1
    continuation_lines = lines[index + 1 : index + reader.line_num]
    if all(
        any(text.count(delimiter) >= column_count - 1 for text in texts)
        for texts in (continuation_lines, cells)
    ):
        return _split_line(lines[index], delimiter), 1
    return [cell.strip() for cell in cells], reader.line_num


def _split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into stripped cells. Quotes that do not enclose a complete cell are text."""
    separator = re.escape(delimiter)
    pattern = rf'{separator}(?: *"((?:[^"]|"")*+)" *(?={separator}|$)|([^{separator}]*))'
    return [
        (quoted.replace('""', '"') or unquoted).strip()
        for quoted, unquoted in re.findall(pattern, delimiter + line)
    ]


def _name_columns(cells: Sequence[str], columns: Columns) -> list[str]:
    """Normalise a header: 'Start (s)' and 'start_seconds' are `start`; 'Gender' is `sex`."""
    names = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
    names = [re.sub(r"(_time)?(_s|_sec|_seconds)?$", "", name) for name in names]
    keys = [name.replace("_", "") for name in names]
    for column, aliases in columns.items():
        alias = next((key for key in (column.replace("_", ""), *aliases) if key in keys), None)
        names = [column if key == alias else name for key, name in zip(keys, names, strict=True)]
    return names


def _make_row(location: str, header: Sequence[str], cells: Sequence[str]) -> CsvRow:
    row = CsvRow(location, dict(zip(header, cells, strict=False)))
    if any(cells[len(header) :]):
        raise row.make_error(
            "has more cells than the header. Quote a value that holds the separator, and close "
            "every quote"
        )
    return row
