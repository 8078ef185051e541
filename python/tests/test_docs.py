"""Runs the Python code of the manual and the notebook."""

import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager

PROJECT_ROOT = Path(__file__).parents[2]
PAGES = [
    page for page in [*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md")] if b"```python" in page.read_bytes()
]
# A `python` block, and the `text` block with its output if one follows directly.
EXAMPLE_PATTERN = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_prints_the_output_that_it_shows(page, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    variables = {}
    for code, expected in EXAMPLE_PATTERN.findall(page.read_text(encoding="utf-8")):
        exec(code, variables)  # noqa: S102
        assert capsys.readouterr().out == expected


def run_notebook(notebook, directory, **options):
    """Returns the outputs of all cells. The kernel is this interpreter, whichever kernels the user has installed."""
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = nbclient.NotebookClient(notebook, manager, resources={"metadata": {"path": directory}}, **options)
    return [output for cell in client.execute(cleanup_kc=True).cells for output in cell.get("outputs", [])]


def test_notebook_runs_and_draws_its_results(tmp_path):
    outputs = run_notebook(nbformat.read(PROJECT_ROOT / "python/tour.ipynb", 4), tmp_path, timeout=120)
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    formats = [output.get("data", {}) for output in outputs]
    assert sum("&lt;figure" in entry.get("text/html", "") for entry in formats) == 3
    assert sum("image/svg+xml" in entry for entry in formats) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="the kernel is interrupted with a signal")
def test_notebook_shows_progress_and_interrupts_a_search(tmp_path):
    cells = [
        "import dfmine, IPython; lines = []; IPython.display.DisplayHandle.update = lambda _, data, raw: lines.append(data)",
        'dfmine.frequent_itemsets([range(60)], min_count=1).filter("length % 100 = 99").collect()',
        'print(lines[0]["text/plain"], repr(lines[-1]["text/plain"]))',
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.cells[1].metadata["tags"] = ["raises-exception"]
    outputs = run_notebook(
        notebook, tmp_path, interrupt_on_timeout=True, timeout_func=lambda cell: 3 if cell.metadata.get("tags") else 60
    )
    assert [output["ename"] for output in outputs if output["output_type"] == "error"] == ["KeyboardInterrupt"]
    assert re.search(r"1 row loaded.*interrupt the kernel to stop ''", outputs[-1]["text"])
