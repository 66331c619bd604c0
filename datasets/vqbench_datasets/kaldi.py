"""A Kaldi data directory: wav.scp and utt2spk, optionally with segments, text and spk2gender."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vqbench import Clip, Corpus, InputError
from vqbench_datasets.csv_reader import read_lines
from vqbench_datasets.listing import format_names, require_path

# Commands that only decode one file, which is therefore read directly.
_DECODING_COMMAND = re.compile(
    r"(?:\S*/)?(?:cat|flac(?: +(?:-[cds]+|--decode|--stdout|--silent))+"
    r"|sph2pipe(?: +(?:-f +(?:wav|rif)|-p|-c +(?P<channel>[12])))+)"
    r" +(?P<path>[^-\s|;&<>$*'\"`][^\s|;&<>$*'\"`]*) *\|"
)
_UNSUPPORTED_SOURCES = {
    r"\|.*|.*\|": "a shell command, which is never run",
    r"-|/dev/stdin": "standard input",
    r".+\[[\d:,]*\]": "a range of a matrix",
    r".+:\d+": "a byte offset into an archive",
    r"(\w+,)*(ark|scp)(,\w+)*:.*": "a table specifier",
}
# Kaldi's LibriSpeech recipes name each chapter of a reader as a speaker.
_CHAPTER_SPEAKER = re.compile(r"(?P<reader>(?:[a-z]+-)?\d+)[-_](?P<chapter>\d+)")


class _Segment(NamedTuple):
    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    """Counted from 1."""


@dataclass(frozen=True)
class Kaldi:
    """A Kaldi data directory. Commands in its wav.scp are never run."""

    def recognises(self, path: Path) -> bool:
        return (path / "wav.scp").is_file() and (path / "utt2spk").is_file()

    def load(self, path: Path | None) -> Corpus:
        directory = require_path(path, "kaldi")
        if not self.recognises(directory):
            raise InputError(
                f"{directory} is not a Kaldi data directory: it needs wav.scp and utt2spk."
            )
        sources = _read_index(directory / "wav.scp")
        speakers = _read_index(directory / "utt2spk")
        texts = _read_index(directory / "text", allow_empty_values=True)
        listed_segments = {
            utterance: _parse_segment(directory / "segments", utterance, value)
            for utterance, value in _read_index(directory / "segments").items()
        }
        segments = listed_segments or {recording: _Segment(recording) for recording in sources}

        clips, problems = {}, []
        for utterance, (recording, start, end, channel) in segments.items():
            if recording not in sources:
                problems.append(f"segments: '{recording}' is not in wav.scp.")
                continue
            source, source_channel = _unwrap_decoding_command(sources[recording])
            if description := _describe_unsupported_source(source):
                problems.append(
                    f"wav.scp: '{recording}' is {description}. Save it as an audio file, and "
                    "list that."
                )
            elif utterance not in speakers:
                problems.append(f"utt2spk: '{utterance}' has no speaker.")
            else:
                clips[utterance] = Clip(
                    _resolve_path(directory, source),
                    speakers[utterance],
                    start,
                    end,
                    session=recording if listed_segments else None,
                    text=texts.get(utterance) or None,
                    channel=source_channel or channel,
                )
        audio_index = "segments" if listed_segments else "wav.scp"
        problems += [
            f"utt2spk: '{utterance}' is not in {audio_index}."
            for utterance in speakers
            if utterance not in segments
        ]
        problems += _compare_spk2utt(directory, speakers)

        notes = []
        used_recordings = {segment.recording for segment in segments.values()}
        if names := [recording for recording in sources if recording not in used_recordings]:
            notes.append(f"Left out, as in wav.scp but not in segments: {format_names(names)}.")
        if names := [name for name in texts if name not in segments and name not in speakers]:
            notes.append(f"Left out, as in text but not in {audio_index}: {format_names(names)}.")
        labels = _read_index(directory / "spk2gender")
        sexes = {name: sex.upper() for name, sex in labels.items() if sex.upper() in ("F", "M")}
        corpus = Corpus(
            directory.name,
            list(clips.values()),
            sexes,
            problems=list(dict.fromkeys(problems)),
            notes=notes,
        )
        return _merge_chapters(corpus) if _has_chapter_speakers(clips) else corpus


def _read_index(path: Path, *, allow_empty_values: bool = False) -> dict[str, str]:
    """Read lines of the form '<key> <value>'. A missing file is empty."""
    index: dict[str, str] = {}
    for line_number, line in enumerate(read_lines(path) if path.exists() else [], 1):
        if not line.strip():
            continue
        key, value, *_ = *line.strip().split(maxsplit=1), ""
        if not (value or allow_empty_values):
            raise InputError(f"{path}, line {line_number}: '{key}' has no value.")
        if index.setdefault(key, value) != value:
            raise InputError(f"{path}, line {line_number}: '{key}' is listed twice.")
    return index


def _parse_segment(path: Path, utterance: str, value: str) -> _Segment:
    """Parse '<recording> <start> <end> [<channel>]'. Kaldi counts channels from 0."""
    recording, *fields = value.split()
    try:
        start, end = map(float, fields[:2])
        channels = [int(field) + 1 for field in fields[2:]]
    except ValueError:
        start, end, channels = math.nan, math.nan, []
    if not math.isfinite(start + end) or len(channels) > 1 or min(channels, default=1) < 1:
        raise InputError(
            f"{path}: '{utterance}' has the value '{value}'. Expected a recording, a start and "
            "an end in seconds, and optionally a channel counted from 0."
        )
    return _Segment(recording, start, None if end == -1 else end, next(iter(channels), None))


def _unwrap_decoding_command(source: str) -> tuple[str, int | None]:
    """Return the file and channel that a decoding command reads, or else (source, None)."""
    if match := _DECODING_COMMAND.fullmatch(source):
        return match["path"], int(match["channel"]) if match["channel"] else None
    return source, None


def _describe_unsupported_source(source: str) -> str | None:
    patterns = _UNSUPPORTED_SOURCES.items()
    return next((text for pattern, text in patterns if re.fullmatch(pattern, source)), None)


def _resolve_path(directory: Path, source: str) -> Path:
    """Kaldi's paths are relative to the recipe, which is usually two directories up."""
    candidates = [base / source for base in (directory, *directory.parents[:3], Path.cwd())]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def _compare_spk2utt(directory: Path, speakers: Mapping[str, str]) -> list[str]:
    """Return a problem for each utterance that spk2utt assigns differently from utt2spk."""
    return [
        f"spk2utt: '{utterance}' belongs to '{speaker}', but not in utt2spk, which is used."
        for speaker, utterances in _read_index(directory / "spk2utt").items()
        for utterance in utterances.split()
        if speakers.get(utterance) != speaker
    ]


def _has_chapter_speakers(clips: Mapping[str, Clip]) -> bool:
    """Return whether each utterance ID is <reader>-<chapter>-<4 digits>, as in LibriSpeech."""
    return bool(clips) and all(
        (match := _CHAPTER_SPEAKER.fullmatch(clip.speaker))
        and re.search(rf"{match['reader']}[-_]{match['chapter']}[-_]\d{{4}}", utterance)
        for utterance, clip in clips.items()
    )


def _merge_chapters(corpus: Corpus) -> Corpus:
    """Make each reader one speaker, whose sessions are the chapters."""
    clips, sexes = [], {}
    for clip in corpus.clips:
        reader, chapter = re.split(r"[-_](?=\d+$)", clip.speaker)
        clips.append(replace(clip, speaker=reader, session=chapter))
        if clip.speaker in corpus.sexes:
            sexes[reader] = corpus.sexes[clip.speaker]
    note = "utt2spk names LibriSpeech chapters as speakers. Each reader's chapters are merged."
    return replace(corpus, clips=clips, sexes=sexes, notes=[*corpus.notes, note])
