"""What a notebook shows, and the tutorial."""

import base64
import io
import re
import shutil

import pytest
from factories import ROOT
from PIL import Image

import yolomg


def cells_of(page):
    return [re.findall(r"<t[dh][^>]*>\s*(.*?)\s*</t[dh]>", row) for row in re.findall(r"<tr>.*</tr>", page)]


def test_a_cache_and_a_clip_show_their_counts_and_a_frame(zarr_cache):
    cache = yolomg.open_cache(shutil.copytree(zarr_cache, "<b>"))
    pages = cache._repr_html_(), cache["b"]._repr_html_()
    assert ["train", "1 of 1", "70", "70"] in cells_of(pages[0])
    assert cells_of(pages[1])[1] == ["b", "160×96", "12", "30", "12", "12", "12", "10 px"]
    for page in pages:
        picture = Image.open(io.BytesIO(base64.b64decode(re.search(r'jpeg;base64,(.*)"', page)[1])))
        assert picture.convert("L").getextrema()[1] > 240 and "<b>" not in page
    shutil.rmtree(cache["a"].maps.folder)
    assert "INCOMPLETE" in yolomg.open_cache(cache.path)._repr_html_()


@pytest.mark.slow
def test_the_tutorial_goes_from_footage_to_a_table_of_runs(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    import nbclient
    import nbformat

    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=tmp_path)
    nbformat.write(notebook, "executed.ipynb")  # To look at after a failure.
    shown = [one.data for cell in notebook.cells for one in cell.get("outputs", ()) if "data" in one]
    pages = [data["text/html"] for data in shown if "text/html" in data]
    assert ["<img" in page for page in pages] == [True, True, True, True, False]
    assert [row[0] for row in cells_of(pages[-1])[:3]] == ["Run", "with-map", "without-map"]
    better, worse = yolomg.runs("runs/tutorial", by="ap_centre")
    assert better["inputs"] == "rgb+motion" and better["ap_centre"] > worse["ap_centre"] + 0.1
