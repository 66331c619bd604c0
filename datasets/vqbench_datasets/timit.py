"""TIMIT: {TRAIN,TEST}/<dialect>/<speaker>/<sentence>.WAV, in any letter case."""

from dataclasses import dataclass, replace

from vqbench import Clip
from vqbench_datasets.layout import Matches, NamedLayout, select_first_versions


@dataclass(frozen=True)
class Timit(NamedLayout):
    """Your copy of TIMIT. With half a minute a speaker, it suits the independent scenario."""

    name = "timit"
    pattern = (
        r"(?:(?P<split>train|test)/)?dr[1-8]/(?P<speaker>[fm][a-z]{3}\d)/"
        r"(?P<sentence>s[aix]\d+)(?:\.\w+)+"
    )
    credit = "TIMIT Acoustic-Phonetic Continuous Speech Corpus, LDC93S1"
    citation = """@misc{garofolo1993timit,
  author = {Garofolo, John S. and others},
  title = {{TIMIT} Acoustic-Phonetic Continuous Speech Corpus},
  publisher = {Linguistic Data Consortium},
  note = {LDC93S1},
  doi = {10.35111/17gk-bn40},
  year = {1993},
}"""

    def build_clips(self, matches: Matches) -> list[Clip]:
        """Prefer SA1.WAV to its copy SA1.WAV.wav. Keep the official split if it is usable."""
        ranked = sorted(matches, key=lambda entry: len(entry[0].name))
        clips = [
            Clip(
                path,
                match["speaker"],
                split=match["split"] and match["split"].lower(),
                sentence=match["sentence"].lower(),
            )
            for path, match in select_first_versions(ranked)
        ]
        test_speakers = {clip.speaker for clip in clips if clip.split == "test"}
        if len(test_speakers) > 1 and any(clip.split == "train" for clip in clips):
            return clips
        return [replace(clip, split=None) for clip in clips]

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        return {match["speaker"]: match["speaker"][0].upper() for _, match in matches}
