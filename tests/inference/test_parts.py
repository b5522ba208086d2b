import numpy as np
import pytest
import torch
from factories import texture

from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.parts import plan_parts
from yolomg.inference.torch_runtime import TorchRuntime
from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network


def test_parts_are_small_enough_lie_on_the_grid_and_own_each_point_once():
    rng = np.random.default_rng(0)
    for height, width in [(8192, 8192), (2160, 3840), (16, 8192), *rng.integers(16, 8192, (6, 2)).tolist()]:
        parts, (y, x) = plan_parts(height, width, 1920 * 1088, 288), rng.uniform(0, [height, width], (200, 2)).T
        assert (sum(rows.owns(y) & columns.owns(x) for rows, columns in parts) == 1).all(), f"{height=}, {width=}"
        for rows, columns in parts:
            assert (rows.stop - rows.start) * (columns.stop - columns.start) <= 1920 * 1088, f"{height=}, {width=}"
            assert rows.start % 32 == columns.start % 32 == 0, f"{height=}, {width=}"
    assert len(plan_parts(1080, 1920, 1920 * 1088, 288)) == 1


@pytest.mark.parametrize("name", ["paper", "lite"])
def test_a_frame_in_parts_gives_the_whole_frames_results(name, monkeypatch):
    # An untrained network magnifies bfloat16's rounding, which differs with the input's width.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    torch.manual_seed(0)
    network, frame = build_network(Architecture(network=name)), texture(1290, 30)
    motion = frame[..., 0] // 8
    for norm in (module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.momentum = 1  # Untrained weights pass on nothing until their norms have seen an image.
    network(torch.tensor(texture(256, 64))[None], torch.tensor(texture(256, 64)[..., 0] // 8)[None])
    if name == "lite":
        network.head.output.bias.data[4] = 0
    detector = FrameDetector(TorchRuntime(network, torch.device("cpu")))
    whole = detector.in_parts(frame, motion).take(slice(500))
    detector.geometry.most_pixels = 32 * 864
    assert len(plan_parts(30, 1290, 32 * 864, network.reach)) > 1
    parts = detector.in_parts(frame, motion)
    assert len(whole.xyxy) > 50
    assert parts.confidence[: len(whole.xyxy)] == pytest.approx(whole.confidence, abs=2e-3)
    assert np.abs(whole.xyxy[:, None] - parts.xyxy).max(2).min(1).max() < 0.2
