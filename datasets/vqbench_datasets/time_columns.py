"""The manifest columns that select a time interval of each row's file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from vqbench import InputError, read_audio_info
from vqbench_datasets.csv_reader import CsvRow

_STARTS = ("start", "begin", "onset", "tmin", "xmin")
_ENDS = ("end", "stop", "until", "finish", "tmax", "xmax")
_DURATIONS = ("duration", "dur")
# (start, end) in order of precedence. from, to and offset are times only as part of a pair.
_COLUMN_PAIRS = (
    *product((*_STARTS, "from"), (*_ENDS, "to")),
    ("onset", "offset"),
    *product((*_STARTS, "from", "offset"), ("",)),
    *product(("",), (*_ENDS, "")),
)
_BOUNDARY_PATTERN = re.compile(
    r"((^|_)(start|beg|begin|onset|end|stop)|^offset)(time|ms|sec|sample|frame)?s?(_|$)"
    r"|^(from|to|until|finish|[tx]_?min|[tx]_?max)_(ms|samples?|frames?)$|^t(0|1|_min|_max)$"
)
_DURATION_PATTERN = re.compile(r"(^|_)(duration|dur|length|len|samples|frames)(_|$)")
# A duration that describes a complete file may have been rounded up to whole seconds.
_DURATION_ROUNDING_SECONDS = 1


@dataclass(frozen=True)
class TimeColumns:
    """The manifest's name for each column, or "" if it has none."""

    start: str
    end: str
    duration: str

    def parse_interval(
        self, row: CsvRow, audio_path: Path, *, is_only_row: bool
    ) -> tuple[float, float | None]:
        """Return (start, end) in seconds. An end of None is the end of the file.

        Args:
            row: A row of the manifest.
            audio_path: The row's file.
            is_only_row: Whether no other row names that file.

        Raises:
            InputError: A time is malformed, or the interval is empty or lacks its start.
        """
        start, end = (row.parse_seconds(name) if name else None for name in (self.start, self.end))
        if start is None and end is not None and self.start:
            raise row.make_error("has an end but no start. Write 0 for the beginning of the file")
        needs_duration = start is not None and end is None and bool(self.duration)
        start = start or 0.0
        if needs_duration and (duration := row.parse_seconds(self.duration)) is not None:
            end = start + duration
            if is_only_row and _is_rounded_file_end(end, audio_path):
                end = None
        if end is not None and end <= start:
            raise row.make_error(f"the end, {end:g} s, is not after the start, {start:g} s")
        return start, end


def find_time_columns(manifest_path: Path, columns: Collection[str]) -> TimeColumns:
    """Return the first of _COLUMN_PAIRS that `columns` contains, and a duration after a start.

    Raises:
        InputError: The interval is incomplete and another column looks like a time. Ignoring
            that column would use audio that the manifest excludes.
    """
    duration = next((name for name in _DURATIONS if name in columns), "")
    start, end = next(
        (start, end)
        for start, end in _COLUMN_PAIRS
        if {start, end} <= {*columns, ""} and (end or duration or start not in ("from", "offset"))
    )
    if not (start and end):
        for name in sorted(set(columns) - {start, end, duration}):
            lacks_end = bool(start) and not duration
            if _BOUNDARY_PATTERN.search(name) or (lacks_end and _DURATION_PATTERN.search(name)):
                raise InputError(
                    f"{manifest_path}: the column '{name}' looks like a time, but only 'start' "
                    "with 'end' or 'duration', in seconds, is read. Rename, convert or remove it."
                )
    return TimeColumns(start, end, duration if start else "")


def _is_rounded_file_end(seconds: float, audio_path: Path) -> bool:
    try:
        sample_count, rate = read_audio_info(audio_path)
    except InputError:  # The core reports the file, with all other unusable ones.
        return False
    return 0 <= seconds - sample_count / rate < _DURATION_ROUNDING_SECONDS
