"""A CSV manifest, with one row for each clip."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from vqbench import Clip, Corpus, InputError
from vqbench_datasets.csv_reader import CsvRow, read_table
from vqbench_datasets.listing import format_names, require_path
from vqbench_datasets.speakers import SEX_ALIASES, SPEAKER_ALIASES, record_sex
from vqbench_datasets.splits import DEV, find_split_columns, parse_split
from vqbench_datasets.time_columns import find_time_columns

REQUIRED_COLUMNS = {
    "path": (
        *("filepath", "audiofilepath", "audiopath", "wavpath", "relativepath", "pathfromdatadir"),
        *("file", "wav", "audio", "audiofile", "wavfile", "wavfilename", "filename"),
    ),
    "speaker": SPEAKER_ALIASES,
}
OPTIONAL_COLUMNS = {
    "sex": SEX_ALIASES,
    "session": ("sessionid", "chapter", "chapterid"),
    "text": ("transcript", "transcription", "normalizedtext", "sentence", "rawtext", "wrd"),
    "channel": ("channelid",),
    **dict.fromkeys(["split", "start", "end"], ()),
}
_CHANNEL_LABELS = {"left": 1, "l": 1, "a": 1, "right": 2, "r": 2, "b": 2}


@dataclass(frozen=True)
class Manifest:
    """A CSV file that lists each recording's path and speaker."""

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt")

    def load(self, path: Path | None) -> Corpus:
        manifest_path = require_path(path, "manifest")
        if manifest_path.is_dir():
            raise InputError(f"{manifest_path} is a directory. Give the manifest's CSV file.")
        rows = read_table(manifest_path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
        columns = {name for row in rows for name in row.cells}
        time_columns = find_time_columns(manifest_path, columns)
        other_columns = columns - {*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS, *astuple(time_columns)}
        split_columns = find_split_columns(rows, other_columns | {"split"})
        splits, split_notes = _parse_splits(rows, split_columns)
        channels, channel_notes = _parse_channels(rows)
        audio_paths = _resolve_paths(rows, manifest_path.parent)
        row_counts = Counter(audio_paths)

        clips, sexes = [], dict[str, str]()
        for row, audio_path, split, channel in zip(
            rows, audio_paths, splits, channels, strict=True
        ):
            speaker = row.get_required("speaker")
            record_sex(row, speaker, sexes)
            if split == DEV:
                continue
            is_only_row = row_counts[audio_path] == 1
            start, end = time_columns.parse_interval(row, audio_path, is_only_row=is_only_row)
            session, text = row.get_label("session") or None, row.cells.get("text") or None
            clips.append(
                Clip(
                    audio_path,
                    speaker,
                    start,
                    end,
                    split,
                    session=session,
                    text=text,
                    channel=channel,
                )
            )
        ignored_columns = sorted(other_columns - set(split_columns))
        notes = [f"Columns ignored: {format_names(ignored_columns)}."] if ignored_columns else []
        return Corpus(manifest_path.stem, clips, sexes, notes=notes + split_notes + channel_notes)


def _resolve_paths(rows: Sequence[CsvRow], directory: Path) -> list[Path]:
    """Paths are relative to the manifest or, as in Common Voice, to clips/ beside it."""
    names = [row.get_required("path").replace("\\", "/") for row in rows]
    if (directory / "clips").is_dir() and not any((directory / name).exists() for name in names):
        directory /= "clips"
    return [directory / name for name in names]


def _parse_splits(
    rows: Sequence[CsvRow], columns: Sequence[str]
) -> tuple[Sequence[str | None], list[str]]:
    """Return each row's split, and notes for the user."""
    splits = [parse_split(row, columns) for row in rows]
    if set(splits) == {DEV}:
        return [None] * len(rows), ["Every row is in the dev split, so vqbench splits them itself."]
    notes = [f"The column '{name}' states the split." for name in columns if name != "split"]
    if dev_count := splits.count(DEV):
        notes.append(f"Rows left out, as neither train nor test: {dev_count}.")
    return splits, notes


def _parse_channels(rows: Sequence[CsvRow]) -> tuple[Sequence[int | None], list[str]]:
    """Return each row's channel, counted from 1, and notes for the user."""
    labels = [row.get_label("channel").removesuffix(".0") for row in rows]
    numbers = {label: int(label) for label in set(labels) if label.isdecimal()}
    # Some corpora use this column for the transmission channel, such as 'telephone'.
    if unknown_labels := sorted(set(labels) - {"", *numbers, *_CHANNEL_LABELS}):
        return [None] * len(rows), [
            f"The column 'channel' is ignored: '{unknown_labels[0]}' is not a channel number."
        ]
    notes = []
    if 0 in numbers.values():
        numbers = {label: number + 1 for label, number in numbers.items()}
        notes.append("The column 'channel' holds 0, so its channels are counted from 0.")
    return [numbers.get(label) or _CHANNEL_LABELS.get(label) for label in labels], notes
