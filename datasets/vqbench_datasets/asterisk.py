"""Asterisk's telephone prompts: <language>_<sex>_<speaker>/**/<prompt>.wav."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from vqbench import Clip, InputError
from vqbench_datasets.layout import Matches, NamedLayout

NON_SPEECH_PROMPTS = re.compile(r"silence/.*|beep.*|.*-2tone|confbridge-(join|leave)|tt-monkeys")
WAV_HEADER_BYTES = 44


@dataclass(frozen=True)
class Asterisk(NamedLayout):
    """Real 8 kHz speech, about 25 minutes a speaker, from Debian's asterisk-core-sounds."""

    name = "asterisk"
    pattern = (
        r"(?-i:(?P<language>[a-z]{2})_[A-Z]{2}_(?P<sex>[fm]))_"
        r"(?P<speaker>[^/]+)/(?P<prompt>.+)\.\w+"
    )
    exclusion_reason = "not speech, empty, or in a speaker's second language"
    credit = "The Asterisk core sounds, as packaged in Debian's asterisk-core-sounds"
    install_directory: ClassVar = Path("/usr/share/asterisk/sounds")

    def get_default_path(self) -> Path:
        if not any(self.install_directory.glob("??_??_?_*/*.wav")):
            raise InputError(
                f"Found no Asterisk prompts in {self.install_directory}. Install them with "
                "`apt install asterisk-core-sounds-{en,fr,it,ru}-wav`, or give your copy as "
                "asterisk:PATH."
            )
        return self.install_directory

    def build_clips(self, matches: Matches) -> list[Clip]:
        """Use only the first language of a speaker who recorded several."""
        clips, languages = [], dict[str, str]()
        for path, match in matches:
            speaker, language, prompt = match.group("speaker", "language", "prompt")
            if languages.setdefault(speaker, language) != language or NON_SPEECH_PROMPTS.fullmatch(
                prompt
            ):
                continue
            # A word that a language lacks is shipped as a header with no samples.
            if not path.exists() or path.stat().st_size != WAV_HEADER_BYTES:
                clips.append(Clip(path, speaker, sentence=f"{language}/{prompt}"))
        return clips

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        return {match["speaker"]: match["sex"].upper() for _, match in matches}
