"""The course's notebooks, in a real kernel."""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PACKAGES = ("freqcore", "freqlab", "hifi", "m3sr")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def is_tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


@each_notebook
def test_each_check_fails_on_a_wrong_answer_and_passes_on_the_solution(path, tmp_path, monkeypatch):
    notebook, cells, attempts = nbformat.read(path, 4), [], []
    for index, cell in enumerate(notebook.cells):
        if is_tagged(cell, "solution"):
            check = notebook.cells[index + 1].source
            attempts.append(nbformat.v4.new_code_cell(f"{spoilt(cell.source)}\n{check}"))
            attempts[-1].metadata["tags"] = ["raises-exception"]
            cells.append(attempts[-1])
        cells.append(cell)
        if is_tagged(cell, "parameters"):
            cells.append(nbformat.v4.new_code_cell("STEPS = 6"))
    notebook.cells = cells
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert len(attempts) >= 2
    errors = [output.ename for x in attempts for output in x.outputs if "ename" in output]
    assert errors == ["AssertionError"] * len(attempts)


def spoilt(solution):
    """With one plausible slip."""
    slips = {
        "np.fft.ifftshift(image)": "np.fft.fftshift(image)",
        "axis=1": "axis=0",
        "mask, measured, forward(guess)": "mask, forward(guess), measured",
        "range(rounds)": "range(0)",
        "ll[None, None] / 2": "ll[None, None]",
        "+ delta[t] * B[t]": "+ B[t]",
        "5.0, 0.15": "0.15, 5.0",
        " + high": "",
        ", guidance=False": "",
        "ddof=1": "ddof=0",
    }
    (slip,) = (right for right in slips if right in solution)
    return solution.replace(slip, slips[slip])


@each_notebook
def test_a_notebook_imports_only_names_that_the_manual_gives(path):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    code = "\n".join(x.source for x in nbformat.read(path, 4).cells if x.cell_type == "code")
    imports = (x for x in ast.walk(ast.parse(code)) if isinstance(x, ast.ImportFrom))
    own = [(x.module, y.name) for x in imports if x.module.startswith(PACKAGES) for y in x.names]
    assert own
    assert [x for x in own if not re.search(r"{}\b.*\b{}\b".format(*x), manual)] == []
