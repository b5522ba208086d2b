import pytest
import yaml
from factories import run


@pytest.mark.parametrize(("folder", "out", "name"), [("here", ".", "here"), (".hidden", "../.hidden", "hidden")])
def test_the_dataset_is_named_after_its_folder(zarr_cache, tmp_path, monkeypatch, folder, out, name):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(folder)
    run("refilm", zarr_cache, "--out", out, "--videos", 1, "--zoom", 1)
    assert yaml.safe_load((tmp_path / folder / "dataset.yaml").read_text())["name"] == name
