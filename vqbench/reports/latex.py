"""LaTeX for papers: escaping, float environments, the protocol paragraph and BibTeX."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

from vqbench.files import sanitise_filename
from vqbench.reports.labels import format_corpus_title, get_protocol_metadata
from vqbench.reports.protocol_text import format_protocol
from vqbench.results.results import Results

_OVERRIDES = {
    # These would be read as an optional or starred argument after a line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # The default font encoding has other glyphs at these positions.
    "|": r"\textbar",
    "`": r"\textasciigrave",
    "±": r"\ensuremath{\pm}",
    "†": r"\ensuremath{\dagger}",
}
_PORTABLE_CHARACTERS = re.compile(
    r"[ -~À-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıŁ-ňŌ-ťŨ-űŴ-ž"
    r"ΓΔΘΛΞΠΣΦΨΩα-ξπ-ω±†°\xd7\u2013\u2014\u2018\u2019“”…≤≥]"
)
"""The characters whose pylatexenc macros compile without `fontenc` or another package."""


@cache
def _get_encoder() -> Any:
    from pylatexenc import latexencode

    overrides = {ord(character): macro for character, macro in _OVERRIDES.items()}
    rule = latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, overrides)
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[rule, "defaults"], unknown_char_warning=False
    )


def escape(text: str) -> str:
    """Return LaTeX that prints `text`. A character that pdflatex lacks prints as its code point."""
    portable_text = "".join(
        character if _PORTABLE_CHARACTERS.match(character) else f"[U+{ord(character):04X}]"
        for character in unicodedata.normalize("NFC", " ".join(text.split()))
    )
    return re.sub("-(?=-)", "-{}", _get_encoder().unicode_to_latex(portable_text))


def format_label(prefix: str, name: str) -> str:
    r"""Return a `\label` command, as `\label{tab:leaderboard}`."""
    return rf"\label{{{prefix}:{sanitise_filename(name)}}}"


def format_table_float(
    caption: str, name: str, body: Sequence[str], footnote: str, *, one_column: bool
) -> str:
    """Return a `table`, or a `table*` that spans the page. `body` is lines of LaTeX."""
    environment = "table" if one_column else "table*"
    lines = [
        rf"\begin{{{environment}}}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escape(caption)}}}",
        format_label("tab", name),
        r"\smallskip",
        *body,
        r"\par\smallskip",
        rf"\parbox{{\linewidth}}{{\scriptsize {escape(footnote)}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def format_figure_float(name: str, caption: str, *, one_column: bool) -> str:
    """Return a `figure` or `figure*` that includes `<name>.pdf` from its own file's directory."""
    environment = "figure" if one_column else "figure*"
    graphic = rf"\includegraphics{{\CurrentFilePath/{name}.pdf}}"
    lines = [
        r"% Needs \usepackage{graphicx}, and LaTeX 2020-10 or later.",
        rf"\begin{{{environment}}}[tp]",
        r"\centering",
        rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{graphic}}}",
        rf"\caption{{{escape(caption)}}}",
        format_label("fig", name),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def format_protocol_paragraph(results: Results) -> str:
    """Return `protocol.tex`: the protocol, with citations of the entries of `references.bib`."""
    citations = [
        rf"{sentence}~\cite{{{','.join(sorted(entries))}}}."
        for sentence, entries in _collect_citations(results).items()
        if entries
    ]
    return "\n".join([escape(format_protocol(results)), *citations]) + "\n"


def format_bibliography(results: Results) -> str:
    """Return `references.bib`: the entries of the data, methods and scores that were used."""
    entries: dict[str, str] = {}
    for group in _collect_citations(results).values():
        entries |= group
    return "".join(f"{entries[key]}\n\n" for key in sorted(entries))


def _collect_citations(results: Results) -> dict[str, dict[str, str]]:
    """Return {start of the citing sentence: {BibTeX key: entry}}."""
    manifest = results.manifest
    methods, scores = (
        [text for entry in manifest[kind].values() for text in entry.get("citations", [])]
        for kind in ("methods", "scores")
    )
    texts = {
        "The speech is from": [manifest["corpus"].get("citation") or ""],
        "The mixtures and conditions follow": get_protocol_metadata(results).get("citations", []),
        "The methods follow": methods,
        "The scores are those of": scores,
    }
    entry_pattern = re.compile(r"(?s)@\w+\s*\{\s*([\w:./+-]+)\s*,.*?(?=\n\s*@\w+\s*\{|\Z)")
    return {
        sentence: {m[1]: m[0].strip() for text in group for m in entry_pattern.finditer(text)}
        for sentence, group in texts.items()
    }


def format_document(results: Results, figure_stems: Sequence[str], *, one_column: bool) -> str:
    """Return `report.tex`, a complete document that includes the other files as a paper would."""
    lines = [
        r"\documentclass[twocolumn]{article}" if one_column else r"\documentclass{article}",
        r"\usepackage[a4paper,margin=14mm]{geometry}",
        r"\usepackage{booktabs,graphicx,url}",
        r"\sloppy",
        r"\begin{document}",
        rf"\section*{{{escape(format_corpus_title(results))}}}",
        r"\suppressfloats[t]",
        r"\input{protocol}",
        r"\input{leaderboard}",
    ]
    if one_column:
        lines += [rf"\input{{{stem}.tex}}" for stem in figure_stems]
    if any(_collect_citations(results).values()):
        lines += [r"\bibliographystyle{plain}", r"\bibliography{references}"]
    return "\n".join([*lines, r"\end{document}"]) + "\n"
