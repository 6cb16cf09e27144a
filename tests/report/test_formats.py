"""Names stay text, as judged by the programs that read each format."""

import csv
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from augworth.report.document import Table
from augworth.report.formats import latex, markdown
from tests.analyse.synthetic import HOSTILE


def test_csv_holds_no_formula_and_numbers_stay_numbers(hostile):
    cells = set()
    for path in hostile.folder.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert {f"'{name}" if name[0] in "=@-" else name for name in HOSTILE} <= cells
    unguarded = [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert unguarded
    assert all(-1e9 < float(cell) < 0 for cell in unguarded)
    assert sum(cell.startswith("'") for cell in cells) == 3


@pytest.mark.parametrize(
    "name", [*HOSTILE, "1. one", "- dash", "---", "# hash", "a_b", "__a__", "&amp;", "a\\"]
)
def test_markdown_renders_the_name_itself(name):
    text = markdown(name, [name], [Table(caption=name, header=[name, "x"], rows=[[name, "x"]], notes=[name])])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    inline = [
        [(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"
    ]
    assert inline == [[("text", each)] for each in (name, name, name, name, "x", name, "x", name)]


@pytest.fixture
def typeset(require, tmp_path):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and pdftotext")

    def run(source):
        (tmp_path / "main.tex").write_text(source, "utf-8")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "main.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert "Overfull \\hbox" not in done.stdout
        assert "too large" not in done.stdout
        return subprocess.check_output(["pdftotext", "-layout", "main.pdf", "-"], cwd=tmp_path).decode()

    return run


def test_latex_compiles_by_itself(typeset, hostile):
    text = typeset((hostile.folder / "summary.tex").read_text("utf-8"))
    for words in ("<b>&", "50%", "=1+1", "$\\nope{x", "a|b", "[../*x*]#", "--(U+732B)", "harms"):
        assert words in text


def test_latex_compiles_inside_a_paper(typeset, toy, tmp_path):
    shutil.copy(toy.folder / "summary.tex", tmp_path)
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    text = typeset(preamble + r"\begin{document}Before\input{summary}Afterwards\end{document}")
    assert "Afterwards" in text
    assert "1,238.03" in text


def test_long_latex_tables_lose_no_row(typeset):
    rows = [[f"[{index}]", "x"] for index in range(130)]
    text = typeset(latex([], [Table(caption="long", header=["a", "b"], rows=rows)]))
    assert all(name in text for name, _ in rows)
