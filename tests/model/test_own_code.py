import re
import sys
from pathlib import Path

import pytest
import torch
import yaml
from factories import ROOT, agrees_with_pytorch, run

import yolomg
from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network


@pytest.fixture(autouse=True)
def examples_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


@pytest.mark.slow
def test_the_example_backbone_goes_through_train_eval_predict_and_export(zarr_cache, dataset, capsys):
    import own_backbone

    own_backbone.main(zarr_cache, dataset.parent / "c.mp4", epochs=16)
    printed = capsys.readouterr().out
    assert float(re.search(r"AP50: (\S+)", printed)[1]) > 0.3 and int(re.search(r"Detections: (\d+)", printed)[1]) > 0
    agrees_with_pytorch(Path("runs/toy-1/weights/best.onnx"), own_backbone.NAME)
    assert yaml.safe_load(Path("runs/toy-1/config.yaml").read_text())["config"]["backbone"] == "own_backbone:Plain"
    run("predict", "runs/toy-1", dataset.parent / "c.mp4", "--out", "found", "--code", own_backbone.NAME)


def test_the_example_loop_learns(zarr_cache):
    import own_loop

    torch.manual_seed(0)
    history = own_loop.main(zarr_cache, epochs=3, workers=0)
    assert history[-1] < history[0] / 2


@pytest.mark.parametrize("part", ["network", "backbone", "fusion"])
def test_a_checkpoint_never_imports_what_it_names(trained, dataset, zarr_cache, monkeypatch, part):
    Path("trap.py").write_text("Part = None\n")
    monkeypatch.syspath_prepend(Path.cwd())
    content = torch.load(trained / "weights/best.pt", weights_only=True)
    content["architecture"][part] = content["config"][part] = "trap:Part"
    torch.save(content, "w.pt")
    for command in (["eval"], ["export"], ["eval", "--code", "trap:Other"]):
        assert "--code trap:Part" in run(*command, "w.pt", ok=False), command
    assert "--code trap:Part" in run("predict", "w.pt", dataset.parent / "c.mp4", "--out", "found", ok=False)
    with pytest.raises(yolomg.InputError, match="never imports"):
        yolomg.Detector.load("w.pt")
    assert "trap" not in sys.modules


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"backbone": "no_such_module:Part"}, "cannot be imported"),
        ({"backbone": "torch.nn:Linear"}, "declares channels"),
        ({"network": "torch.nn:Identity"}, "must give a yolomg.Network"),
        (
            {"network": "lite", "backbone": "own_backbone:Shifted"},
            r"returns channels=\[24, 40, 56\] and strides=\[8, 16, 32",
        ),
        ({"network": "lite", "small_head": False}, "`small_head` would have no effect"),
        ({"fusion": "math:pi"}, "neither a class nor a function"),
    ],
)
def test_a_part_that_does_not_fit_is_named(parts, cause, monkeypatch):
    import own_backbone

    monkeypatch.setattr(own_backbone, "Shifted", lambda channels, _: own_backbone.Plain(channels, 2), raising=False)
    with pytest.raises(yolomg.InputError, match=cause):
        build_network(Architecture(**parts))
