import numpy as np
import pytest
import torch
from factories import ROOT
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import yolomg
from yolomg.core.detections import Found, suppress
from yolomg.model.anchors import fit_anchors
from yolomg.model.architecture import Architecture
from yolomg.model.blocks import BatchNorm, Conv
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.fusion import AdaptiveFusion
from yolomg.model.network import build_network


def inputs(count, height=64, width=96):
    frames = torch.randint(0, 256, (count, height, width, 3), dtype=torch.uint8, generator=torch.manual_seed(0))
    return frames, frames[..., 0] // 8


def test_it_has_the_papers_size():
    assert sum(p.numel() for p in build_network(Architecture()).parameters()) == pytest.approx(2_041_458, rel=0.002)


@pytest.mark.parametrize(
    ("variant", "strides"),
    [({}, (2, 4, 8, 16)), ({"small_head": False, "inputs": "rgb+rgb", "fusion": "concat"}, (4, 8, 16))],
)
def test_every_parameter_takes_part_in_the_heads(variant, strides):
    network = build_network(Architecture(classes=3, **variant))
    outputs = network(*inputs(2))
    assert [tuple(raw.shape) for raw in outputs] == [(2, 64 // s, 96 // s, 4, 8) for s in strides]
    sum(raw.square().sum() for raw in outputs).backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_lite_stays_within_its_work_for_a_1080p_frame():
    with FlopCounterMode(display=False) as counter:
        build_network(Architecture(network="lite")).eval()(*inputs(1, 64, 96))
    assert counter.get_total_flops() * (1088 * 1920) / (64 * 96) < 14e9


@pytest.mark.parametrize(("name", "backbone"), [("lite", None), ("lite", "paper"), ("paper", "lite")])
def test_either_network_takes_either_backbone_and_uses_all_of_it(name, backbone):
    torch.manual_seed(0)
    network = build_network(Architecture(network=name, backbone=backbone))
    outputs = network(*inputs(2))
    sum(raw.square().sum() for raw in outputs).backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []
    boxes, scores = network.head.decode(outputs)
    assert boxes.shape[:2] == scores.shape[:2] and boxes.isfinite().all()


@pytest.mark.parametrize("channels", [1, 6, 10, 40])
def test_a_convolution_of_any_width_trains(channels):
    block = Conv(3, channels, 3)
    output = block(torch.randn(2, 3, 6, 22))
    output.sum().backward()
    assert output.shape == (2, channels, 6, 22) and block.conv.weight.grad.any()


def test_fusion_after_a_stride_scales_each_window_by_its_own_gains():
    torch.manual_seed(0)
    fusion, rgb, motion = AdaptiveFusion(6, 2, 4), torch.rand(2, 6, 16, 24), torch.rand(2, 2, 16, 24)
    both = torch.cat([rgb, motion], 1)
    assert torch.allclose(
        fusion(rgb, motion), both * (0.5 + fusion.gains(both)).repeat_interleave(8, 2).repeat_interleave(8, 3)
    )


@pytest.mark.parametrize(("kind", "uses_motion"), [("rgb+motion", True), ("rgb+rgb", False)])
def test_only_the_motion_network_sees_the_map(kind, uses_motion):
    network, (frames, maps) = build_network(Architecture(inputs=kind)), inputs(2)
    assert torch.equal(network(frames, maps)[0], network(frames, maps * 0)[0]) != uses_motion


@pytest.mark.parametrize("name", ["paper", "lite"])
def test_a_frames_result_does_not_depend_on_its_batch(name):
    network, (frames, maps) = build_network(Architecture(network=name)), inputs(3)
    for _ in range(3):
        network(frames, maps)
    network.eval()
    for together, alone in zip(network(frames, maps), network(frames[:1], maps[:1]), strict=True):
        assert torch.allclose(together[:1], alone, atol=1e-5), f"the output of shape {alone.shape} differs"


def test_fusion_gives_a_crop_what_it_gives_the_whole_frame():
    torch.manual_seed(0)
    fusion, rgb, motion = AdaptiveFusion(8, 8, 1), torch.rand(1, 8, 128, 128), torch.rand(1, 8, 128, 128) ** 8
    motion[..., :32, :] = 50
    crop = np.s_[..., 64:, 32:96]
    assert torch.allclose(
        fusion(rgb, motion)[crop][..., 3:, 3:-3], fusion(rgb[crop], motion[crop])[..., 3:, 3:-3], atol=1e-6
    )


def test_the_fusion_weights_of_frame_and_map_are_positive_and_add_up_to_two():
    torch.manual_seed(0)
    fusion = AdaptiveFusion(8, 8, 1)
    weights = fusion.weights(100 * torch.randn(4, 16, 2, 2), torch.randn(4, 16, 2, 2))
    assert weights.min() >= 0 and torch.allclose(weights[:, 0] + weights[:, 8], torch.tensor(2.0))


def test_the_fast_batch_norm_agrees_with_the_stock_one():
    x = torch.randn(8, 4, 64, 64, generator=torch.manual_seed(0)) * torch.arange(1, 5)[:, None, None] + 3
    ours, stock = BatchNorm(4), nn.BatchNorm2d(4)
    assert (ours(x) - stock(x)).abs().mean() < 0.03
    assert torch.allclose(ours.running_mean, stock.running_mean, rtol=1e-4)
    assert torch.allclose(ours.running_var, stock.running_var, rtol=1e-2)


def test_anchors_find_the_sizes_in_the_data():
    sizes = np.array([[40.0, 20.0], [6, 8], [16, 16]])
    assert fit_anchors(sizes, 3, scale=1) == pytest.approx(sizes[[1, 2, 0]], rel=1e-3)
    assert np.isfinite(fit_anchors(sizes[:1], 16, scale=1)).all()


def test_suppression_merges_a_cluster_and_keeps_other_classes():
    xyxy = np.array([[10, 10, 20, 20], [12, 10, 22, 20], [10, 10, 20, 20], [50, 50, 60, 60]], np.float32)
    kept = suppress(Found(xyxy, np.array([0.8, 0.4, 0.3, 0.2], np.float32), np.array([0, 0, 1, 0])), 99, 99)
    assert kept.xyxy == pytest.approx(np.array([[10.4, 10, 20.4, 20], xyxy[2], xyxy[3]]))
    assert kept.class_id.tolist() == [0, 1, 0]
    assert suppress(Found(xyxy[:0], np.zeros(0, np.float32), np.zeros(0, int)), 99, 99).xyxy.shape == (0, 4)


def test_a_version_1_checkpoint_computes_what_it_did():
    """The fixtures' tensors are views of a few random numbers, to keep them small. Never rebuild one: add one."""
    path, frames = ROOT / "tests/fixtures/v1.pt", (torch.arange(64 * 64 * 3) * 7 % 251).byte().view(1, 64, 64, 3)
    levels = load_checkpoint(path).network().eval()(frames, frames[..., 0] // 4)
    spreads = [float(raw[..., :4].detach().std((0, 1, 2)).mean()) for raw in levels]
    assert spreads == pytest.approx([0.02073, 0.01327, 0.02413, 0.0472], abs=2e-5)


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("v1.pt", [[0, 51.523, 16.0727, 61.0142, 0.0406], [0, 36.224, 15.9401, 44.4647, 0.0405]]),
        ("v2.pt", [[49.1794, 0, 64, 11.3497, 0.2174], [0, 54.7563, 20.3353, 64, 0.2158]]),
        ("v3.pt", [[49.1794, 0, 64, 11.3497, 0.2174], [0, 54.7563, 20.3353, 64, 0.2158]]),
    ],
)
def test_a_checkpoint_of_each_format_gives_the_boxes_that_its_own_release_gave(name, best):
    frames = (np.arange(3 * 64 * 64 * 3) * 7 % 251).astype(np.uint8).reshape(3, 64, 64, 3)
    detector = yolomg.Detector.load(ROOT / "tests/fixtures" / name, "cpu")
    found = list(detector.predict(frames, link=False, confidence=0))[1]
    assert np.column_stack([found.xyxy, found.confidence])[:2] == pytest.approx(np.array(best), abs=2e-3)


def test_a_version_3_checkpoint_keeps_its_classifier_and_its_threshold_for_tracks():
    frames = (np.arange(12 * 64 * 64 * 3) * 7 % 251).astype(np.uint8).reshape(12, 64, 64, 3)
    detector = yolomg.Detector.load(ROOT / "tests/fixtures/v3.pt", "cpu")
    assert detector.weights.card.classifier and detector.weights.flying and detector.track_confidence == 0.35
    assert (list(detector.predict(frames, confidence=0))[6].track_id > 0).any()
