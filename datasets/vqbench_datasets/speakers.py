"""Speakers' sexes, from a manifest's rows or from a speakers.csv file."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from vqbench_datasets.csv_reader import CsvRow, read_table
from vqbench_datasets.listing import find_entry, format_names

SPEAKER_ALIASES = (
    *("speakerid", "spkid", "spk", "spkr", "spkrid", "clientid", "speakername"),
    *("talker", "talkerid", "reader", "readerid", "voxceleb1id", "voxceleb2id"),
)
SEX_ALIASES = ("gender", "speakersex", "speakergender")
_SEX_LABELS = {
    **dict.fromkeys(["f", "female", "w", "woman", "feminine", "female_feminine"], "F"),
    **dict.fromkeys(["m", "male", "man", "masculine", "male_masculine"], "M"),
}
_OTHER_SEX_LABELS = {
    *("d", "diverse", "nb", "non-binary", "non_binary", "nonbinary", "o", "other", "u", "x"),
    *("do_not_wish_to_say", "intersex", "transgender", "unspecified", "undisclosed"),
}


def record_sex(row: CsvRow, speaker: str, sexes: dict[str, str]) -> None:
    """Store the row's sex in `sexes[speaker]` if it is "F" or "M".

    Raises:
        InputError: The label is unknown, or contradicts an earlier row.
    """
    label = row.get_label("sex")
    if not label or label in _OTHER_SEX_LABELS:
        return
    if label not in _SEX_LABELS:
        raise row.make_error(f"the sex '{row.cells['sex']}' should be F, M, other or empty")
    if sexes.setdefault(speaker, _SEX_LABELS[label]) != _SEX_LABELS[label]:
        raise row.make_error(f"the speaker '{speaker}' is given as both F and M")


def read_speakers_csv(root: Path, speakers: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Return the sexes of `speakers` in `root`/speakers.csv, if it exists, and notes on it."""
    if not (path := find_entry(root, "speakers.csv")):
        return {}, []
    sexes, absent_names = dict[str, str](), []
    speakers_by_key = {_normalise_name(speaker): speaker for speaker in sorted(speakers)}
    for row in read_table(path, {"speaker": SPEAKER_ALIASES, "sex": SEX_ALIASES}):
        name = row.cells.get("speaker", "")
        if speaker := name if name in speakers else speakers_by_key.get(_normalise_name(name)):
            record_sex(row, speaker, sexes)
        elif name:
            absent_names.append(name)
    notes = []
    if unlabelled_speakers := sorted(set(speakers) - set(sexes)):
        notes.append(f"speakers.csv gives no sex for {format_names(unlabelled_speakers)}.")
    if absent_names:
        notes.append(f"speakers.csv lists speakers with no audio: {format_names(absent_names)}.")
    return sexes, notes


def _normalise_name(speaker: str) -> str:
    """Remove what spreadsheets change: letter case, Unicode form, leading zeros and '.0'."""
    name = unicodedata.normalize("NFKC", speaker).casefold()
    number = re.fullmatch(r"0*(\d+)(\.0+)?", name)
    return number[1] if number else name
