"""The `A:B,C:D` notation of `--pairs`, in which a speaker's name may contain `,` or `:`."""

import json
import re
from collections.abc import Collection, Iterable

from vqbench.errors import InputError

Group = tuple[str, ...]
_Token = tuple[str, str]  # A name, and the separator that follows it.
_QUOTED_NAME = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"(\s*{_QUOTED_NAME}\s*|[^,:]*)([,:]|\Z)")


def format_speaker_group(names: Iterable[str]) -> str:
    """Return the unambiguous text of one group: a name with a separator is in double quotes."""
    return ":".join(
        json.dumps(name, ensure_ascii=False) if re.search('[,:"]', name) else name for name in names
    )


def parse_speaker_groups(text: str, speakers: Collection[str]) -> list[Group]:
    """Split `text` into groups at `,`, and each group into names at `:`.

    A separator belongs to a name if the name is in double quotes, or if that is the only way to
    read `text` as names in `speakers`. Raises InputError if there are several ways.
    """
    tokens = _tokenise(text)
    parses = _match_speakers(tokens, speakers)
    if len(parses) > 1:
        alternatives = (",".join(map(format_speaker_group, _group(parse))) for parse in parses)
        raise InputError(
            f"pairs={text} is ambiguous. Put names in double quotes: {' or '.join(alternatives)}"
        )
    groups = _group(parses[0] if parses else [(_unquote(name), end) for name, end in tokens])
    if not groups or not all(map(all, groups)):
        raise InputError(f"pairs={text} has an empty name. Write groups as A:B,C:D.")
    return groups


def _tokenise(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text.strip(", ")):
        tokens.append((match[1], match[2]))
        if not match[2]:
            break
    return tokens


def _unquote(name: str) -> str:
    name = name.strip()
    try:
        return str(json.loads(name)) if re.fullmatch(_QUOTED_NAME, name) else name
    except json.JSONDecodeError:
        return name[1:-1]


def _match_speakers(tokens: list[_Token], speakers: Collection[str]) -> list[list[_Token]]:
    """Return up to two ways to join consecutive tokens so that every name is in `speakers`."""
    max_span = 1 + max((name.count(",") + name.count(":") for name in speakers), default=0)
    prefix_parses: list[list[list[_Token]]] = [[[]]]
    for stop in range(1, len(tokens) + 1):
        parses = []
        last_name, separator = tokens[stop - 1]
        for start in range(max(0, stop - max_span), stop):
            name = _unquote("".join(map("".join, tokens[start : stop - 1])) + last_name)
            if name in speakers:
                parses += [[*prefix, (name, separator)] for prefix in prefix_parses[start]]
        prefix_parses.append(parses[:2])
    return prefix_parses[-1]


def _group(tokens: list[_Token]) -> list[Group]:
    groups: list[Group] = []
    names: list[str] = []
    for name, separator in tokens:
        names.append(name)
        if separator != ":":
            groups.append(tuple(names))
            names = []
    return groups
