"""A release that changes the maps still takes every earlier weight, and never passes old maps off as its own."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from factories import ROOT, build, run, train

import yolomg
from yolomg.core.locations import PRETRAINED_ONNX
from yolomg.motion import recipe
from yolomg.motion import window as stream

pytestmark = pytest.mark.usefixtures("blank_plots")

QUICK = {"network": "lite", "epochs": 1, "batch": 2, "crop": 32, "stride": 10, "workers": 0, "validations": 1}


@pytest.fixture
def old_cache(zarr_cache, trained):
    """Asks for `trained` too, so that it is made before the algorithm is raised."""
    return shutil.copytree(zarr_cache, "cache")


@pytest.fixture
def keys(old_cache, monkeypatch):
    """The old key and the new, of an algorithm whose maps are a level brighter."""
    old, difference = recipe.MotionRecipe().key, stream.map_of
    monkeypatch.setattr(recipe, "ALGORITHM", recipe.ALGORITHM + 1)
    monkeypatch.setattr(stream, "map_of", lambda *given: difference(*given).clip(0, 254) + 1)
    return old, recipe.MotionRecipe().key


def test_every_kind_of_weights_predicts_and_the_summary_names_both_maps(dataset, trained, keys):
    for weights in ("pretrained", shutil.copy(PRETRAINED_ONNX, "w.onnx"), trained, ROOT / "tests/fixtures/v2.pt"):
        run("predict", weights, dataset.parent / "c.mp4", "--out", "out", "--overwrite")
        summary = json.loads(Path("out/summary.json").read_text())
        assert (summary["trained_motion"]["key"], summary["motion"]["key"]) == keys, weights


def test_old_maps_are_served_only_as_old_and_a_build_gives_their_name_to_new_ones(dataset, own_run, keys):
    old, new = keys
    with pytest.warns(UserWarning, match="an earlier algorithm"):
        before = yolomg.open_cache("cache")["c"].motion(4)
        assert yolomg.evaluate(own_run, cache="cache", stride=6).motion.key == old
    assert "by an earlier algorithm" in run("cache", "info", "cache")

    assert f"now called 'default-{old[:6]}'" in build(dataset, "cache")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*earlier algorithm")
        cache = yolomg.open_cache("cache")
        assert cache.recipe.key == new and np.abs(cache["c"].motion(4) - (before + 1.0)).max() == 0
        result = yolomg.evaluate(own_run, cache="cache", stride=6)
        assert (result.trained_motion.key, result.motion.key) == keys and result.ap50 > 0.5
        assert "another version of the algorithm" in str(result)
        run("eval", "pretrained", "--cache", "cache", "--stride", 12)
        train("cache", "--out", "tuned", init="pretrained", **QUICK)
        assert yolomg.Detector.load("tuned").weights.card.motion["key"] == new
    with pytest.warns(UserWarning, match="an earlier algorithm"):
        assert np.array_equal(yolomg.open_cache("cache", f"default-{old[:6]}")["c"].motion(4), before)


def test_one_run_never_mixes_the_maps_of_two_algorithms(dataset, keys):
    build(dataset, "fresh", "--stride", 10)
    with pytest.warns(UserWarning, match="an earlier algorithm"):
        assert "only an earlier release makes" in train("cache", "--cache", "fresh", ok=False)
    assert "lacks the 'default' maps" in train("fresh", "--cache", "cache", ok=False)


def test_weights_of_a_later_algorithm_ask_for_an_upgrade(dataset, keys, monkeypatch):
    build(dataset, "fresh", "--stride", 10)
    train("fresh", "--out", "later", **QUICK)
    monkeypatch.setattr(recipe, "ALGORITHM", recipe.ALGORITHM - 1)
    assert "Upgrade yolomg" in run("predict", "later", dataset.parent / "c.mp4", ok=False)
    assert "lacks the 'default' maps" in run("eval", "later", "--cache", "cache", ok=False)
