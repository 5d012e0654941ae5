"""Run notebooks from the top, and store their outputs: python notebooks/refresh.py FILE..."""

import sys
from base64 import b64decode
from pathlib import Path
from time import perf_counter

import nbformat
from nbclient import NotebookClient

WIDGET = "application/vnd.jupyter.widget-view+json"
IMAGES = Path(__file__).parent.parent / "docs" / "images"


def refresh(path: str) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
    # Its stand-in for sliders writes to the socket that it waits on, and may then miss the reply.
    client.widget_registry.clear()
    client.coalesce_streams = True
    client.execute()
    for cell in notebook.cells:
        # A slider is dead without its kernel, and the cell beside it has the same figure.
        if any(WIDGET in output.get("data", {}) for output in cell.get("outputs", [])):
            cell.outputs = []
        if name := cell.metadata.get("image"):  # the README shows this cell's figure
            (IMAGES / name).write_bytes(b64decode(cell.outputs[-1].data["image/png"]))
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        start = perf_counter()
        refresh(path)
        print(f"{path}: {perf_counter() - start:.0f} s")
