"""Conversion of a manifest from results format 1 to format 2.

Format 2 adds optional keys and columns, so `scores.csv` needs no conversion. The one changed value
is `settings`: format 1 has the text of a Python expression with class names, and format 2 has a
flat table of parameters that names each component by its registered name.
"""

import ast
import re
from typing import Any

from vqbench.results.manifest import FORMAT_VERSION, Manifest

_NOISE_CODEBOOK_SUFFIX = re.compile(r", noise codebook of (\d+)$")


def upgrade_manifest(manifest: Manifest) -> Manifest:
    """Return `manifest` in the current format. A current manifest keeps its values."""
    upgraded = {"format_version": FORMAT_VERSION} | manifest | {"format_version": FORMAT_VERSION}
    for kind in ("methods", "scores"):
        upgraded[kind] = {name: _upgrade_entry(entry) for name, entry in manifest[kind].items()}
    return upgraded


def _upgrade_entry(entry: dict[str, Any]) -> dict[str, Any]:
    text = entry["settings"]
    if not isinstance(text, str):
        return entry
    settings: dict[str, Any] = {
        slot: spec.partition("[")[0] for slot, spec in entry.get("slots", {}).items()
    }
    if match := _NOISE_CODEBOOK_SUFFIX.search(text):
        settings["noise_codebook_size"] = int(match[1])
        text = text[: match.start()]
    try:
        # A class that is defined in a function has "<locals>" in its name.
        expression = ast.parse(text.replace(".<locals>", ""), mode="eval").body
    except SyntaxError:
        expression = None
    if isinstance(expression, ast.Call):
        settings |= _flatten_keywords(expression, prefix="")
    elif text and "files" not in entry:
        settings["description"] = text
    # The file names of stored audio examples contain a digest of the original text.
    return entry | {"settings": settings, "format_1_settings": entry["settings"]}


def _flatten_keywords(call: ast.Call, prefix: str) -> dict[str, Any]:
    """Convert `A(x=1, part=B(y=2))` to `{"x": 1, "part.y": 2}`, without the class names."""
    settings: dict[str, Any] = {}
    for keyword in call.keywords:
        name, node = f"{prefix}{keyword.arg}", keyword.value
        if isinstance(node, ast.Call) and not _is_sequence(node):
            settings |= _flatten_keywords(node, prefix=f"{name}.")
        else:
            settings[name] = _convert_value(node)
    return settings


def _is_sequence(call: ast.Call) -> bool:
    return ast.unparse(call.func) in ("tuple", "list")


def _convert_value(node: ast.expr) -> object:
    if isinstance(node, ast.Call) and _is_sequence(node):
        return [_convert_value(argument) for argument in node.args]
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)
