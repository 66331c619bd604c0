"""The background speakers, whose audio trains the models of unknown speakers."""

from dataclasses import dataclass, field

from vqbench.corpus.inventory import Inventory, create_inventory, require_no_problems
from vqbench.corpus.model import Corpus
from vqbench.corpus.partition import Partition
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.split import segment_for_training
from vqbench.corpus.utterance import Utterance
from vqbench.corpus.validation import normalise_speaker_name
from vqbench.errors import InputError

_MAX_LISTED_SPEAKERS = 10


@dataclass(frozen=True)
class Background:
    """The training utterances of speakers who are in no mixture."""

    speakers: dict[str, list[Utterance]]
    inventory: Inventory | None = None
    """That of `--train-corpus`."""
    notes: list[str] = field(default_factory=list)


def select_untested_speakers(partition: Partition) -> Background:
    """Return the training split of the corpus's own speakers who are in no group."""
    tested_speakers = partition.get_tested_speakers()
    return Background(
        {
            speaker: split.train
            for speaker, split in partition.speech.splits.items()
            if split.train and speaker not in tested_speakers
        }
    )


def load_train_corpus(corpus: Corpus, partition: Partition, settings: DesignSettings) -> Background:
    """Return the speakers of a validated corpus, except the tested speakers of `partition`.

    A speaker is excluded who has a tested speaker's name, or any of their recordings.

    Raises:
        InputError: A file is bad, or no speaker remains.
    """
    tested_speakers = partition.get_tested_speakers()
    speech = partition.speech.inventory
    tested_audio = [u for u in speech.list_utterances() if u.clip.speaker in tested_speakers]
    noise_audio = partition.noise.inventory.list_utterances() if partition.noise else []
    inventory = create_inventory(corpus, [*tested_audio, *noise_audio])
    require_no_problems(corpus.name, inventory.problems, settings.skip_bad)

    tested_names = set(map(normalise_speaker_name, tested_speakers))
    tested_clips = {utterance.clip for utterance in tested_audio}
    names = {clip.speaker for clip in corpus.clips}
    excluded = {name for name in names if normalise_speaker_name(name) in tested_names}
    excluded |= {
        copy.speaker for copy, original in inventory.duplicates if original in tested_clips
    }
    inventory.duplicates = [d for d in inventory.duplicates if d.copy.speaker not in excluded]
    speakers = {
        name: segment_for_training(name, utterances, settings.seed)
        for name, utterances in inventory.speakers.items()
        if name not in excluded
    }
    if not speakers:
        raise InputError(
            f"--train-corpus {corpus.name} has no speaker left: each has the name or a recording "
            "of a test speaker, or has no usable audio."
        )
    notes = []
    if excluded:
        listing = ", ".join(sorted(excluded)[:_MAX_LISTED_SPEAKERS])
        notes.append(
            f"Speakers of {corpus.name} who have the name or a recording of a test speaker, and "
            f"are not trained on: {len(excluded)} ({listing})."
        )
    return Background(speakers, inventory, notes)
