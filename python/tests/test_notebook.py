import re
from pathlib import Path

import nbclient
import nbformat
from jupyter_client import AsyncKernelManager

NOTEBOOK = Path(__file__).parents[2] / "examples" / "kernel-performance.ipynb"


def test_the_notebook_shows_what_its_text_says():
    kernel = AsyncKernelManager(transport="ipc", ip="notebook")
    notebook = nbclient.NotebookClient(nbformat.read(NOTEBOOK, as_version=4), km=kernel).execute(cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    rows = re.findall(r"^\w+: ([\d.]+) us, ([\w-]+), \w+ ([\d,.]+)$", printed, re.MULTILINE)
    assert len(rows) == len(printed.splitlines()) == 6, printed
    times, causes, values = zip(*[(float(t), cause, float(v.replace(",", ""))) for t, cause, v in rows], strict=True)
    assert causes[::2] == ("divergence", "uncoalesced-access", "low-occupancy"), printed
    assert all(slow > 1.5 * fast for slow, fast in zip(times[::2], times[1::2], strict=True)), printed
    assert 8 <= values[0] < 9 and (values[1], values[2] / values[3]) == (32, 8), printed
    assert values[4] < 20 < 50 < values[5], printed
