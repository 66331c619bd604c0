"""The statistics that `vqbench corpus` shows."""

from dataclasses import dataclass

from vqbench.corpus.inventory import create_inventory
from vqbench.corpus.model import Corpus
from vqbench.corpus.premixed import PremixedSet
from vqbench.corpus.split import get_duration
from vqbench.corpus.validation import validate_corpus


@dataclass(frozen=True)
class SpeakerSummary:
    """The usable audio of one speaker."""

    name: str
    sex: str | None
    clips: int
    minutes: float
    rates: list[int]
    session_count: int


@dataclass(frozen=True)
class CorpusSummary:
    """The speakers of a corpus, and one line for each note, duplicate and bad file."""

    speakers: list[SpeakerSummary]
    fingerprint: str
    notes: list[str]
    duplicates: list[str]
    problems: list[str]


def summarise_corpus(corpus: Corpus, channel: int | None = None) -> CorpusSummary:
    """Decode every file, and count the audio that a run could use.

    Raises:
        InputError: The speakers' names are invalid.
    """
    corpus = validate_corpus(corpus, channel)
    notes = list(corpus.notes)
    if corpus.mixtures:
        premixed = PremixedSet.scan(corpus, channel)
        inventory = premixed.inventory
        inventory.add_clips(corpus.clips)
        fingerprint = premixed.compute_fingerprint()
        notes.append(f"Premixed mixtures: {len(corpus.mixtures)}. The table is the training audio.")
    else:
        inventory = create_inventory(corpus)
        fingerprint = inventory.compute_fingerprint()
        if len(inventory.speakers) < 2:
            notes.append("A run needs at least two speakers, or --noise.")
    if corpus.synthesised:
        notes.append("This speech is synthesised.")
    if corpus.credit:
        notes.append(corpus.credit)
    speakers = [
        SpeakerSummary(
            name,
            corpus.sexes.get(name),
            len({utterance.clip for utterance in utterances}),
            get_duration(utterances) / 60,
            sorted({utterance.span.rate for utterance in utterances}),
            len({utterance.clip.session for utterance in utterances}),
        )
        for name, utterances in inventory.speakers.items()
    ]
    duplicates = inventory.describe_duplicates()
    return CorpusSummary(speakers, fingerprint, notes, duplicates, inventory.problems)
