"""`.ci/timm` runs these with timm installed. Without it, only those that need none run."""

import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from factories import agrees_with_pytorch, run, train, weights

import yolomg
from yolomg.model.network import build_network
from yolomg.model.timm_backbone import TimmBackbone

RESNET = "timm:resnet18.a1_in1k"
QUICK = {"recipe": "lite", "epochs": 0.1, "batch": 4, "crop": 32, "val_frames": 1}
needs_timm = pytest.mark.skipif(not find_spec("timm"), reason="timm is not installed")
pytestmark = pytest.mark.usefixtures("blank_plots")


def require_the_features_of(model, network):
    """The levels that reach the neck are timm's own, whatever the map shows."""
    frames, maps = torch.randint(256, (2, 64, 96, 3)).byte(), torch.randint(256, (2, 64, 96)).byte()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    ours = []
    network.neck.register_forward_pre_hook(lambda _, inputs: ours.extend(inputs[0]))
    with torch.no_grad():
        network.eval()(frames, maps)
        theirs = model.eval()(((frames / 255 - mean) / deviation).permute(0, 3, 1, 2))
    assert len(ours) >= 4
    for level, expected in zip(ours[::-1], theirs[::-1], strict=False):
        assert level.shape == expected.shape and (level - expected).abs().max() <= 1e-4 * expected.abs().max()


@needs_timm
@pytest.mark.parametrize(("name", "strides"), [("lite", [4, 8, 16, 32]), ("paper", [2, 4, 8, 16, 32])])
def test_the_network_starts_as_the_pretrained_model(name, strides):
    import timm

    network = build_network(yolomg.Architecture(network=name, backbone=RESNET))
    network.backbone.load_pretrained()
    assert network.backbone.strides == strides
    require_the_features_of(timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True), network)


@needs_timm
@pytest.mark.parametrize("name", ["convnext_atto", "tf_mobilenetv3_small_075.in1k", "regnety_002", "test_nfnet"])
def test_other_families_are_joined_in_the_same_way(name):
    import timm

    network = build_network(yolomg.Architecture(network="lite", backbone=f"timm:{name}"))
    network.backbone.load_state_dict(seeded(lambda: TimmBackbone(name, 4)).state_dict())
    require_the_features_of(seeded(lambda: timm.create_model(name, features_only=True)), network)


def seeded(make):
    torch.manual_seed(1)
    return make()


@needs_timm
def test_a_run_is_scored_exported_and_continued_without_a_download(zarr_cache, dataset, monkeypatch):
    import timm

    done = yolomg.train(zarr_cache, backbone=RESNET, **QUICK)
    assert done.config.backbone_rate == 0.1
    start = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()["layer1.0.conv1.weight"]
    assert 0 < (weights(done.last)["backbone.model.layer1.0.conv1.weight"] - start).abs().max() < 0.003

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It went on the network."))
    monkeypatch.setattr("timm.models._builder.load_pretrained", lambda *_, **__: pytest.fail("It asked for weights."))
    run("eval", done.path, "--stride", 6)
    frozen = yolomg.train(zarr_cache, init=done, backbone_rate=0, **QUICK)
    before, after = weights(done.best), weights(frozen.last)
    moved = {name.partition(".")[0] for name in before if not before[name].equal(after[name])}
    assert moved == {"motion_stem", "neck", "head"}
    agrees_with_pytorch(exported := yolomg.export(done))
    monkeypatch.setitem(sys.modules, "timm", None)
    run("predict", exported, dataset.parent / "c.mp4", "--out", "found")


@needs_timm
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"backbone": "timm:resnett18"}, "no pretrained model 'resnett18'. Did you mean 'resnet18'"),
        ({"backbone": "timm:resnet18.a1_in1"}, "Did you mean 'resnet18.a1_in1k'"),
        ({"backbone": "timm:test_vit"}, "not suitable"),
        ({"backbone": "timm:crossvit_9_240"}, "gives no feature maps"),
        ({"backbone": "timm:test_resnet", "fusion": "concat"}, "`fusion` would have no effect"),
    ],
)
def test_a_model_that_will_not_do_is_refused_before_any_download(zarr_cache, monkeypatch, settings, cause):
    monkeypatch.setattr("timm.models._builder.load_pretrained", lambda *_, **__: pytest.fail("It asked for weights."))
    assert cause in " ".join(train(zarr_cache, network="lite", ok=False, **settings).split())
    assert not Path("runs").exists()


@needs_timm
def test_a_failed_download_is_explained(zarr_cache, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("timm.models._builder.load_pretrained", offline)
    assert "could not be downloaded: no route" in train(zarr_cache, backbone="timm:test_resnet", ok=False)


def test_without_timm_the_extra_is_named(zarr_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    assert 'pip install ".[timm]"' in train(zarr_cache, backbone=RESNET, ok=False)


def test_only_a_backbone_of_timms_own_needs_no_consent():
    assert not yolomg.Architecture(backbone=RESNET).own_code
    assert yolomg.Architecture(network="timm:create_model", backbone=RESNET).own_code == ["timm:create_model"]
    for name in ("timm:hf-hub:someone/model", "timm:local-dir:/tmp/model", "timm:"):
        with pytest.raises(ValueError, match="unknown backbone"):
            yolomg.Architecture(backbone=name)
