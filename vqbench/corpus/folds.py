"""Cross-validation folds, which give speaker-dependent methods training audio on a premixed set.

Most utterances of a premixed set's speakers are in some mixture. Each speaker's tested utterances
are therefore divided into folds, and a mixture's model leaves out the fold of its utterance.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vqbench.corpus.audio_metadata import AudioFile
from vqbench.corpus.inventory import Inventory
from vqbench.corpus.model import Clip
from vqbench.corpus.partition import SplitAudio
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.split import TrainTestSplit, segment_for_training
from vqbench.files import derive_seed

FOLD_COUNT = 5


def create_cross_validation(
    inventory: Inventory,
    tested_utterances: Sequence[Sequence[Clip]],
    other_clips: Sequence[Clip],
    settings: DesignSettings,
) -> SplitAudio:
    """Fill `inventory`, and assign each tested utterance to a fold.

    Args:
        inventory: The scanned files.
        tested_utterances: For each tested utterance, the files that contain it. A stored set has
            one for each mixture, each scaled and cut differently. The longest is trained on.
        other_clips: Further training audio. Copies of tested utterances are removed from it.
        settings: With `split="sessions"` each fold is one session, tested or not.
    """

    def get_signal_length(clip: Clip) -> int:
        metadata = inventory.metadata[AudioFile(clip.path, clip.channel)]
        return metadata.signal_stop - metadata.signal_start

    tested_paths = {clip.path for versions in tested_utterances for clip in versions}
    tested = [replace(max(v, key=get_signal_length), split="test") for v in tested_utterances]
    untested = [replace(c, split="train") for c in other_clips if c.path not in tested_paths]
    inventory.add_clips([*tested, *untested])

    # Two tested utterances that share audio may be in different folds, so neither is trained on.
    shared_clips = {
        clip
        for copy, original in inventory.duplicates
        if copy != original and copy.split == "test"
        for clip in (copy, original)
    }
    splits = {}
    for name, utterances in inventory.speakers.items():
        usable = [utterance for utterance in utterances if utterance.clip not in shared_clips]
        splits[name] = TrainTestSplit(segment_for_training(name, usable, settings.seed), [])
    if settings.split == "sessions":
        return SplitAudio(inventory, splits, _assign_sessions(tested_utterances, untested))
    return SplitAudio(inventory, splits, _assign_folds(tested_utterances, settings.seed))


def _assign_folds(
    tested_utterances: Sequence[Sequence[Clip]], seed: int
) -> dict[str, dict[Path, int]]:
    folds: dict[str, dict[Path, int]] = defaultdict(dict)
    counts: dict[str, int] = defaultdict(int)
    for versions in sorted(
        tested_utterances, key=lambda clips: derive_seed(seed, "fold", clips[0].path.stem)
    ):
        speaker = versions[0].speaker
        folds[speaker] |= {clip.path: counts[speaker] % FOLD_COUNT for clip in versions}
        counts[speaker] += 1
    return dict(folds)


def _assign_sessions(
    tested_utterances: Sequence[Sequence[Clip]], untested: Sequence[Clip]
) -> dict[str, dict[Path, int]]:
    folds: dict[str, dict[Path, int]] = defaultdict(dict)
    session_indices: dict[str, dict[str | None, int]] = defaultdict(dict)
    for versions in tested_utterances:
        speaker = versions[0].speaker
        session = next(filter(None, (clip.session for clip in versions)), None)
        fold = session_indices[speaker].setdefault(session, len(session_indices[speaker]))
        folds[speaker] |= {clip.path: fold for clip in versions}
    for clip in untested:
        if clip.session in session_indices[clip.speaker]:
            folds[clip.speaker][clip.path] = session_indices[clip.speaker][clip.session]
    return dict(folds)
