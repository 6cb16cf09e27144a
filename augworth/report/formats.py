"""CSV, Markdown and LaTeX in which any name stays text."""

import itertools
import re
import unicodedata

import pandas as pd

from augworth.report.document import Table

FORMULA_START = re.compile(r"^(?=\s*[=+\-@]|[\t\r\n])")
WHOLE_COLUMNS = (
    "steps",
    "train_samples",
    "n_paired",
    "n_probes",
    "seeds_needed",
    "fold",
    "n_units",
    "units_needed",
    "seeds_with_units",
)

# An underscore between two letters or digits starts no emphasis, so the usual names stay readable.
MARKDOWN_ACTIVE = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?=[-+=\s]|$)")
MARKDOWN_NUMBERED = re.compile(r"^(\d+)([.)](?:\s|$))")

LATEX_SYMBOLS = {
    **{symbol: "\\" + symbol for symbol in "&%#_{}"},
    # A bracket or a star that starts a row would be read as an argument of the line break before it.
    **{symbol: "{" + symbol + "}" for symbol in "[]*`"},
    **{symbol: f"${symbol}$" for symbol in "<>|"},
    **{"\\": r"$\backslash$", "$": r"{\char36}", "~": r"\~{}", "^": r"\^{}", '"': r"\texttt{\char34}"},
    **{"−": "$-$", "±": r"$\pm$", "×": r"$\times$", "°": r"$^\circ$", "†": r"$\dagger$", "∞": r"$\infty$"},
    **{"–": "--", "-": "-{}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}"},
}
LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
LATEX_ROWS_PER_PAGE = 40
LATEX_OPENING = r"""% Compile this file, or \input it into a document that loads booktabs and graphicx.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\augworthend{}
\else
  \documentclass{article}
  \usepackage[margin=2cm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\augworthend{\end{document}}
  \AtBeginDocument{\extrafloats{500}}
  \begin{document}
\fi
"""


def csv_text(frame: pd.DataFrame) -> str:
    """The table as CSV. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        cells = [cell for cell in frame[name].unique() if isinstance(cell, str)]
        if guarded := {cell: f"'{cell}" for cell in cells if FORMULA_START.match(cell)}:
            frame[name] = frame[name].replace(guarded)
    for name in frame.columns.intersection(list(WHOLE_COLUMNS)):
        frame[name] = frame[name].astype(float).round().astype("Int64")
    return frame.to_csv(index=False, float_format="%.10g", lineterminator="\r\n")


def markdown_text(text: str) -> str:
    return MARKDOWN_NUMBERED.sub(r"\1\\\2", MARKDOWN_ACTIVE.sub(r"\\\g<0>", " ".join(text.split())))


def markdown(title: str, paragraphs: list[str], tables: list[Table]) -> str:
    blocks = [f"# {markdown_text(title)}", *map(markdown_text, paragraphs)]
    for table in tables:
        rule = [":--" if column < table.text_columns else "--:" for column in range(len(table.header))]
        header, *rows = ([markdown_text(cell) for cell in row] for row in (table.header, *table.rows))
        blocks.append(f"## {markdown_text(table.caption)}")
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
        blocks += map(markdown_text, table.notes)
    return "\n\n".join(blocks) + "\n"


def _latex_character(character: str) -> str:
    if character in LATEX_SYMBOLS:
        return LATEX_SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[1:] in LATEX_ACCENTS:
        return f"\\{LATEX_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    # pdflatex has no font for it, and would stop.
    return f"(U+{ord(character):04X})"


def latex_text(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def latex(warnings: list[str], tables: list[Table]) -> str:
    """The tables as a LaTeX document. Each repeats the warnings, as it may be copied out alone."""
    floats = []
    for table in tables:
        for start in range(0, len(table.rows), LATEX_ROWS_PER_PAGE):
            floats.append(_latex_float(table, table.rows[start : start + LATEX_ROWS_PER_PAGE], warnings))
    return "\n".join([LATEX_OPENING, *floats, "\\augworthend\n"])


def _latex_float(table: Table, rows: list[list[str]], warnings: list[str]) -> str:
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (table.header, *rows))
    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    notes = " ".join(map(latex_text, itertools.chain(table.notes, warnings)))
    lines = [
        r"\begin{table}[htbp]\centering\small",
        rf"\caption{{{latex_text(table.caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}",
        "\\end{table}\n",
    ]
    return "\n".join(lines)
