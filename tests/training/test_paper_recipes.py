import shutil
from pathlib import Path

import pytest
import torch
from factories import run, train, weights
from torch import nn

import yolomg
from yolomg.core import locations
from yolomg.core.errors import InputError
from yolomg.model.anchor_head import AnchorHead
from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network
from yolomg.model.transfer import start_from
from yolomg.training.config import load_train_config
from yolomg.training.data import open_training_data
from yolomg.training.optim.optimizer import make_optimizers, rate_at
from yolomg.training.prepare import fresh_network


def test_the_paper_recipes_have_the_papers_settings():
    for size in (640, 1280):
        config = load_train_config(f"paper-{size}", {})
        (adam,) = make_optimizers(build_network(Architecture()), config)
        assert (config.size, config.batch, config.epochs) == (size, 8, 100), f"{size=}"
        assert type(adam) is torch.optim.Adam and adam.defaults["betas"][0] == 0.937, f"{size=}"
        assert [rate_at(progress, config) for progress in (0.03, 1)] == pytest.approx([0.01, 0.0001]), f"{size=}"


@pytest.mark.parametrize(
    ("settings", "measure", "least"),
    [
        ({"size": 128, "epochs": 4}, "ap50", 0.5),
        ({"size": 96, "epochs": 2, "optimizer": "sgd", "rate": 0.002}, "ap_centre", 0.7),
    ],
    ids=["adam", "sgd"],
)
@pytest.mark.slow
def test_whole_frames_are_learnt_at_their_size_and_found_in_source_pixels(zarr_cache, settings, measure, least):
    done = yolomg.train(zarr_cache, recipe="paper-640", network="lite", batch=4, objectness=128, **settings)
    assert done.config.size == settings["size"] and getattr(yolomg.evaluate(done, stride=2), measure) >= least
    assert "--mode whole" in run("eval", "--mode", "guided", ok=False)


def test_anchors_are_fitted_to_the_targets_as_the_network_sees_them(zarr_cache):
    config = load_train_config("paper-640", {"size": 96})
    anchors = fresh_network(config, open_training_data([zarr_cache], config)).head.anchors
    assert 10 * 96 / 160 / 1.5 <= anchors.min() < anchors.max() <= 10 * 96 / 160 * 1.5


class Block(nn.Module):
    """With the attribute names and shapes of a YOLOv5s state dict."""

    def __init__(self, inputs, outputs, kernel=1, stride=1):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3)
        for values in (self.bn.weight.data, self.bn.bias.data, self.bn.running_mean, self.bn.running_var):
            values.uniform_(0.5, 1.5)

    def forward(self, x):
        return nn.functional.silu(self.bn(self.conv(x)))


class Stage(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        half = width // 2
        self.cv1, self.cv2, self.cv3 = Block(width, half), Block(width, half), Block(width, width)
        self.m = nn.ModuleList(
            nn.ModuleDict({"cv1": Block(half, half), "cv2": Block(half, half, 3)}) for _ in range(depth)
        )

    def forward(self, x):
        y = self.cv1(x)
        for pair in self.m:
            y = y + pair["cv2"](pair["cv1"](y))
        return self.cv3(torch.cat([y, self.cv2(x)], 1))


def yolov5s_backbone():
    layers = [Block(3, 32, 6, 2)]
    for width, depth in ((64, 1), (128, 2), (256, 3), (512, 1)):
        layers += [Block(width // 2, width, 3, 2), Stage(width, depth)]
    return nn.ModuleDict({"model": nn.Sequential(*layers)}).eval()


def test_yolov5s_stages_transfer_by_role():
    theirs, ours = yolov5s_backbone(), build_network(Architecture()).eval()
    torch.save(theirs.state_dict(), "yolov5s.pt")
    assert start_from(ours, Path("yolov5s.pt"))[0] == pytest.approx(0.54, abs=0.005)
    del theirs["model"][4].m[1]
    x = torch.randn(1, 32, 32, 32)
    assert torch.allclose(nn.Sequential(*ours.backbone.stages[1:])(x), theirs["model"][1:7](x), atol=1e-5)


def test_init_from_our_checkpoint_keeps_its_head_and_what_it_learnt_from(zarr_cache, trained):
    best = trained / "weights/best.pt"
    assert "Loaded 100% of the parameters" in train(
        zarr_cache, "--out", "same", init=trained, epochs=0.05, batch=4, crop=32, rate=1e-9, scale=1
    )
    before, after = weights(best), weights("same/weights/best.pt")
    assert (before.pop("head.large"), after["head.large"]) == (14, 10)  # Fitted to this run's targets and scale.
    assert all(
        torch.allclose(before[name], after[name], atol=1e-6)
        for name in before
        if "norm.r" not in name and "norm.n" not in name
    )


def test_init_fits_the_head_to_more_classes_and_starts_another_kind_afresh(zarr_cache, trained):
    best = trained / "weights/best.pt"
    other = build_network(Architecture(network="lite", classes=3))
    share, fresh, earlier, _ = start_from(other, best, ["drone", "bird", "kite"])
    assert (share, fresh) == (1, []) and earlier.trained_on == sorted(yolomg.open_cache(zarr_cache)["a"].identities)
    other.head = AnchorHead([32], [4], 3)
    assert start_from(other, best, ["drone", "bird", "kite"]).fresh == ["head"]


@pytest.mark.parametrize(
    ("content", "cause"), [({"model": nn.Linear(1, 1)}, "pickled model"), ({"x": torch.ones(1)}, "none of its tensors")]
)
def test_init_refuses_what_it_cannot_use(content, cause):
    torch.save(content, "w.pt")
    with pytest.raises(InputError, match=cause):
        start_from(build_network(Architecture()), Path("w.pt"))


def test_init_brings_its_network_unless_another_is_named(zarr_cache, quick, monkeypatch):
    monkeypatch.setattr(locations, "PRETRAINED", Path(shutil.copy(quick(zarr_cache).best, "pretrained.pt")).absolute())
    assert "Loaded 100%" in train(zarr_cache, "--out", "tuned", init="pretrained", epochs=0.05, crop=32)
    assert yolomg.Run("tuned").config.network == "lite"
    assert "already finished" in train(zarr_cache, "--out", "tuned", "--resume", init="pretrained", epochs=0.05)
    assert "it is a 'lite' network" in train(zarr_cache, init="pretrained", network="paper", ok=False)
