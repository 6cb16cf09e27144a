"""The example notebook runs in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

import augworth

NOTEBOOK = Path(__file__).parents[2] / "examples" / "quickstart.ipynb"


def test_the_notebook_shows_progress_and_its_answers(tmp_path, monkeypatch):
    # One worker, as each has its own imports and compiling to do.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    notebook = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / NOTEBOOK.name)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "12 of 12 runs" in "".join(output.get("text", "") for output in outputs)
    assert sum("<img" in output.get("data", {}).get("text/html", "") for output in outputs) == 2
    compared, chosen = augworth.load(tmp_path / "results").values()
    assert compared.summary.set_index("augmentation")["gain"]["mirror"] < 0
    assert chosen.choice.runs <= 16
